"""A block of rows as the neighbour search sees it."""

from dataclasses import dataclass

from numpy.typing import NDArray

from rulesift.sampling.metric import Floats, Integers, Metric, content_keys


@dataclass(frozen=True)
class Rows:
    # With no missing number.
    points: Floats
    classes: Integers
    # Settle ties in distance.
    keys: Integers
    # Name the rows to the caller. Rows that share an id are interchangeable.
    ids: Integers

    @classmethod
    def of(cls, metric: Metric, points: Floats, classes: Integers, ids: Integers) -> "Rows":
        points = metric.filled(points)
        return cls(points, classes, content_keys(points, classes), ids)

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, chosen: NDArray | slice) -> "Rows":
        return Rows(self.points[chosen], self.classes[chosen], self.keys[chosen], self.ids[chosen])
