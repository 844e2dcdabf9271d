"""The definitions of a night's terms, and its independence from how the work is divided."""

import datetime as dt
import random

import pytest
from awkward import by_result, random_grades, random_searches, render, shuffled
from support import DATE, click, logs, make_job, overall, rows, run_night, search

from mapwatch.night import shards_for
from mapwatch.sources.text import normalize_query

ONE_DAY = dt.timedelta(days=1)


def ap_by_query(night):
    return {row["query"]: row["ap"] for row in rows(night, "query_ap", label_source="merged")}


def test_ap_is_the_mean_precision_at_the_relevant_ranks():
    events = [search("2 and 5", "x a y z b"), search("2 and 4", "x a y b"), search("gap", "_ a")]
    grades = {"2 and 5": {"a": 1, "b": 1}, "2 and 4": {"a": 1, "b": 1}, "gap": {"a": 1}}
    assert ap_by_query(run_night(events, grades)) == {"2 and 5": 0.45, "2 and 4": 0.5, "gap": 0.5}


def test_map_is_the_mean_over_queries():
    events = [search("half", "x a", times=3), search("most", "a x y z b")]
    night = run_night(events, {"half": {"a": 1}, "most": {"a": 1, "b": 1}})
    assert ap_by_query(night) == {"half": 0.5, "most": 0.7}
    assert (overall(night)["map"], overall(night)["map_weighted"]) == (0.6, 0.55)


def test_an_all_row_comes_from_the_searches_and_not_from_other_rows():
    events = [search("q", "a", times=3, device="mobile"), search("q", "x", device="desktop")]
    night = run_night(events, {"q": {"a": 1}})
    found = [overall(night, device=device) for device in ("mobile", "desktop", "all")]
    assert [(row["map"], row["queries"]) for row in found] == [(1, 1), (0, 1), (0.75, 1)]


def test_a_query_with_grades_and_none_relevant_scores_zero():
    night = run_night([search("q", "a b")], {"q": {"a": 0, "b": -1}})
    assert (overall(night)["map"], overall(night)["queries"]) == (0, 1)


def test_map_is_null_where_nothing_is_scored():
    night = run_night([search("q", "a"), search("other", "a", device="tv")], {"q": {"a": 1}})
    row = overall(night, device="tv")
    assert [row[name] for name in ("map", "map_low", "map_high", "map_weighted")] == [None] * 4
    assert (row["searches"], row["total_searches"], row["search_coverage"]) == (0, 1, 0)


def test_an_editorial_grade_wins_over_any_number_of_clicks():
    night = run_night([search("q", "a b* c", times=300)], {"q": {"a": 1, "b": 0}})
    found = {row["doc_id"]: row["relevant"] for row in rows(night, "labels", source="editorial")}
    assert found == {"a": True, "b": False}
    assert overall(night)["map"] == 1


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("  Red \t SHOES\n", "red shoes"),
        ("red\u00a0\u3000shoes", "red shoes"),
        ("ＵＳＢ－Ｃ", "usb-c"),
        ("Straße", "strasse"),
        ("ΟΔΟΣ οδος", "οδοσ οδοσ"),
        ("cafe\u0301", "caf\u00e9"),
        ("ﬁlm ㎒", "film mhz"),
        ('12" Pan, C++', '12" pan, c++'),
    ],
)
def test_a_query_is_normalised(text, expected):
    assert normalize_query(text) == expected


def test_normalising_twice_changes_nothing():
    once = [normalize_query(f"a{chr(code)}\u0301") for code in range(0x3400)]
    assert [normalize_query(text) for text in once] == once


def test_logs_and_qrels_spell_a_query_alike_and_an_empty_one_is_set_aside():
    events = [
        search("GROSSE  ＴＶ", "a"),
        search("große tv ", "x"),
        search(" ", "a"),
        search(None, "a"),
    ]
    night = run_night(events, {" Große\tTV": {"a": 1}, "": {"a": 1}})
    assert ap_by_query(night) == {"grosse tv": 0.5}
    assert night.counts["impressions.rejected.empty_query"] == 2
    assert night.counts["qrels.rejected.empty_query"] == 1


def test_ids_are_text():
    night = run_night([search("q", "7 7.0 A 007")], {"q": {"007": 1, "a": 1}})
    assert overall(night)["map"] == 0.125


def test_of_several_grades_the_newest_wins_and_else_the_lower_median():
    old, new = "2023-01-01T00:00", "2024-01-01T00:00"
    grades = {
        "newest": [(3, old), (3, old), (0, new)],
        "dated over undated": [(3,), (1, old), (3,)],
        "odd": [(3,), (0,), (2,)],
        "even": [(3,), (0,), (1,), (2,)],
        "equally new": [(3, new), (2, new), (0, old), (0, old)],
        "blank is no grade": [(2, old), (None, new)],
    }
    judged = [("q", doc, *grade) for doc, several in grades.items() for grade in several]
    night = run_night([search("q", "odd")], judged)
    found = {row["doc_id"]: row["grade"] for row in rows(night, "labels")}
    assert found == dict(zip(grades, [0, 1, 2, 1, 2, 2], strict=True))


def test_devices_are_trimmed_and_lower_cased_and_cannot_pose_as_the_all_row():
    events = [search("q", "a", device=name) for name in (" Mobile ", "MOBILE", "", None, "All")]
    night = run_night(events, {"q": {"a": 1}})
    found = rows(night, "map_daily", label_source="merged", frequency="all")
    searches = {row["device"]: row["searches"] for row in found}
    assert searches == {"mobile": 2, "unknown": 2, "device:all": 1, "all": 5}


@pytest.mark.parametrize(
    ("timezone", "date", "start", "end"),
    [
        ("Asia/Kolkata", "2024-03-04", "2024-03-03T18:30Z", "2024-03-04T18:30Z"),
        pytest.param(
            "America/New_York",
            "2024-03-10",
            "2024-03-10T05:00Z",
            "2024-03-11T04:00Z",
            id="23 hours",
        ),
        pytest.param(
            "Europe/Berlin", "2024-10-27", "2024-10-26T22:00Z", "2024-10-27T23:00Z", id="25 hours"
        ),
        pytest.param(
            "America/Santiago",
            "2024-09-08",
            "2024-09-08T04:00Z",
            "2024-09-09T03:00Z",
            id="no midnight",
        ),
    ],
)
def test_a_day_runs_from_midnight_to_midnight_in_the_time_zone(timezone, date, start, end):
    start, end, tick = *map(dt.datetime.fromisoformat, (start, end)), dt.timedelta(microseconds=1)
    times = {"before": start - tick, "first": start, "last": end - tick, "after": end}
    events = [search(name, "a", at=at) for name, at in times.items()]
    grades = {name: {"a": 1} for name in times}
    night = run_night(events, grades, date=dt.date.fromisoformat(date), timezone=timezone)
    assert ap_by_query(night).keys() == {"first", "last"}


def test_a_search_that_pages_past_midnight_belongs_to_its_first_day():
    both_days = logs(
        [
            search("q", "x", search_id="s", at="23:59:50"),
            search("q", "a", search_id="s", offset=1, at=f"{DATE + ONE_DAY}T00:00:10"),
            click("s", "a", at=f"{DATE + ONE_DAY}T00:00:20"),
            search("q", "a", at=f"{DATE + ONE_DAY}T08:00"),
        ]
    )
    job = make_job({"q": {"a": 1}})
    found = [overall(job.run(date, *both_days)) for date in (DATE, DATE + ONE_DAY)]
    assert [(r["searches"], r["map"], r["click_rate"]) for r in found] == [(1, 0.5, 1), (1, 1, 0)]


def third_night(shard_counts, rearrange=lambda both: both):
    """Every row and count of the last of three days, each worked in its own number of shards."""
    rng = random.Random(11)
    grades = {f"q {number}": random_grades(rng) for number in range(0, 60, 2)}
    job = make_job(grades, segments=["user_type"])
    for age, job.shards in zip((2, 1, 0), shard_counts, strict=True):
        date = DATE - age * ONE_DAY
        night = (job.remember if age else job.run)(
            date, *rearrange(render(rng, random_searches(rng, 400), date))
        )
    names = [*night.results.tables, "labels", "query_ap"]
    tables = {name: sorted(map(repr, rows(night, name))) for name in names}
    return tables, night.counts


@pytest.fixture(scope="module")
def in_one_shard():
    return third_night((1, 1, 1))


@pytest.mark.parametrize("shard_counts", [(2, 2, 2), (19, 19, 19), (1, 5, 3), (7, 2, 1)], ids=str)
def test_any_shard_count_gives_the_same_digits_even_if_it_changes(in_one_shard, shard_counts):
    assert third_night(shard_counts) == in_one_shard


def test_any_row_order_gives_the_same_digits(in_one_shard):
    assert third_night((2, 1, 3), lambda both: shuffled(random.Random(1), both)) == in_one_shard


def test_a_row_per_result_gives_the_same_digits_as_a_row_per_page(in_one_shard):
    tables, _ = third_night((1, 1, 1), lambda both: shuffled(random.Random(2), by_result(both)))
    assert tables == in_one_shard[0]


def test_contradictory_rows_are_settled_the_same_way_in_any_order():
    events = [
        search("q", "a* b", search_id="two lists", device="mobile"),
        search("q", "b a", search_id="two lists", device="desktop"),
        search("q", "a", search_id="two queries"),
        search("r", "b", search_id="two queries"),
        search("q", "a* b", search_id="twin 1", user_id="u"),
        search("q", "a b*", search_id="twin 2", user_id="u"),
    ]
    grades = {"q": {"a": 1}, "r": {"a": 1}}
    forward, backward = run_night(events, grades), run_night(events[::-1], grades)
    assert overall(forward)["total_searches"] == 4
    for name in ("map_daily", "query_ap", "labels"):
        assert rows(forward, name) == rows(backward, name)


def test_shards_grow_with_the_day_and_with_the_window():
    assert shards_for(0, 0, 0) == shards_for(1000, 1000, 0) == 1
    assert shards_for(50_000_000, 0, 0) >= 10
    assert shards_for(1000, 500_000_000, 0) >= 10


def test_the_shards_of_the_day_before_are_kept_unless_the_traffic_has_changed_much():
    usual = shards_for(50_000_000, 0, 0)
    assert {shards_for(results, 0, usual) for results in (40_000_000, 60_000_000)} == {usual}
    assert shards_for(100_000_000, 0, usual) == 2 * usual
    assert shards_for(1000, 0, usual) == 1
