"""The job's reads and writes of the warehouse: under its lock, and with errors that say where."""

import datetime as dt
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any

import pyarrow as pa
from deltalake.exceptions import DeltaError
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from mapwatch.errors import MapwatchError
from mapwatch.spark.errors import cause_of, shown
from mapwatch.spark.pieces import SparkPieces
from mapwatch.spark.storage import Place
from mapwatch.warehouse.by_spark import SparkStore
from mapwatch.warehouse.catalog import register
from mapwatch.warehouse.lock import Check, locked
from mapwatch.warehouse.on_disk import DiskStore
from mapwatch.warehouse.schema import Table
from mapwatch.warehouse.store import Bulk, Store
from mapwatch.warehouse.tables import EVIDENCE, MAP_DAILY


class Warehouse:
    def __init__(self, spark: SparkSession, root: str) -> None:
        self._spark, self._root = spark, root.rstrip("/")
        self._check_lock: Check = lambda: None

    @cached_property
    def _store(self) -> Store:
        by_spark = SparkStore(self._spark, self._root)
        by_spark.require_delta()
        folder = Place(self._spark, self._root).local
        return DiskStore(self._spark, folder) if folder else by_spark

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the only writer. Delta cannot keep two apart on every file system."""
        with ExitStack() as held:
            with _trouble("write to", self._root):
                self._check_lock = held.enter_context(locked(Place(self._spark, self._root)))
            yield

    def rows(
        self, table: Table, where: str = "true", columns: str = "*"
    ) -> list[dict[str, Any]] | None:
        """A few rows, chosen in SQL; None before the table's first write."""
        with _trouble("read", self._path(table)):
            found = self._store.select(table, where, columns)
        return None if found is None else list(found.to_pylist(maps_as_pydicts="strict"))

    def newest_date(self) -> dt.date | None:
        return max(
            (row["date"] for row in self.rows(MAP_DAILY, columns="date") or ()), default=None
        )

    def evidence(
        self, dates: Collection[dt.date], parts: Collection[str], scope: ExitStack
    ) -> SparkPieces:
        with _trouble("read", self._path(EVIDENCE)):
            return self._store.evidence(dates, parts, scope)

    def replace(self, table: Table, rows: pa.Table, dates: Collection[dt.date]) -> None:
        """In one commit, make `rows` the only rows of these dates, even if there are none."""
        self._save(table, lambda: self._store.write(table, rows.select(table.schema.names), dates))

    def replace_bulk(self, table: Table, days: Sequence[Bulk]) -> None:
        self._save(table, lambda: self._store.write_bulk(table, days))

    def append(self, table: Table, rows: pa.Table) -> None:
        self.replace(table, rows, ())

    def tidy(self, table: Table, old: str | None, *, compact: bool) -> None:
        with _trouble("maintain", self._path(table)):
            self._check_lock()
            self._store.tidy(table, old, compact=compact)

    def register(self, schema: str, tables: Collection[Table]) -> None:
        there = Place(self._spark, self._root).names()
        register(self._spark, schema, {t.name: self._path(t) for t in tables if t.name in there})

    def _save(self, table: Table, commit: Callable[[], None]) -> None:
        with _trouble("write", self._path(table)):
            self._check_lock()
            commit()

    def _path(self, table: Table) -> str:
        return f"{self._root}/{table.name}"


@contextmanager
def _trouble(verb: str, path: str) -> Iterator[None]:
    try:
        yield
    except (PySparkException, Py4JJavaError, DeltaError, OSError) as error:
        is_sparks = isinstance(error, PySparkException | Py4JJavaError)
        cause = cause_of(error) if is_sparks else getattr(error, "strerror", None) or str(error)
        cause = " ".join(re.sub(r"\x1b\[\d+m|↳", "", cause).split()).rstrip(".")
        raise MapwatchError(
            f"Cannot {verb} {shown(path)}: {cause}. "
            "Check the warehouse's location, permissions and free space, then run again."
        ) from error
