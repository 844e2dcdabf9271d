"""True AP, worked out from the world's own grades and with none of the job's code."""

from dataclasses import replace

import numpy as np

from mapwatch.arrays import Bools, Floats, Ints
from mapwatch.simulate.traffic import Scenario, Traffic, serve
from mapwatch.simulate.world import RESULTS, World


def shown_pairs(world: World, *days: Traffic) -> Bools:
    is_shown = np.zeros(world.grade.shape, bool)
    for day in days:
        is_shown[day.query[:, None], day.shown] = True
    return is_shown


def true_ap(
    world: World, traffic: Traffic, is_judged: Bools, searches: Bools | None = None
) -> Floats:
    """AP@10 of each query, over its unsorted searches or the chosen ones; NaN if it has none."""
    ap = _ap((world.grade > 0) & is_judged, traffic.query, traffic.shown) * ~traffic.is_empty
    chosen = ~traffic.is_sorted & (True if searches is None else searches)
    sums, counts = (np.bincount(traffic.query, x, world.queries) for x in (ap * chosen, chosen))
    return np.where(counts > 0, sums / counts.clip(min=1), np.nan)


def true_map(
    world: World, scenario: Scenario, query: Ints, device: Ints, *, by_traffic: bool = False
) -> float:
    """MAP@10 had these searches been made in this world, against all that is relevant in it.

    Every call has the same luck with personalisation, so that the ratio of two is precise.
    """
    served = serve(
        world, replace(scenario, sorted_share=0), query, device, np.random.default_rng(0)
    )
    ap = _ap(world.grade > 0, query, served.shown) * ~served.is_empty
    return float(np.average(ap, weights=None if by_traffic else 1 / np.bincount(query)[query]))


def _ap(is_relevant: Bools, query: Ints, shown: Ints) -> Floats:
    hits = is_relevant[query[:, None], shown[:, :RESULTS]]
    precision = np.cumsum(hits, axis=1) / np.arange(1, hits.shape[1] + 1)
    ap: Floats = (precision * hits).sum(axis=1) / is_relevant.sum(axis=1).clip(min=1)[query]
    return ap
