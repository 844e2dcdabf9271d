"""A night that writes nothing: how the inputs were understood, and what the gate would say."""

import datetime as dt
import os
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import pyarrow.compute as pc
from pyspark.sql import SparkSession

from mapwatch.alerts.log import AlertLog
from mapwatch.config import Config, load_config
from mapwatch.dates import Progress, dates_to_run
from mapwatch.history import History
from mapwatch.inputs import Sources
from mapwatch.measures.behaviour import Observed
from mapwatch.night import compute_night
from mapwatch.quality.checks import load_checks
from mapwatch.quality.gate import Outcome
from mapwatch.shards import KEY_SPACE, Pieces
from mapwatch.sources import feedback
from mapwatch.spark.errors import damaged_file
from mapwatch.spark.session import borrowed
from mapwatch.warehouse.delta import Warehouse

_EXAMPLES = 3


@dataclass(frozen=True)
class Example:
    query: str
    device: str
    results: list[tuple[int, str, bool]]  # The rank, the document, and whether it was clicked.


@dataclass(frozen=True)
class Preview:
    date: dt.date
    locations: dict[str, str]  # By log.
    columns: dict[str, dict[str, str]]  # By log, its own name for each of ours.
    examples: list[Example]
    counts: dict[str, int]
    rejected: list[dict[str, Any]]
    outcomes: list[Outcome]
    objections: list[str]  # Why a run would be blocked; none if it would publish.
    can_force: bool


def check(
    spark: SparkSession,
    config: Config | str | os.PathLike[str],
    date: dt.date | str | None = None,
    *,
    progress: Progress = lambda date, stage: None,
) -> Preview:
    """Work through `date` (default: yesterday) as `run` would, but write and send nothing.

    Raises `ConfigError` or `InputError`. What the gate objects to is returned, not raised.
    """
    config = load_config(config)
    (day,) = dates_to_run(config.timezone, date, None)
    load_checks(config.quality)
    with borrowed(spark, config.log_timezone or config.timezone), ExitStack() as scope:
        progress(None, "opening the sources")
        warehouse = Warehouse(spark, config.warehouse)
        history = History(warehouse, AlertLog(), day, day, config.window_days)
        sources = Sources(spark, config, [day])
        progress(day, "reading")
        try:
            inputs = sources.inputs(day, history, scope)
            # Forced, so that a fault in the logs does not hide what the later suites would find.
            night = compute_night(inputs, config, lambda stage: progress(day, stage), force=True)
        except Exception as error:
            if damaged := damaged_file(error):
                raise damaged from error
            raise
        return Preview(
            day,
            {log.source.NAME: log.where(day) for log in sources.logs},
            {log.source.NAME: log.columns(day) for log in sources.logs},
            _examples(night.results.evidence, inputs.shards) if night.results else [],
            dict(sorted(night.counts.items())),
            night.rejected.to_pylist(),
            night.gate.outcomes,
            night.gate.objections(forcing=False),
            can_force=night.results is not None,
        )


def _examples(evidence: Pieces, shards: int) -> list[Example]:
    """Common searches from one shard, each for another query, and with a click if there is any."""
    found: dict[str, Example] = {}
    for piece in evidence.only("searches", below=KEY_SPACE // shards).collect():
        table = piece.table
        table = table.append_column("acted", [Observed(table, has_click_log=True).has_click])
        order = pc.sort_indices(table, [("acted", "descending"), ("searches", "descending")])
        for row in table.take(order[:1000]).to_pylist():
            clicked = (bool(flags & feedback.CLICKED) for flags in row["feedback"])
            results = list(zip(row["ranks"], row["doc_ids"], clicked, strict=True))
            found.setdefault(row["query"], Example(row["query"], row["device"], results))
    return list(found.values())[:_EXAMPLES]
