"""Unpack and decode one file, and hand it to the reader of its format."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import PurePosixPath
from urllib.parse import unquote

import pyarrow as pa

from mapwatch.errors import InputError
from mapwatch.sources.allowance import MAX_LINE_LENGTH, Allowance, Refused
from mapwatch.sources.qrels import trec
from mapwatch.sources.qrels.archive import measure_workbook
from mapwatch.sources.qrels.delimited import find_header, read_delimited
from mapwatch.sources.qrels.headers import TOPIC_LAYOUT, Layout
from mapwatch.sources.qrels.options import Options
from mapwatch.sources.qrels.records import read_records
from mapwatch.sources.qrels.sheet import Sheet, Unreadable
from mapwatch.sources.qrels.typed import read_parquet
from mapwatch.sources.qrels.workbook import read_workbook

_CODECS = {".gz": "gzip", ".gzip": "gzip", ".bz2": "bz2", ".zst": "zstd"}
# A name that is not here, such as qrels.txt, qrels.test or train.tsv, may be TREC or delimited.
_FORMATS = {
    ".csv": "csv",
    ".xlsx": "xlsx",
    ".xlsm": "xlsx",
    ".xls": "xlsx",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".json": "json",
    ".jsonl": "json",
    ".ndjson": "json",
}


@dataclass(frozen=True)
class File:
    name: str
    data: bytes

    def sheet(
        self, layout: Layout, options: Options, allowance: Allowance, kind: str | None = None
    ) -> Sheet | None:
        """None for a file with nothing in it, such as Spark leaves among its parts."""
        path, data = PurePosixPath(self.name), self.data
        if codec := _CODECS.get(path.suffix.lower()):
            path, data = path.with_suffix(""), _unpack(data, codec, allowance)
        kind = kind or _FORMATS.get(path.suffix.lower())
        if kind == "xlsx":
            measure_workbook(data, allowance)
            return read_workbook(data, layout, options)
        if kind == "parquet":
            parts = (part.partition("=") for part in path.parent.parts if "=" in part)
            folders = {name: unquote(value) for name, _, value in parts}
            return read_parquet(data, folders, layout, allowance)

        allowance.spend(0 if codec else len(data))
        if kind != "json":
            _measure_lines(data, allowance)
        text = _decode(data, options.encoding)
        if not text or text.isspace():
            return None
        if kind == "json":
            return read_records(text, layout, allowance)
        lines = io.StringIO(text, newline="").readlines()
        if layout is TOPIC_LAYOUT:
            if kind is None and not layout.fits(find_header(lines, layout, options)[2]):
                return trec.read_trec_topics(lines)
        elif kind == "trec" or (kind is None and trec.looks_like_qrels(lines)):
            return trec.read_trec_qrels(lines)
        return read_delimited(lines, layout, options)


@contextmanager
def naming(where: str) -> Iterator[None]:
    """Put a file's name to the faults found in it."""
    try:
        yield
    except Unreadable as error:
        raise InputError(f"qrels: {where}{error}") from None
    except Refused as error:
        raise InputError(f"qrels: {where}: {error}") from None
    except UnicodeEncodeError:  # JSON can spell half a surrogate pair.
        raise InputError(f"qrels: {where}: it holds half of a character. Repair it.") from None


def _unpack(data: bytes, codec: str, allowance: Allowance) -> bytes:
    try:
        return allowance.read(pa.CompressedInputStream(pa.BufferReader(data), codec))
    except OSError as error:
        raise Unreadable(f"it does not unpack as {codec} ({error}). Replace it.") from None


def _measure_lines(data: bytes, allowance: Allowance) -> None:
    """Before the text is split, which takes many times its size if its lines are short."""

    def breaks_before(end: int) -> int:
        return max(data.count(mark, 0, end) for mark in b"\n\r")

    allowance.spend(rows=max(breaks_before(len(data)) - 1, 0))  # The header is no row.
    start = 0
    while (end := start + MAX_LINE_LENGTH + 1) <= len(data):
        last = max(data.rfind(mark, start, end) for mark in b"\n\r")
        if last < 0:
            raise Unreadable(
                f"it is longer than {MAX_LINE_LENGTH:,} bytes. Put each judgment on its own line.",
                f"line {breaks_before(start) + 1}",
            )
        start = last + 1


def _decode(data: bytes, encoding: str) -> str:
    def refusal(before: str, problem: str) -> Unreadable:
        line = len(re.findall(r"\r\n?|\n", before)) + 1
        return Unreadable(
            f"{problem}. Save it as UTF-8, or set qrels.options.encoding to its encoding, such as "
            "windows-1252 or utf-16.",
            f"line {line}",
        )

    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        before = data[: error.start].decode(encoding, "replace")
        raise refusal(before, f"it is not {encoding.upper()} text") from None
    if "\0" in text:
        raise refusal(text.partition("\0")[0], "it holds a NUL, as UTF-16 and binary files do")
    return text.removeprefix("\ufeff")
