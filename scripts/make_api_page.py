"""Write docs/api.md from the signatures and docstrings of the public functions."""

import inspect
import re
import textwrap
from pathlib import Path

import rulesift

PAGE = Path(__file__).resolve().parents[1] / "docs/api.md"
_INTRODUCTION = """# API reference

Every public name of `rulesift`. [The Python API](python.md) says what the functions have in common.
`scripts/make_api_page.py` writes this page from the docstrings.
"""
_ARGUMENT = re.compile(r"^    (\*{0,2}\w+): (.*(?:\n        .*)*)", re.MULTILINE)


def call(name: str) -> str:
    """Without the types, which an editor shows."""
    signature = inspect.signature(getattr(rulesift, name))
    parameters = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    bare = signature.replace(parameters=parameters, return_annotation=signature.empty)
    return textwrap.fill(f"rulesift.{name}{bare}", 100, subsequent_indent="    ")


def entry(name: str) -> str:
    public = getattr(rulesift, name)
    description, _, arguments = (inspect.getdoc(public) or "").partition("\n\nArgs:\n")
    parts = [f"## {name}", description]
    if not inspect.isclass(public):
        parts.insert(1, f"```text\n{call(name)}\n```")
    if arguments:
        rows = [f"| `{key}` | {' '.join(meaning.split())} |" for key, meaning in _ARGUMENT.findall(arguments)]
        parts.append("\n".join(["| Argument | Meaning |", "| --- | --- |", *rows]))
    return "\n\n".join(parts) + "\n"


def page() -> str:
    names = sorted([*rulesift.__all__, "open"], key=lambda name: (name[0].isupper(), name))
    return "\n".join([_INTRODUCTION, *map(entry, names)])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
