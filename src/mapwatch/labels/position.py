"""Position bias: how likely a result is to be looked at, given its device, rank and what is above.

Better documents are ranked higher, so click rate by rank overstates the bias. The fit instead
compares each document with itself: given how many clicks a pair of query and document got, how
they fell across the places where it was shown depends on the bias alone. Where documents never
move, that says nothing, and the curve stays at its prior.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from mapwatch.arrays import Floats, Ints, distinct, lookup, total, values
from mapwatch.sources import feedback
from mapwatch.sources.text import ALL

RANKS = 30  # Deeper ranks follow the curve's slope.
CONTEXTS = 3  # The values of `above`. A user who has found something is less likely to read on.
MOST_DEVICES = 6  # The rest share the common curve.
PRIOR_SLOPE = 0.7  # Attention falls as rank ** -PRIOR_SLOPE until the log shows otherwise.

# Prior standard deviations, in logarithms.
_SPREAD_OF_SLOPE, _SPREAD_OF_RANK, _SPREAD_OF_LEVEL, _SPREAD_OF_CONTEXT = 0.3, 0.1, 0.3, 0.7
_LEARNED = 0.5  # The log has taught the curve if it leaves less than this share of the doubt.


@dataclass(frozen=True)
class PositionBias:
    """`attention[device, above, rank - 1]`; the last device is the curve for all others."""

    devices: tuple[str, ...]
    attention: Floats
    slope: float
    source: str  # learned, prior (rankings varied too little to tell) or click_rate.

    def curves(self) -> dict[str, list[float]]:
        """Each device's attention by rank with no click above, and the common curve as `all`."""
        return dict(zip((*self.devices, ALL), self.attention[:, 0].tolist(), strict=True))

    def of(self, evidence: pa.Table) -> Floats:
        """Attention for each row."""
        attention = self.attention.ravel()[_places(evidence, self.devices)]
        rank = values(evidence["rank"])
        deep = np.flatnonzero(rank > RANKS)
        attention[deep] *= (rank[deep] / RANKS) ** -self.slope
        return attention


def fit_position_bias(evidence: pa.Table, pair: Ints) -> PositionBias:
    """Fit to counted evidence; `pair` numbers each row's pair of query and document."""
    from scipy import optimize, sparse  # Slow to import, and only the fit needs them.

    impressions = values(evidence["impressions"]).astype(np.float64)
    clicks = impressions * feedback.has(values(evidence["feedback"]), feedback.CLICKED)
    device, names = distinct(evidence["device"])
    traffic = zip(-total(device, impressions, len(names)), names.to_pylist(), strict=True)
    devices = tuple(name for shown, name in sorted(traffic)[:MOST_DEVICES] if shown)

    design = _design(len(devices))
    prior = np.broadcast_to(-PRIOR_SLOPE * _LOG_RANK, (len(devices) + 1, CONTEXTS, RANKS)).ravel()
    clicked = total(pair, clicks * (values(evidence["rank"]) <= RANKS), pair.max(initial=-1) + 1)
    rows = (clicked[pair] > 0) & (values(evidence["rank"]) <= RANKS)
    place = _places(evidence, devices)[rows]
    shown = sparse.csr_array(
        (impressions[rows], ((np.cumsum(clicked > 0) - 1)[pair[rows]], place)),
        shape=(int((clicked > 0).sum()), len(prior)),
    )
    pair_clicks, place_clicks = clicked[clicked > 0], total(place, clicks[rows], len(prior))

    def loss(weights: Floats) -> tuple[float, Floats]:
        log_attention = prior + design @ weights
        exposure = shown @ np.exp(log_attention)
        expected = np.exp(log_attention) * (shown.T @ (pair_clicks / exposure))
        misfit = (pair_clicks * np.log(exposure)).sum() - place_clicks @ log_attention
        return misfit + weights @ weights / 2, design.T @ (expected - place_clicks) + weights

    def curvature(weights: Floats) -> Floats:
        attention = np.exp(prior + design @ weights)
        share = shown.multiply(attention).multiply(1 / (shown @ attention)[:, None]).tocsr()
        joint = (share.T @ share.multiply(pair_clicks[:, None])).toarray()
        result: Floats = design.T @ (np.diag(joint.sum(axis=1)) - joint) @ design
        return result + np.eye(len(weights))

    start = np.zeros(design.shape[1])
    weights = optimize.minimize(loss, start, jac=True, hess=curvature, method="trust-exact").x
    # How well the fall from the first rank to the fifth is known, against the prior alone.
    fall = design[0] - design[4]
    is_learned = fall @ np.linalg.solve(curvature(weights), fall) < _LEARNED**2 * (fall @ fall)
    attention = np.exp(prior + design @ weights).reshape(len(devices) + 1, CONTEXTS, RANKS)
    slope = max(0.0, PRIOR_SLOPE + _SPREAD_OF_SLOPE * float(weights[0]))
    # Rounded, so that another machine's linear algebra gives the same labels.
    attention = (attention / attention[0, 0, 0]).round(5)
    return PositionBias(devices, attention, round(slope, 4), "learned" if is_learned else "prior")


_LOG_RANK = np.log(np.arange(1, RANKS + 1))


def _places(evidence: pa.Table, devices: tuple[str, ...]) -> Ints:
    device = lookup(evidence["device"], pa.array(devices, pa.string())) % (len(devices) + 1)
    rank = np.minimum(values(evidence["rank"]), RANKS)
    places: Ints = (device * CONTEXTS + values(evidence["above"])) * RANKS + rank - 1
    return places


def _design(devices: int) -> Floats:
    """Departures from the prior, each scaled to its spread: common ones, then each device's own."""
    context, rank = np.divmod(np.arange(CONTEXTS * RANKS), RANKS)
    after = context[:, None] == np.arange(1, CONTEXTS)
    one_curve = np.column_stack(
        [
            -_SPREAD_OF_SLOPE * _LOG_RANK[rank],
            _SPREAD_OF_RANK * (rank[:, None] >= np.arange(1, RANKS)),
            _SPREAD_OF_LEVEL * np.ones(len(rank)),
            _SPREAD_OF_CONTEXT * after,
        ]
    )
    applies = np.column_stack([np.ones(devices + 1), np.eye(devices + 1, devices) / 2])
    return np.kron(applies, one_curve)
