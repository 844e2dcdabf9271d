"""A day's click evidence: how often each result met each fate.

It holds counts and nothing of the click model, so a later night can fit any model to it:

    query, doc_id, device   dictionary-encoded; rows are sorted by query and document
    rank                    where the result was shown
    above                   higher on the page: 0 no click, 1 only quick returns, 2 a click
    feedback                what the user did with the result
    counted                 whether these impressions may serve as evidence
    impressions             how many there were
    voters                  a bit for each known user who acted on the result; 0 if none is known
"""

import numpy as np
import pyarrow as pa

from mapwatch.arrays import (
    count_before,
    decode,
    distinct,
    group,
    items,
    reduce_by,
    total,
    values,
    whole,
)
from mapwatch.sources import feedback


def summarize_clicks(searches: pa.Table) -> pa.Table:
    """The evidence in a table of searches."""
    owner, shown = items(searches["doc_ids"])
    doc, docs = distinct(shown)
    query, queries = distinct(searches["query"])
    device, devices = distinct(searches["device"])
    rank, signals = (values(whole(searches[name]).flatten()) for name in ("ranks", "feedback"))
    is_click = feedback.has(signals, feedback.CLICKED)
    stayed = is_click & ~feedback.is_quick_return(signals)
    above = (count_before(is_click, owner) > 0).astype(np.int8) + (count_before(stayed, owner) > 0)
    query, device, counted = query[owner], device[owner], values(searches["counted"])[owner]

    acted = np.flatnonzero(signals)
    voters = values(searches["voters"])[owner[acted]]
    is_known = np.zeros(len(owner), bool)
    is_known[acted] = voters > 0

    cell, first = group(query, doc, device, rank, above, signals, counted, is_known)
    impressions = total(cell, values(searches["searches"])[owner], len(first))
    return pa.table(
        {
            "query": decode(query[first], queries),
            "doc_id": decode(doc[first], docs),
            "device": decode(device[first], devices),
            "rank": rank[first],
            "above": above[first],
            "feedback": signals[first],
            "counted": counted[first],
            "impressions": impressions.astype(np.int32),
            "voters": reduce_by(np.bitwise_or, cell[acted], voters, len(first), 0),
        }
    )
