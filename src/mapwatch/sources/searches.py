"""Resolve clicks against their lists, and collapse equal searches into one row with a count.

The result is the day in compact form, free of search and user ids:

    query, device, segment:*   dictionary-encoded, with sorted dictionaries
    doc_ids, ranks, feedback   parallel lists in rank order, each document once
    depth                      the last rank shown, wasted slots included
    has_repeats                the list showed some document twice
    counted                    it may serve as click evidence
    voters                     a 64-bit sketch of who clicked; see `_voters`
    searches                   how many searches the row stands for
"""

from collections import Counter

import numpy as np
import pyarrow as pa

from mapwatch.arrays import (
    Bools,
    Ints,
    decode,
    encode,
    find,
    first_of_each,
    group,
    items,
    lookup,
    nest,
    reduce_by,
    values,
    whole,
)
from mapwatch.shards import text_keys
from mapwatch.sources import feedback
from mapwatch.sources.floods import FLOOD
from mapwatch.sources.lists import code_lists, number_lists
from mapwatch.sources.rejects import Rejects
from mapwatch.sources.text import category_columns


def resolve_searches(
    joined: pa.Table, rejects: Rejects, *, has_click_log: bool
) -> tuple[pa.Table, Counter[str]]:
    """`joined` is what `join_searches` gives, and must hold all searches of its queries."""
    size = len(joined)
    owner, doc, docs, ranks = code_lists(joined)
    depth = reduce_by(np.maximum, owner, ranks, size, 0)

    _, firsts = group(owner, doc)
    is_first = np.zeros(len(owner), bool)
    is_first[firsts] = True
    has_repeats = np.bincount(owner[~is_first], minlength=size) > 0

    clicker, clicked_ids = items(joined["click_doc_id"])
    clicked = lookup(clicked_ids, docs)
    slot_keys = owner[firsts].astype(np.int64) * len(docs) + doc[firsts]
    place = find(slot_keys, clicker.astype(np.int64) * len(docs) + clicked)
    landed = (clicked >= 0) & (place >= 0)
    rejects.add_clicks("document_not_shown", joined, ~landed, quote=True)
    is_flooded = (np.bincount(clicker) > FLOOD)[clicker]
    tally = Counter(
        {
            "clicks.used": int(landed.sum()),
            "clicks.rejected.document_not_shown": int((~landed).sum()),
            "flooded.used": int((is_flooded & landed).sum()),
            "flooded.document_not_shown": int((is_flooded & ~landed).sum()),
            "searches": size,
            "results": len(firsts),
        }
    )
    times, events = (
        values(whole(joined[name]).flatten())[landed]
        for name in ("click_timestamp", "click_feedback")
    )
    signals = _feedback_by_slot(owner, firsts[place[landed]], times, events)
    if has_repeats.any():
        owner, doc, ranks, signals = (array[is_first] for array in (owner, doc, ranks, signals))

    names = {name: encode(joined[name]) for name in ("query", *category_columns(joined))}
    content = number_lists(
        owner, size, doc.astype(np.int64) << 24 | ranks.astype(np.int64) << 8 | signals
    )
    kind, _ = group(*(codes for codes, _ in names.values()), content, depth, has_repeats)
    counted = _first_by_each_user(joined, names["query"][0], kind) & has_click_log
    voters = _voters(joined, np.bincount(owner[signals > 0], minlength=size) > 0)
    row, kept = group(kind, counted, voters > 0)

    lists = nest(owner, size, {"doc_ids": decode(doc, docs), "ranks": ranks, "feedback": signals})
    columns = {name: decode(*coded) for name, coded in names.items()}
    table = pa.table(
        {**columns, **lists, "depth": depth, "has_repeats": has_repeats, "counted": counted}
    )
    table = table.take(kept).append_column("searches", pa.array(np.bincount(row)))
    merged = reduce_by(np.bitwise_or, row, voters, len(kept), 0)
    return table.append_column("voters", pa.array(merged)), tally


def _feedback_by_slot(owner: Ints, slot: Ints, times: Ints, events: Ints) -> Ints:
    """Fold a slot's events into one byte. Repeated clicks are one click with the longest dwell."""
    low_bits = (1 << feedback.DWELL_SHIFT) - 1
    signals = reduce_by(np.maximum, slot, events & (0xFF ^ low_bits), len(owner), 0)
    np.bitwise_or.at(signals, slot, events & low_bits)

    is_click = feedback.has(events, feedback.CLICKED)
    slot, times = slot[is_click], times[is_click]
    # Clicks with equal timestamps are taken to go down the page.
    turn, _ = group(times - times.min(initial=0), slot)
    signals[slot[first_of_each(owner[slot], turn)]] |= feedback.FIRST_CLICK
    signals[slot[first_of_each(owner[slot], len(turn) - turn)]] |= feedback.LAST_CLICK
    return signals


def _voters(joined: pa.Table, has_acted: Bools) -> Ints:
    """One bit in 64 for a known user who acted, drawn afresh for each query.

    Across days the bits show roughly how many different people stand behind a document's clicks.
    Six bits that differ from query to query cannot identify or follow anyone.
    """
    user = values(joined["user"]).astype(np.uint64)
    mixed = (user ^ text_keys(joined["query"]).astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
    bits: Ints = (has_acted & (user > 0)).astype(np.uint64) << (mixed >> np.uint64(58))
    return bits


def _first_by_each_user(joined: pa.Table, query: Ints, kind: Ints) -> Bools:
    """One person is one voice: only their first search for a query that day is evidence."""
    user, times = values(joined["user"]), values(joined["timestamp"])
    counted = user == 0
    known = np.flatnonzero(~counted)
    voice, _ = group(query[known], user[known])
    counted[known[first_of_each(voice, times[known] - times.min(initial=0), kind[known])]] = True
    is_counted: Bools = counted
    return is_counted
