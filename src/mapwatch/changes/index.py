"""The MAP index: each night's level, from its changes against earlier days and their levels.

Compounding nightly changes would add up their errors. So, as in a price index, a night is also
linked straight to days a week and a month back, and the links count by how sure they make it.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict
from math import exp, log, sqrt
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mapwatch.changes.cells import Cell
from mapwatch.changes.matching import DECAY
from mapwatch.changes.verdicts import Change, Changes
from mapwatch.changes.witnesses import is_doubted

_Z = 1.96
_UNLINKED = 0.05  # The standard error that a night adds when it cannot be compared.
_USELESS = 0.5  # A standard error with which a step says nothing.
_FLOOR = 0.001  # Of one night's MAP, as a share of another's.

Series = tuple[str, Cell]  # With its label source.


class Level(NamedTuple):
    """In logarithms, against the series' first day."""

    value: float = 0.0
    variance: float = 0.0  # With the intervals' allowance for what rare queries may hide.
    noise: float = 0.0  # Without it. That allowance is the same on every link, and so weighs none.

    @property
    def columns(self) -> dict[str, float]:
        margin = _Z * sqrt(self.variance)
        ends = {"map_index": 0, "map_index_low": -margin, "map_index_high": margin}
        return {name: round(100 * exp(min(self.value + x, 20)), 3) for name, x in ends.items()}


Levels = dict[Series, Level]


class Link(NamedTuple):
    levels: Sequence[Levels]  # Of the baseline's days, the latest first.
    changes: Mapping[str, Changes]  # Against them, by label source.


def next_levels(tonight: Collection[Series], latest: Levels, links: Sequence[Link]) -> Levels:
    """The nearest link comes first. A series that is absent tonight keeps its level, to go on from
    when it is back.
    """
    levels = dict(latest)
    for series in tonight:
        if routes := [route for link in links if (route := _route(series, link, links[0]))]:
            levels[series] = _combine(routes)
        elif known := latest.get(series):
            levels[series] = Level(known.value, *(x + _UNLINKED**2 for x in known[1:]))
        else:
            levels[series] = Level()
    return levels


def _route(series: Series, link: Link, nearest: Link) -> tuple[Level, Level] | None:
    """The baseline's level, and the step from it."""
    source, cell = series
    # What misleads the clicks tonight does so on every link, even one too blunt to show it.
    if source != "editorial" and any(is_doubted(each.changes, cell) for each in (link, nearest)):
        if source == "clicks":
            return None
        source = "editorial"
    step = link.changes[source].get(cell, Change())
    known = {age: day[series] for age, day in enumerate(link.levels) if series in day}
    if not known or step.change is None or step.change_low is None or step.change_high is None:
        return None
    start = np.average([*known.values()], axis=0, weights=[DECAY**age for age in known])
    factor = max(1 + step.change, _FLOOR)
    error = (step.change_high - step.change_low) / (2 * _Z) / factor
    if step.verdict == "too_little_data" and error > _USELESS:
        return None
    noise = (step.standard_error or 0) / factor
    return Level(*start), Level(log(factor), min(error, 1) ** 2, min(noise, 1) ** 2)


def _combine(routes: Sequence[tuple[Level, Level]]) -> Level:
    """The baselines' errors are mostly one and the same, so only what a later one has added to the
    surest counts against it.
    """
    start, of_start, start_noise, step, of_step, step_noise = np.array(routes).reshape(-1, 6).T
    weight = 1 / (start_noise - start_noise.min() + step_noise + 1e-12)
    weight /= weight.sum()
    variances = (
        float((weight @ np.sqrt(shared)) ** 2 + weight**2 @ own)
        for shared, own in ((of_start, of_step), (start_noise, step_noise))
    )
    return Level(float(weight @ (start + step)), *variances)


def as_table(levels: Levels) -> pa.Table:
    return pa.Table.from_pylist(
        [
            {"label_source": source, **asdict(cell), **level._asdict()}
            for (source, cell), level in levels.items()
        ]
    )


def from_table(table: pa.Table) -> Levels:
    return {
        (row["label_source"], Cell(row["frequency"], row["device"], row["segment"])): Level(
            *(row[name] for name in Level._fields)
        )
        for row in table.to_pylist()
    }
