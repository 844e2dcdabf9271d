"""Tables through Spark's own Delta, which has the credentials wherever they lie."""

import datetime as dt
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StructField, StructType

from mapwatch.errors import SetupError
from mapwatch.spark.pieces import SparkPieces
from mapwatch.spark.session import setting
from mapwatch.spark.storage import Place
from mapwatch.warehouse.files import DataFile
from mapwatch.warehouse.format import check_format
from mapwatch.warehouse.schema import Table
from mapwatch.warehouse.sql import among, by_path
from mapwatch.warehouse.store import Bulk
from mapwatch.warehouse.tables import EVIDENCE

_ABSENT = ("PATH_NOT_FOUND", "DELTA_PATH_DOES_NOT_EXIST", "DELTA_TABLE_NOT_FOUND", "DELTA_MISSING_")
_NO_DELTA = ("DATA_SOURCE_NOT_FOUND", "DELTA_CONFIGURE_SPARK_SESSION", "DeltaCatalog")


@dataclass(frozen=True)
class SparkStore:
    """Implements `Store`."""

    spark: SparkSession
    root: str

    @cached_property
    def place(self) -> Place:
        return Place(self.spark, self.root)

    def has(self, table: Table) -> bool:
        return self._read(table.name) is not None

    def schema(self, table: Table) -> StructType | None:
        rows = self._read(table.name)
        return None if rows is None else rows.schema

    def add_columns(self, table: Table, columns: Sequence[StructField]) -> None:
        """By appending no rows, which unlike ALTER TABLE needs no comment to be quoted."""
        stored = self._read(table.name)
        assert stored is not None
        writer = _with_nulls(stored.limit(0), columns).write.format("delta")
        writer.save(f"{self.root}/{table.name}", mode="append", mergeSchema=True)

    def files(self, table: Table) -> list[DataFile]:
        if not self.has(table):
            return []
        added = DataFrame(self._transaction(table).snapshot().allFiles().toDF(), self.spark)
        dates = (
            F.coalesce(
                F.try_element_at("partitionValues", F.lit("date")), F.get_json_object("stats", end)
            )
            for end in ("$.minValues.date", "$.maxValues.date")
        )
        rows = added.select("path", "size", *(date.cast("date") for date in dates)).collect()
        return [DataFile(unquote(path), *rest) for path, *rest in rows]

    def select(self, table: Table, where: str, columns: str) -> pa.Table | None:
        if (rows := self._read(table.name)) is None:
            return None
        rows = _with_nulls(rows, table.missing_from(rows.schema))
        return rows.where(where).selectExpr(columns.split(",")).toArrow()

    def evidence(
        self, dates: Collection[dt.date], parts: Collection[str], scope: ExitStack
    ) -> SparkPieces:
        stored = self._read(EVIDENCE.name)
        assert stored is not None
        wanted = stored.where(F.expr(among("date", dates)) & F.col("part").isin(*parts))
        return SparkPieces(wanted.select(*EVIDENCE.columns), scope)

    def write(self, table: Table, rows: pa.Table, dates: Collection[dt.date]) -> None:
        self._save(table, self.spark.createDataFrame(rows, table.schema).coalesce(1), dates)

    def write_bulk(self, table: Table, days: Sequence[Bulk]) -> None:
        frames = [
            (pieces.frame if table is EVIDENCE else pieces.to_rows(table.body)).withColumns(
                {"date": F.lit(date), "run_id": F.lit(run_id)}
            )
            for date, run_id, pieces in days
        ]
        self._save(table, reduce(DataFrame.unionByName, frames), [day.date for day in days])

    def tidy(self, table: Table, old: str | None, *, compact: bool) -> None:
        if not self.has(table):
            return
        stored = self._table(table)
        if old is not None:
            stored.delete(old)
        if compact:
            stored.optimize().executeCompaction().collect()

    def expired(self, table: Table) -> list[str]:
        if not self.has(table):
            return []
        folder = (self.place / table.name).address
        # By default, vacuum lists even a tiny table with ten thousand tasks.
        tasks = str(self.spark.sparkContext.defaultParallelism)
        with setting(self.spark, "spark.sql.sources.parallelPartitionDiscovery.parallelism", tasks):
            rows = self.spark.sql(f"VACUUM {by_path(folder)} DRY RUN").collect()
        return [row.path.removeprefix(f"{folder}/") for row in rows]

    def drop(self, table: Table, files: Collection[DataFile]) -> None:
        jvm: Any = self.spark._jvm
        transaction, paths = self._transaction(table), {file.path for file in files}
        added = transaction.snapshot().allFiles().collectAsList()
        removed = [file.remove() for file in added if unquote(file.path()) in paths]
        operations = jvm.org.apache.spark.sql.delta
        operation = getattr(getattr(operations, "DeltaOperations$ManualUpdate$"), "MODULE$")
        transaction.commit(jvm.PythonUtils.toSeq(removed), operation)

    def _table(self, table: Table) -> Any:
        import delta

        return delta.DeltaTable.forPath(self.spark, f"{self.root}/{table.name}")

    def _transaction(self, table: Table) -> Any:
        """Delta's public API neither gives the sizes of a table's files nor removes single ones."""
        return self._table(table)._jdt.deltaLog().startTransaction()

    def _read(self, name: str) -> DataFrame | None:
        try:
            rows = self.spark.read.format("delta").load(f"{self.root}/{name}")
            check_format(name, rows.schema[0].metadata)
            return rows
        except (PySparkException, Py4JJavaError) as error:
            if any(sign in str(error) for sign in _ABSENT):
                return None
            if any(sign in str(error) for sign in _NO_DELTA):
                raise SetupError(
                    'This Spark session has no Delta Lake. Pass --jars "$(mapwatch jars)" to '
                    "spark-submit. In a session of your own, also set spark.sql.extensions and "
                    "spark.sql.catalog.spark_catalog for Delta, or use mapwatch.start_spark()."
                ) from error
            raise

    def require_delta(self) -> None:
        """Looking for a table that is never there finds a session without Delta, at little cost."""
        self._read("_absent")

    def _save(self, table: Table, rows: DataFrame, dates: Collection[dt.date]) -> None:
        declared = [F.col(f.name).alias(f.name, metadata=f.metadata) for f in table.schema]
        writer = rows.select(declared).write.format("delta").partitionBy(*table.partitions)
        writer = writer.option("replaceWhere", among("date", dates)) if dates else writer
        writer.save(f"{self.root}/{table.name}", mode="overwrite" if dates else "append")


def _with_nulls(rows: DataFrame, columns: Sequence[StructField]) -> DataFrame:
    nulls = (F.lit(None).cast(c.dataType).alias(c.name, metadata=c.metadata) for c in columns)
    return rows.select("*", *nulls)
