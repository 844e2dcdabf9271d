"""Parquet within an allowance: a few kilobytes of it can stand for more than any memory holds."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from mapwatch.sources.allowance import Allowance, Refused, longest, text_bytes

_PIECE_BYTES = 1 << 27
# Values that share a prefix have no size until they are read, so the first stands for the rest.
# Where it misleads, Arrow itself refuses a batch of over 2 GB.
_PREFIXED_ROWS = 1 << 12


def read_pieces(
    source: Any, names: Sequence[str], folders: Mapping[str, str | None], allowance: Allowance
) -> Iterator[pa.Table]:
    """The named columns of one file, in at least one piece. A nested field has a dotted name.

    `folders` holds the columns that a partitioned table keeps in its folders' names.
    """
    file = pq.ParquetFile(source)
    outside = {k: v for k, v in folders.items() if k in names and k not in file.schema_arrow.names}
    rows = sum(group.num_rows for group in _row_groups(file))
    allowance.spend(rows * sum(len(value or "") for value in outside.values()), rows)
    for piece in _pieces(source, file, [name for name in names if name not in outside], allowance):
        allowance.spend(sum(map(text_bytes, piece.columns)))
        for name, value in outside.items():
            piece = piece.append_column(name, pa.repeat(pa.scalar(value, pa.string()), len(piece)))
        yield piece


def _pieces(
    source: Any, file: pq.ParquetFile, names: list[str], allowance: Allowance
) -> Iterator[pa.Table]:
    """Each piece is small enough to be held even if every value is the longest that it may be."""
    leaves = _leaves(file, names)
    texts = [leaf.path for leaf in leaves.values() if leaf.physical_type == "BYTE_ARRAY"]
    encoded = cache(lambda: pq.ParquetFile(source, metadata=file.metadata, read_dictionary=texts))
    small: list[int] = []  # Row groups that make one piece together.
    room = _PIECE_BYTES
    for group, metadata in enumerate(_row_groups(file)):
        chunks, rows = list(map(metadata.column, leaves)), metadata.num_rows
        stored = sum(chunk.total_uncompressed_size for chunk in chunks)
        allowance.check(stored)
        if stored * rows > room:
            yield file.read_row_groups(small, names)
            small, room = [], _PIECE_BYTES
        if stored * rows <= room:
            small.append(group)
            room -= stored * rows
            continue
        width = sum(max(leaf.length, 0) for leaf in leaves.values()) + 1
        for chunk in (chunk for chunk in chunks if chunk.path_in_schema in texts):
            if "DELTA_BYTE_ARRAY" in chunk.encodings:
                rows = min(rows, _PREFIXED_ROWS)
                width += _first_row_width(file, group, chunk.path_in_schema)
            if any("DICTIONARY" in encoding for encoding in chunk.encodings):
                width += _first_row_width(encoded(), group, chunk.path_in_schema)
        for batch in file.iter_batches(max(1, min(rows, _PIECE_BYTES // width)), [group], names):
            yield pa.Table.from_batches([batch])
    yield file.read_row_groups(small, names)


def _row_groups(file: pq.ParquetFile) -> Iterator[pq.RowGroupMetaData]:
    return map(file.metadata.row_group, range(file.num_row_groups))


def _leaves(file: pq.ParquetFile, names: Sequence[str]) -> dict[int, Any]:
    """The stored columns that make up the named ones, by their place."""
    leaves = {}
    for at, leaf in enumerate(map(file.schema.column, range(len(file.schema)))):
        for name in (name for name in names if f"{leaf.path}.".startswith(f"{name}.")):
            if leaf.max_repetition_level:
                raise Refused(f"the column {name!r} holds lists. It should have one value a row.")
            leaves[at] = leaf
    return leaves


def _first_row_width(file: pq.ParquetFile, group: int, path: str) -> int:
    """Read as a dictionary, the first row of a row group brings every entry: the longest counts."""
    column = next(file.iter_batches(1, [group], [path])).column(0)
    while pa.types.is_struct(column.type):
        column = column.field(0)
    text = column.dictionary if pa.types.is_dictionary(column.type) else column
    return longest(text.cast(pa.large_binary()))
