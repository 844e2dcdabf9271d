"""Dates as users give them."""

import datetime as dt
from collections.abc import Callable
from contextlib import suppress
from zoneinfo import ZoneInfo

from mapwatch.errors import ConfigError

_MOST_DAYS = 3660

# Told as each stage begins, with the date that it works on, if it has one.
Progress = Callable[[dt.date | None, str], None]


def yesterday(timezone: str, at: dt.datetime | None = None) -> dt.date:
    """The latest date that is over, by default now."""
    return (at or dt.datetime.now(dt.UTC)).astimezone(ZoneInfo(timezone)).date() - dt.timedelta(
        days=1
    )


def dates_to_run(
    timezone: str, date: dt.date | str | None, to: dt.date | str | None
) -> list[dt.date]:
    if date is None and to is not None:
        raise ConfigError("--to needs --date, the first day of the backfill.")
    first = yesterday(timezone) if date is None else as_date(date, "--date")
    last = first if to is None else as_date(to, "--to")
    if last < first:
        raise ConfigError(f"--to {last} is before --date {first}. Swap them.")
    if (last - first).days >= _MOST_DAYS:
        raise ConfigError(f"{first} to {last} is more than {_MOST_DAYS:,} days. Check the years.")
    return [first + dt.timedelta(days=day) for day in range((last - first).days + 1)]


def as_date(value: dt.date | str, name: str) -> dt.date:
    if isinstance(value, dt.datetime):
        return value.date()
    with suppress(ValueError):
        date = dt.date.fromisoformat(str(value))
        if 1971 <= date.year <= 5000:
            return date
    raise ConfigError(f"{name} {value!r} is not a date. Write it as 2024-12-31.")
