"""The frame around a command's call: progress, a Spark session, and a folder that is published at the end."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

from rulesift.commands.failures import cancellable, explained_failures
from rulesift.commands.terminal import showing_progress
from rulesift.engine.sessions.settings import SessionSettings
from rulesift.errors import InputError
from rulesift.progress import log, noted_in

if TYPE_CHECKING:
    from rulesift.api.result import Result


@dataclass(frozen=True)
class Job:
    name: str
    # The keywords for the command's function.
    options: dict[str, Any]
    session: SessionSettings
    out: str | None
    overwrite: bool
    config: str | None

    @contextmanager
    def reading(self) -> Iterator[None]:
        """For a command that writes nothing."""
        with self._attended(), self._on_spark(imports=()):
            yield

    @contextmanager
    def writing(
        self, inputs: Iterable[str], imports: Iterable[str] = ()
    ) -> Iterator[Callable[["Result"], None]]:
        """Check `--out` before Spark starts. Gives the function that writes a result there.

        The result is published if the block ends without an error. Spark has stopped by then, so whatever
        is printed afterwards must be on the driver. `imports` names modules of rulesift that are slow to
        load, which is done while Spark starts.
        """
        from rulesift.results.publishing import publishing

        if not (self.out and self.out.strip()):
            raise InputError("--out is empty. Give a folder for the result.")
        inputs = list(inputs)
        with self._attended():
            with publishing(self.out, self.name, overwrite=self.overwrite, inputs=inputs) as writer:
                whole_job: dict[str, Any] = {"inputs": inputs}
                with noted_in(whole_job), self._on_spark(imports):
                    yield lambda result: result.write_to(writer)
                writer.record.update(whole_job)
                writer.record["settings"].update(self._where_it_ran())
            log.info("The result is in %s", writer.out)

    def require_result(self, path: str, *commands: str) -> None:
        """Refuse a folder that none of these commands wrote, without waiting for Spark."""
        from rulesift.results.opening import open_result

        open_result(path, commands)

    @contextmanager
    def _attended(self) -> Iterator[None]:
        with showing_progress(), nullcontext() if self.session.verbose else explained_failures():
            yield

    @contextmanager
    def _on_spark(self, imports: Iterable[str]) -> Iterator[None]:
        from rulesift.engine.sessions.starting import spark_session

        importer = threading.Thread(target=_import_all, args=(imports,), daemon=True)
        importer.start()
        # A new SparkContext takes Ctrl-C for itself.
        with spark_session(self.name, self.session), cancellable():
            importer.join()
            yield

    def _where_it_ran(self) -> dict[str, Any]:
        return {
            "out": self.out,
            "overwrite": self.overwrite,
            "config": self.config,
            **self.session.values(),
            # Any Spark setting may be a secret, so only their names are kept.
            "conf": list(self.session.spark_conf),
        }


def _import_all(modules: Iterable[str]) -> None:
    # The job's own import reports a failure.
    with suppress(Exception):
        for module in modules:
            import_module(f"rulesift.{module}")
