import os
import time
import uuid
from contextlib import ExitStack

import pyarrow as pa
import pytest
from deltalake import DeltaTable, Field, write_deltalake
from deltalake.schema import PrimitiveType
from pyspark.errors import PythonException
from small_site import on, read

from mapwatch import ConfigError, InputError, MapwatchError
from mapwatch.shards import KEY_SPACE, pack
from mapwatch.spark.errors import damaged_file
from mapwatch.spark.pieces import SparkPieces
from mapwatch.spark.session import borrowed
from mapwatch.warehouse.delta import Warehouse
from mapwatch.warehouse.store import Bulk
from mapwatch.warehouse.tables import EVIDENCE, LABELS

AWKWARD = "wh ä#1 'x'"


def test_a_rerun_with_no_rows_clears_its_date_and_no_other(spark, tmp_path):
    warehouse = Warehouse(spark, str(tmp_path / AWKWARD))
    rows = LABELS.rows([{"query": "q", "doc_id": "007", "clicks": 2}])
    with borrowed(spark, "UTC"), warehouse.locked(), ExitStack() as scope:
        some, none = (SparkPieces.of(spark, [pack("labels", t)], scope) for t in (rows, rows[:0]))
        warehouse.replace_bulk(LABELS, [Bulk(on(0), "first", some), Bulk(on(1), "first", some)])
        warehouse.replace_bulk(LABELS, [Bulk(on(1), "second", none)])
    expected = [{"date": on(0), "run_id": "first", **rows.to_pylist()[0]}]
    assert read(tmp_path / AWKWARD, "labels") == expected
    by_spark = spark.read.format("delta").load(str(tmp_path / AWKWARD / "labels"))
    assert [row.asDict() for row in by_spark.where("doc_id = '007'").collect()] == expected


def test_stored_pieces_come_back_by_date_part_and_key(spark, tmp_path):
    warehouse, half = Warehouse(spark, str(tmp_path / AWKWARD)), KEY_SPACE // 2
    low, high, other = (
        pack(part, pa.table({"n": [first]}), first, first + half - 1)
        for part, first in (("clicks", 0), ("clicks", half), ("searches", 0))
    )
    with borrowed(spark, "UTC"), warehouse.locked(), ExitStack() as scope:
        pieces = SparkPieces.of(spark, [low, high, other], scope)
        warehouse.replace_bulk(EVIDENCE, [Bulk(on(day), "run", pieces) for day in range(2)])
        stored = warehouse.evidence({on(1)}, ["clicks"], scope)
        assert sorted(stored.collect()) == [low, high]
        assert stored.only("clicks", below=half).collect() == [low]


@pytest.fixture(params=["from the workers", "from the driver"])
def write_labels(request, spark, tmp_path):
    warehouse, rows = Warehouse(spark, str(tmp_path)), LABELS.rows([{"query": "q", "doc_id": "d"}])

    def write(date):
        if request.param == "from the driver":
            stamped = rows.append_column("date", [[date]]).append_column("run_id", [["run"]])
            return warehouse.replace(LABELS, stamped, [date])
        with borrowed(spark, "UTC"), ExitStack() as scope:
            pieces = SparkPieces.of(spark, [pack("labels", rows)], scope)
            return warehouse.replace_bulk(LABELS, [Bulk(date, "run", pieces)])

    return write


def test_a_table_that_is_not_ours_is_left_alone(write_labels, tmp_path):
    theirs = [{"date": on(0), "mine": 1}]
    write_deltalake(tmp_path / "labels", pa.Table.from_pylist(theirs), partition_by=["date"])
    with pytest.raises(InputError, match="not mapwatch's"):
        write_labels(on(0))
    assert read(tmp_path, "labels") == theirs


def test_a_column_that_a_user_has_added_stays(write_labels, tmp_path):
    write_labels(on(0))
    DeltaTable(tmp_path / "labels").alter.add_columns(Field("remark", PrimitiveType("string")))
    write_labels(on(1))
    assert [row["remark"] for row in read(tmp_path, "labels")] == [None, None]


def test_a_comment_that_a_user_has_changed_stays(write_labels, tmp_path):
    write_labels(on(0))
    DeltaTable(tmp_path / "labels").alter.set_column_metadata("query", {"comment": "Ours."})
    write_labels(on(1))
    comments = {
        f.name: f.metadata["comment"] for f in DeltaTable(tmp_path / "labels").schema().fields
    }
    assert comments["query"] == "Ours."
    assert len(read(tmp_path, "labels")) == 2


def test_tidying_merges_files_and_removes_only_strays_of_over_a_week(spark, tmp_path):
    warehouse, labels = Warehouse(spark, str(tmp_path / AWKWARD)), tmp_path / AWKWARD / "labels"
    pieces = [pack("labels", LABELS.rows([{"query": query, "doc_id": "d"}])) for query in "ab"]
    with borrowed(spark, "UTC"), warehouse.locked(), ExitStack() as scope:
        for run_id in ("replaced", "live"):
            bulk = Bulk(on(0), run_id, SparkPieces.of(spark, pieces, scope))
            warehouse.replace_bulk(LABELS, [bulk])
    old_stray, new_stray = (labels / f"date={on(0)}/part-{uuid.uuid4()}.parquet" for _ in range(2))
    old_stray.touch()
    for file in labels.glob("date=*/*"):
        os.utime(file, (time.time() - 8 * 86400,) * 2)
    new_stray.touch()

    warehouse.tidy(LABELS, None, compact=True)

    assert (old_stray.exists(), new_stray.exists()) == (False, True)
    assert len(DeltaTable(labels).file_uris()) == 1
    for version, run_id in enumerate(("replaced", "live", "live")):
        rows = spark.read.format("delta").option("versionAsOf", version).load(str(labels)).collect()
        assert sorted((row.query, row.run_id) for row in rows) == [("a", run_id), ("b", run_id)]


def test_a_damaged_file_is_named(spark, tmp_path):
    warehouse, piece = Warehouse(spark, str(tmp_path)), pack("clicks", pa.table({"n": [1]}))
    with borrowed(spark, "UTC"), ExitStack() as scope:
        warehouse.replace_bulk(
            EVIDENCE, [Bulk(on(0), "run", SparkPieces.of(spark, [piece], scope))]
        )
        (file,) = tmp_path.glob("evidence/*/*/*.parquet")
        file.write_bytes(bytes(file.stat().st_size))
        with pytest.raises(PythonException) as on_a_worker:
            warehouse.evidence({on(0)}, ["clicks"], scope).each(lambda piece: [piece]).collect()
        with pytest.raises(MapwatchError, match="Cannot read") as on_the_driver:
            warehouse.rows(EVIDENCE)
    assert str(damaged_file(on_a_worker.value)).startswith(f"Cannot read {file}: ")
    assert f"{file} is damaged" in str(on_the_driver.value)
    assert on_the_driver.value.exit_code == 1


def test_a_path_that_deltalake_cannot_open_is_refused_at_once(spark, tmp_path):
    with pytest.raises(ConfigError, match="path holds '\\['"):
        Warehouse(spark, str(tmp_path / "a[1]")).rows(LABELS)
