"""The queries that lost most in a cell, and the relevant documents that fell in them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from mapwatch.arrays import Bools, Floats, distinct, lookup, ratio, total
from mapwatch.changes.balance import mixes
from mapwatch.changes.beliefs import discount
from mapwatch.changes.comparison import Comparison, Units
from mapwatch.changes.estimate import Cell
from mapwatch.segments.frequency import BANDS
from mapwatch.sources.text import segment_column

_QUERIES, _DOCUMENTS = 10, 3
_LARGE_SHIFT = 0.1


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


def explain_drop(comparison: Comparison, cell: Cell, source: str) -> tuple[float, list[Loser]]:
    """The share of the drop that is lost recall, and the queries that lost most.

    Lost recall is the part due to results that left or entered the top k. The rest is ordering.
    """
    limits = cell.limits
    band = limits.pop("frequency", None)
    name, value = next(iter(limits.items()), (None, None))
    units = Units(comparison, name and segment_column(name))
    inside = comparison.beliefs[source].covers[units.query]
    if band:
        inside &= comparison.band[units.query] == BANDS.index(band)
    if name:
        inside &= units.value == lookup(pa.array([value]), units.names)[0]
    ap = comparison.scores[source][0]
    before, loss = units.before(ap), -units.difference(ap) * inside
    # Of two equal losses, the busier query's matters more.
    worst = np.argsort(-loss * np.log1p(units.searches), kind="stable")[:_QUERIES]
    moves = units.moves
    worth = comparison.beliefs[source].p[moves.pair] * inside[moves.unit]
    recall_share = float(np.clip(worth @ moves.came / np.minimum(worth @ moves.rose, -1e-9), 0, 1))
    return round(recall_share, 4), [
        Loser(
            comparison.pairs.queries[units.query[unit]].as_py(),
            round(float(before[unit]), 4),
            round(float(before[unit] - loss[unit]), 4),
            _falls(comparison, units.of_search == unit, comparison.beliefs[source].p),
        )
        for unit in worst[loss[worst] > 0]
    ]


def largest_shift(comparison: Comparison, segments: Sequence[str]) -> Shift | None:
    """The value of a segment that gained most traffic, if any gained much."""
    shifts = []
    for name in segments:
        if segment_column(name) in comparison.searches.column_names:
            code, names = distinct(comparison.searches[segment_column(name)])
            before, after = mixes(code, comparison.is_after)
            top = int((after - before).argmax())
            shifts.append(Shift(name, names[top].as_py(), float(before[top]), float(after[top])))
    worth = [shift for shift in shifts if shift.after - shift.before >= _LARGE_SHIFT]
    return max(worth, key=lambda shift: shift.after - shift.before, default=None)


def _falls(comparison: Comparison, searches: Bools, p: Floats) -> list[Fall]:
    lists, is_after = comparison.lists.where(searches), comparison.is_after[searches]
    pairs, pair = np.unique(lists.pair, return_inverse=True)
    shares, ranks, heights = [], [], []
    for side in (~is_after, is_after):
        shown, rank, height = (
            total(pair, side[lists.owner] * x, len(pairs))
            for x in (1, lists.rank, discount(lists.rank))
        )
        shares.append(shown / side.sum())
        heights.append(height / side.sum())
        ranks.append(np.rint(ratio(rank, shown)).astype(int))
    has_left, harm = shares[1] < shares[0] / 2, (heights[0] - heights[1]) * p[pairs]
    fell = np.flatnonzero((p[pairs] >= 0.5) & (harm > 0) & (has_left | (ranks[1] > ranks[0])))
    return [
        Fall(
            comparison.pairs.docs[comparison.pairs.doc[pairs[row]]].as_py(),
            int(ranks[0][row]),
            None if has_left[row] else int(ranks[1][row]),
        )
        for row in fell[np.argsort(-harm[fell], kind="stable")][:_DOCUMENTS]
    ]
