"""CSV and TSV. The header tells the separator: it is the one under which our columns appear."""

import csv
from collections.abc import Iterable, Sequence
from contextlib import suppress
from operator import itemgetter
from typing import Any

import pyarrow as pa

from mapwatch.sources.qrels.headers import HEADER_WITHIN, Layout
from mapwatch.sources.qrels.options import Options
from mapwatch.sources.qrels.sheet import Sheet, Unreadable, new_allowance

_SEPARATORS = ",;\t|"
_MAX_COLUMNS = 16_384  # As in a spreadsheet.
_QUOTING = (
    "Put such a field in quotes and double the quotes inside it, or, if quotes are ordinary text "
    "in this file, set qrels.options.quote to ''."
)


def find_header(
    lines: Sequence[str], layout: Layout, options: Options
) -> tuple[int, str, list[str]]:
    """The likeliest header: its line's index, its separator and its names."""
    found = []
    for start in range(min(len(lines), HEADER_WITHIN)):
        for separator in options.sep or _SEPARATORS:
            with suppress(csv.Error):
                rows = _reader(lines[start : start + HEADER_WITHIN], separator, options)
                found.append((start, separator, next(rows)))
            if found and len(found[-1][2]) > _MAX_COLUMNS:
                problem = f"it has more than {_MAX_COLUMNS:,} fields. Take out unused columns."
                raise Unreadable(problem, f"line {start + 1}")
    if not found:
        raise Unreadable(f"its quotes do not pair up. {_QUOTING}", "line 1")
    return found[layout.likeliest(names for _, _, names in found)]


def read_delimited(lines: Sequence[str], layout: Layout, options: Options) -> Sheet:
    start, separator, header = find_header(lines, layout, options)
    picked = layout.pick(header, f"line {start + 1}")
    while not header[-1].strip() and len(header) > 1:
        header.pop()  # Stray separators after the header must not hide a field too many.
    width, take = len(header), itemgetter(*picked.values())
    new_allowance().check(width * len(lines))  # Short rows are padded to the header's width.
    reader, names = _reader(lines[start:], separator, options), take(header)
    rows, numbers, line = [], [], start
    try:
        for row in reader:
            first, line = line, start + reader.line_num
            if len(row) != width:
                row = _fit(row, width, separator, first + 1)
            if line > first + 1 and all(
                text.count(separator) == width - 1 for text in lines[first:line]
            ):
                problem = f"a quote opens here and runs on over whole rows, to line {line}."
                raise Unreadable(f"{problem} {_QUOTING}", f"line {first + 1}")
            if (cells := take(row)) != names:  # Files that were joined repeat the header.
                rows.append(cells)
                numbers.append(first + 1)
    except csv.Error:
        problem = "a field starts with a quote and does not end with one."
        raise Unreadable(f"{problem} {_QUOTING}", f"line {line + 1}") from None
    columns = {
        name: pa.array(list(map(itemgetter(at), rows)), pa.string())
        for at, name in enumerate(picked)
    }
    headers = {name: header[at] for name, at in picked.items()}
    return Sheet(columns, headers, "line", numbers, from_spreadsheet=True)


def _reader(lines: Iterable[str], separator: str, options: Options) -> Any:
    return csv.reader(
        lines,
        delimiter=separator,
        quotechar=options.quote or None,
        quoting=csv.QUOTE_MINIMAL if options.quote else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )


def _fit(row: list[str], width: int, separator: str, line: int) -> list[str]:
    """A row may stop early, as Quepid's do for a query with no ratings, or end in empty fields."""
    if any(cell.strip() for cell in row[width:]):
        raise Unreadable(
            f"it has {len(row)} fields and the header has {width}. Put quotes around a field "
            f"that holds {separator!r}.",
            f"line {line}",
        )
    marks = _SEPARATORS if len(row) == 1 else _SEPARATORS.replace(separator, "")
    for mark in marks if len(row) < width else ():
        if any(cell.count(mark) >= width - 1 for cell in row):
            raise Unreadable(
                "the whole row is in one field. Take away the quotes around it."
                if mark == separator
                else f"its fields are separated by {mark!r} and the header's by {separator!r}. "
                "Use one separator in a file.",
                f"line {line}",
            )
    return row + [""] * (width - len(row))
