"""Write docs/api.md from the signatures and docstrings of the public functions."""

import inspect
import re
from functools import cache
from inspect import Parameter
from pathlib import Path

import click

import rulesift
from rulesift.commands.cli import cli

PAGE = Path(__file__).resolve().parents[1] / "docs/api.md"
_INTRODUCTION = """# API reference

Every public name of `rulesift`. [The Python API](python.md) says what the functions have in common.
`**options` are those of [the command](options.md) of that name, and `**reading` those of `inspect`.
`scripts/make_api_page.py` writes this page from the docstrings.
"""
_ARGUMENT = re.compile(r"^    (\*{0,2}\w+): (.*(?:\n        .*)*)", re.MULTILINE)


def call(name: str) -> str:
    """Without the types, which an editor shows, and without a command's options."""
    signature = inspect.signature(getattr(rulesift, name))
    parameters = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    if name.replace("_", "-") in cli.list_commands(click.Context(cli)):
        parameters = [*filter(_is_no_option, parameters), Parameter("options", Parameter.VAR_KEYWORD)]
    return f"rulesift.{name}{signature.replace(parameters=parameters, return_annotation=signature.empty)}"


def _is_no_option(parameter: Parameter) -> bool:
    if parameter.kind is Parameter.KEYWORD_ONLY:
        return parameter.name not in _described_elsewhere()
    return parameter.kind is not Parameter.VAR_KEYWORD


@cache
def _described_elsewhere() -> set[str | None]:
    context = click.Context(cli)
    commands = [cli.get_command(context, name) for name in cli.list_commands(context)]
    options = {each.name for command in commands for each in command.params if isinstance(each, click.Option)}
    return options | {"frame", "**reading"}


def entry(name: str) -> str:
    public = getattr(rulesift, name)
    description, _, arguments = (inspect.getdoc(public) or "").partition("\n\nArgs:\n")
    parts = [f"## {name}", description]
    if not inspect.isclass(public):
        parts.insert(1, f"`{call(name)}`")
    own = [pair for pair in _ARGUMENT.findall(arguments) if pair[0] not in _described_elsewhere()]
    if own:
        parts.append("\n".join(f"- `{key}`: {' '.join(meaning.split())}" for key, meaning in own))
    return "\n\n".join(parts) + "\n"


def page() -> str:
    names = sorted([*rulesift.__all__, "open"], key=lambda name: (name[0].isupper(), name))
    return "\n".join([_INTRODUCTION, *map(entry, names)])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
