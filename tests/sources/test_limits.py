"""A small file cannot unpack to more than the job can hold, and ids have a length."""

import bz2
import gzip
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from logbook import NOON, click, configure, page, per_result, read, write
from support import click as clicked
from support import run_night, search

from mapwatch import InputError
from mapwatch.quality.facts import under
from mapwatch.spark.errors import damaged_file
from mapwatch.spark.session import setting
from mapwatch.starter.draft import draft_config

MB = 2**20
HEADER = "search_id,timestamp,query,doc_ids\n"
GOOD = page("s", "q", ["a"])


def packed(path, start, unit, megabytes, end="\n"):
    """Members of gzip or bzip2 may follow each other, so a gigabyte is packed in no time."""
    pack = bz2.compress if path.suffix == ".bz2" else gzip.compress
    middle = pack(unit.encode() * max(MB // len(unit), 1))
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(pack(start.encode()) + middle * megabytes + pack(end.encode()))
    return path


def refusal(spark, config):
    with pytest.raises(Exception) as caught:
        read(spark, config)
    error = damaged_file(caught.value) or caught.value
    assert isinstance(error, InputError), error
    assert len(str(error)) < 600
    return str(error)


@pytest.mark.parametrize(
    ("name", "start", "unit", "words"),
    [
        ("i.jsonl.gz", '{"query": "', "x", "line or value of over 8 MB"),
        ("i.jsonl.bz2", '{"doc_ids": [', "1,", "line or value of over 8 MB"),
        ("i.csv.gz", "", "header", "line or value of over 8 MB"),
        ("i.csv.gz", f'{HEADER}s,{NOON},"', "x\n", "impressions.max_unpack_ratio"),
        ("i.csv.gz", HEADER, f"s,{NOON},q,{'a|' * 9000}a\n", "impressions.max_unpack_ratio"),
        ("i.csv.gz", HEADER, f"s,{NOON},q,a\n", "impressions.max_unpack_ratio"),
    ],
    ids=["field", "list", "header", "quoted field", "long lists", "many rows"],
)
def test_a_gigabyte_of_packed_text_is_refused(spark, tmp_path, name, start, unit, words):
    file = packed(tmp_path / "log 100%" / name, start, unit, 1000)
    message = refusal(spark, configure(tmp_path, file.parent))
    assert str(file) in message
    assert words in message


def test_many_small_files_count_together(spark, tmp_path):
    for number in range(40):
        packed(tmp_path / f"log/{number}.csv.gz", HEADER, f"s,{NOON},q,a\n", 20)
    assert "max_unpack_ratio" in refusal(spark, configure(tmp_path, "log"))


def test_an_honest_log_of_long_stable_lists_is_read(spark, tmp_path):
    lists = [
        [f"https://shop.example/catalogue/outdoor/products/{q}-{n}" for n in range(48)]
        for q in range(300)
    ]
    query = [number % 300 for number in range(40_000)]
    rows = {"search_id": range(40_000), "timestamp": [NOON] * 40_000, "query": query}
    rows["doc_ids"] = pa.array(lists).take(query)
    pq.write_table(pa.table(rows), tmp_path / "i.parquet", compression="zstd")
    assert read(spark, configure(tmp_path, "i.parquet"))[1]["searches"] == 40_000


def test_the_ratio_can_be_set(spark, tmp_path):
    file = packed(tmp_path / "i.csv.gz", HEADER, f"s,{NOON},{' ' * 1000}q,a\n", 2)
    assert read(spark, configure(tmp_path, file))[0] == [("q", "unknown", "1:a")]
    strict = {"path": file, "max_unpack_ratio": 2}
    assert "over 1 MB" in refusal(spark, configure(tmp_path, strict))


def test_a_file_that_is_not_local_is_measured_too(spark, tmp_path):
    packed(tmp_path / "log/a b.csv.gz", HEADER, "x", 1000)
    with setting(spark, "fs.viewfs.mounttable.limits.link./log", (tmp_path / "log").as_uri()):
        message = refusal(spark, configure(tmp_path, "viewfs://limits/log"))
    assert "viewfs://limits/log/a b.csv.gz has a line" in message


def test_packed_clicks_may_repeat_but_not_be_huge(spark, tmp_path):
    log, header = write(tmp_path / "i.csv", [GOOD]), "search_id,timestamp,doc_id\n"
    flood = packed(tmp_path / "flood.csv.gz", header, f"s,{NOON},a\n", 2, end="")
    source = {"path": flood, "max_unpack_ratio": 1}
    assert read(spark, configure(tmp_path, log, source))[0] == [("q", "unknown", "1:a*")]
    for unit, words in (("x", "8 MB"), ("x" * 99 + "\n", "8,388,608")):
        file = packed(tmp_path / "c.csv.gz", f'{header}s,{NOON},"', unit, 100)
        message = refusal(spark, configure(tmp_path, log, file))
        assert str(file) in message
        assert words in message


def repeated(text, times):
    return pa.DictionaryArray.from_arrays(np.zeros(times, np.int32), [text])


def parquet(path, size=1, **columns):
    texts = {name: repeated(text, size) for name, text in (GOOD | {"doc_ids": "a"}).items()}
    pq.write_table(pa.table(texts | columns), path, compression="zstd", store_schema=False)
    return path


def one_list(text, length):
    return pa.ListArray.from_arrays([0, length], repeated(text, length))


@pytest.mark.parametrize(
    ("size", "name", "make"),
    [
        (1, "query", lambda: ["x" * 9 * MB]),
        (1, "query", lambda: ["x" * 60 * MB]),
        (1, "doc_ids", lambda: one_list("a", 14_000_000)),
        (1, "doc_ids", lambda: one_list("x" * MB, 2000)),
        (100_000, "doc_ids", lambda: repeated("a|" * 9000, 100_000)),
    ],
    ids=["value", "page", "list", "long ids", "repeated list"],
)
def test_parquet_that_unpacks_to_too_much_is_refused(spark, tmp_path, size, name, make):
    file = parquet(tmp_path / "i.parquet", size, **{name: make()})
    assert str(file) in refusal(spark, configure(tmp_path, file))


def test_a_parquet_column_that_is_not_read_may_be_huge(spark, tmp_path):
    file = parquet(tmp_path / "impressions.parquet", 2000, body=repeated("x" * 4 * MB, 2000))
    assert read(spark, configure(tmp_path, file))[0] == [("q", "unknown", "1:a")]
    assert "search_id: search_id" in draft_config(tmp_path, tmp_path).text


@pytest.mark.parametrize("shape", [list, per_result])
def test_a_row_with_an_id_past_the_limit_is_rejected(spark, tmp_path, shape):
    def pages(text):
        rows = [page(text, "q", ["a"]), page(f"d{len(text)}", "q", [text])]
        names = ("user_id", "session_id", "device", "arm", "shop")
        return rows + [page(f"{n}{len(text)}", "q", ["a"], **{n: text}) for n in names]

    texts = ["é" * 2000, "x" * 2001, "y" * 50_000]
    log = write(tmp_path / "i.jsonl", shape([row for text in texts for row in pages(text)]))
    clicks = [row for text in texts for row in (click(text, "a"), click("d2000", text))]
    config = configure(tmp_path, log, write(tmp_path / "c.jsonl", clicks), segments=["shop"])
    searches, counts = read(spark, config)
    assert (len(searches), counts["clicks.used"]) == (7, 2)
    assert under(counts, "impressions.rejected.") == {"id_past_limit": 14}
    assert under(counts, "clicks.rejected.") == {"id_past_limit": 4}


def test_the_limit_is_on_each_id_and_not_on_the_list():
    urls = [f"https://shop.example/{'x' * 1900}/{number}" for number in range(5)]
    events = [
        search("q", urls, search_id="s"),
        search("q", ["a", "x" * 2001]),
        clicked("s", urls[1]),
    ]
    counts = run_night(events).counts
    assert (counts["results"], counts["impressions.rejected.id_past_limit"]) == (5, 1)


def test_long_queries_and_lists_within_the_line_limit_are_rejected_rows(spark, tmp_path):
    rows = [GOOD, page("1", "x" * MB, "a"), page("2", "q", "a|" * MB)]
    rows += [page("3", "q", json.dumps([1] * 20_000))]
    _, counts = read(spark, configure(tmp_path, write(tmp_path / "i.csv.gz", rows)))
    assert under(counts, "impressions.rejected.") == {"query_past_limit": 1, "rank_past_limit": 2}
