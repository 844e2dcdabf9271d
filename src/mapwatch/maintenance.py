"""Keep a warehouse small and quick: compact it, clear out replaced files, and drop old detail."""

import datetime as dt
import os

from pyspark.sql import SparkSession

from mapwatch.announce import Announcer
from mapwatch.config import Config, load_config
from mapwatch.dates import Progress, yesterday
from mapwatch.errors import ConfigError
from mapwatch.history import pinned_days
from mapwatch.warehouse import tables
from mapwatch.warehouse.delta import Warehouse
from mapwatch.warehouse.sql import literal
from mapwatch.watch import FILL_DAYS

BULKY = ("labels", "query_ap", "judging_queue", "rejected", "evidence")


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
    needed = max(config.window_days, config.alerts.lookback_days + FILL_DAYS) + config.late_days
    if keep_days is not None and keep_days < needed:
        raise ConfigError(f"--keep-days must be at least {needed}: the next nights read that far.")
    warehouse, warnings = Warehouse(spark, config.warehouse), []
    with warehouse.locked():
        damage = warehouse.set_aside_damaged(thorough=True, since=dt.date.max)
        announcer = Announcer(warehouse, config, send=bool(damage))
        newest = warehouse.newest_date()
        if damage:
            warnings += announcer.note_damage(damage, newest or yesterday(config.timezone))
            announcer.store()
            warnings += announcer.send()
        if newest is None:
            raise ConfigError("The warehouse has no published date. Check 'warehouse'.")
        for table in tables.TABLES:
            progress(None, f"maintaining {table.name}")
            old = None
            if keep_days is not None and table.name in BULKY:
                old = f"date <= {literal(newest - dt.timedelta(days=keep_days))}"
                old += f" AND NOT {pinned_days(announcer.log)}"
            # Evidence is left in its pieces, which are read a few at a time.
            warehouse.tidy(table, old, compact=table is not tables.EVIDENCE)
    return warnings
