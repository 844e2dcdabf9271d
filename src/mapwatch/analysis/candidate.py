"""Another ranker's run beside the live ranker, on a day's labels.

Each query is scored on the labels as they are, and in the best and the worst case for its unjudged
results. There is a verdict only where the three agree.
"""

import datetime as dt
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from itertools import chain
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mapwatch.analysis import runs
from mapwatch.analysis.day import LISTS, Day, distinct_lists
from mapwatch.analysis.doubt import Doubt
from mapwatch.analysis.scored import Scored, labels_for
from mapwatch.arrays import lookup, values
from mapwatch.errors import InputError, quoted
from mapwatch.measures.ranking import ap, ap_judged, judged
from mapwatch.offline.paired import holm, paired_test
from mapwatch.offline.readers import Source, read_run
from mapwatch.segments.frequency import BANDS
from mapwatch.sources.grade_scale import UNSET, Scale
from mapwatch.sources.text import ALL

Verdict = Literal["better", "worse", "same", "too_few_labels", "too_little_data"]

_LEVEL = 0.05
_FEWEST_QUERIES = 10
_CASES = ("change", "best_case", "worst_case")


@dataclass(frozen=True)
class Band:
    """Means over the queries of a frequency band. Changes are relative to the live MAP."""

    frequency: str
    queries: int
    live_ap: float
    candidate_ap: float
    live_judged: float
    candidate_judged: float
    live_ap_judged: float
    candidate_ap_judged: float
    change: float | None
    change_low: float | None
    change_high: float | None
    worst_case: float | None
    best_case: float | None
    wins: int
    ties: int
    losses: int
    verdict: Verdict


@dataclass(frozen=True)
class Trial:
    name: str
    date: dt.date
    k: int | None
    bands: list[Band]  # The last is `all`.
    by_query: pa.Table
    to_judge: pa.Table  # query, doc_id and weight, the weightiest first.
    notes: list[str]

    @property
    def verdict(self) -> Verdict:
        return self.bands[-1].verdict

    def to_arrow(self) -> pa.Table:
        """A row for each frequency band."""
        return pa.Table.from_pylist(list(map(asdict, self.bands)))


def try_candidate(
    day: Day,
    source: Source,
    *,
    labels: str = "merged",
    topics: runs.PathLike | None = None,
    grades: runs.PathLike | None = None,
    grade_words: Mapping[str, float | None] = {},
    scale: Scale = UNSET,
    complete: bool = False,
) -> Trial:
    """`grades` is a filled-in sheet. With `complete`, a scored query that the run lacks gets 0."""
    day.require(labels)
    run = read_run(source, "candidate")
    readings = runs.readings_of(run, topics)
    known = day.labels(only=None if complete else pa.array(chain.from_iterable(readings)))
    if grades:
        known = runs.with_grades(known, grades, grade_words, runs.guard_of(day, scale))
    theirs = runs.lists_of(run, readings, known)
    wanted = pc.unique((known if complete else theirs)["query"])
    parts = [_compare(live, theirs, known, day, labels) for live in day.lists(wanted)]
    by_query = pa.concat_tables(part[0] for part in parts) if parts else None
    shared = (
        int((lookup(by_query["query"], pc.unique(theirs["query"])) >= 0).sum()) if by_query else 0
    )
    if by_query is None or not shared:
        raise InputError(
            f"None of the topics of {run.name} is a query that was scored on {day.date}. It has "
            f"{quoted(run.topics[:3])}. Name a topic by its query, with %20 for a space, or give "
            "--topics."
        )
    scored = day.reader.table(
        "query_ap", f"{day.on} AND label_source = '{labels}'", "DISTINCT query, frequency"
    )
    # A query that only the sheet's grades can score has no published band. It counts under `all`.
    place = lookup(by_query["query"], scored["query"].combine_chunks())
    frequency = scored["frequency"].take(pa.array(place, mask=place < 0))
    by_query = by_query.add_column(1, "frequency", frequency).sort_by("query")
    to_judge = pa.concat_tables(part[1] for part in parts).sort_by(
        [("weight", "descending"), ("query", "ascending"), ("doc_id", "ascending")]
    )
    bands = list(_bands(by_query, day.settings["alerts"]["min_effect"]))

    notes = []
    if unscored := len(theirs) - shared:
        notes.append(f"Left out {unscored:,} of the run's topics: not scored on {day.date}.")
    if lacking := len(scored) - int((place >= 0).sum()):
        notes.append(f"Left out {lacking:,} scored queries that the run lacks; --complete gives 0.")
    if not bands[-1].candidate_judged:
        ran, held = (quoted(ids[:2].to_pylist()) for ids in (run.doc_id, known["doc_id"]))
        notes.append(f"No result has a label. The run's ids are like {ran}; the labels', {held}.")
    return Trial(run.tag, day.date, day.settings["k"], bands, by_query, to_judge, notes)


def _compare(
    live: pa.Table, theirs: pa.Table, labels: pa.Table, day: Day, source: str
) -> tuple[pa.Table, pa.Table]:
    """For the queries of `live`: a row for each scored one, and the unjudged results that moved."""
    live, queries = distinct_lists(live), pc.unique(live["query"])
    lacking = queries.filter(lookup(queries, pc.unique(theirs["query"])) < 0).to_pylist()
    nothing = [{"query": q, "doc_ids": [], "ranks": [], "depth": 0, "searches": 1} for q in lacking]
    both = pa.concat_tables([live, labels_for(live, theirs), pa.Table.from_pylist(nothing, LISTS)])
    scored = Scored(both, labels_for(live, labels), day.settings, source)
    is_live, pairs = np.arange(len(both)) < len(live), scored.pairs

    columns = {"query": pairs.queries}
    for measure in (ap, judged, ap_judged):
        for side, lists in {"live": is_live, "candidate": ~is_live}.items():
            columns[f"{side}_{measure.__name__}"] = scored.by_query(measure(scored.ranked), lists)
    columns["change"] = columns["candidate_ap"] - columns["live_ap"]
    doubt = Doubt(scored, is_live, with_clicks=source == "merged")
    columns["best_case"] = doubt.change(is_best_case=True)
    columns["worst_case"] = doubt.change(is_best_case=False)

    weight = doubt.weight * scored.is_scored[pairs.query]
    moved = np.flatnonzero(weight)
    to_judge = {
        "query": pairs.queries.take(pairs.query[moved]),
        "doc_id": pairs.docs.take(pairs.doc[moved]),
        "weight": weight[moved],
    }
    return pa.table(columns).filter(scored.is_scored), pa.table(to_judge)


def _bands(by_query: pa.Table, min_effect: float) -> Iterator[Band]:
    groups = {band: by_query.filter(pc.field("frequency") == band) for band in BANDS}
    groups = {band: rows for band, rows in groups.items() if len(rows)} | {ALL: by_query}
    tests = [
        [paired_test(np.zeros(len(rows)), values(rows[case])) for case in _CASES]
        for rows in groups.values()
    ]
    # The whole is the question asked. The bands are further looks, and are corrected as such.
    p_values = [max(test.p_value for test in cases) for cases in tests]
    adjusted = [*holm(p_values[:-1]), p_values[-1]]
    for (band, rows), cases, p_value in zip(groups.items(), tests, adjusted, strict=True):
        sides = [name for name in rows.column_names if name.startswith(("live_", "candidate_"))]
        means = {name: float(values(rows[name]).mean()) for name in sides}
        test, base = cases[0], means["live_ap"]
        sizes, margin = [case.difference for case in cases], min_effect * base
        verdict: Verdict = "too_little_data"
        if len(rows) >= _FEWEST_QUERIES:
            if p_value < _LEVEL and min(sizes) * max(sizes) > 0:
                verdict = "better" if test.difference > 0 else "worse"
            elif all(-margin <= case.low and case.high <= margin for case in cases):
                verdict = "same"
            elif max(sizes) - min(sizes) > min(margin, test.high - test.difference):
                verdict = "too_few_labels"
        figures = (test.difference, test.low, test.high, min(sizes), max(sizes))
        change, low, high, least, most = (
            figure / base if base and not np.isnan(figure) else None for figure in figures
        )
        yield Band(
            band,
            len(rows),
            **means,
            change=change,
            change_low=low,
            change_high=high,
            worst_case=least,
            best_case=most,
            wins=test.wins,
            ties=test.ties,
            losses=test.losses,
            verdict=verdict,
        )
