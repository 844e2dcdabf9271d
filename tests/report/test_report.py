"""What the report says in each state of the warehouse. `test_browser` has how it looks."""

import datetime as dt
import html
import re

import pytest
from deltalake import DeltaTable
from nights import WORLD
from support import DATE, GRADES, QUERIES, click, logs, make_job, qrels, search
from warehouses import NEXT_DAY, Shelf, mapwatch, shelve, simulated, stored

from mapwatch import open_warehouse
from mapwatch.report.words import percent
from mapwatch.simulate.traffic import Scenario, simulate
from mapwatch.simulate.world import Ranker

WHOLE = {"frequency": "all", "device": "all"}


def words(shelf, date=None):
    page = open_warehouse(shelf.conf).report(date).html.partition("<body>")[2]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


def test_the_demos_report_leads_from_the_alert_to_the_planted_cause(demo):
    said, (alert,) = words(demo), stored(demo, "alerts")
    steps = [
        "Search got worse on mobile",
        f"Against 7 Mar, MAP on mobile fell {-alert['change']:.1%}",
        "It held steady on desktop and on tablet.",
        "the ranker, its features or its settings that applies on mobile, after 7 Mar",
        f"on mobile both days judged by the labels of 8 Mar {alert['losers'][0]['query']}",
        "Before, 7 Mar",
        "After, 8 Mar",
        "Clicks agree with editors",
        "Look at nDCG@10 too",
        "Position bias",
        "impressions 20,000 20,000 none",
    ]
    assert re.search(".*".join(map(re.escape, steps)), said), [s for s in steps if s not in said]


def test_the_index_comes_first_and_raw_map_is_not_shown_over_time(demo):
    said, days = words(demo), stored(demo, "map_daily", label_source="merged", **WHOLE)
    for row in days:
        index = "{map_index:.1f} {map_index_low:.1f} to {map_index_high:.1f}".format(**row)
        assert f"{row['date'].day} Mar {'launch ' * (row is days[-1])}20,000 {index}" in said
    assert said.index(f"MAP index {index} It was 100 on 4 Mar") < said.index("Change on mobile")
    assert f"Raw MAP@10 {days[-1]['map']:.3f}" in said
    trends = said[said.index("The MAP index follows") : said.index("the change by device")]
    assert not [row for row in days if f"{row['map']:.3f}" in trends]
    assert re.search("MAP index overall .* on tablet .* for tail queries .* The change is", said)


def test_days_without_an_index_before_days_with_one(tmp_path):
    shelf = simulated(tmp_path, [Scenario()] * 4, searches=2_000)
    for date in (DATE, NEXT_DAY):
        shelf.as_first_released(date)
    shelf.write()
    old, first, later = (words(shelf, f"2024-03-0{day}") for day in (5, 6, 7))
    assert re.search(
        "Raw MAP@10 0.* These days were published without a MAP index.* raw MAP 0", old
    )
    assert "It starts on this day" in first
    assert re.search("100 on 6 Mar .* Days before 6 Mar were published without an index", later)
    assert "None" not in old + first + later


def test_a_conflict_without_a_size_shows_what_each_witness_said(clickbait):
    said, row = words(clickbait), stored(clickbait, "changes", baseline="last_good", **WHOLE)[-1]
    assert (row["verdict"], row["change"]) == ("conflicting", None)
    assert "Search may have got worse overall: the evidence conflicts" in said
    assert f"MAP overall is in dispute: by clicks it rose {row['clicks_change']:.1%}" in said
    assert f"satisfy less once clicked ({-row['satisfaction_z']:.1f} standard errors)" in said
    assert "lost most" not in said
    assert "None" not in said


def test_a_conflict_with_editors_shows_their_figure_and_their_queries(tmp_path):
    grades = qrels([tuple(row.values()) for row in WORLD.qrels(400).to_pylist()])
    days = [Scenario(), Scenario(), Scenario(Ranker(appeal=0.6))]
    shelf = simulated(tmp_path, days, grades=grades).write()
    said, row = words(shelf), stored(shelf, "changes", baseline="last_good", **WHOLE)[-1]
    assert "the evidence conflicts" in said
    assert f"Clicks {percent(row['clicks_change'])}" in said
    assert f"Editors' grades {percent(row['editorial_change'])}" in said
    assert "The queries that lost most overall" in said


def test_broken_queries_from_their_opening_to_their_end(broken_queries):
    opened, ongoing, ended = (words(broken_queries, f"2024-03-0{day}") for day in (5, 6, 7))
    query = stored(broken_queries, "alerts", kind="query")[0]["losers"][0]["query"]
    assert re.search("busy quer(y|ies) broke MAP counts .* No regression is open", opened)
    assert re.search(
        f"still broken .* against 4 Mar.* {query} .* Before, 4 Mar .* After, 6 Mar", ongoing
    )
    assert re.search(
        "holding steady .* The busy queries have recovered .* resolved on 7 Mar", ended
    )
    assert "Busy queries that broke" not in ended


def test_a_drop_that_only_pooled_nights_show(slow_drop):
    said, alert = words(slow_drop), stored(slow_drop, "alerts", kind="regression")[-1]
    rows = stored(slow_drop, "changes", date=alert["date"], **WHOLE)
    pooled, tonight = (next(r for r in rows if r["baseline"] == n) for n in ("pooled", "last_good"))
    assert pooled["change"] == alert["change"] != tonight["change"]
    assert re.search(
        f"Over the last {pooled['nights']} nights, against the {pooled['baseline_nights']} up to "
        f"6 Mar, MAP overall fell {-alert['change']:.1%}",
        said,
    )
    assert f"the last good day {percent(tonight['change'])}" in said
    assert f"weighted by its searches: {percent(pooled['change_weighted'])}" in said


def test_versions_of_the_ranker_are_not_called_arms(rollout):
    said, (row,) = words(rollout), stored(rollout, "experiments")
    assert re.search("Versions of the ranker .* v1 .*first", said)
    assert re.search(rf"\[b\]<v2> [^a-z]*{percent(row['change'])} .{{10,20}} worse", said)
    assert "Experiments" not in said


def test_an_experiment_with_no_split_is_of_arms(tmp_path):
    shelf = Shelf(tmp_path, make_job(GRADES, has_clicks=False))
    shelf.run(DATE, *logs([search(q, "a b", arm=arm) for q in QUERIES for arm in ("control", "b")]))
    shelf.as_first_released(DATE)
    assert re.search("Experiments each arm .* control 40 .* b 40", words(shelf.write()))


def test_an_earlier_date_knows_nothing_of_what_came_later(demo):
    said = words(demo, "2024-03-07")
    assert "Search is holding steady" in said
    assert "No regression is open." in said
    assert "8 Mar" not in said
    assert "not of yesterday" not in said
    assert "not of yesterday" in words(demo)


def test_a_first_day_without_clicks_points_to_mrr(tmp_path):
    events = [search("q", "x a"), search("r", "a"), search("", "a")]
    said = words(shelve(tmp_path, [events], {"q": {"a": 1}, "r": {"a": 1}}, has_clicks=False))
    assert "No earlier day to compare with yet" in said
    assert "MAP@10 0.750" in said
    assert "Look at MRR too: 0.750. 100% of queries have a single relevant document" in said
    assert "There is no click log" in said
    assert "empty query: 1" in said
    assert "nDCG" not in said
    assert re.search(r"\d+ of \d+ checks passed .* impressions: empty query", said)


def test_a_forced_day_is_flagged_beside_the_verdict(tmp_path):
    strays = [click("s", f"<stray {number}>") for number in range(20)]
    shelf = Shelf(tmp_path, make_job({"q": {"a": 1}}))
    shelf.run(DATE, *logs([search("q", "a", search_id="s"), *strays]), force=True)
    said, (failed,) = words(shelf.write()), stored(shelf, "data_quality", result="failed")
    assert said.index("This day's data is in doubt") < said.index("MAP@10")
    assert f"overridden with --force {' '.join(failed['message'].split())}" in said
    assert re.search(r"clicks: document not shown <stray \d+> for q", said)


def test_days_with_nothing_to_score(tmp_path):
    assert "No query could be scored yet" in words(shelve(tmp_path, [[search("q", "a b")]] * 2))


def test_a_blocked_night_is_told_on_the_report_of_the_day_before(tmp_path):
    shelf = Shelf(tmp_path, make_job({"q": {"a": 1}}))
    shelf.run(DATE, *logs([search("q", "a*")]))
    shelf.run(NEXT_DAY, *logs([search("q", "a")]))  # Its rows are all of the day before.
    said = words(shelf.write())
    assert said.index(f"The search data of {NEXT_DAY} is faulty") < said.index("MAP@10")
    assert "5 Mar blocked" in said
    assert "faulty" not in words(shelf, DATE)


@pytest.fixture(scope="module")
def incident(tmp_path_factory):
    """Documents go missing for two days, while an experiment runs."""
    shelf = Shelf(tmp_path_factory.mktemp("incident"), make_job())
    for day, lost in enumerate((0, 0.3, 0.3, 0)):
        date = DATE + dt.timedelta(days=day)
        traffic = simulate(WORLD, Scenario(Ranker(lost_share=lost)), date, 8_000, (day,))
        arms = [["control", "control", "control", "<b>"] * 2_000]
        shelf.run(date, traffic.impressions.append_column("arm", arms), traffic.clicks)
    return shelf.write()


def test_an_incident_from_its_opening_to_its_end(incident):
    opened, ongoing, ended = (words(incident, f"2024-03-0{day}") for day in (5, 6, 7))
    assert "Search got worse overall" in opened
    assert re.search(r"Experiments .* control 6,000 .* <b> 2,000", opened)
    assert "Search is still worse overall Against 4 Mar" in ongoing
    assert "The alert has been open since 5 Mar." in ongoing
    assert "MAP overall has recovered" in ended
    assert "resolved on 7 Mar" in ended
    cause = stored(incident, "alerts", status="opened")[0]["cause"]
    assert f"The loss is mostly in {cause}" in opened


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([{"device": "ios"}], [{"device": "iphone"}]),
        ([{"device": "m"}, {"device": "d"}], [{"device": "phone"}, {"device": "web"}]),
        ([{}] * 5, [{"arm": "new"}] * 5),
    ],
    ids=["a renamed device", "two of them", "an arm"],
)
def test_a_drop_under_a_new_name_shows_both_days_lists(tmp_path, before, after):
    steady = [search(query, "a b", device="tv", arm="control") for query in QUERIES]
    days = [
        steady + [search(query, docs, **columns) for query in QUERIES for columns in groups]
        for docs, groups in (("a b", before), ("b a", after))
    ]
    said = words(shelve(tmp_path, days, GRADES, has_clicks=False))
    assert re.search("got worse .* Before, 4 Mar .* = 1.000 .* After, 5 Mar .* = 0.500", said)


def test_a_day_whose_detail_was_dropped_keeps_its_figures(tmp_path):
    shelf = shelve(tmp_path, [[search("q", "x a")]] * 2, {"q": {"a": 1}}, has_clicks=False)
    for name in ("labels", "query_ap", "evidence"):
        DeltaTable(tmp_path / "warehouse" / name).delete(f"date = '{DATE}'")
    assert re.search("MAP@10 0.500 .* no longer kept", words(shelf, DATE))
    assert "AP = (1/2) / 1 = 0.500" in words(shelf)
    for command, *call in (("explain", "q"), ("export", "trec", "--out", tmp_path / "trec")):
        assert "no longer kept" in mapwatch(command, shelf, *call, "--date", DATE, code=2).stderr


def test_only_an_earlier_report_is_replaced(awkward_shelf, tmp_path):
    out = tmp_path / "new" / "report.html"
    for date in (DATE, NEXT_DAY):
        assert not mapwatch("report", awkward_shelf, "--out", out, "--date", date).stdout
        assert f"{date}</title>" in out.read_text("utf-8")
    out.write_text("<!doctype html>mine")
    assert "--force" in mapwatch("report", awkward_shelf, "--out", out, code=2).stderr
    assert out.read_text() == "<!doctype html>mine"
    mapwatch("report", awkward_shelf, "--out", out, "--force")
    assert "Search quality" in out.read_text("utf-8")
