import pytest
from warehouses import simulated

from mapwatch.errors import ConfigError
from mapwatch.nightly import accept_all
from mapwatch.simulate.traffic import Scenario
from mapwatch.simulate.world import Ranker


def test_accept_tells_of_every_incident_that_it_closes(spark, tmp_path):
    broken = Ranker(damage=1.5, damaged_from=100, scrambled=range(3))
    shelf = simulated(tmp_path, [Scenario(), Scenario(broken)]).write()
    closed = accept_all(spark, shelf.conf)
    assert [(alert.kind, alert.status) for alert in closed] == [
        ("regression", "resolved"),
        ("query", "resolved"),
    ]
    with pytest.raises(ConfigError, match="nothing to accept"):
        accept_all(spark, shelf.conf)
