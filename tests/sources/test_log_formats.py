"""However a log is kept, it gives the same searches."""

import datetime as dt
import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake
from logbook import MONDAY, NOON, TUESDAY, click, configure, page, per_result, read, write

PAGES = [
    page("007", " Red  SHOES", ["007", "7", "b"], device="Mobile "),
    page("7", '12" pan, deep', ["b", "c"], device="desktop"),
    page("7", '12" pan, deep', ["d"], "2024-03-04T12:01:00Z", device="desktop", offset=10),
    page("s3", "null", [], device=None),
    page("s4", "two\nlines, Größe \\", ["NA"], device=None),
    page("s5", "next day", ["a"], "2024-03-05T12:00:00Z", device=None),
]
PAGES = [{"offset": None, **row} for row in PAGES]
CLICKS = [click("007", "7"), click("7", "d", "2024-03-04T12:02:00Z")]
SEARCHES = [
    ('12" pan, deep', "desktop", "1:b 2:c 11:d*"),
    ("null", "unknown", ""),
    ("red shoes", "mobile", "1:007 2:7* 3:b"),
    ("two lines, grösse \\", "unknown", "1:NA"),
]
UNCLICKED = [(query, device, shown.replace("*", "")) for query, device, shown in SEARCHES]
SHAPES = pytest.mark.parametrize("rows", [PAGES, per_result(PAGES)], ids=["pages", "results"])


@SHAPES
@pytest.mark.parametrize("suffix", ["parquet", "csv", "csv.gz", "tsv", "jsonl", "ndjson.gz"])
def test_file_formats(spark, tmp_path, rows, suffix):
    logs = write(tmp_path / f"i.{suffix}", rows), write(tmp_path / f"c.{suffix}", CLICKS)
    searches, counts = read(spark, configure(tmp_path, *logs))
    assert searches == SEARCHES
    assert counts["impressions.used"] == counts["impressions.read"] == len(rows) - 1
    assert counts["clicks.used"] == counts["clicks.read"] == 2


@SHAPES
def test_delta_gives_its_current_rows_only(spark, tmp_path, rows):
    table = pa.Table.from_pylist(rows)
    write_deltalake(
        tmp_path / "log", table.set_column(1, "search_id", pa.repeat("old", len(table)))
    )
    write_deltalake(tmp_path / "log", table, mode="overwrite")
    assert read(spark, configure(tmp_path, "log"))[0] == UNCLICKED


def test_a_dated_path_into_a_delta_table(spark, tmp_path):
    rows = [{**row, "date": dt.date.fromisoformat(row["timestamp"][:10])} for row in PAGES]
    stale = [{**row, "search_id": "old"} for row in rows]
    for version in (stale, rows):
        table = pa.Table.from_pylist(version)
        write_deltalake(tmp_path / "log", table, mode="overwrite", partition_by="date")
    assert read(spark, configure(tmp_path, "log/date={date}"))[0] == UNCLICKED


def test_a_catalog_table(spark, tmp_path):
    spark.catalog.createTable("shown", str(write(tmp_path / "i.parquet", PAGES)), "parquet")
    try:
        assert read(spark, configure(tmp_path, {"table": "default.shown"}))[0] == UNCLICKED
    finally:
        spark.sql("DROP TABLE shown")


@pytest.mark.parametrize("suffix", ["parquet", "jsonl"])
def test_mapped_and_nested_columns(spark, tmp_path, suffix):
    rows = [
        {
            "request": {"id": row["search_id"], "text": row["query"], "from": row["offset"]},
            "@timestamp": row["timestamp"],
            "query": {"match_all": "theirs, not ours"},
            "hits": [{"id": doc, "score": 1.5} for doc in row["doc_ids"]],
            "client.kind": row["device"],
        }
        for row in PAGES
    ]
    columns = {
        "search_id": "request.id",
        "query": "request.text",
        "offset": "request.from",
        "timestamp": "@timestamp",
        "doc_ids": "hits.id",
        "device": "client.kind",
    }
    source = {"path": write(tmp_path / f"i.{suffix}", rows), "columns": columns}
    assert read(spark, configure(tmp_path, source))[0] == UNCLICKED


@pytest.mark.parametrize("suffix", ["parquet", "csv", "jsonl"])
def test_rows_out_of_order_over_files_and_subfolders(spark, tmp_path, suffix):
    rows = per_result(PAGES[:-1], first=0)
    random.Random(1).shuffle(rows)
    for part, folder in enumerate(["hour=01", "hour=02", "late/again"]):
        table = pa.Table.from_pylist(rows).take(list(range(part, len(rows), 3)))
        content = table if suffix == "parquet" else table.to_pylist()
        write(tmp_path / f"log/{MONDAY}/{folder}/part.{suffix}", content)
    write(tmp_path / f"log/{MONDAY}/_SUCCESS", "")
    source = {"path": "log/{date}", "first_position": 0}
    assert read(spark, configure(tmp_path, source))[0] == UNCLICKED


def test_a_folder_name_serves_as_a_column(spark, tmp_path):
    write(tmp_path / "log/device=007/a.csv", [page("s1", "q", ["a"])])
    write(tmp_path / "log/device=tv/a.csv", [page("s2", "q", ["b"])])
    assert read(spark, configure(tmp_path, "log"))[0] == [("q", "007", "1:a"), ("q", "tv", "1:b")]


@pytest.mark.parametrize("suffix", ["parquet", "csv", "jsonl"])
def test_a_column_that_is_also_a_folders_name(spark, tmp_path, suffix):
    write(tmp_path / f"log/device=tv/a.{suffix}", [page("s1", "q", ["a"], device="tv")])
    assert read(spark, configure(tmp_path, "log"))[0] == [("q", "tv", "1:a")]


def test_glob_characters_in_the_configurations_folder_are_plain_text(spark, tmp_path):
    folder = tmp_path / "logs [old] {1} 100%"
    write(folder / "day.csv", PAGES)
    assert read(spark, configure(folder, "*.csv"))[0] == UNCLICKED


def test_an_optional_key_that_first_appears_late_in_json(spark, tmp_path):
    rows = [page(f"s{number}", "q", ["a"]) for number in range(1500)]
    log = write(tmp_path / "i.jsonl", [*rows, page("last", "z", ["a"], device="tv", offset=5)])
    assert read(spark, configure(tmp_path, log))[0][-1] == ("z", "tv", "6:a")


@pytest.mark.parametrize("suffix", ["parquet", "jsonl"])
def test_numbers_as_ids_become_their_digits(spark, tmp_path, suffix):
    big = 2**53 + 1
    log = write(tmp_path / f"i.{suffix}", [page(big, 404, [7, big])])
    clicks = write(tmp_path / "c.csv", [click(str(big), str(big))])
    assert read(spark, configure(tmp_path, log, clicks))[0] == [("404", "unknown", f"1:7 2:{big}*")]


def test_whole_floats_as_ids_become_their_digits(spark, tmp_path):
    rows = per_result([page(1.0, "q", [12345678901.0, 7.0]), page(2.0, "none", [])])
    searches, _ = read(spark, configure(tmp_path, write(tmp_path / "i.parquet", rows)))
    assert searches == [("none", "unknown", ""), ("q", "unknown", "1:12345678901 2:7")]


@pytest.mark.parametrize(
    "text",
    ["007 7  b", "007, 7, b", "007;7;b", '["007", 7, "b"]', "['007', '7', 'b']", "{007,7,b}"],
)
def test_lists_as_text(spark, tmp_path, text):
    log = write(tmp_path / "i.csv", [page("s1", "q", text), page("s2", "r", "")])
    searches, _ = read(spark, configure(tmp_path, log))
    assert searches == [("q", "unknown", "1:007 2:7 3:b"), ("r", "unknown", "")]


def test_a_named_separator_keeps_other_marks_in_the_ids(spark, tmp_path):
    log = write(tmp_path / "i.csv", [page("s1", "q", "a,1|b 2")])
    searches, _ = read(spark, configure(tmp_path, {"path": log, "list_separator": "|"}))
    assert searches == [("q", "unknown", "1:a,1 2:b 2")]


# Monday's last second in Berlin, and the one after it.
LAST, NEXT = 1709593199, 1709593200


def test_times_as_text(spark, tmp_path):
    spellings = {
        "zulu": ("2024-03-04T22:59:59Z", "2024-03-04T23:00:00Z"),
        "fraction": ("2024-03-04T22:59:59.999999999Z", "2024-03-04T23:00:00.000Z"),
        "offset": ("2024-03-04T17:59:59-05:00", "2024-03-04T18:00:00-05:00"),
        "short offset": ("2024-03-04T22:59:59.000+0000", "2024-03-04T23:00:00.000+0000"),
        "named zone": ("2024-03-04 22:59:59 UTC", "2024-03-04 23:00:00 UTC"),
        "no zone": ("2024-03-04 23:59:59", "2024-03-05 00:00:00"),
        "seconds": (LAST, NEXT),
        "fractional seconds": (LAST + 0.5, NEXT + 0.5),
        "milliseconds": (LAST * 1000, NEXT * 1000),
        "microseconds": (LAST * 10**6, NEXT * 10**6),
    }
    rows = [
        page(f"{name}{day}", name, [day], time)
        for name, times in spellings.items()
        for day, time in zip(("mon", "tue"), times, strict=True)
    ]
    for suffix in ("csv", "jsonl"):
        log = write(tmp_path / f"i.{suffix}", rows)
        searches, _ = read(spark, configure(tmp_path, log, timezone="Europe/Berlin"))
        assert searches == [(name, "unknown", "1:mon") for name in sorted(spellings)]


@pytest.mark.parametrize(
    ("kind", "times"),
    [
        (pa.timestamp("ms", "UTC"), [LAST * 1000, NEXT * 1000]),
        (pa.timestamp("ns", "UTC"), [LAST * 10**9, NEXT * 10**9]),
        (pa.timestamp("us"), [(LAST + 3600) * 10**6, (NEXT + 3600) * 10**6]),
        (pa.timestamp("ns"), [(LAST + 3600) * 10**9, (NEXT + 3600) * 10**9]),
        (pa.int32(), [LAST, NEXT]),
        (pa.int64(), [LAST * 1000, NEXT * 1000]),
    ],
    ids=str,
)
def test_times_in_parquet(spark, tmp_path, kind, times):
    table = pa.Table.from_pylist([page("s1", "q", ["mon"]), page("s2", "q", ["tue"])])
    pq.write_table(table.set_column(1, "timestamp", pa.array(times, kind)), tmp_path / "i.parquet")
    searches, _ = read(spark, configure(tmp_path, "i.parquet", timezone="Europe/Berlin"))
    assert searches == [("q", "unknown", "1:mon")]


def test_times_without_a_zone_are_in_the_logs_zone(spark, tmp_path):
    rows = [
        page("s1", "q", ["mon"], "2024-03-04 22:59:59"),
        page("s2", "q", ["tue"], "2024-03-04 23:00:00"),
    ]
    log = write(tmp_path / "i.csv", rows)
    config = configure(tmp_path, log, timezone="Europe/Berlin", log_timezone="UTC")
    assert read(spark, config)[0] == [("q", "unknown", "1:mon")]


def test_a_search_across_midnight_belongs_to_its_first_page(spark, tmp_path):
    write(tmp_path / f"i/{MONDAY}.csv", [page("s1", "q", ["a"], "2024-03-04T23:59:58Z")])
    later = [
        page("s1", "q", ["b"], "2024-03-05T00:00:30Z", offset=10),
        page("s2", "r", ["c"], "2024-03-05T00:00:40Z"),
    ]
    write(tmp_path / f"i/{TUESDAY}.csv", later)
    write(tmp_path / f"c/{TUESDAY}.csv", [click("s1", "b", "2024-03-05T00:01:00Z")])
    config = configure(tmp_path, "i/{date}.csv", "c/{date}.csv")
    assert read(spark, config)[0] == [("q", "unknown", "1:a 11:b*")]
    searches, counts = read(spark, config, TUESDAY)
    assert searches == [("r", "unknown", "1:c")]
    assert (counts["impressions.read"], counts["clicks.read"]) == (1, 0)


@SHAPES
def test_rows_delivered_twice_change_nothing(spark, tmp_path, rows):
    for name in ("first", "again"):
        write(tmp_path / f"i/{name}.csv", rows * 2)
        write(tmp_path / f"c/{name}.csv", CLICKS)
    assert read(spark, configure(tmp_path, "i", "c"))[0] == SEARCHES


def test_a_visit_stands_in_for_a_user_who_is_not_signed_in(spark, tmp_path):
    phone = "Mozilla/5.0 (iPhone; CPU iPhone OS 17_1 like Mac OS X)"
    visits = ["one", "two", "three", "bot", "bot", "bot"]
    rows = [
        page(f"s{number}", visit, ["a"], user_id="Guest", session_id=visit, user_agent=phone)
        for number, visit in enumerate(visits)
    ]
    source = {"path": write(tmp_path / "i.csv", rows), "max_searches_per_user": 2}
    searches, _ = read(spark, configure(tmp_path, source))
    assert searches == [(query, "mobile", "1:a") for query in ("one", "three", "two")]


@pytest.mark.parametrize(("files", "end"), [(1, ","), (2, "")], ids=["two blanks", "two files"])
def test_blank_headings(spark, tmp_path, files, end):
    for n in range(files):
        text = f",search_id,timestamp,query,doc_ids{end}\n0,s{n},{NOON},q,a{end}\n"
        write(tmp_path / f"log/{n}.csv", text)
    assert read(spark, configure(tmp_path, "log"))[0] == [("q", "unknown", "1:a")] * files


def test_mixed_line_ends(spark, tmp_path):
    ends = ["a\n", '"a"\r\n', "a\r\n\r\n", '"a"\n\n', "a"]
    lines = "".join(f"s{number},{NOON},q,{end}" for number, end in enumerate(ends))
    write(tmp_path / "i.csv", "search_id,timestamp,query,doc_ids\r\n" + lines)
    searches, counts = read(spark, configure(tmp_path, "i.csv"))
    assert searches == [("q", "unknown", "1:a")] * 5
    assert counts["impressions.undated"] == 0


def test_a_byte_order_mark_and_padded_headers(spark, tmp_path):
    write(
        tmp_path / "i.csv", f'\ufeffSearch ID , TIMESTAMP,Query,"docIds"\r\n\r\ns1,{NOON},q,a\r\n'
    )
    write(tmp_path / "c.jsonl", "\ufeff" + json.dumps(click("s1", "a")) + "\r\n\r\n")
    assert read(spark, configure(tmp_path, "i.csv", "c.jsonl"))[0] == [("q", "unknown", "1:a*")]


def test_ids_that_are_bytes_and_no_text_become_hex(spark, tmp_path):
    write(tmp_path / "i.parquet", [page(b"\xfe", "boots", [b"plain", b"\xff\x01"])])
    write(tmp_path / "c.parquet", [click(b"\xfe", b"\xff\x01")])
    searches, _ = read(spark, configure(tmp_path, "i.parquet", "c.parquet"))
    assert searches == [("boots", "unknown", "1:plain 2:ff01*")]


def test_a_separator_that_first_appears_late(spark, tmp_path):
    rows = [page(f"s{number}", "q", ["a"]) for number in range(1500)]
    log = write(tmp_path / "i.csv", [*rows, page("last", "z", ["a", "b"])])
    assert read(spark, configure(tmp_path, log))[0][-1] == ("z", "unknown", "1:a 2:b")
