"""Sum evidence over the window, for each pair of query and document."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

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
    run_starts,
    values,
    whole,
)
from mapwatch.measures.ranking import Lists
from mapwatch.sources import feedback

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Totals = Mapping[str, Floats]
# What each row of evidence adds to a model's totals, for each impression that counts. It may depend
# on the row's device, rank, above and feedback, and on nothing else that varies within a table.
Statistics = Callable[[pa.Table], Mapping[str, Floats]]


@dataclass(frozen=True)
class Pairs:
    """Sorted by query and document.

    Beside a model's own, the totals are `impressions` and `clicks` as logged, `trials` and `votes`
    (those of them that count as evidence), `people` (how many can stand behind the votes) and
    `query` (its number, for what a model learns from a query's other documents).
    """

    queries: pa.Array
    docs: pa.Array
    query: Ints
    doc: Ints
    grade: Floats  # NaN where there is none.
    totals: Totals

    def lists(self, searches: pa.Table) -> Lists:
        """The lists of a table of searches, all of whose shown results are among the pairs."""
        query = lookup(searches["query"], self.queries)
        owner, shown = items(searches["doc_ids"])
        width = np.int64(len(self.docs))
        pair = find(self.query * width + self.doc, query[owner] * width + lookup(shown, self.docs))
        rank = values(whole(searches["ranks"]).flatten())
        return Lists(query, values(searches["depth"]), owner, rank, pair)


def subset(totals: Totals, rows: Ints | Bools) -> Totals:
    return {name: column[rows] for name, column in totals.items()}


class _Day(NamedTuple):
    """One table of evidence. A *fate* is all that a row says, but for its pair and its count."""

    query: Ints  # With `doc` and `voters`, for each of the table's pairs.
    doc: Ints
    voters: Ints
    docs: pa.Array
    impressions: csr_array  # Pairs by fates.
    terms: dict[str, Floats]  # What one impression of each fate adds to each total.


def sum_pairs(
    queries: pa.Array, window: Iterable[pa.Table], grades: pa.Table, statistics: Statistics | None
) -> Pairs:
    """Every pair of the sorted `queries` that has evidence in the window, or a grade."""
    grades = grades.filter(lookup(grades["query"], queries) >= 0)
    days = [_read_day(evidence, queries, statistics) for evidence in window]
    names = [*(day.docs for day in days), *grades["doc_id"].chunks]
    code, docs = encode(pa.chunked_array(names, pa.string()))
    *codes, graded_doc = np.split(code, np.cumsum([len(day.docs) for day in days]))
    doc = np.concatenate([*(c[day.doc] for c, day in zip(codes, days, strict=True)), graded_doc])
    query = np.concatenate([*(day.query for day in days), lookup(grades["query"], queries)])
    pair, firsts = group(query, doc)
    *logged, graded = np.split(pair, np.cumsum([len(day.query) for day in days]))

    sums, voters = np.zeros((len(firsts), len(days[0].terms))), np.zeros(len(firsts), np.uint64)
    for places, day in zip(logged, days, strict=True):
        sums[places] += day.impressions @ np.column_stack(list(day.terms.values()))
        voters[places] |= day.voters
    totals = dict(zip(days[0].terms, sums.T.copy(), strict=True))
    totals["people"] = totals.pop("anonymous") + _PEOPLE_BEHIND[np.bitwise_count(voters)]
    totals["query"] = query[firsts].astype(np.float64)
    grade = np.full(len(firsts), np.nan)
    grade[graded] = values(grades["grade"])
    return Pairs(queries, docs, query[firsts], doc[firsts], grade, totals)


def _people_behind_bits() -> Floats:
    """The most people that could plausibly have set so many of 64 bits. One bit is one person."""
    with np.errstate(divide="ignore"):
        estimate = np.log1p(-np.arange(65) / 64) / np.log1p(-1 / 64)
    return np.concatenate([[0, 1], 1.25 * estimate[2:]])


_PEOPLE_BEHIND = _people_behind_bits()


def _read_day(evidence: pa.Table, queries: pa.Array, statistics: Statistics | None) -> _Day:
    from scipy.sparse import csr_array  # Slow to import, and the reading commands do without it.

    query = lookup(evidence["query"], queries)
    if not (wanted := query >= 0).all():
        evidence, query = evidence.filter(wanted), query[wanted]
    doc, docs = distinct(evidence["doc_id"])
    bounds = np.append(np.flatnonzero(run_starts(query, doc)), len(evidence))
    starts, voters = bounds[:-1], values(evidence["voters"])
    code, named = group(doc[starts])

    facts = (values(evidence[name]) for name in ("rank", "above", "feedback", "counted"))
    fate, examples = group(distinct(evidence["device"])[0], *facts, voters == 0)
    counts = values(evidence["impressions"]).astype(np.float64)
    return _Day(
        query[starts],
        code,
        np.bitwise_or.reduceat(voters, starts),
        docs.take(doc[starts[named]]),
        csr_array((counts, fate, bounds), shape=(len(starts), len(examples))),
        _terms(evidence.take(examples), statistics),
    )


def _terms(fates: pa.Table, statistics: Statistics | None) -> dict[str, Floats]:
    signals, trials = values(fates["feedback"]), values(fates["counted"]) * 1.0
    is_click = feedback.has(signals, feedback.CLICKED)
    terms = {
        "impressions": np.ones(len(fates)),
        "clicks": is_click * 1.0,
        "trials": trials,
        "votes": trials * is_click,
        "anonymous": trials * ((signals > 0) & (values(fates["voters"]) == 0)),
    }
    for name, term in statistics(fates).items() if statistics else ():
        # In steps of 2**-20, sums are exact and so do not depend on the order of the days.
        terms[name] = trials * np.ceil(term * 2**20) / 2**20
    return terms
