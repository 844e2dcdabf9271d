"""Test the estimates, and name the narrowest cell that explains a drop."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from math import hypot, sqrt
from typing import Literal

from scipy import special

from mapwatch.changes.estimate import LEAST_INFORMATION, Cell, Estimate
from mapwatch.sources.text import ALL

Verdict = Literal["worse", "better", "same", "too_little_data"]

# How the allowed false alarms are shared out. The segments' share is set aside even where there are
# none, so that adding one weakens no other test.
_SHARES = {"whole": 0.5, "band or device": 0.32, "band and device": 0.06, "segment": 0.12}
_POWER = special.ndtri(0.8)
MOST_TO_MISS = 0.1  # A cell in which a drop this large could hide is not called `same`.


@dataclass(frozen=True)
class Change:
    """One cell's outcome. Its fields are columns of `changes`."""

    verdict: Verdict = "too_little_data"
    change: float | None = None
    change_low: float | None = None
    change_high: float | None = None
    p_value: float | None = None
    p_adjusted: float | None = None
    detectable_drop: float | None = None
    label_source: str | None = None
    queries: int = 0
    searches: int = 0


def judge(
    estimates: Mapping[Cell, Estimate], false_alarms: float, min_effect: float
) -> dict[Cell, Change]:
    """`false_alarms` is the chance allowed that any cell is wrongly called worse."""
    tested = Counter(_family(cell) for cell, each in estimates.items() if _is_testable(each))
    changes = {Cell(): Change()}
    for cell, estimate in estimates.items():
        changes[cell] = Change(queries=estimate.queries, searches=estimate.searches)
        if _is_testable(estimate):
            share = _SHARES[_family(cell)] / tested[_family(cell)]
            changes[cell] = _test(estimate, share, false_alarms, min_effect)
    return changes


def _family(cell: Cell) -> str:
    return "segment" if cell.segment != ALL else [*_SHARES][len(cell.limits)]


def _is_testable(estimate: Estimate) -> bool:
    return estimate.information >= LEAST_INFORMATION


def _test(estimate: Estimate, share: float, false_alarms: float, min_effect: float) -> Change:
    change, error = estimate.change, hypot(estimate.error, estimate.doubt)
    # Against the spread around zero, so that a few queries never suffice however well they agree.
    chance = hypot(estimate.chance, estimate.doubt)
    p_value = float(2 * special.ndtr(-abs(change) / chance)) if chance else 1.0
    needed = -special.ndtri(false_alarms * share)
    room = 1 - needed**2 / estimate.queries
    detectable = max(needed * error / sqrt(room), min_effect) + _POWER * error if room > 0 else 1.0
    margin = special.stdtrit(max(estimate.queries - 1, 1), 0.975) * error
    is_suspect = abs(change) - margin > min_effect
    verdict: Verdict = "too_little_data" if is_suspect or detectable > MOST_TO_MISS else "same"
    if p_value / 2 < false_alarms * share and abs(change) >= min_effect:
        verdict = "worse" if change < 0 else "better"
    low, middle, high = (round(max(float(change + x), -1.0), 6) for x in (-margin, 0, margin))
    return Change(
        verdict=verdict,
        change=middle,
        change_low=low,
        change_high=high,
        p_value=_rounded(p_value),
        p_adjusted=_rounded(min(p_value / share, 1.0)),
        detectable_drop=round(float(detectable), 6) if detectable < 1 else None,
        label_source=estimate.label_source,
        queries=estimate.queries,
        searches=estimate.searches,
    )


def _rounded(p: float) -> float:
    return float(f"{p:.4g}")


def narrowest(estimates: Mapping[Cell, Estimate], changes: Mapping[Cell, Change]) -> Cell | None:
    """The smallest cell that holds the drop while its neighbours do not; None if none is worse."""
    worse = [cell for cell, change in changes.items() if change.verdict == "worse"]

    def strength(cell: Cell) -> tuple[int, float]:
        return len(cell.limits), -estimates[cell].change / (_error(estimates[cell]) + 1e-9)

    def explains(cell: Cell) -> bool:
        is_down = cell in worse or (changes[cell].p_value or 1) < 0.01
        if not is_down or any(_differ(cell, other) for other in worse):
            return False
        return all(_stands_out(cell, name, estimates) for name in cell.limits)

    if not worse:
        return None
    found = [cell for cell in estimates if cell.limits and explains(cell)]
    if found:
        return max(found, key=strength)
    return min(worse, key=lambda cell: (len(cell.limits), -strength(cell)[1]))


def _differ(cell: Cell, other: Cell) -> list[str]:
    """The columns in which the two cells have different values."""
    return [name for name, value in cell.limits.items() if other.limits.get(name, value) != value]


def _stands_out(cell: Cell, name: str, estimates: Mapping[Cell, Estimate]) -> bool:
    """Whether the cell fell clearly, and several times, more than the other values of `name`."""
    rest = [
        estimate
        for other, estimate in estimates.items()
        if other.limits.keys() == cell.limits.keys() and _differ(cell, other) == [name]
    ]
    if not (information := sum(estimate.information for estimate in rest)):
        return False
    change = sum(e.change * e.information for e in rest) / information
    error = hypot(*(_error(e) * e.information for e in rest)) / information
    own = estimates[cell]
    return change > own.change / 3 and change - own.change > 2.5 * hypot(error, _error(own))


def _error(estimate: Estimate) -> float:
    return hypot(estimate.error, estimate.doubt)
