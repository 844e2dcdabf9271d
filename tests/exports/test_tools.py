"""What OpenSearch and Quepid can import."""

import csv
import json
from collections import Counter

import pytest
from qrels_files import read
from support import search
from warehouses import mapwatch, shelve, stored


def shelf_of(folder, docs):
    grades = {query: dict.fromkeys(ids, 1) for query, ids in docs.items()}
    return shelve(folder / "site", [[search(query, "x") for query in docs]], grades)


def numbered(count):
    return [f"d{number}" for number in range(count)]


def export(shelf, what, out, *options, code=0):
    return mapwatch("export", shelf, what, "--out", out, *options, code=code).stderr


def sizes(file):
    """The number of ratings for each query."""
    if file.suffix == ".json":
        return {
            q["query"]: len(q["ratings"]) for q in json.loads(file.read_bytes())["judgmentRatings"]
        }
    return Counter(row["query"] for row in csv.DictReader(file.read_text("utf-8").splitlines()))


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    counts = {"a": 4999, "b": 4999, "c": 1, "d": 9999, "e": 2, "f": 10_000}
    return shelf_of(tmp_path_factory.mktemp("large"), {q: numbered(n) for q, n in counts.items()})


def test_opensearch_counts_queries_and_ratings_toward_10_000(large, tmp_path):
    message = export(large, "opensearch", tmp_path / "o.json")
    files = [tmp_path / f"o{part}.json" for part in ("", ".part-2", ".part-3", ".part-4")]
    assert list(map(sizes, files)) == [{"a": 4999, "b": 4999}, {"c": 1}, {"d": 9999}, {"e": 2}]
    names = {json.loads(file.read_bytes())["name"] for file in files}
    assert len(names) == 4
    assert max(map(len, names)) <= 50
    assert "Wrote 20,000 rows of 2024-03-04 to 4 files" in message
    assert "for 10,000 ratings or more: 'f'" in message
    set_aside = read((tmp_path / "o.json.set-aside.csv").read_bytes())
    assert set_aside.keys() == {("f", doc) for doc in numbered(10_000)}


def test_quepid_gets_20_000_rows_at_a_time(large, tmp_path):
    export(large, "quepid", tmp_path / "q.csv")
    assert {file.name: sizes(file) for file in tmp_path.iterdir()} == {
        "q.csv": {"a": 4999, "b": 4999, "c": 1, "d": 9999, "e": 2},
        "q.part-2.csv": {"f": 10_000},
    }


def test_the_demos_labels_all_reach_opensearch(demo, tmp_path):
    export(demo, "opensearch", tmp_path / "o.json")
    parts = list(map(sizes, tmp_path.iterdir()))
    assert len(parts) > 1
    assert all(len(part) + sum(part.values()) <= 10_000 for part in parts)
    labels = stored(demo, "labels", date=max(demo.rows))
    expected = Counter(row["query"] for row in labels if row["relevant"] is not None)
    assert sorted(item for part in parts for item in part.items()) == sorted(expected.items())


def test_an_earlier_export_is_replaced_whole_and_only_by_force(large, tmp_path):
    small, folder = shelf_of(tmp_path, {"q": ["a"]}), tmp_path / "out"
    export(large, "opensearch", out := folder / "o[1].json")
    (folder / "o[1].part-9.json").write_text("mine")
    out.unlink()
    before = contents(folder)
    for shelf in (large, small):
        assert "o[1].json" not in contents(folder)
        assert "exists" in export(shelf, "opensearch", out, code=2)
        assert contents(folder) == before
    export(small, "opensearch", out, "--force")
    assert contents(folder).keys() == {"o[1].json", "o[1].part-9.json"}
    assert sizes(out) == {"q": 1}


def test_a_part_that_cannot_be_written_leaves_the_earlier_export(large, tmp_path):
    (tmp_path / "q.csv").write_text("earlier")
    (tmp_path / "q.part-2.csv").mkdir()
    assert "not a plain file" in export(large, "quepid", tmp_path / "q.csv", "--force", code=2)
    assert (tmp_path / "q.csv").read_text() == "earlier"
    assert len(list(tmp_path.iterdir())) == 2


def test_quepids_file_holds_no_formula_and_nothing_that_fails_its_import(tmp_path):
    taken = {"-5 coupon": ["-x_1"], '12" pan': ["é€"], "red, blue": ["x" * 500], "耳机": ["a,b"]}
    refused = {
        "long": ["a", "x" * 501],
        "greek": ["a", "λ"],
        '12" pan, red': ["a"],
        "a, b": ["c,d"],
        '=hyperlink("x")': ["a"],
        "pipe": ["+cmd|x"],
    }
    message = export(shelf_of(tmp_path, taken | refused), "quepid", tmp_path / "q.csv")
    _, *rows = csv.reader((tmp_path / "q.csv").read_text("utf-8").splitlines())
    assert not [cell for row in rows for cell in row if cell.startswith(tuple("=+-@"))]
    assert {query.strip(): [doc.strip()] for query, doc, _ in rows} == taken  # As Quepid trims.
    set_aside = read((tmp_path / "q.csv.set-aside.csv").read_bytes())
    assert set_aside.keys() == {(query, doc) for query in refused for doc in refused[query]}
    assert message.count("q.csv.set-aside.csv") == 4
