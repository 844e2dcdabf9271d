"""Score runs against qrels, and compare each later run with the first."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from mapwatch.arrays import Floats
from mapwatch.errors import ConfigError, InputError, quoted
from mapwatch.measures.ranking import Ranked
from mapwatch.offline.judge import condensed, judgments_of, lists_of
from mapwatch.offline.measures import Measure, mean
from mapwatch.offline.paired import PairedTest, holm, paired_test
from mapwatch.offline.readers import Qrels, Run, Source, read_qrels, read_run
from mapwatch.offline.selection import Selection, select
from mapwatch.sources.grade_scale import doubt, likely_min_grade, span


@dataclass(frozen=True)
class RunScores:
    """One run. `summary` has trec_eval's `all` lines; `by_topic` runs parallel to `topics`."""

    name: str
    tag: str
    topics: list[str]
    by_topic: dict[str, Floats]
    summary: dict[str, float]

    def to_arrow(self) -> pa.Table:
        """A row for each topic and a column for each measure."""
        return pa.table({"topic": self.topics, **self.by_topic})


@dataclass(frozen=True)
class Comparison:
    """A run against the first on one measure, over the topics that were scored for both."""

    run: str
    measure: str
    baseline_mean: float
    mean: float
    test: PairedTest
    p_holm: float


@dataclass(frozen=True)
class Scores:
    """`notes` says what was left out: measures that are not supported, and topics."""

    runs: list[RunScores]
    comparisons: list[Comparison]
    notes: list[str]
    selection: Selection


def score(
    qrels: Source,
    *runs: Source,
    measures: str | Sequence[str] = (),
    complete: bool = False,
    min_grade: float | None = None,
    depth: int | None = None,
    judged_only: bool = False,
) -> Scores:
    """Score runs as trec_eval does. The keywords are its -m, -c, -l, -M and -J, in that order.

    Qrels and runs are paths (TREC text, gzipped or not, or Parquet), Arrow tables or Spark
    DataFrames. Runs after the first are compared with it on `measures`, or else on MAP.
    """
    is_default, min_grade = min_grade is None, 1 if min_grade is None else min_grade
    _check_call(runs, min_grade, depth)
    selection = select([measures] if isinstance(measures, str) else measures or ["official"])
    graded = read_qrels(qrels)
    judgments = judgments_of(graded, min_grade)
    scored, notes = [], list(selection.notes)
    if not judgments.is_relevant.any():
        notes.append(f"{graded.name} has no grade of {min_grade:g} or more: nothing is relevant.")
    elif is_default and (reason := doubt(judged := graded.grade[judgments.is_judged])):
        notes.append(
            f"{graded.name}: the grades {span(judged)}, and without -l, {reason}. Give the lowest "
            f"relevant grade, such as -l {likely_min_grade(judged):g}."
        )
    for number, source in enumerate(runs, 1):
        run = read_run(source, f"run{number}")
        notes += _left_out(run, graded, complete)
        lists = lists_of(run, graded, depth)
        if not len(lists.pair):
            notes.append(_unmatched(run, graded))
        if not complete:
            lists = lists.where(lists.depth > 0)
        if judged_only:
            lists = condensed(lists, judgments)
        ranked = Ranked(lists, judgments, k=None, capped=False)
        scored.append(_score_run(run, graded, ranked, selection.measures))
        del run  # A large run is let go before the next one is read.
    means = [measure.name for measure in selection.measures if measure.family.summary == "mean"]
    return Scores(scored, _compare(scored, means if measures else ["map"]), notes, selection)


def _check_call(runs: Sequence[Source], min_grade: float, depth: int | None) -> None:
    if not runs:
        raise ConfigError("give at least one run after the qrels.")
    if not math.isfinite(min_grade):
        raise ConfigError(f"the lowest relevant grade (-l) must be a number, not {min_grade}.")
    if depth is not None and depth < 1:
        raise ConfigError(f"the depth (-M) must be 1 or more, not {depth}.")


def _score_run(run: Run, qrels: Qrels, ranked: Ranked, measures: list[Measure]) -> RunScores:
    topics = [qrels.topics[place] for place in ranked.lists.query.tolist()]
    order = np.array(sorted(range(len(topics)), key=topics.__getitem__))
    values = [(measure, measure.by_topic(ranked)[order]) for measure in measures]
    return RunScores(
        run.name,
        run.tag,
        topics=sorted(topics),
        by_topic={measure.name: each for measure, each in values if measure.family.per_topic},
        summary={measure.name: measure.summarize(each) for measure, each in values},
    )


def _left_out(run: Run, qrels: Qrels, complete: bool) -> list[str]:
    ran, graded = set(run.topics), set(qrels.topics)
    reasons = {
        "not in the qrels": ran - graded,
        "in the qrels alone (-c scores them 0)": set() if complete else graded - ran,
    }
    return [
        f"{run.name}: left out topics that are {reason}: {quoted(sorted(topics)[:3])}"
        + (f" and {len(topics) - 3:,} more." if len(topics) > 3 else ".")
        for reason, topics in reasons.items()
        if topics
    ]


def _unmatched(run: Run, qrels: Qrels) -> str:
    ran, graded = (quoted(each.doc_id[:2].to_pylist()) for each in (run, qrels))
    return (
        f"{run.name}: no result is in its topic's qrels. Are ids written alike? "
        f"The run has {ran}; the qrels have {graded}."
    )


def _compare(runs: list[RunScores], measures: list[str]) -> list[Comparison]:
    baseline, rows = runs[0], []
    for run in runs[1:]:
        shared = set(baseline.topics) & set(run.topics)
        if not shared:
            raise InputError(
                f"{baseline.name} and {run.name} share no judged topic, so they cannot be compared."
            )
        # Both are sorted, so what they share lines up.
        first, second = (np.array([t in shared for t in each.topics]) for each in (baseline, run))
        for name in measures:
            before, after = baseline.by_topic[name][first], run.by_topic[name][second]
            rows.append((run.name, name, mean(before), mean(after), paired_test(before, after)))
    adjusted = holm([test.p_value for *_, test in rows]).tolist()
    return [Comparison(*row, p_holm) for row, p_holm in zip(rows, adjusted, strict=True)]
