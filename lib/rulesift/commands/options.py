"""The options that every command shares, and settings files."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import click
from click.core import ParameterSource

from rulesift.commands.config_file import apply_config

Settings = TypeVar("Settings")
Callback = TypeVar("Callback", bound=Callable[..., Any])

# Ways of saying one thing. A flag for one of them also wins over a settings file's value for another.
_RIVALS = [
    {"min_support", "min_count"},
    {"master", "remote"},
    {"since", "last"},
    {"until", "last"},
    {"items", "item"},
]


def _job_options() -> list[click.Option]:
    return [
        click.Option(
            ["--config"],
            metavar="FILE",
            is_eager=True,
            callback=apply_config,
            help="A TOML file of these options. Flags win over it.",
        ),
        click.Option(["--master"], metavar="URL", help="A Spark master.  [default: this machine]"),
        click.Option(["--remote"], metavar="URL", help="A Spark Connect server, such as sc://host:15002."),
        click.Option(
            ["--driver-memory"], metavar="SIZE", help="Spark's memory, such as 8g.  [default: 40% of all]"
        ),
        click.Option(["--conf"], metavar="KEY=VALUE", multiple=True, help="A Spark setting. Repeatable."),
        click.Option(["--verbose"], is_flag=True, help="Show Spark's log, and tracebacks."),
    ]


class _JobCommand(click.Command):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params.extend(_job_options())

    def invoke(self, ctx: click.Context) -> Any:
        sources = {name: ctx.get_parameter_source(name) for name in ctx.params}
        flags = {name for name, source in sources.items() if source is ParameterSource.COMMANDLINE}
        for rivals in _RIVALS:
            for name in rivals if rivals & flags else ():
                if sources.get(name) is ParameterSource.DEFAULT_MAP:
                    ctx.params[name] = None
        return super().invoke(ctx)


def job_command(name: str) -> Callable[[Callable[..., Any]], click.Command]:
    """A command that runs on Spark."""
    return click.command(name, cls=_JobCommand)


def output_options(callback: Callback) -> Callback:
    out = click.option("--out", required=True, metavar="FOLDER", help="Where the result goes: a path or URI.")
    overwrite = click.option(
        "--overwrite/--no-overwrite",
        default=False,
        help="Replace an earlier rulesift result in --out, once the new one is complete.",
    )
    return out(overwrite(callback))


def settings_from(kind: type[Settings], options: Mapping[str, Any]) -> Settings:
    """Fill a dataclass from the options of the same names. An option left unset keeps the field's default."""
    names = [field.name for field in dataclasses.fields(kind) if field.init]  # type: ignore[arg-type]
    return kind(**{name: options[name] for name in names if options.get(name) not in (None, ())})
