"""Small files that stand for more than memory holds."""

import bz2
import gzip
import io
import json
import struct
import zipfile

import pyarrow as pa
import pytest
from qrels_files import bomb, parquet, read, refusal, repeated, xlsx
from xlsxwriter.format import Format

HEADER = "query,doc_id,grade\n"
BYTES, ROWS = "limit of 512 MB when unpacked", "limit of 10,000,000 lines or rows"


def zstd(data):
    return pa.compress(data, "zstd", asbytes=True)


def columns(doc_id, rows):
    return {"query": repeated("q", rows), "doc_id": doc_id, "grade": repeated("1", rows)}


def book(edit):
    return xlsx([HEADER.strip().split(","), ["q", "a", 1]], edit)


def zip_that_understates_its_size():
    with zipfile.ZipFile(
        file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as zipped:
        zipped.writestr("xl/sharedStrings.xml", bytes(2**25))
    return file.getvalue().replace(struct.pack("<I", 2**25), struct.pack("<I", 10))


def rre(size):
    queries = [{"placeholders": {"q": f"q{number}"}} for number in range(size)]
    group = {"queries": queries, "relevant_documents": {n: {"gain": 1} for n in range(size)}}
    return json.dumps({"topics": [{"query_groups": [group]}]})


BOMBS = {
    "q.csv.gz": (lambda: bomb(b"q,a,1\n", 1000), BYTES),
    "q.csv.bz2": (lambda: bomb(b"a", 1000, bz2.compress), BYTES),
    "q.jsonl.zst": (lambda: bomb(b" ", 50_000, zstd), BYTES),
    "blank.csv.gz": (lambda: bomb(b"\r", 11), ROWS),
    "endless.txt.gz": (lambda: gzip.compress(b"a\n") + bomb(b",", 2), "line 2: it is longer than"),
    "wide.csv": (lambda: "," * 20_000 + HEADER, "line 1: it has more than 16,384 fields"),
    "ragged.csv": (lambda: "," * 16_000 + HEADER + "\n" * 40_000, BYTES),
    "lists.json.gz": (lambda: gzip.compress(b"[") + bomb(b"[],", 100), ROWS),
    "deep.json": (lambda: "[" * 100_000, "line 1: it is nested too deeply"),
    "rre.json": (lambda: rre(4000), ROWS),
    "opensearch.json": (
        lambda: json.dumps(
            {
                "judgmentRatings": [
                    {"query": "q" * 10**6, "ratings": [{"docId": 1, "rating": 1}] * 999}
                ]
            }
        ),
        BYTES,
    ),
    "runs.parquet": (lambda: parquet(columns(repeated("a", 10**7 + 1), 10**7 + 1)), ROWS),
    "categories.parquet": (lambda: parquet(columns(repeated("a" * 2000, 10**6), 10**6)), BYTES),
    "dictionary.parquet": (
        lambda: parquet(columns(repeated("a" * 10**6, 10**5), 10**5), store_schema=False),
        BYTES,
    ),
    "far.xlsx": (lambda: book(lambda s: s.write(90_000, 999, "x")), "more than 30,000,000 cells"),
    "shared.xlsx": (lambda: book(lambda s: s.write_column(0, 4, ["x" * 32_000] * 18_000)), BYTES),
}


@pytest.mark.parametrize("name", BOMBS)
def test_a_file_past_a_limit_is_refused_by_name(name):
    make, words = BOMBS[name]
    message = refusal({name: make()})
    assert message.startswith(f"qrels: {name}")
    assert words in message


def test_files_topics_and_updates_add_up_and_a_zip_counts_by_what_it_holds():
    spaces = bomb(b" " * 9999 + b"\n", 165, zstd)
    files = {
        "topics": {"t.txt.zst": spaces},
        "updates": {"u.xlsx": zip_that_understates_its_size()},
    }
    message = refusal({"a.csv.zst": spaces, "b.csv.zst": spaces}, **files)
    assert message.startswith(f"qrels: u.xlsx: it goes past the {BYTES}")


def test_a_topics_text_counts_at_each_use():
    ids = parquet({"qid": repeated("1", 300_000), "doc": range(300_000), "rel": [1] * 300_000})
    assert BYTES in refusal({"q.parquet": ids}, topics={"t.tsv": "1\t" + "q" * 2000})


def test_topics_that_never_close_do_not_take_for_ever():
    assert "t.txt, line 1" in refusal(HEADER, topics={"t.txt": "<top>\n" * 100_000})


def test_a_long_note_and_a_far_cell_with_only_a_format_are_no_burden():
    def edit(sheet):
        sheet.write_column(2, 4, ["x" * 32_000, *["y"] * 20_000])
        sheet.merge_range(1_000_000, 16_000, 1_000_000, 16_001, "", Format({"xf_index": 0}))

    assert read({"q.xlsx": book(edit)}) == {("q", "a"): 1}


@pytest.mark.parametrize("row", ["{},a,1", "q,{},1"])
def test_a_query_or_id_has_at_most_2000_characters(row):
    assert len(read(HEADER + row.format("é" * 2000))) == 1
    message = refusal(HEADER + row.format("é" * 2001))
    assert message.startswith("qrels: qrels.csv, line 2: 'ééé")
    assert "is longer than 2,000 characters" in message
    assert len(message) < 250


def test_a_topic_has_at_most_2000_characters():
    assert "t.tsv, line 1: 'qqq" in refusal(HEADER, topics={"t.tsv": "1\t" + "q" * 2001})
