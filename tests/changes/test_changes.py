from dataclasses import replace

import numpy as np
import pytest
from nights import WORLD, Nights, change
from support import DATE, GRADES, NEXT, QUERIES, logs, make_job, overall, rows, search, two_days

from mapwatch.changes.cells import Cell
from mapwatch.changes.verdicts import Change, narrowest
from mapwatch.simulate.traffic import Scenario, simulate
from mapwatch.simulate.truth import shown_pairs, true_ap
from mapwatch.simulate.world import Ranker


def second_night(scenario, grades=None, **settings):
    nights = Nights(grades, **settings)
    nights.run()
    return nights.run(scenario)


def true_change(scenario):
    days = [simulate(WORLD, replace(s, zipf=0), DATE, 15_000, (9,)) for s in (Scenario(), scenario)]
    before, after = (np.nanmean(true_ap(WORLD, day, shown_pairs(WORLD, *days))) for day in days)
    return after / before - 1


def test_a_first_night_has_nothing_to_compare():
    night = Nights(searches=500).run()
    assert rows(night, "changes") == []
    assert (overall(night)["verdict"], night.results.alert) == (None, None)


@pytest.mark.parametrize(
    ("scenario", "searches"),
    [
        (Scenario(zipf=1.15, device_shares=(0.8, 0.1, 0.1)), 12_000),
        (Scenario(slopes=(1.4, 1.1, 1.2)), 12_000),
        (Scenario(click_share=0.7), 12_000),
        (Scenario(Ranker(build=1), click_share=0.7), 60_000),
    ],
    ids=["traffic mix", "layout", "fewer clicks", "equal ranker and fewer clicks"],
)
def test_harmless_nights_raise_nothing(scenario, searches):
    night = second_night(scenario, searches=searches)
    row = change(night)
    assert night.results.alert is None
    assert row["verdict"] == "same"
    assert row["change_low"] - 0.01 < true_change(scenario) < row["change_high"] + 0.01


def test_a_good_launch_that_lowers_raw_map_is_called_better():
    nights, launch = Nights(WORLD.qrels(1500)), Scenario(Ranker(build=1, error=0.8))
    nights.run()
    night = nights.run(launch)
    row = overall(night, "editorial")
    assert row["raw_change"] < -0.1
    assert (overall(night)["verdict"], night.results.alert) == ("better", None)
    for each in (row, overall(night)):
        assert each["change_low"] < true_change(launch) < each["change_high"]
        assert each["change"] == pytest.approx(true_change(launch), abs=0.04)
    assert "labels" in row["note"]


@pytest.mark.parametrize(
    ("scenario", "segment", "cause"),
    [
        (Scenario(Ranker(damage=0.5)), "all", "ordering"),
        (Scenario(Ranker(lost_share=0.08)), "all", "recall"),
        (Scenario(ranker_by_device={"mobile": Ranker(damage=1)}), "device=mobile", "ordering"),
        (Scenario(Ranker(damage=1.1, damaged_from=450)), "frequency=tail", None),
    ],
)
def test_a_drop_is_measured_named_and_explained(scenario, segment, cause):
    night = second_night(scenario, searches=60_000)
    alert = night.results.alert
    assert (alert.status, alert.segment, alert.baseline_date) == ("opened", segment, DATE)
    assert alert.cause == (cause or alert.cause)
    if segment == "all":
        assert alert.change == pytest.approx(true_change(scenario), abs=0.02)
    assert repr(alert.losers[0]["query"]) in alert.message


def test_the_change_test_does_not_depend_on_the_label_model():
    scenario = Scenario(Ranker(damage=0.8))
    assert change(second_night(scenario, click_model="coec")) == change(second_night(scenario))


def test_results_do_not_depend_on_the_number_of_shards():
    settings = {"grades": WORLD.qrels(100), "segments": ["user_type"], "searches": 6000}
    one, five = (second_night(Scenario(Ranker(damage=1)), shards=n, **settings) for n in (1, 5))
    assert rows(one, "changes") == rows(five, "changes")
    assert one.results.alert == five.results.alert is not None


@pytest.mark.parametrize(
    ("ranker", "verdicts"),
    [
        (Ranker(build=1), {"same", "too_little_data"}),
        (Ranker(build=1, error=0.7), {"same", "too_little_data", "better"}),
        (Ranker(build=1, error=3), {"worse"}),
        (Ranker(lost_share=0.2), {"worse"}),
    ],
)
def test_qrels_alone_are_not_fooled_by_their_pool(ranker, verdicts):
    night = second_night(Scenario(ranker), WORLD.qrels(800), has_clicks=False)
    assert overall(night)["raw_change"] < -0.05
    assert change(night)["verdict"] in verdicts
    assert (night.results.alert is None) == ("worse" not in verdicts)


def test_fully_graded_lists_give_the_exact_change_and_what_fell():
    night = two_days(*([search(q, docs) for q in QUERIES] for docs in ("a b", "b a")), GRADES)
    alert = night.results.alert
    assert (alert.change, alert.cause) == (-0.5, "ordering")
    assert alert.losers[0] == {
        "query": "q0",
        "ap_before": 1,
        "ap_after": 0.5,
        "documents": [{"doc_id": "a", "rank_before": 1, "rank_after": 2}],
    }


def test_lists_that_come_back_empty_are_lost_recall():
    after = [search(q, "" if n % 2 else "a b") for n, q in enumerate(QUERIES)]
    alert = two_days([search(q, "a b") for q in QUERIES], after, GRADES).results.alert
    assert (alert.change, alert.cause) == (pytest.approx(-0.5), "recall")
    assert alert.losers[0]["documents"] == [{"doc_id": "a", "rank_before": 1, "rank_after": None}]


def test_a_few_queries_are_too_little_data_however_far_they_fall():
    night = two_days(*([search(q, docs) for q in QUERIES[:5]] for docs in ("a b", "b a")), GRADES)
    row = change(night)
    assert (row["verdict"], row["detectable_drop"], night.results.alert) == (
        "too_little_data",
        None,
        None,
    )


def test_days_with_no_query_in_common_are_too_little_data():
    row = change(two_days([search("q0", "a")], [search("q1", "a")], GRADES))
    assert (row["verdict"], row["change"], row["queries"]) == ("too_little_data", None, 0)


def test_a_drop_under_the_minimum_effect_is_the_same():
    grades = {query: dict.fromkeys("abcde", 1) | {"x": 0} for query in QUERIES}
    days = [[search(q, docs) for q in QUERIES] for docs in ("a b c d e x", "a b c d x e")]
    assert change(two_days(*days, grades))["verdict"] == "worse"  # By 1/30.
    assert change(two_days(*days, grades, alerts={"min_effect": 0.05}))["verdict"] == "same"


@pytest.mark.parametrize(
    ("column", "settings"),
    [
        ("device", {}),
        ("user_type", {"segments": ["user_type"], "alerts": {"adjust_for": "user_type"}}),
    ],
)
def test_a_shift_towards_a_worse_served_group_is_no_change(column, settings):
    def day(well, badly):
        lists = {"one": ("a b", well), "two": ("b a", badly)}
        return [
            search(q, d, times=n, **{column: v}) for q in QUERIES for v, (d, n) in lists.items()
        ]

    night = two_days(day(6, 2), day(2, 6), GRADES, **settings)
    assert overall(night)["raw_change"] == pytest.approx(0.625 / 0.875 - 1, abs=1e-5)
    assert (change(night)["change"], night.results.alert) == (0, None)


def test_a_drop_in_one_segment_is_named_for_it():
    def day(new):
        lists = {"new": new, "returning": "a b"}
        return [search(q, docs, user_type=kind) for q in QUERIES for kind, docs in lists.items()]

    night = two_days(day("a b"), day("b a"), GRADES, segments=["user_type"])
    assert night.results.alert.segment == "user_type=new"
    assert change(night, segment="user_type=new")["change"] == -0.5
    assert change(night, segment="user_type=returning")["verdict"] == "same"


def test_new_settings_and_new_grades_move_raw_map_and_raise_nothing():
    events = [search(q, "b a") for q in QUERIES]
    first = make_job(GRADES, has_clicks=False)
    first.run(DATE, *logs(events))
    for grades, settings in [(GRADES, {"k": 1}), ({q: {"a": 1, "z": 1} for q in QUERIES}, {})]:
        later = make_job(grades, has_clicks=False, **settings)
        later.past = first.past
        night = later.run(NEXT, *logs(events, NEXT))
        assert overall(night)["raw_change"] <= -0.5
        assert (change(night)["change"], night.results.alert) == (0, None)


def test_a_share_of_each_querys_lists_coming_back_empty_is_lost_recall():
    before = [search(q, "a b", times=3) for q in QUERIES]
    after = [search(q, docs) for q in QUERIES for docs in ("a b", "a b", "")]
    alert = two_days(before, after, GRADES).results.alert
    assert (alert.change, alert.cause) == (pytest.approx(-1 / 3, abs=1e-5), "recall")


@pytest.mark.parametrize(("others", "named"), [(-0.07, Cell()), (0.0, Cell("tail"))])
def test_an_unproven_part_is_not_blamed_while_the_others_fell_too(others, named):
    def said(verdict, size, error, p_value):
        return Change(verdict, size, standard_error=error, p_value=p_value)

    changes = {
        Cell(): said("worse", -0.07, 0.012, 1e-8),
        Cell("head"): said("too_little_data", others, 0.03, 0.02),
        Cell("torso"): said("too_little_data", others, 0.03, 0.02),
        Cell("tail"): said("too_little_data", -0.3, 0.08, 0.002),
    }
    assert narrowest(changes) == named
