"""The `query` alert: busy queries that broke, which MAP counts only once each."""

import numpy as np
import pytest
from graded_site import on
from nights import WORLD, after_a_plain_night
from support import logs, make_job, search

from mapwatch.alerts.incidents import acceptances
from mapwatch.alerts.paging import Audience, enter
from mapwatch.simulate.traffic import Scenario
from mapwatch.simulate.truth import true_map
from mapwatch.simulate.world import Ranker

SEARCHES = {"boots": 90, "lamp": 60, "rug": 40} | {f"q{n}": 1 for n in range(200)}


class Shop:
    def __init__(self):
        self.job = make_job({q: {"a": 1, "b": 0, "c": 0} for q in SEARCHES}, has_clicks=False)
        self.log = self.job.past.log
        self.run(0)

    def run(self, day, *broken, docs="b c a"):
        events = [search(q, docs if q in broken else "a b c", times=n) for q, n in SEARCHES.items()]
        assert self.job.run(on(day), *logs(events, on(day))).results.alert is None
        self.alert = alert = self.log.on(on(day), "query")
        return alert and (alert.status, alert.delivery, [loser["query"] for loser in alert.losers])


@pytest.fixture
def shop():
    return Shop()


def test_it_pages_once_stays_open_and_resolves(shop):
    assert shop.run(1, "rug", "boots") == ("opened", "pending", ["boots", "rug"])
    assert (shop.alert.kind, shop.alert.cause) == ("query", "ordering")
    assert shop.alert.title == f"2 busy queries broke ({on(1)})"
    assert "- 'boots': 1.00 to 0.33; rank of 'a' 1 to 3" in shop.alert.message
    assert shop.run(2, "rug", "boots") == ("ongoing", "repeat", ["boots", "rug"])
    assert shop.run(3, "rug") == ("ongoing", "repeat", ["rug"])
    assert shop.run(4) == ("resolved", "pending", [])
    assert "have recovered" in shop.alert.title
    assert shop.run(5) is None
    assert {(a.incident, a.baseline_date) for a in shop.log.find()} == {(f"query-{on(1)}", on(0))}


def test_another_broken_query_pages_again(shop):
    shop.run(1, "rug")
    status, delivery, named = shop.run(2, "rug", "lamp")
    assert (status, delivery, sorted(named)) == ("ongoing", "pending", ["lamp", "rug"])


def test_a_query_that_finds_nothing_has_lost_recall(shop):
    assert shop.run(1, "lamp", docs="") == ("opened", "pending", ["lamp"])
    assert (shop.alert.title, shop.alert.cause) == (
        f"The busy query 'lamp' broke ({on(1)})",
        "recall",
    )


def test_a_rare_query_raises_nothing(shop):
    assert shop.run(1, "q0", docs="") is None


def test_accepting_closes_it_and_takes_the_queries_as_they_are(shop):
    shop.run(1, "boots")
    (closed,) = acceptances(shop.log, on(1), "out of season")
    enter(shop.log, closed, Audience())
    assert (closed.incident, closed.status) == (f"query-{on(1)}", "resolved")
    assert shop.run(2, "boots") is None
    assert shop.run(3, "boots", "rug") == ("opened", "pending", ["rug"])


def test_what_nobody_mends_lapses(shop):
    last = shop.job.config.alerts.lookback_days
    shop.run(1, "boots")
    assert shop.run(last, "boots")[0] == "ongoing"
    assert shop.run(last + 1, "boots")[0] == "resolved"
    assert "lapsed" in shop.alert.title and "'boots'" in shop.alert.message
    assert shop.run(last + 2, "boots") is None


def test_a_lapsed_query_stays_quiet_while_a_regression_holds_the_baseline():
    job = make_job({q: {"a": 1, "b": 0, "c": 0} for q in SEARCHES}, has_clicks=False)
    said = []
    for day in (0, 1, 9, 10, 11):
        broken = {"boots", *(f"q{n}" for n in range(100))} if day else ()
        events = [
            search(q, "b c a" if q in broken else "a b c", times=n) for q, n in SEARCHES.items()
        ]
        results = job.run(on(day), *logs(events, on(day))).results
        said.append(results.queries and results.queries.status)
    assert (results.alert.status, results.alert.baseline_date) == ("ongoing", on(0))
    assert said == [None, "opened", "resolved", None, None]


def test_a_rerun_on_mended_logs_withdraws_it(shop):
    shop.run(1, "boots")
    shop.alert.delivery = "sent"
    assert shop.run(1) == ("resolved", "pending", [])


def test_clicks_alone_name_the_broken_queries_on_the_first_night():
    nights, broken = after_a_plain_night(), Scenario(Ranker(scrambled=range(3, 6)))
    for query in np.repeat([[3], [4], [5]], 200, axis=1):
        before, after = (true_map(WORLD, s, query, 0 * query) for s in (Scenario(), broken))
        assert after < before / 4
    alerts = [nights.run(scenario).results.queries for scenario in (broken, broken, Scenario())]
    assert [alert.status for alert in alerts] == ["opened", "ongoing", "resolved"]
    named = [loser["query"] for loser in alerts[0].losers]
    assert named == WORLD.query_text(np.arange(3, 6)).to_pylist()
    assert alerts[1].delivery == "repeat"
