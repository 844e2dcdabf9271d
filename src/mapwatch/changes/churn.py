"""How far the rankings moved overnight. It takes no clicks, so it cannot tilt the test."""

from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mapwatch.arrays import group, ratio, total
from mapwatch.changes import arms
from mapwatch.changes.cells import Units
from mapwatch.changes.matching import Matched, discount, match
from mapwatch.changes.panel import busiest_queries, of_queries

_QUERIES = 2000
_USUAL, _FEWEST_NIGHTS = 0.025, 3  # A day's churn, until the site has shown its own.
_UNUSUAL, _LEAST, _SURE = 1.5, 0.005, 3
_RESIZED = 0.01  # Of the lists' length.
_NEW_TRAFFIC = 0.05  # For a version or an arm.


class Churn(NamedTuple):
    """Its fields are columns of `changes`."""

    churn: float | None = None
    launch: bool = False


def measure_churn(before: pa.Table, after: pa.Table, days: int, usual: Sequence[float]) -> Churn:
    """The panels are `days` apart, and `usual` has the site's latest churn for one day."""
    gains = [
        share - earlier.get(value, 0)
        for earlier, later in (
            [arms.shares_of(p, name) for p in (before, after)] for name in arms.SERVERS
        )
        for value, share in later.items()
    ]
    is_named = max(gains) >= _NEW_TRAFFIC
    busy = busiest_queries(after, _QUERIES)
    matched = match([of_queries(before, busy)], [of_queries(after, busy)], None)
    if not matched or not (found := _distance(matched)):
        return Churn(None, is_named)
    distance, error = found
    expected = days * (median(usual) if len(usual) >= _FEWEST_NIGHTS else _USUAL)
    is_seen = distance > max(_UNUSUAL * expected + _LEAST, expected + _SURE * error)
    return Churn(round(max(distance, 0), 6), is_named or is_seen or _is_resized(matched))


def _is_resized(matched: Matched) -> bool:
    """Whether the lists got shorter or longer. Stock that turns over does as much of each."""
    units = Units(matched, None)
    length = total(matched.results.search, np.ones(len(matched.side)), len(matched.query))
    moved, was = units.difference(length), units.before @ length
    return bool(abs(moved.sum()) > max(_RESIZED * was.sum(), _SURE * np.linalg.norm(moved)))


def _distance(matched: Matched) -> tuple[float, float] | None:
    """From 0, for the same lists, to 1, for no document in common, with its standard error.

    It is how much more two searches of one day have in common than two of different days, so that
    personalisation does not count.
    """
    sizes = np.bincount(matched.half).reshape(-1, 2)
    search, pair, rank, _ = matched.results
    stratum, height = matched.stratum[search], discount(rank)
    entry, firsts = group(stratum, pair)
    sums, squares = (
        total(2 * entry + matched.side, x, 2 * len(firsts)).reshape(-1, 2)
        for x in (height, height**2)
    )
    size = sizes[stratum[firsts]]
    within = ratio(sums**2 - squares, size * (size - 1))
    # A lone search has no other of its day, and goes by the other day's.
    within = ratio(within.sum(axis=1), (size > 1).sum(axis=1))
    across = (sums / size).prod(axis=1) * (size.max(axis=1) > 1)
    query = matched.pairs.query[pair[firsts]]
    apart, alike = (np.bincount(query, x) for x in (within - across, within))
    if not alike.any():
        return None
    distance = apart.sum() / alike.sum()
    return float(distance), float(np.linalg.norm(apart - distance * alike) / alike.sum())
