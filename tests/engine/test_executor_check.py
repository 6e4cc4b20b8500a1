import json
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from importlib.metadata import packages_distributions, version
from pathlib import Path

import pytest

import rulesift
from rulesift.engine.sessions.executors import _TASK_MODULES, prepare_executors
from rulesift.errors import RulesiftError

PACKAGE = Path(rulesift.__file__).parent
IMPORT_THEM = """
import importlib, json, sys
for name in sys.argv[1:]:
    importlib.import_module(name)
print(json.dumps([module.__file__ for name, module in sys.modules.items() if name.startswith("rulesift.")]))
"""


def test_the_check_knows_every_library_that_a_task_imports():
    # Whatever handles Arrow batches may be sent to a task, which then imports its whole module.
    in_tasks = [
        path for path in PACKAGE.rglob("*.py") if re.search(r"RecordBatch|\bBatches\b", path.read_text())
    ]
    names = [".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts) for path in in_tasks]
    loaded = json.loads(subprocess.check_output([sys.executable, "-c", IMPORT_THEM, *names]))
    sources = "\n".join(Path(file).read_text() for file in loaded)
    imported = set(
        re.findall(r"^(?:import|from) (\w+)(?:[\w.]*$|[\w.]* (?:import|as) )", sources, re.MULTILINE)
    )
    # Spark brings the first two, and numba the third.
    libraries = (imported & set(packages_distributions())) - {"pyspark", "py4j", "llvmlite", "rulesift"}
    assert "numpy" in libraries
    assert libraries <= set(_TASK_MODULES)


def test_other_code_of_the_same_version_is_refused(spark, tmp_path, monkeypatch):
    with ExitStack() as cleanup:
        prepare_executors(spark, cleanup, connect=False)
        edited = shutil.copytree(PACKAGE, tmp_path / "rulesift", ignore=shutil.ignore_patterns("__pycache__"))
        (edited / "errors.py").write_text("# Another commit.")
        monkeypatch.setattr("importlib.resources.files", lambda package: edited)
        with pytest.raises(
            RulesiftError, match=rf"executors have rulesift {rulesift.__version__} \(\w+\), but"
        ):
            prepare_executors(spark, cleanup, connect=False)


def test_the_package_has_the_version_that_the_code_states():
    assert version("rulesift") == rulesift.__version__
