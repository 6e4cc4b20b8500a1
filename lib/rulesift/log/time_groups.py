"""The groups that --by can make of a basket's day and hour. Nothing here imports anything heavy."""

from collections.abc import Callable
from datetime import date, timedelta

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")

# Each gives the name of a day's group, or of an hour's.
BY_DAY: dict[str, Callable[[date], str]] = {
    "month": lambda day: day.isoformat()[:7],
    "week": lambda day: (day - timedelta(day.weekday())).isoformat(),
    "weekday": lambda day: _WEEKDAYS[day.weekday()],
    "weekend": lambda day: "weekend" if day.weekday() >= 5 else "weekday",
}
BY_HOUR: dict[str, Callable[[int], str]] = {
    "daypart": lambda hour: (
        "night" if not 5 <= hour < 22 else "morning" if hour < 12 else "afternoon" if hour < 17 else "evening"
    ),
    "hour": "{:02}".format,
}
TIME_GROUPS = (*BY_DAY, *BY_HOUR)


def group_of(name: str, number: int) -> str:
    """`number` is an hour for a group of BY_HOUR, and else the days since the start of 1970."""
    return BY_HOUR[name](number) if name in BY_HOUR else BY_DAY[name](date(1970, 1, 1) + timedelta(number))
