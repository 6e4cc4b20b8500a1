"""Reading and writing a model file. Nothing here needs Spark."""

import os

from rulesift.classify.model import RuleClassifier
from rulesift.classify.model_file import MODEL_FILE, model_from_json, model_to_json
from rulesift.results.locations import file_system, resolve, shown
from rulesift.results.opening import open_result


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
