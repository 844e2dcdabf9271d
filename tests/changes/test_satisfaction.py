"""Dwell tells clickbait from relevance, and how it is logged is no change in search."""

import pytest
from nights import WORLD, Nights, after_a_plain_night, change, truth
from support import overall, rows

from mapwatch.changes import witnesses
from mapwatch.changes.cells import Cell
from mapwatch.changes.estimate import Estimate, Figure, Satisfaction
from mapwatch.simulate.traffic import Scenario
from mapwatch.simulate.world import Ranker

CLICKBAIT = Scenario(Ranker(appeal=0.6))


@pytest.fixture(scope="module", params=[0, 300], ids=["no grades", "grades"])
def baited(request):
    """The launch of a clickbait ranker, the night after, and its rollback."""
    nights = Nights(WORLD.qrels(request.param) if request.param else None, searches=20_000)
    nights.run()
    return [nights.run(scenario) for scenario in (CLICKBAIT, CLICKBAIT, Scenario())]


def test_clickbait_conflicts_and_is_better_nowhere(baited):
    assert truth(CLICKBAIT) < 0.95
    for night in baited[:2]:
        row = change(night)
        assert (row["clicks_verdict"], row["verdict"]) == ("better", "conflicting")
        assert row["satisfaction_z"] < -3
        assert rows(night, "changes", verdict="better") == []
        assert rows(night, "map_daily", label_source="merged", verdict="better") == []


def test_clickbait_raises_no_index(baited):
    for night in baited[:2]:
        assert overall(night)["map_index"] <= 100
        assert (
            max(r["map_index_low"] for r in rows(night, "map_daily", label_source="merged")) < 100
        )


def test_without_grades_no_older_link_carries_mild_clickbait_into_the_index():
    nights = Nights(searches=20_000)
    for _ in range(2):
        nights.run()
    before, night = overall(nights.run()), nights.run(scenario := Scenario(Ranker(appeal=0.4)))
    assert truth(scenario) < 1 and change(night, baseline="older")["clicks_change"] > 0.1
    assert overall(night)["map_index"] == before["map_index"]
    assert rows(night, "changes", verdict="better") == []


def heard(clicks, grades, satisfaction):
    """The merged change of the whole, where each source's standard error is one point."""

    def said(source, value):
        figure = Figure(value, 0.01)
        return {Cell(): Estimate(source, 1000, 9000, 900, figure, figure, 0.01**2, figure)}

    estimates = {"clicks": said("clicks", clicks), "editorial": said("editorial", grades)}
    testimony = witnesses.Testimony(estimates, {Cell(): Satisfaction(*satisfaction)})
    return testimony.verdicts(0.005, 0.01)["merged"][Cell()]


@pytest.mark.parametrize(
    ("clicks", "grades", "satisfaction", "verdict"),
    [
        (0.1, 0.1, (4, 4), "better"),
        (0.1, 0, (1, 4), "too_little_data"),  # Satisfaction falls short of the promise.
        (0.1, 0, (-0.2, 1.5), "too_little_data"),  # It should have risen, however little.
        (0.1, 0, (-1.5, 4), "conflicting"),
        (0.1, -0.1, (0, 0), "conflicting"),
        (-0.1, 0, (0.5, 0), "worse"),  # It is blind to shorter lists.
        (-0.1, 0, (0.5, -3), "conflicting"),
        (0, -0.1, (0, 0), "worse"),
        (0, 0, (-9, 0), "same"),  # It pages nobody alone.
    ],
)
def test_what_the_witnesses_come_to(clicks, grades, satisfaction, verdict):
    assert heard(clicks, grades, satisfaction).verdict == verdict


def test_a_gain_that_only_the_clicks_miss_is_not_called_the_same():
    said = heard(-0.01, 0.09, (6, 0))
    assert (said.verdict, said.change) == ("too_little_data", 0.09)
    assert said.change_low < 0 < 0.09 < said.change_high


def test_a_conflict_opens_a_regression_in_plain_words_until_the_rollback(baited):
    alerts = [night.results.alert for night in baited]
    assert [(alert.kind, alert.status, alert.delivery) for alert in alerts] == [
        ("regression", "opened", "pending"),
        ("regression", "ongoing", "repeat"),
        ("regression", "resolved", "pending"),
    ]
    assert alerts[0].cause == "conflict"
    assert alerts[0].title.startswith("MAP may be down overall: the evidence conflicts")
    for words in ("By clicks, it changed by +", "satisfy less", "favours tempting results"):
        assert words in alerts[0].message


@pytest.mark.parametrize(
    ("ranker", "verdicts"),
    [
        (Ranker(build=1), {"same", "too_little_data"}),
        (Ranker(damage=1), {"worse"}),
    ],
    ids=["equal", "worse"],
)
@pytest.mark.parametrize("logging", [{"logs_dwell": False}, {"dwell_unit": 1000}], ids=str)
def test_how_dwell_is_logged_neither_makes_a_change_nor_hides_one(logging, ranker, verdicts):
    night = after_a_plain_night().run(scenario := Scenario(ranker, **logging))
    row = change(night)
    assert row["change_low"] < truth(scenario) - 1 < row["change_high"]
    assert row["verdict"] in verdicts
    assert (night.results.alert is None) == ("worse" not in verdicts)
