"""The relative change in MAP in each cell, with all of its error.

Each source reads it twice. The *unbiased* reading counts every query once, as MAP does, so rare
queries fill it with noise. The *precise* reading weighs queries and ranks by their evidence, and is
off where a change spares the busy queries. The estimate is the precise one for as long as the two
agree, and moves to the unbiased one as they part.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import sqrt
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mapwatch.arrays import Floats, Ints, ratio, total
from mapwatch.changes.cells import Cell, Units
from mapwatch.changes.relevance import Relevance
from mapwatch.changes.scores import Scores

# With this many searches on each side, a query's clicks tell half of what they ever will. It takes
# more where queries truly differ little, as across a slight launch. Nightly steps keep to the
# least, or the index would follow the luck of the busiest queries' stock.
_HALF_KNOWN, _HALF_KNOWN_AT_MOST = 12, 60
# The readings have parted once they are this many standard errors from each other. It takes more
# where luck alone would open a gap as wide as real ones mostly are, or where nothing else stirs.
_PARTED, _SURELY_PARTED, _LIKELY_GAP = 1.6, 3.0, 0.025
_STIRS = (1.5, 3.0)  # The precise reading, in standard errors: from not at all to surely.
# Where no change shows, the precise reading may yet be off by this, and by this share of itself.
_UNSEEN, _UNSEEN_SHARE = 0.02, 0.25
_SPREAD_OF_QUERIES = 0.12  # A few graded queries that did not move say little of the others.
_WARINESS = 2  # Much of the grades' error is the bias of imputation, which no averaging removes.


class Figure(NamedTuple):
    """A relative change, where -0.03 is a 3% drop, and its standard error."""

    value: float
    error: float


@dataclass(frozen=True)
class Estimate:
    label_source: str
    queries: int
    searches: int  # On each side.
    effective_queries: float
    unbiased: Figure
    precise: Figure
    covariance: float  # Of those two.
    weighted: Figure  # By traffic.
    stretch: float = 0.0  # The error that both readings owe to the scale of relevance.

    @property
    def tested(self) -> Figure:
        """What tests go by: the surer of `best` and the precise reading, if they have one sign.

        Its error leaves out the stretch, since no scale makes a change out of none.
        """
        best, precise = (
            Figure(value, sqrt(max(error**2 - self.stretch**2, (error / 10) ** 2)))
            for value, error in (self.best, self.precise)
        )
        is_surer = abs(precise.value) * best.error > abs(best.value) * precise.error
        return precise if is_surer and precise.value * best.value > 0 else best

    @property
    def best(self) -> Figure:
        """What is published. With no change, both readings are unbiased."""
        return self._blend(0)

    @property
    def cautious(self) -> Figure:
        """What the interval rests on, where no change shows."""
        return self._blend(_UNSEEN**2 + (_UNSEEN_SHARE * self.precise.value) ** 2)

    def _blend(self, bias_squared: float) -> Figure:
        (wide, noise), (narrow, error), shared = self.unbiased, self.precise, self.covariance
        apart = noise**2 + error**2 - 2 * shared
        if apart < 1e-12:
            return self.unbiased
        parted = min(_PARTED * sqrt(1 + apart / _LIKELY_GAP**2), _SURELY_PARTED)
        parted = float(np.interp(abs(narrow) / (error or 1), _STIRS, (_SURELY_PARTED, parted)))
        bias_squared += max((wide - narrow) ** 2 - parted**2 * apart, 0)
        share = min(max((noise**2 - shared) / (apart + bias_squared), 0), 1)
        variance = (1 - share) ** 2 * noise**2 + share**2 * (error**2 + bias_squared)
        variance += 2 * share * (1 - share) * shared
        return Figure(wide + share * (narrow - wide), sqrt(max(variance, 0)))


Estimates = dict[Cell, Estimate]


def with_grades(clicks: Estimate, grades: Estimate) -> Estimate:
    """Grades join the precise reading by their precision, so that a few of them move it little."""
    own, (graded, error) = clicks.precise, grades.best
    variance = (_WARINESS * error) ** 2 + _SPREAD_OF_QUERIES**2 / grades.effective_queries
    share = own.error**2 / (own.error**2 + variance)
    return replace(
        clicks,
        label_source="clicks+editorial" if share > 0.1 else "clicks",
        precise=Figure(own.value + share * (graded - own.value), sqrt(share * variance)),
        covariance=(1 - share) * clicks.covariance,
        stretch=(1 - share) * clicks.stretch,
    )


def estimate_cells(
    source: str, relevance: Relevance, units: Units, plain: Scores, tapered: Scores | None
) -> Iterator[tuple[Cell, Estimate]]:
    """Without `tapered`, the queries count alike and there is one reading."""
    weight = relevance.matched.queries.weight[units.query] if tapered else np.ones(len(units.query))
    sides = _Sides.of(units, plain)
    sharp = _Sides.of(units, tapered) if tapered else sides
    sizes, is_launch = units.effective_searches, relevance.matched.is_launch
    half = _half_known(sizes, sharp.difference[:, 0]) if is_launch else _HALF_KNOWN
    evidence = sizes / (sizes + half)
    weight, trust = weight * units.weight, evidence * units.weight
    # A busy query is no sample of others: what is unknown of it is its own results' relevance.
    unknown = ((units.after - units.before) @ plain.gradient).power(2) @ relevance.variance
    for cell, cells in units.groupings():
        size = len(cells)
        unbiased = sides.read(weight, cell, size)
        precise = sharp.read(trust, cell, size) if tapered else unbiased
        weighted = sides.read(units.traffic, cell, size)
        of_labels = total(cell, units.traffic**2 * unknown, size) / weighted.level**2
        rare = weighted._replace(by_unit=weighted.by_unit * (1 - evidence))
        errors = [np.sqrt(r.covariance(r, cell)) for r in (unbiased, precise)]
        errors.append(np.sqrt(of_labels + rare.covariance(rare, cell)))
        queries, searches = np.bincount(cell, minlength=size), total(cell, units.searches, size)
        counted = trust if tapered else weight
        effective = ratio(total(cell, counted, size) ** 2, total(cell, counted**2, size))
        shared = unbiased.covariance(precise, cell)
        first = relevance.errors.shape[1] - relevance.errors_of_scale
        stretch = np.minimum(
            *(np.linalg.norm(r.by_cause[:, first:], axis=1) for r in (unbiased, precise))
        )
        for at in np.flatnonzero(queries):
            readings = zip((unbiased, precise, weighted), errors, strict=True)
            wide, narrow, busy = (Figure(float(r.change[at]), float(e[at])) for r, e in readings)
            yield (
                cells[at],
                Estimate(
                    label_source=source,
                    queries=int(queries[at]),
                    searches=round(searches[at]),
                    effective_queries=float(effective[at]),
                    unbiased=wide,
                    precise=narrow,
                    covariance=float(shared[at]),
                    weighted=busy,
                    stretch=float(stretch[at]),
                ),
            )


def _half_known(searches: Floats, difference: Floats) -> float:
    """For inverse-variance weights under random effects. A difference varies by the luck of its
    clicks, which falls as searches grow, and by how much queries truly differ, which does not.
    """
    rough = searches / (searches + _HALF_KNOWN)
    terms = np.column_stack([rough, rough / searches])
    between, within = np.linalg.lstsq(terms, rough * difference**2)[0]
    return float(np.clip(within / max(between, 1e-9), _HALF_KNOWN, _HALF_KNOWN_AT_MOST))


class Satisfaction(NamedTuple):
    """How far it rose, in standard errors, and how far it would have if the clicks were right."""

    seen: float = 0.0
    promised: float = 0.0


def sign_test(units: Units, seen: Floats, promised: Floats) -> Iterator[tuple[Cell, Satisfaction]]:
    """The standard errors are those of interchangeable sides."""
    moves = units.difference(seen), units.difference(promised)
    for cell, cells in units.groupings():
        *rises, squares = (total(cell, x, len(cells)) for x in (*moves, moves[0] ** 2))
        for at in squares.nonzero()[0]:
            yield cells[at], Satisfaction(*(round(r[at] / sqrt(squares[at]), 3) for r in rises))


class _Reading(NamedTuple):
    change: Floats  # With `level`, for each cell.
    level: Floats
    by_unit: Floats  # Each unit's part in the error of its cell.
    by_cause: Floats  # Cells by common errors.

    def covariance(self, other: _Reading, cell: Ints) -> Floats:
        units = np.bincount(cell, minlength=len(self.change))
        noise = total(cell, self.by_unit * other.by_unit, len(units)) * ratio(units, units - 1)
        covariance: Floats = noise + (self.by_cause * other.by_cause).sum(axis=1)
        return covariance


class _Sides(NamedTuple):
    """For each unit: its score, its plug-in score, and then the common errors."""

    before: Floats
    difference: Floats

    @classmethod
    def of(cls, units: Units, scores: Scores) -> _Sides:
        columns = np.column_stack([scores.value, scores.plug_in, scores.errors])
        return cls(units.before @ columns, units.difference(columns))

    def read(self, weight: Floats, cell: Ints, size: int) -> _Reading:
        summed = sparse.csr_array((weight, (cell, np.arange(len(cell)))), (size, len(cell)))
        before, moved = summed @ self.before, summed @ self.difference
        # Where little or nothing scored before, a gain is measured against a floor.
        level = np.maximum(before[:, 0], before[:, 1] / 2).clip(0.001 * summed.sum(axis=1) + 1e-12)
        change = moved[:, 0] / level
        by_unit = self.difference[:, 0] - ratio(moved[:, 0], before[:, 0])[cell] * self.before[:, 0]
        by_cause = (moved[:, 2:] - change[:, None] * before[:, 2:]) / level[:, None]
        return _Reading(change, level, weight * by_unit / level[cell], by_cause)
