"""Test the estimates, and name the narrowest cell that explains a drop."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import hypot, sqrt
from typing import Literal

from scipy import special

from mapwatch.changes.cells import Cell
from mapwatch.changes.estimate import Estimate, Figure
from mapwatch.sources.text import ALL

Verdict = Literal["worse", "better", "conflicting", "same", "too_little_data"]
ALARMING = ("worse", "conflicting")

# How the allowed false alarms are shared out. The segments' share is set aside even where there are
# none, so that adding one weakens no other test.
_SHARES = {"whole": 0.73, "band or device": 0.18, "band and device": 0.02, "segment": 0.07}
_POWER = special.ndtri(0.8)
_FEWEST_QUERIES = 3
# `better` pages nobody, so a gain that its own interval puts beyond `min_effect` needs only this.
CLEAR = 0.01
_HAIR = 0.001  # How far short of zero an interval stops, where the test has ruled zero out.
MOST_TO_MISS = 0.1  # A cell in which a drop this large could hide is not called `same`.


@dataclass(frozen=True)
class Change:
    """One cell's outcome. Its fields are columns of `changes`."""

    verdict: Verdict = "too_little_data"
    change: float | None = None
    change_low: float | None = None
    change_high: float | None = None
    standard_error: float | None = None
    p_value: float | None = None
    p_adjusted: float | None = None
    detectable_drop: float | None = None
    label_source: str | None = None
    queries: int = 0
    searches: int = 0
    change_weighted: float | None = None
    change_weighted_low: float | None = None
    change_weighted_high: float | None = None

    def reaching(self, *figures: float | None) -> Change:
        """With its interval widened to hold these."""
        if self.change_low is None or self.change_high is None:
            return self
        ends = [self.change_low, self.change_high, *(f for f in figures if f is not None)]
        return replace(self, change_low=min(ends), change_high=max(ends))


Changes = dict[Cell, Change]


def shares_of_alarms(estimates: Mapping[Cell, Estimate]) -> dict[Cell, float]:
    """For the cells that can be tested: a weighted Bonferroni correction."""
    families = {
        cell: "segment" if cell.segment != ALL else [*_SHARES][len(cell.limits)]
        for cell, estimate in estimates.items()
        if estimate.effective_queries >= _FEWEST_QUERIES
    }
    sizes = Counter(families.values())
    return {cell: _SHARES[family] / sizes[family] for cell, family in families.items()}


def judge(estimates: Mapping[Cell, Estimate], false_alarms: float, min_effect: float) -> Changes:
    """`false_alarms` is the chance allowed that any cell is wrongly called worse."""
    shares, changes = shares_of_alarms(estimates), {Cell(): Change()}
    for cell, estimate in estimates.items():
        changes[cell] = Change(queries=estimate.queries, searches=estimate.searches)
        if cell in shares:
            changes[cell] = _test(estimate, shares[cell], false_alarms, min_effect)
    return changes


def _test(estimate: Estimate, share: float, false_alarms: float, min_effect: float) -> Change:
    change, queries = estimate.best.value, estimate.effective_queries
    shown, error = estimate.tested
    # Against the spread around zero, so that a few queries never suffice however well they agree.
    chance = hypot(error, shown / sqrt(queries))
    p_value = float(2 * special.ndtr(-abs(shown) / chance)) if chance else 1.0
    needed = -special.ndtri(false_alarms * share)
    room = 1 - needed**2 / queries
    detectable = max(needed * error / sqrt(room), min_effect) + _POWER * error if room > 0 else 1.0

    def interval(figure: Figure) -> list[float]:
        margin = special.stdtrit(queries - 1, 0.975) * figure.error
        return [round(max(float(figure.value + x), -1.0), 6) for x in (-margin, 0, margin)]

    near_low, _, near_high = interval(estimate.tested)
    is_significant = p_value / 2 < false_alarms * share or (
        p_value < CLEAR and near_low > min_effect
    )
    # Once something has changed, nothing says that rare queries fared as the busy ones did.
    figures = [estimate.best, estimate.unbiased if is_significant else estimate.cautious]
    ends = [end for figure in figures for end in interval(figure)]
    low, high = min(ends), max(ends)
    is_suspect = (near_high < 0 or near_low > 0) and abs(change) >= 2 * min_effect
    is_vague = max(detectable, -low, high) > MOST_TO_MISS
    verdict: Verdict = "too_little_data" if is_suspect or is_vague else "same"
    if is_significant and abs(change) >= min_effect:
        verdict = "worse" if change < 0 else "better"
    # The interval holds what the tests cannot rule out, and no change has a test of its own.
    if not is_significant:
        low, high = min(low, 0), max(high, 0)
    elif low <= 0 <= high:
        edge = min(_HAIR, abs(change))
        low, high = (low, max(near_high, -edge)) if change < 0 else (min(near_low, edge), high)
    weighted = interval(estimate.weighted)
    return Change(
        verdict=verdict,
        change=interval(estimate.best)[1],
        change_low=low,
        change_high=high,
        standard_error=round(estimate.best.error, 6),
        p_value=_rounded(p_value),
        p_adjusted=_rounded(min(p_value / share, 1.0)),
        detectable_drop=round(float(detectable), 6) if detectable < 1 else None,
        label_source=estimate.label_source,
        queries=estimate.queries,
        searches=estimate.searches,
        change_weighted=weighted[1],
        change_weighted_low=weighted[0],
        change_weighted_high=weighted[2],
    )


def _rounded(p: float) -> float:
    return float(f"{p:.4g}")


def narrowest(changes: Mapping[Cell, Change]) -> Cell | None:
    """The smallest cell that holds the drop while its neighbours do not; None if none is worse.

    A conflict is named for the widest cell that has it, and one in the whole comes before any drop.
    """
    worse = [cell for cell, change in changes.items() if change.verdict == "worse"]
    conflicts = [cell for cell, change in changes.items() if change.verdict == "conflicting"]
    if not worse or Cell() in conflicts:
        return min(conflicts, key=lambda c: (len(c.limits), -changes[c].searches), default=None)
    figures = {
        cell: Figure(each.change, max(each.standard_error or 0, 1e-4))
        for cell, each in changes.items()
        if each.change is not None
    }

    def strength(cell: Cell) -> tuple[int, float]:
        return len(cell.limits), -figures[cell].value / figures[cell].error

    def explains(cell: Cell) -> bool:
        is_down = cell in worse or (changes[cell].p_value or 1) < CLEAR
        if not is_down or any(_differ(cell, other) for other in worse):
            return False
        return all(_stands_out(cell, name, figures, cell in worse) for name in cell.limits)

    if found := [cell for cell in figures if cell.limits and explains(cell)]:
        return max(found, key=strength)
    return min(worse, key=lambda cell: (len(cell.limits), -strength(cell)[1]))


def _differ(cell: Cell, other: Cell) -> list[str]:
    """The columns in which the two cells have different values."""
    return [name for name, value in cell.limits.items() if other.limits.get(name, value) != value]


def _stands_out(cell: Cell, name: str, figures: Mapping[Cell, Figure], is_proven: bool) -> bool:
    """Whether the cell fell clearly, and several times, more than the other values of `name`.

    Until its own drop is proven, it may be luck, unless the others did not fall at all.
    """
    rest = [
        figure
        for other, figure in figures.items()
        if other.limits.keys() == cell.limits.keys() and _differ(cell, other) == [name]
    ]
    if not rest:
        return False
    precision = sum(error**-2 for _, error in rest)
    change, own = sum(value / error**2 for value, error in rest) / precision, figures[cell]
    if not is_proven and change * sqrt(precision) < -2:
        return False
    return change > own.value / 3 and change - own.value > 2.5 * hypot(precision**-0.5, own.error)
