"""Clicks and grades as witnesses: each has its own change, and clicks never outvote editors."""

import numpy as np
import pytest
from support import DATE, NEXT, logs, make_job, overall, rows, search

QUERIES = [f"q{n}" for n in range(150)]
# Too few to calibrate the click model on, which would silence useless clicks by itself.
GRADES = {query: {"a": 1, "b": 0, "c": 0, "d": 0} for query in QUERIES[:40]}


def day(order, liked, seed):
    """Users click a liked result four times as often as another, wherever it stands."""
    chance = np.random.default_rng(seed)
    return [
        search(
            query,
            [
                doc + "*" * (chance.random() < (0.6 if doc in liked(query) else 0.15))
                for doc in order(query)
            ],
        )
        for query in QUERIES
        for _ in range(20)
    ]


def nights(before, after, liked):
    job = make_job(GRADES)
    job.run(DATE, *logs(day(before, liked, 1)))
    return job.run(NEXT, *logs(day(after, liked, 2), NEXT))


def at_random(query):
    return "abcd"[int(query[1:]) % 4]


@pytest.fixture(scope="module")
def weak():
    """The relevant result falls from first to third, and clicks have nothing to do with it."""
    return nights(lambda query: "abcd", lambda query: "bcad", at_random)


def test_weak_clicks_stay_out_of_merged_labels(weak):
    assert rows(weak, "label_quality", evidence="all")[0]["verdict"] == "weak"
    assert {row["source"] for row in rows(weak, "labels")} == {"editorial", None}
    assert overall(weak)["map"] == overall(weak, "editorial")["map"] == pytest.approx(1 / 3)
    assert overall(weak, "clicks")["queries"] > len(GRADES)


def test_weak_clicks_do_not_outvote_grades(weak):
    assert (weak.results.alert.status, overall(weak)["verdict"]) == ("opened", "worse")
    assert overall(weak)["change"] == overall(weak, "editorial")["change"]
    assert overall(weak)["change"] == pytest.approx(-2 / 3)
    assert "by editors' grades" in weak.results.alert.message


def test_each_label_source_has_its_own_change(weak):
    row = overall(weak, "clicks")
    assert row["verdict"] != "worse"
    assert row["change_low"] < 0 < row["change_high"]


@pytest.fixture(scope="module")
def misled():
    """Users like an irrelevant result, which falls from second to fourth: half of AP by clicks."""
    return nights(lambda query: "abcd", lambda query: "acdb", lambda query: "b")


def test_weak_clicks_raise_nothing_against_grades_that_see_no_drop(misled):
    assert [overall(misled, s)["verdict"] for s in ("clicks", "editorial")] == ["worse", "same"]
    assert misled.results.alert is None


def test_the_index_by_weak_clicks_is_no_surer_than_their_change(misled):
    row = overall(misled, "clicks")
    assert row["map_index_low"] < 50 < row["map_index_high"]
    assert overall(misled)["map_index"] == 100


def test_a_fall_in_graded_queries_is_heard_over_useful_clicks_on_many_others():
    def order(is_later):
        return lambda query: "abcd" if (query in GRADES) != is_later else "bacd"

    night = nights(order(False), order(True), lambda query: "a")
    assert rows(night, "label_quality", evidence="all")[0]["verdict"] == "useful"
    assert overall(night, "clicks")["verdict"] != "worse"
    assert night.results.alert.change == pytest.approx(-0.5)
