"""How the measures agree: their correlations, and the three plots of each branch's clustering."""

from dataclasses import dataclass

import numpy as np
from bokeh.models import Range1d
from markupsafe import Markup

from rulesift.report import charts
from rulesift.report.canvas import FONT, add_tips, colour, embed, new_plot
from rulesift.report.formats import shorten
from rulesift.report.graph_layout import Points, offsets_around, overlaps
from rulesift.sifting.clustering.branches import Branch, Correlation

# A heat map grows with the square of this.
MOST_MEASURES = 80
# The least room, in pixels, that a projection has inside its axes.
_FRAME = np.array([340.0, 390.0])
_NUMBER_HALVES = np.array([9.0, 7.0])
_DOT_HALVES = np.array([4.0, 4.0])
_REWARDS = {
    "how rarely it fails": (
        "causal_confidence causal_confirmed_confidence confidence conviction eii eii2 ipee laplace tic "
        "descriptive_confirmed_confidence example_counterexample loevinger sebag_schoenauer"
    ),
    "how much likelier it makes its right side": (
        "added_value dependency lift odds_multiplier odds_ratio putative_causal_dependency yule_q yule_y"
    ),
    "how seldom one side comes without the other": (
        "causal_confirm causal_support collective_strength cosine f_measure jaccard kappa "
        "least_contradiction mutual_information phi"
    ),
    "how often it holds": "descriptive_confirm support",
    "being both common and strong": "gini_index j_measure klosgen rule_interest",
    "how far beyond chance it is": "implication_index implication_intensity lerman",
}

REWARDED = {measure: reason for reason, measures in _REWARDS.items() for measure in measures.split()}


@dataclass(frozen=True)
class BranchCharts:
    # None when only one k could be tried.
    by_k: Markup | None
    silhouettes: Markup
    projection: Markup


def correlation_chart(correlation: Correlation, branch: Branch) -> Markup:
    """The heat map, in the order of the branch's clusters."""
    members = _members(branch)[:MOST_MEASURES]
    places = [correlation.measures.index(name) for name, _ in members]
    matrix = np.array(correlation.matrix, float)[np.ix_(places, places)]
    names = [_spelt_out(name) for name, _ in members]
    blocks = np.bincount([cluster for _, cluster in members]).tolist()
    return charts.heat_map(names, names, matrix, signed=True, blocks=blocks)


def branch_charts(branch: Branch) -> BranchCharts:
    by_k = None
    if len(branch.by_k) > 1:
        trials = ([trial.k for trial in branch.by_k], [trial.silhouette for trial in branch.by_k])
        by_k = charts.lines(
            {branch.name: trials}, "Clusters (k)", "Mean silhouette", mark_x=branch.k, height=230
        )
    members = _members(branch)[:MOST_MEASURES]
    silhouettes = charts.bars(
        [_spelt_out(name) for name, _ in members],
        {"Silhouette": [branch.silhouettes[name] for name, _ in members]},
        "Silhouette",
        colours=[colour(cluster) for _, cluster in members],
    )
    return BranchCharts(by_k, silhouettes, _projection(branch))


def _members(branch: Branch) -> list[tuple[str, int]]:
    return [(name, place) for place, cluster in enumerate(branch.clusters) for name in cluster.members]


def _spelt_out(measure: str) -> str:
    return measure.replace("_", " ")


def _projection(branch: Branch) -> Markup:
    members = _members(branch)
    points = np.array([branch.projection[name] for name, _ in members])
    cluster_of = np.array([cluster for _, cluster in members])
    margin = 0.03 * (np.ptp(points, axis=0).max() or 1)
    outlines = np.array([enclosing_ellipse(points[cluster_of == at], margin) for at in range(branch.k)])
    low, high = outlines.min(axis=(0, 1)) - 3 * margin, outlines.max(axis=(0, 1)) + 3 * margin
    ranges = {"x_range": Range1d(low[0], high[0]), "y_range": Range1d(low[1], high[1])}
    plot = new_plot(int(_FRAME[1]) + 60, "First axis", "Second axis", **ranges)
    shades = [colour(cluster) for cluster in range(branch.k)]
    plot.patches(list(outlines[..., 0]), list(outlines[..., 1]), color=shades, fill_alpha=0.1, line_alpha=0.6)

    medoids = np.array([branch.projection[cluster.medoid] for cluster in branch.clusters])
    scale = _FRAME / (high - low)
    numbers = low + _number_places((medoids - low) * scale, (points - low) * scale) / scale
    leaders = medoids + 0.7 * (numbers - medoids)
    plot.segment(*medoids.T.copy(), *leaders.T.copy(), color=shades, line_alpha=0.7)
    style = {"text_font": {"value": FONT}, "text_font_size": "12px", "text_font_style": "bold"}
    texts = [str(cluster + 1) for cluster in range(branch.k)]
    plot.text(*numbers.T.copy(), text=texts, text_color=shades, anchor="center", **style)

    tips = [f"{shorten(_spelt_out(name))} (cluster {cluster + 1})" for name, cluster in members]
    source = {"x": points[:, 0], "y": points[:, 1], "tip": tips, "shade": [shades[at] for at in cluster_of]}
    add_tips(plot, plot.scatter("x", "y", size=7, color="shade", alpha=0.8, source=source))
    return embed(plot)


def enclosing_ellipse(points: Points, margin: float) -> Points:
    """Nearly the smallest ellipse around the points, as an outline `margin` beyond it."""
    weights = np.ones(len(points))
    for _ in range(20):
        weights /= weights.sum()
        centre = weights @ points
        variances, axes = np.linalg.eigh((points - centre).T * weights @ (points - centre))
        radii = np.sqrt(np.maximum(variances, 1e-12))
        reach = np.linalg.norm((points - centre) @ axes / radii, axis=1)
        weights *= 1 + reach**2
    radii *= reach.max()
    angles = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    return centre + np.column_stack([np.cos(angles), np.sin(angles)]) * (radii + margin) @ axes.T


def _number_places(medoids: Points, dots: Points) -> Points:
    """For each medoid, the nearest place in the frame that is clear of dots and of other numbers."""
    moves = offsets_around(9, 8, steps=20)
    moves = moves[np.hypot(*moves.T) >= 20]
    taken = np.empty((0, 2))
    for medoid in medoids:
        places = medoid + moves
        blocked = (np.abs(places - _FRAME / 2) > _FRAME / 2 - _NUMBER_HALVES).any(axis=1)
        blocked |= overlaps(places, _NUMBER_HALVES, dots, _DOT_HALVES).any(axis=1)
        blocked |= overlaps(places, _NUMBER_HALVES, taken, _NUMBER_HALVES).any(axis=1)
        taken = np.vstack([taken, places[blocked.argmin()]])
    return taken
