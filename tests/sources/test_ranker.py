"""The version that served a search travels with it, and costs no date its publication."""

import pytest
from support import GRADES, make_config, overall, run_night, search

from mapwatch import ConfigError


def test_the_searches_and_the_panel_name_the_ranker():
    events = [search("q0", "a* b", ranker=" v2 ", times=2), search("q0", "a* b")]
    results = run_night(events, GRADES).results
    assert sorted(results.snapshot.panel["segment:ranker"].to_pylist()) == ["unknown", "v2", "v2"]
    searches = results.evidence.table("searches").to_pylist()
    assert {row["segment:ranker"]: row["searches"] for row in searches} == {"v2": 2, "unknown": 1}


def test_a_log_without_the_column_has_an_unknown_ranker():
    panel = run_night([search("q0", "a* b")], GRADES).results.snapshot.panel
    assert panel["segment:ranker"].to_pylist() == ["unknown"]


def test_very_many_rankers_stop_a_date_only_as_a_segment():
    events = [search("q0", "a b", ranker=f"build-{n}") for n in range(1100)]
    assert overall(run_night(events, GRADES))["total_searches"] == 1100
    (failure,) = run_night(events, GRADES, segments=["ranker"]).failures
    assert "'ranker' has more than 1,000" in failure


def test_the_mix_of_rankers_is_never_adjusted_away():
    with pytest.raises(ConfigError, match="no arm or ranker"):
        make_config(segments=["ranker"], alerts={"adjust_for": ["ranker"]})
