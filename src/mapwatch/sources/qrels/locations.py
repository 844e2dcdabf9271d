"""Fetch qrels through Spark, so that they may live wherever the logs may."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import to_arrow_schema

from mapwatch.config import Config
from mapwatch.config.sources import Qrels, QrelsPaths
from mapwatch.errors import InputError
from mapwatch.sources.files import list_files, open_delta
from mapwatch.sources.qrels.formats import File
from mapwatch.sources.qrels.headers import Layout
from mapwatch.sources.qrels.judgments import Part, parse_qrels
from mapwatch.sources.qrels.options import Options
from mapwatch.sources.qrels.sheet import MAX_ROWS, Sheet
from mapwatch.sources.qrels.typed import read_typed
from mapwatch.spark.errors import refusals, shown

# Half of what Spark lets a driver collect by default. More is likely a pattern that matches logs.
MAX_BYTES = 2**29


@dataclass(frozen=True)
class _Table:
    name: str
    frame: DataFrame

    def sheet(self, layout: Layout, options: Options, kind: str | None = None) -> Sheet:
        def fetch(names: list[str]) -> pa.Table:
            with refusals(f"qrels: cannot read {self.name}"):
                others = set(self.frame.columns) - set(names)
                return self.frame.drop(*others).limit(MAX_ROWS + 1).toArrow()

        return read_typed(to_arrow_schema(self.frame.schema), fetch, layout)


def read_qrels(
    spark: SparkSession, config: Config, source: Qrels, paths: QrelsPaths
) -> tuple[pa.Table, Counter[str]]:
    found = (part for path in paths.judgments for part in _open(spark, source, path, "path"))
    parts = list({part.name: part for part in found}.values())  # Patterns may overlap.
    if source.table:
        with refusals(f"qrels: cannot read table {source.table}"):
            frame = spark.read.options(**source.options).table(source.table)
        parts = [_Table(f"table {source.table}", frame)]
    return parse_qrels(
        source,
        parts,
        updates=_open(spark, source, paths.updates, "updates") if paths.updates else (),
        topics=_files(spark, paths.topics, "topics") if paths.topics else (),
        timezone=config.log_timezone or config.timezone,
    )


def _open(spark: SparkSession, source: Qrels, path: str, key: str) -> Sequence[Part]:
    with refusals(f"qrels: cannot read {shown(path)}"):
        table = open_delta(spark, source, path)
    if table is not None:
        return [_Table(shown(path), table)]
    if key == "path" and source.format == "delta":
        raise InputError(f"qrels: no Delta table at {shown(path)}. Check qrels.path and .format.")
    return _files(spark, path, key)


def _files(spark: SparkSession, path: str, key: str) -> list[File]:
    """In the order of their names."""
    rows = []
    with refusals(f"qrels: cannot read {shown(path)}"):
        if (listing := list_files(spark, path)) is not None:
            if sum(size for _, size in set(listing.select("path", "length").collect())) > MAX_BYTES:
                raise InputError(f"it holds over {MAX_BYTES >> 20} MB. Narrow qrels.{key}.")
            rows = listing.select("path", "content").collect()
    contents = {shown(name).removeprefix("file:"): bytes(data) for name, data in rows}
    files = [
        File(name, contents[name])
        for name in sorted(contents)
        if not PurePosixPath(name).name.startswith("~$")  # Excel's lock on an open workbook.
    ]
    if not files:
        raise InputError(f"qrels: no data at {shown(path)}. Check qrels.{key}.")
    return files
