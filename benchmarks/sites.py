"""Simulated search engines' logs, with a configuration, in every shape that is timed."""

import datetime as dt
import json
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context

import duckdb
from pyarrow import csv

from mapwatch.simulate.traffic import Scenario, write_day
from mapwatch.simulate.world import World

HEAP = "8g"
SETTINGS = {
    "warehouse": "warehouse",
    **{log: {"path": f"logs/{log}/date={{date}}"} for log in ("impressions", "clicks")},
    "qrels": {"path": "qrels.csv"},
    "spark": {"driver.memory": HEAP},
}
_PARQUET = "parquet", "FORMAT parquet"
_JSON = "json", "FORMAT json"
_LONG = "'https://shop.example/catalogue/items/' || md5({0}) || '?variant=' || {0}"
_UUID = "md5(search_id)::uuid::varchar AS search_id"
_SEGMENTS = {"country": 40, "language": 12, "intent": 4, "app_version": 25}
_UBI = "search_id AS query_id, strftime(timestamp, '%Y-%m-%dT%H:%M:%S.%gZ') AS timestamp"

# How each shape is made from the plain logs: the columns of each log, the files, and settings.
SHAPES = {
    "Parquet": {},
    "A row per result": {
        "impressions": "* EXCLUDE doc_ids, unnest(doc_ids) AS doc_id, "
        "generate_subscripts(doc_ids, 1) AS position"
    },
    "Gzipped CSV": {
        "impressions": "* REPLACE (array_to_string(doc_ids, '|') AS doc_ids)",
        "files": ("csv.gz", "FORMAT csv, COMPRESSION gzip"),
    },
    "JSON lines": {"files": _JSON},
    "UBI": {
        "impressions": f"{_UBI}, query AS user_query, user_id AS client_id, "
        "doc_ids AS query_response_hit_ids, {device: device} AS query_attributes",
        "clicks": f"{_UBI}, 'click' AS action_name, "
        "{object: {object_id: doc_id}} AS event_attributes",
        "files": _JSON,
        "settings": {log: {**SETTINGS[log], "format": "ubi"} for log in ("impressions", "clicks")},
    },
    "Lists of 100, a tenth of the searches": {
        "impressions": "* REPLACE (doc_ids || "
        "['more-' || (hash(query, n) % 4000000) for n in range(90)] AS doc_ids)",
        "share": 0.1,
    },
    "Ids of 90 characters": {
        "impressions": f"* REPLACE ({_UUID}, [{_LONG.format('d')} for d in doc_ids] AS doc_ids)",
        "clicks": f"* REPLACE ({_UUID}, {_LONG.format('doc_id')} AS doc_id)",
        "qrels": f"* REPLACE ({_LONG.format('doc_id')} AS doc_id)",
    },
    "19 in 20 queries unique": {
        "impressions": "* REPLACE "
        "(if(hash(search_id) % 20 = 0, query, query || ' ' || search_id) AS query)"
    },
    "A quarter of the searches on one query": {"scenario": Scenario(hot_share=0.25)},
    "As many qrels as searches": {"graded": 0.1},
    "Five segment columns": {
        "impressions": "*, "
        + ", ".join(f"'v' || (hash(user_id, {n}) % {n}) AS {s}" for s, n in _SEGMENTS.items()),
        "settings": {"segments": ["user_type", *_SEGMENTS]},
    },
}


def day(number):
    return dt.date(2023, 12, 31) + dt.timedelta(days=number)


def site(root, searches, days=1, shape="Parquet"):
    """The folder, made on first use. It has `searches` a day, and two queries for every five."""
    name = "".join(filter(str.isalnum, shape.lower()))
    folder = root / f"{searches}x{days}-{name}"
    if not (folder / "mapwatch.yaml").exists():
        # Apart, so that its memory is given back before anything is timed.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            pool.submit(_lay_out, folder, searches, days, SHAPES[shape]).result()
    return folder


class _World(World):
    scores = cache(World.scores)


def _lay_out(folder, searches, days, shape):
    searches = round(searches * shape.get("share", 1))
    world, scenario = _World(searches * 2 // 5, seed=1), shape.get("scenario", Scenario())
    for number in range(days):
        write_day(folder / "logs", world, scenario, day(number + 1), searches, number)
    graded = round(searches * shape["graded"]) if "graded" in shape else 1000
    csv.write_csv(world.qrels(graded), folder / "qrels.csv")

    duckdb.sql("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    if "qrels" in shape:
        _rewrite(folder / "qrels.csv", "read_csv('{}')", shape["qrels"], "csv", "FORMAT csv")
    for log in ("impressions", "clicks"):
        for file in list(folder.glob(f"logs/{log}/*/*")) if {log, "files"} & {*shape} else ():
            reader = "read_parquet('{}', hive_partitioning = false)"
            _rewrite(file, reader, shape.get(log, "*"), *shape.get("files", _PARQUET))
    (folder / "mapwatch.yaml").write_text(json.dumps(SETTINGS | shape.get("settings", {})))


def _rewrite(file, reader, columns, suffix, options):
    old = file.rename(file.with_suffix(".old"))
    new = file.with_suffix(f".{suffix}")
    duckdb.sql(f"COPY (SELECT {columns} FROM {reader.format(old)}) TO '{new}' ({options})")
    old.unlink()
