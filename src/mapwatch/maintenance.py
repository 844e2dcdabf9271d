"""Keep a warehouse small and quick: compact it, clear out replaced files, and drop old detail."""

import datetime as dt
import os

from pyspark.sql import SparkSession

from mapwatch.announce import Announcer
from mapwatch.config import Config, load_config
from mapwatch.dates import Progress, yesterday
from mapwatch.errors import ConfigError, MapwatchError
from mapwatch.history import pinned_days
from mapwatch.ledger import Ledger
from mapwatch.publish import recorded_settings
from mapwatch.warehouse import tables
from mapwatch.warehouse.damage import Damage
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
    warehouse = Warehouse(spark, config.warehouse)
    with warehouse.locked():
        damage = warehouse.set_aside_damaged(thorough=True, since=dt.date.max)
        try:
            _tidy(warehouse, config, keep_days, progress)
        except MapwatchError as fault:
            is_wrong_call = isinstance(fault, ConfigError)
            if is_wrong_call or not (found := warehouse.set_aside_damaged(thorough=True)):
                raise
            damage += found
            _tidy(warehouse, config, keep_days, progress)
        finally:
            warnings = _tell(warehouse, config, damage) if damage else []
    return warnings


def _tidy(warehouse: Warehouse, config: Config, keep_days: int | None, progress: Progress) -> None:
    if (newest := warehouse.newest_date()) is None:
        raise ConfigError("The warehouse has no published date. Check 'warehouse'.")
    if keep_days is not None:
        Ledger(warehouse, dt.date.max, 0).require_owner(recorded_settings(config))
    pinned = pinned_days(Announcer(warehouse, config, send=False).log)
    for table in tables.TABLES:
        progress(None, f"maintaining {table.name}")
        old = None
        if keep_days is not None and table.name in BULKY:
            old = f"date <= {literal(newest - dt.timedelta(days=keep_days))} AND NOT {pinned}"
        # Evidence is left in its pieces, which are read a few at a time.
        warehouse.tidy(table, old, compact=table is not tables.EVIDENCE)


def _tell(warehouse: Warehouse, config: Config, damage: list[Damage]) -> list[str]:
    announcer = Announcer(warehouse, config)
    warnings = announcer.note_damage(damage, warehouse.newest_date() or yesterday(config.timezone))
    announcer.store()
    return warnings + announcer.send()
