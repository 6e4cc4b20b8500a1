"""model.json. Conditions are stored by value, so the file can be read, and applied, without rulesift."""

import json
import math
import os
import re
from dataclasses import asdict, fields, replace
from itertools import pairwise
from typing import Any

from rulesift import __version__
from rulesift.classify.bins import BinnedFeature
from rulesift.classify.model import RuleClassifier, range_of_levels
from rulesift.classify.rules import MISSING, UNSEEN, ClassRule, Condition
from rulesift.classify.settings import MAX_RULES, TrainSettings
from rulesift.classify.voting import Vote
from rulesift.errors import InputError
from rulesift.results.locations import file_system, resolve, shown
from rulesift.results.opening import open_result

MODEL_FILE = "model.json"
FORMAT = "rulesift-classifier"
FORMAT_VERSION = 3
_LABEL_TYPE = re.compile(
    r"string|boolean|(tiny|small|big)?int|float|double|decimal\(\d+,\d+\)|date|timestamp(_ntz)?"
)


def load_classifier(path: str | os.PathLike[str]) -> RuleClassifier:
    """From the `--out` folder of `rulesift train`, or from a model.json on its own."""
    uri = resolve(path)
    files, inner_path = file_system(uri)
    if files.isfile(inner_path):
        return model_from_json(files.cat_file(inner_path).decode("utf-8", "replace"), shown(uri))
    stored = open_result(path, commands=("train",))
    return model_from_json(stored.read_text(MODEL_FILE), f"{stored}/{MODEL_FILE}")


def save_classifier(model: RuleClassifier, path: str | os.PathLike[str]) -> None:
    """Write one JSON file, which `load_classifier` and `rulesift predict` read."""
    files, inner_path = file_system(resolve(path))
    files.pipe_file(inner_path, model_to_json(model).encode("utf-8"))


def model_to_json(model: RuleClassifier) -> str:
    """A line for each rule and each column."""
    lines = []
    for key, value in _as_mapping(model).items():
        text = json.dumps(value, ensure_ascii=False, allow_nan=False)
        if key in ("rules", "bins") and value:
            entries = ",\n".join(f"    {json.dumps(entry, ensure_ascii=False)}" for entry in value)
            text = f"[\n{entries}\n  ]"
        lines.append(f'  "{key}": {text}')
    return "{\n" + ",\n".join(lines) + "\n}\n"


def rule_records(model: RuleClassifier) -> list[dict[str, Any]]:
    class_counts = model.class_counts
    return [
        {
            "rule_id": rule_id,
            "rule": model.rule_text(rule),
            "class": model.classes[rule.label],
            "strength": rule.strength,
            "n_antecedent": rule.n_antecedent,
            "n_both": rule.n_both,
            "confidence": round(rule.n_both / max(rule.n_antecedent, 1), 6),
            "cosine": round(rule.n_both / math.sqrt(max(rule.n_antecedent * class_counts[rule.label], 1)), 6),
            "base_rate": round(class_counts[rule.label] / sum(class_counts), 6),
            "n_held_out": rule.n_held_out,
            "held_out_confidence": rule.held_out_confidence,
            "conditions": [_condition_record(model.features[c.column], c) for c in rule.conditions],
        }
        for rule_id, rule in zip(model.rule_ids, model.vote.rules, strict=True)
    ]


def influence(record: dict[str, Any]) -> float:
    """The order in which rules are shown. The very strongest are often exceptions for a few rows."""
    return record["strength"] * record["cosine"]


def _as_mapping(model: RuleClassifier) -> dict[str, Any]:
    vote = model.vote
    return {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "written_by": f"rulesift {__version__}",
        "label": model.label,
        "label_type": model.label_type,
        "classes": model.classes,
        "class_counts": model.class_counts,
        "default_class": model.default_class,
        "vote": {
            "by": "mean" if vote.head_starts is None else "sum",
            "top_rules": vote.top_rules,
            "head_starts": vote.head_starts,
            **({"class_weights": vote.class_weights} if vote.class_weights else {}),
        },
        "rules": rule_records(model),
        "bins": [_bins_record(feature) for feature in model.features],
        "left_out": model.left_out,
        "unlabelled_rows": model.n_unlabelled,
        "training_confusion": model.confusion,
        "settings": asdict(model.settings),
        "notices": model.notices,
    }


def _bins_record(feature: BinnedFeature) -> dict[str, Any]:
    record: dict[str, Any] = {"column": feature.name, "missing_share": feature.missing_share}
    if feature.is_number:
        return record | {"cuts": feature.cuts}
    return record | {name: getattr(feature, name) for name in ("unseen_share", "categories", "missing_text")}


def _condition_record(feature: BinnedFeature, condition: Condition) -> dict[str, Any]:
    levels = condition.levels
    record: dict[str, Any] = {"column": feature.name}
    if levels and feature.is_number:
        record["above"], record["up_to"] = range_of_levels(feature, levels)
    elif levels:
        record["one_of"] = [feature.categories[level - 1] for level in levels]
    if UNSEEN in condition.codes:
        record["unseen"] = True
    return record | {"missing": MISSING in condition.codes}


def model_from_json(text: str, source: str) -> RuleClassifier:
    """`source` names the file in errors."""
    try:
        stored = json.loads(text)
        if stored["format"] != FORMAT:
            raise ValueError(f"its format is not '{FORMAT}'")
        if stored["format_version"] <= FORMAT_VERSION:
            return _from_mapping(stored)
    except (ArithmeticError, LookupError, RecursionError, TypeError, ValueError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise InputError(f"{source} is damaged, or is no rulesift model: {cause}. Train again.") from None
    raise InputError(
        f"{source} has model format {stored['format_version']}, which is newer than rulesift {__version__} "
        f"reads (up to {FORMAT_VERSION}). Upgrade rulesift."
    )


def _from_mapping(stored: dict[str, Any]) -> RuleClassifier:
    classes = tuple(map(str, stored["classes"]))
    features = tuple(map(_feature, stored["bins"]))
    columns = {feature.name: (at, feature) for at, feature in enumerate(features)}
    labels = {name: label for label, name in enumerate(classes)}
    rules = tuple(_rule(rule, columns, labels) for rule in stored["rules"])
    rule_ids = tuple(rule["rule_id"] for rule in stored["rules"])
    vote = stored["vote"]
    head_starts = None if vote["by"] == "mean" else tuple(map(float, vote["head_starts"]))
    weights = tuple(map(float, vote["class_weights"])) if "class_weights" in vote else None
    confusion = tuple(tuple(map(int, row)) for row in stored["training_confusion"])
    _require(vote["by"] in ("mean", "sum") and 1 <= vote["top_rules"] <= MAX_RULES, "its vote is unknown")
    _require(head_starts is None or len(head_starts) == len(classes), "a class lacks its head start")
    _require(all(map(math.isfinite, head_starts or ())), "a head start is not a number")
    _require(weights is None or len(weights) == len(classes), "a class lacks its weight")
    _require(all(0 < weight < math.inf for weight in weights or ()), "a class weight is not above 0")
    _require({len(confusion), *map(len, confusion)} == {len(classes)}, "its counts do not fit its classes")
    _require(bool(_LABEL_TYPE.fullmatch(stored["label_type"])), "its label_type is unknown")
    _require(all(re.fullmatch(r"\S+", name) for name in rule_ids), "a rule_id is empty or holds a space")
    known = [field.name for field in fields(TrainSettings) if field.name in stored["settings"]]
    return RuleClassifier(
        stored["label"],
        stored["label_type"],
        classes,
        features,
        Vote(
            rules, len(classes), int(vote["top_rules"]), labels[stored["default_class"]], head_starts, weights
        ),
        rule_ids,
        TrainSettings(**{name: stored["settings"][name] for name in known}),
        confusion,
        dict(stored["left_out"]),
        int(stored["unlabelled_rows"]),
        tuple(stored["notices"]),
    )


def _feature(record: dict[str, Any]) -> BinnedFeature:
    name = str(record["column"])
    if "cuts" in record:
        feature = BinnedFeature(name, cuts=tuple(map(float, record["cuts"])))
    else:
        # A model without this key was trained with `?` as a category like any other.
        missing_text = tuple(record.get("missing_text", ()))
        feature = BinnedFeature(name, None, tuple(map(str, record["categories"])), missing_text)
    shares = {
        key: float(record[key]) for key in ("missing_share", "unseen_share") if record.get(key) is not None
    }
    _require(all(0 <= share <= 1 for share in shares.values()), f"a share of '{name}' is not between 0 and 1")
    feature = replace(
        feature, missing_share=shares.get("missing_share"), unseen_share=shares.get("unseen_share")
    )
    _require(feature.n_levels < UNSEEN, f"'{feature.name}' has too many bins")
    _require(
        all(low < high for low, high in pairwise(feature.cuts or ())),
        f"the cuts of '{feature.name}' do not rise",
    )
    return feature


def _rule(
    record: dict[str, Any], columns: dict[str, tuple[int, BinnedFeature]], labels: dict[str, int]
) -> ClassRule:
    conditions = tuple(_condition(entry, *columns[entry["column"]]) for entry in record["conditions"])
    strength = float(record["strength"])
    _require(
        bool(conditions) and 0 < strength < math.inf, f"{record['rule_id']} lacks conditions or strength"
    )
    counts = record["n_antecedent"], record["n_both"], record.get("n_held_out")
    return ClassRule(
        conditions, labels[record["class"]], strength, *counts, record.get("held_out_confidence")
    )


def _condition(record: dict[str, Any], column: int, feature: BinnedFeature) -> Condition:
    levels: list[int] = []
    if "above" in record or "up_to" in record:
        places = {cut: level for level, cut in enumerate(feature.cuts or (), 1)}
        first = 1 if record["above"] is None else places[record["above"]] + 1
        last = feature.n_levels if record["up_to"] is None else places[record["up_to"]]
        levels = list(range(first, last + 1))
    elif "one_of" in record:
        level_of = {name: level for level, name in enumerate(feature.categories, 1)}
        levels = sorted(level_of[name] for name in record["one_of"])
    levels += [UNSEEN] if record.get("unseen") else []
    return Condition(column, (MISSING, *levels) if record["missing"] else tuple(levels))


def _require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)
