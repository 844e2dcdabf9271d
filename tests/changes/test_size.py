"""A change is reported at its true size, whatever the evidence for it."""

import pytest
from nights import WORLD, Nights, after_a_plain_night, change, truth

from mapwatch.simulate.traffic import Scenario
from mapwatch.simulate.world import Ranker, World


@pytest.mark.parametrize("share", [0.03, 0.2])
def test_queries_that_find_nothing_lose_just_what_they_had(share):
    scenario = Scenario(Ranker(empty_share=share))
    misses = []
    for world in (World(WORLD.queries, WORLD.seed + more) for more in range(3)):
        nights, true = Nights(world=world), truth(scenario, world) - 1
        nights.run()
        row = change(night := nights.run(scenario))
        misses.append(row["change"] - true)
        assert row["change_low"] < true < row["change_high"]
        if share > 0.1:
            assert (row["verdict"], night.results.alert.cause) == ("worse", "recall")
    assert sum(misses) / 3 == pytest.approx(0, abs=0.015)


def test_a_few_grades_move_a_change_little():
    scenario = Scenario(Ranker(damage=0.8))
    without = change(after_a_plain_night().run(scenario))
    nights = Nights(WORLD.qrels(10, slips=1 / 6))
    nights.run()
    row = change(nights.run(scenario))
    assert row["verdict"] == without["verdict"] == "worse"
    assert row["change"] == pytest.approx(without["change"], rel=0.2)


def test_the_weighted_change_counts_each_query_by_its_searches():
    scenario = Scenario(Ranker(scrambled=range(10)))
    row, true = change(after_a_plain_night().run(scenario)), truth(scenario, by_traffic=True) - 1
    assert row["change_weighted_low"] < true < row["change_weighted_high"] < -0.05
    assert row["change_low"] < truth(scenario) - 1 < row["change_high"]
    assert row["change_weighted"] < row["change_low"]
