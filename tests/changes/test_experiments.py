import pytest
from nights import Nights, change, truth
from support import GRADES, QUERIES, click, rows, run_night, search, two_days

from mapwatch.simulate.traffic import Scenario
from mapwatch.simulate.world import Ranker


def test_small_arms_are_judged_fairly_and_count_by_their_share():
    nights = Nights(searches=40_000)
    nights.run()
    night = nights.run(
        control=(Scenario(), 0.85),
        twin=(Scenario(), 0.05),
        rival=(Scenario(Ranker(build=1)), 0.05),
        broken=(broken := Scenario(Ranker(build=1, error=3)), 0.05),
    )
    arms = {row["arm"]: row for row in rows(night, "experiments", control="control")}
    assert arms["broken"]["verdict"] == "worse"
    for arm in ("twin", "rival"):
        assert arms[arm]["change_low"] < 0 < arms[arm]["change_high"]
    assert change(night, segment="arm=control")["verdict"] == "same"
    for row, share in ((arms["broken"], 1), (change(night), 0.05)):
        assert row["change_low"] < share * (truth(broken) - 1) < row["change_high"]
    assert change(night)["change_low"] > -0.06
    assert "5% of traffic that went from no arm to the arm 'broken'" in night.results.alert.message


@pytest.mark.parametrize("share", [0.1, 0.5])
def test_starting_and_ending_a_test_of_an_equal_ranker_raises_nothing(share):
    nights = Nights(searches=20_000)
    nights.run()
    arms = {"A": (Scenario(), 1 - share), "B": (Scenario(Ranker(build=1)), share)}
    for night in (nights.run(**arms), nights.run(**arms), nights.run()):
        assert (change(night)["verdict"], night.results.alert) == ("same", None)


def split_day(**arms):
    """Each arm's list, and how often each query shows it. The arm `none` is left blank."""
    return [
        search(query, docs, times=times, arm=None if arm == "none" else arm)
        for arm, (docs, times) in arms.items()
        for query in QUERIES
    ]


def test_a_stray_search_with_no_arm_is_no_control():
    before, after = (
        [*split_day(A=(docs, 3), B=(docs, 3)), search("q0", "a b")] for docs in ("a b", "b a")
    )
    night = two_days(before, after, GRADES)
    # The stray is one of the seven searches for its query, and did not change.
    assert night.results.alert.change == pytest.approx(-0.5 * (39 + 6 / 7) / 40, abs=1e-6)
    assert {row["control"] for row in rows(night, "experiments")} == {None}


@pytest.mark.parametrize("times", [1, 30], ids=["every search sampled", "busy queries capped"])
def test_a_broken_arm_counts_by_its_share_of_the_traffic(times):
    before, after = (
        split_day(control=("a b", times), B=(docs, 9 * times)) for docs in ("a b", "b a")
    )
    alert = two_days(before, after, GRADES).results.alert
    assert (alert.segment, alert.change) == ("all", pytest.approx(0.9 * -0.5))
    assert "90% of traffic that is served by the arm 'B'" in alert.message


def test_ramping_up_a_worse_arm_is_a_regression():
    before, after = (split_day(control=("a b", 10 - n), B=("b a", n)) for n in (1, 9))
    alert = two_days(before, after, GRADES).results.alert
    assert alert.change == pytest.approx(0.55 / 0.95 - 1, abs=0.03)


def test_a_broken_control_is_seen_behind_an_arm_that_got_better():
    before = split_day(control=("a b", 1), B=("b a", 3))
    after = split_day(control=("b a", 1), B=("a b", 3))
    alert = two_days(before, after, GRADES).results.alert
    assert (alert.segment, alert.change) == ("arm=control", -0.5)


def test_an_arm_that_takes_all_the_traffic_is_watched():
    nights = Nights(searches=6000)
    nights.run(control=(Scenario(), 1))
    assert nights.run(launch=(Scenario(Ranker(damage=1.5)), 1)).results.alert.status == "opened"


def arm_rows(first, **settings):
    events = [search("q", "a* b", arm=first), search("q", "a b", arm=first, times=3)]
    events += [search("q", "b a*", arm="new", search_id="s"), click("s", "a", action="purchase")]
    events += [search("q", "b a", arm="new")]
    return rows(run_night(events, {"q": {"a": 1, "b": 0}}, **settings), "experiments")


@pytest.mark.parametrize(
    ("name", "settings", "control"),
    [("Control", {}, "Control"), ("old", {"control_arm": "old"}, "old"), (None, {}, "unknown")],
)
def test_rates_stand_beside_map(name, settings, control):
    (row,) = arm_rows(name, **settings)
    expected = {
        "arm": "new",
        "control": control,
        "map": 0.5,
        "control_map": 1,
        "click_rate": 0.5,
        "control_click_rate": 0.25,
        "conversion_rate": 0.5,
        "control_conversion_rate": 0,
        "verdict": "too_little_data",
    }
    assert {name: row[name] for name in expected} == expected


def test_the_control_is_never_guessed():
    assert {(row["arm"], row["control"]) for row in arm_rows("old")} == {
        ("old", None),
        ("new", None),
    }
