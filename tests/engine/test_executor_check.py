import json
import re
import subprocess
import sys
from importlib.metadata import packages_distributions
from pathlib import Path

import rulesift
from rulesift.engine.sessions.executors import _TASK_MODULES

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
