"""Busy queries that broke. MAP counts each query once, so it cannot see them."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa

from mapwatch.arrays import lookup, ratio
from mapwatch.changes.attribution import Loser, QueryDiff
from mapwatch.changes.cells import Units
from mapwatch.changes.relevance import Relevance

_BUSIEST, _VERY_BUSIEST, _FEWEST_SEARCHES = 50, 15, 30
# The share of its AP that a query must lose, and the amount. Losing one good result is everyday
# turnover, so it takes more than where most of the list fell, and one of the very busiest.
_LOSS, _LOSS_IF_UPSET, _UPSET = (0.6, 0.4), (0.3, 0.1), 0.55
_STILL_LOST = 0.2
_SURE = 2.0  # Standard errors.
# A launch moves every query, so one is broken only if it lost this many times what is usual,
# or nearly all.
_UNUSUAL, _NEARLY_ALL, _FEWEST_PEERS = 4, 0.95, 10
_MOST = 10


def broken_queries(relevance: Relevance, known: Collection[str] = ()) -> list[Loser]:
    """The busiest first. If any are `known` to be broken, those of them that have not mended."""
    matched = relevance.matched
    diff = QueryDiff(relevance, units := Units(matched, None))
    loss = diff.before - diff.after
    share = ratio(loss, diff.before)
    order = np.argsort(-units.traffic, kind="stable")
    if known:
        is_known = lookup(matched.queries.text, pa.array([*known], pa.string()))[units.query] >= 0
        return diff.losers(order[(is_known & (share >= _STILL_LOST))[order]])

    moves = np.sort(np.abs(ratio(loss, np.maximum(diff.before, diff.after))))
    # Without the largest tenth, which holds the broken ones.
    usual = (
        np.sqrt(np.mean(moves[: len(moves) * 9 // 10] ** 2)) if len(moves) >= _FEWEST_PEERS else 0
    )
    is_clear = (units.searches >= _FEWEST_SEARCHES) & (loss > _SURE * diff.error)

    def is_broken(unit: int) -> bool:
        is_upset = diff.fallen_share(unit) >= _UPSET
        least, amount = _LOSS_IF_UPSET if is_upset else _LOSS
        is_large = share[unit] >= least and loss[unit] >= amount
        return bool(is_large and (is_upset or unit in order[:_VERY_BUSIEST]))

    suspects = is_clear & (share >= np.clip(_UNUSUAL * usual, _LOSS_IF_UPSET[0], _NEARLY_ALL))
    return diff.losers([u for u in order[:_BUSIEST] if suspects[u] and is_broken(u)][:_MOST])
