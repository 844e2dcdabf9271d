"""Some clients send a refined search under the id of the one before it. Each is a search."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mapwatch.arrays import Ints, distinct, encode, first_of_each, group, lookup, total, values
from mapwatch.sources.lists import unpack_lists
from mapwatch.sources.refinements import RELEVANCE, refinement_columns
from mapwatch.sources.rows import Basis


def split_reused_ids(pages: pa.Table, clicks: pa.Table) -> tuple[pa.Table, pa.Table]:
    """Give a new id to each later query of an id, and to the events that name that query."""
    records = pages.select(["search_id", "query", "timestamp", "basis"])
    records = records.filter((pc.field("basis") != Basis.EVENT) & (pc.field("query") != ""))
    if not records:
        return pages, clicks
    search, query = distinct(records["search_id"])[0], encode(records["query"])[0]
    first = first_of_each(search, encode(records["timestamp"])[0], query)
    later = pc.unique(_with_query(records.filter(query != query[first][search])))

    def renamed(rows: pa.Table) -> pa.Table:
        if "query" not in rows.column_names:
            return rows
        ids = _with_query(rows)
        ids = pc.if_else(values(pc.is_in(ids, later)), ids, rows["search_id"])
        return rows.drop_columns("search_id").append_column("search_id", ids)

    return renamed(pages), renamed(clicks)


def _with_query(rows: pa.Table) -> pa.ChunkedArray:
    return pc.binary_join_element_wise(rows["search_id"], rows["query"], "\n")


def split_refined(pages: pa.Table, clicks: pa.Table) -> tuple[pa.Table, pa.Table]:
    """Give a new id to each sort and filter under one id.

    A list opens with its top result. A page or click belongs to the list that was opened last.
    """
    if not (names := refinement_columns(pages)):
        return pages, clicks
    for name in names:  # Pages from a file without the column have nulls.
        pages = pages.drop_columns(name).append_column(name, pc.fill_null(pages[name], ""))
    search, ids = distinct(pages["search_id"])
    spellings = (pc.if_else(pc.equal(pages[n], RELEVANCE), "", pages[n]) for n in names)
    view, _ = group(*(encode(column)[0] for column in spellings))

    def of_several_views(rows: Ints) -> Ints:
        views = np.bincount(search[rows][group(search[rows], view[rows])[1]], minlength=len(ids))
        return rows[views[search[rows]] > 1]

    rows = of_several_views(np.flatnonzero(values(pages["basis"]) != Basis.EVENT))
    if len(rows):
        page, _, ranks = unpack_lists(pages, rows)
        is_empty = np.bincount(page, minlength=len(rows)) == 0
        rows = of_several_views(rows[is_empty | (total(page, ranks == 1, len(rows)) > 0)])
    if not len(rows):
        return pages, clicks
    times = values(pages["timestamp"])
    opened = rows[np.lexsort((-view[rows], times[rows], search[rows]))]
    moments = np.unique(times[opened])

    def in_turn(owner: Ints, at: Ints) -> Ints:
        return owner.astype(np.int64) * (len(moments) + 1) + np.searchsorted(moments, at, "right")

    def renamed(table: pa.Table, own_view: Ints | None = None) -> pa.Table:
        owner = lookup(table["search_id"], ids)
        first = np.searchsorted(search[opened], owner).clip(max=len(opened) - 1)
        turns = in_turn(search[opened], times[opened]), in_turn(owner, values(table["timestamp"]))
        latest = opened[np.maximum(np.searchsorted(*turns, "right") - 1, first)]
        number = view[latest]
        if own_view is not None:
            number[opened] = own_view[opened]
        suffix = pa.array(number).cast(pa.string())
        new = pc.binary_join_element_wise(table["search_id"], suffix, "\n")
        new = pc.if_else(search[opened[first]] == owner, new, table["search_id"])
        return table.drop_columns("search_id").append_column("search_id", new)

    return renamed(pages, view), renamed(clicks)
