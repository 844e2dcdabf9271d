"""Fetch qrels through Spark, so that they may live wherever the logs may."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import filterfalse
from pathlib import PurePosixPath

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from mapwatch.config import Config
from mapwatch.config.sources import Qrels, QrelsPaths
from mapwatch.errors import InputError
from mapwatch.sources.allowance import Allowance
from mapwatch.sources.files import list_files, open_delta
from mapwatch.sources.grade_scale import Scale
from mapwatch.sources.qrels.formats import File
from mapwatch.sources.qrels.headers import Layout
from mapwatch.sources.qrels.judgments import Part, parse_qrels
from mapwatch.sources.qrels.options import Options
from mapwatch.sources.qrels.scale import ScaleGuard
from mapwatch.sources.qrels.sheet import MAX_BYTES, Sheet
from mapwatch.sources.qrels.typed import read_typed
from mapwatch.spark.errors import refusals, shown


@dataclass(frozen=True)
class _Table:
    name: str
    frame: DataFrame

    def sheet(
        self, layout: Layout, options: Options, allowance: Allowance, kind: str | None = None
    ) -> Sheet:
        def fetch(names: list[str]) -> pa.Table:
            def is_needed(column: str) -> bool:
                return any(f"{name}.".startswith(f"{column}.") for name in names)

            with refusals(f"qrels: cannot read {self.name}"):
                frame = self.frame.drop(*filterfalse(is_needed, self.frame.columns))
                allowance.spend(*_measure(frame))
                return frame.toArrow()

        return read_typed(self.frame.limit(0).toArrow().schema, fetch, layout)


def _measure(frame: DataFrame) -> tuple[int, int]:
    """Bytes of text and rows, counted where they are and not on the driver."""
    frame = frame.toDF(*(f"c{at}" for at in range(len(frame.columns))))
    sizes = (F.sum(F.octet_length(F.col(name).cast("string"))) for name in frame.columns)
    rows, *totals = frame.agg(F.count(F.lit(1)), *sizes).collect()[0]
    return sum(filter(None, totals)), rows


def read_qrels(
    spark: SparkSession, config: Config, source: Qrels, paths: QrelsPaths
) -> tuple[pa.Table, Counter[str]]:
    guard = ScaleGuard(Scale.of(config))
    sizes: dict[str, int] = {}  # Of every file that has been fetched.
    found = (part for path in paths.judgments for part in _open(spark, source, path, "path", sizes))
    parts = list({part.name: part for part in found}.values())  # Patterns may overlap.
    if source.table:
        with refusals(f"qrels: cannot read table {source.table}"):
            frame = spark.read.options(**source.options).table(source.table)
        parts = [_Table(f"table {source.table}", frame)]
    return parse_qrels(
        source,
        parts,
        updates=_open(spark, source, paths.updates, "updates", sizes) if paths.updates else (),
        topics=_files(spark, paths.topics, "topics", sizes) if paths.topics else (),
        timezone=config.log_timezone or config.timezone,
        guard=guard,
    )


def _open(
    spark: SparkSession, source: Qrels, path: str, key: str, sizes: dict[str, int]
) -> Sequence[Part]:
    with refusals(f"qrels: cannot read {shown(path)}"):
        table = open_delta(spark, source, path)
    if table is not None:
        return [_Table(shown(path), table)]
    if key == "path" and source.format == "delta":
        raise InputError(f"qrels: no Delta table at {shown(path)}. Check qrels.path and .format.")
    return _files(spark, path, key, sizes)


def _files(spark: SparkSession, path: str, key: str, sizes: dict[str, int]) -> list[File]:
    """In the order of their names."""
    rows = []
    with refusals(f"qrels: cannot read {shown(path)}"):
        if (listing := list_files(spark, path)) is not None:
            sizes.update(map(tuple, listing.select("path", "length").collect()))
            if sum(sizes.values()) > MAX_BYTES:
                raise InputError(f"the qrels are over {MAX_BYTES >> 20} MB. Narrow qrels.{key}.")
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
