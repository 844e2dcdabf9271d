"""What the job asks of the place where its tables lie. `on_disk` and `by_spark` each offer it."""

import datetime as dt
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from typing import NamedTuple, Protocol

import pyarrow as pa
from pyspark.sql.types import StructField, StructType

from mapwatch.spark.pieces import SparkPieces
from mapwatch.warehouse.files import DataFile, StoredPath
from mapwatch.warehouse.schema import Table


class Bulk(NamedTuple):
    """One date's rows, on the executors. For `evidence` the pieces are themselves the rows."""

    date: dt.date
    run_id: str
    pieces: SparkPieces


class Store(Protocol):
    """Each write is one commit, after which these dates have the given rows and no others."""

    @property
    def place(self) -> StoredPath:
        """The warehouse's folder."""

    def schema(self, table: Table) -> StructType | None:
        """As stored; None before the first write. Raises if the Delta table is not mapwatch's."""

    def add_columns(self, table: Table, columns: Sequence[StructField]) -> None:
        """In one commit, which touches no data file."""

    def files(self, table: Table) -> list[DataFile]:
        """Those that make up the table now."""

    def select(self, table: Table, where: str, columns: str) -> pa.Table | None:
        """Rows for the driver, chosen in SQL; None before the table's first write.

        A declared column that the table lacks is null.
        """

    def evidence(
        self, dates: Collection[dt.date], parts: Collection[str], scope: ExitStack
    ) -> SparkPieces: ...

    def write(self, table: Table, rows: pa.Table, dates: Collection[dt.date]) -> None:
        """With no dates, the rows are added."""

    def write_bulk(self, table: Table, days: Sequence[Bulk]) -> None: ...

    def tidy(self, table: Table, old: str | None, *, compact: bool) -> None:
        """Delete rows that match `old`, and merge small files."""

    def expired(self, table: Table) -> list[str]:
        """What Delta's vacuum would delete in the table's folder, whoever put it there."""

    def drop(self, table: Table, files: Collection[DataFile]) -> None:
        """Take files out of the table without reading them."""
