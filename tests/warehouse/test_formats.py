"""A warehouse of every released format must open, whole, and take another night.

Each archive holds the first two nights of `small_site`, both ordinary, as that format's first
release wrote them. Never rewrite one.
"""

import shutil
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pytest
from deltalake import DeltaTable, Field
from pyspark.sql import types as T
from small_site import BROKEN, lay_out, on, read
from stores import age, snapshot, unpack_release
from warehouses import Shelf
from warehouses import mapwatch as command

import mapwatch
from mapwatch.publish import Attempt
from mapwatch.shards import pack
from mapwatch.simulate.traffic import Scenario
from mapwatch.spark.pieces import SparkPieces
from mapwatch.spark.session import borrowed
from mapwatch.warehouse.delta import Warehouse
from mapwatch.warehouse.format import ADDED, FORMAT
from mapwatch.warehouse.local import Reader
from mapwatch.warehouse.schema import TEXT, struct
from mapwatch.warehouse.store import Bulk
from mapwatch.warehouse.tables import LABELS, MAP_BY_SEGMENT, MAP_DAILY, TABLES


def columns(folder, table):
    return {field.name: field for field in DeltaTable(folder / table.name).schema().fields}


def padded(table, rows):
    return sorted((dict.fromkeys(table.schema.names) | row for row in rows), key=repr)


def assert_readers_work(site):
    warehouse, shelf = mapwatch.open_warehouse(site / "mapwatch.yaml"), Shelf(site, None)
    for table in TABLES:
        assert warehouse.sql(f"SELECT * FROM {table.name}").column_names == table.schema.names
    old = warehouse.day(on(1))
    assert old.overall["map"] > 0 and old.overall["map_index"] is None
    statement = f"SELECT count(map), count(map_index) FROM map_daily WHERE date = '{on(1)}'"
    scored = sum(row["map"] is not None for row in read(site / "warehouse", "map_daily", on(1)))
    assert command("sql", shelf, "--format", "csv", statement).stdout.split()[-1] == f"{scored},0"
    command("report", shelf, "--out", site / "report.html")
    command("explain", shelf, old.judged()["query"][0].as_py())
    command("export", shelf, "labels", "--out", site / f"{warehouse.dates[-1]}.csv")


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_stored_warehouse_serves_the_next_night(spark, tmp_path, version):
    warehouse = tmp_path / "warehouse"
    shutil.unpack_archive(Path(__file__).with_name("formats") / f"{version}.zip", warehouse)
    before = {table.name: read(warehouse, table.name, on(1)) for table in TABLES}
    assert all(before[name] for name in ("map_daily", "labels", "changes", "evidence", "runs"))

    conf = lay_out(tmp_path, Scenario(), Scenario(), BROKEN, searches=600, late_days=0)
    for day in (0, 1):
        shutil.rmtree(tmp_path / f"logs/impressions/date={on(day)}")
    files = snapshot(warehouse)
    assert_readers_work(tmp_path)
    assert snapshot(warehouse) == files
    (attempt,) = mapwatch.run(spark, conf, on(2))

    assert [(alert.status, alert.baseline_date) for alert in attempt.alerts] == [("opened", on(1))]
    assert sum(row["impressions"] for row in read(warehouse, "labels", on(2))) > 2 * 600 * 10
    for table in TABLES:
        after = sorted(read(warehouse, table.name, on(1)), key=repr)
        assert after == padded(table, before[table.name])
        assert list(columns(warehouse, table)) == table.schema.names
    assert_readers_work(tmp_path)


@pytest.mark.parametrize("table", TABLES, ids=lambda table: table.name)
def test_released_columns_keep_their_places_and_later_ones_are_listed(folder, table):
    released = list(columns(unpack_release(folder), table))
    later = {f.name: f.dataType.simpleString() for f in table.schema if f.name not in released}
    assert ADDED.get(table.name, {}) == later, "List them in `ADDED`, in warehouse/format.py."
    assert table.schema.names == [*released, *later]
    seen = Reader(str(folder)).table(table.name).select(list(later))
    assert seen.schema.types == [table.arrow.field(name).type for name in later]


def test_a_write_adds_the_columns_that_its_table_lacks(warehouse, folder, monkeypatch):
    stored = DeltaTable(unpack_release(folder) / "map_daily")
    protocol, old = stored.protocol(), padded(MAP_DAILY, read(folder, "map_daily"))
    comments = {name: field.metadata for name, field in columns(folder, MAP_DAILY).items()}
    comments |= {name: MAP_DAILY.schema[name].metadata for name in ADDED["map_daily"]}
    new = Attempt(on(2)).stamp(MAP_DAILY.rows([{"map": 0.5, "map_index": 97.0, "note": "new"}]))

    def assert_old_rows_read_null():
        assert sorted(warehouse.rows(MAP_DAILY, "map_index IS NULL"), key=repr) == old

    def die(*arguments):
        raise SystemExit

    assert_old_rows_read_null()
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(type(warehouse._store), "write", die)  # Killed between the two commits.
        warehouse.replace(MAP_DAILY, new, [on(2)])
    assert sorted(read(folder, "map_daily"), key=repr) == old
    warehouse.replace(MAP_DAILY, new, [on(2)])

    assert_old_rows_read_null()
    assert read(folder, "map_daily", on(2)) == new.to_pylist()
    assert {name: field.metadata for name, field in columns(folder, MAP_DAILY).items()} == comments
    stored.update_incremental()
    assert (stored.protocol(), stored.version(), len(stored.file_uris())) == (protocol, 2, 3)


def test_the_workers_can_fill_a_new_column_of_any_type(spark, warehouse, folder):
    kind = T.ArrayType(struct({"tag": (TEXT, "Inner.")}))
    table = replace(LABELS, columns=LABELS.columns | {"tags": (kind, "It's a \\ and ${x}.")})
    old = padded(table, read(unpack_release(folder), "labels", on(0)))
    with borrowed(spark, "UTC"), ExitStack() as scope:
        rows = table.rows([{"query": "q", "tags": [{"tag": "new"}]}])
        pieces = SparkPieces.of(spark, [pack("labels", rows)], scope)
        warehouse.replace_bulk(table, [Bulk(on(1), "run", pieces)])
    assert sorted(read(folder, "labels", on(0)), key=repr) == old
    assert [row["tags"] for row in read(folder, "labels", on(1))] == [[{"tag": "new"}]]
    assert columns(folder, table)["tags"].metadata == {"comment": "It's a \\ and ${x}."}


def test_a_catalog_shows_the_new_columns_of_a_table_that_no_night_has_written(spark, folder):
    path = str(unpack_release(folder) / "map_daily")
    spark.sql("CREATE SCHEMA earlier")
    try:
        count = spark.catalog.createTable("earlier.map_daily", path, "delta").count()
        Warehouse(spark, str(folder)).register("earlier", [MAP_DAILY])
        found = spark.sql("SELECT * FROM earlier.map_daily WHERE map_index IS NULL")
        assert (found.columns, found.count()) == (MAP_DAILY.schema.names, count)
    finally:
        spark.sql("DROP SCHEMA earlier CASCADE")


def test_vacuum_knows_a_file_that_lacks_the_later_columns(spark, folder):
    (replaced,) = unpack_release(folder).glob(f"map_daily/date={on(0)}/*")
    warehouse = Warehouse(spark, str(folder))
    warehouse.replace(MAP_DAILY, MAP_DAILY.arrow.empty_table(), [on(0)])
    age(folder)
    warehouse.tidy(MAP_DAILY, None, compact=True)
    assert not replaced.exists() and read(folder, "map_daily", on(1))


@pytest.mark.parametrize(("name", "kind"), [("change", "string"), ("Change", "double")])
def test_a_users_column_with_a_new_columns_name_is_refused(spark, folder, name, kind):
    DeltaTable(unpack_release(folder) / MAP_BY_SEGMENT.name).alter.add_columns(Field(name, kind))
    refusal = pytest.raises(mapwatch.InputError, match=f"map_by_segment has a column {name}:{kind}")
    with refusal, Warehouse(spark, str(folder)).locked():
        pass
