"""The job's reads and writes of the warehouse: under its lock, and with errors that say where."""

import datetime as dt
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property, partial
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake.exceptions import DeltaError
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession
from pyspark.sql.types import StructField

from mapwatch.errors import InputError, MapwatchError, printable
from mapwatch.spark.errors import cause_of, shown
from mapwatch.spark.pieces import SparkPieces
from mapwatch.spark.storage import Place
from mapwatch.warehouse import damage
from mapwatch.warehouse.by_spark import SparkStore
from mapwatch.warehouse.catalog import register
from mapwatch.warehouse.damage import Damage
from mapwatch.warehouse.delta_log import log_fault, read_listing
from mapwatch.warehouse.files import DataFile
from mapwatch.warehouse.local import diagnose, one_line
from mapwatch.warehouse.lock import Check, locked
from mapwatch.warehouse.on_disk import DiskStore
from mapwatch.warehouse.ownership import is_ours, strangers
from mapwatch.warehouse.schema import Table
from mapwatch.warehouse.sharing import probe_workers
from mapwatch.warehouse.store import Bulk, Store
from mapwatch.warehouse.tables import ALERTS, EVIDENCE, MAP_DAILY, TABLES

_READ_BACK = ("evidence", "runs", "alerts", "map_daily", "changes", "data_quality")
_FAULTS = (PySparkException, Py4JJavaError, DeltaError, OSError)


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
        """Be the only writer. Delta cannot keep two apart on every file system.

        Refuses a warehouse in which a table's or a column's name is taken, or a log is damaged.
        """
        with ExitStack() as held:
            with _trouble("write to", self._root):
                self._check_lock = held.enter_context(locked(Place(self._spark, self._root)))
            self._each(self._inspect, TABLES)
            yield

    def require_shared(self) -> None:
        """Under the lock: find out before a night's work if the workers lack the driver's disk."""
        if isinstance(store := self._store, DiskStore):
            with _trouble("write to", self._root):
                probe_workers(self._spark, store.folder)

    def set_aside_damaged(
        self,
        *,
        thorough: bool = False,
        since: dt.date | None = None,
        tell: Callable[[list[Damage]], None] = lambda found: None,
    ) -> list[Damage]:
        """Under the lock: take damaged files out of their tables, and keep them in `_damaged`.

        It checks the size of every file in the tables that the job reads back. `thorough` does so
        in every table, and also reads the files, except in partitions before `since`. A file that
        cannot be reached is left alone. `tell` is called as soon as `alerts` can be written, and
        before any other table changes: if it fails, the next check finds that damage again.
        """
        tables = [table for table in TABLES if thorough or table.name in _READ_BACK]
        examine = partial(self._examine, read_from=(since or dt.date.min) if thorough else None)
        found, lost = [], {}
        for table, (damaged, files) in zip(tables, self._each(examine, tables), strict=True):
            found += [Damage(table.name, f"{table.name}/{f.path}", f.dates) for f in damaged]
            lost[table.name] = files
        if found:
            self._take_out(ALERTS, lost.pop(ALERTS.name))
            tell(found)
            for table in tables:
                self._take_out(table, lost.get(table.name, ()))
        return found

    def rows(
        self, table: Table, where: str = "true", columns: str = "*"
    ) -> list[dict[str, Any]] | None:
        """A few rows, chosen in SQL; None before the table's first write."""
        with self._working("read", table):
            found = self._store.select(table, where, columns)
        return None if found is None else list(found.to_pylist(maps_as_pydicts="strict"))

    def sound_rows(self, table: Table, columns: list[str]) -> list[dict[str, Any]]:
        """All that a small, unpartitioned table would have left if its damage were set aside."""
        damaged, _ = self._examine(table, dt.date.min)
        rows = []
        with self._working("read", table):
            for file in {*self._store.files(table)} - {*damaged}:
                with (self._store.place / table.name / file.path).fetched() as content:
                    found = pq.read_table(content, columns=columns, schema=table.arrow)
                rows += found.to_pylist(maps_as_pydicts="strict")
        return rows

    def newest_date(self) -> dt.date | None:
        """From the log, and so whatever state the files are in."""
        with self._working("read", MAP_DAILY):
            return max((f.last for f in self._store.files(MAP_DAILY) if f.last), default=None)

    def evidence(
        self, dates: Collection[dt.date], parts: Collection[str], scope: ExitStack
    ) -> SparkPieces:
        with self._working("read", EVIDENCE):
            return self._store.evidence(dates, parts, scope)

    def replace(self, table: Table, rows: pa.Table, dates: Collection[dt.date]) -> None:
        """In one commit, make `rows` the only rows of these dates, even if there are none."""
        self._save(table, lambda: self._store.write(table, rows.select(table.schema.names), dates))

    def replace_bulk(self, table: Table, days: Sequence[Bulk]) -> None:
        self._save(table, lambda: self._store.write_bulk(table, days))

    def append(self, table: Table, rows: pa.Table) -> None:
        self.replace(table, rows, ())

    def tidy(self, table: Table, old: str | None, *, compact: bool) -> None:
        with self._working("maintain", table):
            self._check_lock()
            self._store.tidy(table, old, compact=compact)
            folder = self._store.place / table.name
            for path in self._store.expired(table):
                with suppress(FileNotFoundError):  # The log may name one that has gone already.
                    if is_ours(folder, table, path):
                        self._check_lock()
                        (folder / path).delete()

    def register(self, schema: str, tables: Collection[Table]) -> None:
        """A catalog shows a table as it is stored, so each first gets the columns it lacks."""
        there = Place(self._spark, self._root).names()
        tables = [table for table in tables if table.name in there]
        self._each(self._save, tables)
        register(self._spark, schema, {table.name: self._path(table) for table in tables})

    def _each[T](self, work: Callable[[Table], T], tables: Sequence[Table]) -> list[T]:
        """Most of opening a table is waiting, so several overlap well."""
        with _trouble("read", self._root):
            _ = self._store  # Made here, and not once in each thread.
        with ThreadPoolExecutor() as pool:
            return list(pool.map(work, tables))

    def _inspect(self, table: Table) -> None:
        location = shown(self._path(table))
        with self._working("read", table):
            folder = self._store.place / table.name
            if folder.length() is not None:
                found = "is a file"
            elif listing := read_listing(folder):
                if fault := log_fault(folder, location, listing):
                    raise MapwatchError(fault)
                if self._missing_columns(table) is None:
                    raise DeltaError("its log has commits, and yet Delta finds no table")
                return
            elif stranger := next(strangers(folder, table), None):
                found = f"holds {printable(stranger)}, which is not mapwatch's"
            else:
                return
        raise InputError(
            f"{location} {found}, and mapwatch needs that name for a table. Nothing was written. "
            "Move it away, or set 'warehouse' to a folder of its own."
        )

    def _examine(
        self, table: Table, read_from: dt.date | None
    ) -> tuple[list[DataFile], list[DataFile]]:
        """The damaged files, and all that must leave the table."""
        with self._working("read", table):
            folder, files = self._store.place / table.name, self._store.files(table)
            damaged = damage.wrong_sized(folder, files)
            if read_from:
                old = {f for f in files if table.partitions and f.last and f.last < read_from}
                damaged += damage.garbled(folder, table.name, list({*files} - old - {*damaged}))
        return sorted(damaged), damage.lost_with(table.name, damaged, files)

    def _take_out(self, table: Table, files: Collection[DataFile]) -> None:
        """If the commit is never made, the next check finds the files missing, and makes it."""
        if files:
            with self._working("write", table):
                self._check_lock()
                damage.keep_aside(self._store.place, table.name, files)
                self._store.drop(table, files)

    @contextmanager
    def _working(self, verb: str, table: Table) -> Iterator[None]:
        """A failure names the damaged file, if one is behind it."""
        location = shown(self._path(table))
        with _trouble(verb, self._path(table)):
            try:
                yield
            except _FAULTS as error:
                with suppress(*_FAULTS):
                    folder = self._store.place / table.name
                    files = partial(self._store.files, table)
                    if fault := diagnose(folder, location, table.name, files, str(error)):
                        raise MapwatchError(f"Cannot {verb} {table.name}: {fault}") from error
                raise

    def _missing_columns(self, table: Table) -> list[StructField] | None:
        """None if there is no table. Raises if it is not mapwatch's."""
        stored = self._store.schema(table)
        return None if stored is None else table.missing_from(stored)

    def _save(self, table: Table, commit: Callable[[], None] = lambda: None) -> None:
        """The table first gets the columns that it lacks. It is whole between the two commits."""
        with self._working("write", table):
            if missing := self._missing_columns(table):
                self._check_lock()
                self._store.add_columns(table, missing)
            self._check_lock()
            commit()

    def _path(self, table: Table) -> str:
        return f"{self._root}/{table.name}"


@contextmanager
def _trouble(verb: str, path: str) -> Iterator[None]:
    try:
        yield
    except _FAULTS as error:
        is_sparks = isinstance(error, PySparkException | Py4JJavaError)
        cause = cause_of(error) if is_sparks else getattr(error, "strerror", None) or str(error)
        raise MapwatchError(
            f"Cannot {verb} {shown(path)}: {one_line(cause)}. "
            "Check the warehouse's location, permissions and free space, then run again."
        ) from error
