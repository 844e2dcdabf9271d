"""A damaged row is counted under its reason. A damaged file or a wrong setting is named."""

import json

import pytest
from logbook import MONDAY, NOON, click, configure, page, read, write

from mapwatch import InputError
from mapwatch.quality.facts import under
from mapwatch.sources.logs import Log
from mapwatch.spark.errors import damaged_file
from mapwatch.spark.session import borrowed

HEADER = "search_id,timestamp,query,doc_ids\n"
GOOD = [page(f"s{number}", f"query {number}", ["a", "b"]) for number in range(3000)]


def refusal(spark, config):
    """The message that a run gives, whether the fault shows on opening or on reading."""
    with pytest.raises(Exception) as caught:
        read(spark, config)
    error = damaged_file(caught.value) or caught.value
    assert isinstance(error, InputError), error
    assert "\n" not in str(error)
    return str(error)


def test_damaged_csv_rows_are_counted(spark, tmp_path):
    rows = [
        f"s1,{NOON},q,a",
        f"s2,{NOON},q,a,one too many",
        f"s3,{NOON},cut short",
        "s4,yesterday,q,a",
        "s5,12:00:00,q,a",
        f" ,{NOON},q,a",
        f"s6,{NOON},q,[broken",
        "s7,2020-01-01T00:00:00Z,q,a",
        f"s8,{NOON},  ,a",
    ]
    write(tmp_path / f"{MONDAY}.csv", HEADER + "\n".join(rows))
    searches, counts = read(spark, configure(tmp_path, "{date}.csv"))
    assert searches == [("q", "unknown", "1:a")]
    assert under(counts, "impressions.rejected.") == {
        "malformed_row": 2,
        "bad_timestamp": 2,
        "no_search_id": 1,
        "bad_result_list": 1,
        "filed_under_another_date": 1,
        "empty_query": 1,
    }


def test_damaged_json_lines_are_counted(spark, tmp_path):
    good = json.dumps(page("s1", "q", ["a"]))
    write(tmp_path / f"{MONDAY}.jsonl", "\n".join([good[:-9], "not json", "12", good, "{}"]))
    searches, counts = read(spark, configure(tmp_path, "{date}.jsonl"))
    assert searches == [("q", "unknown", "1:a")]
    assert under(counts, "impressions.rejected.") == {"malformed_row": 3, "bad_timestamp": 1}


def test_clicks_without_a_search_id_match_nothing(spark, tmp_path):
    log = write(tmp_path / "i.csv", [page("", "q", ["a"])] * 2)
    clicks = write(tmp_path / "c.csv", [click("", "a")] * 3)
    searches, counts = read(spark, configure(tmp_path, log, clicks))
    assert searches == []
    assert counts["impressions.rejected.no_search_id"] == 2
    assert counts["clicks.rejected.no_search_id"] == 3


@pytest.mark.parametrize("closer", ["", '12" pan', '"quoted"'])
@pytest.mark.parametrize("opener", ['"open,a', 'q,"a'], ids=["query", "last field"])
def test_an_unclosed_quote_never_swallows_rows_in_silence(spark, tmp_path, opener, closer):
    lines = [f"s{number},{NOON},q,a" for number in range(50)]
    lines[10] = f"s10,{NOON},{opener}"
    lines[40] = f"s40,{NOON},{closer or 'q'},a"
    log = write(tmp_path / "i.csv", HEADER + "\n".join(lines) + "\n")
    _, counts = read(spark, configure(tmp_path, log))
    assert counts["impressions.rejected.unclosed_quote"] >= 31
    assert counts["impressions.read"] == 50


def test_without_multi_line_an_unclosed_quote_spoils_one_row(spark, tmp_path):
    write(tmp_path / "i.csv", f'{HEADER}s1,{NOON},"open,a\ns2,{NOON},q,a\n')
    source = {"path": "i.csv", "options": {"multiLine": False}}
    searches, counts = read(spark, configure(tmp_path, source))
    assert searches == [("q", "unknown", "1:a")]
    assert under(counts, "impressions.rejected.") == {"malformed_row": 1}


@pytest.mark.parametrize("suffix", ["csv.gz", "jsonl.gz", "parquet"])
@pytest.mark.parametrize("kept", [0.01, 0.8])
def test_a_truncated_file_is_named(spark, tmp_path, suffix, kept):
    write(tmp_path / f"log/a.{suffix}", GOOD)
    file = write(tmp_path / f"log/cut short.{suffix}", GOOD)
    file.write_bytes(file.read_bytes()[: int(file.stat().st_size * kept)])
    assert f"Cannot read {file}: " in refusal(spark, configure(tmp_path, "log"))


@pytest.mark.parametrize("suffix", ["csv.gz", "jsonl.gz"])
@pytest.mark.parametrize("kept", [0.01, 0.8])
def test_a_lone_truncated_file_is_named(spark, tmp_path, suffix, kept):
    file = write(tmp_path / f"i.{suffix}", GOOD)
    file.write_bytes(file.read_bytes()[: int(file.stat().st_size * kept)])
    assert str(file) in refusal(spark, configure(tmp_path, file))


def test_files_with_their_columns_in_another_order_are_not_misread(spark, tmp_path):
    write(tmp_path / "log/a.csv", f"{HEADER}s1,{NOON},q,a\n")
    write(tmp_path / "log/b.csv", f"search_id,timestamp,doc_ids,query\ns2,{NOON},a,q\n")
    assert "header" in refusal(spark, configure(tmp_path, "log"))


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("i.csv", "search_id,timestamp,querry,doc_ids\n", ["'query'", "{query: querry}"]),
        ("i.csv", "search_id,timestamp,query,doc_id\n", ["no column 'position'"]),
        ("i.csv", HEADER.replace(",", ";"), ['{sep: ";"}']),
        ("i.csv", "Searches in March,,,\n" + HEADER, ["header must be the first line"]),
        ("i.csv", f'{HEADER}s1,{NOON},q,"a,b|c"\n', ["impressions.list_separator"]),
        ("i.csv", f"s1,{NOON},ann@example.com,a\n", ["'[email]'"]),
        ("i.csv", "", ["no data at", "impressions.path"]),
        ("i.log", HEADER, ["'i.log'", "impressions.format"]),
        ("i.json", json.dumps(GOOD[:2], indent=2), ["one object on each line"]),
        ("i.json", json.dumps(page("s1", {"text": "q"}, [])), ["query should be one value"]),
    ],
)
def test_a_file_that_cannot_be_understood_gets_its_remedy(spark, tmp_path, name, text, words):
    message = refusal(spark, configure(tmp_path, write(tmp_path / name, text)))
    assert [word for word in words if word not in message] == [], message


def test_another_encoding_is_named_and_can_be_set(spark, tmp_path):
    (log := tmp_path / "i.csv").write_text(f"{HEADER}s1,{NOON},café,a\n", encoding="utf-16")
    assert "impressions.options.encoding" in refusal(spark, configure(tmp_path, log))
    source = {"path": log, "options": {"encoding": "UTF-16"}}
    assert read(spark, configure(tmp_path, source))[0] == [("café", "unknown", "1:a")]


def test_bare_carriage_returns_are_named_and_can_be_set(spark, tmp_path):
    log = write(tmp_path / "i.csv", f"{HEADER}s1,{NOON},q,a\n".replace("\n", "\r"))
    assert '{lineSep: "\\r"}' in refusal(spark, configure(tmp_path, log))
    source = {"path": log, "options": {"lineSep": "\r"}}
    assert read(spark, configure(tmp_path, source))[0] == [("q", "unknown", "1:a")]


def test_a_missing_table_is_named(spark, tmp_path):
    assert "table nowhere" in refusal(spark, configure(tmp_path, {"table": "nowhere"}))


@pytest.mark.parametrize("path", ["log", "log/*.csv", "log/a.csv"])
def test_text_is_measured_once(spark, tmp_path, path):
    file, config = write(tmp_path / "log/a.csv", GOOD), configure(tmp_path, path)
    with borrowed(spark, "UTC"):
        estimate = Log(spark, config, config.impressions).estimate_results(MONDAY)
    assert estimate == file.stat().st_size // 16
