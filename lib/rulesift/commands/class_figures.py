"""Each class's figures in the terminal, for `train` and `cross-validate`."""

from typing import Any

from rulesift.commands.terminal import print_table

_CLASSES_SHOWN = 20


def print_classes(rows_of: str, metrics: dict[str, Any]) -> None:
    """Of many classes, those that are found least."""
    classes, title = metrics["classes"], f"On {rows_of}"
    if len(classes) > _CLASSES_SHOWN:
        title += f": the {_CLASSES_SHOWN} of {len(classes):,} classes with the lowest recall"
        classes = sorted(classes, key=lambda each: each["recall"] or 0)[:_CLASSES_SHOWN]
    shapes = {"recall": ".1%", "precision": ".1%", "roc_auc": ".3f", "average_precision": ".3f"}
    rows = [
        [
            each["class"],
            each["rows"],
            *(None if each[key] is None else format(each[key], shape) for key, shape in shapes.items()),
        ]
        for each in classes
    ]
    print_table(title, ["class", "rows", "recall", "precision", "ROC AUC", "average precision"], rows)
