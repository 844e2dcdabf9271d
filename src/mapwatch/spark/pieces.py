"""Pieces as the rows of a Spark frame."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark import StorageLevel
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType

from mapwatch.errors import InputError
from mapwatch.shards import KEY_SPACE, Merge, Piece, Shard, Step, fold, key_range, pack

_ARROW = pa.schema(
    zip(Piece._fields, (pa.string(), pa.int64(), pa.int64(), pa.int64(), pa.binary()), strict=True)
)
_SCHEMA = from_arrow_schema(_ARROW)
_CHUNK_BYTES = 2**26
_LINK = -1  # In place of a number of rows: the payload is a path.
_MOST_SHARDS_TO_COLLECT = 32
SHARE_THE_FOLDER = (
    "The driver and the workers do not share this folder. Mount it at the same path on every node, "
    "or set 'warehouse' to an address that they all reach, such as s3a:// or hdfs://."
)

Batches = Iterable[pa.RecordBatch]


@dataclass(frozen=True)
class SparkPieces:
    """Implements `Pieces`. What `keep` caches is released when `scope` closes."""

    frame: DataFrame
    scope: ExitStack

    @classmethod
    def of(cls, spark: SparkSession, pieces: Iterable[Piece], scope: ExitStack) -> Self:
        return cls(spark.createDataFrame(_to_table(pieces)), scope)

    @classmethod
    def in_files(
        cls, spark: SparkSession, files: Iterable[tuple[str, int, int, str]], scope: ExitStack
    ) -> Self:
        """Pieces in Parquet files that every worker can open, by part, key range and path.

        Only the paths pass through Spark. The task that needs a file reads it. The caller has seen
        that the files are there.
        """
        links = (Piece(part, low, high, _LINK, path.encode()) for part, low, high, path in files)
        return cls.of(spark, links, scope)

    @classmethod
    def from_rows(
        cls, rows: DataFrame, step: Callable[[pa.Table], Iterable[Piece]], scope: ExitStack
    ) -> Self:
        """Turn ordinary rows into pieces, handing them to `step` in large chunks."""

        def run(batches: Batches) -> Iterator[pa.RecordBatch]:
            for chunk in _chunks(batches):
                yield from _to_table(step(chunk)).to_batches()

        return cls(rows.mapInArrow(run, _SCHEMA), scope)

    def to_rows(self, schema: StructType) -> DataFrame:
        """Turn the pieces back into ordinary rows."""
        names = schema.names

        def run(batches: Batches) -> Iterator[pa.RecordBatch]:
            for piece in _from_batches(batches):
                for batch in piece.table.select(names).to_batches(max_chunksize=2**16):
                    yield pa.record_batch(list(map(pc.dictionary_decode, batch.columns)), names)

        return self.frame.mapInArrow(run, schema)

    def __add__(self, other: Self) -> Self:
        return replace(self, frame=self.frame.unionByName(other.frame))

    def only(self, *parts: str, below: int = KEY_SPACE) -> Self:
        wanted = F.col("part").isin(*parts) & (F.col("low") < below)
        return replace(self, frame=self.frame.where(wanted))

    def per_shard(self, count: int, step: Step) -> Self:
        def run(key: tuple[pa.Scalar, ...], table: pa.Table) -> pa.Table:
            low, high = key_range(key[0].as_py(), count)
            arrived = _from_batches(table.to_batches())  # A file may bring other shards' pieces.
            pieces = [piece for piece in arrived if piece.low <= high and piece.high >= low]
            return _to_table(step(Shard(low, high, pieces)))

        first, last = (F.shiftright(F.col(end) * count, 32).cast("int") for end in ("low", "high"))
        addressed = self.frame.select("*", F.explode(F.sequence(first, last)).alias("shard"))
        shards = addressed.repartitionById(count, "shard").groupBy("shard")
        return replace(self, frame=shards.applyInArrow(run, _SCHEMA))

    def each(self, step: Callable[[Piece], Iterable[Piece]]) -> Self:
        """Run `step` on every piece, where it lies."""

        def run(batches: Batches) -> Iterator[pa.RecordBatch]:
            for piece in _from_batches(batches):
                yield from _to_table(step(piece)).to_batches()

        return replace(self, frame=self.frame.mapInArrow(run, _SCHEMA))

    def keep(self) -> Self:
        self.scope.callback(self.frame.persist(StorageLevel.DISK_ONLY).unpersist)
        return self

    def collect(self) -> list[Piece]:
        return list(_from_batches(self.frame.toArrow().to_batches()))

    def gather(self, count: int, **merges: Merge) -> dict[str, pa.Table]:
        def run(batches: Batches) -> Iterator[pa.RecordBatch]:
            sums = fold(_from_batches(batches), merges)
            yield from _to_table(pack(part, table) for part, table in sums.items()).to_batches()

        frame = self.frame
        if count > _MOST_SHARDS_TO_COLLECT:  # What reaches the driver must not grow with the logs.
            frame = frame.repartition(1).mapInArrow(run, _SCHEMA)
        return fold(replace(self, frame=frame).collect(), merges)


def _chunks(batches: Batches) -> Iterator[pa.Table]:
    chunk, size = [], 0
    for batch in batches:
        chunk.append(batch)
        size += batch.nbytes
        if size >= _CHUNK_BYTES:
            yield pa.Table.from_batches(chunk).combine_chunks()
            chunk, size = [], 0
    if chunk:
        yield pa.Table.from_batches(chunk).combine_chunks()


def _to_table(pieces: Iterable[Piece]) -> pa.Table:
    return pa.Table.from_pylist([piece._asdict() for piece in pieces], _ARROW)


def _from_batches(batches: Batches) -> Iterator[Piece]:
    for batch in batches:
        for row in batch.select(Piece._fields).to_pylist():
            piece = Piece(**row)
            yield from _follow(piece) if piece.rows == _LINK else [piece]


def _follow(link: Piece) -> list[Piece]:
    path = link.payload.decode()
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            stored = file.read(Piece._fields[1:], use_threads=False)
    except FileNotFoundError:
        raise InputError(f"A worker cannot see the driver's {path}. {SHARE_THE_FOLDER}") from None
    except (OSError, pa.ArrowException) as error:
        remedy = "Restore it, or run its date again"
        if getattr(error, "errno", None):  # The system's refusal, and no fault of the file.
            remedy = "Check that the workers may read the warehouse"
        cause = " ".join(str(error).split()).rstrip(".")
        raise InputError(f"Cannot read {path}: {cause}. {remedy}.") from None
    return [Piece(link.part, **fields) for fields in stored.to_pylist()]
