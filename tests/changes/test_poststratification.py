"""Searches that find no partner still count in the whole."""

import pytest
from nights import change
from support import DATE, NEXT, logs, make_job, search, two_days

from mapwatch.changes.cells import Cell
from mapwatch.changes.estimate import Estimate, Figure
from mapwatch.changes.matching import match
from mapwatch.changes.verdicts import judge


def test_a_drop_on_a_rare_device_counts_by_its_share_of_the_searches():
    """A fifth of the searches are on tablets, but only one query in 25 has one on both days."""
    queries = [f"q{n}" for n in range(500)]
    before = [
        search(q, "a b", device="mobile" if n // 5 % 5 else "tablet") for n, q in enumerate(queries)
    ]
    after = [
        search(q, "a b", device="mobile") if n % 5 else search(q, "b a", device="tablet")
        for n, q in enumerate(queries)
    ]
    night = two_days(before, after, {query: {"a": 1, "b": 0} for query in queries})
    assert change(night, device="tablet")["change"] == -0.5
    assert change(night)["change"] == pytest.approx(-0.5 / 5)


def test_new_queries_are_stood_for_by_those_that_were_hardly_searched_before():
    def panel(date, times):
        events = [search(query, "a b", times=n) for query, n in times.items()]
        job = make_job({"known": {"a": 1}}, has_clicks=False)
        return job.run(date, *logs(events, date)).results.snapshot.panel

    before = panel(DATE, {"known": 9, "rare": 1, "busy": 500})
    after = panel(NEXT, {"known": 1, "rare": 1, "busy": 500} | {f"new{n}": 1 for n in range(10)})
    queries = match([before], [after], 10).queries
    weights = dict(zip(queries.text.to_pylist(), queries.weight, strict=True))
    assert weights == pytest.approx({"busy": 1, "known": 2, "rare": 10})


def test_the_luck_of_rare_queries_does_not_hide_a_drop_that_busy_ones_prove():
    by_query, by_evidence = Figure(-0.006, 0.012), Figure(-0.033, 0.005)
    estimate = Estimate("clicks", 9000, 50_000, 4000, by_query, by_evidence, 0.005**2, by_evidence)
    whole = judge({Cell(): estimate}, 0.008, 0.01)[Cell()]
    assert whole.verdict == "worse"
    assert whole.change_low < whole.change < whole.change_high < 0


def test_the_interval_of_a_drop_allows_for_rare_queries_having_lost_more():
    by_query, by_evidence = Figure(-0.04, 0.015), Figure(-0.016, 0.004)
    estimate = Estimate("clicks", 9000, 50_000, 4000, by_query, by_evidence, 0.004**2, by_evidence)
    whole = judge({Cell(): estimate}, 0.008, 0.01)[Cell()]
    assert whole.verdict == "worse"
    assert whole.change_low == pytest.approx(-0.04 - 1.96 * 0.015, abs=1e-4)
