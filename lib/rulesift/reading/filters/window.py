"""The span of time that --since, --until, --last and --as-of describe."""

import re
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from dateutil import parser
from dateutil.relativedelta import relativedelta

from rulesift.errors import InputError

_UNITS = {
    "h": relativedelta(hours=1),
    "d": relativedelta(days=1),
    "w": relativedelta(weeks=1),
    "mo": relativedelta(months=1),
    "y": relativedelta(years=1),
}
_LENGTH = re.compile(
    r"([1-9]\d{0,3}) ?(?:(h)(?:ours?)?|(d)(?:ays?)?|(w)(?:eeks?)?|(mo)(?:nths?)?|(y)(?:ears?)?)"
)


@dataclass(frozen=True)
class Window:
    """From `start` up to, but not including, `end`, in the data's own clock time. None is open."""

    start: datetime | None
    end: datetime | None

    def __str__(self) -> str:
        sides = (("from", self.start), ("before", self.end))
        return " and ".join(f"{word} {moment:%Y-%m-%d %H:%M:%S}" for word, moment in sides if moment)


def resolve_window(
    since: str | None, until: str | None, last: str | None, as_of: str | None
) -> Window | None:
    """A date without a time stands for the whole of that day, at either end."""
    if last is not None:
        if since is not None or until is not None:
            raise InputError("--last and --since or --until each give a window. Use --last with --as-of.")
        return _counted_back(last, as_of)
    if as_of is not None:
        raise InputError("--as-of is the day that --last counts back from. Add --last, such as --last 28d.")
    if since is None and until is None:
        return None
    start = None if since is None else _span(since, "--since")[0]
    end = None if until is None else _span(until, "--until")[1]
    if start is not None and end is not None and start >= end:
        raise InputError(f"--since {since} is not before --until {until}, so the window is empty. Swap them.")
    return Window(start, end)


def _counted_back(last: str, as_of: str | None) -> Window:
    found = _LENGTH.fullmatch(last.strip().lower())
    if found is None:
        raise InputError(f"--last is '{last}'. Use a number and a unit, such as 12h, 28d, 4w, 3mo or 1y.")
    unit = next(filter(None, found.groups()[1:]))
    if as_of is not None:
        end = _span(as_of, "--as-of")[1]
    elif unit == "h":
        end = datetime.now().replace(second=0, microsecond=0)
    else:
        end = datetime.combine(date.today() + timedelta(days=1), time())
    try:
        return Window(end - _UNITS[unit] * int(found[1]), end)
    except ValueError:
        raise InputError(f"--last {last} reaches back past the year 1. Use a shorter span.") from None


def _span(text: str, option: str) -> tuple[datetime, datetime]:
    """The start and end of the day that `text` names, or twice the moment that it names."""
    try:
        # The defaults differ in every part, which shows the parts that the text leaves out.
        early = parser.parse(text, default=datetime(2000, 1, 1, 0))
        late = parser.parse(text, default=datetime(2004, 3, 2, 1))
        swapped = parser.parse(text, default=datetime(2000, 1, 1, 0), dayfirst=True)
    except (ValueError, OverflowError):
        raise InputError(f"{option} is '{text}', which is no date. Write it as 2024-01-31.") from None
    if early.date() != late.date():
        raise InputError(f"{option} is '{text}', which is not a whole date. Write it as 2024-01-31.")
    if swapped != early and not re.match(r"\s*\d{4}", text):
        raise InputError(
            f"{option} is '{text}', which could be day-first or month-first. "
            f"Write {swapped:%Y-%m-%d} or {early:%Y-%m-%d}."
        )
    start = early.replace(tzinfo=None)
    return start, start if early.hour == late.hour else start + timedelta(days=1)
