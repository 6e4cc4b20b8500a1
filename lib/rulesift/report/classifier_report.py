"""The reports of train and cross-validate."""

from collections import Counter
from dataclasses import asdict
from typing import Any

import numpy as np
from markupsafe import Markup

from rulesift.classify.model import RuleClassifier
from rulesift.classify.model_file import influence, rule_records
from rulesift.evaluation.figures import class_figures, overall_figures
from rulesift.reading.accounting import describe_input
from rulesift.report import charts, formats
from rulesift.report.page import render_page
from rulesift.results.encoding import plain
from rulesift.results.redaction import redact
from rulesift.sampling.settings import METHODS

_CLASSES_CHARTED = 30
_CELLS_WRITTEN = 12
_COLUMNS_CHARTED = 15
_MISTAKES_LISTED = 10


def render_training_report(model: RuleClassifier, record: dict[str, Any]) -> str:
    classes = zip(class_figures(model.confusion, model.classes), model.class_counts, strict=True)
    metrics = {
        **overall_figures(model.confusion),
        "majority_accuracy": max(model.class_counts) / sum(model.class_counts),
        "classes": [figures | {"rows": n_rows} for figures, n_rows in classes],
        "confusion": model.confusion,
    }
    return _render(model, metrics, record, spread=None)


def render_validation_report(model: RuleClassifier, metrics: dict[str, Any], record: dict[str, Any]) -> str:
    titles = {"accuracy": "Accuracy", "g_mean": "G-mean", "macro_f1": "Macro F1"}
    by_fold = {title: [fold[key] for fold in metrics["folds"]] for key, title in titles.items()}
    return _render(
        model, metrics, record, spread=charts.strips(by_fold, "On the fold's test rows", share=True)
    )


def _render(
    model: RuleClassifier, metrics: dict[str, Any], record: dict[str, Any], spread: Markup | None
) -> str:
    confusion = np.array(metrics["confusion"])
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
