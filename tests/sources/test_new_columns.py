"""A column that begins on some date, and so is missing from the folders before it."""

import datetime as dt

import pytest
from logbook import MONDAY, TUESDAY, click, configure, page, published, read, write

import mapwatch
from mapwatch.sources.logs import Log

WEDNESDAY = TUESDAY + dt.timedelta(days=1)


def log(folder, date, suffix="csv", **columns):
    rows = [page(f"s{date}", "q", ["a"], f"{date}T12:00:00Z", **columns)]
    write(folder / f"i/{date}.{suffix}", rows)


@pytest.mark.parametrize("suffix", ["jsonl", "parquet"])
def test_the_folders_of_both_neighbours_may_lack_columns(spark, tmp_path, suffix):
    log(tmp_path, MONDAY, suffix)
    log(tmp_path, TUESDAY, suffix, shop="de", kind="tv")
    write(tmp_path / f"i/{WEDNESDAY}.{suffix}", [page("late", "r", ["b"], f"{TUESDAY}T23:59:00Z")])
    write(tmp_path / f"c/{TUESDAY}.csv", [click(f"s{TUESDAY}", "a", f"{TUESDAY}T12:01:00Z", ms=9)])
    write(tmp_path / f"c/{WEDNESDAY}.csv", [click("late", "b", f"{WEDNESDAY}T00:00:10Z")])
    impressions = {"path": f"i/{{date}}.{suffix}", "columns": {"device": "kind"}}
    clicks = {"path": "c/{date}.csv", "columns": {"dwell_seconds": "ms"}}
    config = configure(tmp_path, impressions, clicks, segments=["shop"])
    assert read(spark, config, TUESDAY)[0] == [("q", "tv", "1:a*"), ("r", "unknown", "1:b*")]
    Log(spark, config, config.clicks).require_any([TUESDAY, WEDNESDAY])  # As a night opens them.


def test_rows_in_a_neighbours_folder_that_lacks_a_required_column_are_counted(spark, tmp_path):
    write(tmp_path / f"i/{MONDAY}.csv", "id,when\n1,2\n")
    log(tmp_path, TUESDAY)
    rows = [f"s{number},{date}T00:10:00Z" for number, date in enumerate((TUESDAY, WEDNESDAY))]
    write(tmp_path / f"i/{WEDNESDAY}.csv", "\n".join(["search_id,timestamp", *rows]))
    config = configure(tmp_path, "i/{date}.csv")
    searches, counts = read(spark, config, TUESDAY)
    assert (len(searches), counts["impressions.rejected.missing_column"]) == (1, 1)
    with pytest.raises(mapwatch.InputError, match="no column 'query'"):
        read(spark, config, WEDNESDAY)


@pytest.mark.parametrize(
    ("has", "settings", "column"),
    [
        ([0, 1, 1], {"segments": ["shoop"]}, "shoop"),
        ([1, 1, 0], {"segments": ["shop"]}, "shop"),
        (
            [0, 1, 1],
            {"impressions": {"path": "i/{date}.csv", "columns": {"offset": "shop"}}},
            "shop",
        ),
    ],
    ids=["misspelt", "gone", "changes the ranks"],
)
def test_other_missing_columns_are_errors(spark, tmp_path, has, settings, column):
    dates = [MONDAY, TUESDAY, WEDNESDAY]
    for date, has_shop in zip(dates, has, strict=True):
        log(tmp_path, date, **{"shop": "1"} if has_shop else {})
    config = configure(tmp_path, **{"impressions": "i/{date}.csv", **settings})
    with pytest.raises(mapwatch.InputError, match=f"no column '{column}'"):
        Log(spark, config, config.impressions).require_any(dates)


def test_a_backfill_across_the_first_day_of_a_segment(spark, tmp_path):
    log(tmp_path, MONDAY)
    log(tmp_path, TUESDAY, shop="de")
    write(tmp_path / "qrels.csv", "query,doc_id,grade\nq,a,1\n")
    mapwatch.run(spark, configure(tmp_path, "i/{date}.csv", segments=["shop"]), MONDAY, TUESDAY)
    rows = published(tmp_path, "map_by_segment", label_source="merged")
    assert {(row["date"], row["value"]) for row in rows} == {(MONDAY, "unknown"), (TUESDAY, "de")}
