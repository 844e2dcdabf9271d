"""Relevance by editors' grades, imputed for ungraded results so that a pool favours neither side.

Editors graded what the old ranker showed. Between equally good rankers, a result that only the new
one shows is as often relevant as its mirror image, which only the old one showed at that height.
So each search gets a partner from the other side, and results are filed by their heights in the two
without regard to side. One more term, the tilt, says which side's height tells more; it is learned
where both a kind and its mirror image have grades.
"""

import numpy as np
import pyarrow as pa
from scipy.special import expit

from mapwatch.arrays import Floats, Ints, find, lookup, place_in_group, ratio, total, values
from mapwatch.changes.matching import HEIGHT_CLASSES, Matched, discount, height_class
from mapwatch.changes.relevance import Relevance
from mapwatch.config import Config

_RANKS = np.array([18, 13, 11, 9, 6.5, 4.5, 3, 2, 1])  # What each class of height stands for.
_KINDS = HEIGHT_CLASSES**2
_UNFORESEEN = 0.1  # In log-odds: the error that remains with any number of grades.


def from_grades(
    matched: Matched, is_relevant: Floats, grades: pa.Table, config: Config
) -> Relevance | None:
    """Over the graded queries alone. `is_relevant` is 1 or 0 for a graded pair, and else NaN."""
    query, queries = matched.pairs.query, len(matched.queries.band)
    graded_query = lookup(grades["query"], matched.queries.text)
    if not (is_known := graded_query >= 0).any():
        return None
    matched = matched.where(np.isin(matched.query, graded_query))
    is_graded, pair = ~np.isnan(is_relevant), matched.results.pair
    is_relevant, (before, after) = np.nan_to_num(is_relevant), _heights(matched)
    kind = before * HEIGHT_CLASSES + after
    # Each document counts about once, whether one list has it or all of them.
    weight = matched.evidence / matched.searches[query[pair]] / (1 + (before * after > 0))
    shown, graded, relevant = (
        total(kind, weight * flag, _KINDS) for flag in (1, is_graded[pair], is_relevant[pair])
    )
    # Where a kind has far fewer grades than its mirror image, they are of results that the other
    # side liked too, which are better than the rest.
    coverage = ratio(graded, shown, 1.0)
    mirrored = coverage.reshape(HEIGHT_CLASSES, -1).T.ravel()
    typical = ratio(coverage, np.maximum(coverage, mirrored)) ** 2
    presence = matched.by_pair(1.0)

    def of_pairs(per_result: Floats) -> Floats:
        return ratio(matched.by_pair(per_result), presence)

    odds, *shifts = (of_pairs(each[kind]) for each in _fit(typical * graded, typical * relevant))
    p, counts = expit(odds), total(pair, weight, len(query)).clip(max=1)

    def odds_given(trusted: Floats) -> Floats:
        """Some queries have more good answers than others."""
        terms = (trusted * counts * x for x in (is_relevant - p, p * (1 - p)))
        excess, spread = (total(query, term, queries) for term in terms)
        given: Floats = odds + (excess / (spread + 2))[query]
        return given

    # A grade whose mirror image is a guess counts as a guess too in the denominator. Otherwise
    # good results would weigh less on the graded side, by adding to what they are divided by.
    known = is_graded * of_pairs(mirrored[kind])
    blind, odds = expit(odds_given(known)) * (presence > 0), odds_given(1.0 * is_graded)
    guess = expit(odds) * (presence > 0)
    p = np.where(is_graded, is_relevant, guess)
    is_wanted = values(grades["grade"])[is_known] >= config.min_grade
    size = total(graded_query[is_known], is_wanted, queries)
    size += total(query, (1 - known) * (blind - is_relevant), queries)
    most = config.k if config.k and config.denominator == "capped" else None
    errors = np.column_stack([(expit(odds + shift) - guess) * ~is_graded for shift in shifts])
    size = size.clip(1, most)
    return Relevance(matched, p, p, p, p * (1 - p), errors, size, size)


def _heights(matched: Matched) -> tuple[Ints, Ints]:
    """Each result's class of height before and after: in its own search, and in its partner."""
    search, pair, rank, _ = matched.results
    sizes, other = np.bincount(matched.half), matched.half ^ 1
    turn = place_in_group(matched.half) % sizes[other]
    partner = np.argsort(matched.half, kind="stable")[(sizes.cumsum() - sizes)[other] + turn]
    width = np.int64(len(matched.pairs.query))
    order = np.argsort(keys := search * width + pair, kind="stable")
    place = find(keys[order], partner[search] * width + pair)
    own, there = (height_class(discount(r)) for r in (rank, rank[order[place]] * (place >= 0)))
    return np.where(matched.side, there, own), np.where(matched.side, own, there)


def _fit(graded: Floats, relevant: Floats) -> tuple[Floats, Floats, Floats]:
    """Each kind's log-odds, and two ways in which they may be off by one standard error: all
    together, and by the tilt.
    """
    before, after = np.divmod(np.arange(_KINDS), HEIGHT_CLASSES)
    higher, lower = np.maximum(before, after), np.minimum(before, after)
    kinds = np.eye(_KINDS)[higher * HEIGHT_CLASSES + lower]
    tilt = np.log(_RANKS[before] / _RANKS[after]) / 4
    design = np.column_stack([np.ones(_KINDS), np.eye(HEIGHT_CLASSES)[higher], kinds, tilt])
    weights = np.zeros(design.shape[1])
    for _ in range(12):  # Newton's method, with a standard normal prior on each weight.
        p = expit(design @ weights)
        curvature = design.T @ (design * (graded * p * (1 - p))[:, None]) + np.eye(len(weights))
        step = np.linalg.solve(curvature, design.T @ (relevant - graded * p) - weights)
        weights += step / max(1, np.abs(step).max())
    covariance = np.linalg.inv(curvature)
    error = np.sqrt((design * (design @ covariance)).sum(axis=1) + _UNFORESEEN**2)
    tilted = design @ covariance[-1] / np.sqrt(covariance[-1, -1])
    return (design @ weights).round(4), -error.round(4), tilted.round(4)
