"""How likely each shown result is to be relevant, by its clicks, in a way that favours no side.

The published labels will not do. They know the documents of the ranker that has been live, or that
the editors' pool was drawn from, so on them any launch looks like a loss.
"""

from dataclasses import dataclass
from math import hypot, sqrt

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from mapwatch.arrays import Bools, Floats, Ints, ratio, total
from mapwatch.changes.matching import HEIGHT_CLASSES, Matched, height_class
from mapwatch.changes.propensity import fit_propensity
from mapwatch.changes.satisfaction import NEUTRAL, Clicks

_FEWEST_CLICKS = 20  # On each side.
# Without grades, the mean attractiveness of irrelevant and of relevant results, as shares of the
# mean of all: if clicks are all worth the same, if dwell tells them apart, and the spreads.
_PLAIN_RATES, _TIMED_RATES, _SPREAD_OF_RATES = (0.55, 1.25), (0.4, 1.3), (0.12, 0.2)
_WORTHS, _SPREAD_OF_WORTHS = (0.35, 0.57), (0.05, 0.03)
_VARIANCE_OF_DWELL = 0.075  # Of its percentiles, where all clicks are timed.
# Editors slip and appeal is not relevance, so no number of grades fixes the two rates better than
# this share of their gap.
_UNRESOLVED = 0.05
# The share of grades taken to be on the wrong side of `min_grade`. They draw the two classes' means
# together, which would stretch every change.
_SLIPS = 0.05
_WEAK_GAP, _LEAST_RATE = 0.3, 0.2  # As shares of the mean.
# How far one pair's true attractiveness, and the worth of its clicks, stray from its class's mean.
_STRAY_OF_RATE, _STRAY_OF_WORTH = 0.45, 0.05


@dataclass(frozen=True)
class Relevance:
    """One source's view of the pairs that were shown in `matched`."""

    matched: Matched
    p: Floats  # The best guess for each pair alone.
    plug_in: Floats  # Where AP is taken, before a step towards `unbiased`.
    unbiased: Floats  # Noisy, and not confined to 0 and 1.
    variance: Floats  # Of that.
    errors: Floats  # What many pairs have in common: a column for each independent error.
    relevant: Floats  # For each query, what its AP is divided by.
    steady_relevant: Floats  # The same, deaf to the luck of a few clicks.
    errors_of_scale: int = 0  # How many of the last `errors` only stretch a change.
    is_weak: bool = False  # It hardly tells what editors call relevant from the rest.
    worth: Floats | float = NEUTRAL  # What a click on each pair should be worth, by `plug_in`.


def from_clicks(matched: Matched, clicks: Clicks, is_relevant: Floats) -> Relevance | None:
    """`is_relevant` is 1 or 0 for a graded pair, and else NaN."""
    if np.bincount(matched.side[clicks.result], minlength=2).min() < _FEWEST_CLICKS:
        return None
    query, shown = matched.pairs.query, len(matched.side)
    gain = clicks.per_result(clicks.worth, shown)
    propensity = fit_propensity(matched, gain)
    mean, heedless = propensity.mean, propensity.heedless[propensity.place] * propensity.examination
    exposure = matched.by_pair(propensity.examination - heedless)
    gained, count = matched.by_pair(gain), matched.by_pair(clicks.per_result(1.0, shown))
    rate = (gained - mean * matched.by_pair(heedless)) / exposure / mean
    # Both sides add to the exposure, each with half the searches that it weighs.
    noise = (clicks.worth @ clicks.worth) / clicks.worth.sum() / mean / exposure

    timed = min(float(clicks.worth.var()) / _VARIANCE_OF_DWELL, 1)
    rates = np.array(_PLAIN_RATES) * (1 - timed) + np.array(_TIMED_RATES) * timed
    weight = 1 / (noise + _STRAY_OF_RATE**2)
    (low, high), errors_of_rates = _class_means(
        rate, weight, is_relevant, query, rates, _SPREAD_OF_RATES
    )
    if is_weak := bool(high - low < _WEAK_GAP):  # Then the grades give the clicks no scale.
        (low, high), errors_of_rates = rates, np.array(_SPREAD_OF_RATES)
    gap = high - low
    by_rate, variance = (rate - low) / gap, 1 / weight / gap**2

    before, after = height_class(matched.heights)
    kind = before * HEIGHT_CLASSES + after
    pull = 1 / (variance + 0.25)
    usual = ((np.bincount(kind, pull * by_rate) + 5) / (np.bincount(kind, pull) + 10)).clip(
        0.1, 0.9
    )[kind]
    odds, precision = logit(usual) + (by_rate - 0.5) / variance, 1 / variance
    worths, apart = np.full(2, NEUTRAL), 0.0
    if timed:
        worth, spread = ratio(gained, count, NEUTRAL), clicks.worth.var()
        tells = count / (spread + count * _STRAY_OF_WORTH**2)
        worths = NEUTRAL + timed * (np.array(_WORTHS) - NEUTRAL)
        worths, _ = _class_means(worth, tells, is_relevant, query, worths, _SPREAD_OF_WORTHS)
        apart, due = max(float(worths[1] - worths[0]), 0), exposure * mean / NEUTRAL
        odds += apart * (worth - worths.mean()) * tells
        precision += apart**2 * due / (spread + due * _STRAY_OF_WORTH**2)
    p = expit(odds)
    # Only where the evidence is ample is `p` itself unbiased. Until then it stays out of AP, too:
    # clicks in one search are not independent, and one side may have fewer searches than the other.
    ample = (precision / (precision + 4)) ** 3

    places = sparse.coo_array(
        (matched.evidence * propensity.examination, (matched.results.pair, propensity.place)),
        shape=(len(query), len(propensity.heedless)),
    )
    errors = [
        places @ propensity.errors_of_examination * (rate / exposure)[:, None],
        places @ propensity.errors_of_heedless * ((1 - rate) / exposure)[:, None],
        np.column_stack([1 - by_rate, by_rate])
        * [hypot(e, _UNRESOLVED * gap) for e in errors_of_rates],
    ]
    plug_in = usual + ample * (p - usual)
    # Relevant results get more than their share of the clicks.
    of_clicks = expit(logit(plug_in) + np.log1p(gap / max(low, _LEAST_RATE)))
    return Relevance(
        matched,
        p,
        plug_in=plug_in,
        unbiased=by_rate + ample * (p - by_rate),
        variance=(1 - ample) ** 2 * variance + ample * p * (1 - p),
        errors=np.hstack(errors) / gap,
        relevant=_count_relevant(matched, p),
        steady_relevant=_count_relevant(matched, plug_in),
        errors_of_scale=len(errors_of_rates),
        is_weak=is_weak,
        worth=worths[0] + apart * of_clicks,
    )


def _count_relevant(matched: Matched, p: Floats) -> Floats:
    """Clicks say nothing of what was not shown, so a query has what its better side shows."""
    query, queries = matched.pairs.query, len(matched.searches)
    shown = (total(query, p * matched.by_pair(matched.side == side), queries) for side in (0, 1))
    return ratio(np.maximum(*shown), matched.searches).clip(min=1)


def _class_means(
    signal: Floats,
    weight: Floats,
    is_relevant: Floats,
    query: Ints,
    prior: Floats,
    spreads: tuple[float, float],
) -> tuple[Floats, Floats]:
    """Of irrelevant and of relevant pairs, with their standard errors. Grades move them from the
    prior little by little. `weight` is one over each pair's variance.
    """

    def posterior(inside: Bools, mean: float, spread: float) -> tuple[float, float]:
        own, off = weight[inside], signal[inside] - mean
        if not (summed := own.sum()):
            return mean, spread
        shift = own @ off / summed
        by_query = total(query[inside], own * (off - shift), 0)
        share = spread**2 / (spread**2 + max(by_query @ by_query, summed) / summed**2)
        return float(mean + share * shift), spread * sqrt(1 - share)

    found = np.array([posterior(is_relevant == n, prior[n], spreads[n]) for n in (0, 1)])
    means, errors = found.T
    return means + (means - means[::-1]) * _SLIPS / (1 - 2 * _SLIPS), errors
