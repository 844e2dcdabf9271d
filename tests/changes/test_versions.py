"""With a `ranker` column, alerts name the version, and versions are compared side by side."""

import pytest
from nights import Nights, change, truth
from support import GRADES, QUERIES, rows, run_night, search, two_days

from mapwatch.simulate.traffic import Scenario
from mapwatch.simulate.world import Ranker


def day(**versions):
    """Each version's list, and how often each query shows it."""
    return [
        search(query, docs, times=times, ranker=name)
        for name, (docs, times) in versions.items()
        for query in QUERIES
    ]


def compared(night):
    return {
        (row["arm"], row["control"]): (row["verdict"], row["change"])
        for row in rows(night, "experiments", split="ranker")
    }


def test_an_alert_names_the_version_that_took_over():
    night = two_days(day(v1=("a b", 2)), day(v2=("b a", 2)), GRADES)
    alert = night.results.alert
    assert alert.title.startswith("MAP fell 50.0% overall with the ranker 'v2'")
    assert "100% of traffic that went from the ranker 'v1' to the ranker 'v2'" in alert.message
    assert compared(night) == {}


def test_a_version_that_did_not_change_is_not_blamed():
    alert = two_days(day(v1=("a b", 2)), day(v1=("b a", 2)), GRADES).results.alert
    assert "ranker" not in alert.title + alert.message


def test_of_two_new_versions_the_worse_is_named():
    after = day(v1=("a b", 2), v2=("a b", 5), v3=("b a", 3))
    night = two_days(day(v1=("a b", 10)), after, GRADES)
    assert "with the ranker 'v3'" in night.results.alert.title
    assert night.results.alert.change == pytest.approx(0.3 * -0.5)
    # Against the one that was there first, though it is now the smallest.
    assert compared(night) == {("v2", "v1"): ("same", 0), ("v3", "v1"): ("worse", -0.5)}


def test_on_a_first_night_versions_are_compared_with_the_largest():
    night = run_night(day(a=("a b", 1), b=("b a", 3)), GRADES)
    assert compared(night) == {("a", "b"): ("better", 1)}


def test_a_small_rollout_is_measured_at_its_own_size_by_clicks():
    nights, worse = Nights(), Ranker(damage=1.2, name="v2")
    nights.run(Scenario(logs_ranker=True))
    night = nights.run(rollout := Scenario(logs_ranker=True, rollout=(worse, 0.2)))
    (row,), whole = rows(night, "experiments"), change(night)
    assert (row["arm"], row["control"], row["verdict"]) == ("v2", "v1", "worse")
    assert row["change_low"] < truth(Scenario(worse)) - 1 < row["change_high"]
    assert whole["change_low"] < truth(rollout) - 1 < whole["change_high"]


def test_as_a_segment_each_version_has_its_own_figures():
    night = run_night(day(v1=("a b", 3), v2=("b a", 1)), GRADES, segments=["ranker"])
    (row,) = rows(night, "experiments")
    assert (row["map"], row["total_searches"]) == (0.5, 40)
    assert (row["control_map"], row["control_total_searches"]) == (1, 120)
