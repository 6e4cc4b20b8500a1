"""Data in parts, such as a log's blocks, that is known through figures which add up across the parts."""

import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import Any, Generic, TypeVar

from rulesift.engine.batches import Batches
from rulesift.engine.rows import HeldRows, Rows

Part = TypeVar("Part")
Other = TypeVar("Other")
Figure = TypeVar("Figure")


@dataclass(frozen=True)
class Total(Generic[Part, Figure]):
    """A figure of each part, and how two of them add up, in any order."""

    of_part: Callable[[Part], Figure]
    add: Callable[[Figure, Figure], Figure] = operator.add


@dataclass(frozen=True)
class Parts(Generic[Part]):
    """They lie where their rows do. Those of held rows are made once, and others in each pass."""

    rows: Rows
    decode: Callable[[Batches], Iterable[Part]]

    @staticmethod
    def held(parts: Sequence[Other]) -> "Parts[Other]":
        return Parts(HeldRows.of([], {}), lambda _: parts)

    def __reduce__(self) -> tuple:
        # A task makes the parts again, since they are larger than their rows.
        return Parts, (self.rows, self.decode)

    def map(self, change: Callable[[Part], Other]) -> "Parts[Other]":
        return Parts(self.rows, partial(_decoded, self.decode, change))

    def total(
        self, of_part: Callable[[Part], Figure], add: Callable[[Figure, Figure], Figure] = operator.add
    ) -> Figure:
        """In one pass over one or more parts. The caller states what bounds the figure."""
        if self.rows.is_held:
            return reduce(add, map(of_part, self._held))
        total = self.rows.fold(partial(_decoded, self.decode, of_part), add)
        assert total is not None
        return total

    def totals(self, *wanted: Total[Part, Any]) -> list[Any]:
        """Several figures that share one pass."""
        return self.total(
            lambda part: [each.of_part(part) for each in wanted],
            lambda one, other: [each.add(*pair) for each, *pair in zip(wanted, one, other, strict=True)],
        )

    @cached_property
    def _held(self) -> list[Part]:
        assert isinstance(self.rows, HeldRows)
        return list(self.decode(self.rows.batches()))


def _decoded(
    decode: Callable[[Batches], Iterable[Part]], change: Callable[[Part], Other], batches: Batches
) -> Iterable[Other]:
    return map(change, decode(batches))
