"""Whole nights against the plain-Python oracle."""

import datetime as dt
import random

import oracle
import pytest
from awkward import grades_like_users, random_searches, render
from support import DATE, make_job, rows, run_night


def assert_tables_match(night, source, searches, window, k=10, min_grade=1):
    grades = oracle.grades_from(rows(night, "labels"), source, min_grade)
    assert grades, "the night must score something"
    band = oracle.bands(window)
    assert {band[search.query] for search in searches} == {"head", "torso", "tail"}
    cells = {
        ("map_daily", "frequency", "device"): lambda s: [
            (frequency, device)
            for frequency in (band[s.query], "all")
            for device in (s.device, "all")
        ],
        ("map_by_segment", "segment", "value"): lambda s: [("user_type", s.user_type)],
        ("query_ap", "query", "device"): lambda s: [(s.query, s.device)] * (s.query in grades),
    }
    for (name, *keys), cells_of in cells.items():
        expected = oracle.summaries(searches, cells_of, grades, k, min_grade)
        found = rows(night, name, label_source=source)
        assert sorted(tuple(row[key] for key in keys) for row in found) == sorted(expected)
        for row in found:
            figures = expected[tuple(row[key] for key in keys)]
            if name == "query_ap":
                assert row["frequency"] == band[row["query"]]
                columns = {*oracle.MEASURES, *oracle.behaviour([]), "searches"}
                figures = {
                    column: figures["map" if column == "ap" else column] for column in columns
                }
            assert {column: row[column] for column in figures} == pytest.approx(figures, abs=1e-9)


@pytest.mark.parametrize(("seed", "k", "min_grade"), [(1, 10, 1), (2, 4, 2), (3, None, 1)])
def test_merged_and_editorial_rows_equal_the_oracle(seed, k, min_grade):
    rng = random.Random(seed)
    searches = random_searches(rng, 700)
    grades = {f"q {number}": grades_like_users(rng, number) for number in range(1, 70, 2)}
    settings = {"k": k, "min_grade": min_grade, "segments": ["user_type"], "shards": seed}
    night = run_night(render(rng, searches), grades, **settings)

    searched = {search.query for search in searches}
    assert {
        (row["query"], row["doc_id"]): (row["grade"], row["relevant"])
        for row in rows(night, "labels", source="editorial")
    } == {
        (query, doc): (grade, grade >= min_grade)
        for query in searched & grades.keys()
        for doc, grade in grades[query].items()
    }
    assert rows(night, "labels", source="clicks", relevant=True)
    for source in ("merged", "editorial"):
        assert_tables_match(night, source, searches, searches, k, min_grade)


def test_all_three_label_sources_equal_the_oracle():
    """`labels` hides what the clicks say of a graded pair, so no clicked query has one shown."""
    rng = random.Random(4)
    searches = [*random_searches(rng, 700), oracle.Search("graded", ["d0", "d1"])]
    grades = {"graded": {"d1": 1}, "q 0": {"unseen": 2}, "q 3": {"unseen": 0}}
    night = run_night(render(rng, searches), grades, segments=["user_type"], shards=2)
    for source in ("merged", "editorial", "clicks"):
        assert_tables_match(night, source, searches, searches)


def test_bands_come_from_the_window_and_figures_from_the_day():
    rng = random.Random(5)
    job = make_job(segments=["user_type"], window_days=3)
    days = [random_searches(rng, 300) for _ in range(4)]
    for search in days[0]:  # The day that has left the window would put another query on top.
        search.query = "q 9"
    for age, searches in zip((3, 2, 1), days, strict=False):
        date = DATE - dt.timedelta(days=age)
        job.remember(date, *render(rng, searches, date))
    night = job.run(DATE, *render(rng, days[3]))

    assert {row["label_source"] for row in rows(night, "map_daily")} == {"merged", "clicks"}
    for source in ("merged", "clicks"):
        assert_tables_match(night, source, days[3], [*days[1], *days[2], *days[3]])
