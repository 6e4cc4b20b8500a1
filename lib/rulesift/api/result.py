"""What every function of the API gives back: a result that can be saved, reported and shown."""

import os
from collections.abc import Mapping
from contextlib import nullcontext
from copy import deepcopy
from functools import cache
from html import escape
from typing import TYPE_CHECKING, TypeVar

from rulesift.engine.rows import with_steps_of
from rulesift.engine.sessions.facts import active_session
from rulesift.engine.sessions.starting import session_for
from rulesift.errors import InputError
from rulesift.progress import at_level, noted_in
from rulesift.records import Record
from rulesift.results.catalog import write_tables
from rulesift.results.folder import LEVELS, level_folders
from rulesift.results.opening import StoredResult
from rulesift.results.publishing import publishing
from rulesift.results.settings import CatalogSettings
from rulesift.results.writing import ResultWriter

if TYPE_CHECKING:
    from pyspark.sql import DataFrame
    from pyspark.sql import DataFrame as _AnyDataFrame
else:
    # The class of a frame is known only at run time: it is classic Spark's or Spark Connect's.
    _AnyDataFrame = object

REPORT = "report.html"
METRICS = "metrics.json"
_ROWS_IN_A_SUMMARY = 20

SomeResult = TypeVar("SomeResult", bound="Result")
SomeTable = TypeVar("SomeTable", bound="TableResult")


class Result:
    """A subclass says how it is written, in `write_files`, and how it is opened again, in `opened`."""

    # What run.json holds.
    record: Record
    # The folder that it was opened from, if any.
    stored: StoredResult | None = None

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the folder that the command's `--out` would hold. It appears whole or not at all."""
        inputs = self.record["inputs"] if self.stored is None else [self.stored.folder.uri]
        with publishing(path, self.record["command"], overwrite=overwrite, inputs=inputs) as writer:
            if spark := active_session():
                writer.require_lasting_place(spark)
            self.write_to(writer)

    def save_tables(
        self, *, rules: str | None = None, shortlist: str | None = None, overwrite: bool = False
    ) -> None:
        """Write to the catalog, as `--rules-table` and `--shortlist-table` do.

        Args:
            rules: The table for the rules, such as `shop.rules`.
            shortlist: The table for the shortlist.
            overwrite: Replace tables that rulesift wrote earlier. No other table is ever replaced.
        """
        names = CatalogSettings(rules_table=rules, shortlist_table=shortlist).names
        if not names:
            raise InputError('Name a table, as in save_tables(rules="shop.rules").')
        write_tables(names, self.catalog_frames(), overwrite=overwrite)

    def report(self) -> str:
        """The result as one page of HTML, which works offline."""
        if self.stored is not None and self.stored.has(REPORT):
            return self.stored.read_text(REPORT)
        return self.render()

    def write_to(self, writer: ResultWriter) -> None:
        """Put everything into a folder that is being published."""
        writer.record.update(deepcopy(self.record))
        if self.inner_results():
            writer.record["levels"] = level_folders(self.inner_results())
        with noted_in(writer.record) if self.stored is None else nullcontext():
            if self.stored is None:
                self.write_files(writer)
            else:
                _copy(self.stored, writer)
            for column, level in self.inner_results().items():
                with at_level(column), writer.level(column) as inner:
                    level.write_to(inner)

    def inner_results(self) -> Mapping[str, "Result"]:
        """Those at each level of `category`."""
        return {}

    def write_files(self, writer: ResultWriter) -> None:
        raise NotImplementedError

    @classmethod
    def opened(cls: type[SomeResult], stored: StoredResult) -> SomeResult:
        raise NotImplementedError

    def render(self) -> str:
        """The page of a result whose command writes none: its record, and the first rows of its tables."""
        from rulesift.report.summary_report import render_summary

        tables = self.shown_tables()
        first_rows = {
            title: (table.columns, table.limit(_ROWS_IN_A_SUMMARY).collect())
            for title, table in tables.items()
        }
        return render_summary(self.record, first_rows)

    def catalog_frames(self) -> dict[str, "DataFrame"]:
        """`rules` and `shortlist`, as far as the result has them."""
        return {}

    def shown_tables(self) -> dict[str, "DataFrame"]:
        return {}

    def _repr_html_(self) -> str:
        # In a frame of its own, the page's styles and scripts cannot reach the notebook.
        return (
            f'<iframe sandbox="allow-scripts allow-downloads" srcdoc="{escape(self.report())}" '
            'style="width: 100%; height: 640px; border: 0"></iframe>'
        )


class TableResult(Result, _AnyDataFrame):
    """A result that is itself a Spark DataFrame."""

    @classmethod
    def of(
        cls: type[SomeTable], table: "DataFrame", record: Record, stored: StoredResult | None = None
    ) -> SomeTable:
        result: SomeTable = object.__new__(_with_frame_class(cls, type(table)))  # type: ignore[arg-type]
        vars(result).update(vars(table), record=record, stored=stored)
        return with_steps_of(table, result)

    def shown_tables(self) -> dict[str, "DataFrame"]:
        return {"The first rows": self}


@cache
def _with_frame_class(result_class: type, frame_class: type) -> type:
    if issubclass(frame_class, TableResult):
        frame_class = frame_class.__bases__[-1]
    return type(result_class.__name__, (result_class, frame_class), {"__doc__": result_class.__doc__})


def _copy(stored: StoredResult, writer: ResultWriter) -> None:
    paths = stored.record["files"]
    for name in sorted({path.partition("/")[0] for path in paths} - {LEVELS}):
        if name in paths:
            writer.write_bytes(name, stored.folder.read_bytes(name))
        else:
            writer.write_table(name, stored.read_table(session_for(), name))
