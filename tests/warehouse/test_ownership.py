"""mapwatch neither adopts nor deletes what other people have put in its way."""

import shutil
import uuid

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from small_site import lay_out, on, read
from stores import HARMS, age, snapshot, unpack_release

import mapwatch
from mapwatch import InputError
from mapwatch.simulate.traffic import Scenario
from mapwatch.warehouse.tables import LABELS

DAY = f"date={on(0)}"
AS_SPARK_NAMES_IT = f"part-00000-{uuid.uuid4()}.c000.snappy.parquet"
THEIRS = [
    "README.md",
    "grades 100%.csv",
    AS_SPARK_NAMES_IT,
    f"{DAY}/mine.parquet",
    f"{DAY}/{AS_SPARK_NAMES_IT}",
    f"{DAY}/part-{uuid.uuid4()}.parquet",
    f"archive/{DAY}/{AS_SPARK_NAMES_IT}",
]


def put(file):
    file.parent.mkdir(parents=True, exist_ok=True)
    if file.suffix == ".parquet":
        pq.write_table(pa.table({"run_id": ["theirs"], "query": ["boots"]}), file)
    else:
        file.write_text("theirs")
    return file


def test_a_run_stops_before_it_writes_any_table(spark, tmp_path):
    conf = lay_out(tmp_path, Scenario(), searches=50)
    put(tmp_path / "warehouse/labels/grades.csv")
    before = snapshot(tmp_path)
    with pytest.raises(InputError, match=r"warehouse/labels holds grades\.csv.*set 'warehouse'"):
        mapwatch.run(spark, conf, on(0))
    assert snapshot(tmp_path) == before


def test_a_tables_name_that_is_taken_is_refused(warehouse, folder):
    for name in ("runs", *(f"labels/{name}" for name in THEIRS)):
        file = put(folder / name)
        with pytest.raises(InputError, match="needs that name for a table"), warehouse.locked():
            pass
        assert file.exists()
        shutil.rmtree(folder)


def test_somebody_elses_delta_table_is_refused(warehouse, folder):
    write_deltalake(folder / "changes", pa.table({"date": [on(0)]}))
    with pytest.raises(InputError, match=r"changes .* not mapwatch's"), warehouse.locked():
        pass


def test_first_writes_that_were_killed_and_things_beside_the_tables_pass(warehouse, folder):
    for log in unpack_release(folder).glob("*/_delta_log"):
        shutil.rmtree(log)
    put(folder / f"evidence/_delta_log/_commit_{uuid.uuid4()}.json.tmp")
    file = next(folder.glob(f"labels/{DAY}/*"))
    HARMS["truncated"](file)
    file.with_name(f"{file.name}#1").touch()
    put(folder / "README.md")
    put(folder / "labels-2023/grades.csv")
    with warehouse.locked():
        assert warehouse.rows(LABELS) is None


def test_vacuum_takes_our_files_and_no_others(warehouse, folder):
    labels = unpack_release(folder) / "labels"
    (replaced,), (live,) = (list(labels.glob(f"date={on(day)}/*")) for day in (0, 1))
    stray = shutil.copy(live, live.with_name(AS_SPARK_NAMES_IT))
    theirs = [put(labels / name) for name in THEIRS]
    theirs.append(shutil.copy(live, live.with_name("a copy.parquet")))
    (labels / "empty").mkdir()
    DeltaTable(labels).delete(f"date = '{on(0)}'")
    rows = read(folder, "labels")
    age(labels)

    warehouse.tidy(LABELS, None, compact=False)

    assert [file for file in [*theirs, labels / "empty"] if not file.exists()] == []
    assert not replaced.exists() and not stray.exists()
    assert read(folder, "labels") == rows != []
