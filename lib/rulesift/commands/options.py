"""Commands made from their settings, with the options that all of them share."""

from collections.abc import Callable, Sequence
from dataclasses import Field
from inspect import get_annotations
from typing import Any, Literal

import click
from click.core import ParameterSource

from rulesift.commands.config_file import apply_config
from rulesift.commands.job import Job
from rulesift.engine.sessions.settings import SessionSettings
from rulesift.results.settings import CatalogSettings
from rulesift.settings import Option, Settings, Switch, flag_of

# Whether a command takes --out.
Out = Literal["required", "optional", "none"]

# Ways of saying one thing. A flag for one of them also wins over a settings file's value for another.
_RIVALS = [
    {"min_support", "min_count"},
    {"master", "remote"},
    {"since", "last"},
    {"until", "last"},
    {"items", "item"},
    {"value", "price"},
    {"ignore_case", "exact_items"},
]


def job_command(
    name: str, *kinds: type[Settings], out: Out = "required", tables: Sequence[str] = ()
) -> Callable[[Callable[..., Any]], click.Command]:
    """A command with an option for each field of the settings.

    Its function is given a `Job`, and then its own arguments and options by name. The settings have been
    checked by then, so a mistake costs no start of Spark. `tables` names the fields of `CatalogSettings`
    that the command offers.
    """
    return click.command(name, cls=_JobCommand, kinds=kinds, out=out, tables=tables)


class _JobCommand(click.Command):
    def __init__(
        self, *args: Any, kinds: Sequence[type[Settings]], out: Out, tables: Sequence[str], **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self._kinds = kinds
        self._own = [str(parameter.name) for parameter in self.params]
        declared = {each.name: (each, option) for kind in kinds for each, option in _most_wanted_first(kind)}
        self.params.extend(_as_flag(*each) for each in declared.values())
        self.params.extend([] if out == "none" else _output_options(out == "required"))
        self.params.extend(_as_flag(*each) for each in CatalogSettings.options() if each[0].name in tables)
        self.params.append(_config_option())
        self.params.extend(_as_flag(*each) for each in SessionSettings.options())

    def invoke(self, ctx: click.Context) -> Any:
        given = ctx.params | dict.fromkeys(_overruled(ctx))
        options: dict[str, Any] = {}
        for kind in self._kinds:
            options |= kind.picked_from(given).values()
        job = Job(
            name=str(self.name),
            options=options,
            session=SessionSettings.picked_from(given),
            out=given.get("out"),
            overwrite=bool(given.get("overwrite")),
            tables=CatalogSettings.picked_from(given),
            config=given["config"],
        )
        assert self.callback is not None
        return ctx.invoke(self.callback, job, **{name: given[name] for name in self._own})


def _overruled(ctx: click.Context) -> list[str]:
    """The options of the settings file for which the command line has a rival."""
    sources = {name: ctx.get_parameter_source(name) for name in ctx.params}
    flags = {name for name, source in sources.items() if source is ParameterSource.COMMANDLINE}
    contested = [name for rivals in _RIVALS if rivals & flags for name in rivals]
    return [name for name in contested if sources.get(name) is ParameterSource.DEFAULT_MAP]


def _most_wanted_first(kind: type[Settings]) -> list[tuple[Field, Option]]:
    """A class's own options, and then those that it inherits."""
    names = [name for each in kind.__mro__ for name in get_annotations(each)]
    return sorted(kind.options(), key=lambda declared: names.index(declared[0].name))


def _as_flag(field: Field, option: Option) -> click.Option:
    flag = flag_of(field.name)
    if isinstance(option.kind, Switch):
        return click.Option([flag], is_flag=True, help=option.help)
    return click.Option(
        [flag],
        type=option.kind.parsed_as,
        metavar=option.kind.metavar,
        multiple=isinstance(field.default, tuple),
        default=None if field.default == () else field.default,
        help=option.help,
    )


def _output_options(is_required: bool) -> list[click.Option]:
    return [
        click.Option(
            ["--out"], required=is_required, metavar="FOLDER", help="Where the result goes: a path or URI."
        ),
        click.Option(
            ["--overwrite/--no-overwrite"],
            default=False,
            help="Replace an earlier rulesift result, once the new one is complete.",
        ),
    ]


def _config_option() -> click.Option:
    return click.Option(
        ["--config"],
        metavar="FILE",
        is_eager=True,
        callback=apply_config,
        help="A TOML file of these options. Flags win over it.",
    )
