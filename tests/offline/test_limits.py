"""Runs and qrels that stand for more than memory holds."""

import subprocess
import sys

import pyarrow as pa
import pytest
from qrels_files import bomb, parquet, repeated

import mapwatch
from mapwatch.offline import rows

QRELS, RUN = "1 0 a 1\n", "1 Q0 a 1 1 t\n"


def table(doc_id):
    return {
        "query": repeated("1", len(doc_id)),
        "doc_id": doc_id,
        "score": repeated("1", len(doc_id)),
    }


BOMBS = {
    "blank.gz": (lambda: bomb(b"\n", 1000), "limit of 50,000,000 lines"),
    "endless.gz": (lambda: bomb(b"a", 1000), "line 1: this has over 1,000,000 characters"),
    "same.gz": (lambda: bomb(RUN.encode(), 2000), "already has the document 'a'"),
    "same.parquet": (lambda: parquet(table(repeated("a", 10**6))), "already has the document"),
    "long.parquet": (
        lambda: parquet(table(repeated("a" * 10**6, 10**5)), store_schema=False),
        "row 1: the doc_id 'aaa",
    ),
    "categories.parquet": (
        lambda: parquet(table(repeated("a" * 10**6, 10**5))),
        "row 1: the doc_id",
    ),
}


@pytest.mark.parametrize("name", BOMBS)
def test_a_run_past_a_limit_is_refused_by_name(command, name):
    make, words = BOMBS[name]
    result = command(f"qrels {name}", qrels=QRELS, **{name: make()})
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr.startswith(f"mapwatch: {name}")
    assert words in result.stderr


def test_standard_input_has_the_same_limits(tmp_path):
    (tmp_path / "run").write_text(RUN)
    program = [sys.executable, "-c", "from mapwatch.cli import main; main()"]
    done = subprocess.run(
        [*program, "score", "-", tmp_path / "run"], input=b"\n" * 51_000_000, capture_output=True
    )
    assert done.returncode == 2
    assert b"standard input: it goes past the limit of 50,000,000 lines" in done.stderr


def test_comments_count_as_bytes_and_the_files_of_a_folder_add_up(command, monkeypatch, tmp_path):
    monkeypatch.setattr(rows, "MAX_BYTES", 3 << 20)  # To fill the real one takes seconds.
    notes = {"notes.gz": bomb(b"# a remark\n", 4)}
    assert "notes.gz: it goes past" in command("qrels notes.gz", qrels=QRELS, **notes).stderr
    (tmp_path / "parts").mkdir()
    for part, code in enumerate([0, 2]):
        ids = [f"{part}-{number:01000}" for number in range(2000)]
        result = command("qrels parts", **{f"parts/{part}.parquet": parquet(table(ids))})
        assert result.exit_code == code
    assert "parts: it goes past the limit of 3 MB" in result.stderr


@pytest.mark.parametrize("before", ["", RUN, "#" * 999_990 + "\n"], ids=len)
def test_a_line_has_at_most_a_million_characters(command, before):
    line = "1 Q0 b 1 1 t ".ljust(1_000_000, "x")
    assert command(qrels=QRELS, run=f"{before}{line}\n").exit_code == 0
    message = command(run=f"{before}{line}x\n").stderr
    assert f"run, line {1 + bool(before)}: this has over 1,000,000" in message


def test_a_topic_or_id_has_at_most_2000_characters(command):
    fits = "é" * 2000
    files = {"qrels": f"{fits} 0 {fits} 1", "run": f"{fits} Q0 {fits} 1 1 t"}
    assert command("-m map qrels run", **files).stdout.split() == ["map", "all", "1.0000"]
    assert "run, line 2: the document 'ééé" in command(run=f"{RUN}1 Q0 {fits}x 1 1 t").stderr
    assert "qrels, line 1: the topic 'ééé" in command(qrels=f"{fits}x 0 a 1").stderr
    with pytest.raises(mapwatch.InputError, match=r"row 2: .* is longer than 2,000 characters"):
        mapwatch.score(
            pa.table({"qid": [1, 1], "docno": ["a", f"{fits}x"], "label": [1, 1]}), "run"
        )


def test_an_arrow_table_is_measured_before_its_dictionary_is_spelled_out():
    qrels = pa.table({"qid": [1], "docno": ["a"], "label": [1]})
    with pytest.raises(mapwatch.InputError, match="run1: it goes past the limit of 2,000 MB"):
        mapwatch.score(qrels, pa.table(table(repeated("a" * 2000, 2 * 10**6))))
