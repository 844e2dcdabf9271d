"""Tonight against its baselines, and each arm against the control: the tables and the alert."""

import datetime as dt
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from mapwatch.alerts import wording
from mapwatch.alerts.baselines import THIN, choose_baselines, is_untested, usual_detectable_drop
from mapwatch.alerts.incidents import lasting_alert, regression_alert
from mapwatch.alerts.log import Alert, AlertLog
from mapwatch.arrays import lookup, values
from mapwatch.changes import arms
from mapwatch.changes.estimate import Cell
from mapwatch.changes.findings import Findings, Referee
from mapwatch.changes.verdicts import Change
from mapwatch.warehouse import tables

Row = dict[str, Any]
# Days before the last good one, if they show the same ranker, find rare queries their partners.
FILL_DAYS = 3
# The false alarms that each baseline is allowed. `older` and `previous` never serve together.
_SHARES = {"last_good": 0.75, "older": 0.25, "previous": 0.25}
_UNEXPLAINED = 0.02
_FEW_SHARED, _FEW_QUERIES = 0.1, 10
_ARM_FIGURES = ("map", "total_searches", "click_rate", "conversion_rate")


class Snapshot(NamedTuple):
    """What is kept of a day for later nights to compare themselves with."""

    panel: pa.Table
    means: pa.Table


@dataclass
class Past:
    log: AlertLog = field(default_factory=AlertLog)
    sizes: dict[dt.date, int] = field(default_factory=dict)  # The published days' panel rows.
    tests: dict[dt.date, Change] = field(default_factory=dict)  # Each whole, against its baseline.
    fetch: Callable[[Collection[dt.date]], Mapping[dt.date, Snapshot]] = lambda dates: {}
    held: dict[dt.date, Snapshot] = field(default_factory=dict)

    def add(self, date: dt.date, snapshot: Snapshot, whole: Change | None) -> None:
        self.sizes[date], self.held[date] = len(snapshot.panel), snapshot
        self.tests.pop(date, None)
        self.tests |= {date: whole} if whole else {}

    def load(self, dates: Collection[dt.date]) -> Mapping[dt.date, Snapshot]:
        if missing := set(dates) - self.held.keys():
            self.held |= self.fetch(missing)
        return self.held


class Watched(NamedTuple):
    tables: dict[str, pa.Table]  # `changes` and `map_daily`.
    whole: Change | None  # Against the last good day, if there is one.
    regression: Alert | None
    uncompared: Alert | None


def watch(date: dt.date, today: Snapshot, past: Past, referee: Referee) -> Watched:
    config, settings = referee.config, referee.config.alerts
    baselines = choose_baselines(
        past.log, past.sizes, past.tests, date, len(today.panel), settings.lookback_days
    )
    last_good = baselines.get("last_good", dt.date.min)
    fill = [day for day in sorted(past.sizes)[::-1] if 0 < (last_good - day).days <= FILL_DAYS]
    snapshots = past.load([*baselines.values(), *fill])
    segments = [name for name in config.segments if name != "arm"]

    def compare(role: str, day: dt.date) -> Findings:
        earlier = [snapshots[each].panel for each in fill if role == "last_good"]
        false_alarms = settings.false_alarm_rate * _SHARES[role]
        return referee.compare(snapshots[day].panel, today.panel, segments, false_alarms, earlier)

    with ThreadPoolExecutor() as pool:
        found_by_role = pool.map(compare, baselines, baselines.values())
        findings = dict(zip(baselines, found_by_role, strict=True))

    means = today.means.to_pylist()
    cells = [Cell(row["frequency"], row["device"]) for row in means]
    changes = [
        {"baseline_date": baselines[role], "baseline": role, **asdict(cell), **asdict(change)}
        for role, found in findings.items()
        for cell, change in (dict.fromkeys(cells, Change()) | found.changes).items()
    ]
    regression = regression_alert(past.log, date, findings, baselines)
    whole, uncompared = None, past.log.on(date, "uncompared")
    if found := findings.get("last_good"):
        _add_changes(means, found, last_good, snapshots[last_good].means)
        whole = found.changes[Cell()]
        is_told = regression and regression.is_open and regression.baseline_date == last_good
        fault = None if is_told else _why_untested(date, last_good, whole, today, past, referee)
        uncompared = lasting_alert(past.log, date, "uncompared", fault, last_good)
    made = {"changes": tables.CHANGES.rows(changes), "map_daily": tables.MAP_DAILY.rows(means)}
    return Watched(made, whole, regression, uncompared)


def experiments(panel: pa.Table, by_arm: pa.Table, referee: Referee) -> pa.Table:
    """`by_arm` has the arms' rows in the form of `map_by_segment`."""
    config, names = referee.config, arms.arm_shares(panel)
    control = arms.find_control(names, config.control_arm)
    means = {row["value"]: row for row in by_arm.to_pylist() if row["label_source"] == "merged"}
    tested = [arm for arm in names if arm not in (control, "unknown")][: arms.MOST_ARMS]
    rows = []
    for arm in tested if len(names) > 1 else ():
        row = {"arm": arm, "control": control, **asdict(Change())}
        row |= {name: means[arm][name] for name in _ARM_FIGURES}
        if control:
            false_alarms = config.alerts.false_alarm_rate / len(tested)
            before, after = (arms.in_arms(panel, name) for name in (control, arm))
            row |= asdict(referee.compare(before, after, (), false_alarms).changes[Cell()])
            row |= {f"control_{name}": means[control][name] for name in _ARM_FIGURES}
        rows.append(row)
    return tables.EXPERIMENTS.rows(rows)


def _why_untested(
    date: dt.date, baseline: dt.date, now: Change, today: Snapshot, past: Past, referee: Referee
) -> wording.Words | None:
    """None unless the site could be tested before, and cannot tonight."""
    usual, before = usual_detectable_drop(past.log, past.tests, date), past.held[baseline]
    if not is_untested(now, usual or 0):
        return None
    # Until a night has been compared, only the baseline's size says that the site is testable.
    has_collapsed = now.queries < _FEW_QUERIES <= max(values(before.means["queries"])) / 3
    if usual is None and not (has_collapsed or past.log.open_incident("uncompared", date)):
        return None
    searches = [max(values(day.means["total_searches"])) for day in (before, today)]
    queries = [pc.unique(day.panel["query"]) for day in (before, today)]
    shared = int((lookup(queries[1], queries[0]) >= 0).sum())
    if searches[1] < THIN * searches[0]:
        cause = f"It has {searches[1]:,} searches, against {searches[0]:,}."
    elif shared < _FEW_SHARED * len(queries[1]):
        cause = (
            f"Of its {len(queries[1]):,} sampled queries, {shared:,} were searched on "
            f"{baseline} too. Check how the log writes queries."
        )
    elif referee.has_weak_clicks:
        cause = (
            "Clicks fail their test against editors' grades (see label_quality), and too few of "
            "the results have a grade to do without them."
        )
    else:
        cause = (
            "Too few of the results that differ have grades or clicks. To have some graded: "
            "mapwatch export queue --conf FILE --out to-judge.csv"
        )
    return wording.uncompared(date, baseline, now, usual, cause)


def _add_changes(rows: list[Row], found: Findings, baseline: dt.date, earlier: pa.Table) -> None:
    def key(row: Row) -> tuple[str, str, str]:
        return row["label_source"], row["frequency"], row["device"]

    before = {key(row): row["map"] for row in earlier.to_pylist()}
    for row in rows:
        own = found.by_source[row["label_source"]]
        change = own.get(Cell(row["frequency"], row["device"]), Change())
        row |= {n: getattr(change, n) for n in ("change", "change_low", "change_high", "verdict")}
        row["baseline_date"] = baseline
        if row["map"] is None or not before.get(key(row)):
            continue
        row["raw_change"] = raw = round(row["map"] / before[key(row)] - 1, 6)
        if change.change is None or change.change_low is None or change.change_high is None:
            continue
        is_apart = not change.change_low <= raw <= change.change_high
        if is_apart and abs(raw - change.change) > max(_UNEXPLAINED, abs(change.change) / 2):
            row["note"] = (
                f"Raw MAP moved {raw:+.1%}, but the ranking changed by {change.change:+.1%}. The "
                "rest is a move in labels, coverage, traffic or settings."
            )
