"""The frame around a command's call: progress, a Spark session, and a folder that is published at the end."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

from rulesift.commands.failures import cancellable, explained_failures
from rulesift.commands.terminal import showing_progress
from rulesift.engine.sessions.settings import SessionSettings
from rulesift.errors import InputError
from rulesift.progress import log, noted_in
from rulesift.records import Record
from rulesift.results.settings import CatalogSettings

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from rulesift.api.result import Result
    from rulesift.results.writing import ResultWriter


@dataclass(frozen=True)
class Job:
    name: str
    # The keywords for the command's function.
    options: dict[str, Any]
    session: SessionSettings
    out: str | None
    overwrite: bool
    tables: CatalogSettings
    config: str | None

    @contextmanager
    def reading(self, imports: Iterable[str] = ()) -> Iterator[None]:
        """For a command that writes nothing."""
        with self._attended(), self._on_spark(imports):
            yield

    @contextmanager
    def writing(
        self, inputs: Iterable[str], imports: Iterable[str] = ()
    ) -> Iterator[Callable[["Result"], None]]:
        """Check `--out` before any work. Gives the function that writes a result there.

        The result is published if the block ends without an error. Spark has stopped by then, so whatever
        is printed afterwards must be on the driver. `imports` names modules of rulesift that are slow to
        load, which is done while Spark starts.
        """
        from rulesift.engine.sessions.facts import active_session
        from rulesift.results.locations import is_local
        from rulesift.results.publishing import publishing

        if not (self.out and self.out.strip()):
            raise InputError("--out is empty. Give a folder for the result.")
        inputs = [*inputs, *self.options.get("join", ()), *self.options.get("history", ())]
        whole_job: Record = {"inputs": inputs}
        is_own_session = active_session() is None
        with self._attended(), ExitStack() as until_published:
            # A store is reached through Spark. On a local disk Spark stops first, so no task writes late.
            if not is_local(self.out):
                with noted_in(whole_job):
                    until_published.enter_context(self._on_spark(imports))
            with publishing(self.out, self.name, overwrite=self.overwrite, inputs=inputs) as writer:
                with noted_in(whole_job), self._on_spark(imports) as spark:
                    writer.require_lasting_place(spark)
                    self._check_tables(spark, is_own_session)
                    yield partial(self._write, spark, writer)
                writer.record.update(whole_job)
                writer.record["settings"].update(self._where_it_ran())
            log.info("The result is in %s", writer.out)

    def require_result(self, path: str, *commands: str) -> None:
        """Refuse a folder that none of these commands wrote."""
        from rulesift.results.opening import open_result

        self.check_before_spark(partial(open_result, commands=commands), path)

    def check_before_spark(self, check: Callable[[str], object], path: str) -> None:
        """Find a mistake without waiting for Spark. What lies on a store is checked when the job opens it."""
        from rulesift.results.locations import is_local

        if is_local(path):
            check(path)

    def _check_tables(self, spark: "SparkSession", is_own_session: bool) -> None:
        from rulesift.results import catalog

        if self.options.get("no_rules") and self.tables.rules_table:
            raise InputError("--rules-table needs the rules, which --no-rules leaves out. Give one of them.")
        for name in self.tables.names.values():
            if is_own_session:
                catalog.require_lasting_catalog(spark, name)
            catalog.check_table(spark, name, overwrite=self.overwrite)

    def _write(self, spark: "SparkSession", writer: "ResultWriter", result: "Result") -> None:
        from rulesift.results import catalog

        result.write_to(writer)
        if self.tables.names:
            frames = result.catalog_frames()
            if writer.has_table("rules"):
                # So that they are not scored again.
                frames["rules"] = writer.read_table(spark, "rules")
            catalog.write_tables(self.tables.names, frames, overwrite=self.overwrite)

    @contextmanager
    def _attended(self) -> Iterator[None]:
        with showing_progress(), nullcontext() if self.session.verbose else explained_failures():
            yield

    @contextmanager
    def _on_spark(self, imports: Iterable[str]) -> Iterator["SparkSession"]:
        from rulesift.engine.sessions.starting import spark_session

        importer = threading.Thread(target=_import_all, args=(imports,), daemon=True)
        importer.start()
        # A new SparkContext takes Ctrl-C for itself.
        with spark_session(self.name, self.session) as spark, cancellable():
            importer.join()
            yield spark

    def _where_it_ran(self) -> dict[str, Any]:
        return {
            "out": self.out,
            "overwrite": self.overwrite,
            **self.tables.values(),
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
