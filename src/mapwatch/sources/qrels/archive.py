"""Measure a workbook before it is opened. Its reader cannot be stopped, and aborts the process
when memory runs out.
"""

import io
import re
import sys
import zipfile
import zlib
from collections import Counter

from mapwatch.sources.allowance import Allowance
from mapwatch.sources.qrels.sheet import Unreadable

# The reader holds every cell up to the last row and column that have a value, at 32 bytes each.
MAX_CELLS = 30_000_000
_ROW = re.compile(rb'row r="(\d{1,10})"[^<>]*(?<!/)>')
_PAST_Z = re.compile(rb'r="([A-Z]{2,3})\d+"[^<>]*(?<!/)>')
_SHARED_TEXT = re.compile(rb"</(?:\w+:)?si>")
_SHARED_USE = re.compile(rb't="s"[^<>]*>\s*<(?:\w+:)?v>(\d{1,10})')


def measure_workbook(data: bytes, allowance: Allowance) -> None:
    if not zipfile.is_zipfile(io.BytesIO(data)):  # The old .xls is not compressed.
        allowance.spend(len(data))
        return
    parts = _unzip(data, allowance)
    shared = b"".join(xml for name, xml in parts if name.lower().endswith("sharedstrings.xml"))
    lengths = list(map(len, _SHARED_TEXT.split(shared)))
    sheets = [xml for _, xml in parts if b"sheetData" in xml]
    # The file has a text once, and the reader copies it into each cell that uses it.
    if max(lengths) * sum(xml.count(b't="s"') for xml in sheets) > allowance.max_bytes:
        uses = Counter(int(use[1]) for xml in sheets for use in _SHARED_USE.finditer(xml))
        copied = sum(length * uses[at] for at, length in enumerate(lengths))
        allowance.check(copied - sum(map(len, sheets)))
    refuse_sprawl(sum(map(_wide_area, sheets)))


def refuse_sprawl(cells: int) -> None:
    if cells > MAX_CELLS:
        raise Unreadable(
            f"its sheets span more than {MAX_CELLS:,} cells, empty ones included. Delete what "
            "stands far from the table, or save the table as CSV."
        )


def _unzip(data: bytes, allowance: Allowance) -> list[tuple[str, bytes]]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            allowance.check(sum(member.file_size for member in archive.infolist()))
            for member in archive.infolist():
                member.file_size = sys.maxsize  # The reader goes past the stated size, so we do.
            return [(m.filename, allowance.read(archive.open(m))) for m in archive.infolist()]
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError) as error:
        raise Unreadable(f"it does not open as a workbook ({error}). Save it again.") from None


def _wide_area(xml: bytes) -> int:
    """The cells that a sheet spans, if it goes past column Z. A narrower one always fits."""
    names = {cell[1] for cell in _PAST_Z.finditer(xml)}
    if not names:
        return 0
    columns = (sum((c - ord("@")) * 26**at for at, c in enumerate(name[::-1])) for name in names)
    return int(max(columns)) * max((int(row[1]) for row in _ROW.finditer(xml)), default=1)
