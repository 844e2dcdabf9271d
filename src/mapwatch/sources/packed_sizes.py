"""Measure what packed log files hold, before Spark's readers take it into memory."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mapwatch.arrays import values
from mapwatch.errors import InputError

MAX_ROW_BYTES = 2**23
MOST_TO_DECODE = 2**22  # The bytes of Parquet whose values are read, and not only their footers.
CODECS = {
    ".gz": "gzip",
    ".gzip": "gzip",
    ".deflate": "gzip",
    ".bz2": "bz2",
    ".zst": "zstd",
    ".zstd": "zstd",
}
# Files are allowed as much as if together they were at least this large.
_LEAST_PACKED = 2**19
_BLOCK = 2**18
# What a row of ordinary length may hold for nothing, where repeated rows do no harm.
_ORDINARY_LINE = 1024
_ORDINARY_ROW = 1024


class Unpacked(NamedTuple):
    load: int  # The bytes that are held against the ratio.
    longest: int  # The longest line or value.
    size: int = 0  # The bytes of text.


def allowance(packed: int, ratio: int) -> int:
    return ratio * max(packed, _LEAST_PACKED)


def measure_text(
    file: str | pa.Buffer, codec: str, most: int, *, has_lines: bool, may_repeat: bool
) -> Unpacked:
    """Stops once a limit is passed. With `may_repeat`, short lines count for little."""
    load = longest = size = line = 0
    # Spark names the cause of a damaged file.
    with suppress(OSError, pa.ArrowException), pa.input_stream(file, codec) as stream:
        while load <= most and longest <= MAX_ROW_BYTES and (block := stream.read(_BLOCK)):
            size += len(block)
            lines = int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
            if may_repeat:
                load += max(len(block) - _ORDINARY_LINE * lines, lines)
            else:
                load += max(len(block), 16 * lines)
            if has_lines:
                longest = max(longest, line + (block.find(b"\n") if lines else len(block)))
                line = len(block) - 1 - block.rfind(b"\n") if lines else line + len(block)
    return Unpacked(load, longest, size)


def measure_parquet(
    file: str | pa.Buffer,
    columns: Collection[tuple[str, ...]] | None,
    most: int,
    *,
    reads_values: bool,
    may_repeat: bool,
) -> Unpacked:
    """Of the columns at some paths, or of all.

    The footer tells the pages' size and the number of values, but not how often a long text is
    repeated: that takes `reads_values`.
    """
    load = longest = 0
    with suppress(OSError, pa.ArrowException), pa.input_stream(file, None) as stream:
        footer = pq.read_metadata(stream)
        leaves = [footer.schema.column(place) for place in range(footer.num_columns)]
        wanted = {
            place: leaf
            for place, leaf in enumerate(leaves)
            if columns is None or any(_lies_at(path, leaf.path) for path in columns)
        }
        texts = [leaf.path for leaf in wanted.values() if leaf.physical_type == "BYTE_ARRAY"]
        reader = pq.ParquetFile(stream, metadata=footer, read_dictionary=texts)
        for index in range(footer.num_row_groups):
            group = footer.row_group(index)
            chunks = [group.column(place) for place in wanted]
            free = _ORDINARY_ROW * group.num_rows
            count = sum(chunk.num_values for chunk in chunks)
            load += count * (1 if may_repeat else 4)
            longest = max(longest, count // max(group.num_rows, 1))  # A list's items, a byte each.
            pages = sum(chunk.total_uncompressed_size for chunk in chunks)
            paged = max(pages - free // 4, 0)
            load += paged
            if reads_values and load <= most:
                size = 0
                for path in texts:
                    (column,) = reader.read_row_group(index, [path], use_threads=False).columns
                    for lengths in map(_lengths, column.chunks):
                        size += int(lengths.sum())
                        longest = max(longest, int(lengths.max(initial=0)))
                load += max(size - free - paged, 0)
            if load > most:
                break
    return Unpacked(load, longest)


def _lies_at(path: tuple[str, ...], leaf: str) -> bool:
    """Parquet puts names of its own, such as `list.element`, between those of a path."""
    wanted, parts = ".".join(path).split("."), leaf.split(".")
    below = iter(parts)
    return parts[0] == wanted[0] and all(name in below for name in wanted)


def _lengths(array: pa.Array) -> np.typing.NDArray[np.int64]:
    """Of the texts in a column, however deeply they are nested."""
    while pa.types.is_nested(array.type):
        array = array.field(0) if pa.types.is_struct(array.type) else array.values
    if not pa.types.is_dictionary(array.type):  # A decimal.
        return np.zeros(0, np.int64)
    return values(pc.binary_length(array.dictionary).take(array.indices), null=0).astype(np.int64)


def require_within_limits(found: Mapping[str, Unpacked], most: int, setting: str) -> None:
    for name, file in found.items():
        if file.longest > MAX_ROW_BYTES:
            raise InputError(too_long(name))
    if sum(file.load for file in found.values()) > most:
        worst = max(found, key=lambda name: found[name].load)
        raise InputError(
            f"{worst} and any files beside it unpack to over {most >> 20:,} MB, which is unusual "
            f"for logs of that size. If they are sound, raise {setting}; if not, remove them."
        )


def too_long(name: str) -> str:
    return f"{name} has a line or value of over {MAX_ROW_BYTES >> 20} MB. Repair or remove it."
