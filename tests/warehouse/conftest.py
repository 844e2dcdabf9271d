import pytest
from stores import mounted

from mapwatch.warehouse.delta import Warehouse


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "wh ä#1 100%"


@pytest.fixture(params=["on disk", "by Spark"])
def warehouse(request, spark, folder):
    """The warehouse in `folder`, through each store."""
    return Warehouse(spark, str(folder) if request.param == "on disk" else mounted(spark, folder))
