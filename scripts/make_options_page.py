"""Write docs/options.md from the options' declarations."""

import re
from pathlib import Path

import click

from rulesift.commands.cli import cli

PAGE = Path(__file__).resolve().parents[1] / "docs/options.md"
_INTRODUCTION = """# Options

An option stands under the first command that takes it, and `run` takes those of `mine` and `sift`.
`--help` lists all those of one command. Defaults are in brackets.
`scripts/make_options_page.py` writes this page from the declarations.
"""
_ORDER = (
    *("inspect", "mine", "sift", "related", "recommend", "compare"),
    *("train", "cross-validate", "predict", "sql", "oversample", "compare-samplers"),
)


def options_of(name: str) -> list[click.Option]:
    command = cli.get_command(click.Context(cli), name)
    return [each for each in command.params if isinstance(each, click.Option) and not each.hidden]


def row(option: click.Option) -> str:
    usage, meaning = option.get_help_record(click.Context(cli, show_default=True))
    meaning = re.sub(r"\s*\[default: (.*)\]", r" [\1]", meaning).strip()
    return "| `{}` | {} |".format(*(text.replace("|", "\\|") for text in (usage, meaning)))


def page() -> str:
    parts, seen = [_INTRODUCTION], set()
    for name in _ORDER:
        rows = [each for each in map(row, options_of(name)) if each not in seen]
        seen.update(rows)
        parts.append("\n".join([f"## {name}", "", "| Option | Meaning |", "| --- | --- |", *rows, ""]))
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
