"""Tables on a file system that the driver and the workers have mounted, which needs no credentials.

Spark takes seconds over the smallest Delta commit, and handles rows one at a time. Here Python
workers read and write the Parquet files, and deltalake keeps the log.
"""

import datetime as dt
import json
import time
import uuid
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, Field, Schema, write_deltalake
from deltalake.exceptions import DeltaError
from deltalake.transaction import AddAction, RemoveAction, create_table_with_add_actions
from pyspark.sql import SparkSession
from pyspark.sql.types import StructField, StructType

from mapwatch.errors import InputError, MapwatchError
from mapwatch.shards import KEY_SPACE, Piece, pack
from mapwatch.spark.pieces import SparkPieces
from mapwatch.warehouse.damage import advice, wrong_sized
from mapwatch.warehouse.files import ArrowPath, DataFile, data_files
from mapwatch.warehouse.format import check_format
from mapwatch.warehouse.local import Reader
from mapwatch.warehouse.schema import Table
from mapwatch.warehouse.sharing import require_written
from mapwatch.warehouse.sql import among
from mapwatch.warehouse.store import Bulk
from mapwatch.warehouse.tables import EVIDENCE


@dataclass(frozen=True)
class DiskStore:
    """Implements `Store`."""

    spark: SparkSession
    folder: str

    @property
    def place(self) -> ArrowPath:
        return ArrowPath(self.folder)

    def schema(self, table: Table) -> StructType | None:
        stored = self._stored(table)
        return StructType.fromJson(json.loads(stored.schema().to_json())) if stored else None

    def add_columns(self, table: Table, columns: Sequence[StructField]) -> None:
        fields = [Field.from_json(column.json()) for column in columns]
        DeltaTable(f"{self.folder}/{table.name}").alter.add_columns(fields)

    def files(self, table: Table) -> list[DataFile]:
        stored = self._stored(table)
        return data_files(stored) if stored else []

    def select(self, table: Table, where: str, columns: str) -> pa.Table | None:
        reader = Reader(f"file://{self.folder}")
        try:
            return reader.table(table.name, where, columns) if reader.has(table.name) else None
        except InputError as error:
            if isinstance(error.__context__, DeltaError | OSError | pa.ArrowException):
                raise DeltaError(error.__context__) from None  # It is no fault of the job's input.
            raise

    def evidence(
        self, dates: Collection[dt.date], parts: Collection[str], scope: ExitStack
    ) -> SparkPieces:
        folder = f"{self.folder}/{EVIDENCE.name}"
        stored = DeltaTable(folder)
        # A file that a worker misses is then known to be out of that worker's sight.
        wanted = [file for file in data_files(stored) if file.first in dates]
        for damaged in wrong_sized(self.place / EVIDENCE.name, wanted):
            raise MapwatchError(advice(folder, EVIDENCE.name, damaged))
        files = [
            (
                file["partition.part"],
                file.get("min.low") or 0,
                file.get("max.high") or KEY_SPACE - 1,
                f"{folder}/{unquote(file['path'])}",
            )
            for file in pa.table(stored.get_add_actions(flatten=True)).to_pylist()
            if file["partition.date"] in dates and file["partition.part"] in parts
        ]
        return SparkPieces.in_files(self.spark, files, scope)

    def write(self, table: Table, rows: pa.Table, dates: Collection[dt.date]) -> None:
        how: dict[str, Any] = {"mode": "append"}
        if dates:
            how = {"mode": "overwrite", "predicate": among("date", dates)}
        path, partitions = f"{self.folder}/{table.name}", list(table.partitions)
        stored = self._stored(table)
        # deltalake wants the table's own schema, in which a user may add a column or a comment.
        schema = pa.schema(stored.schema().to_arrow()) if stored else table.arrow
        columns = [
            rows[name] if name in rows.column_names else pa.nulls(len(rows))
            for name in schema.names
        ]
        rows = pa.table(columns, schema.names).cast(schema)
        write_deltalake(stored or path, rows, partition_by=partitions, **how)

    def write_bulk(self, table: Table, days: Sequence[Bulk]) -> None:
        """No reader sees a file before the commit. `maintain` clears any that miss theirs."""
        path, partitions = f"{self.folder}/{table.name}", list(table.partitions)
        stored = self._stored(table)
        receipts = [
            pieces.each(partial(_write_file, table=table, path=path, date=date, run_id=run_id))
            for date, run_id, pieces in days
        ]
        files = [
            row for piece in reduce(add, receipts).collect() for row in piece.table.to_pylist()
        ]
        require_written(path, {file["path"]: file["size"] for file in files})
        actions: list[Any] = [AddAction(**file) for file in files]
        if stored:
            replaced = [("date", "in", [day.date.isoformat() for day in days])]
            # The commit would impose any other schema, and drop a column that a user has added.
            kept = stored.schema()
            stored.create_write_transaction(actions, "overwrite", kept, partitions, replaced)
        else:
            Path(path).mkdir(exist_ok=True)
            schema = Schema.from_arrow(table.arrow)
            create_table_with_add_actions(path, schema, actions, partition_by=partitions)

    def tidy(self, table: Table, old: str | None, *, compact: bool) -> None:
        if (stored := self._stored(table)) is None:
            return
        if old is not None:
            stored.delete(old)
        if compact:
            stored.optimize.compact()

    def expired(self, table: Table) -> list[str]:
        stored = self._stored(table)
        return stored.vacuum(dry_run=True, full=True) if stored else []

    def drop(self, table: Table, files: Collection[DataFile]) -> None:
        stored, now = self._stored(table), time.time_ns() // 10**6
        assert stored is not None
        actions: list[Any] = [RemoveAction(file.path, True, now) for file in files]
        stored.create_write_transaction(actions, "append", stored.schema(), list(table.partitions))

    def _stored(self, table: Table) -> DeltaTable | None:
        if not DeltaTable.is_deltatable(path := f"{self.folder}/{table.name}"):
            return None
        stored = DeltaTable(path)
        check_format(table.name, stored.schema().fields[0].metadata)
        return stored


def _write_file(
    piece: Piece, table: Table, path: str, date: dt.date, run_id: str
) -> Iterator[Piece]:
    """One piece as one file. Yields what the commit must say of it."""
    partition, bounds = {"date": date.isoformat()}, {}
    if table == EVIDENCE:
        rows, partition["part"] = table.rows([piece._asdict()]), piece.part
        bounds = {"low": piece.low, "high": piece.high}
    elif not (rows := piece.table):
        return
    rows = rows.append_column("run_id", pa.repeat(run_id, len(rows)))
    schema = pa.schema(field for field in table.arrow if field.name not in partition)
    name = "/".join([*map("=".join, partition.items()), f"part-{uuid.uuid4()}.parquet"])
    file = Path(path, name)
    file.parent.mkdir(parents=True, exist_ok=True)
    rows = rows.select(schema.names).cast(schema)
    pq.write_table(rows, file, store_schema=False, write_page_checksum=True)
    action = {
        "path": name,
        "size": file.stat().st_size,
        "partition_values": partition,
        "modification_time": file.stat().st_mtime_ns // 10**6,
        "data_change": True,
        "stats": json.dumps({"numRecords": len(rows), "minValues": bounds, "maxValues": bounds}),
    }
    yield pack("files", pa.Table.from_pylist([action]))
