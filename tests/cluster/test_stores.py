"""A warehouse is written by deltalake on a local disk and by Spark elsewhere, alike."""

import json
import shutil
from itertools import cycle

import pytest
from small_site import BROKEN, SETTINGS, WORLD, contents, on, read
from stores import HARMS, mounted

import mapwatch
from mapwatch.simulate.traffic import write_day
from mapwatch.warehouse.delta import Warehouse


@pytest.fixture
def remote(spark, site):
    """The site's configuration with its warehouse under another scheme, as Hadoop mounts it."""
    warehouse = mounted(spark, site / "warehouse")
    (site / "remote.yaml").write_text(json.dumps(SETTINGS | {"warehouse": warehouse}))
    return site / "remote.yaml"


def test_each_goes_on_from_what_the_other_wrote(spark, clean, site, remote):
    def writers():
        logs = sorted((site / "warehouse/labels/_delta_log").glob("*.json"))
        return ["Spark" if "Apache-Spark" in log.read_text() else "deltalake" for log in logs]

    # The site is a copy and the warehouse has a new address, so nothing shows it to be the same.
    mapwatch.run(spark, remote, on(1), take_over=True)
    assert writers() == ["deltalake", "Spark"]
    assert contents(site / "warehouse") == clean.tables

    shutil.rmtree(site / "warehouse")
    mapwatch.run(spark, remote, on(0))
    for _ in range(2):
        mapwatch.run(spark, site / "mapwatch.yaml", on(1))
    assert writers() == ["Spark", "deltalake", "deltalake"]
    assert contents(site / "warehouse") == clean.tables


@pytest.mark.parametrize("conf", ["mapwatch.yaml", "remote.yaml"])
def test_maintenance_deletes_only_old_detail_and_only_when_asked(spark, clean, site, remote, conf):
    def dates(name):
        return {row["date"] for row in read(site / "warehouse", name)}

    mapwatch.run(spark, site / "mapwatch.yaml", on(1))
    mapwatch.maintain(spark, site / conf)
    assert contents(site / "warehouse") == clean.tables
    with pytest.raises(mapwatch.ConfigError, match="at least 17"):
        mapwatch.maintain(spark, site / conf, keep_days=3)

    write_day(site / "logs", WORLD, BROKEN, on(17), 2000, 17)
    mapwatch.run(spark, site / "mapwatch.yaml", on(17))
    mapwatch.maintain(spark, site / conf, keep_days=17)
    assert on(0) in dates("labels")  # It is the open regression's baseline.

    mapwatch.accept(spark, site / "mapwatch.yaml")
    mapwatch.maintain(spark, site / conf, keep_days=17)
    assert dates("labels") == dates("evidence") == {on(1), on(17)}
    assert dates("map_daily") == {on(0), on(1), on(17)}


@pytest.mark.parametrize("conf", ["mapwatch.yaml", "remote.yaml"])
def test_with_a_damaged_file_of_every_table_set_aside_a_rerun_restores_all(
    spark, clean, site, remote, conf
):
    for table, how in zip(sorted((site / "warehouse").iterdir()), cycle(HARMS.values())):
        for file in sorted(table.rglob("part-*.parquet"))[:1]:
            how(file)
    warehouse = Warehouse(spark, mapwatch.load_config(site / conf).warehouse)
    with warehouse.locked():
        found = warehouse.set_aside_damaged(thorough=True)
    assert {"evidence", "runs", "map_daily", "labels"} <= {damage.table for damage in found}
    assert {damage.dates for damage in found} == {(on(0),)}
    mapwatch.run(spark, site / conf, on(0), on(1))
    assert contents(site / "warehouse") == clean.tables


def test_spark_goes_on_from_a_log_that_was_mended_as_the_message_says(spark, clean, site, remote):
    mapwatch.run(spark, site / "mapwatch.yaml", on(1))
    commit = site / f"warehouse/evidence/_delta_log/{1:020}.json"
    HARMS["truncated"](commit)
    with pytest.raises(mapwatch.MapwatchError, match=rf"{commit.name} is damaged.*numbered 1 and"):
        mapwatch.run(spark, remote, on(1))
    commit.unlink()
    mapwatch.run(spark, remote, on(1))
    assert contents(site / "warehouse") == clean.tables


def test_a_backup_brings_a_days_evidence_back_as_the_docs_say(spark, clean, site):
    folder, warehouse = site / "warehouse", Warehouse(spark, str(site / "warehouse"))
    next(folder.glob("evidence/*/part=clicks/*")).unlink()
    with warehouse.locked():
        (damage,) = warehouse.set_aside_damaged()
    (folder / "_damaged" / damage.file).parent.mkdir(exist_ok=True)
    shutil.copy(clean.first / "warehouse" / damage.file, folder / "_damaged" / damage.file)
    backup = spark.read.parquet(f"{folder}/_damaged/evidence")
    backup.write.format("delta").mode("append").save(f"{folder}/evidence")
    mapwatch.run(spark, site / "mapwatch.yaml", on(1))
    assert contents(folder) == clean.tables
