"""What a night knows of the published days before it."""

import datetime as dt
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa

from mapwatch.alerts.baselines import Outcome
from mapwatch.alerts.log import AlertLog


class Snapshot(NamedTuple):
    """What is kept of a day for later nights to compare themselves with."""

    panel: pa.Table
    means: pa.Table
    levels: pa.Table  # Of the index.


@dataclass
class Past:
    log: AlertLog = field(default_factory=AlertLog)
    days: dict[dt.date, Outcome] = field(default_factory=dict)
    fetch: Callable[[Collection[dt.date]], Mapping[dt.date, Snapshot]] = lambda dates: {}
    held: dict[dt.date, Snapshot] = field(default_factory=dict)

    def add(self, date: dt.date, snapshot: Snapshot, outcome: Outcome) -> None:
        self.days[date], self.held[date] = outcome, snapshot

    def load(self, dates: Collection[dt.date]) -> Mapping[dt.date, Snapshot]:
        if missing := set(dates) - self.held.keys():
            self.held |= self.fetch(missing)
        return self.held
