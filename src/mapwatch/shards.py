"""Whole Arrow tables as single values, and the shards in which they are worked on.

Spark pays per row and per field, so a row per shown result is the cost to avoid. Here a Spark row
is a *piece*: one serialised table of some named *part*, holding the rows whose 32-bit key falls in
`low..high`. A *shard* is an equal slice of the key space, small enough for one task's memory.
Pieces record their own range, so those stored under one shard count can be read under another.
"""

import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np
import pyarrow as pa

from mapwatch.arrays import Column, Ints, distinct, offsets, values

KEY_SPACE = 2**32


class Piece(NamedTuple):
    part: str
    low: int
    high: int
    rows: int
    payload: bytes

    @property
    def table(self) -> pa.Table:
        options = pa.ipc.IpcReadOptions(use_threads=False)
        return pa.ipc.open_stream(self.payload, options=options).read_all()


def pack(part: str, table: pa.Table, low: int = 0, high: int = 0, *, small: bool = False) -> Piece:
    """Serialise a table. `small` compresses it, which pays if it is shuffled or stored.

    The default range is the first key, which suits summaries: they all meet in the first shard.
    """
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="zstd" if small else None, use_threads=False)
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    return Piece(part, low, high, len(table), sink.getvalue().to_pybytes())


def key_range(index: int, count: int) -> tuple[int, int]:
    """The first and last key of one of `count` shards."""
    return -(-index * KEY_SPACE // count), -(-(index + 1) * KEY_SPACE // count) - 1


def text_keys(column: Column) -> Ints:
    """Each text's key: CRC-32 of its UTF-8. Stored pieces depend on it, so it never changes."""
    codes, texts = distinct(column)
    crcs = map(zlib.crc32, texts.cast(pa.binary()).to_pylist())
    return np.fromiter(crcs, np.int64, len(texts))[codes]


def scatter(part: str, table: pa.Table, keys: Ints, count: int) -> Iterator[Piece]:
    """Cut a table into one piece for each shard that its keys reach."""
    shard = keys.astype(np.int64) * count // KEY_SPACE
    order, bounds = np.argsort(shard, kind="stable"), offsets(shard, count)
    for index in np.flatnonzero(np.diff(bounds)).tolist():
        rows = table.take(order[bounds[index] : bounds[index + 1]])
        yield pack(part, rows, *key_range(index, count), small=True)


@dataclass(frozen=True)
class Shard:
    """All the pieces that overlap one range of keys."""

    low: int
    high: int
    pieces: Sequence[Piece]

    def of(self, part: str) -> list[Piece]:
        return [piece for piece in self.pieces if piece.part == part]

    def tables(self, part: str) -> Iterator[pa.Table]:
        return (piece.table for piece in self.of(part))

    def table(self, part: str) -> pa.Table | None:
        """The part as one table. A column that some pieces lack is null in their rows."""
        tables = list(self.tables(part))
        return pa.concat_tables(tables, promote_options="default") if tables else None

    def by_query(self, part: str) -> Iterator[pa.Table]:
        """The part's tables one at a time, less the queries that belong to other shards."""
        for piece in self.of(part):
            table = piece.table
            if piece.low < self.low or piece.high > self.high:
                keys = text_keys(table["query"])
                table = table.filter((keys >= self.low) & (keys <= self.high))
            yield table

    def pack(self, part: str, table: pa.Table, *, small: bool = False) -> Piece:
        return pack(part, table, self.low, self.high, small=small)


def add_up(tables: Iterable[pa.Table]) -> pa.Table:
    """Merge summaries: floating-point columns are summed, and the others are the key."""
    table = pa.concat_tables(tables)
    sums = [field.name for field in table.schema if pa.types.is_floating(field.type)]
    keys = [name for name in table.column_names if name not in sums]
    merged = table.group_by(keys, use_threads=False).aggregate([(name, "sum") for name in sums])
    merged = merged.rename_columns({f"{name}_sum": name for name in sums})
    return merged.select(table.column_names).sort_by([(key, "ascending") for key in keys])


def tally_table(counts: Mapping[str, float]) -> pa.Table:
    """Named counts as a summary that `add_up` can merge."""
    return pa.table(
        {
            "name": pa.array(counts, pa.string()),
            "count": pa.array(map(float, counts.values()), pa.float64()),
        }
    )


def read_tally(table: pa.Table) -> dict[str, int]:
    return dict(zip(table["name"].to_pylist(), map(int, values(table["count"])), strict=True))


Merge = Callable[[Iterable[pa.Table]], pa.Table]


def fold(pieces: Iterable[Piece], merges: Mapping[str, Merge]) -> dict[str, pa.Table]:
    """Merge each part's summaries, by default with `add_up`, holding only a few at a time."""
    sums: dict[str, list[pa.Table]] = {}
    for piece in pieces:
        waiting = sums.setdefault(piece.part, [])
        waiting.append(piece.table)
        if len(waiting) > 32:
            waiting[:] = [merges.get(piece.part, add_up)(waiting)]
    return {part: merges.get(part, add_up)(waiting) for part, waiting in sums.items()}


Step = Callable[[Shard], Iterable[Piece]]


class Pieces(Protocol):
    """A lazy collection of pieces: a Spark frame in the job, and a list in statistical trials."""

    def __add__(self, other: Self) -> Self: ...

    def only(self, *parts: str, below: int = KEY_SPACE) -> Self:
        """The pieces of these parts that may hold a key under `below`."""

    def per_shard(self, count: int, step: Step) -> Self:
        """Sort the pieces into `count` shards, and run `step` on each."""

    def keep(self) -> Self:
        """Compute the pieces once, however often they are used."""

    def collect(self) -> list[Piece]: ...

    def gather(self, count: int, **merges: Merge) -> dict[str, pa.Table]:
        """`fold` the summaries that `count` shards made."""
