"""Commit finished nights to the warehouse, and record every attempt in `runs`."""

import datetime as dt
import json
import platform
import time
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import metadata
from typing import Any, Literal

import pyarrow as pa
from pyspark.sql import SparkSession

from mapwatch.alerts.log import Alert
from mapwatch.config import Config
from mapwatch.night import Night, Results
from mapwatch.origin import origin_of
from mapwatch.shards import pack, tally_table
from mapwatch.spark.pieces import SparkPieces
from mapwatch.warehouse import tables
from mapwatch.warehouse.delta import Warehouse
from mapwatch.warehouse.format import FORMAT
from mapwatch.warehouse.gate_tables import DATA_QUALITY, REJECTED
from mapwatch.warehouse.schema import Table
from mapwatch.warehouse.store import Bulk

Status = Literal["published", "blocked", "failed", "missed"]
# Paths, options and Spark settings may hold secrets, so they are not among the recorded settings.
_UNRECORDED: dict[str, Any] = {
    **dict.fromkeys(("warehouse", "spark"), True),
    "impressions": {"path", "table", "options", "shared_user_ids"},
    "clicks": {"path", "table", "options"},
    "qrels": {"path", "table", "options", "more_paths", "updates", "topics"},
    "alerts": {"destinations", "pushgateway", "prometheus_file"},
    "quality": {"suites"},
}
_SMALL = (
    tables.MAP_BY_SEGMENT,
    tables.CHANGES,
    tables.EXPERIMENTS,
    tables.LABEL_QUALITY,
    tables.JUDGING_QUEUE,
)


@dataclass
class Attempt:
    """What became of one date. The first fields are those of the date's row in `runs`."""

    date: dt.date
    run_id: str = field(default_factory=lambda: uuid.uuid4().hex)
    status: Status = "failed"
    message: str | None = None
    forced: bool = False
    started_at: dt.datetime = field(default_factory=lambda: dt.datetime.now(dt.UTC))
    counts: dict[str, int] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    tables: dict[str, pa.Table] = field(default_factory=dict, repr=False)
    """The rows published to `map_daily` and the other small tables, by table name.

    A blocked date has `data_quality` and `rejected` alone.
    """

    alerts: list[Alert] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def has_regression(self) -> bool:
        """A regression was opened on this date, or is still open."""
        found = [alert for alert in self.alerts if alert.kind == "regression"]
        return self.status == "published" and bool(found) and found[-1].status != "resolved"

    def enter_findings(self, night: Night[SparkPieces]) -> None:
        """Take over what the quality gate found."""
        gate = night.gate
        self.status = "blocked" if gate.is_shut else self.status
        self.message, self.forced = "\n".join(gate.objections()) or None, bool(gate.overridden)
        self.tables = {name: self.stamp(rows) for name, rows in night.gate_tables.items()}
        notes = [f"forced past the gate: {outcome.message}" for outcome in gate.overridden]
        self.warnings += [f"{self.date}: {note}" for note in notes + gate.warnings]

    def stamp(self, rows: pa.Table) -> pa.Table:
        rows = rows.add_column(0, "run_id", pa.repeat(self.run_id, len(rows)))
        return rows.add_column(0, "date", pa.repeat(self.date, len(rows)))


def publish(
    warehouse: Warehouse,
    nights: Sequence[tuple[Attempt, Results[SparkPieces]]],
    judged: Sequence[Attempt],
    store_alerts: Callable[[], None],
) -> None:
    """One commit for each table. `map_daily` comes after all that it summarises.

    `judged` has the attempts of these nights, and those that the gate blocked.
    """
    started, dates = time.perf_counter(), [attempt.date for attempt, _ in nights]

    def distributed(table: Table) -> None:
        days = [Bulk(a.date, a.run_id, _pieces(table, results)) for a, results in nights]
        warehouse.replace_bulk(table, days)

    def local(table: Table) -> None:
        empty = table.rows([])
        rows = [attempt.stamp(results.tables.get(table.name, empty)) for attempt, results in nights]
        warehouse.replace(table, pa.concat_tables(rows), dates)

    def findings(table: Table) -> None:
        rows = pa.concat_tables(attempt.tables[table.name] for attempt in judged)
        warehouse.replace(table, rows, [attempt.date for attempt in judged])

    # First, so that its run id shows an attempt that was killed on the way.
    findings(DATA_QUALITY)
    # Much of a commit is one thread's planning, so independent ones overlap well.
    with ThreadPoolExecutor() as pool:
        writes = [pool.submit(findings, REJECTED)]
        if nights:
            writes += [pool.submit(distributed, t) for t in (tables.LABELS, tables.QUERY_AP)]
            writes += [pool.submit(local, table) for table in _SMALL]
        # Before the evidence, or a crash could leave a regressed day to pass for a good baseline.
        writes.append(pool.submit(store_alerts))
        for write in writes:
            write.result()
    if not nights:
        return
    # Not sooner: Spark's commit to `evidence` drops every cached result that was made from it.
    distributed(tables.EVIDENCE)
    local(tables.MAP_DAILY)
    for attempt, results in nights:
        attempt.status = "published"
        attempt.tables |= {name: attempt.stamp(rows) for name, rows in results.tables.items()}
        attempt.seconds["publishing"] = (time.perf_counter() - started) / len(nights)


def settings_of(config: Config) -> str:
    settings = config.model_dump(mode="json", exclude=_UNRECORDED)
    return json.dumps({**settings, "label_sources": config.label_sources})


def recorded_settings(config: Config) -> dict[str, Any]:
    return {**json.loads(settings_of(config)), "origin": origin_of(config)}


class Recorder:
    """Adds attempts to `runs`, each once."""

    def __init__(self, spark: SparkSession, warehouse: Warehouse, config: Config) -> None:
        self._warehouse, self._written = warehouse, set[str]()
        self.settings = recorded_settings(config)
        self._versions = {"python": platform.python_version(), "spark": spark.version}
        self._versions["format"] = str(FORMAT)
        for name in ("mapwatch", "delta-spark", "great-expectations", "pyarrow", "numpy"):
            with suppress(metadata.PackageNotFoundError):  # Delta may be there as jars alone.
                self._versions[name] = metadata.version(name)

    def write(self, attempts: Sequence[Attempt], finished_at: dt.datetime | None = None) -> None:
        shared: dict[str, Any] = {"versions": self._versions, "settings": json.dumps(self.settings)}
        shared["finished_at"] = finished_at or dt.datetime.now(dt.UTC)
        if rows := [shared | vars(a) for a in attempts if a.run_id not in self._written]:
            self._warehouse.append(tables.RUNS, pa.Table.from_pylist(rows, tables.RUNS.arrow))
            self._written |= {row["run_id"] for row in rows}


def _pieces(table: Table, results: Results[SparkPieces]) -> SparkPieces:
    if table is not tables.EVIDENCE:
        return results.scored.only(table.name)
    kept = [pack(part, rows, small=True) for part, rows in results.snapshot._asdict().items()]
    kept.append(pack("profile", tally_table(results.profile)))
    evidence = results.evidence
    return evidence + SparkPieces.of(evidence.frame.sparkSession, kept, evidence.scope)
