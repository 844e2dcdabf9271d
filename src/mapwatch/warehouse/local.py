"""Read the warehouse without Spark.

deltalake's own SQL engine, DataFusion, does the reading. It streams, and opens only the files and
columns that a query needs.
"""

import datetime as dt
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder
from deltalake.exceptions import DeltaError, TableNotFoundError

from mapwatch.dates import as_date
from mapwatch.errors import ConfigError, InputError, quoted, suggestion
from mapwatch.warehouse.format import check_format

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
_PLAIN = {pa.string_view(): pa.string(), pa.binary_view(): pa.large_binary()}


class Reader:
    """Each table is read as it stood when it was first opened."""

    def __init__(self, root: str) -> None:
        if marks := sorted({*"[]|"} & {*root}):
            raise ConfigError(
                f"The warehouse's path holds {quoted(marks)}, which deltalake cannot open. "
                "Set 'warehouse' to a full path without it."
            )
        # Hadoop's name for S3. deltalake takes the credentials from the environment.
        self._root = re.sub(r"^s3a://", "s3://", root).rstrip("/")
        self._engine, self._tables = QueryBuilder(_ENGINE), dict[str, DeltaTable | None]()

    def has(self, name: str) -> bool:
        if name not in self._tables:
            try:
                table = DeltaTable(f"{self._root}/{name}")
                check_format(name, table.schema().fields[0].metadata)
                self._engine.register(name, table)
                self._tables[name] = table
            except TableNotFoundError:
                self._tables[name] = None
            except (DeltaError, OSError) as error:
                raise InputError(f"Cannot read the table {name}: {error}") from None
        return self._tables[name] is not None

    def batches(self, name: str, where: str = "true", columns: str = "*") -> Iterator[pa.Table]:
        """The rows a few at a time. There is always a first batch, if only an empty one."""
        self._open(name)
        with _reading(f"Cannot read the table {name}"):
            yield from self._execute(f"SELECT {columns} FROM {name} WHERE {where}")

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
        for name in TABLE_NAMES:
            if name in words or lists_tables:
                self.has(name)
        with _reading("Cannot run the query"):
            yield from self._execute(statement)

    def query(self, statement: str) -> pa.Table:
        return pa.concat_tables(self.sql(statement))

    @cached_property
    def dates(self) -> list[dt.date]:
        """The published dates, oldest first."""
        partitions = self._open("map_daily").partitions()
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
                f"The warehouse has no table {name}. Check 'warehouse', or run the job first."
            )
        return table

    def _execute(self, statement: str) -> Iterator[pa.Table]:
        stream = pa.RecordBatchReader.from_stream(self._engine.execute(statement))
        # Few of Arrow's functions take the engine's string views.
        schema = pa.schema((f.name, _PLAIN.get(f.type, f.type)) for f in stream.schema)
        yield pa.Table.from_batches([], schema)
        for batch in stream:
            yield pa.Table.from_batches([batch.cast(schema)])


@contextmanager
def _reading(failure: str) -> Iterator[None]:
    try:
        yield
    except (DeltaError, OSError, pa.ArrowException) as error:
        reason = str(error).strip()
        if absent := re.search(r"table 'datafusion\.public\.(.*)' not found", reason):
            name = absent[1]
            hint = (
                "No run has written it." if name in TABLE_NAMES else suggestion(name, TABLE_NAMES)
            )
            reason = f"there is no table {name!r}. {hint}"
        raise InputError(f"{failure}: {reason}") from None
