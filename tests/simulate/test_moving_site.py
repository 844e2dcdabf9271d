"""The simulator does what its fields say: the benchmarks and many tests rest on it."""

import datetime as dt

import numpy as np
import pytest
from support import DATE

from mapwatch.simulate import site
from mapwatch.simulate.traffic import Scenario, simulate
from mapwatch.simulate.truth import true_map
from mapwatch.simulate.world import CANDIDATES, Ranker, World

WORLD, SEARCHES = World(2000, seed=3), 20_000
EVERY_PAIR = np.divmod(np.arange(WORLD.queries * CANDIDATES), CANDIDATES)


def day(**fields):
    return simulate(WORLD, Scenario(**fields), DATE, SEARCHES, (0,))


def column(table, name):
    return table[name].to_numpy(zero_copy_only=False)


def quality(ranker=None, world=WORLD):
    query = np.arange(world.queries)
    return true_map(world, Scenario(ranker or Ranker()), query, 0 * query)


def of_shown(matrix, traffic):
    return matrix[traffic.query[:, None], traffic.shown]


@pytest.fixture(scope="module")
def plain():
    return day()


def test_turnover_replaces_its_share_of_the_documents_by_others_as_good():
    later = WORLD.next_day(0.2).next_day(0.2)
    old, new = (np.array(world.doc_id(*EVERY_PAIR)) for world in (WORLD, later))
    stayed = old == new
    assert stayed.mean() == pytest.approx(0.8**2, abs=0.01)
    assert set(new[~stayed]).isdisjoint(old)
    assert (WORLD.grade.ravel() == later.grade.ravel())[stayed].all()
    assert (WORLD.grade.ravel() != later.grade.ravel())[~stayed].mean() > 0.3
    assert quality(world=later) == pytest.approx(quality(), rel=0.03)


def test_editors_slip_by_one_grade():
    true, slipped = (column(WORLD.qrels(1000, slips=s), "grade") for s in (0, 0.2))
    assert set(slipped - true) == {-1, 0, 1}
    # At either end of the scale, half of the slips have nowhere to go.
    assert (slipped != true)[(true > 0) & (true < 3)].mean() == pytest.approx(0.2, abs=0.02)


def test_a_weekend_changes_users_and_not_search():
    week = [site.on(DATE + dt.timedelta(days=n)) for n in range(7)]
    assert [scenario == site.WEEKDAY for scenario in week] == [True] * 5 + [False] * 2
    monday, sunday = (simulate(WORLD, week[n], DATE, SEARCHES, (0,)) for n in (0, 6))
    assert (monday.shown == sunday.shown).all()
    assert (sunday.device == 0).mean() > (monday.device == 0).mean() + 0.05
    idle = [(each.clicked & of_shown(WORLD.grade == 0, each)).sum() for each in (monday, sunday)]
    assert idle[1] > 1.1 * idle[0]
    stays = [np.median(column(each.clicks, "dwell_seconds")) for each in (monday, sunday)]
    assert stays[1] < 0.75 * stays[0]


@pytest.mark.parametrize(("field", "factor"), [("dwell_unit", 1000), ("patience", 0.5)])
def test_dwell_is_scaled_and_clicks_stay(plain, field, factor):
    stays = [column(each.clicks, "dwell_seconds") for each in (plain, day(**{field: factor}))]
    assert stays[1] / factor == pytest.approx(stays[0], abs=0.2)


def test_dwell_can_go_missing(plain):
    assert day(logs_dwell=False).clicks == plain.clicks.drop_columns("dwell_seconds")


def test_sorted_searches_say_so_and_ignore_relevance(plain):
    traffic = day(sorted_share=0.3)
    by_price = column(traffic.impressions, "sort") == "price"
    assert by_price.mean() == pytest.approx(0.3, abs=0.015)
    assert (traffic.shown == plain.shown)[~by_price].all()
    rare = by_price & (traffic.query > 100)
    hits = of_shown(WORLD.grade > 0, traffic)[rare].mean()
    assert hits == pytest.approx((WORLD.grade > 0).mean(), abs=0.02)


def test_a_rollout_serves_its_share_under_its_name(plain):
    second = Ranker(build=1, name="v2")
    traffic = day(rollout=(second, 0.25), logs_ranker=True)
    is_new = column(traffic.impressions, "ranker") == "v2"
    assert is_new.mean() == pytest.approx(0.25, abs=0.015)
    assert (traffic.shown == np.where(is_new[:, None], day(ranker=second).shown, plain.shown)).all()


def test_page_size_cuts_the_same_lists(plain):
    traffic = day(page_size=4)
    assert set(map(len, traffic.impressions["doc_ids"].to_pylist())) == {4}
    assert (traffic.shown == plain.shown[:, :4]).all()


def test_a_hot_query_takes_its_share_besides_its_usual_one(plain):
    usual = (plain.query == 0).mean()
    assert (day(hot_share=0.3).query == 0).mean() == pytest.approx(0.3 + 0.7 * usual, abs=0.01)


def test_a_grid_is_read_row_by_row():
    # Everything tempts, so each rank's click rate is its examination.
    traffic = day(
        columns=(3, 3, 3), slopes=(1, 1, 1), cascade_share=0, idle_clicks=1.0, page_size=6
    )
    expected = np.outer([1, 1 / 2], [1, 0.85, 0.85**2]).ravel()
    assert traffic.clicked.mean(axis=0) == pytest.approx(expected, abs=0.015)


def test_trust_draws_clicks_to_the_top_and_idleness_to_any_rank():
    def spared(**fields):
        """The chance of no click at each rank, where every result is examined."""
        return 1 - day(slopes=(0, 0, 0), cascade_share=0, **fields).clicked.mean(axis=0)

    assert 1 - spared(trust=0.3) / spared() == pytest.approx(0.3 / np.arange(1, 11), abs=0.02)
    assert 1 - spared(idle_clicks=0.2) / spared() == pytest.approx([0.2] * 10, abs=0.02)


def test_a_sale_tempts_for_its_share_of_the_documents_and_moves_no_list(plain):
    some, every = (day(sale_share=share) for share in (0.3, 1))
    assert (some.shown == plain.shown).all()
    gained = [len(traffic.clicks) - len(plain.clicks) for traffic in (some, every)]
    assert gained[1] > 0.2 * len(plain.clicks)
    assert gained[0] / gained[1] == pytest.approx(0.3, abs=0.1)


def test_a_clickbait_ranker_is_worse_and_gets_more_clicks(plain):
    assert quality(Ranker(appeal=0.6)) < 0.96 * quality()
    assert len(day(ranker=Ranker(appeal=0.6)).clicks) > 1.02 * len(plain.clicks)


def test_some_queries_find_nothing_and_get_no_click():
    traffic = day(ranker=Ranker(empty_share=0.2))
    is_empty = np.array([not docs for docs in traffic.impressions["doc_ids"].to_pylist()])
    empty, found = (set(traffic.query[kept]) for kept in (is_empty, ~is_empty))
    assert empty.isdisjoint(found)
    assert len(empty) / len(empty | found) == pytest.approx(0.2, abs=0.03)
    ids = column(traffic.impressions, "search_id")[is_empty]
    assert set(ids).isdisjoint(column(traffic.clicks, "search_id"))
    assert quality(Ranker(empty_share=0.2)) / quality() == pytest.approx(0.8, abs=0.03)


def test_scrambling_touches_its_own_queries_alone(plain):
    traffic = day(ranker=Ranker(scrambled=range(3)))
    assert ((traffic.shown != plain.shown).any(axis=1) == (plain.query < 3)).all()
