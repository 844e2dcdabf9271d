"""Limits on files that are read into one process. They count what a file unpacks to."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mapwatch.arrays import Bools, Column, whole
from mapwatch.errors import InputError
from mapwatch.sources.text import MAX_ID_LENGTH

MAX_LINE_LENGTH = 1_000_000
_CHUNK = 1 << 22
_TEXT = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())


class Refused(InputError):
    """A file that will not be read. The caller knows its name."""


class Stream(Protocol):
    def read(self, size: int, /) -> bytes: ...


@dataclass
class Allowance:
    """What one input may come to, over all of its files, and how much of that is spent."""

    max_bytes: int
    max_rows: int
    remedy: str
    size: int = 0
    rows: int = 0

    @property
    def bytes_left(self) -> int:
        return self.max_bytes - self.size

    def check(self, size: int = 0, rows: int = 0) -> None:
        """Refuse what would not fit, before it is made."""
        if size > self.bytes_left:
            limit = f"{self.max_bytes >> 20:,} MB when unpacked"
        elif rows > self.max_rows - self.rows:
            limit = f"{self.max_rows:,} lines or rows"
        else:
            return
        raise Refused(f"it goes past the limit of {limit}. {self.remedy}")

    def spend(self, size: int = 0, rows: int = 0) -> None:
        self.check(size, rows)
        self.size += size
        self.rows += rows

    def read(self, stream: Stream) -> bytes:
        """All of a stream, whatever size it claims to have."""
        chunks = []
        while chunk := stream.read(_CHUNK):
            self.spend(len(chunk))
            chunks.append(chunk)
        return b"".join(chunks)


def text_bytes(column: Column) -> int:
    """The size of a column's text, with a dictionary's entries counted at each use."""
    if isinstance(column, pa.ChunkedArray):
        return sum(map(text_bytes, column.chunks))
    kind = column.type
    if pa.types.is_struct(kind):
        return sum(map(text_bytes, column.flatten()))
    if pa.types.is_dictionary(kind) and kind.value_type in _TEXT:
        return pc.sum(pc.binary_length(column.dictionary).take(column.indices)).as_py() or 0
    if kind in _TEXT:
        return pc.sum(pc.binary_length(column)).as_py() or 0
    return 0 if pa.types.is_primitive(kind) else int(column.nbytes)


def longest(column: Column) -> int:
    """In bytes."""
    return pc.max(pc.binary_length(column)).as_py() or 0


def too_long(column: Column) -> Bools:
    """The values, none of them null, that have more than `MAX_ID_LENGTH` characters."""
    if longest(column) <= MAX_ID_LENGTH:  # Bytes are far quicker to count.
        return np.zeros(len(column), bool)
    return np.from_dlpack(whole(pc.utf8_length(column))) > MAX_ID_LENGTH
