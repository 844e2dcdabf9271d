"""Expected AP and its gradient, against AP worked out over every way that the results could be."""

from itertools import product
from math import prod

import numpy as np
import pytest
from support import run_night, search

from mapwatch.changes.matching import match
from mapwatch.changes.scores import average_precision

DAYS = (
    {"q1": ["a b c d", "d _ a", ""], "q2": ["a", "e a b"]},
    {"q1": ["c a e", "b"], "q2": ["", "b _ _ f e"]},
)
RELEVANT = np.array([3.0, 2.0])


@pytest.fixture(scope="module")
def matched():
    days = ([search(q, docs) for q, lists in day.items() for docs in lists] for day in DAYS)
    panels = ([run_night(day, {"q1": {"a": 1}}).results.snapshot.panel] for day in days)
    return match(*panels, k=10)


def plain_ap(ranks, hits, relevant):
    found = [rank for rank, is_hit in zip(ranks, hits, strict=True) if is_hit]
    return sum(count / rank for count, rank in enumerate(found, 1)) / relevant


def expected_ap(matched, p):
    search, pair, rank, _ = matched.results
    return np.array(
        [
            sum(
                prod(np.where(hits, chances, 1 - chances))
                * plain_ap(rank[search == n], hits, RELEVANT[query])
                for chances in [p[pair[search == n]]]
                for hits in product([False, True], repeat=len(chances))
            )
            for n, query in enumerate(matched.query)
        ]
    )


@pytest.mark.parametrize("seed", range(3))
def test_expected_ap_and_its_gradient(matched, seed):
    p, step = np.random.default_rng(seed).random(len(matched.pairs.query)), 1e-5
    ap, gradient = average_precision(matched, p, RELEVANT)
    assert gradient.shape == (9, 9)  # Searches, and pairs of query and document.
    assert ap == pytest.approx(expected_ap(matched, p))
    slopes = [
        (expected_ap(matched, p + nudge) - expected_ap(matched, p - nudge)) / (2 * step)
        for nudge in step * np.eye(len(p))
    ]
    assert gradient.toarray() == pytest.approx(np.column_stack(slopes), abs=1e-8)
