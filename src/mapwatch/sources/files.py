"""Open one location of a source, whatever its format, as a frame of the user's own columns."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache, partial
from pathlib import PurePosixPath
from urllib.parse import unquote

from py4j.protocol import Py4JJavaError
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from mapwatch.config.sources import LogSource, Source
from mapwatch.errors import InputError
from mapwatch.sources.packed_files import PackedFiles
from mapwatch.sources.packed_sizes import CODECS, MAX_ROW_BYTES
from mapwatch.sources.text_files import read_csv, read_json
from mapwatch.spark.errors import refusals, shown, unescaped
from mapwatch.spark.session import NANOS_AS_NUMBERS, setting

_COMPRESSED = {*CODECS, ".lz4", ".snappy"}
_USUAL_RATIO = 6
_FORMATS = {
    ".parquet": "parquet",
    ".pq": "parquet",
    ".csv": "csv",
    ".tsv": "tsv",
    ".json": "json",
    ".jsonl": "json",
    ".ndjson": "json",
}


@dataclass(frozen=True)
class Opened:
    frame: DataFrame
    where: str
    # For CSV and JSON, whose rows cannot be counted without parsing them.
    text_bytes: Callable[[], int] | None = None
    # For CSV: the number of lines in a row that an unclosed quote has run together, or else 0.
    run_on_lines: Column | None = None
    # For Parquet, whose nanosecond times reach us as plain numbers, zone or no zone.
    has_zoneless_nanos: Callable[[], bool] = lambda: False
    # For Parquet, of which only the columns that are read count against the limits.
    check_columns: Callable[[Collection[tuple[str, ...]]], None] = lambda paths: None


def open_location(
    spark: SparkSession,
    source: LogSource,
    path: str | None,
    json_schema: StructType | Callable[[StructType], bool],
    *,
    holds_clicks: bool,
    unparsed: Callable[[StructType], Collection[tuple[str, ...]]] = lambda schema: (),
) -> Opened | None:
    """The table, or the files at `path`; None when there are no files.

    `json_schema` is the schema itself, or tells whether one guessed from the first lines will do.
    `unparsed` picks the fields of a guessed schema that are to stay JSON text.
    """
    where = shown(path) if path else f"table {source.table}"
    with refusals(f"{source.NAME}: cannot read {where}"):
        reader = spark.read.options(**source.options)
        if path is None:
            return Opened(reader.table(str(source.table)), where)
        if source.format in (None, "delta") and (table := open_delta(spark, source, path)):
            return Opened(table, where)
        listing = list_files(spark, path)
        if listing is None:
            return None
        files = listing.inputFiles()
        kind = source.format or _format_of(files, source)
        folders = _partition_columns(files)
        options = {"recursiveFileLookup": str(not folders), **source.options}
        packed = PackedFiles(listing, source, may_repeat=holds_clicks)
        if kind in ("parquet", "delta"):
            reader = spark.read.option("mergeSchema", True).options(**options)
            probe = partial(_has_zoneless_nanos, spark, path)
            frame = reader.format(kind).load(path)
            return Opened(frame, where, None, None, probe, packed.check_parquet)

        measured, unpacked = packed.check_text(is_json=kind in ("json", "ubi"))
        text_bytes = cache(lambda: _text_bytes(listing) - _USUAL_RATIO * measured + unpacked)
        if kind in ("json", "ubi"):
            frame = read_json(spark, path, options, source.OPTIONAL, json_schema, unparsed)
            return Opened(frame, where, text_bytes)
        options.setdefault("sep", options.get("delimiter", "\t" if kind == "tsv" else ","))
        if measured:  # A quoted field may run over many lines.
            options.setdefault("maxCharsPerColumn", str(MAX_ROW_BYTES))
        frame, run_on_lines = read_csv(spark, path, options, folders, is_one_file=len(files) == 1)
        return Opened(frame, where, text_bytes, run_on_lines)


def list_files(spark: SparkSession, path: str) -> DataFrame | None:
    # Given one path alone, Spark logs a stack trace whenever it is a glob or is absent.
    reader = spark.read.format("binaryFile").option("recursiveFileLookup", True)
    try:
        listing = reader.load([path, path])
    except AnalysisException as error:
        if error.getCondition() == "PATH_NOT_FOUND":
            return None
        raise
    return listing if listing.inputFiles() else None


def open_delta(spark: SparkSession, source: Source, path: str) -> DataFrame | None:
    """A Delta table, or one partition of it: read as Parquet, its replaced rows would return."""
    root, partition = path.rstrip("/"), {}
    while list_files(spark, f"{root}/_delta_log/*.json") is None:
        root, _, folder = root.rpartition("/")
        name, equals, value = folder.partition("=")
        if not equals:
            return None
        partition[name] = value
    table = spark.read.options(**source.options).format("delta").load(unescaped(root))
    for name, value in partition.items():
        table = table.where(table[name] == value)
    return table


def _format_of(files: list[str], source: Source) -> str:
    examples: dict[str | None, str] = {}
    for file in sorted(files):
        name = PurePosixPath(unquote(file))
        suffixes = [suffix.lower() for suffix in name.suffixes]
        plain = [suffix for suffix in suffixes if suffix not in _COMPRESSED]
        examples.setdefault(_FORMATS.get(plain[-1]) if plain else None, name.name)
    kind = next(iter(examples))
    if kind is not None and len(examples) == 1:
        return kind
    problem = (
        f"the name {examples[None]!r} does not tell its format"
        if None in examples
        else f"its files are of several formats ({', '.join(examples.values())})"
    )
    raise InputError(
        f"{problem}. Set {source.NAME}.format to parquet, delta, csv, tsv or json, or narrow "
        f"{source.NAME}.path with a pattern such as *.csv."
    )


def _partition_columns(files: list[str]) -> set[str]:
    """Spark reads `name=value` folders as columns, but then passes over any other subfolder."""
    folders = {PurePosixPath(file).parent for file in files}
    one_depth = len({len(folder.parts) for folder in folders}) == 1
    if not one_depth or not all("=" in folder.name for folder in folders):
        return set()
    return {part.partition("=")[0].lower() for part in folders.pop().parts if "=" in part}


def _has_zoneless_nanos(spark: SparkSession, path: str) -> bool:
    """Spark tells the column's full type only when it refuses to read it."""
    with setting(spark, NANOS_AS_NUMBERS, "false"):
        try:
            spark.read.option("recursiveFileLookup", True).parquet(path)
        except (PySparkException, Py4JJavaError) as error:
            return "TIMESTAMP(NANOS,false)" in str(error)
    return False


def _text_bytes(listing: DataFrame) -> int:
    compressed = F.col("path").rlike(f"({'|'.join(map(re.escape, _COMPRESSED))})$")
    unpacked = F.col("length") * F.when(compressed, _USUAL_RATIO).otherwise(1)
    return int(listing.agg(F.sum(unpacked)).collect()[0][0] or 0)
