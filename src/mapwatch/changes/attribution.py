"""The queries that lost most in a cell, and the relevant documents that fell in them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from mapwatch.arrays import Bools, Floats, Ints, offsets, ratio, total
from mapwatch.changes.cells import Cell, Units
from mapwatch.changes.matching import Matched, discount, mixes
from mapwatch.changes.relevance import Relevance
from mapwatch.changes.scores import average_precision
from mapwatch.sources.text import segment_column

_QUERIES, _DOCUMENTS = 10, 3
_LARGE_SHIFT = 0.1
_TOP = 3  # A worse order seldom takes a result from these ranks right off the list.


@dataclass(frozen=True)
class Fall:
    doc_id: str
    rank_before: int
    rank_after: int | None  # None if it has left the top k.


@dataclass(frozen=True)
class Loser:
    query: str
    ap_before: float
    ap_after: float
    documents: list[Fall]


@dataclass(frozen=True)
class Shift:
    segment: str
    value: str
    before: float  # Its share of the searches.
    after: float


class QueryDiff:
    """Each unit's expected AP on both sides, and how its documents moved."""

    def __init__(self, relevance: Relevance, units: Units) -> None:
        self._matched, self._p, self.units = relevance.matched, relevance.p, units
        relevant = relevance.relevant
        if relevance.p is not relevance.unbiased:  # By clicks, all that either side showed.
            relevant = total(self._matched.pairs.query, self._p, len(relevant)).clip(min=1)
        ap, self._gradient = average_precision(self._matched, self._p, relevant)
        self.before, self.after = units.before @ ap.clip(max=1), units.after @ ap.clip(max=1)

    @cached_property
    def error(self) -> Floats:
        """Of each unit's loss, from what is unknown of its results."""
        moved = (self.units.after - self.units.before) @ self._gradient
        error: Floats = np.sqrt(moved.power(2) @ (self._p * (1 - self._p)))
        return error

    def losers(self, units: Iterable[int]) -> list[Loser]:
        return [
            Loser(
                self._matched.queries.text[int(self.units.query[unit])].as_py(),
                round(float(self.before[unit]), 4),
                round(float(self.after[unit]), 4),
                self._falls(unit),
            )
            for unit in units
        ]

    def recall_share(self, inside: Bools) -> float:
        """The part of the loss due to shorter lists, or to results that vanish however high they
        stood. The rest is ordering, which pushes results off the end of the list.
        """
        (was, shown), (high, higher), (top, new_top) = (
            [inside @ side @ self._lists[name] for side in (self.units.before, self.units.after)]
            for name in ("shown", "height", "top")
        )
        kept = np.minimum(was, shown)
        gone, came = top * (1 - ratio(kept, was)), new_top * (1 - ratio(kept, shown))
        query = self._matched.pairs.query
        # Where a whole top is swapped for a worse one, as many results come as go.
        swapped = ratio(np.bincount(query, gone), np.bincount(query, top))[query] ** 2
        vanished = max(
            (gone - came).sum() / max(top.sum(), 1e-9),
            self._p @ (swapped * (gone - came)) / max(self._p @ top, 1e-9),
        )
        shortened = 1 - higher.sum() / max(high.sum(), 1e-9)
        lost = 1 - self._p @ higher / max(self._p @ high, 1e-9)
        return round(float(np.clip(max(vanished, shortened) / max(lost, 1e-9), 0, 1)), 4)

    @cached_property
    def _lists(self) -> dict[str, sparse.csr_array]:
        """Searches by pairs."""
        search, pair, rank, _ = self._matched.results
        bounds, shape = offsets(search, len(self._matched.query)), self._gradient.shape
        terms = {"shown": rank > 0, "rank": rank, "height": discount(rank), "top": rank <= _TOP}
        return {
            name: sparse.csr_array((x, pair, bounds), shape, float) for name, x in terms.items()
        }

    def fallen_share(self, unit: int) -> float:
        """Of the earlier list, the share that is gone or stands two places lower or more."""
        _, shown, (before, after), _ = self._moves(unit)
        has_fallen = (shown[1] < shown[0] / 2) | (after >= before + 2)
        return float(shown[0] @ has_fallen / max(shown[0].sum(), 1e-9))

    def _moves(self, unit: int) -> tuple[Ints, Floats, Ints, Floats]:
        """Its pairs, and how often, at what rank and how high each side showed them."""
        sides = sparse.vstack([self.units.before[[unit]], self.units.after[[unit]]])
        pairs = np.unique((sides @ self._lists["shown"]).indices)
        shown, ranks, height = (
            (sides @ self._lists[name])[:, pairs].toarray() for name in ("shown", "rank", "height")
        )
        return pairs, shown, np.rint(ranks / shown.clip(min=1e-12)).astype(int), height

    def _falls(self, unit: int) -> list[Fall]:
        pairs, shown, (before, after), height = self._moves(unit)
        has_left, harm = shown[1] < shown[0] / 2, (height[0] - height[1]) * self._p[pairs]
        fell = np.flatnonzero((self._p[pairs] >= 0.5) & (harm > 0) & (has_left | (after > before)))
        _, doc, docs = self._matched.pairs
        return [
            Fall(
                docs[int(doc[pairs[n]])].as_py(),
                int(before[n]),
                None if has_left[n] else int(after[n]),
            )
            for n in fell[np.argsort(-harm[fell], kind="stable")][:_DOCUMENTS]
        ]


def explain_drop(relevance: Relevance, cell: Cell) -> tuple[float, list[Loser]]:
    """The share of the drop that is lost recall, and the queries that lost most."""
    name = next((name for name in cell.limits if name != "frequency"), None)
    diff = QueryDiff(relevance, units := Units(relevance.matched, name))
    inside = next(place == cells.index(cell) for place, cells in units.groupings() if cell in cells)
    loss = (diff.before - diff.after).round(9) * inside
    # Of two equal losses, the busier query's matters more.
    worst = np.argsort(-loss * np.log1p(units.searches), kind="stable")[:_QUERIES]
    return diff.recall_share(inside), diff.losers(worst[loss[worst] > 0])


def largest_shift(matched: Matched, segments: Sequence[str]) -> Shift | None:
    """The value of a segment that gained most traffic, if any gained much."""
    shifts = []
    for name in segments:
        code, names = matched.categories[segment_column(name)]
        before, after = mixes(code, matched.is_after)
        top = int((after - before).argmax())
        shifts.append(Shift(name, names[top].as_py(), float(before[top]), float(after[top])))
    worth = [shift for shift in shifts if shift.after - shift.before >= _LARGE_SHIFT]
    return max(worth, key=lambda shift: shift.after - shift.before, default=None)
