"""Score each search by AP, from relevance that is only estimated.

    score = AP(p) + the sum over its results of dAP/dp * (y - p)

p is a plug-in guess and y a noisy but unbiased one, so the score is right if either is: it is
doubly robust. A loss that is certain, such as an empty list, stays exactly as large as it is.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from mapwatch.arrays import Floats, offsets, total
from mapwatch.changes.matching import Matched
from mapwatch.changes.relevance import Relevance

_HALF_TAPERED = 30  # A query with this many searches on each side gets half of the taper.


class Scores(NamedTuple):
    """A row for each search."""

    value: Floats
    plug_in: Floats
    errors: Floats  # A column for each of `Relevance.errors`.
    gradient: sparse.csr_array  # By pairs.


def score_searches(relevance: Relevance, *, tapered: bool = False) -> Scores:
    """`tapered` averages a rare query's AP over all cut-offs, which leaves little to its last
    ranks. They are seldom examined, and so noisy.
    """
    matched, p = relevance.matched, relevance.plug_in
    search, _, rank, _ = matched.results
    rarity = (_HALF_TAPERED / (_HALF_TAPERED + matched.searches))[matched.query]
    taper = 1 - rarity[search] * (rank - 1) / rank.max(initial=1) if tapered else 1.0
    relevant = relevance.steady_relevant if tapered else relevance.relevant
    ap, gradient = average_precision(matched, p, relevant, taper)
    return Scores(
        ap + gradient @ (relevance.unbiased - p), ap, gradient @ relevance.errors, gradient
    )


def average_precision(
    matched: Matched, p: Floats, relevant: Floats, taper: Floats | float = 1.0
) -> tuple[Floats, sparse.csr_array]:
    """Each search's expected AP, and its gradient. `relevant` has each query's denominator."""
    search, pair, rank, _ = matched.results
    bounds = offsets(search, len(matched.query))

    def up_to(terms: Floats) -> Floats:
        summed = np.r_[0, np.cumsum(terms)]
        within: Floats = summed[1:] - summed[bounds[:-1]][search]
        return within

    shown, weight = p[pair], taper / (rank * relevant[matched.query][search])
    precision, own = weight * (1 + up_to(shown) - shown), shown * weight
    below = total(search, own, len(matched.query))[search] - up_to(own)
    gradient = sparse.csr_array((precision + below, pair, bounds), (len(matched.query), len(p)))
    return total(search, shown * precision, len(matched.query)), gradient
