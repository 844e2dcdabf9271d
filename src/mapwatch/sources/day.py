"""The stretch of time that belongs to one date."""

import datetime as dt
from dataclasses import dataclass
from zoneinfo import ZoneInfo

from mapwatch.arrays import Bools, Ints

HOUR = 3600 * 10**6
# How long after a search's latest page another page, or a click, still joins it across midnight.
PAGE_REACH = HOUR
CLICK_REACH = 6 * HOUR


@dataclass(frozen=True)
class Day:
    """From `start` up to `end`, in microseconds since the epoch."""

    start: int
    end: int

    @classmethod
    def of(cls, date: dt.date, timezone: str) -> Day:
        def midnight(date: dt.date) -> int:
            return int(dt.datetime.combine(date, dt.time(), ZoneInfo(timezone)).timestamp()) * 10**6

        return cls(midnight(date), midnight(date + dt.timedelta(days=1)))

    def holds(self, times: Ints) -> Bools:
        return (times >= self.start) & (times < self.end)

    def widened(self, before: int, after: int) -> Day:
        return Day(self.start - before, self.end + after)

    @property
    def with_neighbours(self) -> Day:
        """A date's folder is read by its own run and by those of the dates next to it."""
        return self.widened(24 * HOUR, 24 * HOUR)
