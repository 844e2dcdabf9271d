import pytest
from graded_site import Site, on
from support import DATE, logs, make_job, search

from mapwatch.alerts.incidents import acceptances
from mapwatch.night import remember


@pytest.fixture
def site():
    site = Site()
    site.run(0)
    return site


def test_a_regression_pages_once_stays_open_and_resolves(site):
    assert site.run(1, mobile=100) == ("opened", "pending")
    assert site.run(2, mobile=100) == ("ongoing", "repeat")
    assert site.run(3, mobile=100) == ("ongoing", "repeat")
    assert site.baselines == {"last_good": 0, "pooled": 0, "previous": 2}
    assert site.run(4) == ("resolved", "pending")
    assert site.run(5) is None
    assert site.baselines == {"last_good": 4, "older": 0}
    assert {(a.incident, a.segment) for a in site.log.find()} == {
        (f"regression-{on(1)}", "device=mobile")
    }


def test_a_further_drop_during_an_incident_pages_again(site):
    site.run(1, mobile=100)
    assert site.run(2, mobile=100, desktop=100) == ("ongoing", "pending")
    assert "device=desktop" in site.night.results.alert.message
    assert "fell a further 25.0%" in site.night.results.alert.title


def test_a_thin_day_neither_resolves_a_regression_nor_becomes_the_baseline(site):
    site.run(1, queries=2)
    assert site.run(2, mobile=100) == ("opened", "pending")
    assert site.baselines["last_good"] == 0
    assert site.run(3, queries=2) == ("ongoing", "repeat")
    assert site.run(4, mobile=100)[0] == "ongoing"


def test_missing_days_are_stepped_over(site):
    assert site.run(20, mobile=100) == ("opened", "pending")
    assert site.baselines == {"last_good": 0}


def test_an_accepted_regression_becomes_the_baseline(site):
    assert acceptances(site.log, on(0), None) == []
    site.run(1, mobile=100)
    site.accept(1)
    site.run(1, mobile=100)  # A rerun keeps the acceptance.
    assert site.run(2, mobile=100) is None
    assert site.baselines == {"last_good": 1}
    assert site.run(3, mobile=150) == ("opened", "pending")


def test_a_slide_is_caught_within_a_week_though_no_night_shows_it(site):
    outcomes = [site.run(day, mobile=2 * day, desktop=2 * day) for day in range(1, 8)]
    assert outcomes[0] is None
    (alert,) = site.log.find(status="opened")
    assert (alert.date - alert.baseline_date).days > 1


def test_a_slower_slide_is_caught_against_the_older_baseline():
    queries = [f"q{n}" for n in range(1000)]
    job = make_job({query: {"a": 1, "b": 0} for query in queries}, has_clicks=False)
    for day in range(5):
        events = [search(q, "b a" if n < 6 * day else "a b") for n, q in enumerate(queries)]
        job.run(on(day), *logs(events, on(day)))
    (alert,) = job.past.log.find()
    assert (alert.baseline_date, alert.title) == (DATE, f"MAP has slid 1.2% overall ({on(4)})")


def test_a_rerun_is_not_sent_again_and_a_mended_one_withdraws(site):
    site.run(1, mobile=100)
    site.log.find()[0].delivery = "sent"
    assert site.run(1, mobile=100) == ("opened", "sent")
    assert site.run(1) == ("resolved", "pending")
    assert len(site.log.find()) == 1


def test_an_incident_from_a_backfill_is_announced_only_if_it_is_still_open(site):
    site.run(1, mobile=100)
    site.log.remove(site.log.on(on(1), "regression"))
    site.night.results.alert.delivery = "pending"
    remember(site.job.past, on(1), site.night, may_page=False, can_send=True)
    assert site.log.undelivered() == []
    assert site.run(2) == ("resolved", "repeat")
    site.log.remove(site.log.on(on(2), "regression"))
    assert site.run(2, mobile=100) == ("ongoing", "pending")


def test_a_blocked_day_raises_a_data_alert_and_no_other(site):
    assert site.run(1, queries=0) == ("opened", "pending")
    assert [alert.kind for alert in site.log.find()] == ["data"]
    assert site.run(1) == ("resolved", "pending")


def test_an_incident_in_a_version_that_is_rolled_back_resolves():
    site = Site(segments=["version"])
    site.run(0, version="v1")
    site.run(1, mobile=100, version="v1")
    site.log.amend(site.log.on(on(1), "regression"), segment="version=v2")
    assert site.run(2, version="v1")[0] == "resolved"
    assert "none to compare for version=v2" in site.night.results.alert.message


def test_a_day_that_cannot_be_compared_is_told_and_is_no_baseline(site):
    site.run(1)
    assert site.run(2, mobile=200, desktop=200, prefix="new ") is None
    (alert,) = site.log.open_faults()
    assert (alert.kind, alert.baseline_date) == ("data", on(1))
    assert "Of its 200 sampled queries, 0 were" in alert.message
    assert site.send() == [(f"uncompared-{on(2)}", True)]

    site.run(3, mobile=200, desktop=200, prefix="new ")
    assert (site.baselines, site.send()) == ({"last_good": 1, "previous": 2}, [])
    assert site.run(4, mobile=200, desktop=200) == ("opened", "pending")
    assert site.baselines["last_good"] == 1
    assert set(site.send()) == {(f"uncompared-{on(2)}", False), (f"regression-{on(4)}", True)}


def test_a_drop_after_a_break_in_comparisons_is_still_seen(site):
    site.run(1, prefix="new ")
    assert site.send() == [(f"uncompared-{on(1)}", True)]
    assert site.run(2, mobile=100, prefix="new ") == ("opened", "pending")


def test_accepting_a_break_in_comparisons_starts_afresh(site):
    site.run(1, prefix="new ")
    site.send()
    site.accept(1)
    assert site.send() == [(f"uncompared-{on(1)}", False)]
    site.run(2, prefix="new ")
    assert (site.baselines, site.log.open_faults()) == ({"last_good": 1}, [])


def test_a_thin_day_says_that_it_is_thin(site):
    site.run(1, queries=3)
    assert "It has 6 searches, against 400." in site.log.open_faults()[0].message
    site.run(2)
    assert site.log.open_faults() == []


def test_a_site_that_never_was_testable_gets_no_alert():
    site = Site()
    for day in range(4):
        site.run(day, queries=3)
    assert (site.log.find(), site.baselines["last_good"]) == ([], 2)


def test_a_suspect_day_is_no_baseline(site):
    site.run(1)
    assert site.run(2, mobile=7, desktop=7, queries=80) is None
    whole = site.night.results.outcome.whole
    assert (whole.verdict, whole.change) == ("too_little_data", -7 / 160)
    assert whole.p_value < 0.05 and whole.detectable_drop < 0.1
    site.run(3, mobile=7, desktop=7, queries=80)
    assert site.baselines == {"last_good": 1, "pooled": 1, "previous": 2}


def test_a_bad_day_whose_alert_was_lost_is_no_baseline(site):
    site.run(1, mobile=100)
    site.log.remove(site.log.on(on(1), "regression"))
    assert site.run(2, mobile=100) == ("opened", "pending")
