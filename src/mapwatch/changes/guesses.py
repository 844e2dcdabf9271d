"""Guess the relevance of ungraded results, so that an editorial pool favours neither side.

Editors graded what the old ranker showed. Between equally good rankers, a result that only the new
one shows is as often relevant as its mirror image, which only the old one showed at that height.
So results are filed by their two heights without regard to side. One more term, the tilt, says
which side's height tells more; it is learned where both a kind and its mirror image have grades.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from mapwatch.arrays import Bools, Floats, Ints, ratio, total

# Classes of a result's mean discount on one side, and the rank that each stands for.
_HEIGHTS = np.array([0.05, 0.15, 0.25, 0.32, 0.38, 0.46, 0.56, 0.8])
_RANKS = np.array([18, 13, 11, 9, 6.5, 4.5, 3, 2, 1])
_CLASSES = len(_RANKS)
_UNFORESEEN = 0.1  # In log-odds: the error that remains with any number of grades.


@dataclass(frozen=True)
class Guesses:
    p: Floats
    # With every guess one standard error down, and with the tilt one standard error off.
    alternatives: tuple[Floats, Floats]
    mirror_graded: Floats  # The share of the result's mirror images that have a grade.


def guess_relevance(query: Ints, heights: Floats, is_graded: Bools, is_relevant: Bools) -> Guesses:
    """`heights` has a row for each side. Only the pairs of graded queries may be given."""
    before, after = np.digitize(heights, _HEIGHTS)
    kind, kinds = before * _CLASSES + after, _CLASSES**2
    graded, relevant = (total(kind, flags, kinds) for flags in (is_graded, is_relevant))
    design, weights = _design(), np.zeros(_design().shape[1])
    for _ in range(12):  # Newton's method, with a standard normal prior on each weight.
        p = expit(design @ weights)
        curvature = design.T @ (design * (graded * p * (1 - p))[:, None]) + np.eye(len(weights))
        step = np.linalg.solve(curvature, design.T @ (relevant - graded * p) - weights)
        weights += step / max(1, np.abs(step).max())
    variance = (design * np.linalg.solve(curvature, design.T).T).sum(axis=1)
    odds, error = (design @ weights).round(4)[kind], np.sqrt(variance + _UNFORESEEN**2).round(4)

    # Some queries have more good answers than others.
    p = expit(odds)
    excess, weight = (np.bincount(query, is_graded * x) for x in (is_relevant - p, p * (1 - p)))
    odds = odds + (excess / (weight + 2))[query]
    mirror = after * _CLASSES + before
    share = ratio(graded, total(kind, np.ones(len(kind)), kinds), 1.0)
    of_tilt = np.linalg.inv(curvature)[-1]
    tilted = (design @ of_tilt / np.sqrt(of_tilt[-1])).round(4)
    alternatives = expit(odds - error[kind]), expit(odds + tilted[kind])
    return Guesses(expit(odds), alternatives, share[mirror])


def _design() -> Floats:
    before, after = np.divmod(np.arange(_CLASSES**2), _CLASSES)
    higher, lower = np.maximum(before, after), np.minimum(before, after)
    tilt = np.log(_RANKS[before] / _RANKS[after])
    kinds = np.eye(_CLASSES**2)[higher * _CLASSES + lower]
    return np.column_stack([np.ones(len(tilt)), np.eye(_CLASSES)[higher], kinds, tilt / 4])
