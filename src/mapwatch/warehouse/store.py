"""What the job asks of the place where its tables lie. `on_disk` and `by_spark` each offer it."""

import datetime as dt
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from typing import NamedTuple, Protocol

import pyarrow as pa

from mapwatch.spark.pieces import SparkPieces
from mapwatch.warehouse.schema import Table


class Bulk(NamedTuple):
    """One date's rows, on the executors. For `evidence` the pieces are themselves the rows."""

    date: dt.date
    run_id: str
    pieces: SparkPieces


class Store(Protocol):
    """Each write is one commit, after which these dates have the given rows and no others."""

    def select(self, table: Table, where: str, columns: str) -> pa.Table | None:
        """Rows for the driver, chosen in SQL; None before the table's first write."""

    def evidence(
        self, dates: Collection[dt.date], parts: Collection[str], scope: ExitStack
    ) -> SparkPieces: ...

    def write(self, table: Table, rows: pa.Table, dates: Collection[dt.date]) -> None:
        """With no dates, the rows are added."""

    def write_bulk(self, table: Table, days: Sequence[Bulk]) -> None: ...

    def tidy(self, table: Table, old: str | None, *, compact: bool) -> None:
        """Delete rows that match `old`, merge small files, and remove long-replaced ones."""
