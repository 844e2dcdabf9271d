"""How far the rankings moved overnight, and whether that was a launch."""

import pytest
from nights import Nights, change
from support import GRADES, QUERIES, search, two_days

from mapwatch.simulate import site
from mapwatch.simulate.traffic import Scenario
from mapwatch.simulate.world import Ranker


def churn(before, after):
    """Each day is the lists that every query shows, twice each."""
    days = ([search(q, docs, times=2) for q in QUERIES for docs in day] for day in (before, after))
    row = change(two_days(*days, GRADES))
    return row["churn"], row["launch"]


def test_churn_runs_from_the_same_lists_to_no_document_in_common():
    assert churn(["a b"], ["a b"]) == (0, False)
    assert churn(["a b"], ["x y"]) == (1, True)
    assert 0 < churn(["a b"], ["b a"])[0] < churn(["a b"], ["a x"])[0] < churn(["a b"], ["x b"])[0]


def test_lists_that_differ_within_a_day_are_no_churn():
    assert churn(["a b", "x y"], ["a b", "x y"]) == (0, False)


@pytest.mark.parametrize(("new", "is_launch"), [(1, False), (10, True)])
def test_a_new_version_with_enough_traffic_is_a_launch_though_no_list_moved(new, is_launch):
    def day(**versions):
        return [search(q, "a b", ranker=v, times=n) for q in QUERIES for v, n in versions.items()]

    row = change(two_days(day(v1=50), day(v1=50 - new, v2=new), GRADES))
    assert (row["churn"], row["launch"]) == (0, is_launch)


@pytest.mark.parametrize(("emptied", "filled", "is_launch"), [(20, 0, True), (10, 10, False)])
def test_lists_that_only_get_shorter_are_a_launch(emptied, filled, is_launch):
    def day(empty):
        return [search(f"q{n}", "" if n in empty else "a b", times=2) for n in range(1000)]

    row = change(two_days(day(range(filled)), day(range(100, 100 + emptied)), GRADES))
    assert row["churn"] < 0.025
    assert row["launch"] == is_launch


def test_a_slightly_different_ranker_is_a_launch_for_one_night_and_turnover_is_none():
    nights, new = Nights(searches=3000, turnover=site.TURNOVER), Scenario(Ranker(damage=0.3))
    nights.run()
    days = [(Scenario(), 1), (Scenario(click_share=0.7), 1), (Scenario(), 4), (new, 1), (new, 1)]
    said = [change(nights.run(scenario, after=after)) for scenario, after in days]
    assert [row["launch"] for row in said] == [False, False, False, True, False]
    assert said[0]["churn"] == pytest.approx(site.TURNOVER, abs=0.01)
    assert said[2]["churn"] == pytest.approx(4 * site.TURNOVER, abs=0.025)
