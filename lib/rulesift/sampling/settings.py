"""What can be asked of a sampler and of the comparison. Imports nothing heavy."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, fields

from rulesift.errors import InputError


@dataclass(frozen=True)
class Method:
    """A sampler, told by the rows that it draws from and what it does with them."""

    title: str
    from_border: bool = False
    interpolates: bool = False
    removes: bool = False
    # Without a stated amount, it adds no more than this share of the rows that it draws from.
    default_percent_limit: int | None = None

    @property
    def needs_neighbours(self) -> bool:
        return self.from_border or self.interpolates


METHODS = {
    "rbos": Method("RBOS", from_border=True, default_percent_limit=500),
    "ros": Method("ROS"),
    "rus": Method("RUS", removes=True),
    "smote": Method("SMOTE", interpolates=True),
    "borderline-smote": Method("Borderline-SMOTE", from_border=True, interpolates=True),
}
# In a comparison, the rows as they are.
ORIGINAL = "original"
SCALES = ("standard", "none")
CLASSIFIERS = ("svm", "iacd")
MAX_NEIGHBOURS = 1000
# An SVM's kernel matrix for this many rows, with an inner fold's part of it, takes about 750 MB.
MAX_COMPARED_ROWS = 8000


@dataclass(frozen=True, kw_only=True)
class DistanceSettings:
    """How far apart two rows are."""

    scale: str = "standard"
    # Columns kept out of the distance.
    ignore: tuple[str, ...] = ()
    # Numeric columns that hold category codes.
    categorical: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        # One value, or a list, may stand where a tuple is declared.
        for field in fields(self):
            if isinstance(field.default, tuple):
                given = getattr(self, field.name)
                several = isinstance(given, Iterable) and not isinstance(given, str)
                object.__setattr__(self, field.name, tuple(dict.fromkeys(given)) if several else (given,))
        _check_choice("scale", self.scale, SCALES)


@dataclass(frozen=True, kw_only=True)
class SamplerSettings(DistanceSettings):
    method: str = "rbos"
    neighbors: int = 5
    # None: towards balance.
    percent: float | None = None
    # The classes to grow. Empty: each class that is smaller than the largest.
    minority: tuple[str, ...] = ()
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_choice("method", self.method, tuple(METHODS))
        check_neighbours(self.neighbors, for_border=self.sampler.from_border)
        _check_seed(self.seed)
        if self.percent is None:
            return
        _check_percent(self.percent)
        if self.sampler.removes and self.percent >= 100:
            raise InputError(
                f"percent is {self.percent:g}, but for rus it is the share of each larger class to remove, "
                "below 100. To remove half, use 50; to balance the classes, leave it out."
            )

    @property
    def sampler(self) -> Method:
        return METHODS[self.method]


@dataclass(frozen=True, kw_only=True)
class ComparisonSettings(DistanceSettings):
    # Each is set against the original rows, and against each other.
    method: tuple[str, ...] = ("ros", "rbos")
    neighbors: tuple[int, ...] = (3, 4, 5, 6, 7, 8)
    percent: tuple[float, ...] = (100, 200, 300, 400, 500)
    classifier: str = "svm"
    folds: int = 10
    inner_folds: int = 3
    # None: the paper's 20 up to 1,000 rows, and fewer for a larger table.
    repeats: int | None = None
    max_rows: int = 6000
    # The classes set against all the rest. Empty: every class stands for itself.
    minority: tuple[str, ...] = ()
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("method", "neighbors", "percent"):
            if not getattr(self, name):
                raise InputError(f"{name} is empty. Give at least one value, or leave it out.")
        for method in self.method:
            _check_choice("method", method, tuple(METHODS))
        for neighbours in self.neighbors:
            check_neighbours(neighbours, for_border=True)
        for percent in self.percent:
            _check_percent(percent)
        _check_choice("classifier", self.classifier, CLASSIFIERS)
        _check_whole("folds", self.folds, 2, 100)
        _check_whole("inner_folds", self.inner_folds, 2, 100)
        _check_whole("max_rows", self.max_rows, 20, MAX_COMPARED_ROWS)
        if self.repeats is not None:
            _check_whole("repeats", self.repeats, 1, 1000)
        _check_seed(self.seed)


def method_title(name: str) -> str:
    return "Original" if name == ORIGINAL else METHODS[name].title


def check_neighbours(neighbours: int, *, for_border: bool) -> None:
    _check_whole("neighbors", neighbours, 1, MAX_NEIGHBOURS)
    if for_border and neighbours == 1:
        raise InputError("neighbors is 1, but a border row has neighbours on both sides. Use 2 or more.")


def _check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f"{name} is {value!r}. Use one of: {', '.join(choices)}.")


def _check_whole(name: str, value: int, least: int, most: int) -> None:
    if not (hasattr(value, "__index__") and least <= value <= most):
        raise InputError(f"{name} is {value!r}. Use a whole number from {least:,} to {most:,}.")


def _check_seed(seed: int) -> None:
    _check_whole("seed", seed, 0, 2**63 - 1)


def _check_percent(percent: float) -> None:
    if isinstance(percent, str) or not 0 < percent < math.inf:
        raise InputError(f"percent is {percent!r}, but it is a number above 0. For twice as many, use 100.")
