"""Ranking measures. Each is one function over the judged results of many lists at once."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mapwatch.arrays import Bools, Floats, Ints, count_before, offsets, ratio, total


@dataclass(frozen=True)
class Judgments:
    """One entry for each pair of query and document, with the pairs of a query side by side."""

    query: Ints
    is_judged: Bools
    is_relevant: Bools
    gain: Floats
    queries: int

    @cached_property
    def relevant_count(self) -> Floats:
        return total(self.query, self.is_relevant, self.queries)

    @cached_property
    def nonrelevant_count(self) -> Floats:
        return total(self.query, self.is_judged & ~self.is_relevant, self.queries)

    @cached_property
    def _ideal_lists(self) -> tuple[Ints, Ints, Floats]:
        gaining = np.flatnonzero(self.is_judged & (self.gain > 0))
        best = gaining[np.lexsort((-self.gain[gaining], self.query[gaining]))]
        query = self.query[best]
        rank = np.arange(1, len(best) + 1) - offsets(query, self.queries)[query]
        return query, rank, self.gain[best] / np.log2(rank + 1)

    def ideal_dcg(self, cutoff: float) -> Floats:
        query, rank, discounted_gain = self._ideal_lists
        return total(query, discounted_gain * (rank <= cutoff), self.queries)


@dataclass(frozen=True)
class Lists:
    """Ranked lists. `query` and `depth` (the last rank) have one entry for each list.

    The others have one for each shown result, list by list and in rank order. `pair` is the
    result's place in the judgments. A document appears once in a list; ranks may have gaps.
    """

    query: Ints
    depth: Ints
    owner: Ints
    rank: Ints
    pair: Ints

    def top(self, k: int | None) -> Lists:
        near = self.rank <= (k or np.inf)
        return Lists(self.query, self.depth, self.owner[near], self.rank[near], self.pair[near])

    def where(self, kept: Bools) -> Lists:
        slots, number = kept[self.owner], np.cumsum(kept) - 1
        owner = number[self.owner[slots]]
        return Lists(self.query[kept], self.depth[kept], owner, self.rank[slots], self.pair[slots])


class Ranked:
    """Lists joined to judgments: the judged results alone, and each list's totals."""

    def __init__(self, lists: Lists, judgments: Judgments, k: int | None, capped: bool) -> None:
        self.lists, self.judgments, self.capped = lists, judgments, capped
        judged = np.flatnonzero(judgments.is_judged[lists.pair])
        self.owner, self.pair = lists.owner[judged], lists.pair[judged]
        self.rank = lists.rank[judged].astype(np.float64)
        self.is_relevant = judgments.is_relevant[self.pair]
        self.relevant_above = count_before(self.is_relevant, self.owner)
        self.nonrelevant_above = count_before(~self.is_relevant, self.owner)
        self.relevant_count = judgments.relevant_count[lists.query]
        self._cut(k)

    def _cut(self, k: int | None) -> None:
        self.k, self.cutoff = k, np.inf if k is None else k
        self.in_top = self.rank <= self.cutoff
        self.hits = self.sum(self.is_relevant & self.in_top)
        self.ap_denominator = self.relevant_count.clip(max=self.cutoff if self.capped else np.inf)

    def at(self, k: int | None) -> Ranked:
        """The same lists at another cut-off, without joining them again."""
        other = copy(self)
        other._cut(k)
        return other

    def sum(self, terms: Floats | Bools) -> Floats:
        return total(self.owner, terms, len(self.lists.query))

    def average_precision(self, rank: Floats | Ints) -> Floats:
        is_hit = self.is_relevant & (rank <= self.cutoff)
        return ratio(self.sum((self.relevant_above + 1) / rank * is_hit), self.ap_denominator)


def ap(r: Ranked) -> Floats:
    """Average Precision at k: precision at each relevant rank, over the query's relevant labels."""
    return r.average_precision(r.rank)


def precision(r: Ranked) -> Floats:
    """P@k: relevant results in the top k, over k (over the list's length when k is null)."""
    return ratio(r.hits, r.lists.depth) if r.k is None else r.hits / r.k


def recall(r: Ranked) -> Floats:
    """Recall@k: the share of the query's relevant documents that are in the top k."""
    return ratio(r.hits, r.relevant_count)


def reciprocal_rank(r: Ranked) -> Floats:
    """One over the rank of the first relevant result in the whole list, or 0."""
    return r.sum((r.is_relevant & (r.relevant_above == 0)) / r.rank)


def ndcg(r: Ranked) -> Floats:
    """nDCG@k, with the grade as gain and log2(rank + 1) as discount."""
    gain = r.judgments.gain[r.pair].clip(min=0) * r.in_top
    ideal = r.judgments.ideal_dcg(r.cutoff)[r.lists.query]
    return ratio(r.sum(gain / np.log2(r.rank + 1)), ideal)


def bpref(r: Ranked) -> Floats:
    """bpref of the whole list: how seldom a non-relevant result is above a relevant one."""
    most = np.minimum(r.relevant_count, r.judgments.nonrelevant_count[r.lists.query])[r.owner]
    penalty = ratio(np.minimum(r.nonrelevant_above, most), most)
    return ratio(r.sum((1 - penalty) * r.is_relevant), r.relevant_count)


def judged(r: Ranked) -> Floats:
    """Judged@k: the share of the documents shown in the top k that have a label."""
    shown = total(r.lists.owner, r.lists.rank <= r.cutoff, len(r.lists.query))
    return ratio(r.sum(r.in_top), shown)


def ap_judged(r: Ranked) -> Floats:
    """AP at k over judged results only: the unjudged are taken out and the rest move up."""
    return r.average_precision(r.relevant_above + r.nonrelevant_above + 1)


# A function's name is its column, and its docstring is the column's comment.
MEASURES: dict[str, Callable[[Ranked], Floats]] = {
    function.__name__: function
    for function in (ap, precision, recall, reciprocal_rank, ndcg, bpref, judged, ap_judged)
}


def score_lists(
    lists: Lists, judgments: Judgments, k: int | None, *, capped: bool = False
) -> dict[str, Floats]:
    """Every measure of every list."""
    ranked = Ranked(lists, judgments, k, capped)
    return {name: measure(ranked) for name, measure in MEASURES.items()}
