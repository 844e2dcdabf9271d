"""One date, from its log rows to checked results. Nothing here reads a file or writes a table."""

import datetime as dt
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from math import ceil

import pyarrow as pa

from mapwatch import steps
from mapwatch.alerts import wording
from mapwatch.alerts.baselines import Outcome
from mapwatch.alerts.incidents import data_alerts, published_alert
from mapwatch.alerts.log import Alert
from mapwatch.alerts.paging import Audience, enter
from mapwatch.changes.arms import SERVERS
from mapwatch.changes.change_test import ChangeTest
from mapwatch.changes.panel import join_panels, plan_panel
from mapwatch.config import Config
from mapwatch.errors import quoted
from mapwatch.experiments import experiments
from mapwatch.labels.agreement import label_quality
from mapwatch.labels.queue import shortlist
from mapwatch.past import Past, Snapshot
from mapwatch.quality import facts, usual
from mapwatch.quality.forced import caution, mark
from mapwatch.quality.gate import Gate
from mapwatch.quality.profile import Profile
from mapwatch.segments import means
from mapwatch.segments.frequency import find_bands
from mapwatch.shards import KEY_SPACE, Piece, Pieces, read_tally
from mapwatch.sources import defaults, rejects
from mapwatch.sources.day import Day
from mapwatch.study import study_window
from mapwatch.warehouse.gate_tables import REJECTED
from mapwatch.warehouse.tables import LABEL_QUALITY
from mapwatch.watch import Today, watch

# With a third more of both, a Python worker still fits in 1.5 GB.
_RESULTS_PER_SHARD = 2_500_000
_WINDOW_ROWS_PER_SHARD = 20_000_000


@dataclass(frozen=True)
class Inputs[P: Pieces]:
    """What a night starts from."""

    date: dt.date
    shards: int
    logs: P  # Filed into that many shards by `steps.file_impressions` and `steps.file_clicks`.
    context: list[P]  # The grades, and the stored pieces of the window's earlier days.
    earlier_rows: int  # Of click evidence in those days.
    counts: Mapping[str, int]  # What was counted while opening the sources.
    log_size: Callable[[str], int]  # Counts all rows of `impressions` or `clicks`, on any date.
    past: Past
    profiles: Mapping[dt.date, Profile]  # Of the published days.
    file_names: Callable[[], Mapping[int, str]] = dict  # Of the logs, by their codes.
    hours_to_go: float = 0  # Until the date is over.


@dataclass(frozen=True)
class Results[P: Pieces]:
    evidence: P
    scored: P  # Holds the parts `labels` and `query_ap`.
    snapshot: Snapshot
    tables: Mapping[str, pa.Table]  # The small tables, by name.
    outcome: Outcome
    alert: Alert | None  # Of a regression.
    uncompared: Alert | None
    queries: Alert | None
    profile: Profile


@dataclass(frozen=True)
class Night[P: Pieces]:
    """Either results, or the gate's reasons for having none."""

    counts: Counter[str]
    gate: Gate
    rejected: pa.Table
    results: Results[P] | None = None

    @property
    def failures(self) -> list[str]:
        return [] if self.results else self.gate.objections()

    @property
    def gate_tables(self) -> dict[str, pa.Table]:
        return {"data_quality": self.gate.table, "rejected": self.rejected}


def shards_for(results: int, earlier_rows: int, earlier_shards: int) -> int:
    """Enough shards to bound a task's memory, and a second one early so that two cores help.

    The count of the day before is kept while it will do: a stored piece that lies across two
    shards is read by both.
    """
    least = 2 if results > _RESULTS_PER_SHARD // 5 else 1
    needed = max(least, results / _RESULTS_PER_SHARD, earlier_rows / _WINDOW_ROWS_PER_SHARD)
    return earlier_shards if 0.75 * needed <= earlier_shards <= 2 * needed else ceil(needed)


def summarize_day[P: Pieces](
    inputs: Inputs[P], config: Config, recent: Sequence[Profile] = ()
) -> P:
    """The day's evidence, with the counts taken on the way."""
    day = Day.of(inputs.date, config.timezone)
    join = partial(steps.join, day=day, config=config, shards=inputs.shards)
    summarize = partial(steps.summarize, day=day, config=config, usual=usual.last_defaults(recent))
    return inputs.logs.per_shard(inputs.shards, join).per_shard(inputs.shards, summarize).keep()


def compute_night[P: Pieces](
    inputs: Inputs[P],
    config: Config,
    stage: Callable[[str], None] = lambda name: None,
    *,
    force: bool = False,
) -> Night[P]:
    recent = usual.recent_days(inputs.profiles, inputs.date)
    shards, today = inputs.shards, summarize_day(inputs, config, recent)
    summaries = today.only("tally", "categories", "profile", "rejects")
    found = summaries.gather(shards, rejects=rejects.earliest)

    stage("checking")
    tally, profile = (
        Counter(read_tally(found[part]) if part in found else {}) for part in ("tally", "profile")
    )
    counts = facts.with_totals({**inputs.counts, **tally})
    examples = found.get("rejects")
    rejected = REJECTED.rows(rejects.readable(examples, inputs.file_names()) if examples else [])
    gate = Gate(config.quality, force=force)
    profile.update(defaults.as_counts(defaults.from_counts(counts)))
    categories = found.get("categories", facts.NO_CATEGORIES)
    gate.judge_facts(
        "input", facts.input_facts(counts, categories, inputs.log_size, inputs.hours_to_go)
    )
    gate.judge_facts("usual", usual.usual_facts(profile, recent, config.quality.min_device_share))
    if gate.is_shut:
        return Night(counts, gate, rejected)

    stage("labelling")
    evidence = today.only(*steps.STORED)
    known = sum((pieces.only(*steps.WINDOWED, "grades") for pieces in inputs.context), evidence)
    rows = inputs.earlier_rows + counts["evidence.rows"]
    study = study_window(known, shards, rows, config)
    bands = find_bands(study.histogram)

    stage("scoring")
    plan = plan_panel(inputs.date, study.histogram, bands, counts, config.k)
    scoring = partial(steps.score, config=config, model=study.model, bands=bands, plan=plan)
    scoring = partial(scoring, has_weak_clicks=study.has_weak_clicks)
    scored = known.per_shard(shards, scoring).keep()
    found = scored.only(*steps.GATHERED).gather(shards, queue=shortlist, panel=join_panels)
    counts.update(read_tally(found["tally"]))
    map_daily = means.map_daily(found["sums"], config.k)

    stage("checking")
    is_expected = usual.expects_grades(counts["searches"], recent)
    seen = facts.output_facts(counts, map_daily, bool(config.qrels), expects_grades=is_expected)
    if seen["qrels_match_no_query"] == 1:
        seen["logged_queries"] = _examples(evidence.only("queries", below=8 * KEY_SPACE // shards))
        seen["graded_queries"] = _examples(known.only("grades"))
    gate.judge_facts("output", seen)
    gate.judge_rows("map_daily", map_daily)
    if gate.is_shut:
        return Night(counts, gate, rejected)
    profile.update(graded_queries=counts["qrels.queries_searched"], **mark(gate))

    stage("comparing")
    test = ChangeTest(config, found["panel_grades"])
    by_segment = means.map_by_segment(found["sums"], config.segments, config.k)
    watched = watch(Today(inputs.date, found["panel"], map_daily, by_segment), inputs.past, test)
    tables, by_server = watched.tables, means.map_by_segment(found["sums"], SERVERS, config.k)
    tables["experiments"] = experiments(found["panel"], watched.baseline, by_server, test)
    tables["judging_queue"] = found["queue"]
    if study.model and study.graded:
        quality = label_quality(config.click_model, study.model, study.graded, found["traffic"])
        tables["label_quality"] = LABEL_QUALITY.rows(quality)
    alerts = watched.regression, watched.uncompared, watched.queries
    for alert in (watched.regression, watched.queries):
        caution(alert, gate, inputs.profiles)
    results = Results(evidence, scored, watched.snapshot, tables, watched.outcome, *alerts, profile)
    return Night(counts, gate, rejected, results)


def remember[P: Pieces](
    past: Past, date: dt.date, night: Night[P], *, may_page: bool, can_send: bool
) -> list[Alert]:
    """Enter a night's outcome in the past that later nights see. Returns the date's alerts."""
    alerts: list[Alert | None]
    if results := night.results:
        alerts = [published_alert(past.log, date), results.alert, results.uncompared]
        alerts.append(results.queries)
        caution(alerts[0], night.gate, {})
        past.add(date, results.snapshot, results.outcome)
    else:
        alerts = [*data_alerts(past.log, [date], wording.blocked(date, night.failures))]
    for alert in filter(None, alerts):
        enter(past.log, alert, Audience(can_send, may_page), past.days)
    return past.log.find(date=date)


def _examples(pieces: Pieces) -> str:
    found: list[Piece] = pieces.collect()
    return quoted(steps.busiest(max(found, key=lambda piece: piece.rows), 3)) if found else "none"
