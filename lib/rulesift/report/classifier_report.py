"""The reports of train and cross-validate."""

from collections import Counter
from dataclasses import asdict
from typing import Any

import numpy as np
from markupsafe import Markup

from rulesift.classify.held_out import LEAST_CLASS_ROWS
from rulesift.classify.model import RuleClassifier
from rulesift.classify.model_file import influence, rule_records
from rulesift.reading.accounting import describe_input
from rulesift.records import Record
from rulesift.report import charts, formats
from rulesift.report.page import render_page
from rulesift.results.encoding import plain
from rulesift.results.redaction import redact
from rulesift.sampling.settings import METHODS

_CLASSES_CHARTED = 30
_CLASSES_WITH_CURVES = 6
_CELLS_WRITTEN = 12
_COLUMNS_CHARTED = 15
_MISTAKES_LISTED = 10


def render_training_report(model: RuleClassifier, metrics: dict[str, Any], record: Record) -> str:
    return _render(model, metrics, record, spread=None)


def render_validation_report(model: RuleClassifier, metrics: dict[str, Any], record: Record) -> str:
    titles = {"accuracy": "Accuracy", "g_mean": "G-mean", "macro_f1": "Macro F1"}
    by_fold = {title: [fold[key] for fold in metrics["folds"]] for key, title in titles.items()}
    return _render(
        model, metrics, record, spread=charts.strips(by_fold, "On the fold's test rows", share=True)
    )


def _render(model: RuleClassifier, metrics: dict[str, Any], record: Record, spread: Markup | None) -> str:
    # Each repeat tests every row again.
    confusion = np.rint(np.array(metrics["confusion"]) / record["settings"].get("repeats", 1)).astype(int)
    rules = [
        rule_record | {"texts": [model.condition_text(condition) for condition in rule.conditions]}
        for rule_record, rule in zip(rule_records(model), model.vote.rules, strict=True)
    ]
    return render_page(
        "classifier.html",
        model=model,
        metrics=metrics,
        record=plain(record, redact),
        samplers=METHODS,
        rules=sorted(rules, key=influence, reverse=True),
        rules_by_class=Counter(rule["class"] for rule in rules),
        spread=spread,
        confusion_chart=_confusion_chart(confusion, model.classes),
        n_charted=min(len(model.classes), _CLASSES_CHARTED),
        mistakes=_commonest_mistakes(confusion, model.classes),
        curves=_curve_charts(metrics["classes"]),
        n_curves=_CLASSES_WITH_CURVES,
        calibration_chart=_calibration_chart(metrics["classes"]) if spread else None,
        least_class_rows=LEAST_CLASS_ROWS,
        length_chart=_length_chart(metrics, len(rules)),
        column_chart=_column_chart(model),
        input_facts=dict(describe_input(plain(record["input"], redact))),
        settings=asdict(model.settings),
    )


def _confusion_chart(confusion: np.ndarray, classes: tuple[str, ...]) -> Markup:
    """Shaded by the share of the true class, so that a rare class shows as clearly as a common one."""
    sizes = confusion.sum(axis=1)
    shown = np.sort(np.argsort(-sizes, kind="stable")[:_CLASSES_CHARTED])
    counts, names = confusion[np.ix_(shown, shown)], [classes[label] for label in shown]
    texts = [[formats.count(count) for count in row] for row in counts.tolist()]
    return charts.heat_map(
        names,
        names,
        counts / np.maximum(sizes[shown, None], 1),
        x_label="Predicted",
        y_label="True",
        texts=texts if len(shown) <= _CELLS_WRITTEN else None,
    )


def _classes_with_curves(classes: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The smallest. Of two, the larger's curves say the same."""
    smallest = sorted((each for each in classes if each["curve"]), key=lambda each: each["rows"])
    return smallest[: 1 if len(classes) == 2 else _CLASSES_WITH_CURVES]


def _calibration_chart(classes: list[dict[str, Any]]) -> Markup:
    bins = {each["class"]: each["calibration"] for each in _classes_with_curves(classes)}
    series = {
        name: ([b["predicted"] for b in own], [b["observed"] for b in own]) for name, own in bins.items()
    }
    notes = {name: [formats.counted(b["rows"], "row") for b in own] for name, own in bins.items()}
    return charts.lines(
        series | {"Exact": ([0, 1], [0, 1])},
        "Predicted probability",
        "Share of the class",
        share=True,
        x_share=True,
        notes=notes | {"Exact": ["", ""]},
    )


def _curve_charts(classes: list[dict[str, Any]]) -> dict[str, Markup]:
    curves = {each["class"]: each["curve"] for each in _classes_with_curves(classes)}
    if not curves:
        return {}
    notes = {
        name: [f"From a probability of {100 * p:.3g}%" for p in curve["probability"]]
        for name, curve in curves.items()
    }
    roc = {name: ([0, *curve["false_alarm_rate"]], [0, *curve["recall"]]) for name, curve in curves.items()}
    roc_notes = {name: ["Never predicted", *each] for name, each in notes.items()}
    precision = {name: (curve["recall"], curve["precision"]) for name, curve in curves.items()}
    return {
        "roc": charts.lines(roc, "False alarm rate", "Recall", share=True, x_share=True, notes=roc_notes),
        "precision": charts.lines(precision, "Recall", "Precision", share=True, x_share=True, notes=notes),
    }


def _length_chart(metrics: dict[str, Any], n_rules: int) -> Markup | None:
    lengths = metrics["lengths"]
    if not lengths:
        return None
    series = {
        title: ([each["max_rules"] for each in lengths], [each[key] for each in lengths])
        for key, title in {"accuracy": "Accuracy", "macro_f1": "Macro F1"}.items()
    }
    return charts.lines(series, "Most rules", "Score", share=True, mark_x=metrics.get("rules", n_rules))


def _commonest_mistakes(confusion: np.ndarray, classes: tuple[str, ...]) -> list[list[Any]]:
    wrong = confusion - np.diag(confusion.diagonal())
    pairs = zip(
        *np.divmod(np.argsort(-wrong, axis=None, kind="stable")[:_MISTAKES_LISTED], len(classes)), strict=True
    )
    return [
        [classes[true], classes[taken], int(wrong[true, taken]), wrong[true, taken] / confusion[true].sum()]
        for true, taken in pairs
        if wrong[true, taken]
    ]


def _column_chart(model: RuleClassifier) -> Markup | None:
    """A rule's part in the vote is its strength times its rows, shared among its columns."""
    parts = np.zeros(len(model.features))
    for rule in model.vote.rules:
        for condition in rule.conditions:
            parts[condition.column] += rule.strength * rule.n_antecedent / len(rule.conditions)
    shown = np.argsort(-parts, kind="stable")[: min(_COLUMNS_CHARTED, np.count_nonzero(parts))]
    if not len(shown):
        return None
    names = [model.features[column].name for column in shown]
    return charts.bars(names, {"share": parts[shown] / parts.sum()}, "Share of the vote", share=True)
