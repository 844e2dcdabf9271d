"""Refuse grades that are off the configured scale, or that leave `min_grade` in doubt."""

from collections.abc import Collection, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mapwatch.arrays import Floats, values
from mapwatch.errors import ConfigError, InputError
from mapwatch.sources import grade_scale
from mapwatch.sources.grade_scale import Scale
from mapwatch.sources.qrels.sheet import Sheet, Unreadable


class ScaleGuard:
    """It sees the files under `path`, and holds each sheet that is handed back to their scale.

    `known` stands for those files where they are not read. `is_strict` is `mismatch`'s.
    """

    def __init__(
        self, scale: Scale, known: Collection[float] = (), *, is_strict: bool = False
    ) -> None:
        if conflict := scale.conflict():
            raise ConfigError(conflict)
        self._scale, self._known, self._is_strict = scale, known, is_strict
        self._seen: list[Floats] = []

    def check_file(self, sheet: Sheet, rows: Mapping[str, pa.Table], *, is_update: bool) -> None:
        """`rows` has a table for each of the sheet's columns of grades."""
        columns = {name: _grades(table) for name, table in rows.items()}
        for name, grades in columns.items():
            if self._scale.ends:
                _refuse_outside(sheet, name, grades, self._scale.ends)
            elif is_update:
                self._refuse_above(sheet, name, grades)
        grades = np.concatenate(list(columns.values()))
        grades = grades[~np.isnan(grades)]
        if not is_update:
            self._seen.append(grades)
        elif problem := grade_scale.mismatch(
            grades, self._scale, self._known, is_strict=self._is_strict
        ):
            raise Unreadable(problem)

    def check_whole(self, where: str, words: Mapping[str, float | None]) -> None:
        """After the last file under `path`: one file of several may hold just the good grades."""
        if not self._seen:
            return
        grades, scale = np.concatenate(self._seen), self._scale
        self._known = np.unique(grades).tolist()
        # A scale that is given, and is no conflict, leaves only fractions in doubt.
        if scale.is_min_grade_given or (scale.ends and grades.max(initial=0) > 1):
            return
        if reason := grade_scale.doubt(grades, words.values()):
            raise InputError(
                f"qrels: the grades in {where} {grade_scale.span(grades)}, and under the default "
                f"min_grade of 1, {reason}. Add the lowest relevant grade at the top level of the "
                f"configuration, such as `min_grade: {grade_scale.likely_min_grade(grades):g}`, "
                "or `min_grade: 1` if that is meant."
            )

    def _refuse_above(self, sheet: Sheet, column: str, grades: Floats) -> None:
        known, cut = self._known, self._scale.min_grade
        if (is_above := grades > grade_scale.highest_grade(cut, known)).any():
            sign = f"the other grades end at {max(known):g}" if known else f"min_grade is {cut:g}"
            sheet.refuse(
                is_above,
                column,
                f"seems to be on another scale: {sign}. Correct the sheet, or if the scale goes "
                f"this high, set min_grade and `grade_scale: [{min([0, *known]):g}, "
                f"{np.nanmax(grades):g}]`.",
            )


def _grades(rows: pa.Table) -> Floats:
    """NaN where a row holds no judgment, as a sheet's line of totals does not."""
    has_pair = pc.and_(*(pc.not_equal(rows[name], "") for name in ("query", "doc_id")))
    return np.where(values(has_pair), values(rows["grade"], np.nan), np.nan)


def _refuse_outside(sheet: Sheet, column: str, grades: Floats, ends: grade_scale.Ends) -> None:
    low, high = ends
    sheet.refuse(
        (grades < low) | (grades > high),
        column,
        f"is a grade outside grade_scale [{low:g}, {high:g}]. Correct it, or if it stands for "
        "unjudged, map it to null under qrels.grades.",
    )
