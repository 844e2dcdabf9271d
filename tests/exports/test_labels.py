import csv
import json

import pyarrow.parquet as pq
import pytest
from qrels_files import read
from support import search
from warehouses import AWKWARD_GRADES, mapwatch, shelve

GRADES = {
    (query, doc): grade
    for query, docs in AWKWARD_GRADES.items()
    for doc, grade in docs.items()
    if query != "yesterday only"
}


def exported(shelf, what, file, *options):
    mapwatch("export", shelf, what, "--out", file, *options)
    return file


def test_parquet_has_every_judged_pair_and_its_evidence(awkward_shelf, tmp_path):
    rows = pq.read_table(exported(awkward_shelf, "labels", tmp_path / "l.parquet")).to_pylist()
    found = {(row["query"], row["doc_id"]): row for row in rows}
    assert {pair: r["grade"] for pair, r in found.items() if r["source"] == "editorial"} == GRADES
    clicked = found["only clicks", "y"]
    assert [clicked[name] for name in ("grade", "relevant", "source", "clicks")] == [
        1,
        True,
        "clicks",
        40,
    ]
    assert found["only clicks", "x"]["grade"] == 0
    assert ("never graded", "a") not in found


def test_csv_carries_no_formula_and_reads_back_as_qrels(awkward_shelf, tmp_path):
    file = exported(awkward_shelf, "labels", tmp_path / "l.csv", "--labels", "editorial")
    assert read(file.read_bytes()) == GRADES
    cells = [cell for row in csv.reader(file.read_text("utf-8-sig").splitlines()) for cell in row]
    assert "'007" in cells
    assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))]


def test_quepid_gets_its_header_and_exact_text_of_all_that_it_can_take(awkward_shelf, tmp_path):
    file = exported(awkward_shelf, "quepid", tmp_path / "q.csv", "--labels", "editorial")
    header, *lines = file.read_text("utf-8").splitlines()
    assert header == "query,docid,rating"
    set_aside = read((tmp_path / "q.csv.set-aside.csv").read_bytes())
    assert {query for query, _ in set_aside} == {"无线耳机", "=1+1, it's 100% \\ #1"}
    taken = {(query, doc): int(rating) for query, doc, rating in csv.reader(lines)}
    assert sorted([*taken.items(), *set_aside.items()]) == sorted(GRADES.items())


def test_opensearch_gets_the_body_of_an_import(awkward_shelf, tmp_path):
    file = exported(awkward_shelf, "opensearch", tmp_path / "o.json", "--labels", "editorial")
    body = json.loads(file.read_bytes())
    assert (body["name"], body["type"]) == ("mapwatch editorial 2024-03-05", "IMPORT_JUDGMENT")
    ratings = {entry["query"]: entry["ratings"] for entry in body["judgmentRatings"]}
    assert len(ratings) == len(body["judgmentRatings"])
    assert {"docId": "b", "rating": "2.000"} in ratings["boots"]
    assert read({file.name: file.read_bytes()}) == GRADES


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["labels", "--out", "labels.xlsx"], ".csv or .parquet"),
        (["labels", "--out", "labels.csv", "--limit", "3"], "for the queue alone"),
        (["queue", "--out", "mine.csv"], "exists"),
        (["queue", "--out", "mine.csv/queue.csv"], "Cannot write"),
        (["queue", "--out", ".", "--force"], "not a plain file"),
    ],
)
def test_a_wrong_call_writes_nothing(awkward_shelf, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.csv").write_text("mine")
    assert message in mapwatch("export", awkward_shelf, *arguments, code=2).stderr
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


def test_a_day_without_labels_gives_empty_files_and_no_editorial_ones(tmp_path):
    shelf = shelve(tmp_path, [[search("q", "a b"), search("r", "a")]])
    assert exported(shelf, "quepid", tmp_path / "q.csv").read_text() == "query,docid,rating\n"
    assert (exported(shelf, "trec", tmp_path / "trec") / "shown.run").read_text() == ""
    call = ("trec", "--out", tmp_path / "other", "--labels", "editorial")
    assert "no editorial labels" in mapwatch("export", shelf, *call, code=2).stderr
