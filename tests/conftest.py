from pathlib import Path

import pytest
from support import SHORT_RUN

import mapwatch

REPOSITORY = Path(__file__).resolve().parent.parent


@pytest.fixture(scope="session")
def spark():
    """One embedded Spark with Delta, for every test that needs a JVM."""
    session = mapwatch.start_spark(SHORT_RUN)
    yield session
    session.stop()


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The warehouse of `mapwatch demo`, with its planted regression. Only to be read."""
    from warehouses import shelve_demo  # Slow to import, and most tests have no use for it.

    return shelve_demo(tmp_path_factory.mktemp("demo"))


@pytest.fixture(scope="session")
def awkward_shelf(tmp_path_factory):
    """Two days of lists and text that are hard to get right. Only to be read."""
    from warehouses import AWKWARD_DAYS, AWKWARD_GRADES, shelve

    folder = tmp_path_factory.mktemp("awkward")
    return shelve(folder, AWKWARD_DAYS, AWKWARD_GRADES, segments=["shop"], k=5)


@pytest.fixture(scope="session")
def shared_data():
    """Public data sets, which are kept beside the repository and never in it."""
    folder = REPOSITORY.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(f"the public data sets are not at {folder}")
    return folder
