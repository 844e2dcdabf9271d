"""Labels for training, and sheets for editors to grade."""

from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mapwatch.analysis.day import LISTS, Day
from mapwatch.analysis.scored import Scored
from mapwatch.arrays import Bools, Floats, Ints
from mapwatch.exports.text import write_sheet
from mapwatch.labels.queue import shortlist


def labels_of(day: Day, source: str) -> pa.Table:
    """The judged pairs, in order. `grade` is the editor's, or the gain of a click label."""
    day.require(source)
    scored = Scored(LISTS.empty_table(), day.judged(), day.settings, source)
    rows = scored.rows.drop_columns("grade").add_column(2, "grade", [scored.judgments.gain])
    return rows.filter(scored.judgments.is_judged)


def whole_grades(grade: Floats, is_relevant: Bools) -> Ints:
    """For tools that take integers and call 1 or more relevant, whatever `min_grade` is."""
    return np.where(is_relevant, np.rint(grade).clip(min=1), 0).astype(np.int64)


def write_table(labels: pa.Table, file: BinaryIO, *, as_parquet: bool) -> None:
    if as_parquet:
        pq.write_table(labels, file)
    else:
        write_sheet((labels.slice(at, 2**16) for at in range(0, len(labels) + 1, 2**16)), file)


def queue_of(day: Day) -> pa.Table:
    """The most urgent pairs first."""
    day.require()
    return shortlist([day.reader.table("judging_queue", day.on)])


def write_queue(queue: pa.Table, day: Day, file: BinaryIO) -> None:
    """A sheet that asks for a pair again is dated, so that its grades beat the earlier ones.

    A spreadsheet would rewrite a plain date in its own locale, but takes this form for text.
    """
    sheet = _to_judge(queue)
    if queue["grade"].null_count < len(queue):
        time = f"{day.run['finished_at']:%Y-%m-%dT%H:%M:%SZ}"
        sheet = sheet.append_column("queued_at", pa.repeat(time, len(sheet)))
    write_sheet([sheet], file)


def write_to_judge(pairs: pa.Table, file: BinaryIO) -> None:
    write_sheet([_to_judge(pairs)], file)


def _to_judge(pairs: pa.Table) -> pa.Table:
    """Grades are left blank, so that nothing sways the editor."""
    blank = pa.nulls(len(pairs), pa.string())
    return pairs.select(["query", "doc_id"]).append_column("grade", blank)
