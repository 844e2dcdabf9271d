"""Turn the positions on a later page into ranks, whether they restart there or run on.

A position that is not past the page's offset shows that the page restarts. Any other page runs on,
or else it restarts and has lost its first rows. The day's other pages tell which, by a sample of
searches that is the same for any order and partitioning of the rows.
"""

from collections import Counter
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mapwatch.arrays import Ints, distinct, group, items, reduce_by, values, whole
from mapwatch.sources.day import Day
from mapwatch.sources.rejects import Rejects
from mapwatch.sources.rows import MAX_RANK

_SAMPLED_SEARCHES = 200


def sample_later_pages(pages: pa.Table) -> pa.Table:
    """One chunk's part of the sample: the searches with the lowest keys."""
    later = pages.select(["key", "offset", "ranks"]).filter(values(pages["offset"]) > 0)
    return _lowest_keys(later)


def apply_offsets(
    pages: pa.Table, samples: Iterable[pa.Table], day: Day, rejects: Rejects
) -> tuple[pa.Table, Counter[str]]:
    """`pages` must hold every page of its searches. Their `ranks` are positions until now."""
    offset = values(pages["offset"])
    if not offset.any():
        return pages, Counter()
    page, offsets, first, last = _extents(pages, "search_id")
    longest = _longest_restart(_lowest_keys(pa.concat_tables(samples)))
    restarts = (first <= offsets) | (last <= longest)
    lists = whole(pages["ranks"])
    owner, positions = items(lists)
    ranks = values(positions) + (offset * restarts[page])[owner]
    column = pa.ListArray.from_arrays(lists.offsets, ranks)
    pages = pages.drop_columns("ranks").append_column("ranks", column)

    is_deep = np.bincount(owner[ranks > MAX_RANK], minlength=len(pages)) > 0
    counted = is_deep & day.holds(values(pages["timestamp"]))
    rejects.add("impressions", "rank_past_limit", pages, counted)
    tally = {"impressions.rejected.rank_past_limit": int(values(pages["rows"])[counted].sum())}
    return pages.filter(~is_deep) if is_deep.any() else pages, Counter(tally)


def _longest_restart(sample: pa.Table) -> int:
    """The last position of any page that restarts; 0 if most pages as short as that run on."""
    _, offsets, first, last = _extents(sample, "key")
    restarts = first <= offsets
    longest = int(last[restarts].max(initial=0))
    return longest if restarts.sum() >= (last[~restarts] <= longest).sum() else 0


def _extents(pages: pa.Table, search: str) -> tuple[Ints, Ints, Ints, Ints]:
    """Each row's page of its search, and each page's offset and first and last position."""
    offset = values(pages["offset"])
    page, firsts = group(distinct(pages[search])[0], offset)
    owner, positions = items(pages["ranks"])
    first = reduce_by(np.minimum, page[owner], values(positions), len(firsts), MAX_RANK)
    last = reduce_by(np.maximum, page[owner], values(positions), len(firsts), 0)
    return page, offset[firsts], first, last


def _lowest_keys(pages: pa.Table) -> pa.Table:
    keys = np.sort(values(pc.unique(pages["key"])))[:_SAMPLED_SEARCHES]
    return pages.filter(values(pages["key"]) <= keys.max(initial=0))
