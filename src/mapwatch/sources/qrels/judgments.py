"""From the files of a qrels source to its grades, with no JVM."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Protocol
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc

from mapwatch.config.sources import Qrels
from mapwatch.errors import InputError
from mapwatch.sources.allowance import Allowance, text_bytes
from mapwatch.sources.qrels import cells
from mapwatch.sources.qrels.formats import File, naming
from mapwatch.sources.qrels.headers import Layout, judgment_layout, loose
from mapwatch.sources.qrels.options import Options
from mapwatch.sources.qrels.scale import ScaleGuard
from mapwatch.sources.qrels.settle import settle_grades
from mapwatch.sources.qrels.sheet import Sheet, new_allowance
from mapwatch.sources.qrels.topics import query_texts, read_topics
from mapwatch.sources.spreadsheet import unprotect
from mapwatch.sources.text import UNDECODABLE

_SPREADSHEET_ERROR = r"^#(NAME\?|REF!|VALUE!|DIV/0!|NUM!|NULL!|N/A)$"
_ROUNDED = r"^\d([.,]\d+)?[eE]\+\d\d$"


class Part(Protocol):
    """A `File`, or a table that Spark reads."""

    @property
    def name(self) -> str: ...

    def sheet(
        self, layout: Layout, options: Options, allowance: Allowance, kind: str | None = None
    ) -> Sheet | None: ...


def parse_qrels(
    source: Qrels,
    parts: Sequence[Part],
    *,
    updates: Sequence[Part] = (),
    topics: Sequence[File] = (),
    timezone: str = "UTC",
    guard: ScaleGuard | None = None,
) -> tuple[pa.Table, Counter[str]]:
    """One grade for each pair, and the counts of rows used and set aside.

    Each of `updates` replaces the grades before it. Raises `InputError` at the first faulty cell.
    """
    layout, options = judgment_layout(source), Options.of(source)
    # Topics and raters make more of a file than it holds, so what is kept has its own count.
    unpacked, kept = new_allowance(), new_allowance()
    texts = read_topics(topics, options, unpacked) if topics else None
    seen: set[tuple[str, str]] = set()

    def read(part: Part, update: int) -> list[pa.Table]:
        with naming(part.name):
            sheet = part.sheet(layout, options, unpacked, None if update else source.format)
            if sheet is None:
                return []
            seen.update((name, loose(header)) for name, header in sheet.headers.items())
            sheet.refuse_long_cells()
            sheet = _with_clean_keys(sheet)
            if texts is not None:
                queries = query_texts(sheet, texts, is_update=update > 0)
                sheet = replace(sheet, columns={**sheet.columns, "query": queries})
            rows = dict(_rows(sheet, source.grades, options, ZoneInfo(timezone), update))
            for table in rows.values():
                kept.spend(sum(map(text_bytes, table.columns)), len(table))
            if guard:
                guard.check_file(sheet, rows, is_update=update > 0)
            return list(rows.values())

    tables = [table for part in parts for table in read(part, 0)]
    if guard and parts:
        others = f" and {len(parts) - 1:,} more" if len(parts) > 1 else ""
        guard.check_whole(parts[0].name + others, source.grades)
    tables += [table for update, part in enumerate(updates, 1) for table in read(part, update)]
    if not seen:
        remedy = " Check qrels.path." if parts else ""
        raise InputError(f"qrels: {(parts or updates)[0].name} is empty.{remedy}")
    # Files may differ, so each falls back on the usual names. That must not hide a misspelling.
    for name, theirs in layout.named.items():
        if (name, loose(theirs)) not in seen:
            setting = "raters" if name.startswith("grade:") else f"columns.{name}"
            raise InputError(f"qrels: no file has the column {theirs!r}. Check qrels.{setting}.")
    return settle_grades(pa.concat_tables(tables, promote_options="default"))


def _with_clean_keys(sheet: Sheet) -> Sheet:
    """Trim queries and ids, and refuse those that were damaged before they reached us."""
    keys = {name: pc.utf8_trim_whitespace(sheet.columns[name]) for name in ("query", "doc_id")}
    sheet = replace(sheet, columns={**sheet.columns, **keys})
    for name in keys:
        sheet.refuse(
            sheet.matches(name, UNDECODABLE),
            name,
            "lost a character when it was opened in the wrong encoding. Export it again as UTF-8.",
        )
        sheet.refuse(
            sheet.matches(name, _ROUNDED),
            name,
            "is a long number that has lost digits. Keep the column as text and export it again.",
        )
        if sheet.from_spreadsheet:
            sheet.refuse(
                sheet.matches(name, _SPREADSHEET_ERROR),
                name,
                "is a spreadsheet's error. Enter the text again, with an apostrophe before it.",
            )
            keys[name] = unprotect(keys[name])
    return replace(sheet, columns={**sheet.columns, **keys})


def _rows(
    sheet: Sheet, grades: Mapping[str, float | None], options: Options, zone: ZoneInfo, update: int
) -> Iterator[tuple[str, pa.Table]]:
    """A table for each column of grades."""
    columns = {name: sheet.columns[name] for name in ("query", "doc_id")}
    columns["update"] = pa.repeat(update, len(sheet))
    if "judged_at" in sheet.columns:
        read_time = partial(cells.read_time, zone=zone, pattern=options.date_format)
        columns["judged_at"] = sheet.convert("judged_at", read_time, pa.int64())
    for name, header in sheet.headers.items():
        if name.startswith("grade"):
            words = {
                **(cells.ESCI_GRADES if loose(header) == "escilabel" else {}),
                **{cells.plain(word): grade for word, grade in grades.items()},
            }
            read_grade = partial(
                cells.read_grade,
                words=words,
                decimal=options.decimal,
                has_commas=bool(sheet.matches(name, ",|\uff0c").any()),
            )
            column = sheet.convert(name, read_grade, pa.float64())
            yield name, pa.table({**columns, "grade": column})
