"""Making sure, before any heavy work, that executors on other machines can run rulesift."""

import tempfile
from contextlib import ExitStack
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

import rulesift
from rulesift.errors import RulesiftError

# What the code that runs in tasks imports, with the package that holds it.
_TASK_MODULES = {
    "chardet": "chardet",
    "clevercsv": "clevercsv",
    "dateutil": "python-dateutil",
    "fsspec": "fsspec",
    "joblib": "joblib",
    "numba": "numba",
    "numpy": "numpy",
    "pandas": "pandas",
    "pyarrow": "pyarrow",
    "python_calamine": "python-calamine",
    "scipy": "scipy",
    "sklearn": "scikit-learn",
    "sqlglot": "sqlglot",
}


def prepare_executors(spark: SparkSession, cleanup: ExitStack, *, connect: bool) -> None:
    """Send rulesift to executors that lack it. Its compiled dependencies are for the user to ship."""

    # Nested, so that it travels as code and needs nothing on the executor.
    def look(modules: list[str]) -> tuple[str, list[str], str | None]:
        import sys
        from hashlib import sha256
        from importlib import import_module
        from importlib.resources import files
        from importlib.util import find_spec

        missing = [module for module in modules if not find_spec(module)]
        if not find_spec("rulesift"):
            return sys.executable, missing, None
        # The version stays the same between releases, so a digest of the source goes with it.
        digest, entries = sha256(), [files("rulesift")]
        while entries:
            entry = entries.pop()
            if entry.is_dir():
                entries += sorted(entry.iterdir(), key=lambda each: each.name)
            elif entry.name.endswith(".py"):
                digest.update(entry.read_bytes())
        return sys.executable, missing, f"{import_module('rulesift').__version__} ({digest.hexdigest()[:8]})"

    seen = F.udf(look, "python string, missing array<string>, version string", useArrow=False)
    # One row.
    [(executor,)] = spark.range(1, numPartitions=1).select(seen(F.lit(list(_TASK_MODULES)))).collect()
    if executor.missing:
        raise RulesiftError(
            f"The executors' Python ({executor.python}) lacks "
            f"{', '.join(_TASK_MODULES[module] for module in executor.missing)}. Install that there, or "
            "build an environment with scripts/bundle and ship it:\n"
            "  PYSPARK_PYTHON=./environment/bin/python spark-submit "
            "--archives dist/environment.tar.gz#environment ..."
        )
    if executor.version is None:
        archive = _zip_package(Path(cleanup.enter_context(tempfile.TemporaryDirectory())))
        if connect:
            spark.addArtifacts(str(archive), pyfile=True)
        else:
            spark.sparkContext.addPyFile(str(archive))
    elif executor.version != (own := look([])[2]):
        raise RulesiftError(
            f"The executors have rulesift {executor.version}, but this is {own}. "
            "Install one version on both, or ship this one with --py-files dist/rulesift.zip."
        )


def _zip_package(folder: Path) -> Path:
    package = Path(rulesift.__file__).parent
    if package.parent.is_file():
        # Imported from an archive already. Spark Connect takes no other suffix.
        (folder / "rulesift.zip").write_bytes(package.parent.read_bytes())
    else:
        with ZipFile(folder / "rulesift.zip", "w", ZIP_DEFLATED, strict_timestamps=False) as archive:
            for module in sorted(package.rglob("*.py")):
                archive.write(module, module.relative_to(package.parent))
    return folder / "rulesift.zip"
