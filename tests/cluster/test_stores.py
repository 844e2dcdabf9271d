"""A warehouse is written by deltalake on a local disk and by Spark elsewhere, alike."""

import json
import shutil
import uuid

import pytest
from small_site import BROKEN, SETTINGS, WORLD, contents, on, read

import mapwatch
from mapwatch.simulate.traffic import write_day


@pytest.fixture
def remote(spark, site):
    """The site's configuration with its warehouse under another scheme, as Hadoop mounts it."""
    table = uuid.uuid4().hex  # Hadoop keeps a mount table for as long as the session lasts.
    hadoop = spark.sparkContext._jsc.hadoopConfiguration()
    hadoop.set(f"fs.viewfs.mounttable.{table}.link./site", site.as_uri())
    warehouse = f"viewfs://{table}/site/warehouse"
    (site / "remote.yaml").write_text(json.dumps(SETTINGS | {"warehouse": warehouse}))
    return site / "remote.yaml"


def test_each_goes_on_from_what_the_other_wrote(spark, clean, site, remote):
    def writers():
        logs = sorted((site / "warehouse/labels/_delta_log").glob("*.json"))
        return ["Spark" if "Apache-Spark" in log.read_text() else "deltalake" for log in logs]

    mapwatch.run(spark, remote, on(1))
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
