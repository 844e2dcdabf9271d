"""Keep a warehouse small and quick: compact it, clear out replaced files, and drop old detail."""

import datetime as dt
import os

from pyspark.sql import SparkSession

from mapwatch.alerts.log import AlertLog
from mapwatch.announce import Repairs
from mapwatch.config import Config, load_config
from mapwatch.dates import Progress
from mapwatch.errors import ConfigError, MapwatchError
from mapwatch.history import pinned_days
from mapwatch.ledger import RunLog
from mapwatch.publish import recorded_settings
from mapwatch.warehouse import tables
from mapwatch.warehouse.delta import Warehouse
from mapwatch.warehouse.sql import literal

BULKY = ("labels", "query_ap", "judging_queue", "rejected", "evidence")
_SPARE_DAYS = 3  # Behind the older baseline.


def maintain(
    spark: SparkSession,
    config: Config | str | os.PathLike[str],
    keep_days: int | None = None,
    *,
    progress: Progress = lambda date, stage: None,
) -> list[str]:
    """Compact and vacuum every table. Nothing published is deleted unless `keep_days` is given.

    Then the bulky tables keep that many days up to the newest published one. Returns warnings.
    """
    config = load_config(config)
    needed = max(config.window_days, config.alerts.lookback_days + _SPARE_DAYS) + config.late_days
    if keep_days is not None and keep_days < needed:
        raise ConfigError(f"--keep-days must be at least {needed}: the next nights read that far.")
    warehouse = Warehouse(spark, config.warehouse)
    repairs = Repairs(warehouse, config)
    with warehouse.locked():
        if warehouse.newest_date() is None:
            raise ConfigError("The warehouse has no published date. Check 'warehouse'.")
        if keep_days is not None:
            RunLog(warehouse, salvage=True).require_owner(recorded_settings(config))
        repairs.set_aside(thorough=True, since=dt.date.max)
        try:
            _tidy(warehouse, keep_days, progress)
        except MapwatchError:
            if not repairs.set_aside(thorough=True):
                raise
            _tidy(warehouse, keep_days, progress)
    return repairs.warnings + repairs.unsent


def _tidy(warehouse: Warehouse, keep_days: int | None, progress: Progress) -> None:
    old = None
    if keep_days is not None and (newest := warehouse.newest_date()):
        pinned = pinned_days(AlertLog(warehouse.rows(tables.ALERTS) or ()))
        old = f"date <= {literal(newest - dt.timedelta(days=keep_days))} AND NOT {pinned}"
    for table in tables.TABLES:
        progress(None, f"maintaining {table.name}")
        # Evidence is left in its pieces, which are read a few at a time.
        compact = table is not tables.EVIDENCE
        warehouse.tidy(table, old if table.name in BULKY else None, compact=compact)
