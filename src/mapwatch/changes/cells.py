"""The parts of the traffic that are tested, and the searches of each query within them."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy import sparse

from mapwatch.arrays import Floats, Ints, group, ratio, total
from mapwatch.changes.matching import Matched, mixes
from mapwatch.changes.panel import ARM, RANKER
from mapwatch.segments.frequency import BANDS
from mapwatch.sources.text import ALL, segment_column

_NOTICEABLE, _MOST_NEW = 0.01, 4


@dataclass(frozen=True)
class Cell:
    frequency: str = ALL
    device: str = ALL
    segment: str = ALL  # Or name=value.

    @property
    def limits(self) -> dict[str, str]:
        """What sets the cell apart from the whole, as column and value."""
        limits = {name: getattr(self, name) for name in ("frequency", "device")}
        limits = {name: value for name, value in limits.items() if value != ALL}
        return limits if self.segment == ALL else dict([self.segment.partition("=")[::2]])

    @property
    def name(self) -> str:
        return ", ".join(f"{name}={value}" for name, value in self.limits.items()) or ALL


class Units:
    """The searches grouped by query and by one category, where both sides have some.

    `before` and `after` are units by searches, and take a unit's mean on that side. Both have the
    later side's mix of devices.
    """

    def __init__(self, matched: Matched, name: str | None) -> None:
        self._name, column = name, name and segment_column(name)
        value, self._names = (
            matched.categories[column] if column else (0 * matched.query, pa.array([ALL]))
        )
        search: Ints = np.arange(len(value))
        if column in (ARM, RANKER):
            search, value = _with_predecessors(value, matched)
        is_after, stands_for = matched.is_after[search], matched.stands_for[search]
        stratum, strata = group(matched.stratum[search], value)
        half, size = 2 * stratum + is_after, 2 * len(strata)
        mass, count = (total(half, x, size).reshape(-1, 2) for x in (stands_for, 1 + 0 * half))
        rows = np.flatnonzero(count.min(axis=1)[stratum])
        search, value, half, is_after = search[rows], value[rows], half[rows], is_after[rows]

        unit, firsts = group(matched.query[search], value)
        self.query, self.value = matched.query[search[firsts]], value[firsts]
        self.band = matched.queries.band[self.query]
        later = mass[half // 2, 1]
        even, near = (
            x / total(half, x, size)[half] * later
            for x in (stands_for[rows], stands_for[rows] * matched.nearness[search])
        )
        traffic = total(unit, even * is_after, len(firsts))
        for_device = 1.0 if name == "device" else matched.for_device[search]
        # Above 1 for a unit on rare devices, which stands for others that found no partner.
        self.weight = total(unit, even * is_after * for_device, len(firsts)) / traffic
        share = near * for_device / (traffic * self.weight)[unit]
        self.before, self.after = (
            sparse.csr_array((share[s], (unit[s], search[s])), (len(firsts), len(matched.query)))
            for s in (~is_after, is_after)
        )
        paired = (count.min(axis=1)[half // 2] / count.ravel()[half]) * is_after
        self.searches = total(unit, paired, len(firsts))  # That have a partner of their own.
        self.effective_searches = 2 / total(unit, (even / traffic[unit]) ** 2, len(firsts))
        of_query = np.bincount(matched.query, matched.stands_for * matched.is_after)[self.query]
        self.traffic = matched.queries.traffic[self.query] * ratio(traffic, of_query)

    def difference(self, scores: Floats) -> Floats:
        difference: Floats = (self.after @ scores - self.before @ scores).round(9)
        return difference

    def groupings(self) -> list[tuple[Ints, list[Cell]]]:
        """The ways in which these units make cells: each unit's place, and the cells."""
        names = self._names.to_pylist()
        if self._name not in (None, "device"):
            return [(self.value, [Cell(segment=f"{self._name}={name}") for name in names])]
        banded = [Cell(band, name) for name in names for band in BANDS]
        return [
            (self.value, [Cell(device=name) for name in names]),
            (self.value * len(BANDS) + self.band, banded),
        ]


def _with_predecessors(value: Ints, matched: Matched) -> tuple[Ints, Ints]:
    """A new arm or version is compared with all that was served before it."""
    before, after = mixes(value, matched.is_after)
    new = np.flatnonzero((before < _NOTICEABLE) & (after >= _NOTICEABLE))
    new = new[np.argsort(-after[new], kind="stable")][:_MOST_NEW]
    earlier = [np.flatnonzero(~matched.is_after & (value != each)) for each in new]
    values = [np.full(len(rows), each) for rows, each in zip(earlier, new, strict=True)]
    return np.concatenate([np.arange(len(value)), *earlier]), np.concatenate([value, *values])
