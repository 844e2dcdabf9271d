"""Match the searches of two sides by query and device, and give both sides equal weight.

Whatever is then learned from these searches alone treats two equally good rankers alike, and no
shift in the mix of queries or devices can show as a change. Segments are not matched unasked: one
may be the ranker's own doing, such as its version, and each would leave fewer searches to compare.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mapwatch.arrays import (
    Bools,
    Floats,
    Ints,
    distinct,
    encode,
    find,
    group,
    items,
    lookup,
    place_in_group,
    ratio,
    total,
    values,
    whole,
)
from mapwatch.changes.panel import pool_panels, scramble
from mapwatch.changes.poststratification import Queries, weigh_devices, weigh_queries
from mapwatch.sources.text import category_columns, segment_column

# Matching on a segment too costs rare queries their partners, so it waits for a shift this large.
_SHIFT_IN_MIX = 0.03
# A device is new if it has this share of the searches, and had under a fifth of that before.
_NOTICEABLE, _GROWTH = 0.01, 5
# A side's nearest days count whole. Further ones top up a query and device to a few searches.
_WHOLE_DAYS, _ENOUGH = 3, 12
_HEIGHTS = np.array([0.05, 0.15, 0.25, 0.32, 0.38, 0.46, 0.56, 0.8])
HEIGHT_CLASSES = len(_HEIGHTS) + 1
DECAY = 0.75  # Of a baseline day's weight, for each day further back: its stock differs more.
_DECAY_FROM_A_LAUNCH = 0.3  # On both sides. What moved on the days in between is not its doing.


class Coded(NamedTuple):
    codes: Ints
    names: pa.Array


class Results(NamedTuple):
    """An entry for each shown result, search by search and in rank order."""

    search: Ints
    pair: Ints
    rank: Ints
    feedback: Ints


class Pairs(NamedTuple):
    """Of query and document, sorted by both."""

    query: Ints
    doc: Ints
    docs: pa.Array


@dataclass(frozen=True)
class Matched:
    """The arrays have an entry for each search. A stratum is a query on a device."""

    query: Ints
    stratum: Ints
    is_after: Bools
    day: Ints  # Its place among the panels of both sides.
    stands_for: Floats
    nearness: Floats  # How much its list counts. Its clicks count in full.
    for_device: Floats  # What makes up for the searches on its device that found no partner.
    categories: Mapping[str, Coded]
    results: Results
    queries: Queries
    pairs: Pairs
    is_launch: bool

    def where(self, kept: Bools) -> Matched:
        """Some of the searches. Queries and pairs keep their numbers."""
        shown = kept[self.results.search]
        search, *rest = (column[shown] for column in self.results)
        return Matched(
            self.query[kept],
            group(self.stratum[kept])[0],
            self.is_after[kept],
            self.day[kept],
            self.stands_for[kept],
            self.nearness[kept],
            self.for_device[kept],
            {name: Coded(codes[kept], names) for name, (codes, names) in self.categories.items()},
            Results((np.cumsum(kept) - 1)[search], *rest),
            self.queries,
            self.pairs,
            self.is_launch,
        )

    @cached_property
    def half(self) -> Ints:
        """Each search's stratum and side, as one number."""
        return 2 * self.stratum + self.is_after

    @cached_property
    def side(self) -> Ints:
        """Of each result: 0 for before and 1 for after."""
        return self.is_after[self.results.search].astype(np.int8)

    @cached_property
    def weight(self) -> Floats:
        """Both halves of a stratum weigh the harmonic mean of their effective sample sizes."""
        share = self.stands_for / np.bincount(self.half, self.stands_for)[self.half]
        size = 2 / np.bincount(self.stratum, share**2)
        weight: Floats = share * size[self.stratum]
        return weight

    @cached_property
    def evidence(self) -> Floats:
        """Each result's weight."""
        return self.weight[self.results.search]

    @cached_property
    def searches(self) -> Floats:
        """Each query's weight on one side."""
        return total(self.query, self.weight, len(self.queries.band)) / 2

    @cached_property
    def is_paired(self) -> Bools:
        """Equally many searches from both halves of every stratum, drawn by their weights."""
        luck = (scramble(np.arange(len(self.query))) + 1) / 2**31
        order = np.argsort(-np.log(luck) / (self.stands_for * self.nearness), kind="stable")
        fewer = np.bincount(self.half).reshape(-1, 2).min(axis=1)
        is_paired = np.empty(len(order), bool)
        is_paired[order] = place_in_group(self.half[order]) < fewer[self.stratum[order]]
        return is_paired

    def by_pair(self, terms: Floats | Bools | float) -> Floats:
        """The weighted sum of a term of the results."""
        return total(self.results.pair, terms * self.evidence, len(self.pairs.query))

    @cached_property
    def heights(self) -> Floats:
        """How high and how often each pair is shown: its mean discount, in a row for each side."""
        place = self.side * np.int64(len(self.pairs.query)) + self.results.pair
        sums = total(place, discount(self.results.rank) * self.evidence, 2 * len(self.pairs.query))
        heights: Floats = sums.reshape(2, -1) / self.searches[self.pairs.query].clip(min=1)
        return heights

    def grade_of_pairs(self, grades: pa.Table) -> Floats:
        """NaN where there is none."""
        query, width = lookup(grades["query"], self.queries.text), np.int64(len(self.pairs.docs))
        doc = lookup(grades["doc_id"], self.pairs.docs)
        pair = find(self.pairs.query * width + self.pairs.doc, query * width + doc)
        is_shown = (query >= 0) & (doc >= 0) & (pair >= 0)
        grade = np.full(len(self.pairs.query), np.nan)
        grade[pair[is_shown]] = values(grades["grade"])[is_shown]
        return grade


def discount(rank: Ints) -> Floats:
    """Roughly how much a result at this rank weighs in AP. Rank 0 is for one that is not shown."""
    weight: Floats = np.r_[0, 1 / np.log2(np.arange(rank.max(initial=0)) + 2)][rank]
    return weight


def height_class(height: Floats) -> Ints:
    """From 0, for hardly shown, to the top rank."""
    return np.digitize(height, _HEIGHTS)


def match(
    before: Sequence[pa.Table],
    after: Sequence[pa.Table],
    k: int | None,
    adjust_for: Collection[str] = (),
    *,
    is_launch: bool = False,
) -> Matched | None:
    """Each side has the panels of one or more days, the latest first. `is_launch` says that the
    later side began with one, so that the lists to compare are those nearest to it.
    """
    panels = [*before, *after]
    both = pool_panels(panels)
    day = np.repeat(np.arange(len(panels)), [len(panel) for panel in panels])
    is_after = day >= len(before)
    query, texts = encode(both["query"])
    coded = {name: Coded(*encode(both[name])) for name in category_columns(both)}
    coded["device"] = _link_new_devices(coded["device"], is_after)
    asked = [coded[name].codes for name in map(segment_column, adjust_for) if name in coded]
    shifted = [codes for codes in asked if _shift(codes, is_after) > _SHIFT_IN_MIX]
    stratum, strata = group(query, coded["device"].codes, *shifted)

    half = 2 * stratum + is_after
    has_partner = np.bincount(half, minlength=2 * len(strata)).reshape(-1, 2).min(axis=1) > 0
    is_needed = (day - is_after * len(before) < _WHOLE_DAYS) | (place_in_group(half) < _ENOUGH)
    nearness = DECAY ** (day * ~is_after)
    if is_launch:
        is_needed[:] = True
        nearness = _DECAY_FROM_A_LAUNCH ** np.where(is_after, len(panels) - 1 - day, day)
    if not len(rows := np.flatnonzero(has_partner[stratum] & is_needed)):
        return None
    kept, number = np.unique(query[rows], return_inverse=True)

    chosen = both.select(["doc_ids", "ranks", "feedback"]).take(rows)
    search, shown = items(chosen["doc_ids"])
    rank, feedback = (values(whole(chosen[name]).flatten()) for name in ("ranks", "feedback"))
    near = rank <= min(values(both["reach"]).min(), k or np.inf)
    search, (doc, docs) = search[near], distinct(shown if near.all() else shown.filter(near))
    pair, pairs = group(number[search], doc)
    later = both.select(["band", "weight", "stands_for"]).filter(is_after)
    stands_for, device = values(both["stands_for"]), coded["device"].codes
    partners = np.bincount(query, ~is_after)[kept]
    return Matched(
        number,
        group(stratum[rows])[0],
        is_after[rows],
        day[rows],
        stands_for[rows],
        nearness[rows],
        weigh_devices(query, device, stands_for * is_after, has_partner[stratum])[rows],
        {name: Coded(codes[rows], names) for name, (codes, names) in coded.items()},
        Results(search, pair, rank[near], feedback[near]),
        weigh_queries(later, query[is_after], day[is_after], texts, kept, partners),
        Pairs(number[search[pairs]], doc[pairs], docs),
        is_launch,
    )


def _link_new_devices(devices: Coded, is_after: Bools) -> Coded:
    """Give a new device partners from those that lost traffic: it may be one of them, renamed.

    Of several new ones, nothing tells which was which, so they are compared as one.
    """
    device, names = devices
    before, after = mixes(device, is_after)
    is_new = (after >= _NOTICEABLE) & (after > _GROWTH * before)
    lost = (before - after).clip(min=0)
    if not (is_new.any() and lost.any()):
        return devices
    moved = ratio(lost, before) * (after - before)[is_new].sum() / lost.sum()
    is_partner = ~is_after & (scramble(np.arange(len(device))) < moved[device] * 2**31)
    first, texts = int(is_new.argmax()), names.to_pylist()
    texts[first] = "+".join(names.filter(is_new).to_pylist())
    return Coded(np.where(is_new[device] | is_partner, first, device), pa.array(texts))


def mixes(code: Ints, is_after: Bools) -> list[Floats]:
    """Each value's share of the earlier side, and of the later."""
    counts = [np.bincount(code, side) for side in (~is_after, is_after)]
    return [count / max(count.sum(), 1) for count in counts]


def _shift(code: Ints, is_after: Bools) -> float:
    """The share of traffic that would have to move for both sides to have one mix."""
    before, after = mixes(code, is_after)
    return float(np.abs(after - before).sum() / 2)
