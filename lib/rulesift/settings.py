"""The one way in which a setting is declared and checked.

A subject lists its settings as the fields of a `Settings` class, each made by `option`. The command line's
flags and help come from those fields, and so does the check of every value, whether it was typed as a flag,
read from a settings file or passed as a keyword. Nothing here imports anything heavy.
"""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import Field, dataclass, field, fields
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any, ClassVar, TypeVar

from rulesift.errors import InputError


@dataclass(frozen=True)
class Text:
    metavar: str
    parsed_as: ClassVar[type] = str

    def checked(self, flag: str, value: Any) -> str:
        return str(value)


@dataclass(frozen=True, eq=False)
class GivenFrame:
    """A frame in place of a path. It is never shown, since it holds a user's data."""

    frame: Any

    def __str__(self) -> str:
        return "a DataFrame"


@dataclass(frozen=True)
class Table:
    """A path or `table:NAME`, or from Python also a frame."""

    metavar: ClassVar[str] = "FILE"
    parsed_as: ClassVar[type] = str

    def checked(self, flag: str, value: Any) -> str | GivenFrame:
        if isinstance(value, str | os.PathLike):
            return os.fspath(value)
        return value if isinstance(value, GivenFrame) else GivenFrame(value)


@dataclass(frozen=True)
class Switch:
    metavar: ClassVar[str] = ""
    parsed_as: ClassVar[type] = bool

    def checked(self, flag: str, value: Any) -> bool:
        if value not in (True, False):
            raise InputError(f"{flag} is {value!r}, but it is a switch: True or False.")
        return bool(value)


@dataclass(frozen=True)
class Choice:
    choices: tuple[str, ...]
    parsed_as: ClassVar[type] = str

    @property
    def metavar(self) -> str:
        return f"[{'|'.join(self.choices)}]"

    def checked(self, flag: str, value: Any) -> str:
        choice = str(value).lower()
        if choice not in self.choices:
            shown = (each if each[0].isalpha() else repr(each) for each in self.choices)
            raise InputError(f"{flag} is {value!r}. Use one of {', '.join(shown)}.")
        return choice


@dataclass(frozen=True)
class Whole:
    least: int
    most: int | None = None
    way_out: str = ""
    metavar: str = "N"
    parsed_as: ClassVar[type] = int

    def checked(self, flag: str, value: Any) -> int:
        most = math.inf if self.most is None else self.most
        if isinstance(value, Integral) and self.least <= int(value) <= most:
            return int(value)
        bounds = f"of {self.least:,} or more" if self.most is None else f"from {self.least:,} to {most:,}"
        raise InputError(f"{flag} is {value!r}, but it is a whole number {bounds}. {self.way_out}".strip())


@dataclass(frozen=True)
class Number:
    """A finite number from `least` up, or with `above` only beyond it."""

    least: float
    above: bool = False
    way_out: str = ""
    metavar: str = "F"
    parsed_as: ClassVar[type] = float

    def checked(self, flag: str, value: Any) -> float:
        if isinstance(value, Real) and math.isfinite(value):
            number = float(value)
            if number > self.least or (number == self.least and not self.above):
                return number
        bounds = f"above {self.least:g}" if self.above else f"of {self.least:g} or more"
        raise InputError(f"{flag} is {value!r}, but it is a number {bounds}. {self.way_out}".strip())


@dataclass(frozen=True)
class Fraction:
    may_be_zero: bool = True
    may_be_one: bool = True
    metavar: ClassVar[str] = "F"
    parsed_as: ClassVar[type] = float

    def checked(self, flag: str, value: Any) -> float:
        number = float(value) if isinstance(value, Real) else math.nan
        if 0 < number < 1 or (number == 0 and self.may_be_zero) or (number == 1 and self.may_be_one):
            return number
        bounds = ("[0" if self.may_be_zero else "(0") + (", 1]" if self.may_be_one else ", 1)")
        percent = number if 1 < number <= 100 else 5
        raise InputError(
            f"{flag} is {value!r}, but it is a fraction in {bounds}. For {percent:g}%, use {percent / 100:g}."
        )


SEED = Whole(0, 2**63 - 1)
COLUMN = Text("COL")
ADJUSTED_LIFT = Number(1, way_out="For 10% above what is expected, use 1.1.")
# What a repeatable option takes as a keyword.
Names = str | Sequence[str]


Kind = Text | Table | Switch | Choice | Whole | Number | Fraction


@dataclass(frozen=True)
class Option:
    kind: Kind
    help: str


def option(default: Any, kind: Kind, help: str) -> Any:
    """A field of a `Settings` class. With a tuple as its default, it takes one value or several."""
    return field(default=default, metadata={"option": Option(kind, help)})


def flag_of(name: str) -> str:
    return f"--{name.replace('_', '-')}"


SomeSettings = TypeVar("SomeSettings", bound="Settings")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Checked when made. None stands for the field's default."""

    def __post_init__(self) -> None:
        for each, declared in self.options():
            object.__setattr__(self, each.name, _checked(each, declared, getattr(self, each.name)))
        self.check()

    def check(self) -> None:
        """Raise InputError if values that are each in range do not go together."""

    @classmethod
    def options(cls) -> list[tuple[Field, Option]]:
        return [(each, each.metadata["option"]) for each in fields(cls) if "option" in each.metadata]

    @classmethod
    def picked_from(cls: type[SomeSettings], values: Mapping[str, Any]) -> SomeSettings:
        """From those of the values that have its options' names."""
        return cls(**{each.name: values.get(each.name) for each, _ in cls.options()})

    def values(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each, _ in self.options()}

    def recorded(self) -> dict[str, Any]:
        """The values for run.json, which holds no frame."""
        tables = [each.name for each, declared in self.options() if isinstance(declared.kind, Table)]
        return self.values() | {name: tuple(map(str, getattr(self, name))) for name in tables}


def settings_of(named: Mapping[str, Any], more: Mapping[str, Any], *kinds: type[Settings]) -> list[Any]:
    """One of each kind, for a function of the API. `named` is its `locals()`, and `more` its `**options`."""
    known = [each.name for kind in kinds for each, _ in kind.options()]
    for name in sorted(set(more) - set(known)):
        nearest = get_close_matches(name, known, n=1)
        way_out = f"Did you mean {nearest[0]}?" if nearest else f"The options are {', '.join(known)}."
        raise InputError(f"There is no option {name}. {way_out}")
    return [kind.picked_from({**named, **more}) for kind in kinds]


def _checked(declared: Field, option: Option, value: Any) -> Any:
    flag = flag_of(declared.name)
    if value is None or (isinstance(value, tuple) and not value):
        return declared.default
    if not isinstance(declared.default, tuple):
        return option.kind.checked(flag, value)
    # A frame can be iterated over too.
    is_several = isinstance(value, list | tuple if isinstance(option.kind, Table) else Iterable)
    several = value if is_several and not isinstance(value, str) else [value]
    return tuple(dict.fromkeys(option.kind.checked(flag, each) for each in several)) or declared.default
