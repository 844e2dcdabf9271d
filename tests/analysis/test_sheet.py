"""A sheet that is handed to `candidate`."""

import pytest
from qrels_files import bomb
from support import search
from warehouses import mapwatch, shelve


@pytest.fixture(scope="module")
def shelves(tmp_path_factory):
    def shelf(grades, **settings):
        folder, events = tmp_path_factory.mktemp("sheet"), [search("q", "a b c")]
        return shelve(folder, [events], {"q": dict(zip("abc", grades, strict=True))}, **settings)

    return {
        "0 to 4": shelf([0, 2, 4], min_grade=3),
        "1 to 5": shelf([1, 3, 4], min_grade=3, grade_scale=[1, 5]),
        "defaults": shelf([0, 1, 3]),
    }


@pytest.fixture
def hand_in(shelves, tmp_path):
    def hand_in(shelf, content, code, name="sheet.csv"):
        (tmp_path / "run").write_text("q Q0 d0 1 2 t\nq Q0 c 2 1 t")
        if isinstance(content, list):
            rows = "".join(f"q,d{at},{grade}\n" for at, grade in enumerate(content))
            content = f"query,doc_id,grade\n{rows}".encode()
        (tmp_path / name).write_bytes(content)
        arguments = (tmp_path / "run", "--grades", tmp_path / name)
        return mapwatch("candidate", shelves[shelf], *arguments, code=code)

    return hand_in


@pytest.mark.parametrize(
    ("shelf", "grades", "words"),
    [
        ("0 to 4", [1, 0], ": its grades run from 0 to 1, so under min_grade 3 nothing in it"),
        ("0 to 4", [1, 1], ": its grades are all 1, so under min_grade 3 nothing in it"),
        ("0 to 4", [0, 1, 2] * 7, ": its grades run from 0 to 2, so under min_grade 3 nothing"),
        ("0 to 4", [0, 70], ", line 3: '70' seems to be on another scale"),
        ("1 to 5", [3, 6], ", line 3: '6' is a grade outside grade_scale [1, 5]"),
        ("1 to 5", [1, 0], ", line 3: '0' is a grade outside grade_scale [1, 5]"),
        ("defaults", [0.9, 0.1], ": its grades run from 0.1 to 0.9, so under min_grade 1 nothing"),
        ("defaults", [1, 5], ", line 3: '5' seems to be on another scale"),
    ],
)
def test_a_sheet_on_another_scale_is_refused(hand_in, shelf, grades, words):
    assert f"sheet.csv{words}" in hand_in(shelf, grades, 2).stderr


@pytest.mark.parametrize(
    ("shelf", "grades"),
    [("0 to 4", [0, 0]), ("0 to 4", [2, 0, 1]), ("1 to 5", [1, 1]), ("1 to 5", [2, 1])],
)
def test_a_small_sheet_may_have_found_nothing_relevant(hand_in, shelf, grades):
    rows = [line.split() for line in hand_in(shelf, grades, 0).stdout.splitlines()]
    assert [row[2] for row in rows if len(row) == 4 and row[0] == "candidate"] == [
        "100.0%"
    ] * 2  # Judged.


def test_a_sheet_has_the_limits_of_qrels(hand_in):
    message = hand_in("defaults", bomb(b"q,a,1\n", 1000), 2, "sheet.csv.gz").stderr
    assert "sheet.csv.gz: it goes past the limit of 512 MB" in message


def test_a_date_without_a_scale_takes_the_configurations(tmp_path):
    shelf = shelve(tmp_path, [[search("q", "a")]], {"q": {"a": 1}})
    shelf.conf.write_text(shelf.conf.read_text() + "grade_scale: [0, 1]\n")
    (tmp_path / "run").write_text("q Q0 b 1 1 t")
    (tmp_path / "sheet.csv").write_text("query,doc_id,grade\nq,b,2")
    done = mapwatch(
        "candidate", shelf, tmp_path / "run", "--grades", tmp_path / "sheet.csv", code=2
    )
    assert "line 2: '2' is a grade outside grade_scale [0, 1]" in done.stderr
