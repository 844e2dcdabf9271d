"""What each click was worth to its user, on a scale that means the same on both sides.

Dwell times count as percentiles of their own day and device, among documents that were clicked on
both sides. So neither a hurried weekend nor a new unit moves them, and a worse ranker does. A
signal that one side lacks is used on neither.
"""

from dataclasses import dataclass

import numpy as np

from mapwatch.arrays import Bools, Floats, Ints, group, ratio, total
from mapwatch.changes.matching import HEIGHT_CLASSES, Matched, discount, height_class
from mapwatch.sources import feedback

NEUTRAL = 0.5
_BANDS = len(feedback.DWELL_BANDS) + 1
_ALIKE = 0.7  # A signal is on both sides if it is this strong on one, as a share of the other.
_LAST_CLICK = 0.2  # Its weight, beside the worth of the click.
_FEW_CLICKS = 3


@dataclass(frozen=True)
class Clicks:
    result: Ints  # With `worth`, an entry for each click.
    worth: Floats  # From 0 to 1.

    def per_result(self, terms: Floats | float, results: int) -> Floats:
        spread = np.zeros(results)
        spread[self.result] = terms
        return spread


def read_clicks(matched: Matched) -> Clicks:
    result = np.flatnonzero(feedback.has(matched.results.feedback, feedback.CLICKED))
    search, pair, _, signs = (column[result] for column in matched.results)
    side, weight = matched.side[result], matched.evidence[result]
    counts = total(2 * pair + side, weight, 2 * len(matched.pairs.query)).reshape(-1, 2)
    # Under these weights both sides have the same documents, equally often.
    alike = weight * (counts.min(axis=1)[pair] + 1e-6) / counts[pair, side]
    device = matched.categories["device"].codes[search]

    def is_on_both(strength: Floats | Bools) -> Bools:
        size, half = 2 * (device.max(initial=0) + 1), 2 * device + side
        mean = ratio(total(half, alike * strength, size), total(half, alike, size)).reshape(-1, 2)
        is_alike: Bools = mean.min(axis=1) >= _ALIKE * mean.max(axis=1)
        return is_alike[device]

    occasion, occasions = group(matched.day[search], device)
    band = signs >> feedback.DWELL_SHIFT
    seen = total(occasion * _BANDS + band, alike * (band > 0), len(occasions) * _BANDS)
    seen = seen.reshape(-1, _BANDS)
    below = (seen.cumsum(axis=1) - seen / 2) / seen.sum(axis=1, keepdims=True).clip(min=1e-12)
    excess = (below[occasion, band] - NEUTRAL) * (band > 0)
    worth = NEUTRAL + excess * is_on_both(excess**2)
    for flag, value in ((feedback.WANTED, 1.0), (feedback.DISLIKED, 0.0)):
        worth[feedback.has(signs, flag) & is_on_both(feedback.has(signs, flag))] = value
    return Clicks(result, worth.clip(0, 1))


def satisfaction_scores(
    matched: Matched, clicks: Clicks, promised: Floats | float
) -> tuple[Matched, Floats, Floats]:
    """The paired searches, each scored by how satisfying its results are once they are clicked,
    and by how satisfying they would be if each pair's clicks were worth what is `promised`.

    Clicks cannot tell clickbait from relevance, and this can. It has a sign but no scale.
    """
    paired, shown = matched.where(matched.is_paired), len(matched.side)
    kept = matched.is_paired[matched.results.search]
    is_click, worth = (clicks.per_result(x, shown)[kept] for x in (1.0, clicks.worth))
    is_last = is_click * feedback.has(paired.results.feedback, feedback.LAST_CLICK)
    place = 2 * paired.results.rank.astype(np.int64) + paired.side
    usually_last = ratio(np.bincount(place, is_last), np.bincount(place, is_click))[place]
    count = paired.by_pair(is_click)
    summed = paired.by_pair(worth + _LAST_CLICK * (is_last - is_click * usually_last))
    # Against results that stand as high, on either side.
    lower, higher = np.sort(height_class(paired.heights), axis=0)
    kind, trust = higher * HEIGHT_CLASSES + lower, 1 / (count + _FEW_CLICKS)

    def score(worth: Floats) -> Floats:
        usual = ratio(np.bincount(kind, trust * worth), np.bincount(kind, trust * count))[kind]
        search, pair, rank, _ = paired.results
        excess = (trust * (worth - count * usual)).round(9)[pair]
        return total(search, excess * discount(rank), len(paired.query))

    return paired, score(summed), score(count * promised)
