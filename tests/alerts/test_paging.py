"""Whatever is run again, what people last heard of an incident agrees with the log."""

import random

import pytest
from graded_site import Site, on


def incident(day):
    return f"regression-{on(day)}"


def story(*broken):
    """A good day and then these, with what they raised already sent."""
    site = Site()
    for day, mobile in enumerate((0, *broken)):
        site.run(day, mobile, queries=60)
        site.send()
    return site


def rerun(site, day, mobile=0):
    site.run(day, mobile, queries=60)
    return site.send()


def test_withdrawing_the_first_of_two_bad_days_keeps_the_incident_until_it_recovers():
    site = story(60, 60)
    assert rerun(site, 1) == []
    assert rerun(site, 3, 60) == []
    assert rerun(site, 4) == [(incident(1), False)]
    assert site.log.open_regression(on(5)) is None


def test_withdrawing_both_bad_days_ends_the_incident_once():
    site = story(60, 60)
    assert [rerun(site, 1), rerun(site, 2), rerun(site, 3)] == [[], [(incident(1), False)], []]


def test_an_incident_that_a_release_left_open_after_a_withdrawal_recovers():
    site = story(60, 60)
    site.log.amend(site.log.on(on(1), "regression"), status="resolved", change=None, cause=None)
    rerun(site, 3)
    assert site.log.open_regression(on(4)) is None


def test_a_rerun_that_finds_a_regression_pages_though_a_later_day_is_published():
    site = story(0, 0)
    assert rerun(site, 1, 60) == [(incident(1), True)]
    assert rerun(site, 3) == [(incident(1), False)]


def test_a_rerun_that_takes_a_recovery_back_pages_again():
    site = story(60, 0)
    assert rerun(site, 2, 60) == [(incident(1), True)]


def test_an_earlier_start_joins_the_incident_that_people_know():
    site = story(0, 60)
    assert rerun(site, 1, 60) == []
    assert {alert.incident for alert in site.log.find()} == {incident(2)}


@pytest.mark.parametrize("seed", range(3))
def test_pagers_agree_with_the_log_after_any_reruns(seed):
    chance, site, newest, paged = random.Random(seed), story(), 0, set()
    for _ in range(16):
        day = chance.randint(max(newest - 2, 1), newest + 1)
        newest = max(newest, day)
        for name, is_open in rerun(site, day, chance.choice((0, 60))):
            assert is_open or name in paged
            paged = paged | {name} if is_open else paged - {name}
        now = site.log.open_regression(on(newest + 1))
        assert paged == ({now.incident} if now else set())
    rerun(site, newest + 1)
    assert site.log.open_regression(on(newest + 2)) is None


def test_a_baseline_that_turns_out_bad_shows_no_recovery():
    site = story(0, 60)
    assert [rerun(site, 1, 60), rerun(site, 3, 60)] == [[], []]
    assert (site.baselines["last_good"], site.log.open_regression(on(4)).change) == (0, -0.5)


def test_an_incident_whose_good_days_are_lost_stays_open():
    site = story(60)
    del site.job.past.days[on(0)]
    assert rerun(site, 2, 60) == []
    assert (site.baselines, site.log.open_regression(on(3)).status) == ({"previous": 1}, "ongoing")
