"""Busy queries that broke. MAP counts each query once, so it cannot see them."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa

from mapwatch.arrays import lookup, ratio
from mapwatch.changes.attribution import Loser, QueryDiff
from mapwatch.changes.cells import Units
from mapwatch.changes.relevance import Relevance

_BUSIEST, _FEWEST_SEARCHES = 50, 30
_LOST_SHARE, _LOST_AP = 0.5, 0.2
_STILL_LOST = 1 / 3
_SURE = 2.0  # Standard errors.
# A launch moves every query, so one is broken only if it lost this many times what is usual.
_UNUSUAL, _FEWEST_PEERS = 3.5, 10
_MOST = 10


def broken_queries(relevance: Relevance, known: Collection[str] = ()) -> list[Loser]:
    """The busiest first. Those that are `known` to be broken stay so until they clearly mend."""
    matched = relevance.matched
    diff = QueryDiff(relevance, units := Units(matched, None))
    is_known = lookup(matched.queries.text, pa.array([*known], pa.string()))[units.query] >= 0
    loss = diff.before - diff.after
    share = ratio(loss, diff.before)
    moves = np.sort(np.abs(ratio(loss, np.maximum(diff.before, diff.after))))
    # Without the largest tenth, which holds the broken ones.
    usual = (
        np.sqrt(np.mean(moves[: len(moves) * 9 // 10] ** 2)) if len(moves) >= _FEWEST_PEERS else 0
    )
    place = np.argsort(np.argsort(-units.traffic, kind="stable"))
    is_busy = (place < _BUSIEST) & (units.searches >= _FEWEST_SEARCHES)
    is_large = (share >= max(_LOST_SHARE, _UNUSUAL * usual)) & (loss >= _LOST_AP)
    is_broken = is_busy & is_large & (loss > _SURE * diff.error)
    found = np.flatnonzero(is_broken | (is_known & (share >= _STILL_LOST)))
    return diff.losers(found[np.argsort(-units.traffic[found], kind="stable")][:_MOST])
