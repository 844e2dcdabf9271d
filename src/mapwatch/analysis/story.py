"""One query on two days. Both are judged by the later day's labels, so only the lists differ."""

import datetime as dt
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mapwatch.analysis.day import Day, distinct_lists
from mapwatch.analysis.scored import Scored
from mapwatch.arrays import values
from mapwatch.measures.ranking import ap
from mapwatch.sources.text import UNKNOWN, segment_column

# The values that a search may have, for `device` or a segment.
Limits = Mapping[str, Collection[str]]
_LONGEST = 30  # Of a list that is scored whole, so many ranks are told, and any relevant below.


@dataclass(frozen=True)
class Label:
    doc_id: str
    relevant: bool | None
    source: str | None
    grade: float | None
    p_relevant: float | None
    impressions: int | None
    clicks: int | None

    @property
    def word(self) -> str:
        return {True: "relevant", False: "not relevant", None: "unjudged"}[self.relevant]

    @property
    def evidence(self) -> str:
        parts = [] if self.grade is None else [f"grade {self.grade:g}"]
        if self.p_relevant is not None:
            parts.append(f"clicked {self.clicks:,} of {self.impressions:,}")
            parts.append(f"p {self.p_relevant:.2f}")
        return ", ".join(parts) or "no evidence"


@dataclass(frozen=True)
class Result:
    rank: int
    label: Label
    hits: int | None  # Relevant results down to this one, if it adds to AP.


@dataclass(frozen=True)
class Side:
    """A day's searches for the query, and the list that most of them saw."""

    date: dt.date
    searches: int
    ap: float | None  # Over all the searches. None if the query has no label to score it by.
    lists: int
    list_searches: int
    list_ap: float
    denominator: int
    results: list[Result]
    ranks: dict[str, int]  # Of every document in that list, past the cut-off too.
    missed: list[Label]  # Relevant, and not among the results.

    @property
    def working(self) -> str:
        """The list's AP, as a sum that can be checked by hand."""
        terms = [f"{result.hits}/{result.rank}" for result in self.results if result.hits]
        if not terms:
            return "AP = 0: no relevant result is shown"
        return f"AP = ({' + '.join(terms)}) / {self.denominator} = {self.list_ap:.3f}"

    def move(self, result: Result) -> int | None:
        """How many places higher another day's result stands than here; None if it is not here."""
        rank = self.ranks.get(result.label.doc_id)
        return None if rank is None else rank - result.rank


@dataclass(frozen=True)
class Story:
    query: str
    before: Side | None
    after: Side | None

    @property
    def loss(self) -> float:
        if self.before and self.after and self.before.ap is not None and self.after.ap is not None:
            return self.before.ap - self.after.ap
        return 0.0

    @property
    def concern(self) -> float:
        """Of two equal losses, the busier query's matters more."""
        fewest = min(side.searches if side else 0 for side in (self.before, self.after))
        return self.loss * float(np.log1p(fewest))


class Stories:
    """Reads a few queries' lists and labels at once."""

    def __init__(self, day: Day, baseline: dt.date | None, queries: Collection[str]) -> None:
        self._day, self._baseline, self._labels = day, baseline, day.labels_of(queries)
        dates = filter(None, (baseline, day.date))
        self.lists = {date: Day(day.reader, date).lists_of(queries) for date in dates}

    def of(self, query: str, limits: Limits, earlier: Limits | None = None) -> Story:
        """`earlier` are the baseline's limits, where they differ."""
        earlier = limits if earlier is None else earlier
        before = self._side(self._baseline, query, earlier) if self._baseline else None
        return Story(query, before, self._side(self._day.date, query, limits))

    def _side(self, date: dt.date, query: str, limits: Limits) -> Side | None:
        searches = self.lists[date].filter(pc.equal(self.lists[date]["query"], query))
        for name, allowed in limits.items():
            if (column := segment_column(name)) in searches.column_names:
                searches = searches.filter(pc.is_in(searches[column], pa.array(allowed)))
            elif UNKNOWN not in allowed:
                return None
        if not searches:
            return None
        lists = distinct_lists(searches)
        labels = self._labels.filter(pc.equal(self._labels["query"], query))
        return _tell(date, Scored(lists, labels, self._day.settings))


def _tell(date: dt.date, scored: Scored) -> Side:
    ranked, lists, pairs = scored.ranked, scored.lists, scored.pairs
    docs = pairs.docs.take(pairs.doc)
    rows = scored.rows.drop_columns(["query", "doc_id"]).append_column("doc_id", docs)

    def label(pair: int) -> Label:
        return Label(**rows.slice(pair, 1).to_pylist()[0])

    counts = (ranked.owner == 0) & ranked.is_relevant & ranked.in_top
    hits = dict(zip(ranked.pair[counts].tolist(), ranked.relevant_above[counts] + 1, strict=True))
    first = lists.owner == 0
    ranks = dict(zip(lists.pair[first].tolist(), lists.rank[first].tolist(), strict=True))
    missed = sorted({*np.flatnonzero(scored.judgments.is_relevant).tolist()} - hits.keys())
    shown, scores = values(rows["impressions"], 0), ap(ranked)
    mean = float(scored.by_query(scores, np.ones(len(scores), bool))[0])
    return Side(
        date=date,
        searches=int(scored.weight.sum()),
        ap=mean if scored.is_scored[0] else None,
        lists=len(scores),
        list_searches=int(scored.weight[0]),
        list_ap=float(scores[0]),
        denominator=int(ranked.ap_denominator[0]),
        results=[
            Result(rank, label(pair), int(hits[pair]) if pair in hits else None)
            for pair, rank in ranks.items()
            if rank <= (scored.k or _LONGEST) or pair in hits
        ],
        ranks={docs[pair].as_py(): rank for pair, rank in ranks.items()},
        missed=[label(pair) for pair in sorted(missed, key=lambda pair: -shown[pair])],
    )
