"""Read the warehouse without Spark.

deltalake's own SQL engine, DataFusion, does the reading. It streams, and opens only the files and
columns that a query needs.
"""

import datetime as dt
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from typing import Any

import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder
from deltalake.exceptions import DeltaError, TableNotFoundError

from mapwatch.dates import as_date
from mapwatch.errors import ConfigError, InputError, quoted, suggestion
from mapwatch.shards import Piece
from mapwatch.warehouse.address import find_warehouse
from mapwatch.warehouse.damage import advice, culprit
from mapwatch.warehouse.delta_log import log_fault, read_listing
from mapwatch.warehouse.files import DataFile, StoredPath, data_files
from mapwatch.warehouse.format import ADDED, check_format

Row = dict[str, Any]

# The declarations import Spark, so the names are repeated here. A test keeps the two alike.
TABLE_NAMES = (
    *("map_daily", "map_by_segment", "query_ap", "labels", "changes", "alerts", "experiments"),
    *("label_quality", "judging_queue", "data_quality", "rejected", "runs", "evidence"),
)
_ENGINE = {
    "datafusion.catalog.information_schema": "true",
    "datafusion.sql_parser.enable_ident_normalization": "true",
}
# The engine would also run COPY and CREATE, which write files.
_ONLY_READS = re.compile(
    r"(?:[\s(]|--[^\r\n]*+|/\*(?:(?!/\*|\*/).)*+\*/)*+(?:select|with|values|describe|show)\b",
    re.IGNORECASE | re.DOTALL,
)
_FAULTS = (DeltaError, OSError, pa.ArrowException)
_PLAIN = {pa.string_view(): pa.string(), pa.binary_view(): pa.large_binary()}


class Reader:
    """Each table is read as it stood when it was first opened, with null for columns yet to come.

    `spark` is the configuration's section, which says how the job reaches `root`.
    """

    def __init__(self, root: str, spark: Mapping[str, str] = {}) -> None:
        if marks := sorted({*"[]|"} & {*root}):
            raise ConfigError(
                f"The warehouse's path holds {quoted(marks)}, which deltalake cannot open. "
                "Set 'warehouse' to a full path without it."
            )
        self._address = find_warehouse(root, spark)
        self._engine, self._tables = QueryBuilder(_ENGINE), dict[str, DeltaTable | None]()

    def has(self, name: str) -> bool:
        if name not in self._tables:
            with self._reading(f"Cannot read the table {name}", [name]):
                self._tables[name] = self._load(name)
        return self._tables[name] is not None

    def batches(self, name: str, where: str = "true", columns: str = "*") -> Iterator[pa.Table]:
        """The rows a few at a time. There is always a first batch, if only an empty one."""
        self._open(name)
        with self._reading(f"Cannot read the table {name}", [name]):
            yield from self._execute(f"SELECT {columns} FROM {name} WHERE {where}")

    def pieces(self, where: str) -> Iterator[pa.Table]:
        """The tables that are packed in rows of `evidence`."""
        for batch in self.batches("evidence", where, ", ".join(Piece._fields)):
            for row in range(len(batch)):
                with self._reading("Cannot read the table evidence", ["evidence"], is_garbled=True):
                    table = Piece(**batch.slice(row, 1).to_pylist()[0]).table
                yield table

    def table(self, name: str, where: str = "true", columns: str = "*") -> pa.Table:
        return pa.concat_tables(self.batches(name, where, columns))

    def rows(self, name: str, where: str = "true", columns: str = "*") -> list[Row]:
        """For small results. A table that was never written has none."""
        if not self.has(name):
            return []
        rows: list[Row] = self.table(name, where, columns).to_pylist(maps_as_pydicts="strict")
        return rows

    def sql(self, statement: str) -> Iterator[pa.Table]:
        """A user's query, as `batches`."""
        if not _ONLY_READS.match(statement):
            raise ConfigError(
                "sql only reads. Start with SELECT, WITH, DESCRIBE or SHOW TABLES, and put the "
                "whole statement in quotes."
            )
        self._open("runs")
        words = set(re.findall(r"\w+", statement.lower()))
        lists_tables = bool(words & {"show", "information_schema"})
        used = [name for name in TABLE_NAMES if (name in words or lists_tables) and self.has(name)]
        with self._reading("Cannot run the query", used):
            yield from self._execute(statement)

    def query(self, statement: str) -> pa.Table:
        return pa.concat_tables(self.sql(statement))

    @cached_property
    def dates(self) -> list[dt.date]:
        """The published dates, oldest first."""
        table = self._open("map_daily")
        with self._reading("Cannot read the table map_daily", ["map_daily"]):
            partitions = table.partitions()
        return sorted(dt.date.fromisoformat(entry["date"]) for entry in partitions)

    def published(self, wanted: dt.date | str | None = None, option: str = "--date") -> dt.date:
        """The date if it is published, and by default the latest that is."""
        date, dates = as_date(wanted, option) if wanted else None, self.dates
        if not dates or (date and date not in dates):
            held = f"It has {dates[0]} to {dates[-1]}." if dates else "Run the job first."
            raise InputError(f"The warehouse has nothing for {date or 'any date'}. {held}")
        return date or dates[-1]

    def _open(self, name: str) -> DeltaTable:
        if not self.has(name) or (table := self._tables[name]) is None:
            raise InputError(
                f"The warehouse has no table {name}. Check 'warehouse', or run the job first. "
                f"It was looked for in {self._address.shown}."
            )
        return table

    def _load(self, name: str) -> DeltaTable | None:
        try:
            table = self._address.open(name)
        except TableNotFoundError:
            return None
        folder, location = self._address.folder(name), f"{self._address.shown}/{name}"
        if fault := log_fault(folder, location, read_listing(folder)):
            raise DeltaError(fault)
        fields = table.schema().fields
        check_format(name, fields[0].metadata)
        self._engine.register(name, table)
        stored = {field.name for field in fields}
        added = ADDED.get(name, {}).items()
        if nulls := [f'NULL::{kind} AS "{new}"' for new, kind in added if new not in stored]:
            padded = f"SELECT *, {', '.join(nulls)} FROM {name}"
            self._engine.execute(f"CREATE OR REPLACE VIEW {name} AS {padded}")
        return table

    def _execute(self, statement: str) -> Iterator[pa.Table]:
        stream = pa.RecordBatchReader.from_stream(self._engine.execute(statement))
        # Few of Arrow's functions take the engine's string views.
        schema = pa.schema((f.name, _PLAIN.get(f.type, f.type)) for f in stream.schema)
        yield pa.Table.from_batches([], schema)
        for batch in stream:
            yield pa.Table.from_batches([batch.cast(schema)])

    @contextmanager
    def _reading(
        self, failure: str, tables: Collection[str], *, is_garbled: bool = False
    ) -> Iterator[None]:
        """`is_garbled` says that only a damaged file can make this fail."""
        try:
            yield
        except _FAULTS as error:
            faults = (self._diagnose(name, None if is_garbled else str(error)) for name in tables)
            reason = next(filter(None, faults), self._address.without_secrets(_reason(error)))
            raise InputError(f"{failure}: {reason}") from None

    def _diagnose(self, name: str, failure: str | None) -> str | None:
        with suppress(*_FAULTS):
            folder, location = self._address.folder(name), f"{self._address.shown}/{name}"
            table = self._tables.get(name)
            files = partial(data_files, table) if table else list
            return diagnose(folder, location, name, files, failure)
        return None


def diagnose(
    folder: StoredPath,
    location: str,
    table: str,
    files: Callable[[], Sequence[DataFile]],
    failure: str | None,
) -> str | None:
    """The damaged file behind a failure and its remedy, if there is one."""
    if fault := log_fault(folder, location, read_listing(folder), thorough=True):
        return fault
    file = culprit(folder, table, files(), failure)
    return advice(location, table, file) if file else None


def one_line(message: str) -> str:
    """deltalake draws a chain of causes in colour."""
    return " ".join(re.sub(r"\x1b\[\d+m|↳", "", message).split()).rstrip(".")


def _reason(error: Exception) -> str:
    reason = str(error).strip()
    if absent := re.search(r"table 'datafusion\.public\.(.*)' not found", reason):
        name = absent[1]
        hint = "No run has written it." if name in TABLE_NAMES else suggestion(name, TABLE_NAMES)
        return f"there is no table {name!r}. {hint}"
    return one_line(reason) if isinstance(error, OSError) else reason
