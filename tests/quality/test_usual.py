"""A day against earlier ones: what is stopped, what only warns, and what force teaches."""

import copy
import datetime as dt
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from support import DATE, Logs, click, logs, make_job, overall, search

from mapwatch.quality.usual import recent_days, usual_facts

DOCS = list("abcdefghij")
GRADES = {f"q{n}": {"a": 1, "h": 1, "b": 0} for n in range(40)}
DEVICES = {"desktop": 0.75, "mobile": 0.23, "tv": 0.02}


def traffic(number, size=2400, hours=range(24), devices=DEVICES, clicked=None, shown=None, **more):
    """Day `number`: half of each device's searches get a click, on one of ten results in turn.

    `clicked` has other shares by device; `shown(turn, device)` is how many results are logged.
    """
    events = []
    for device, share in devices.items():
        count = round(size * share)
        for turn in range(count):
            name, at = f"{device}{turn}", f"{hours[turn * len(hours) // count]:02}:30"
            docs = DOCS[: shown(turn, device) if shown else 10]
            events += [search(f"q{turn % 40}", docs, at=at, device=device, search_id=name, **more)]
            if turn * 37 % 100 < 100 * (clicked or {}).get(device, 0.5):
                events += [click(name, "aabacahaia"[turn // 7 % 10], at=at)]
    date = DATE + dt.timedelta(days=number)
    return date, *logs(events, date)


def seen_only(date, impressions, clicks):
    """The same day as real users would log it: they click only on what they are shown."""
    lists = dict(
        zip(*impressions.select(["search_id", "doc_ids"]).to_pydict().values(), strict=True)
    )
    kept = [row["doc_id"] in lists[row["search_id"]] for row in clicks.to_pylist()]
    return date, impressions, clicks.filter(kept)


def faults(night):
    return {outcome.check for outcome in night.gate.outcomes if outcome.is_fault}


def row(night, check):
    (found,) = [row for row in night.gate.table.to_pylist() if row["check"] == check]
    return found


@pytest.fixture(scope="module")
def first_night():
    job = make_job(GRADES)
    assert not faults(job.run(*traffic(0)))
    return job


@pytest.fixture
def job(first_night):
    return copy.deepcopy(first_night)


def everywhere(share):
    return dict.fromkeys(DEVICES, share)


def test_lost_clicks_stop_the_day_and_raise_only_a_data_alert(job):
    night = job.run(*traffic(1, clicked=everywhere(0.2)))
    found = row(night, "click_rate_is_usual")
    assert found["value"] == pytest.approx(0.2 / 0.5, abs=0.01)
    assert (found["threshold"], found["severity"], found["result"]) == (0.5, "block", "failed")
    assert "--force" in night.failures[-1]
    assert [alert.kind for alert in job.past.log.find()] == ["data"]


@pytest.mark.parametrize(
    ("fault", "check", "words"),
    [
        ({"clicked": {"mobile": 0}}, "click_rate_is_usual_on_each_device", "device 'mobile'"),
        ({"size": 900, "hours": range(15, 24)}, "most_hours_are_present", "in 00:00-15:00"),
        ({"size": 40, "hours": [23]}, "most_hours_are_present", "in 00:00-23:00"),
        ({"size": 1600, "hours": range(16)}, "log_reaches_the_end_of_the_day", "with 33% of"),
        ({"offset": 1}, "lists_start_as_usual", "0.0% of lists have a result at rank 1 overall"),
        ({"shown": lambda turn, device: 7}, "lists_hold_what_users_saw", "Lists hold 7.0"),
        (
            {"shown": lambda turn, device: 0 if device == "mobile" and turn % 3 == 0 else 10},
            "lists_hold_what_users_saw",
            "device 'mobile'",
        ),
    ],
)
def test_a_logging_fault_is_stopped_by_its_own_check(job, fault, check, words):
    night = job.run(*traffic(1, **fault))
    assert [outcome.check for outcome in night.gate.outcomes if outcome.blocks] == [check]
    assert words in night.failures[0]


@pytest.mark.parametrize("length", [0, 3])
def test_lists_that_mostly_vanish_are_stopped_as_a_fault_or_an_outage(job, length):
    night = job.run(*seen_only(*traffic(1, shown=lambda turn, device: length)))
    (message,) = night.failures
    assert f"Lists hold {length}.0 results" in message
    assert "search itself is failing" in message


def test_an_engine_that_really_finds_less_is_a_regression(job):
    night = job.run(*seen_only(*traffic(1, shown=lambda turn, device: 0 if turn % 3 else 10)))
    assert night.failures  # Two lists in three: under half the usual length.
    night = job.run(*seen_only(*traffic(1, shown=lambda turn, device: 10 if turn % 3 else 0)))
    assert not faults(night)
    assert (night.results.alert.kind, night.results.alert.status) == ("regression", "opened")


@pytest.mark.parametrize(
    ("change", "warnings"),
    [
        ({"clicked": everywhere(0.27)}, set()),
        ({"clicked": {"tv": 0}}, set()),
        ({"size": 1300}, set()),
        ({"size": 400}, {"volume_is_usual"}),
        ({"size": 6000}, {"volume_is_usual"}),
        ({"size": 1600, "hours": range(8, 24)}, {"all_hours_are_present"}),
        ({"devices": {"desktop": 1}}, {"device_mix_is_usual"}),
        ({"devices": DEVICES | {"watch": 0.01}}, {"devices_are_known"}),
        ({"size": 8, "hours": [3], "clicked": everywhere(0)}, {"volume_is_usual"}),
    ],
)
def test_an_ordinary_swing_at_most_warns(job, change, warnings):
    night = job.run(*traffic(1, **change))
    assert night.results
    assert faults(night) == warnings
    assert len(night.gate.warnings) == len(warnings)


def test_a_first_night_has_no_usual_to_fail():
    night = make_job(GRADES).run(*traffic(0, hours=[3], clicked=everywhere(0)))
    assert night.results
    assert {o.result for o in night.gate.outcomes if o.suite == "usual"} == {"too_little_data"}


def test_a_quiet_day_need_not_search_a_graded_query(job):
    date = DATE + dt.timedelta(days=1)
    assert overall(job.run(date, *logs([search("rare", "a", times=5)], date)))["queries"] == 0
    busy = job.run(date, *logs([search(f"id{n}", "a") for n in range(2400)], date), force=True)
    assert row(busy, "qrels_match_a_query")["forced"]


def test_a_blocked_day_teaches_nothing_and_a_forced_one_does(job):
    low = everywhere(0.1)
    assert all(job.run(*traffic(number, clicked=low)).failures for number in (1, 2, 3))
    assert job.run(*traffic(1)).results
    assert job.run(*traffic(2)).results
    forced = job.run(*traffic(3, clicked=low), force=True)
    assert {r["check"] for r in forced.gate.table.to_pylist() if r["forced"]} == faults(forced)
    assert faults(forced) == {"click_rate_is_usual", "click_rate_is_usual_on_each_device"}
    (ending,) = job.past.log.find("data", date=DATE + dt.timedelta(days=3))
    assert (ending.status, "--force" in ending.message) == ("resolved", True)
    assert not faults(job.run(*traffic(4, clicked=low)))
    assert job.run(*traffic(5, clicked=everywhere(0))).failures


def test_force_on_a_healthy_day_records_nothing(job):
    night = job.run(*traffic(1), force=True)
    assert not any(night.gate.table["forced"].to_pylist())
    assert not night.results.profile["forced"]


def test_a_day_without_searches_cannot_be_forced(job):
    night = job.run(DATE + dt.timedelta(days=1), *logs([]), force=True)
    assert "cannot be published with --force" in night.failures[0]
    assert not any(night.gate.table["forced"].to_pylist())


def test_the_regression_alert_of_a_forced_day_names_the_fault(job):
    alert = job.run(*traffic(1, shown=lambda turn, device: 7), force=True).results.alert
    assert alert.title.endswith("[forced data]")
    assert alert.message.startswith("This date was published with --force")
    assert "the impression log loses results" in alert.message


def test_an_alert_says_that_its_baseline_was_forced():
    job, (date, impressions, clicks) = make_job(GRADES), traffic(0)
    orphans = clicks.set_column(0, "search_id", pc.utf8_upper(clicks["search_id"]))
    job.run(date, *Logs(impressions, pa.concat_tables([clicks, orphans])), force=True)
    alert = job.run(*seen_only(*traffic(1, shown=lambda turn, device: 7))).results.alert
    assert alert.message.startswith(f"The baseline, {DATE}, was published with --force")


def test_the_usual_comes_from_the_last_fourteen_earlier_days_of_sixty():
    def chosen(*ages):
        profiles = {DATE - dt.timedelta(days=age): Counter(age=age) for age in ages}
        return [day["age"] for day in recent_days(profiles, DATE)]

    assert chosen(*range(-2, 30)) == list(range(14, 0, -1))
    assert chosen(61, 60, 3) == [60, 3]


def test_shards_change_no_finding(job):
    other = copy.deepcopy(job)
    other.shards = 5
    day = traffic(1, clicked={"mobile": 0.1}, shown=lambda turn, device: 8)
    one, five = job.run(*day), other.run(*day)
    assert one.failures
    assert one.gate_tables == five.gate_tables


@pytest.mark.parametrize("size", [10, 40, 150, 1000])
def test_chance_alone_does_not_stop_small_days_of_people_who_search_in_bursts(size):
    """Each visit has three searches on average, in one hour, with one person's taste for clicks."""
    rng = np.random.default_rng(size)
    rhythm = 1.05 + np.sin(np.arange(24) / 24 * 2 * np.pi)

    def day(weekday):
        counts = Counter()
        for _ in range(rng.poisson(size / 3 * (0.2 if weekday > 4 else 1))):
            searches, device = rng.geometric(1 / 3), "phone" if rng.random() < 0.1 else "desktop"
            clicked = rng.binomial(searches, rng.beta(1.5, 3))
            counts[f"hour.{np.searchsorted(rhythm.cumsum(), rng.random() * rhythm.sum())}"] += (
                searches
            )
            for name in ("all", device):
                counts.update({f"searches.{name}": searches, f"clickable.{name}": searches})
                counts[f"clicked.{name}"] += clicked
        return counts

    days, judged = [day(number % 7) for number in range(300)], 0
    for number in range(1, len(days)):
        found = usual_facts(days[number], days[max(0, number - 14) : number], 0.05)
        judged += found["click_rate_usual"] > 0
        for name in ("click_rate_ratio", "device_click_rate_ratio"):
            assert not isinstance(found[name], float) or found[name] >= 0.5
        hours = found["missing_hour_share"]
        assert not isinstance(hours, float) or hours <= 0.5
        end = found["missing_end_share"]
        assert not isinstance(end, float) or end <= 0.1
    assert judged > 250 or size == 10
