"""Take equally many searches from each side, for every query and device.

Whatever is then learned from these searches alone treats two equally good rankers alike, and no
shift in the mix of queries or devices can show as a change. Segments are not matched unasked: one
may be the ranker's own doing, such as its version, and each would leave fewer searches to compare.
"""

from collections.abc import Collection

import numpy as np
import pyarrow as pa

from mapwatch.arrays import (
    Bools,
    Floats,
    Ints,
    decode,
    distinct,
    encode,
    group,
    items,
    nest,
    place_in_group,
    ratio,
    total,
    values,
)
from mapwatch.changes.panel import lists_down_to, pool_panels, scramble
from mapwatch.sources.text import category_columns, segment_column

# Matching on a segment too costs rare queries their partners, so it waits for a shift this large.
_SHIFT_IN_MIX = 0.03
# A device is new if it has this share of the searches, and had under a fifth of that before.
_NOTICEABLE, _GROWTH = 0.01, 5
_TOP, _FEW, _ALIKE = 5, 4, 0.96


def balance(before: pa.Table, after: pa.Table, adjust_for: Collection[str] = ()) -> pa.Table:
    """The chosen rows of two panels as one table of searches, with a column `is_after`."""
    both = pool_panels([before, after])
    is_after = np.arange(len(both)) >= len(before)
    codes = {name: encode(both[name]) for name in ("query", *category_columns(both))}
    codes["device"] = _link_new_devices(*codes["device"], is_after)
    asked = [codes[name][0] for name in map(segment_column, adjust_for) if name in codes]
    shifted = [code for code in asked if _shift(code, is_after) > _SHIFT_IN_MIX]
    stratum, firsts = group(codes["query"][0], codes["device"][0], *shifted)
    slot = 2 * stratum + is_after
    fewer = np.bincount(slot, minlength=2 * len(firsts)).reshape(-1, 2).min(axis=1)
    rows = np.flatnonzero(place_in_group(slot) < fewer[stratum])

    chosen, reach = both.take(rows), values(both["reach"])
    lists = {name: chosen[name] for name in ("doc_ids", "ranks", "feedback")}
    if len(rows) and reach.min() < reach.max():
        lists = lists_down_to(chosen, int(reach.min()))
    owner, docs = items(lists["doc_ids"])
    present = {name: _compact(code[rows], texts) for name, (code, texts) in codes.items()}
    return pa.table(
        {
            **present,
            **lists,
            **nest(owner, len(rows), {"doc_ids": decode(*encode(docs))}),
            "band": chosen["band"],
            "weight": chosen["weight"],
            "is_after": is_after[rows],
            # A panel row is one person's one search.
            "searches": np.ones(len(rows), np.int32),
            "counted": np.ones(len(rows), bool),
            "voters": np.zeros(len(rows), np.uint64),
            "depth": np.zeros(len(rows), np.int16),
        }
    )


def is_same_ranker(one: pa.Table, other: pa.Table) -> bool:
    """Whether two searches of a query agree as often across the panels as within them.

    Only then can the panels make up one side. A blend of two rankers spreads its evidence thinner
    than either, and would look worse than both.
    """
    one, other = (_first_few(panel.select(["query", "doc_ids", "ranks"])) for panel in (one, other))
    both = pa.concat_tables([one, other])
    side, (query, queries) = np.arange(len(both)) >= len(one), distinct(both["query"])
    searches = np.array([np.bincount(query[s], minlength=len(queries)) for s in (~side, side)])
    owner, docs = items(both["doc_ids"])
    rank = values(items(both["ranks"])[1])
    top = (rank <= _TOP) & (searches.min(axis=0) >= 2)[query[owner]]
    if not top.any():
        return False
    owner = owner[top]
    result, firsts = group(query[owner], rank[top], distinct(docs.filter(top))[0])
    shown = np.array([total(result, s, len(firsts)) for s in (~side[owner], side[owner])])
    out_of = searches[:, query[owner[firsts]]]
    within = (shown * (shown - 1) / (out_of * (out_of - 1))).sum(axis=1).max()
    return bool((shown / out_of).prod(axis=0).sum() >= _ALIKE * within)


def _first_few(panel: pa.Table) -> pa.Table:
    return panel.filter(place_in_group(distinct(panel["query"])[0]) < _FEW)


def _link_new_devices(device: Ints, names: pa.Array, is_after: Bools) -> tuple[Ints, pa.Array]:
    """Give a new device partners from those that lost traffic: it may be one of them, renamed.

    Of several new ones, nothing tells which was which, so they are compared as one.
    """
    before, after = mixes(device, is_after)
    is_new = (after >= _NOTICEABLE) & (after > _GROWTH * before)
    lost = (before - after).clip(min=0)
    if not (is_new.any() and lost.any()):
        return device, names
    moved = ratio(lost, before) * (after - before)[is_new].sum() / lost.sum()
    is_partner = ~is_after & (scramble(np.arange(len(device))) < moved[device] * 2**31)
    first, texts = int(is_new.argmax()), names.to_pylist()
    texts[first] = "+".join(names.filter(is_new).to_pylist())
    return np.where(is_new[device] | is_partner, first, device), pa.array(texts)


def mixes(code: Ints, is_after: Bools) -> list[Floats]:
    """Each value's share of the earlier side, and of the later."""
    counts = [np.bincount(code, side) for side in (~is_after, is_after)]
    return [count / max(count.sum(), 1) for count in counts]


def _shift(code: Ints, is_after: Bools) -> float:
    """The share of traffic that would have to move for both sides to have one mix."""
    before, after = mixes(code, is_after)
    return float(np.abs(after - before).sum() / 2)


def _compact(code: Ints, texts: pa.Array) -> pa.Array:
    used, number = np.unique(code, return_inverse=True)
    return decode(number, texts.take(used))
