"""With --previous: a shortlist that stays steady from night to night, and what is new."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta, timezone
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rulesift.engine.batches import with_columns
from rulesift.mining.naming import RULE_CODES
from rulesift.records import InputFacts
from rulesift.sifting.columns import MEMORY_COLUMNS

# A listed rule keeps its place while it is among this many times the list's length.
NEAR_THE_TOP = 3
_MOST_NEWS, _MOST_REMEMBERED = 100, 200_000
_REMEMBERED = timedelta(90)
# A rule that has been nearly sound for so long is no news when it passes.
_HOVERING = timedelta(14)

Key = tuple[str, ...]


class _Entry(NamedTuple):
    first_seen: str
    last_seen: str
    is_known: bool


@dataclass(frozen=True)
class Previous:
    """What the night before hands on. On the first night, it has no memory."""

    # Its shortlist, by codes.
    picks: pa.Table
    memory: pa.Table | None = None

    def steady(self, near_the_top: pa.Table, top: int) -> NDArray[np.int64]:
        """Which of tonight's picks to list. A newcomer displaces another only from the first quarter."""
        earlier = set(keys_of(self.picks))
        is_favoured = [key in earlier or rank < top // 4 for rank, key in enumerate(keys_of(near_the_top))]
        return np.sort(np.argsort(np.logical_not(is_favoured), kind="stable")[:top])


class Night:
    """Sets one log's findings beside the previous."""

    def __init__(self, previous: Previous, read: InputFacts) -> None:
        self._previous, self._day = previous, last_day_of(read)
        rows = previous.memory.to_pylist() if previous.memory is not None else []
        oldest = self._days_ago(_REMEMBERED)
        entries = {tuple(row.pop("item_codes")): _Entry(**row) for row in rows}
        self._entries = {key: entry for key, entry in entries.items() if entry.last_seen >= oldest}

    def dated(self, rules: pa.Table) -> pa.Table:
        """With `first_seen` and `is_new`."""
        entries = [self._entries.get(key) for key in keys_of(rules)]
        columns = {
            "first_seen": pa.array(
                [entry.first_seen if entry else self._day for entry in entries], pa.string()
            ),
            "is_new": pa.array(map(self._is_new, keys_of(rules)), pa.bool_()),
        }
        return with_columns(rules, columns)

    def newly_sound(self, rules: pa.Table) -> pa.Table:
        """Each set of items once, by value or else in the order given."""
        rules = self.dated(rules.filter(pc.invert(pc.or_(rules["is_reversed"], rules["is_variant"]))))
        rules = rules.filter(rules["is_new"]).sort_by([("value", "descending")])
        firsts = dict(reversed([(key, row) for row, key in enumerate(keys_of(rules))]))
        return rules.take(np.array(sorted(firsts.values())[:_MOST_NEWS], int))

    def left(self, picks: pa.Table | None) -> pa.Table:
        """The previous picks that are off the list, with their figures of then."""
        listed, earlier = set(keys_of(picks)), self._previous.picks
        return earlier.filter(pa.array([key not in listed for key in keys_of(earlier)], pa.bool_()))

    def memory(self, sound: list[pa.Table], misses: pa.Table | None) -> pa.Table:
        entries = dict(self._entries)
        if misses is not None:
            # Those that reach the root of their critical value.
            misses = misses.filter(
                misses["margin"].to_numpy() >= np.log(misses["critical_value"].to_numpy() + 1e-300) / 2
            )
        for key in keys_of(misses):
            earlier = entries.get(key, _Entry(self._day, self._day, self._previous.memory is None))
            entries[key] = earlier._replace(last_seen=max(earlier.last_seen, self._day))
        for key in (key for rules in sound for key in keys_of(rules)):
            earlier = entries.get(key, _Entry(self._day, self._day, True))
            entries[key] = _Entry(earlier.first_seen, max(earlier.last_seen, self._day), True)
        latest = sorted(sorted(entries), key=lambda key: entries[key].last_seen, reverse=True)[
            :_MOST_REMEMBERED
        ]
        rows = [{"item_codes": key, **entries[key]._asdict()} for key in latest]
        return MEMORY_COLUMNS.filled(pa.Table.from_pylist(rows)) if rows else MEMORY_COLUMNS.empty()

    def _is_new(self, key: Key) -> bool:
        """A longer rule is not, if one of its pairs is not."""
        entries = filter(None, map(self._entries.get, [key, *combinations(key, 2)]))
        is_old = any(entry.is_known or entry.first_seen <= self._days_ago(_HOVERING) for entry in entries)
        return self._previous.memory is not None and not is_old

    def _days_ago(self, span: timedelta) -> str:
        return (date.fromisoformat(self._day) - span).isoformat()


def last_day_of(read: InputFacts) -> str:
    """Today, for a log that has no dates."""
    return read.get("period", datetime.now(timezone.utc).date().isoformat()).rpartition(" ")[2]


def keys_of(rules: pa.Table | None) -> list[Key]:
    """The codes of each rule's items, whichever side they are on."""
    sides = () if rules is None else zip(*(rules[side].to_pylist() for side in RULE_CODES), strict=True)
    return [tuple(sorted(left + right)) for left, right in sides]
