"""Grades against `min_grade` and `grade_scale`."""

import pytest
from qrels_files import parquet, read, refusal, xlsx
from support import make_config

from mapwatch.errors import ConfigError
from mapwatch.sources.grade_scale import Scale
from mapwatch.sources.qrels.scale import ScaleGuard

HEADER = "query,doc_id,grade\n"
STARS, FROM_ZERO = [1, 2, 3, 4, 5], [0, 1, 2, 3]


def sheet(grades, query="q"):
    return HEADER + "".join(f"{query},{doc},{grade}\n" for doc, grade in enumerate(grades))


def guard(**settings):
    return ScaleGuard(Scale.of(make_config(**settings)))


@pytest.mark.parametrize(
    ("grades", "example"),
    [
        ([1, 2, 3] * 7, 2),
        ([1, 2, 3, 4], 2),
        (STARS, 3),
        (range(1, 11), 5),
        ([1.5, 3, 4.5], 3),
        ([*STARS * 4, 0], 3),
        ([*STARS, -1], 3),
        ([*[1, 2, 3] * 10, 0], 2),
        ([1, 2, 3, -1, -1] * 4, 2),
        (range(11), 5),
        ([0, 25, 50, 75, 100], 50),
        ([0, 0.3, 0.9], 0.5),
        ([0, 0.3, 0.9, 1], 0.5),
        ([0.05, 0.2], 0.1),
    ],
)
def test_a_scale_in_doubt_stops_until_min_grade_is_given(grades, example):
    message = refusal(sheet(grades), guard=guard())
    assert f"qrels.csv run from {min(grades):g} to {max(grades):g}" in message
    assert f"`min_grade: {example}`" in message
    for given in (1, example):
        assert list(read(sheet(grades), guard=guard(min_grade=given)).values()).count(max(grades))


@pytest.mark.parametrize(
    "grades",
    [
        [1] * 50,
        [3] * 6,
        [1, 2, 2, 1],
        [3, 2, 1],
        [0, 1],
        [0, 0],
        [-1, 1],
        [0, 100],
        FROM_ZERO,
        [-2, 0, 1, 2, 3, 4],
        [0, 0.5, 1],
        [0, 0.33, 1.67, 3],
        [0, 0.01, 0.1],
        [0, 1, 3, 7, 15],
    ],
)
def test_a_plain_scale_needs_no_setting(grades):
    assert sorted(read(sheet(grades), guard=guard()).values()) == sorted(grades)


def test_words_are_on_the_scale_of_their_numbers():
    text, stars = sheet(["*", "**", "***"]), {"*": 1, "**": 2, "***": 3}
    assert "`min_grade: 2`" in refusal(text, grades=stars, guard=guard())
    assert len(read(text, grades={**stars, "no stars": 0}, guard=guard())) == 3


def test_the_files_are_judged_together_and_a_line_of_totals_is_no_grade():
    files = {"good.csv": sheet([1, 2, 3]) + "Total,,6", "bad.csv": sheet([0], "r")}
    assert len(read(files, guard=guard())) == len(read(files, guard=guard(grade_scale=[0, 3]))) == 4


def test_a_scale_from_zero_settles_a_file_that_has_no_zero():
    assert len(read(sheet([1, 2, 3]), guard=guard(grade_scale=[0, 3]))) == 3
    assert "none reaches 1" in refusal(sheet([0.2, 0.8]), guard=guard(grade_scale=[0, 1]))


@pytest.mark.parametrize(
    "name",
    [
        "cranfield/qrels.csv",
        "judgments/Broad_Query_Set_individual_ratings.csv",
        "judgments/Broad_Query_Set_rated.csv",
        "judgments/Broad_Query_Set_unrated.csv",
        "judgments/esci-sample.parquet",
        "judgments/rre-ratings.json",
        "robust03/robust03_qrels.txt",
        "trec-eval/qrels.comment.test",
        "trec-eval/qrels.rel_level",
        "trec-session-2014/qrels.csv",
        "ubi/esci_us_judgments.json",
    ],
)
def test_public_judgments_need_no_setting(shared_data, name):
    files = {name: (shared_data / name).read_bytes()}
    assert read(files, guard=guard())


def test_clara2_needs_its_min_grade(shared_data):
    data = (shared_data / "clara2/qrels.csv").read_bytes()
    assert "48,688 of 48,691 count as relevant" in refusal(data, guard=guard())
    assert len(read(data, guard=guard(min_grade=3))) == 48_691


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"grade_scale": [1, 5]}, "nothing says which.*`min_grade: 3`"),
        ({"grade_scale": [0, 100]}, "nothing says which.*`min_grade: 50`"),
        ({"grade_scale": [1, 5], "min_grade": 0.5}, "min_grade is 0.5, outside.*`min_grade: 3`"),
        ({"grade_scale": [0, 1], "min_grade": 2}, "min_grade is 2, outside.*`min_grade: 0.5`"),
    ],
)
def test_settings_that_leave_relevance_open_or_disagree_are_refused(settings, words):
    with pytest.raises(ConfigError, match=words):
        guard(**settings)


@pytest.mark.parametrize(
    ("files", "place"),
    [
        ({"q.csv": sheet([5, 55, 0])}, "q.csv, line 3 and 1 more: '55'"),
        ({"q.txt": "1 0 a 1\n1 0 b -1"}, "q.txt, line 2: '-1'"),
        ({"q.xlsx": xlsx([HEADER.split(","), ["q", "a", 5.5]])}, "sheet 'Grades', row 2: '5.5'"),
        ({"q.parquet": parquet({"query": ["q"], "doc": ["a"], "rel": [6]})}, "row 1: '6'"),
    ],
)
def test_a_grade_outside_the_scale_is_named_by_file_and_line(files, place):
    message, settings = (
        f"{place} is a grade outside grade_scale [1, 5]",
        {"grade_scale": [1, 5], "min_grade": 3},
    )
    assert message in refusal(files, guard=guard(**settings))
    assert message in refusal(sheet(STARS), updates=files, guard=guard(**settings))


def test_each_rater_is_held_to_the_scale_and_a_mark_for_unjudged_can_be_mapped():
    text, raters = "query,doc_id,Ann,Bob\nq,a,2,-1", ["Ann", "Bob"]
    assert "line 2: '-1'" in refusal(text, raters=raters, guard=guard(grade_scale=[0, 3]))
    found = read(text, raters=raters, grades={-1: None}, guard=guard(grade_scale=[0, 3]))
    assert found == {("q", "a"): 2}


@pytest.mark.parametrize(
    ("old", "min_grade", "new", "words"),
    [
        (STARS, 3, [0, 1, 1], "run from 0 to 1, and the other qrels' from 1 to 5"),
        (STARS, 3, FROM_ZERO, "run from 0 to 3, and the other qrels' from 1 to 5"),
        (FROM_ZERO, 3, [0, 1] * 5, "nothing in it could be relevant"),
        (FROM_ZERO, 2, [0, 1] * 10, "nothing in it could be relevant"),
        (FROM_ZERO, 1, [0.2, 0.9] * 5, "nothing in it could be relevant"),
        ([0, 40, 100], 50, FROM_ZERO * 3, "nothing in it could be relevant"),
        (FROM_ZERO, 1, STARS, "line 6: '5' seems to be on another scale"),
        (FROM_ZERO, 2, [0, 80], "line 3: '80' seems to be on another scale"),
        (STARS, 3, [2, 9], "line 3: '9' seems to be on another scale"),
        (FROM_ZERO, 1, [1, 2, 4], "everything in it would be relevant"),
        (FROM_ZERO, 1, [1, 2, 3] * 7, "everything in it would be relevant"),
        ([1, 1], 1, [1, 2, 3] * 7, "everything in it would be relevant"),
    ],
)
def test_an_update_on_another_scale_is_refused(old, min_grade, new, words):
    message = refusal(
        sheet(old), updates={"back.csv": sheet(new)}, guard=guard(min_grade=min_grade)
    )
    assert message.startswith("qrels: back.csv")
    assert words in message


@pytest.mark.parametrize(
    ("old", "settings", "new"),
    [
        (FROM_ZERO, {}, [0] * 100),
        (FROM_ZERO, {}, [1, 3, 2]),
        (FROM_ZERO, {}, [""] * 30),
        (FROM_ZERO, {"min_grade": 2}, [0, 1] * 8),
        (FROM_ZERO, {"min_grade": 3}, [0, 1, 0]),
        (FROM_ZERO, {"min_grade": 3}, [*[0, 1] * 30, 3]),
        (STARS, {"min_grade": 3}, [1] * 15),
        (STARS, {"min_grade": 3}, [1, 2] * 8),
        (STARS, {"min_grade": 1}, STARS * 8),
        ([1, 2, 4], {"min_grade": 3}, [5, 1]),
        ([1, 1], {}, FROM_ZERO * 10),
        ([0, 0.1, 1], {}, [0, 0.1] * 8),
        (FROM_ZERO, {"min_grade": 3, "grade_scale": [0, 5]}, [5]),
    ],
)
def test_an_honest_update_is_taken(old, settings, new):
    found = read(sheet(old), updates=sheet(new, "r"), guard=guard(**settings))
    assert sorted(found.values()) == sorted([*old, *(grade for grade in new if grade != "")])
