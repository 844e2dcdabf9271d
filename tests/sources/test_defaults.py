"""Sorted and filtered searches are counted, and kept out of everything that judges the ranker."""

import datetime as dt
import json

import pyarrow as pa
import pytest
from logbook import MONDAY, TUESDAY, configure, page, per_result, read, write
from logbook import click as logged_click
from support import (
    DATE,
    GRADES,
    click,
    logs,
    make_config,
    make_job,
    overall,
    rows,
    run_night,
    search,
)

import mapwatch
from mapwatch import steps
from mapwatch.cli.understood import print_preview
from mapwatch.publish import settings_of
from mapwatch.quality.facts import under
from mapwatch.sources.defaults import count_values
from mapwatch.sources.refinements import normalize


def chosen(counts):
    return [name for name in sorted(counts) if name.startswith("default_")]


def mix(column, shares, **more):
    return [search("q0", "a* b", times=n, **{column: v}, **more) for v, n in shares.items()]


def on(job, number, events):
    date = DATE + dt.timedelta(days=number)
    return job.run(date, *logs(events, date))


def faults(night):
    return {outcome.check for outcome in night.gate.outcomes if outcome.is_fault}


@pytest.mark.parametrize(
    ("column", "spelled", "texts"),
    [
        ("sort", "", ["", " ", "null", "None", "N/A", "undefined", "[]", "{}", '{"field": null}']),
        ("sort", "relevance", ["Relevance", "best_match", "Best Match", "default", "_score"]),
        (
            "sort",
            "relevance",
            ["relevance desc", "MOST_RELEVANT", "score desc, id asc", "Relevanz"],
        ),
        (
            "sort",
            "relevance",
            ['[{"_score": "desc"}, "id"]', '{"field": "_score", "order": "desc"}'],
        ),
        ("sort", "review_score", ["Review_Score"]),
        ("sort", "_score asc", ["_score asc"]),
        ("sort", "price,_score", ['["price", "_score"]']),
        (
            "filters",
            "",
            ["none", "[]", "{ }", "[null]", '""', '{"a": [], "b": {"c": ""}}', "a=&b="],
        ),
        ("filters", "a=1&b=x", ["b=X&a=1", '{"b": ["x"], "a": 1, "c": null}', '["b=x", "a=1"]']),
        ("filters", "[10 to 20]", ["[10 TO 20]"]),
        ("filters", "seller=[email]", ["seller=Ann@example.com", '{"seller": "a\\u0040b.org"}']),
        ("filters", "a=?", ['{"a": "\\ud800"}']),
    ],
)
def test_spellings(column, spelled, texts):
    assert [normalize(column, text) for text in texts] == [spelled] * len(texts)


@pytest.mark.parametrize(
    ("column", "shares", "default", "kept"),
    [
        ("sort", {None: 50, "Relevance": 1, "price": 49}, "relevance", 51),
        ("sort", {"relevance": 10, "price": 90}, "relevance", 10),
        ("sort", {"": 30, "price": 70}, "relevance", 30),
        ("sort", {"featured": 90, "": 5, "relevance": 1, "price": 4}, "featured", 95),
        ("sort", {"0": 60, "1": 40}, "0", 60),
        ("sort", {"b": 5, "a": 5}, "a", 5),
        ("filters", {"[]": 30, "brand=x": 70}, "none", 30),
        ("filters", {"in_stock=true": 70, "in_stock=true&b=x": 28, None: 2}, "in_stock=true", 72),
    ],
)
def test_the_default(column, shares, default, kept):
    night = run_night(mix(column, shares), GRADES, shards=3)
    assert chosen(night.counts) == [f"default_{column}.{default}"]
    assert overall(night)["total_searches"] == kept
    assert night.counts["left_out.searches"] == sum(shares.values()) - kept


def test_other_searches_change_no_result_and_are_all_accounted_for():
    plain = [search(f"q{n}", "a* b", times=n + 1) for n in range(8)]
    others = [search("q0", "b* c a", times=30, sort="price"), search("new", "z*", filters="a=1")]
    others += [search("q1", "c*", times=2, sort="price", filters="a=1")]
    without, night = (run_night(events, GRADES, shards=3) for events in (plain, plain + others))
    for name in ("map_daily", "query_ap", "labels", "judging_queue"):
        assert rows(night, name) == rows(without, name)
    assert night.results.snapshot.panel == without.results.snapshot.panel
    for part in steps.STORED:
        assert night.results.evidence.table(part) == without.results.evidence.table(part)
    assert under(night.counts, "left_out.") == {"searches": 33, "by_sort": 32, "by_filters": 3}
    assert under(night.counts, "impressions.") == under(night.counts, "clicks.")
    assert under(night.counts, "clicks.") == {"read": 69, "used": 69}


def test_blank_columns_leave_no_trace():
    without, blank = (
        run_night([search("q0", "a* b", **more)], GRADES)
        for more in ({}, {"sort": "", "filters": "[]"})
    )
    assert (blank.counts, blank.gate.table) == (without.counts, without.gate.table)
    assert not [outcome for outcome in blank.gate.outcomes if "default" in outcome.check]


@pytest.mark.parametrize("shards", [1, 7])
def test_one_search_decides_among_very_many_filters_in_any_number_of_shards(shards):
    events = mix("filters", {"a=1": 200, "b=1": 201} | {f"price={n}": 1 for n in range(6000)})
    night = run_night(events, GRADES, shards=shards)
    assert (chosen(night.counts), night.counts["searches"]) == (["default_filters.b=1"], 201)
    assert faults(night) == {"default_searches_are_many"}


def test_rare_values_are_counted_without_their_names():
    texts = [f"price={n}" for n in range(20_000)] + ["a=1"] * 100
    joined = pa.table({"filters": texts, "user": [0] * len(texts), "session": [0] * len(texts)})
    counted = count_values(joined).to_pylist()
    assert {row["value"]: row["searches"] for row in counted} == {None: 20_000, "a=1": 100}


def test_bots_have_no_say():
    events = mix("sort", {"featured": 30}) + mix("sort", {"price": 200}, user_id="scraper")
    events += mix("sort", {"newest": 200}, user_agent="Googlebot/2.1")
    settings = {"max_searches_per_user": 100, "shared_user_ids": []}
    counts = run_night(events, GRADES, shards=2, impressions=settings).counts
    assert (chosen(counts), counts["searches"]) == (["default_sort.featured"], 30)


def test_a_sale_neither_moves_the_default_nor_blocks_the_day():
    def day(default, by_price, name="featured"):
        events = [search(f"q{n}", "a* b c d", times=default, sort=name) for n in range(10)]
        return events + [search(f"q{n}", "b", times=by_price, sort="price") for n in range(10)]

    job = make_job(GRADES)
    on(job, 0, day(38, 2))
    sale = on(job, 1, day(11, 29))
    assert (chosen(sale.counts), faults(sale)) == (["default_sort.featured"], set())
    assert (overall(sale)["map"], sale.results.alert) == (1, None)
    (warning,) = on(job, 2, day(38, 2, "trending")).gate.warnings
    assert "now sort 'trending', and was sort 'featured'" in warning


@pytest.mark.parametrize(("first", "default"), [(4, "featured"), (6, "relevance")])
def test_the_choice_does_not_swing_about_its_threshold(first, default):
    job = make_job(GRADES)
    for number, share in enumerate((first, 10 - first)):
        night = on(job, number, mix("sort", {"featured": 100, "relevance": share}))
        assert chosen(night.counts) == [f"default_sort.{default}"]


def test_lost_clicks_still_block_a_day_with_much_sorting():
    job = make_job(GRADES)
    on(job, 0, mix("sort", {"relevance": 300}))
    events = [search("q0", "a b", times=100, sort="relevance"), *mix("sort", {"price": 200})]
    assert "click_rate_is_usual" in faults(on(job, 1, events))


def test_a_day_with_no_default_search_is_stopped_until_the_setting_is_made():
    events = mix("filters", {f"near={n}": 1 for n in range(150)})
    night = make_job(GRADES).run(DATE, *logs(events), force=True)
    assert "None of the 150 searches has the default filters 'none'" in night.failures[0]
    assert "impressions.defaults" in night.failures[0]
    night = run_night(events, GRADES, impressions={"defaults": {"filters": "any"}})
    assert overall(night)["total_searches"] == 150


def test_a_configured_default_wins():
    events = mix("sort", {"relevance": 20, "featured": 10})
    night = run_night(events, GRADES, impressions={"defaults": {"sort": "Featured"}})
    assert overall(night)["total_searches"] == 10
    with pytest.raises(mapwatch.ConfigError, match="Did you mean 'filters'"):
        make_config(impressions={"defaults": {"filter": "any"}})
    with pytest.raises(mapwatch.ConfigError, match="is a segment"):
        make_config(impressions={"defaults": {"sort": "new"}}, segments=["sort"])


def test_runs_record_the_setting_only_where_it_is_made():
    for own in ({}, {"defaults": {"sort": "new"}}):
        recorded = json.loads(settings_of(make_config(impressions=own)))["impressions"]
        assert {key: recorded[key] for key in recorded.keys() & {"defaults", "path"}} == own


def test_a_segment_keeps_a_row_for_each_value():
    events = [*mix("sort", {"relevance": 3, "price": 2}), search("q0", "b", filters="a=1")]
    found = rows(run_night(events, GRADES, segments=["sort"]), "map_by_segment")
    assert {row["value"]: row["total_searches"] for row in found} == {"relevance": 3, "price": 2}


@pytest.mark.parametrize("order", [1, -1])
def test_sorting_under_the_same_id_is_another_search(order):
    events = [
        search("q0", "a b", search_id="s", at="12:00", sort="relevance"),
        click("s", "b", at="12:01"),
        search("q0", "x a", search_id="s", at="12:02", sort="price"),
        search("q0", "y z", search_id="s", at="12:03", offset=2),
        *(click("s", doc, at="12:04") for doc in "az"),
        search("q1", "b", search_id="t", at="12:00", sort="price"),
        search("q1", "a", search_id="t", at="12:01", offset=1),
        click("t", "a", at="12:02"),
    ]
    night = run_night(events[::order], GRADES)
    (kept,) = night.results.evidence.table("searches").to_pylist()
    assert (kept["doc_ids"], [*map(bool, kept["feedback"])]) == (["a", "b"], [False, True])
    assert (night.counts["left_out.searches"], night.counts["clicks.used"]) == (2, 4)


NESTED = {
    "array": (pa.list_(pa.string()), [[], None, ["brand=x"]]),
    "map": (pa.map_(pa.string(), pa.string()), [[], [("brand", "")], [("brand", "x")]]),
    "struct": (pa.struct({"brand": pa.string()}), [{"brand": None}, None, {"brand": "x"}]),
}
PAGES = [page(f"s{n}", f"q{n}", ["a"]) for n in range(3)]


@pytest.mark.parametrize("kind", NESTED)
def test_nested_filters_and_rankers_in_parquet(spark, tmp_path, kind):
    column = pa.array(NESTED[kind][1], NESTED[kind][0])
    table = pa.Table.from_pylist(per_result(PAGES) if kind == "map" else PAGES)
    write(tmp_path / "i.parquet", table.append_column("f", column).append_column("ranker", column))
    config = configure(tmp_path, {"path": "i.parquet", "columns": {"filters": "f"}})
    assert [found[0] for found in read(spark, config)[0]] == ["q0", "q1"]


@pytest.mark.parametrize("segments", [[], ["filters.brand"]])
def test_json_filters_may_have_keys_that_the_first_lines_lack(spark, tmp_path, segments):
    first = [page(f"f{n}", "q", ["a"], filters={"brand": None}) for n in range(1000)]
    odd = [] if segments else [page("odd", "q", ["a"], filters=[], ranker="v" * 9000)]
    write(tmp_path / "i.json", [*first, *odd, page("late", "r", ["a"], filters={"size": 9})])
    _, counts = read(spark, configure(tmp_path, "i.json", segments=segments))
    assert (counts["searches"], counts["left_out.searches"]) == (1000 + len(odd), 1)


def test_a_mapped_json_key_may_be_empty_all_day(spark, tmp_path):
    write(tmp_path / "i.json", [row | {"facets": {}} for row in PAGES])
    config = configure(tmp_path, {"path": "i.json", "columns": {"filters": "facets"}})
    assert read(spark, config)[1]["searches"] == 3


def test_ubi_has_them_among_the_query_attributes(spark, tmp_path):
    shared = {"timestamp": PAGES[0]["timestamp"], "query_response_hit_ids": ["a"]}
    records = [
        {"query_id": str(n), "user_query": f"q{n}", "query_attributes": attributes, **shared}
        for n, attributes in enumerate([{}, {"sort": "price"}, {"filters": {"brand": ["x"]}}])
    ]
    write(tmp_path / "i.json", records)
    found, _ = read(spark, configure(tmp_path, {"path": "i.json", "format": "ubi"}))
    assert [query for query, *_ in found] == ["q0"]


def test_check_names_the_default(spark, tmp_path, capsys):
    mine = json.dumps({"seller": "ann@example.com\x1b"})
    pages = [
        row | {"Sort": s, "filters": mine}
        for row, s in zip(PAGES, ["", "default", "price"], strict=True)
    ]
    pages += [page(f"m{n}", "q0", ["a"], filters=mine) for n in range(6)]
    write(tmp_path / f"i/{MONDAY}.csv", pages)
    write(tmp_path / f"i/{TUESDAY}.csv", [page("late", "q0", ["a"], f"{MONDAY}T23:59:00Z")])
    write(tmp_path / "c.csv", [logged_click("s2", "a")])
    write(tmp_path / "qrels.csv", "query,doc_id,grade\nq0,a,1\n")
    config = configure(tmp_path, "i/{date}.csv", "c.csv")
    preview = mapwatch.check(spark, config, MONDAY)
    print_preview(preview, config)
    shown = capsys.readouterr().out
    assert "searches left out as sorted or filtered: 1 of 10" in shown
    assert "the default is 'seller=[email]\\x1b' or blank, and 0 have another" in shown
    assert (preview.counts["clicks.used"], preview.objections) == (1, [])
