"""A small simulated site on disk, and ways to compare the warehouses made from it."""

import datetime as dt
import json
import sys
from pathlib import Path

import pyarrow.dataset as ds
import pyarrow.parquet as pq
from deltalake import DeltaTable
from pyarrow import csv
from support import SHORT_RUN

from mapwatch.simulate.traffic import Scenario, write_day
from mapwatch.simulate.world import Ranker, World
from mapwatch.warehouse.tables import TABLES

BIN = Path(sys.executable).parent
JOBS = Path(__file__).parents[1] / "jobs"
WORLD = World(queries=150, seed=4)
BROKEN = Scenario(Ranker(error=4))
SETTINGS = {
    "warehouse": "warehouse",
    "impressions": {"path": "logs/impressions/date={date}"},
    "clicks": {"path": "logs/clicks/date={date}"},
    "qrels": {"path": "qrels.csv"},
    "spark": SHORT_RUN,
}


def on(day):
    return dt.date(2024, 3, 4) + dt.timedelta(days=day)


def lay_out(folder, *scenarios, searches=2000, **settings):
    """A day of logs for each scenario. Returns the configuration file."""
    folder.mkdir(parents=True, exist_ok=True)
    csv.write_csv(WORLD.qrels(40), folder / "qrels.csv")
    for day, scenario in enumerate(scenarios):
        write_day(folder / "logs", WORLD, scenario, on(day), searches, day)
    # Spark and the local job hash user ids differently.
    for file in folder.glob("logs/impressions/*/*.parquet"):
        pq.write_table(pq.ParquetFile(file).read().drop_columns("user_id"), file)
    (folder / "mapwatch.yaml").write_text(json.dumps(SETTINGS | settings))
    return folder / "mapwatch.yaml"


def read(warehouse, name, date=None, **options):
    rows = DeltaTable(f"{warehouse}/{name}", **options).to_pyarrow_dataset()
    return rows.to_table(filter=date and ds.field("date") == date).to_pylist()


def contents(warehouse, date=None, **options):
    """Every analyst's table, less what differs from one attempt to the next."""
    names = {table.name for table in TABLES} - {"runs", "evidence"}
    return {
        name: sorted(
            repr(row | {"run_id": None, "file": None})
            for row in read(warehouse, name, date, **options)
        )
        for name in names
    }
