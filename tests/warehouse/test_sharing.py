"""One path that is one folder to the driver and another to the workers, as on a cluster."""

import os
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from pyspark.errors import PythonException
from small_site import on
from stores import unpack_release

from mapwatch import ConfigError
from mapwatch.shards import pack
from mapwatch.spark.errors import damaged_file
from mapwatch.spark.pieces import SparkPieces
from mapwatch.spark.session import borrowed
from mapwatch.warehouse.delta import Warehouse
from mapwatch.warehouse.store import Bulk
from mapwatch.warehouse.tables import LABELS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it needs /proc")


@pytest.fixture
def unshared(spark, tmp_path, monkeypatch):
    """The path goes through a link to the working directory, which only the driver changes."""
    of_workers = Path(spark._jvm.System.getProperty("user.dir"))
    (tmp_path / "workers").mkdir()
    way = os.path.relpath(tmp_path / "workers", of_workers)
    of_driver = tmp_path / "driver" / of_workers.relative_to("/")
    of_driver.mkdir(parents=True)
    (of_driver / way).resolve().mkdir(parents=True)
    monkeypatch.chdir(of_driver)
    (tmp_path / "disk").symlink_to(f"/proc/self/cwd/{way}")
    return tmp_path / "disk/warehouse"


def test_files_that_the_driver_cannot_see_are_not_committed(spark, unshared, tmp_path):
    warehouse, rows = Warehouse(spark, str(unshared)), LABELS.rows([{"query": "q"}])
    with borrowed(spark, "UTC"), warehouse.locked(), ExitStack() as scope:
        bulk = Bulk(on(0), "run", SparkPieces.of(spark, [pack("labels", rows)], scope))
        with pytest.raises(ConfigError, match="workers do not share this folder"):
            warehouse.replace_bulk(LABELS, [bulk])
        assert warehouse.rows(LABELS) is None
    assert list(tmp_path.glob("workers/warehouse/labels/*/*.parquet"))


def test_evidence_that_a_worker_cannot_see_is_not_damaged(spark, unshared):
    warehouse = Warehouse(spark, str(unpack_release(unshared)))
    with borrowed(spark, "UTC"), warehouse.locked(), ExitStack() as scope:
        with pytest.raises(PythonException) as failure:
            warehouse.evidence({on(0)}, ["clicks"], scope).each(lambda piece: [piece]).collect()
        assert "workers do not share this folder" in str(damaged_file(failure.value))
        assert warehouse.set_aside_damaged(thorough=True) == []


def test_a_cluster_is_asked_before_the_work_begins(spark, unshared, tmp_path, monkeypatch):
    shared, apart = (Warehouse(spark, str(path)) for path in (tmp_path / "shared", unshared))
    with borrowed(spark, "UTC"), shared.locked(), apart.locked():
        monkeypatch.setattr(spark.sparkContext, "master", "yarn")
        shared.require_shared()
        with pytest.raises(ConfigError, match="workers do not share this folder"):
            apart.require_shared()
        assert list((tmp_path / "shared").iterdir()) == []
