"""Whether grades are on the scale that `min_grade` takes them to be on.

Nothing in a file says where its scale ends, so these rules go by the scales that teams use: from 0
up to 1, 2, 3 or 4; from 1 up to 5; up to 10 or 100; and fractions.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from mapwatch.arrays import Floats

if TYPE_CHECKING:
    from mapwatch.config import Config

Ends = tuple[float, float]

# On a scale from 0 that ends by this grade, 1 is the least relevant grade by convention.
_USUAL_TOP = 4
_WIDER_TOPS = (5, 10, 100)
# Gains that stand for a few grades from 0: ESCI's, the same in per cent, and 2^grade - 1.
_GAINS = ({0, 0.01, 0.1, 1}, {0, 1, 10, 100}, {0, 1, 3, 7, 15})
# Zeros that are rarer than this may be slips on a scale from 1.
_STRAY_SHARE = 0.05
# A sheet of fewer grades may well have nothing relevant, or nothing else.
_SMALL_SHEET = 20
_ADD_ONE = "If they are on it, add a row that grades {} document."


@dataclass(frozen=True)
class Scale:
    """The settings `min_grade` and `grade_scale`, and whether the user gave the first."""

    min_grade: float = 1
    ends: Ends | None = None
    is_min_grade_given: bool = False

    @classmethod
    def of(cls, config: Config) -> Self:
        return cls(config.min_grade, config.grade_scale, "min_grade" in config.model_fields_set)

    def conflict(self) -> str | None:
        """What is wrong with the settings, whatever the grades."""
        if self.ends is None:
            return None
        low, high = self.ends
        remedy = f"such as `min_grade: {_middle(low, high):g}`."
        if not self.is_min_grade_given and not (low <= 0 and 1 <= high <= _USUAL_TOP):
            return (
                f"grade_scale is [{low:g}, {high:g}], and nothing says which of its grades are "
                f"relevant. Add the lowest relevant one, {remedy}"
            )
        if not low <= self.min_grade <= high:
            return (
                f"min_grade is {self.min_grade:g}, outside grade_scale [{low:g}, {high:g}]. Give "
                f"a grade of the scale, {remedy}"
            )
        return None


UNSET = Scale()


def doubt(grades: Floats, named: Collection[float | None] = ()) -> str | None:
    """Why 1 may not be the lowest relevant grade. `named` are the grades that have words."""
    levels, counts = np.unique(grades, return_counts=True)
    if not len(levels) or (top := levels[-1]) <= 0:
        return None
    positive = levels[levels > 0]
    is_gains = len(positive) <= _USUAL_TOP and any({*positive} <= gains for gains in _GAINS)
    if top <= 1:
        if is_gains or (top == 1 and not ((levels > 0.5) & (levels < 1)).any()):
            return None
        return "none reaches 1" if top < 1 else "only a perfect 1 counts as relevant"
    if len(positive) == 1 or top <= 2:  # A list of relevant pairs needs no grade for the rest.
        return None
    # So few on a scale from 0 may well have no 0.
    if top <= 3 and len(grades) < _SMALL_SHEET and not named:
        return None
    # A negative grade is often a mark for "cannot tell", so it shows no more than a stray zero.
    if 0 not in named and counts[(levels >= 0) & (levels < 1)].sum() < _STRAY_SHARE * len(grades):
        return f"{counts[levels >= 1].sum():,} of {len(grades):,} count as relevant"
    if top > _USUAL_TOP and not is_gains:
        return f"even 1 out of {top:g} counts as relevant"
    return None


def span(grades: Floats) -> str:
    low, high = grades.min(), grades.max()
    return f"are all {low:g}" if low == high else f"run from {low:g} to {high:g}"


def likely_min_grade(grades: Floats) -> float:
    """An example for a message, which the user is to confirm."""
    top = float(grades.max())
    return 0.5 if 0.5 <= top <= 1 else _middle(0, top)


def highest_grade(min_grade: float, known: Collection[float]) -> float:
    """Where the scale of the `known` grades ends at the latest: a few may not reach its end."""
    is_from_zero = min_grade <= 1 or min(known, default=1) < 1
    tops = (_USUAL_TOP, *_WIDER_TOPS) if is_from_zero else _WIDER_TOPS
    return next((top for top in tops if max([min_grade, *known]) <= top), math.inf)


def mismatch(
    sheet: Floats, scale: Scale, known: Collection[float], *, is_strict: bool = False
) -> str | None:
    """Why a filled-in sheet seems to be on another scale than `known`, the other grades in use.

    With `is_strict`, even a few grades must come near to being relevant.
    """
    if not len(sheet) or (top := float(sheet.max())) <= 0:  # 0 is not relevant on any scale.
        return None
    low, cut, is_small = float(sheet.min()), scale.min_grade, len(sheet) < _SMALL_SHEET
    first, last = scale.ends or (min(known, default=0), max(known, default=cut))
    lead = f"its grades {span(sheet)}"
    again = "Grade it on the scale of the other qrels."
    if low < 1 and first == 1 and cut > 1 and last > max(top, _USUAL_TOP):
        return (
            f"{lead}, and the other qrels' from 1 to {last:g}. Grade it on their scale, or if "
            f"that starts lower, set it, as in `grade_scale: [{low:g}, {last:g}]`."
        )
    if top < cut:
        is_fractions = (sheet % 1).any() and top <= 1 and not any(grade % 1 for grade in known)
        is_far = is_fractions or (first < top and 1 <= top < cut / 2)
        if not is_small or (is_far and (is_strict or len(sheet) >= _SMALL_SHEET // 2)):
            return (
                f"{lead}, so under min_grade {cut:g} nothing in it could be relevant. {again} "
                + _ADD_ONE.format("a relevant")
            )
    # Where the other qrels have several grades and all are relevant, the user has said so.
    is_from_one = low == 1 >= cut and top > 2 and (first < cut or last <= 2)
    if is_from_one and (not is_small or top > max(last, 3)):
        return (
            f"{lead}, so under min_grade {cut:g} everything in it would be relevant. {again} "
            + _ADD_ONE.format("an irrelevant")
        )
    return None


def _middle(low: float, high: float) -> float:
    middle = (low + high) / 2
    return math.ceil(middle) if high > 1 else middle
