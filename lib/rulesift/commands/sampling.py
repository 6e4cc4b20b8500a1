"""`rulesift oversample` and `compare-samplers`."""

from typing import Any

import click

import rulesift
from rulesift.commands.job import Job
from rulesift.commands.options import job_command
from rulesift.commands.terminal import print_table, print_text
from rulesift.evaluation.settings import ComparisonSettings, method_title
from rulesift.labelled.settings import LabelSettings
from rulesift.reading.settings import TableSettings
from rulesift.records import Record
from rulesift.sampling.settings import METHODS, SamplerSettings


@job_command("oversample", LabelSettings, SamplerSettings, TableSettings)
@click.argument("source", metavar="TABLE")
def oversample(job: Job, source: str) -> None:
    """Rebalance the classes of a table, by default by copying border rows (RBOS).

    Columns named by --ignore are kept out of the distance, but stay in the output.
    """
    with job.writing([source], imports=["api.sampling"]) as write:
        balanced = rulesift.oversample(source, **job.options)
        write(balanced)
    _show(balanced.record)


def _show(record: Record) -> None:
    kinds = list(record["neighbourhoods"] or ())
    rows = []
    for change in record["classes"]:
        counts = change["neighbourhoods"] or {}
        rows.append([change["label"], change["before"], *map(counts.get, kinds), change["after"]])
    title = f"Rows before and after {METHODS[record['settings']['method']].title}"
    print_table(title, ["class", "before", *kinds, "after"], rows)


@job_command("compare-samplers", LabelSettings, ComparisonSettings, TableSettings)
@click.argument("source", metavar="TABLE")
def compare_samplers(job: Job, source: str) -> None:
    """Find out by cross-validation which sampler suits a table, as the RBOS paper does."""
    with job.writing([source], imports=["api.sampling"]) as write:
        comparison = rulesift.compare_samplers(source, **job.options)
        write(comparison)
    _show_methods(comparison.metrics["methods"])
    _show_tests(comparison.metrics["tests"])
    print_text(f"\n{comparison.metrics['advice']}")


def _show_methods(methods: dict[str, Any]) -> None:
    rows = []
    for name, scores in methods.items():
        nested, best = scores["nested"], scores["best_on_test"]
        g_means = [f"{score['g_mean']:.2%}" for score in (nested, best)]
        percent = None if best["percent"] is None else f"{best['percent']:g}%"
        rows.append([method_title(name), *g_means, percent, best["neighbors"]])
    print_table("G-mean", ["sampler", "chosen in training", "best on test", "at n", "at k"], rows)


def _show_tests(tests: list[dict[str, Any]]) -> None:
    rows = [
        [
            f"{method_title(test['method'])} - {method_title(test['baseline'])}",
            f"{100 * test['nested']:+.2f}",
            _p_value(test["corrected_p_value"]),
            f"{100 * test['best_on_test']:+.2f}",
            _p_value(test["paper_p_value"]),
            test["verdict"],
        ]
        for test in tests
    ]
    columns = ["samplers", "in training", "p", "on test", "paper's p", "verdict"]
    print_table("Differences in G-mean, in points", columns, rows)


def _p_value(value: float | None) -> str | None:
    return None if value is None else f"{value:.2g}"
