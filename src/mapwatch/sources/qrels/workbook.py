"""Excel workbooks."""

import io
from typing import Any

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetVisibleEnum,
)

from mapwatch.errors import quoted, suggestion
from mapwatch.sources.qrels.archive import refuse_sprawl
from mapwatch.sources.qrels.headers import HEADER_WITHIN, Layout
from mapwatch.sources.qrels.options import Options
from mapwatch.sources.qrels.sheet import Sheet, Unreadable, as_text, from_cells


def read_workbook(data: bytes, layout: Layout, options: Options) -> Sheet:
    """The one sheet that has our columns."""
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        if options.sheet and options.sheet not in book.sheet_names:
            hint = suggestion(options.sheet, book.sheet_names)
            raise Unreadable(f"it has no sheet {options.sheet!r} (qrels.options.sheet). {hint}")
        visible = [m.name for m in book.sheets_metadata if m.visible == SheetVisibleEnum.Visible]
        names = [options.sheet] if options.sheet else visible
        tabs: list[CalamineSheet] = []
        for name in names:
            tabs.append(book.get_sheet_by_name(name, load_merged_cells=True))
            refuse_sprawl(sum((tab.end[0] + 1) * (tab.end[1] + 1) for tab in tabs if tab.end))
    except CalamineError as error:
        raise Unreadable(f"it does not open as a workbook ({error}). Save it again.") from None

    tops = [
        (tab, number, list(map(as_text, row)))
        for tab in tabs
        for number, row in enumerate(tab.to_python(False, HEADER_WITHIN), 1)
    ]
    if not tops:
        raise Unreadable("it is empty.")
    fitting = dict.fromkeys(tab.name for tab, _, row in tops if layout.fits(row))
    if len(fitting) > 1:
        raise Unreadable(
            f"the sheets {quoted(fitting)} all hold judgments. Name one in qrels.options.sheet."
        )
    tab, start, header = tops[layout.likeliest(row for _, _, row in tops)]
    unit = f"sheet {tab.name!r}, row"
    picked = layout.pick(header, f"{unit} {start}")
    rows = _rows(tab)[start:]
    cells = {
        name: [row[at].value if type(row[at]) is CellError else row[at] for row in rows]
        for name, at in picked.items()
    }
    headers = {name: header[at] for name, at in picked.items()}
    numbers = range(start + 1, start + 1 + len(rows))
    return from_cells(cells, headers, unit, numbers, from_spreadsheet=True)


def _rows(tab: CalamineSheet) -> list[list[Any]]:
    """A cell merged over several rows, such as a query over its results, belongs to each."""
    rows: list[list[Any]] = tab.to_python(skip_empty_area=False, preserve_errors=True)
    for (top, left), (bottom, _) in tab.merged_cell_ranges:
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows
