"""How a result's place on the page turns its attractiveness into clicks, fitted for each side.

    expected gain = slope * attractiveness + intercept

The slope is examination, by device, rank and clicks above. The intercept is for clicks that pay no
heed to the result: trust in the top ranks, or an idle weekend.

A new layout or a holiday changes the clicks on the same documents, and a worse ranker does not. So
each document is compared with itself, wherever and on whichever side it was shown.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mapwatch.arrays import Floats, Ints, count_before, ratio, total
from mapwatch.changes.matching import Matched
from mapwatch.labels.position import MOST_DEVICES, PRIOR_SLOPE, RANKS
from mapwatch.sources import feedback

_CONTEXTS = 3  # No click above, one, or more.
_OWN_RANKS = 12  # Deeper ranks follow the slope.
# Prior standard deviations in logarithms: of the level, the slope, the step from one rank to the
# next, and the effect of clicks above. The rows are for all searches, a device, the shift from one
# side to the other, and a device's own shift.
_SPREADS = np.array(
    [[0.0, 0.4, 0.15, 0.7], [0.3, 0.25, 0.15, 0.3], [1.0, 0.2, 0.03, 0.2], [0.2, 0.15, 0.05, 0.1]]
)
# Of the share of heedless clicks: its shift from one side to the other, and its rise at the top.
_SPREAD_OF_IDLING, _SPREAD_OF_TRUST = 0.08, 0.15
# Classes of pairs, by the mean attractiveness over their own. Heedless clicks lift the last most.
_PLAINNESS = np.array([0.6, 1.05, 1.9])
_CONCENTRATION = 2.5  # Of the gamma distribution of attractiveness.
_MOST_STEPS, _CLOSE_ENOUGH = 20, 0.01


@dataclass(frozen=True)
class Propensity:
    place: Ints  # Each result's side, device, clicks above and rank, as one number.
    examination: Floats  # Of each result.
    heedless: Floats  # Each place's share of heedless clicks, above or below the usual.
    mean: float  # Attractiveness.
    # A row for each place, and a column for each independent error of one standard deviation.
    errors_of_examination: Floats  # In logarithms.
    errors_of_heedless: Floats


def fit_propensity(matched: Matched, gain: Floats) -> Propensity:
    """`gain` is what each result's click was worth, and 0 where there was none."""
    results, (device, _) = matched.results, matched.categories["device"]
    by_size = np.argsort(-np.bincount(device), kind="stable")
    device = np.argsort(by_size)[device].clip(max=MOST_DEVICES)
    above = count_before(feedback.has(results.feedback, feedback.CLICKED), results.search)
    rank = results.rank.clip(max=RANKS)
    shape = (2, int(device.max()) + 1, _CONTEXTS, int(rank.max(initial=1)))
    keys = (matched.side, device[results.search], above.clip(max=_CONTEXTS - 1), rank - 1)
    place = np.ravel_multi_index(keys, shape)
    deeper = (results.rank / rank) ** -PRIOR_SLOPE if shape[-1] == RANKS else np.ones(len(rank))
    prior = np.broadcast_to(-PRIOR_SLOPE * np.log(np.arange(1, shape[-1] + 1)), shape).ravel()
    design, heedless = _design(shape)
    # A gain under 1 varies less than a count of clicks does.
    as_clicks, pairs = gain * (gain.sum() + 1) / (gain @ gain + 1), len(matched.pairs.query)

    def fit(
        weight: Floats, kind: Ints, designs: list[Floats], start: Floats
    ) -> tuple[Floats, Floats]:
        clicks = total(results.pair, weight * as_clicks, pairs)
        tells = (clicks > 0) & (np.bincount(results.pair) > 1)
        rows = np.flatnonzero(tells[results.pair] & (weight > 0))
        pair, weight = results.pair[rows], weight[rows]
        cell, size = kind[pair] * len(prior) + place[rows], (tells.sum(), len(designs) * len(prior))
        shown = sparse.csr_array((weight * deeper[rows], ((tells.cumsum() - 1)[pair], cell)), size)
        seen, priors = total(cell, weight * as_clicks[rows], size[1]), np.tile(prior, len(designs))
        return _maximize(shown, clicks[tells], seen, priors, np.vstack(designs), start)

    weights, errors = fit(matched.evidence, np.zeros(pairs, int), [design], 0 * design[0])
    examination = np.exp(prior + design @ weights)[place] * deeper
    mean = matched.evidence @ gain / max(float(matched.evidence @ examination), 1e-9)

    # A pair's class comes from its own clicks, so only equal numbers of searches keep this fair.
    even = matched.is_paired[results.search] * 1.0
    clicks, due = (total(results.pair, even * x, pairs) for x in (as_clicks, examination))
    due *= clicks.sum() / max(float(due.sum()), 1e-9)
    plainness = (_CONCENTRATION + due) / (_CONCENTRATION + clicks - 1)
    kind, kinds = np.digitize(plainness, _PLAINNESS), len(_PLAINNESS) + 1
    levels = ratio(total(kind, plainness * clicks, kinds), total(kind, clicks, kinds), 1.0)
    designs = [design + (level - 1) * heedless for level in levels]
    shares, errors_of_shares = fit(even, kind, designs, weights)
    return Propensity(
        place,
        examination,
        (heedless @ shares).clip(-0.5, 0.5),
        float(mean),
        _main_errors(design @ errors, total(place, examination, len(prior)).reshape(shape)),
        heedless @ errors_of_shares[:, -2:],
    )


def _main_errors(errors: Floats, exposure: Floats) -> Floats:
    """The few that a comparison feels: each device's shift, the slope and the slope's shift."""
    side, device, _, rank = (index.ravel() for index in np.indices(exposure.shape))
    share = exposure.ravel() / exposure.sum()
    errors = errors - share @ errors  # A factor on all examination changes nothing.
    slope = np.log(rank + 1) - share @ np.log(rank + 1)
    shifts = [(side - 0.5) * (device == each) for each in range(exposure.shape[1])]
    contrasts = np.array([*shifts, slope, slope * (side - 0.5)]) * share
    main: Floats = errors @ np.linalg.qr((contrasts @ errors).T)[0]
    return main


def _maximize(
    shown: sparse.csr_array,
    clicks: Floats,
    seen: Floats,
    prior: Floats,
    design: Floats,
    weights: Floats,
) -> tuple[Floats, Floats]:
    """Newton's method on the likelihood of where each pair's clicks fell, given their number.

    `shown` is pairs by cells. Returns the weights of the design's columns, and their errors.
    """
    for _ in range(_MOST_STEPS):
        odds = np.exp(prior + design @ weights)
        exposure = shown @ odds
        expected = odds * (shown.T @ (clicks / exposure))
        scaled = shown.multiply((np.sqrt(clicks) / exposure)[:, None]).tocsr()
        tilted = design * odds[:, None]
        curvature = design.T @ (design * expected[:, None]) + np.eye(len(weights))
        curvature -= tilted.T @ (scaled.T @ scaled @ tilted)
        step = np.linalg.solve(curvature, design.T @ (seen - expected) - weights)
        largest = np.abs(design @ step).max()
        weights = weights + step / max(1, largest)
        if largest < _CLOSE_ENOUGH:
            break
    return weights, np.linalg.inv(np.linalg.cholesky(curvature)).T


def _design(shape: tuple[int, ...]) -> tuple[Floats, Floats]:
    """Of log examination, and of the heedless share: a row for each place, and a column for each
    departure from the prior.
    """
    side, device, above, rank = (index.reshape(-1, 1) for index in np.indices(shape))
    terms = (
        np.ones(rank.shape),
        -np.log(rank + 1),
        rank >= np.arange(1, min(shape[-1], _OWN_RANKS)),
        above >= np.arange(1, _CONTEXTS),
    )
    each, shift = device == np.arange(shape[1]), side - 0.5
    scopes = (np.ones(side.shape), each, shift, each * shift)
    design = np.hstack(
        [
            spread * term * column[:, None]
            for scope, spreads in zip(scopes, _SPREADS, strict=True)
            for column in scope.T
            for term, spread in zip(terms, spreads, strict=True)
        ]
    )
    heedless = np.hstack([_SPREAD_OF_IDLING * shift, _SPREAD_OF_TRUST * (1 / (rank + 1) - 0.5)])
    return np.hstack([design, 0 * heedless]), np.hstack([0 * design, heedless])
