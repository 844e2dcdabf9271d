"""A warehouse is written by deltalake on a local disk and by Spark elsewhere, alike."""

import json
import shutil

import pytest
from small_site import SETTINGS, contents, on

import mapwatch


@pytest.fixture
def remote(spark, site):
    """The site's configuration with its warehouse under another scheme, as Hadoop mounts it."""
    hadoop, warehouse = spark.sparkContext._jsc.hadoopConfiguration(), "viewfs://far/site/warehouse"
    hadoop.set("fs.viewfs.mounttable.far.link./site", site.as_uri())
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
