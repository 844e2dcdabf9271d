import re

import pytest
from support import DATE, search
from warehouses import AWKWARD_GRADES, MARKUP, NEXT_DAY, mapwatch, shelve, stored

from mapwatch import open_warehouse
from mapwatch.analysis.explain import explain


def lines(done):
    return [" ".join(line.split()) for line in done.stdout.splitlines()]


def test_ap_is_worked_out_rank_by_rank_on_the_device_that_lost(awkward_shelf):
    said = lines(mapwatch("explain", awkward_shelf, " ＢＯＯＴＳ "))
    # Mobile: eight lists of (1/2 + 2/5) / 3, one more with gaps, and one with nothing in the top 5.
    assert "mobile 10 0.667 10 0.270 -0.397" in said
    assert "desktop 6 0.667 6 0.667 +0.000" in said
    assert f"After: {NEXT_DAY}, device=mobile" in said
    assert "The commonest of 3 lists, shown in 8 of 10 searches." in said
    assert "AP = (1/1 + 2/2) / 3 = 0.667" in said
    assert "AP = (1/2 + 2/5) / 3 = 0.300" in said
    assert any(line.startswith("2 1 a relevant 1/2 grade 1, clicked 10 of 32, p ") for line in said)
    assert "never shown not shown grade 3" in said


def test_each_devices_ap_is_the_published_one(awkward_shelf, demo):
    for shelf in (awkward_shelf, demo):
        day = open_warehouse(shelf.conf).day()
        published = stored(shelf, "query_ap", date=day.date, label_source="merged")
        for row in published[:: len(published) // 12 + 1]:
            story = explain(day, row["query"]).devices[row["device"]]
            assert story.after.ap == pytest.approx(row["ap"], abs=1e-12)
            assert story.after.searches == row["searches"]


def test_where_narrows_the_searches(awkward_shelf):
    said = lines(mapwatch("explain", awkward_shelf, "boots", "--where", "shop=北京"))
    assert "all 2 0.150" in said
    assert f"There is no such search on {DATE} to compare with." in said


def test_the_settings_of_that_night_are_used(tmp_path):
    grades = {"q": {"a": 2, "b": 2, "c": 2, "d": 1}}
    shelf = shelve(
        tmp_path, [[search("q", "d a b")]], grades, k=2, denominator="capped", min_grade=2
    )
    assert "AP = (1/2) / 2 = 0.250" in lines(mapwatch("explain", shelf, "q"))


@pytest.mark.parametrize("query", list(AWKWARD_GRADES)[:-1])
def test_any_text_is_found_and_stays_text(awkward_shelf, query):
    said = mapwatch("explain", awkward_shelf, query, color=True).stdout
    assert said.startswith(repr(query))
    assert "\x1b" not in said
    assert query != MARKUP or re.search(rf"{re.escape(MARKUP)} +relevant", said)


def test_a_query_without_labels_shows_its_list_and_no_score(awkward_shelf):
    said = mapwatch("explain", awkward_shelf, "never", "graded").stdout
    assert "It is not scored" in said
    assert "unjudged" in said
    assert "AP =" not in said


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["bots"], "Did you mean 'boots'?"),
        (["耳机"], "Did you mean '无线耳机'?"),
        (["winter boots"], "Did you mean 'boots'?"),
        (["zzzzzz"], "Nothing like it"),
        (["yesterday only"], f"add --date {DATE}"),
        ([" "], "the query is empty"),
        (["boots", "--date", "2024-01-01"], f"It has {DATE} to {NEXT_DAY}"),
        (["boots", "--baseline", NEXT_DAY], "must be before"),
        (["boots", "--where", "mobile"], "Write it as device=mobile"),
        (["boots", "--where", "shops=x"], "Did you mean 'shop'?"),
        (["boots", "--where", "device=tv"], "They have 'desktop', 'mobile'"),
    ],
)
def test_a_wrong_call_says_what_would_work(awkward_shelf, arguments, message):
    done = mapwatch("explain", awkward_shelf, *arguments, code=2)
    assert message in done.stderr
    assert not done.stdout


def test_a_broken_query_is_set_beside_the_day_before_it_broke(broken_queries):
    (alert,) = stored(broken_queries, "alerts", kind="query", status="ongoing")
    query = alert["losers"][0]["query"]
    said = mapwatch("explain", broken_queries, query, "--date", alert["date"]).stdout
    assert f"Open alert: {alert['title']}." in said
    assert "Before: 2024-03-04" in said
    assert "Open alert" not in mapwatch("explain", broken_queries, query).stdout


def test_the_baseline_is_that_of_a_regression_in_pooled_nights(slow_drop):
    alert = stored(slow_drop, "alerts", kind="regression")[-1]
    said = mapwatch("explain", slow_drop, alert["losers"][0]["query"]).stdout
    assert f"AP@10 {alert['baseline_date']}" in said


def test_a_conflict_puts_click_labels_in_doubt(clickbait):
    query = max(stored(clickbait, "query_ap"), key=lambda row: row["searches"])["query"]
    assert "trust a grade over a label from clicks" in mapwatch("explain", clickbait, query).stdout
