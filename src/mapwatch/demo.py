"""Lay out a small simulated search engine's logs, qrels and configuration."""

import datetime as dt
import shutil
from pathlib import Path

from pyarrow import csv

from mapwatch.errors import ConfigError
from mapwatch.simulate.traffic import Scenario, write_day
from mapwatch.simulate.world import Ranker, World

DAYS = 5
# Fixed, because the change test draws its sample by date: the demo is the same whenever it runs.
FIRST = dt.date(2024, 3, 4)
LAST = FIRST + dt.timedelta(days=DAYS - 1)
SEARCHES_PER_DAY = 20_000
PLANTED = "on the last day the simulated ranker got worse, on mobile only"

_CONFIG = """\
# Written by `mapwatch demo`. Copy it as a start for your own logs.
warehouse: warehouse
impressions:
  path: logs/impressions/date={date}
clicks:
  path: logs/clicks/date={date}
qrels:
  path: qrels.csv
segments: [user_type]
"""


def prepare_demo(folder: Path) -> Path:
    """Simulate the days. Returns the configuration file."""
    config = folder / "mapwatch.yaml"
    try:
        _clear(folder, config)
        config.write_text(_CONFIG, encoding="utf-8")
    except OSError as error:
        raise ConfigError(
            f"Cannot write to {folder}: {error.strerror}. Name another folder."
        ) from None
    world = World(queries=8_000, seed=7)
    csv.write_csv(world.qrels(300), folder / "qrels.csv")
    for day in range(DAYS):
        scenario = Scenario(
            ranker_by_device={"mobile": Ranker(damage=1.0)} if day == DAYS - 1 else {}
        )
        date = FIRST + dt.timedelta(days=day)
        write_day(folder / "logs", world, scenario, date, SEARCHES_PER_DAY, day)
    return config


def _clear(folder: Path, config: Path) -> None:
    """Reuse a folder only if it holds an earlier demo whose logs and settings are untouched."""
    folder.mkdir(parents=True, exist_ok=True)
    if not any(folder.iterdir()):
        return
    logs = [file for file in folder.glob("logs/**/*") if file.is_file()]
    is_ours = all(file.match("date=*/part-[0-9]-0.parquet") for file in logs)
    if not (is_ours and config.is_file() and config.read_bytes() == _CONFIG.encode()):
        raise ConfigError(f"{folder} holds files that the demo did not write. Name a new folder.")
    for made in ("logs", "warehouse"):
        shutil.rmtree(folder / made, ignore_errors=True)
