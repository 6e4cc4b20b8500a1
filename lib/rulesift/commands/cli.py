"""The `rulesift` command."""

import atexit
import gc
import sys
from collections.abc import Sequence
from importlib import import_module

import click

from rulesift import __version__
from rulesift.commands.failures import Cancelled, cancellable
from rulesift.commands.terminal import printable
from rulesift.errors import RulesiftError, task_errors
from rulesift.results.redaction import redact

# Each module has a function of the command's name, and imports Spark only once that runs.
_MODULES = {
    **dict.fromkeys(["run", "mine", "sift", "inspect"], "mining"),
    **{name: name for name in ("related", "recommend", "compare")},
    **dict.fromkeys(["train", "predict", "cross-validate", "sql"], "classifying"),
    **dict.fromkeys(["oversample", "compare-samplers"], "sampling"),
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        return getattr(import_module(f"rulesift.commands.{_MODULES[cmd_name]}"), cmd_name.replace("-", "_"))


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(__version__, prog_name="rulesift")
def cli() -> None:
    """From a transaction log to the few association rules worth acting on."""


def main(arguments: Sequence[str] | None = None) -> None:
    # The interpreter would spend half a second on garbage that the process's end frees anyway.
    atexit.register(gc.freeze)
    try:
        with cancellable(), task_errors():
            cli.main(arguments, prog_name="rulesift")
    except RulesiftError as error:
        _stop(f"Error: {error}", error.exit_code)
    except Cancelled as signal:
        _stop(f"Cancelled by {signal}.", 1)


def _stop(message: str, exit_code: int) -> None:
    click.echo(printable(redact(message)), err=True)
    sys.exit(exit_code)


def launch(command: str) -> None:
    """Run one command with the process's arguments, as a file in jobs/ does."""
    main([command, *sys.argv[1:]])
