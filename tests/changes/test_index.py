"""The MAP index follows true quality, and nothing else."""

import datetime as dt

import pytest
from graded_site import Site
from nights import WORLD, Nights, truth
from support import DATE, GRADES, NEXT, QUERIES, logs, make_job, overall, rows, search

from mapwatch.alerts.incidents import acceptances
from mapwatch.simulate import site
from mapwatch.simulate.traffic import Scenario
from mapwatch.simulate.world import Ranker

BROKEN = Scenario(ranker_by_device={"mobile": Ranker(damage=1.5)})
STORY = [Scenario(), BROKEN, BROKEN, Scenario()]


def interval(row):
    return row["map_index_low"], row["map_index"], row["map_index_high"]


def assert_near(row, true, points):
    """Within these points of the truth, and a tenth of its distance from 100."""
    low, middle, high = interval(row)
    assert low < 100 * true < high
    assert middle == pytest.approx(100 * true, abs=points + 10 * abs(1 - true))


@pytest.fixture(scope="module")
def story():
    nights = Nights(WORLD.qrels(300), segments=["user_type"])
    return [nights.run(scenario) for scenario in STORY]


def test_every_row_starts_at_exactly_100(story):
    for name in ("map_daily", "map_by_segment"):
        assert set(map(interval, rows(story[0], name))) == {(100, 100, 100)}


@pytest.mark.parametrize("device", [None, "mobile", "desktop"])
def test_it_follows_a_drop_and_the_recovery(story, device):
    assert truth(BROKEN, device="mobile") < 0.8
    for night, scenario in zip(story[1:], STORY[1:], strict=True):
        assert_near(overall(night, device=device or "all"), truth(scenario, device=device), 3)


@pytest.mark.parametrize("value", ["new", "returning"])
def test_a_segment_has_an_index_of_its_own(story, value):
    for night, scenario in zip(story[1:], STORY[1:], strict=True):
        (row,) = rows(night, "map_by_segment", label_source="merged", value=value)
        assert_near(row, truth(scenario), 3)


def test_it_stays_level_through_turnover_and_a_weekend_while_raw_map_slides():
    nights = Nights(WORLD.qrels(300), turnover=site.TURNOVER)
    seen = [nights.run(site.WEEKDAY)]
    for days in (4, 1, 2):  # Friday, Saturday and Monday.
        scenario = site.on(nights.date + dt.timedelta(days=days))
        seen.append(night := nights.run(scenario, after=days))
        assert_near(overall(night), truth(scenario, nights.world), 3)
    assert overall(seen[-1], "editorial")["map"] < 0.9 * overall(seen[0], "editorial")["map"]
    assert nights.job.past.log.find("regression") == []


def test_it_goes_on_across_a_gap_in_the_dates():
    graded = Site()
    graded.run(0)
    graded.run(1, mobile=100, desktop=100)
    graded.accept(1)
    levels = []
    for day, broken in ((40, 100), (80, 200), (81, 0)):
        graded.run(day, mobile=broken, desktop=broken)
        levels.append(overall(graded.night)["map_index"])
    # A broken query has an AP of 1/2, and there are 200 queries.
    assert levels == pytest.approx([75, 50, 100], abs=0.01)


def test_a_night_that_cannot_be_compared_keeps_the_level_and_is_less_sure():
    graded = Site()
    graded.run(0)
    graded.run(1, mobile=100, desktop=100)
    before = interval(overall(graded.night))
    graded.run(2, prefix="new ")
    low, middle, high = interval(overall(graded.night))
    assert middle == before[1] == 75
    assert low < before[0] and high > before[2]


@pytest.mark.parametrize(
    ("grades", "settings"),
    [(GRADES, {"k": 1}), ({query: {"a": 1, "b": 0, "z": 1} for query in QUERIES}, {})],
    ids=["k", "qrels"],
)
def test_new_settings_and_grades_move_raw_map_and_not_the_index(grades, settings):
    fallen = [search(query, "b a" if n % 2 else "a b") for n, query in enumerate(QUERIES)]
    first, later = (
        make_job(GRADES, has_clicks=False),
        make_job(grades, has_clicks=False, **settings),
    )
    first.run(DATE, *logs([search(query, "a b") for query in QUERIES]))
    before = overall(first.run(NEXT, *logs(fallen, NEXT)))
    later.past, date = first.past, NEXT + dt.timedelta(days=1)
    for alert in acceptances(later.past.log, NEXT, None):
        later.past.log.add(alert)
    after = overall(later.run(date, *logs(fallen, date)))
    assert after["map"] <= before["map"] - 0.25
    assert before["map_index"] == after["map_index"] == 75


def test_later_nights_do_not_revise_a_day_even_when_it_is_run_again():
    graded = Site()
    graded.run(0)
    graded.run(1, mobile=60)
    published = rows(graded.night, "map_daily")
    graded.run(2, mobile=200, desktop=200)
    graded.run(1, mobile=60)
    assert rows(graded.night, "map_daily") == published
    assert overall(graded.night)["map_index"] == 92.5
