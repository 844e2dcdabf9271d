"""Write qrels in memory, in each format, and read them without a JVM."""

import gzip
import io

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from mapwatch.config.sources import Qrels
from mapwatch.errors import MapwatchError
from mapwatch.sources.qrels import File, parse_qrels


def _files(files):
    files = files if isinstance(files, dict) else {"qrels.csv": files}
    return [File(k, v if isinstance(v, bytes) else v.encode()) for k, v in files.items()]


def parse(files, *, updates=None, topics=None, timezone="UTC", guard=None, **settings):
    """`files` is `{name: content}`, or the content of one CSV file."""
    extras = {"updates": _files(updates or {}), "topics": _files(topics or {}), "guard": guard}
    return parse_qrels(Qrels(path="qrels", **settings), _files(files), timezone=timezone, **extras)


def as_dict(grades):
    return {(row["query"], row["doc_id"]): row["grade"] for row in grades.to_pylist()}


def read(files, **settings):
    return as_dict(parse(files, **settings)[0])


def refusal(files, **settings):
    with pytest.raises(MapwatchError) as caught:
        parse(files, **settings)
    assert caught.value.exit_code == 2
    return str(caught.value)


def xlsx(sheets, edit=lambda sheet: None):
    """From rows, or `{sheet name: rows}`. `edit` may add to each sheet."""
    file = io.BytesIO()
    settings = {"in_memory": True, "strings_to_formulas": False, "default_date_format": "d-mmm"}
    with xlsxwriter.Workbook(file, settings) as book:
        for name, rows in (sheets if isinstance(sheets, dict) else {"Grades": sheets}).items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
            edit(sheet)
    return file.getvalue()


def parquet(columns, **settings):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file, **settings)
    return file.getvalue()


def bomb(unit, megabytes, pack=gzip.compress):
    """A small file that unpacks to `unit` over and over. Packed streams may be joined."""
    return pack(unit * (2**20 // len(unit))) * megabytes


def repeated(text, rows):
    """A column that stores its one value once."""
    return pa.DictionaryArray.from_arrays(pa.repeat(pa.scalar(0, pa.int8()), rows), [text])
