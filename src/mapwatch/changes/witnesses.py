"""Hear the witnesses: clicks, how satisfying the clicks were, and editors' grades.

Clicks see every query, and fall for looks. Satisfaction does not, but is too easily swayed to page
anyone alone. Grades are the truth about the few results that have one.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from scipy import special

from mapwatch.changes.cells import Cell
from mapwatch.changes.estimate import Estimates, Satisfaction, with_grades
from mapwatch.changes.verdicts import CLEAR, Change, Changes, Verdict, judge, shares_of_alarms

CLICKS_ALONE = "clicks alone"  # Before any other witness is heard.
_SECOND_OPINION = 0.05  # Its share of the false alarms.
_DOUBT = -2.0  # A witness this many standard errors below zero keeps a cell from being `better`.
_FAINT = 1.0  # Satisfaction is blind to some drops, such as shorter lists. It then promises less.
_SIGNS = {"better": 1, "worse": -1}
_OPPOSITE: dict[Verdict, Verdict] = {"worse": "better", "better": "worse"}


@dataclass(frozen=True)
class Testimony:
    estimates: Mapping[str, Estimates]  # Under `clicks` and `editorial`, where they have any.
    satisfaction: Mapping[Cell, Satisfaction]
    has_weak_clicks: bool = False

    def verdicts(self, false_alarms: float, min_effect: float) -> dict[str, Changes]:
        """By label source, and `CLICKS_ALONE`. Each has the whole, at least."""
        clicks, grades = (self.estimates.get(name, {}) for name in ("clicks", "editorial"))
        second = false_alarms * _SECOND_OPINION if clicks and grades else 0.0
        first = false_alarms - second
        is_weak = self.has_weak_clicks or not clicks
        alone = judge(clicks, (second or first) if is_weak else first, min_effect)
        by_grades = judge(grades, first if is_weak else (second or first), min_effect)
        by_clicks = _in_step(self._checked(alone, false_alarms), alone[Cell()])
        if is_weak:  # Then they are heard only where the grades have no verdict.
            merged = by_grades | {
                cell: change
                for cell, change in by_clicks.items()
                if change.verdict == "worse"
                and by_grades.get(cell, Change()).verdict == "too_little_data"
            }
        else:
            both = {c: with_grades(e, grades[c]) if c in grades else e for c, e in clicks.items()}
            merged = self._checked(judge(both, first, min_effect), false_alarms)
            for cell in merged.keys() & by_grades.keys():
                seen = self.satisfaction.get(cell, Satisfaction()).seen
                merged[cell] = _with_editors(merged[cell], alone[cell], by_grades[cell], seen)
        said = {"editorial": by_grades, "clicks": by_clicks, CLICKS_ALONE: alone}
        return {"merged": _in_step(merged, alone[Cell()]), **said}

    def _checked(self, changes: Changes, false_alarms: float) -> Changes:
        """A move in clicks that satisfaction contradicts is of no known size or sign."""
        checked = dict(changes)
        for cell, share in shares_of_alarms(self.estimates.get("clicks", {})).items():
            change, heard = changes[cell], self.satisfaction.get(cell, Satisfaction())
            seen, promised = (_SIGNS.get(change.verdict, 0) * z for z in heard)
            clear, promised = special.ndtri(false_alarms * share), max(promised, _FAINT)
            if seen < clear or (change.verdict == "better" and seen < min(0, clear + promised / 2)):
                checked[cell] = _conflict(change)
            elif (
                promised > _FAINT and change.verdict == "worse" and seen < min(0, promised + _DOUBT)
            ):
                checked[cell] = replace(change, verdict="conflicting").reaching(0.0)
            elif change.verdict == "better" and seen < _least_for_a_gain(promised):
                checked[cell] = _withheld(change)
        return checked


def _least_for_a_gain(promised: float) -> float:
    """Satisfaction must not fall far short of its promise, nor fall at all where it should rise."""
    return min(max(promised + _DOUBT, 0 if promised > _FAINT else _FAINT + _DOUBT), -_DOUBT)


def _with_editors(merged: Change, clicks: Change, grades: Change, satisfaction: float) -> Change:
    if _OPPOSITE.get(grades.verdict) == clicks.verdict:
        return replace(grades, verdict="conflicting").reaching(
            clicks.change_low, clicks.change_high
        )
    if grades.verdict == "worse" and merged.verdict not in ("worse", "conflicting"):
        return grades
    is_unseen = grades.verdict == "better" and (grades.change_low or 0) > (merged.change_high or 0)
    if is_unseen and merged.verdict in ("same", "too_little_data") and satisfaction > -_DOUBT:
        return _withheld(grades).reaching(merged.change_low)  # As when clickbait is toned down.
    has_fallen = (grades.change or 0) < 0 and (grades.p_value or 1) < 2 * special.ndtr(_DOUBT)
    return _withheld(merged) if merged.verdict == "better" and has_fallen else merged


def is_doubted(said: Mapping[str, Changes], cell: Cell) -> bool:
    """Whether another witness took back what the clicks said of the cell, or of the whole."""
    return any(
        _is_overruled(*(said[name].get(each, Change()) for name in (CLICKS_ALONE, "merged")))
        for each in (cell, Cell())
    )


def _is_overruled(clicks: Change, heard: Change) -> bool:
    is_withheld = (clicks.verdict, heard.verdict) == ("better", "too_little_data")
    return heard.verdict == "conflicting" or (is_withheld and (heard.p_value or 1) < CLEAR)


def _in_step(changes: Changes, clicks: Change) -> Changes:
    """While the clicks are overruled on the whole, no gain in a part of it is believed."""
    if not _is_overruled(clicks, whole := changes[Cell()]):
        return changes
    doubt = _conflict if whole.verdict == "conflicting" else _withheld
    return changes | {
        cell: doubt(change)
        for cell, change in changes.items()
        if change.verdict in ("better", "too_little_data") and (change.change or 0) > 0
    }


def _conflict(change: Change) -> Change:
    counts = {name: getattr(change, name) for name in ("label_source", "queries", "searches")}
    return Change("conflicting", **counts)


def _withheld(change: Change) -> Change:
    return replace(change, verdict="too_little_data").reaching(0.0)
