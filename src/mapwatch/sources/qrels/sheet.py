"""What every format is read into: our columns as text, and where each row came from."""

import datetime as dt
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mapwatch.arrays import Bools, decode, distinct, values
from mapwatch.errors import InputError, quoted
from mapwatch.sources.allowance import Allowance, text_bytes, too_long
from mapwatch.sources.text import MAX_ID_LENGTH

MAX_ROWS = 10_000_000
# Half of what Spark lets a driver collect by default. More is likely a pattern that matches logs.
MAX_BYTES = 2**29


def new_allowance() -> Allowance:
    remedy = "All files of the qrels count toward it. Keep the grades of queries that are searched."
    return Allowance(MAX_BYTES, MAX_ROWS, remedy)


class Unreadable(InputError):
    """A fault in one file, at a place such as `line 3`. The caller knows the file's name."""

    def __init__(self, problem: str, place: str = "") -> None:
        super().__init__(f", {place}: {problem}" if place else f": {problem}")


@dataclass(frozen=True)
class Sheet:
    columns: Mapping[str, pa.Array]  # By our name. A missing value is empty text.
    headers: Mapping[str, str]  # The file's name for each.
    unit: str  # What `numbers` counts: line, row or judgment.
    numbers: Sequence[int]
    from_spreadsheet: bool = False

    def __len__(self) -> int:
        return len(self.numbers)

    def matches(self, name: str, pattern: str) -> Bools:
        return values(pc.match_substring_regex(self.columns[name], pattern))

    def refuse(self, faulty: Bools, name: str, problem: str) -> None:
        """Stop at the first faulty row, and show its value in the column."""
        if faulty.any():
            row, others = int(faulty.argmax()), int(faulty.sum()) - 1
            place = f"{self.unit} {self.numbers[row]}" + (f" and {others:,} more" if others else "")
            raise Unreadable(f"{quoted([self.columns[name][row].as_py()])} {problem}", place)

    def refuse_long_cells(self) -> None:
        for name, column in self.columns.items():
            problem = f"is longer than {MAX_ID_LENGTH:,} characters, the limit for {name}."
            self.refuse(too_long(column), name, f"{problem} Shorten it, or take out the row.")

    def convert(self, name: str, rule: Callable[[str], Any], kind: pa.DataType) -> pa.Array:
        """Apply a rule once for each distinct text. Its ValueError says what is wrong."""
        codes, texts = distinct(self.columns[name])
        converted = []
        for code, text in enumerate(texts.to_pylist()):
            try:
                converted.append(rule(text))
            except ValueError as error:
                self.refuse(codes == code, name, str(error))
        results = pa.array(converted, kind)
        if pa.types.is_string(kind):
            new_allowance().check(text_bytes(decode(codes, results)))
        return results.take(codes)


def from_cells(
    cells: Mapping[str, Sequence[Any]],
    headers: Mapping[str, str],
    unit: str,
    numbers: Sequence[int],
    *,
    from_spreadsheet: bool = False,
) -> Sheet:
    """From cells that each have a type of their own, as in a workbook or in JSON."""
    allowance = new_allowance()
    columns = {name: _column(column, allowance) for name, column in cells.items()}
    sheet = Sheet(columns, headers, unit, numbers, from_spreadsheet)
    for name, column in cells.items():
        faults: dict[type, str] = dict.fromkeys(
            (list, dict), f"is not one value. Name the right field for {name} under qrels.columns."
        )
        if name != "judged_at":
            faults |= dict.fromkeys(
                (dt.date, dt.datetime, dt.time, dt.timedelta),
                "is a date or time that a spreadsheet made of what was typed. Format the column "
                "as text and enter it again.",
            )
        for kind in faults.keys() & set(map(type, column)):
            sheet.refuse(np.array([type(cell) is kind for cell in column]), name, faults[kind])
    return sheet


def _column(cells: Sequence[Any], allowance: Allowance) -> pa.Array:
    """Many cells may share one text, as the ratings of a query do, until they are copied here."""
    texts = [cell if type(cell) is str else as_text(cell) for cell in cells]
    allowance.spend(sum(map(len, texts)))
    return pa.array(texts, pa.string())


def as_text(cell: Any) -> str:
    """A whole number becomes its digits, up to the 15 that a float is sure to keep."""
    if cell is None or cell != cell:
        return ""
    if isinstance(cell, float) and cell.is_integer():
        return f"{cell:.0f}" if abs(cell) < 1e15 else f"{cell:.14e}"
    return str(cell).lower() if isinstance(cell, bool) else str(cell)
