"""Bring the pages and clicks of each search together, and keep the searches of one date."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mapwatch.arrays import (
    Bools,
    Ints,
    distinct,
    encode,
    first_of_each,
    group,
    lookup,
    nest,
    reduce_by,
    total,
    values,
    whole,
)
from mapwatch.sources.day import CLICK_REACH, PAGE_REACH, Day
from mapwatch.sources.floods import FLOOD, is_past_limit
from mapwatch.sources.lists import pack_lists, unpack_lists
from mapwatch.sources.refinements import refinement_columns
from mapwatch.sources.rejects import Rejects
from mapwatch.sources.rows import MAX_QUERY_LENGTH, Basis
from mapwatch.sources.text import UNDECODABLE, category_columns

NO_CLICKS = pa.schema(
    {
        "search_id": pa.string(),
        "timestamp": pa.int64(),
        "doc_id": pa.string(),
        "file": pa.uint32(),
        "feedback": pa.uint8(),
    }
).empty_table()
_LONG_AFTER = 2**62


def join_searches(
    pages: pa.Table, clicks: pa.Table, day: Day, rejects: Rejects
) -> tuple[pa.Table, Counter[str]]:
    """One row per search of the day: its attributes, its packed list, and its clicks.

    `rows` counts the impression rows behind each. Both tables must hold every row of the search
    ids that they hold at all.
    """
    tally: Counter[str] = Counter()

    def reject_pages(reason: str, which: Bools) -> None:
        tally[f"impressions.rejected.{reason}"] = int(weight[which].sum())
        rejects.add("impressions", reason, pages, which)

    def reject_clicks(reason: str, places: Ints) -> None:
        tally[f"clicks.rejected.{reason}"] = len(places)
        rejects.add("clicks", reason, clicks, places)

    search, ids = distinct(pages["search_id"])
    times, weight = values(pages["timestamp"]), values(pages["rows"])
    is_today, ours = _pages_of_the_day(search, times, len(ids), day)

    query, queries = encode(pages["query"])
    lead = _leading_pages(pages, ours, search, query, len(ids))
    is_kept, used = is_today.copy(), ours.copy()
    faults = {reason: faulty[query[lead]] for reason, faulty in _query_faults(queries).items()}
    # A list that was never logged is not an empty one, which would score 0.
    has_list = ours & (values(pages["basis"]) != Basis.NO_LIST)
    faults["no_result_list"] = np.bincount(search[has_list], minlength=len(ids)) == 0
    for reason, is_faulty in faults.items():
        is_kept &= ~is_faulty
        reject_pages(reason, used & ~is_kept[search])
        used &= is_kept[search]
    is_blank = values(pc.equal(queries, ""))[query]
    clashes = used & (query != query[lead[search]]) & ~is_blank
    reject_pages("search_id_reused", clashes)
    used &= ~clashes

    number = np.cumsum(is_kept) - 1
    attributes = ["query", "user", "session", "timestamp", "file", *category_columns(pages)]
    searches = pages.select(attributes + refinement_columns(pages)).take(lead[is_kept])
    rows = total(search[used], weight[used], len(ids))[is_kept]
    searches = searches.append_column("rows", pa.array(rows.astype(np.int32)))
    lists = _merge_pages(pages, np.flatnonzero(used), number[search], len(searches), tally)

    clicked, click_times = lookup(clicks["search_id"], ids), values(clicks["timestamp"])
    in_day, known = day.holds(click_times), np.flatnonzero(clicked >= 0)
    tally.update(reject_orphans(clicks, in_day & (clicked < 0), rejects))
    owner, at = clicked[known], click_times[known]
    latest = reduce_by(np.maximum, search[ours], times[ours], len(ids), -_LONG_AFTER)
    in_reach = (at >= times[lead[owner]] - PAGE_REACH) & (at <= latest[owner] + CLICK_REACH)
    belongs = is_today[owner] & (in_day[known] | in_reach)
    reject_clicks("search_set_aside", known[belongs & ~is_kept[owner]])
    taken = known[belongs & is_kept[owner]]
    is_past = is_past_limit(clicks, taken, clicked[taken])
    reject_clicks("clicks_past_limit", taken[is_past])
    taken = taken[~is_past]
    taken = taken[np.argsort(clicked[taken], kind="stable")]
    events = {
        f"click_{name}": whole(clicks[name].take(taken))
        for name in ("doc_id", "timestamp", "feedback", "file")
    }
    columns = {name: table[name] for table in (searches, lists) for name in table.column_names}
    return pa.table(columns | nest(number[clicked[taken]], len(searches), events)), tally


def reject_orphans(clicks: pa.Table, which: Bools, rejects: Rejects) -> Counter[str]:
    """Count the clicks that have no search."""
    rejects.add("clicks", "no_such_search", clicks, which)
    sizes = np.bincount(distinct(clicks["search_id"].filter(which))[0])
    counts = {"clicks.rejected": sizes.sum(), "flooded": sizes[sizes > FLOOD].sum()}
    return Counter({f"{name}.no_such_search": int(count) for name, count in counts.items()})


def _pages_of_the_day(search: Ints, times: Ints, size: int, day: Day) -> tuple[Bools, Bools]:
    """Which searches began on the day, and which pages are theirs.

    Across midnight an id joins only pages that are close in time, as some logs reuse ids daily.
    """
    inside, before = day.holds(times), times < day.start
    first = reduce_by(np.minimum, search[inside], times[inside], size, _LONG_AFTER)
    last = reduce_by(np.maximum, search[inside], times[inside], size, -_LONG_AFTER)
    earlier = reduce_by(np.maximum, search[before], times[before], size, -_LONG_AFTER)
    is_today = (first < _LONG_AFTER) & (first - PAGE_REACH > earlier)
    return is_today, is_today[search] & ~before & (times <= last[search] + PAGE_REACH)


def _leading_pages(pages: pa.Table, ours: Bools, search: Ints, query: Ints, size: int) -> Ints:
    """The page that gives each search its attributes: the earliest, whatever the row order."""
    lead, rows = np.zeros(size, np.int64), np.flatnonzero(ours)
    lead[search[rows]] = rows
    rows = rows[np.bincount(search[rows], minlength=size)[search[rows]] > 1]
    rivals = pages.drop_columns(["doc_ids", "ranks"]).take(rows)
    times = values(rivals["timestamp"])
    preference = (
        values(pc.equal(rivals["query"], "")),
        values(rivals["basis"]),
        times - times.min(initial=0),
        query[rows],
        *(encode(rivals[name])[0] for name in category_columns(pages)),
        *(encode(rivals[name])[0] for name in refinement_columns(pages)),
        values(rivals["user"]),
        values(rivals["session"]),
        values(rivals["file"]).astype(np.int64),
    )
    chosen = rows[first_of_each(search[rows], *preference)]
    lead[search[chosen]] = chosen
    return lead


def _query_faults(queries: pa.Array) -> dict[str, Bools]:
    return {
        "empty_query": values(pc.equal(queries, "")),
        "query_past_limit": values(pc.utf8_length(queries)) > MAX_QUERY_LENGTH,
        "query_not_utf8": values(pc.match_substring(queries, UNDECODABLE)),
    }


def _merge_pages(
    pages: pa.Table, used: Ints, number: Ints, size: int, tally: Counter[str]
) -> pa.Table:
    """One list per search, with one document per rank: the one shown there first."""
    source = np.empty(size, np.int64)
    source[number[used]] = used
    has_several = np.bincount(number[used], minlength=size) > 1
    lists = pages.select(["doc_ids", "ranks"])
    if has_several.any():
        used = used[has_several[number[used]]]
        page, docs, ranks = unpack_lists(pages, used)
        owner = (np.cumsum(has_several) - 1)[number[used]][page]
        slot, chosen = group(owner, ranks)
        if len(chosen) < len(slot):
            tally["results.logged_again"] = len(slot) - len(chosen)
            basis, times = (values(pages[name])[used][page] for name in ("basis", "timestamp"))
            chosen = first_of_each(slot, basis, times - times.min(), encode(docs)[0])
        merged = pack_lists(owner[chosen], int(has_several.sum()), docs.take(chosen), ranks[chosen])
        lists = pa.concat_tables([lists, pa.table(merged)])
        source[has_several] = np.arange(len(pages), len(lists))
    return lists.take(source)
