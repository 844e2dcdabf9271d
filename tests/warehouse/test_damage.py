"""Damaged files are named, and taken out of their tables. Nothing else is."""

import os
import shutil
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from small_site import on, read
from stores import HARMS, age, object_store, overwrite, snapshot, unpack_release

from mapwatch import InputError, MapwatchError
from mapwatch.ledger import RunLog
from mapwatch.shards import pack
from mapwatch.spark.pieces import SparkPieces
from mapwatch.spark.session import borrowed
from mapwatch.spark.storage import Place
from mapwatch.warehouse import damage
from mapwatch.warehouse.damage import Damage
from mapwatch.warehouse.delta import Warehouse
from mapwatch.warehouse.files import DataFile
from mapwatch.warehouse.local import Reader
from mapwatch.warehouse.store import Bulk
from mapwatch.warehouse.tables import ALERTS, EVIDENCE, RUNS, TABLES

OF_THE_SAME_SIZE = ("zeroed", "garbled")


def add_file(folder, table, *days):
    is_there = (folder / table.name).exists()  # Then it may have an earlier release's comments.
    schema = pa.schema(
        DeltaTable(folder / table.name).schema().to_arrow() if is_there else table.arrow
    )
    rows = pa.Table.from_pylist([{"date": on(day), "run_id": "run"} for day in days], schema)
    write_deltalake(folder / table.name, rows, mode="append")


def harm(folder, pattern, how):
    (file,) = folder.glob(pattern)
    HARMS[how](file)
    return str(file.relative_to(folder))


def set_aside(warehouse, **options):
    with warehouse.locked():
        return warehouse.set_aside_damaged(**options)


@pytest.mark.parametrize("how", HARMS)
def test_each_table_loses_only_its_damaged_file(spark, folder, how):
    warehouse = Warehouse(spark, str(unpack_release(folder)))
    add_file(folder, ALERTS, 0)
    files = {
        "alerts": harm(folder, "alerts/*.parquet", how),
        "runs": harm(folder, "runs/*.parquet", how),
    }
    for table in (ALERTS, RUNS):
        add_file(folder, table, 2)
    healthy = {name: read(folder, name, on(1)) for name in ("map_daily", "labels", "evidence")}
    for name in healthy:
        files[name] = harm(
            folder, f"{name}/date={on(0)}/{'part=panel/' * (name == 'evidence')}*", how
        )
    remains = {file: (folder / file).read_bytes() for file in files.values() if how != "deleted"}
    expected = {
        name: Damage(name, file, (on(0), on(1)) if name == "runs" else (on(0),))
        for name, file in files.items()
    }

    quick = set_aside(warehouse)
    by_size = set() if how in OF_THE_SAME_SIZE else {*expected} - {"labels"}
    assert {found.table for found in quick} == by_size
    assert sorted(quick + set_aside(warehouse, thorough=True)) == sorted(expected.values())

    assert {name: read(folder, name) for name in healthy} == healthy
    assert [row["date"] for table in (ALERTS, RUNS) for row in warehouse.rows(table)] == [on(2)] * 2
    age(folder)
    for table in TABLES:
        warehouse.tidy(table, None, compact=True)
    assert {file: (folder / "_damaged" / file).read_bytes() for file in remains} == remains
    assert len(list(folder.glob("_damaged/evidence/*/*/*"))) == 6 - (how == "deleted")


def test_both_stores_set_files_aside_alike(warehouse, folder):
    for table in unpack_release(folder).iterdir():
        if table.name not in ("runs", "evidence"):
            shutil.rmtree(table)  # Spark takes a second to open each.
    runs = harm(folder, "runs/*.parquet", "deleted")
    add_file(folder, RUNS, 2)
    healthy = read(folder, "evidence", on(1))
    clicks = harm(folder, f"evidence/date={on(0)}/part=clicks/*", "truncated")
    panel = harm(folder, f"evidence/date={on(0)}/part=panel/*", "garbled")

    assert warehouse.set_aside_damaged(thorough=True) == [
        Damage("runs", runs, (on(0), on(1))),
        Damage("evidence", clicks, (on(0),)),
        Damage("evidence", panel, (on(0),)),
    ]
    assert read(folder, "evidence") == healthy
    assert [row["date"] for row in read(folder, "runs")] == [on(2)]
    assert (folder / "_damaged" / panel).exists()


def test_a_healthy_warehouse_is_not_touched(spark, folder):
    before = snapshot(unpack_release(folder))
    assert set_aside(Warehouse(spark, str(folder)), thorough=True) == []
    assert snapshot(folder) == before


def test_since_bounds_the_partitions_that_are_read(spark, folder):
    unpack_release(folder)
    _, new = (harm(folder, f"labels/date={on(day)}/*", "garbled") for day in (0, 1))
    runs = harm(folder, "runs/*.parquet", "garbled")
    warehouse = Warehouse(spark, str(folder))
    assert [d.file for d in set_aside(warehouse, thorough=True, since=on(5))] == [runs]
    assert [d.file for d in set_aside(warehouse, thorough=True, since=on(1))] == [new]


@pytest.mark.parametrize("how", HARMS)
def test_compaction_and_a_rewrite_name_the_file(spark, folder, how):
    add_file(folder, ALERTS, 0, 2)
    name, warehouse = harm(folder, "alerts/*.parquet", how), Warehouse(spark, str(folder))
    add_file(folder, ALERTS, 1)
    with pytest.raises(MapwatchError, match=f"{name} is damaged"):
        warehouse.tidy(ALERTS, None, compact=True)
    with pytest.raises(MapwatchError, match=f"{name} is damaged"):
        warehouse.replace(ALERTS, ALERTS.arrow.empty_table(), [on(0)])


def test_one_changed_byte_of_evidence_is_noticed(spark, folder):
    warehouse, noise = Warehouse(spark, str(folder)), pa.table({"n": [os.urandom(20_000)]})
    with borrowed(spark, "UTC"), warehouse.locked(), ExitStack() as scope:
        pieces = SparkPieces.of(spark, [pack("clicks", noise)], scope)
        warehouse.replace_bulk(EVIDENCE, [Bulk(on(0), "run", pieces)])
        (file,) = folder.glob("evidence/*/*/*")
        overwrite(file, 10_000, bytes([file.read_bytes()[10_000] ^ 1]))
        with pytest.raises(InputError, match="checksum"):
            warehouse.evidence({on(0)}, ["clicks"], scope).collect()
        assert [found.dates for found in warehouse.set_aside_damaged(thorough=True)] == [(on(0),)]


def test_a_garbled_piece_in_a_sound_parquet_file_is_named_and_set_aside(spark, folder):
    piece = pack("searches", pa.table({"n": range(100)}), small=True)
    row = piece._replace(payload=piece.payload[:-60])._asdict() | {"date": on(0), "run_id": "run"}
    rows = pa.Table.from_pylist([row], EVIDENCE.arrow)
    write_deltalake(folder / "evidence", rows, partition_by=["date", "part"])
    (file,) = folder.glob("evidence/*/*/*")
    with pytest.raises(InputError, match=f"{file.name} is damaged"):
        list(Reader(str(folder)).pieces("true"))
    assert len(set_aside(Warehouse(spark, str(folder)), thorough=True)) == 1


@contextmanager
def without_privileges():
    user = os.geteuid()
    os.seteuid(user or 65534)
    try:
        yield
    finally:
        os.seteuid(user)


@pytest.mark.parametrize("closed", ["part=panel", "part=panel/*"])
def test_a_file_that_may_not_be_read_is_not_damaged(spark, closed):
    with tempfile.TemporaryDirectory() as name:  # Unlike pytest's, any user may pass its parents.
        folder = unpack_release(Path(name))
        warehouse, before = Warehouse(spark, name), snapshot(folder)
        for path in (folder, *before):
            path.chmod(0o777)
        (path,) = folder.glob(f"evidence/date={on(0)}/{closed}")
        with warehouse.locked():
            path.chmod(0)
            with without_privileges():
                assert warehouse.set_aside_damaged(thorough=True) == []
                with pytest.raises(MapwatchError, match="Permission denied"):
                    warehouse.rows(EVIDENCE)
        path.chmod(0o777)
        assert snapshot(folder) == before


def test_a_file_in_a_store_that_refuses_is_not_damaged(spark):
    files = [DataFile("a.parquet", 100, on(0), on(0))]
    with object_store() as store:
        place = Place(spark, f"webhdfs://{store.host}/evidence")
        assert damage.wrong_sized(place, files) == damage.garbled(place, "evidence", files) == []
    assert len(store.requests) >= 2


@pytest.mark.parametrize("how", HARMS)
def test_a_reading_command_names_the_file_and_changes_nothing(folder, how):
    labels = harm(unpack_release(folder), f"labels/date={on(0)}/*", how)
    runs = harm(folder, "runs/*.parquet", how)
    before, reader = snapshot(folder), Reader(str(folder))
    with pytest.raises(InputError, match=f"{labels} is damaged.*or run {on(0)} again"):
        reader.query("SELECT * FROM labels")
    with pytest.raises(InputError, match=f"{runs} is damaged.*`mapwatch maintain`"):
        reader.rows("runs")
    assert reader.rows("labels", f"date = '{on(1)}'")
    assert snapshot(folder) == before


@pytest.fixture
def log(folder):
    """That of `runs`: five commits of one day each, and a checkpoint after the second."""
    for day in range(5):
        add_file(folder, RUNS, day)
        if day == 1:
            DeltaTable(folder / "runs").create_checkpoint()
    return folder / "runs/_delta_log"


def days_in(warehouse):
    with warehouse.locked():
        return sorted((row["date"] - on(0)).days for row in warehouse.rows(RUNS) or ())


def assert_named(spark, folder, words):
    with pytest.raises(InputError, match=words):
        Reader(str(folder)).rows("runs")
    with pytest.raises(MapwatchError, match=words):
        days_in(Warehouse(spark, str(folder)))


@pytest.mark.parametrize("how", HARMS)
def test_a_damaged_commit_is_named_and_the_remedy_works(spark, folder, log, how):
    name = harm(folder, "runs/_delta_log/*3.json", how)
    assert_named(spark, folder, f"{name} is damaged.*_last_checkpoint and the files numbered 3 and")
    for file in [*log.glob("*[34].json"), log / "_last_checkpoint"]:
        file.unlink()
    assert days_in(Warehouse(spark, str(folder))) == [0, 1, 2]


@pytest.mark.parametrize("how", ["truncated", *OF_THE_SAME_SIZE])
def test_a_damaged_checkpoint_is_named_and_the_remedy_works(spark, folder, log, how):
    name = harm(folder, "runs/_delta_log/*.parquet", how)
    assert_named(spark, folder, f"{name} is damaged.*delete it and _last_checkpoint")
    for file in (folder / name, log / "_last_checkpoint"):
        file.unlink()
    assert days_in(Warehouse(spark, str(folder))) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("how", HARMS)
def test_a_checkpoint_that_nothing_can_replace_is_named(spark, folder, log, how):
    (log / f"{0:020}.json").unlink()  # As Delta does after thirty days.
    name = harm(folder, "runs/_delta_log/*.parquet", how)
    assert_named(spark, folder, f"{name} is damaged.*move the table's folder")


@pytest.mark.parametrize("how", ["empty", "truncated"])
def test_both_stores_refuse_a_damaged_last_commit(warehouse, folder, log, how):
    name = harm(folder, "runs/_delta_log/*4.json", how)
    with pytest.raises(MapwatchError, match=f"{name} is damaged"):
        days_in(warehouse)


def test_both_stores_read_what_is_sound_in_runs_and_move_nothing(warehouse, folder):
    runs = DeltaTable(unpack_release(folder) / "runs")
    rows = runs.to_pyarrow_dataset().to_table()
    harm(folder, "runs/*.parquet", "garbled")
    warehouse.append(RUNS, rows[:1])
    before, log = snapshot(folder), RunLog(warehouse, salvage=True)
    (expected,) = rows[:1].to_pylist(maps_as_pydicts="strict")
    assert log.is_damaged and [vars(run).items() <= expected.items() for run in log.runs] == [True]
    assert snapshot(folder) == before
