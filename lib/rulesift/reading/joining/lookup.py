"""Finding each line's row in a table. A small table is sent to every task, and Spark joins a large one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import BooleanType, DataType, StringType

from rulesift.engine import sizing
from rulesift.engine.batches import Batches, gathered, with_columns
from rulesift.engine.rows import SparkRows
from rulesift.engine.transfer import collect_arrow
from rulesift.errors import InputError
from rulesift.reading.joining.keys import coded_keys, loose_keys
from rulesift.reading.rows import kept_rows
from rulesift.reading.values.cleaning import SEPARATOR
from rulesift.reading.values.spelling import are_repeated

# Each look-up hashes the whole table, so it should serve about as many lines.
_LINES_AT_A_TIME = 250_000
_EXACT, _LOOSE, _FOUND = "_exact_key", "_loose_key", "_found"


class RepeatedKeyError(InputError):
    """Its text is the key."""


@dataclass(frozen=True)
class Lookup:
    table: pa.Table | DataFrame
    # The fields that it adds.
    types: dict[str, DataType]
    # The column of its keys: the loose one, unless that would make two of its rows one.
    key: str
    keeps_zeros: bool

    @classmethod
    def of(
        cls,
        rows: SparkRows,
        key_fields: list[str],
        new_fields: dict[str, str],
        is_exact: bool,
        keeps_zeros: bool,
    ) -> "Lookup":
        """`new_fields` gives each wanted field of the table its name among the log's."""
        types = {new: rows.types[old] for old, new in new_fields.items()}
        keyed = rows.map_counting(kept_rows).map(
            partial(_keyed_table, keeps_zeros, key_fields, new_fields),
            types | dict.fromkeys((_EXACT, _LOOSE), StringType()),
        )
        frame = keyed.frame()
        # Bounded by the limit.
        first_rows = collect_arrow(frame.limit(sizing.HELD_TABLE_ROWS + 1))
        table = first_rows if len(first_rows) <= sizing.HELD_TABLE_ROWS else frame
        if not is_exact and _repeated_key(table, _LOOSE) is None:
            return cls(table, types, _LOOSE, keeps_zeros)
        if (repeated := _repeated_key(table, _EXACT)) is not None:
            raise RepeatedKeyError(", ".join(map(repr, repeated.split(SEPARATOR))))
        return cls(table, types, _EXACT, keeps_zeros)

    def added_to(self, lines: SparkRows, key_fields: list[str], unmatched: str) -> SparkRows:
        """`unmatched` names a new field, which marks the lines that the table lacks."""
        if isinstance(self.table, pa.Table):
            held = self.table.select([self.key, *self.types]).combine_chunks()
            step = partial(_looked_up, held, self._spelt, key_fields, unmatched)
            return lines.map(step, lines.types | self.types | {unmatched: BooleanType()})
        keyed = lines.map(
            partial(_keyed_lines, self.key, self._spelt, key_fields), lines.types | {self.key: StringType()}
        )
        table = self.table.select(self.key, *self.types, F.lit(True).alias(_FOUND))
        joined = keyed.frame().join(table, self.key, "left")
        return SparkRows.of(joined.select(*lines.types, *self.types, F.col(_FOUND).isNull().alias(unmatched)))

    @property
    def _spelt(self) -> Callable[[pa.Array], pa.Array]:
        return partial(loose_keys, keeps_zeros=self.keeps_zeros) if self.key == _LOOSE else pa.array


def _repeated_key(table: pa.Table | DataFrame, key: str) -> str | None:
    """The first of them, if there is any."""
    if isinstance(table, pa.Table):
        keys = table[key].combine_chunks()
        return pc.min(keys.filter(are_repeated(keys))).as_py()
    # One row.
    return table.groupBy(key).count().where("count > 1").agg(F.min(key)).collect()[0][0]


def _keyed_table(
    keeps_zeros: bool, key_fields: list[str], new_fields: dict[str, str], batches: Batches
) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        keys = coded_keys([batch[field] for field in key_fields]).values()
        columns = {new: batch[old] for old, new in new_fields.items()}
        keyed = pa.RecordBatch.from_pydict(columns | {_EXACT: keys, _LOOSE: loose_keys(keys, keeps_zeros)})
        yield keyed.filter(keys.is_valid())


def _looked_up(
    table: pa.Table, spelt: Callable, key_fields: list[str], unmatched: str, batches: Batches
) -> Iterator[pa.RecordBatch]:
    known = table.column(0).combine_chunks().cast(pa.string())
    for run in gathered(batches, len, _LINES_AT_A_TIME):
        for batch in run.combine_chunks().to_batches():
            keys = coded_keys([batch[field] for field in key_fields])
            places = pc.index_in(spelt(keys.names), value_set=known)
            rows = places.take(pa.array(keys.codes, mask=keys.codes < 0))
            added = {name: table[name].combine_chunks().take(rows) for name in table.column_names[1:]}
            yield with_columns(batch, added | {unmatched: rows.is_null()})


def _keyed_lines(
    key: str, spelt: Callable, key_fields: list[str], batches: Batches
) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        keys = coded_keys([batch[field] for field in key_fields])
        keys = keys.respelt(spelt(keys.names))
        yield with_columns(_undictionaried(batch), {key: keys.values()})


def _undictionaried(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Spark takes no dictionary, which is how items arrive from a local file."""

    def plain(kind: pa.DataType) -> pa.DataType:
        if pa.types.is_list(kind):
            return pa.list_(plain(kind.value_type))
        return kind.value_type if pa.types.is_dictionary(kind) else kind

    return pa.record_batch([column.cast(plain(column.type)) for column in batch.columns], batch.schema.names)
