"""Tonight against its baselines, and each arm against the control: the tables and the alert."""

import datetime as dt
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

import pyarrow as pa

from mapwatch.alerts.incidents import choose_baselines, regression_alert
from mapwatch.alerts.log import Alert, AlertLog
from mapwatch.changes import arms
from mapwatch.changes.balance import is_same_ranker
from mapwatch.changes.estimate import Cell
from mapwatch.changes.findings import Findings, Referee
from mapwatch.changes.panel import pool_panels
from mapwatch.changes.verdicts import Change
from mapwatch.warehouse import tables

Row = dict[str, Any]
# Days before the last good one, if they show the same ranker, find rare queries their partners.
FILL_DAYS = 3
# The false alarms that each baseline is allowed. `older` and `previous` never serve together.
_SHARES = {"last_good": 0.75, "older": 0.25, "previous": 0.25}
_UNEXPLAINED = 0.02
_ARM_FIGURES = ("map", "total_searches", "click_rate", "conversion_rate")


class Snapshot(NamedTuple):
    """What is kept of a day for later nights to compare themselves with."""

    panel: pa.Table
    means: pa.Table


@dataclass
class Past:
    log: AlertLog = field(default_factory=AlertLog)
    sizes: dict[dt.date, int] = field(default_factory=dict)  # The published days' panel rows.
    fetch: Callable[[Collection[dt.date]], Mapping[dt.date, Snapshot]] = lambda dates: {}
    held: dict[dt.date, Snapshot] = field(default_factory=dict)

    def add(self, date: dt.date, snapshot: Snapshot) -> None:
        self.sizes[date], self.held[date] = len(snapshot.panel), snapshot

    def load(self, dates: Collection[dt.date]) -> Mapping[dt.date, Snapshot]:
        if missing := set(dates) - self.held.keys():
            self.held |= self.fetch(missing)
        return self.held


def watch(
    date: dt.date, today: Snapshot, past: Past, referee: Referee
) -> tuple[dict[str, pa.Table], Alert | None]:
    """The tables `changes` and `map_daily`, and the night's regression alert."""
    config, settings = referee.config, referee.config.alerts
    baselines = choose_baselines(
        past.log, past.sizes, date, len(today.panel), settings.lookback_days
    )
    last_good = baselines.get("last_good", dt.date.min)
    fill = [day for day in sorted(past.sizes)[::-1] if 0 < (last_good - day).days <= FILL_DAYS]
    snapshots = past.load([*baselines.values(), *fill])
    live = {
        d: arms.live(snapshots[d].panel, config.control_arm) for d in (*baselines.values(), *fill)
    }
    tonight = arms.live(today.panel, config.control_arm)
    segments = [name for name in config.segments if name != "arm"]

    def compare(role: str, day: dt.date) -> Findings:
        alike = [
            live[d] for d in fill if role == "last_good" and is_same_ranker(live[day], live[d])
        ]
        false_alarms = settings.false_alarm_rate * _SHARES[role]
        return referee.compare(pool_panels([live[day], *alike]), tonight, segments, false_alarms)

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
    if baselines:
        _add_changes(means, findings["last_good"], last_good, snapshots[last_good].means)
    made = {"changes": tables.CHANGES.rows(changes), "map_daily": tables.MAP_DAILY.rows(means)}
    return made, regression_alert(past.log, date, findings, baselines)


def experiments(panel: pa.Table, by_arm: pa.Table, referee: Referee) -> pa.Table:
    """`by_arm` has the arms' rows in the form of `map_by_segment`."""
    config, names = referee.config, arms.arms_of(panel)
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


def _add_changes(rows: list[Row], found: Findings, baseline: dt.date, earlier: pa.Table) -> None:
    def key(row: Row) -> tuple[str, str, str]:
        return row["label_source"], row["frequency"], row["device"]

    before = {key(row): row["map"] for row in earlier.to_pylist()}
    for row in rows:
        change = found.changes.get(Cell(row["frequency"], row["device"]), Change())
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
