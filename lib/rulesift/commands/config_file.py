"""`--config`: a command's options in a TOML file."""

from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

import click
import tomli

from rulesift.errors import InputError


def apply_config(ctx: click.Context, _: click.Parameter, path: str | None) -> str | None:
    """Make the file's values the command's defaults, so that flags win."""
    if path is None:
        return None
    parameters = {key: parameter for parameter in ctx.command.params for key in _keys(parameter)}
    del parameters["config"]
    defaults = {}
    for written_key, value in _read(path).items():
        key = written_key.replace("_", "-")
        where = f"`{written_key}` in {path}"
        if key not in parameters:
            nearest = get_close_matches(key, parameters, n=1)
            hint = f"Did you mean `{nearest[0]}`?" if nearest else "Its --help lists the options."
            raise InputError(f"{where} is not an option of `rulesift {ctx.command.name}`. {hint}")
        parameter = parameters[key]
        if parameter.name in defaults:
            raise InputError(f"{where} repeats a setting. Keep one of the two.")
        defaults[str(parameter.name)] = _as_typed(parameter, key, value, where)
    ctx.default_map = defaults
    return path


def _read(path: str) -> dict[str, Any]:
    from rulesift.results.locations import local_path, resolve

    file = local_path(resolve(path))
    if file is None:
        raise InputError(
            f"--config {path} is on a store, but it is read before Spark starts. "
            "Give a file on this machine, or have spark-submit fetch it with --files."
        )
    try:
        return tomli.loads(file.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"--config {path} cannot be read: {error.strerror}.") from None
    except ValueError as error:
        raise InputError(f"--config {path} is not TOML: {error}. Text values need quotes.") from None


def _keys(parameter: click.Parameter) -> list[str]:
    """An option goes by its long flags, and an argument by its name in the usage line."""
    if isinstance(parameter, click.Argument):
        return [str(parameter.metavar or parameter.name).lower().replace("_", "-")]
    return [flag[2:] for flag in (*parameter.opts, *parameter.secondary_opts) if flag.startswith("--")]


def _as_typed(parameter: click.Parameter, key: str, value: Any, where: str) -> Any:
    """The value as the command line would give it, so that both are checked alike."""
    if isinstance(parameter, click.Option) and parameter.is_flag:
        if not isinstance(value, bool):
            raise InputError(
                f"{where} is {value!r}, but it is a switch. Write true or false, without quotes."
            )
        return not value if f"--{key}" in parameter.secondary_opts else value
    if parameter.multiple or parameter.nargs != 1:
        if isinstance(value, dict):
            return list(_assignments(value))
        return [_text(each) for each in (value if isinstance(value, list) else [value])]
    if isinstance(value, list | dict):
        raise InputError(f"{where} holds several values, but the option takes one.")
    return _text(value)


def _assignments(table: dict[str, Any], prefix: str = "") -> Iterator[str]:
    """A table as KEY=VALUE texts. TOML reads the dots of `spark.sql.x = 1` as nested tables."""
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _assignments(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}={_text(value)}"


def _text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
