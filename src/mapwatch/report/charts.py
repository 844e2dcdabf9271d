"""Where a chart's marks go, in percent of its frame.

The frame stretches with the page while text keeps its size, so one drawing serves a phone and a
desktop with no script.
"""

import datetime as dt
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from mapwatch.analysis.comparisons import against
from mapwatch.changes.cells import Cell
from mapwatch.report import words
from mapwatch.warehouse.local import Row

_MOST_TICKS = 5
_MOST_DOTS = 31
_FARTHEST = 25  # Points of the index. An interval that reaches further from the line is cut off.


class Point(NamedTuple):
    x: int
    y: float
    low: float
    high: float
    title: str = ""
    tone: str = ""


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: dict[float, str]

    def __call__(self, value: float) -> float:
        return round(100 * (value - self.low) / (self.high - self.low), 2)


@dataclass(frozen=True)
class Chart:
    """The first series is the main one. Its intervals are a band, or whiskers if it has no line."""

    across: Axis
    up: Axis
    series: Mapping[str, Sequence[Point]]
    has_lines: bool = True
    level: float = 0  # The height that the others are measured from.
    marks: Sequence[int] = ()  # Places across.

    @property
    def is_crowded(self) -> bool:
        return self.across.high - self.across.low > _MOST_DOTS

    def y(self, value: float) -> float:
        return round(min(max(100 - self.up(value), 0), 100), 2)

    def stretches(self, points: Sequence[Point]) -> Iterator[Sequence[Point]]:
        """A line stops at a missing day, so that it never shows a figure that does not exist."""
        starts = [n for n, point in enumerate(points) if not n or points[n - 1].x < point.x - 1]
        return (points[a:b] for a, b in zip(starts, [*starts[1:], None], strict=False))

    def line(self, points: Sequence[Point]) -> str:
        return self._path((point.x, point.y) for point in points)

    def band(self, points: Sequence[Point]) -> str:
        return self._path([*((p.x, p.high) for p in points), *((p.x, p.low) for p in points[::-1])])

    def _path(self, places: Iterable[tuple[float, float]]) -> str:
        return " ".join(f"{self.across(x)},{self.y(y)}" for x, y in places)


def change_chart(rows: Sequence[Row], first: dt.date, last: dt.date, reach: Sequence[Row]) -> Chart:
    """The scale holds `reach`, so that charts side by side can share one."""
    ends = [end for point in _changes(reach) for end in (point.low, point.high)]
    up = _scale(
        [-0.02, 0.02, *ends], lambda value, digits: words.percent(value, max(digits - 2, 0))
    )
    return Chart(_days(first, last), up, {"change": _changes(rows)}, has_lines=False)


def index_charts(
    histories: Mapping[Cell, Sequence[Row]],
    first: dt.date,
    last: dt.date,
    launches: Sequence[dt.date] = (),
) -> dict[Cell, Chart]:
    """One for each cell that has an index, all on one scale."""
    series = {cell: points for cell, rows in histories.items() if (points := _levels(rows))}
    ends = [
        end
        for points in series.values()
        for p in points
        for end in (max(p.low, p.y - _FARTHEST), min(p.high, p.y + _FARTHEST))
    ]
    up, marks = _scale([98, 102, *ends], words.number), [date.toordinal() for date in launches]
    return {
        cell: Chart(_days(first, last), up, {"index": points}, level=100, marks=marks)
        for cell, points in series.items()
    }


def bias_chart(curves: Mapping[str, Sequence[float]], ranks: int) -> Chart:
    series = {
        name: [
            Point(rank, y, y, y, f"Rank {rank}, {words.text(name)}: {y:.2f}")
            for rank, y in enumerate(curve[:ranks], 1)
        ]
        for name, curve in curves.items()
    }
    ticks = {float(rank): str(rank) for rank in range(1, ranks + 1, -(-ranks // 10))}
    top = max(point.y for points in series.values() for point in points)
    # Noise that lifts a curve just past 1 should not cost the chart a whole step.
    up = _scale([0, top / 1.06], words.number)
    return Chart(Axis(0.5, ranks + 0.5, ticks), up, series)


def heat(row: Row | None) -> float:
    """How deep a cell's colour is, from 0 to 1. Only a verdict earns any: noise stays pale."""
    if not row or row["verdict"] not in ("worse", "better"):
        return 0
    return round(float(min(0.25 + abs(row["change"]) / 0.2, 1)), 2)


def _levels(rows: Sequence[Row]) -> list[Point]:
    return [
        Point(
            row["date"].toordinal(),
            row["map_index"],
            row["map_index_low"],
            row["map_index_high"],
            f"{words.day_of(row['date'])}: {row['map_index']:.1f} ({words.index_interval(row)})",
        )
        for row in rows
        if row["map_index"] is not None
    ]


def _changes(rows: Sequence[Row]) -> list[Point]:
    return [
        Point(
            row["date"].toordinal(),
            row["change"],
            row["change_low"],
            row["change_high"],
            f"{words.day_of(row['date'])}: {words.percent(row['change'])}. "
            f"{against(row, words.day_of)}.",
            row["verdict"],
        )
        for row in rows
        if row["change"] is not None
    ]


def _days(first: dt.date, last: dt.date) -> Axis:
    """Ticks count back from the last day, which is the one that the reader looks for."""
    start, end = first.toordinal(), last.toordinal()
    step = (end - start) // _MOST_TICKS + 1
    step = step if step < 5 else -(-step // 7) * 7
    days = range(end, start - 1, -step)
    margin = max(0.5, (end - start) / 60)
    ticks = {float(day): words.day_of(dt.date.fromordinal(day)) for day in days}
    return Axis(start - margin, end + margin, ticks)


def _scale(heights: Sequence[float], label: Callable[[float, int], str]) -> Axis:
    """Round steps that take in all the heights. `label` is told the decimals that they need."""
    low, high = min(heights), max(heights)
    rough = max(high - low, 0.01) / _MOST_TICKS
    power = math.floor(math.log10(rough))
    step = next(size * 10.0**power for size in (1, 2, 5, 10) if size * 10.0**power >= rough)
    first = math.floor(low / step)
    ticks = [n * step for n in range(first, max(math.ceil(high / step), first + 1) + 1)]
    digits = max(-math.floor(math.log10(step) + 1e-9), 0)
    return Axis(ticks[0], ticks[-1], {tick: label(tick, digits) for tick in ticks})
