"""A day's panel: a random sample of its searches, small enough for the driver at any traffic.

It has a row for each search, and within a query the rows are in random order:

    query, device, segment:*   as text
    doc_ids, ranks, feedback   the list, down to rank `reach`
    band                       the query's place in BANDS that day
    weight                     how many queries the row's query stands for
    stands_for                 how many of its query's searches the row stands for

Queries are drawn by a hash of their text, so every night draws much the same ones.
"""

import datetime as dt
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mapwatch.arrays import (
    Bools,
    Floats,
    Ints,
    distinct,
    group,
    items,
    nest,
    place_in_group,
    total,
    values,
    whole,
)
from mapwatch.segments.frequency import BANDS, Bands
from mapwatch.shards import text_keys
from mapwatch.sources.rows import MAX_RANK
from mapwatch.sources.text import UNKNOWN, category_columns, segment_column

ARM, RANKER = segment_column("arm"), segment_column("ranker")
_RESULTS_PER_BAND = 1_000_000
_GRADES = 50_000
_FEWEST, _MOST = 10, 100  # Searches kept for one query, device, arm and ranker.
_USUAL_DEVICES = 3
BUSIEST = 100  # These queries are always drawn, and as fully as any.


@dataclass(frozen=True)
class Plan:
    """What to draw. `most` and `rate` have an entry for each frequency band."""

    date: dt.date
    most: Ints
    rate: Floats
    graded_rate: float
    reach: int
    busy: float  # The searches that put a query among the busiest.


def plan_panel(
    date: dt.date, histogram: pa.Table, bands: Bands, counts: Mapping[str, int], k: int | None
) -> Plan:
    frequency, how_many = values(histogram["searches"]), values(histogram["queries"])
    band, reach = bands.of(frequency), max(k, 20) if k else MAX_RANK
    traffic = total(band, frequency * how_many, len(BANDS))
    searches = traffic / traffic.sum() * counts["searches"]
    strata = _USUAL_DEVICES * total(band, how_many, len(BANDS)).clip(min=1)
    room = _RESULTS_PER_BAND / np.clip(counts["results"] / counts["searches"], 10, max(reach, 10))
    most = (room / strata).clip(_FEWEST, _MOST).astype(np.int64)
    rate = (room / np.minimum(searches, strata * most).clip(min=1)).clip(max=1)
    graded_rate = min(1, _GRADES / max(counts["qrels.used"], 1))
    order = np.argsort(-frequency)
    last_busy = order[np.searchsorted(how_many[order].cumsum(), BUSIEST).clip(max=len(order) - 1)]
    busy = frequency[last_busy] / traffic.sum() * counts["searches"]
    return Plan(date, most, rate, graded_rate, reach, float(busy))


def draw_panel(searches: pa.Table, band: Ints, is_graded: Bools, plan: Plan) -> pa.Table:
    """One shard's part. `band` and `is_graded` have an entry for each of its queries."""
    query, queries = distinct(searches["query"])
    key = text_keys(queries)
    is_busy = total(query, values(searches["searches"]), len(queries)) >= max(plan.busy, _MOST)
    rate = np.maximum(plan.rate[band], np.where(is_busy, 1, is_graded * plan.graded_rate))
    most = np.where(is_busy, _MOST, plan.most[band])
    is_drawn = scramble(key) < rate * 2**31
    counted = values(searches["counted"])  # None is, where there is no click log.
    times = values(searches["searches"]) * is_drawn[query] * (counted | ~counted.any())
    row = np.repeat(np.arange(len(searches)), times)

    # Rows are sorted by content, so anything short of a true shuffle would tilt the sample.
    turn = scramble((key[query[row]] << 31) + place_in_group(query[row]), plan.date.toordinal())
    row = row[np.argsort((query[row].astype(np.int64) << 31) + turn, kind="stable")]
    stratum, _ = group(query, *(distinct(searches[name])[0] for name in ("device", ARM, RANKER)))
    size = np.bincount(stratum[row], minlength=len(searches))
    row = row[place_in_group(stratum[row]) < most[query[row]]]
    stands_for = (size[stratum[row]] / most[query[row]]).clip(min=1)

    drawn = searches.take(row)
    columns = {
        name: whole(drawn[name]).dictionary_decode() for name in ("query", *category_columns(drawn))
    }
    columns |= {"band": band[query[row]], "weight": 1 / rate[query[row]], "stands_for": stands_for}
    return pa.table(columns | _lists_down_to(drawn, plan.reach))


def _lists_down_to(searches: pa.Table, reach: int) -> dict[str, pa.Array]:
    owner, docs = items(searches["doc_ids"])
    ranks, signals = (whole(searches[name]).flatten() for name in ("ranks", "feedback"))
    near = values(ranks) <= reach
    lists = {"doc_ids": docs.cast(pa.string()), "ranks": ranks, "feedback": signals}
    cut = nest(owner[near], len(searches), {name: c.filter(near) for name, c in lists.items()})
    return {**cut, "reach": np.full(len(searches), reach, np.int16)}


def join_panels(parts: Iterable[pa.Table]) -> pa.Table:
    return pa.concat_tables(parts).sort_by("query").combine_chunks()


def pool_panels(panels: Sequence[pa.Table]) -> pa.Table:
    """Several panels, one after another. A segment that a day did not have is unknown on it."""
    both = pa.concat_tables(panels, promote_options="permissive")
    blanks = {"stands_for": 1.0} | dict.fromkeys(category_columns(both), UNKNOWN)
    filled = {name: both[name] for name in both.column_names} | {
        name: both[name].fill_null(blank)
        if name in both.column_names
        else pa.repeat(blank, len(both))
        for name, blank in blanks.items()
    }
    return pa.table(filled)


def busiest_queries(panel: pa.Table, most: int) -> pa.Array:
    query, queries = distinct(panel["query"])
    searches = total(query, values(pool_panels([panel])["stands_for"]), len(queries))
    return queries.take(np.argsort(-searches, kind="stable")[:most])


def of_queries(panel: pa.Table, queries: pa.Array) -> pa.Table:
    return panel.filter(pc.is_in(panel["query"], queries))


def scramble(numbers: Ints, salt: int = 0) -> Ints:
    """31 evenly spread bits for each number, by multiplying and folding."""
    bits = numbers.astype(np.uint64)
    for addend in (salt, 1, 2):
        bits = (bits + np.uint64(addend)) * np.uint64(0x9E3779B97F4A7C15)
        bits ^= bits >> np.uint64(32)
    return (bits >> np.uint64(33)).astype(np.int64)
