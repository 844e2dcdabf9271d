"""What a run prints when it is done."""

import datetime as dt
import re

import pytest
from support import DATE, GRADES, QUERIES, logs, make_job, search
from warehouses import Shelf, stored

from mapwatch.cli.summary import print_summary
from mapwatch.publish import Attempt

WHOLE = {"frequency": "all", "device": "all"}


@pytest.fixture
def summary(capsys):
    def printed(shelf, attempts=None):
        print_summary(attempts or shelf.attempts(), shelf.job.config)
        return re.sub(" +", " ", capsys.readouterr().out)

    return printed


def test_a_backfill_has_the_index_by_date_and_raw_map_for_the_last_day_alone(summary, demo):
    said, days = summary(demo), stored(demo, "map_daily", label_source="merged", **WHOLE)
    by_date, _, last = said.partition("MAP index on 2024-03-08: ")
    for row in days:
        assert f"{row['date']} {row['map_index']:.1f} ±" in by_date
        assert f"{row['map']:.3f}" not in by_date
    assert "regression" in by_date.strip().splitlines()[-1]
    interval = "{map_index:.1f} (95% interval {map_index_low:.1f} to {map_index_high:.1f})"
    assert last.startswith(interval.format(**row))
    assert re.search(rf"(?s)Raw MAP@10.*\nall {row['map']:.3f} ±", last)
    change = stored(demo, "changes", baseline="last_good", segment="all", **WHOLE)[-1]
    assert f"weighted by its searches: {change['change_weighted']:+.1%}" in last


def test_a_first_day_after_a_blocked_one(summary, tmp_path):
    shelf = Shelf(tmp_path, make_job(GRADES, has_clicks=False))
    shelf.run(DATE, *logs([search(q, "b a", arm=arm) for q in QUERIES for arm in ("control", "b")]))
    said = summary(shelf, [Attempt(DATE - dt.timedelta(1), status="blocked"), *shelf.attempts()])
    assert "2024-03-03 - - blocked - -" in said
    assert "MAP index on 2024-03-04: 100. Later days are measured from this one." in said
    assert re.search(r"(?s)Arms against the control.*\ncontrol 40 0.500.*\nb 40 0.500", said)


def test_a_conflict_shows_what_each_witness_said(summary, clickbait):
    said, row = summary(clickbait), stored(clickbait, "changes", baseline="last_good", **WHOLE)[-1]
    assert "- regression, conflicting" in said
    assert (
        "(last good): the evidence conflicts, so search may be worse.\n"
        f" By clicks: {row['clicks_change']:+.1%}"
    ) in said
    assert "The results that rose satisfy less once clicked" in said
    assert "This looks like a launch" in said


def test_broken_queries_are_told_but_are_no_regression(summary, broken_queries):
    attempts = broken_queries.attempts()[:3]
    said, (alert,) = summary(broken_queries, attempts), attempts[-1].alerts
    assert said.count("busy queries broken") == 2
    assert f"Alert ongoing: {alert.title}" in said
    assert not any(attempt.has_regression for attempt in attempts)


def test_a_drop_that_only_pooled_nights_show(summary, slow_drop):
    said, row = summary(slow_drop), stored(slow_drop, "changes", baseline="pooled", **WHOLE)[-1]
    assert f"regression, {row['change']:+.1%} over {row['nights']} nights" in said
    assert (
        f"Over the last {row['nights']} nights, against the {row['baseline_nights']} up to "
        f"{row['baseline_date']}: worse overall, {row['change']:+.1%}"
    ) in said


def test_versions_of_the_ranker_have_a_table_of_their_own(summary, rollout):
    said, (row,) = summary(rollout), stored(rollout, "experiments")
    table = said.partition("Versions of the ranker against the one that was there first\n")[2]
    assert re.search(rf"\nv1 .*\n\[b\]<v2> .*{row['change']:+.1%} .* worse", table)
    assert "Arms" not in said
