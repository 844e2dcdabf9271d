from pathlib import Path

import pytest
from support import SHORT_RUN

import mapwatch
from mapwatch.simulate.traffic import Scenario
from mapwatch.simulate.world import Ranker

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


def _launches(tmp_path_factory, rankers, **options):
    from warehouses import simulated

    return simulated(tmp_path_factory.mktemp("shelf"), map(Scenario, rankers), **options).write()


@pytest.fixture(scope="session")
def clickbait(tmp_path_factory):
    """On the third day clicks say better, and satisfaction worse. There are no grades."""
    return _launches(tmp_path_factory, [Ranker(), Ranker(), Ranker(appeal=0.6)])


@pytest.fixture(scope="session")
def broken_queries(tmp_path_factory):
    """The busiest queries are broken on the second and third of four days."""
    broken = Ranker(scrambled=range(3))
    return _launches(tmp_path_factory, [Ranker(), broken, broken, Ranker()])


@pytest.fixture(scope="session")
def slow_drop(tmp_path_factory):
    """A small site, whose drop on the fourth day shows only in the nights taken together."""
    return _launches(tmp_path_factory, [Ranker()] * 3 + [Ranker(damage=0.43)] * 3, searches=4_000)


@pytest.fixture(scope="session")
def rollout(tmp_path_factory):
    """On the second day, a worse version of the ranker serves some of the searches."""
    from warehouses import simulated

    second = (Ranker(damage=1.0, name="[b]<v2>"), 0.3)
    days = [Scenario(logs_ranker=True), Scenario(logs_ranker=True, rollout=second)]
    return simulated(tmp_path_factory.mktemp("rollout"), days).write()


@pytest.fixture(scope="session")
def shared_data():
    """Public data sets, which are kept beside the repository and never in it."""
    folder = REPOSITORY.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(f"the public data sets are not at {folder}")
    return folder
