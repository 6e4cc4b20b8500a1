"""Imports point one way."""

import ast
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1] / "lib/rulesift"


def imports_by_package():
    """Every import counts: also one inside a function, and one that only a type checker sees."""
    imported = defaultdict(set)
    for path in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}:
        package = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            modules = []
            if isinstance(node, ast.ImportFrom):
                assert not node.level, f"{path} has a relative import"
                modules = [f"{node.module}.{each.name}" for each in node.names]
            elif isinstance(node, ast.Import):
                modules = [each.name for each in node.names]
            imported[package] |= {name.split(".")[1] for name in modules if name.startswith("rulesift.")}
        imported[package] -= {package}
    return imported


def test_no_package_imports_one_that_imports_it():
    order = list(TopologicalSorter(imports_by_package()).static_order())
    assert order.index("log") < order.index("reading") < order.index("api") < order.index("commands")


def test_only_the_entry_points_import_the_api_or_the_commands():
    users = {package for package, used in imports_by_package().items() if used & {"api", "commands"}}
    assert users == {"commands", "__main__"}
