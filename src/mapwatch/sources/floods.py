"""A flood of clicks on one search id: what is kept of it, and what the gate may overlook."""

from collections import Counter

import numpy as np
import pyarrow as pa

from mapwatch.arrays import Bools, Ints, distinct, encode, place_in_group, total, values
from mapwatch.sources.day import Day
from mapwatch.sources.rejects import Rejects

MAX_CLICKS_PER_SEARCH = 1_000
# No person clicks more often than this on one search. Whatever is wrong with so many rows, it is
# one fault and not the log's. They are counted a second time, as `flooded.<outcome>`.
FLOOD = 100


def is_past_limit(clicks: pa.Table, rows: Ints, search: Ints) -> Bools:
    """Which of the rows come after the first thousand of their `search`, whatever their order."""
    is_past = np.zeros(len(rows), bool)
    crowded = np.flatnonzero((np.bincount(search) > MAX_CLICKS_PER_SEARCH)[search])
    if len(crowded):
        order = ("query", "file", "feedback", "doc_id", "timestamp")
        keys = [encode(clicks[n].take(rows[crowded]))[0] for n in order if n in clicks.column_names]
        crowded = crowded[np.lexsort(keys)]
        is_past[crowded] = place_in_group(search[crowded]) >= MAX_CLICKS_PER_SEARCH
    return is_past


def cut_floods(clicks: pa.Table, day: Day, rejects: Rejects) -> tuple[pa.Table, Counter[str]]:
    """Keep each search id's first clicks before, on and after the day.

    Cutting each chunk of the log and then their union keeps the same rows as one cut of all, so
    that no task ever holds a whole flood.
    """
    times = values(clicks["timestamp"])
    stretch = np.searchsorted([day.start, day.end], times, side="right")
    search = distinct(clicks["search_id"])[0] * 3 + stretch
    is_past = is_past_limit(clicks, np.arange(len(clicks)), search)
    counted = is_past & day.holds(times)
    rejects.add("clicks", "clicks_past_limit", clicks, counted)
    tally = Counter({"clicks.rejected.clicks_past_limit": int(counted.sum())})
    return clicks.filter(~is_past) if is_past.any() else clicks, tally


def sum_faults(keys: Ints, reasons: pa.Array) -> pa.Table:
    """The number of rejected click `rows` for each search's `key` and `reason`."""
    faults = pa.table({"key": keys, "reason": reasons})
    sums = faults.group_by(["key", "reason"], use_threads=False).aggregate([([], "count_all")])
    return sums.rename_columns({"count_all": "rows"})


def count_flooded(faults: pa.Table) -> Counter[str]:
    """`faults` must hold all that `sum_faults` made for its keys."""
    key, keys = distinct(faults["key"])
    reason, reasons = distinct(faults["reason"])
    rows = values(faults["rows"])
    sums = total(reason, rows * (total(key, rows, len(keys)) > FLOOD)[key], len(reasons))
    return Counter({f"flooded.{name}": int(n) for name, n in zip(reasons, sums, strict=True)})
