"""`inspect`, and the commands' readers as functions that give DataFrames."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from rulesift.api.recording import recording
from rulesift.api.result import Result
from rulesift.engine.quoting import column
from rulesift.engine.sessions.starting import session_for
from rulesift.progress import stage
from rulesift.reading.accounting import describe_input, describe_sizes
from rulesift.reading.baskets import inspect_baskets, load_keyed_baskets
from rulesift.reading.columns import find_column
from rulesift.reading.settings import InputSettings, InspectSettings, TableSettings
from rulesift.reading.sources.opening import Input
from rulesift.reading.tables import load_table
from rulesift.records import Record
from rulesift.results.opening import StoredResult
from rulesift.results.writing import ResultWriter
from rulesift.settings import Names, settings_of

# A title, the columns' names, and the rows.
Section = tuple[str, list[str], Sequence[Sequence[Any]]]


@dataclass(frozen=True, repr=False)
class Inspection(Result):
    """How an input is read. `.record["input"]` has every count, and `.top_items` the commonest items."""

    record: Record
    stored: StoredResult | None = None

    @classmethod
    def opened(cls, stored: StoredResult) -> "Inspection":
        return cls(stored.record, stored)

    @property
    def n(self) -> int:
        """The number of baskets."""
        return self.record["input"]["n"]

    @property
    def top_items(self) -> list[tuple[str, int]]:
        return [(item, count) for item, count in self.record["top_items"]]

    def sections(self) -> list[Section]:
        """What the command prints."""
        facts = [*describe_input(self.record["input"]), ("Distinct items", f"{self.record['n_items']:,}")]
        averages, bands = describe_sizes(dict(self.record["input"]["sizes"]))
        return [
            ("What was read", ["", ""], facts),
            (f"Basket sizes: {averages}", ["items", "baskets", "share"], self._with_shares(bands)),
            ("Top items", ["item", "baskets", "share"], self._with_shares(self.top_items)),
        ]

    def write_files(self, writer: ResultWriter) -> None:
        """run.json holds it all."""

    def render(self) -> str:
        from rulesift.report.summary_report import render_summary

        tables = {title: (columns, rows) for title, columns, rows in self.sections()[1:]}
        return render_summary(self.record, tables)

    def __repr__(self) -> str:
        return "\n".join(f"{label}: {value}" for label, value in self.sections()[0][2])

    def _with_shares(self, counts: Sequence[tuple[str, int]]) -> list[tuple[str, int, str]]:
        return [(label, count, f"{count / self.n:.1%}") for label, count in counts]


def inspect(
    frame: Input,
    *,
    basket: Names = (),
    item: str | None = None,
    items: Names = (),
    layout: str | None = None,
    item_name: Names = (),
    join: Input | Sequence[Input] = (),
    on: Names = (),
    category: Names = (),
    by: str | None = None,
    item_separator: str | None = None,
    no_guess: bool = False,
    reused_keys: str | None = None,
    ignore_case: bool = False,
    exact_items: bool = False,
    ranges: int = InputSettings.ranges,
    max_basket_size: int = InputSettings.max_basket_size,
    where: str | None = None,
    ignore: Names = (),
    as_text: Names = (),
    time: str | None = None,
    since: Any = None,
    until: Any = None,
    last: str | None = None,
    as_of: Any = None,
    time_format: str | None = None,
    format: str | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    skip_rows: int | None = None,
    sheet: Names = (),
    top: int = InspectSettings.top,
    **roles: str | None,
) -> Inspection:
    """Show how an input is read: what was cleaned, the baskets' sizes and the commonest items.

    Every function that reads baskets takes these options. docs/inputs.md describes them in full.

    Args:
        frame: A Spark, pandas, Polars or Arrow frame, a path, or `table:NAME`.
        basket: The column, or columns, of a basket's key.
        item: The item's column, in a log with one row per order line.
        items: The column that lists a basket's items, or several that hold one each.
        layout: `lines`, `table` or `onehot`, for other inputs.
        item_name: The column, or columns, of the names that items are shown by.
        join: A product, store or customer table, or a list of them. Any option can name their columns.
        on: What `join` matches, as `"LOG_COL=TABLE_COL"`. By default, the columns that both have.
        category: For `mine` and `run`, the columns of the items' categories, from finest to coarsest.
        by: For `mine` and `run`, the column whose values are mined apart.
        item_separator: What stands between the items of one cell.
        no_guess: Take only the columns that are named. Otherwise roles are found by name.
        reused_keys: `split` or `merge`, for basket keys that span days or shops.
        ignore_case: Put every item in lower case.
        exact_items: Keep apart spellings that differ only in letter case, spacing or a number's padding.
        ranges: How many quantile ranges a table's numeric column is cut into.
        max_basket_size: Raise `LimitError` at a basket with more items.
        where: A Spark SQL condition on the rows.
        ignore: Columns to leave out.
        as_text: Columns of codes that look like numbers.
        time: The column of dates or times.
        since: The first day to read.
        until: The last day to read.
        last: A span that ends with `as_of`, such as `28d`.
        as_of: The last day of `last`. By default, today.
        time_format: `day-first`, `month-first`, or a pattern such as `%d/%m/%Y`.
        format: The files' format, if their extension does not say.
        delimiter: What stands between the fields of a text file.
        encoding: A text file's encoding.
        decimal: The decimal mark: `.` or `,`.
        skip_rows: The number of title rows in each file.
        sheet: The sheets of a workbook to read.
        top: How many items to list.
        roles: The column of a role, such as `quantity`, `customer`, `store`, `value` or `price`.
    """
    [settings] = settings_of(locals(), roles, InspectSettings)
    spark = session_for(frame)
    with recording("inspect", spark, [frame], settings) as record, stage("Reading"):
        baskets = inspect_baskets(spark, frame, settings)
        items, counts = baskets.commonest(settings.top).to_pydict().values()
        top_items = list(zip(baskets.labels.of(items) if baskets.labels else items, counts, strict=True))
        record.update(
            {"input": baskets.record(), "n_items": baskets.count_distinct_items(), "top_items": top_items}
        )
        for each in (baskets, *baskets.levels.values()):
            each.release()
    return Inspection(record)


def read_baskets(
    spark: SparkSession,
    source: Input,
    *,
    basket: Names = (),
    item: str | None = None,
    items: Names = (),
    layout: str | None = None,
    **reading: Any,
) -> DataFrame:
    """One row per basket: its key, and its cleaned items in the array column `items`.

    With `item_name`, those are names, and `item_codes` follows.
    The options are those of `rulesift.inspect`. The input is read and checked at once, and stays cached in
    compact form.
    """
    [settings] = settings_of(locals(), reading, InputSettings)
    return load_keyed_baskets(spark, source, settings).to_frame()


def read_table(
    spark: SparkSession,
    source: Input,
    *,
    where: str | None = None,
    ignore: Names = (),
    as_text: Names = (),
    **reading: Any,
) -> DataFrame:
    """A table with numbers as numbers and missing values as null, without the columns in `ignore`.

    The options are those of `rulesift.inspect` that choose files and rows.
    """
    [settings] = settings_of(locals(), reading, TableSettings)
    frame = load_table(spark, source, settings).frame
    ignored = {find_column(frame.columns, name, "ignore") for name in settings.ignore}
    return frame.select([column(name) for name in frame.columns if name not in ignored])
