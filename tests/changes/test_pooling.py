"""Evidence builds up over nights, so that a small site gets its answers later."""

import pytest
from graded_site import on
from nights import change, truth
from support import logs, make_job, rows, search
from warehouses import stored

from mapwatch.simulate.traffic import Scenario
from mapwatch.simulate.world import Ranker

QUERIES = [f"q{n}" for n in range(330)]


def test_nights_together_catch_a_drop_that_none_shows_alone():
    job = make_job({query: {"a": 1, "b": 0} for query in QUERIES}, has_clicks=False)
    job.run(on(0), *logs([search(query, "a b", ranker="v1") for query in QUERIES]))
    nights = []
    for day, broken in ((1, 3), (2, 2), (3, 4)):
        # Each night has 100 queries of its own, of which a few lose half of their AP.
        searched = enumerate(QUERIES[day - 1 : 300 : 3] + QUERIES[300:])
        events = [search(q, "b a" if n < broken else "a b", ranker="v2") for n, q in searched]
        nights.append(job.run(on(day), *logs(events, on(day))))
    assert "worse" not in {change(night)["verdict"] for night in nights}
    assert rows(nights[0], "changes", baseline="pooled") == []
    assert [night.results.alert for night in nights[:2]] == [None, None]

    pooled, alert = change(nights[2], baseline="pooled"), nights[2].results.alert
    assert (pooled["verdict"], pooled["nights"], pooled["queries"]) == ("worse", 3, 330)
    assert (alert.status, alert.baseline_date) == ("opened", on(0))
    assert alert.change == pooled["change"] == pytest.approx(-0.5 * 9 / 330, abs=1e-6)
    assert "over the last 3 nights" in alert.message


def test_each_night_after_a_launch_makes_its_size_surer(slow_drop):
    whole, true = {"frequency": "all", "device": "all"}, truth(Scenario(Ranker(damage=0.43))) - 1
    said = stored(slow_drop, "changes", baseline="last_good", date=on(3), **whole)
    said += stored(slow_drop, "changes", baseline="pooled", baseline_date=on(2), **whole)
    assert [(row["nights"], row["baseline_nights"]) for row in said] == [(1, 3), (2, 3), (3, 3)]
    assert all(row["change_low"] < true < row["change_high"] for row in said)
    assert said[2]["standard_error"] < said[0]["standard_error"]


def test_a_launch_is_judged_by_the_lists_nearest_to_it():
    """The stock of a few queries gets worse two days later, which is not the launch's doing."""
    job = make_job({query: {"a": 1, "b": 0} for query in QUERIES}, has_clicks=False)
    for day in range(4):
        late = QUERIES[:6] if day == 3 else []
        version = "v2" if day else "v1"
        events = [
            search(q, "b a" if q in late else "a b", ranker=version, times=2) for q in QUERIES
        ]
        night = job.run(on(day), *logs(events, on(day)))
    tonight, pooled = change(night), change(night, baseline="pooled")
    assert tonight["change"] == pytest.approx(-0.5 * 6 / 330, abs=1e-6)
    assert pooled["nights"] == 3
    assert tonight["change"] / 10 < pooled["change"] < 0


def test_days_make_one_baseline_only_if_they_show_the_same_ranker():
    job = make_job({query: {"a": 1, "b": 0, "x": 0} for query in QUERIES}, has_clicks=False)
    _, *nights = (
        job.run(on(day), *logs([search(query, docs, times=2) for query in QUERIES[:50]], on(day)))
        for day, docs in enumerate(["a b", "a b", "a x", "a x", "a x"])
    )
    assert [change(night)["baseline_nights"] for night in nights] == [1, 2, 1, 2]
