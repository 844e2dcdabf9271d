"""Signs that a click was worth it: a long stay, ending the search, a purchase, no dislike.

Going on to another result is counted against how usual that is at the same rank. The other signs
give a click a value from 0 (bad) to 1 (good), and a log that lacks one gives it no weight. Values
are relative to the user's own log, so no number of seconds is assumed to be long.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from mapwatch.arrays import Bools, Floats, Ints, total, values
from mapwatch.labels.position import RANKS
from mapwatch.sources import feedback

_LEAST_VARIANCE = 1e-4
_MOST_WEIGHT = 6.0


@dataclass(frozen=True)
class Scale:
    mean: float
    # How many coin tosses one value is worth: values that stay off 0 and 1 vary less than tosses.
    weight: float


@dataclass(frozen=True)
class Signals:
    dwell_percentile: Floats  # For each dwell band.
    usual_going_on: Floats  # For each rank. A click low on the page is often last, good or not.
    scales: Mapping[str, Scale]  # Of the signals that the log has.

    def statistics(self, evidence: pa.Table) -> dict[str, Floats]:
        is_click, went_on = _going_on(evidence)
        usual = self.usual_going_on[_ranks(evidence)]
        terms = {"went_on": went_on * 1.0, "went_on_usual": is_click * usual}
        for name, (applies, value) in self._read(evidence).items():
            if name in self.scales:
                terms |= {f"{name}_count": applies * 1.0, f"{name}_sum": applies * value}
        return terms

    def _read(self, evidence: pa.Table) -> dict[str, tuple[Bools, Floats]]:
        signs = values(evidence["feedback"])
        dwell = self.dwell_percentile[signs >> feedback.DWELL_SHIFT]
        is_wanted = feedback.has(signs, feedback.WANTED)
        return {
            "dwell": (feedback.is_timed(signs), dwell),
            "wanted": (feedback.has(signs, feedback.CLICKED), is_wanted * 1.0),
            "not_disliked": (signs > 0, 1.0 - feedback.has(signs, feedback.DISLIKED)),
        }


def fit_signals(evidence: pa.Table) -> Signals:
    evidence = evidence.filter(values(evidence["feedback"]) > 0)
    signs, count = values(evidence["feedback"]), values(evidence["impressions"])
    clicks, went_on = (total(_ranks(evidence), count * flag, RANKS) for flag in _going_on(evidence))
    going_on = (went_on + 20 * (went_on.sum() + 1) / (clicks.sum() + 2)) / (clicks + 20)
    bands = total(signs >> feedback.DWELL_SHIFT, count * feedback.is_timed(signs), 8)
    unscaled = Signals((np.cumsum(bands) - bands / 2) / max(float(bands.sum()), 1), going_on, {})

    scales = {}
    for name, (applies, value) in unscaled._read(evidence).items():
        if not applies.any():
            continue
        # Totals over distinct values, so that the order of the rows cannot move a digit.
        levels, level = np.unique(value[applies], return_inverse=True)
        weights = total(level, count[applies], len(levels))
        mean = float(np.average(levels, weights=weights))
        variance = float(np.average((levels - mean) ** 2, weights=weights))
        if variance > _LEAST_VARIANCE:
            scales[name] = Scale(mean, min(mean * (1 - mean) / variance, _MOST_WEIGHT))
    return replace(unscaled, scales=scales)


def _going_on(evidence: pa.Table) -> tuple[Bools, Bools]:
    """Whether the result was clicked, and whether the user went on from it to click another."""
    signs = values(evidence["feedback"])
    is_click, is_last = (feedback.has(signs, f) for f in (feedback.CLICKED, feedback.LAST_CLICK))
    return is_click, is_click & ~is_last


def _ranks(evidence: pa.Table) -> Ints:
    ranks: Ints = np.minimum(values(evidence["rank"]), RANKS) - 1
    return ranks
