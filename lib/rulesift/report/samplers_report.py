"""The report of `compare-samplers`."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from markupsafe import Markup
from sklearn.utils.extmath import randomized_svd

from rulesift.evaluation.samplers.comparison import ComparedSamplers, whole_sample_resampler
from rulesift.evaluation.samplers.judges import Embedding
from rulesift.evaluation.samplers.significance import SIGNIFICANCE
from rulesift.evaluation.settings import ORIGINAL, THRESHOLD, method_title
from rulesift.neighbours.border import NEIGHBOURHOODS
from rulesift.records import Record
from rulesift.report import charts, formats
from rulesift.report.page import render_page
from rulesift.results.encoding import plain
from rulesift.results.redaction import redact
from rulesift.sampling.settings import METHODS, SamplerSettings

_DOTS_PER_KIND = 1000
_IN_WORDS = {ORIGINAL: "the original rows", THRESHOLD: "moving the threshold"}


def render_samplers_report(comparison: ComparedSamplers, record: Record) -> str:
    methods = {method_title(name): scores for name, scores in comparison.methods.items()}
    figures = {
        "Settings chosen in training": [scores.nested.g_mean for scores in methods.values()],
        "Best settings on test": [scores.best_on_test.g_mean for scores in methods.values()],
    }
    by_fold = {title: np.ravel(scores.nested.folds)[:_DOTS_PER_KIND] for title, scores in methods.items()}
    pictured_k = min(comparison.borders, key=lambda k: abs(k - SamplerSettings.neighbors))
    return render_page(
        "samplers.html",
        comparison=comparison,
        settings=asdict(comparison.experiment.settings),
        warnings=record["warnings"],
        source=formats.source_name(plain(record["input"], redact)),
        samplers=[METHODS[name] for name in comparison.methods if name in METHODS],
        finding=_finding(comparison),
        methods=methods,
        method_title=method_title,
        significance=SIGNIFICANCE,
        g_mean_chart=charts.bars(list(methods), figures, "G-mean", share=True),
        fold_chart=charts.strips(by_fold, "G-mean of a test fold", share=True),
        grids=_grid_charts(comparison.grid),
        pictured_k=pictured_k,
        **_border_picture(comparison, pictured_k),
    )


def _finding(comparison: ComparedSamplers) -> str:
    """The leader, by the figure that saw no test row, and whom it clearly beats."""
    leader = max(comparison.methods, key=lambda name: comparison.methods[name].nested.g_mean)
    g_mean = formats.percent(comparison.methods[leader].nested.g_mean)
    if leader == ORIGINAL:
        return f"No sampler did better than the original rows, which reach a G-mean of {g_mean}."
    beaten: list[str] = []
    level: list[str] = []
    for gap in comparison.differences:
        if leader in (gap.method, gap.baseline):
            rival = gap.baseline if gap.method == leader else gap.method
            (beaten if gap.is_clear else level).append(_IN_WORDS.get(rival, method_title(rival)))
    title = "Moving the threshold" if leader == THRESHOLD else method_title(leader)
    sentences = [f"{title} has the highest G-mean, {g_mean}."]
    if beaten:
        sentences.append(f"It is clearly ahead of {' and '.join(beaten)}.")
    if level:
        sentences.append(f"Its lead over {' and '.join(level)} could be chance.")
    return " ".join(sentences)


def _grid_charts(grid: Sequence[dict[str, Any]]) -> dict[str, Markup]:
    """For each sampler with a k: a line per k, beside the line of ROS where that was tried."""
    lines: dict[str, dict[str, tuple[list[float], list[float]]]] = {}
    for entry in grid:
        if entry["percent"] is not None:
            name = "ROS" if entry["neighbors"] is None else f"k = {entry['neighbors']}"
            percents, g_means = lines.setdefault(entry["method"], {}).setdefault(name, ([], []))
            percents.append(entry["percent"])
            g_means.append(entry["g_mean"])
    shown = [method for method in lines if METHODS[method].needs_neighbours] or list(lines)
    return {
        method_title(method): charts.lines(
            {**lines.get("ros", {}), **lines[method]}, "Rows added, n (%)", "G-mean", share=True, height=320
        )
        for method in shown
    }


def _border_picture(comparison: ComparedSamplers, k: int) -> dict[str, Any]:
    """The rows on their first two principal components."""
    experiment = comparison.experiment
    sample, resampler = experiment.sample, whole_sample_resampler(experiment)
    points = Embedding(sample, experiment.settings.scale)(sample)
    points -= points.mean(axis=0)
    left, strengths, _ = randomized_svd(points, min(2, points.shape[1]), random_state=0)
    xs, ys = np.pad(left * strengths, [(0, 0), (0, 2 - len(strengths))]).T.round(4)
    kinds = np.full(len(sample), "majority", object)
    for code in experiment.minority:
        kinds[resampler.members[code]] = np.array(NEIGHBOURHOODS)[resampler.kinds(code, k)]
    series = {}
    # The border is drawn last, on top.
    for kind in ("majority", "safe", "noise", "border"):
        rows = np.random.default_rng(0).permutation(np.flatnonzero(kinds == kind))[:_DOTS_PER_KIND]
        tips = [f"{formats.shorten(comparison.classes[code].label)}\n{kind}" for code in sample.classes[rows]]
        series[kind.capitalize()] = (xs[rows], ys[rows], tips)
    return {
        "picture": charts.scatter(
            series, "First principal component", "Second principal component", height=440
        ),
        "variance_shown": float(np.square(strengths).sum() / (np.square(points).sum() or 1)),
        "dots_per_kind": _DOTS_PER_KIND,
    }
