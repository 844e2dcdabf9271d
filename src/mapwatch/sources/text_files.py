"""CSV and JSON lines, with every value as text and every row that does not parse kept in view."""

import json
import re
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, DataType, StringType, StructField, StructType

from mapwatch.errors import InputError

# Holds the text of a row that does not parse, and null for every other row.
MALFORMED = "_malformed"
SAMPLE_ROWS = 1000
LONGEST_SAMPLE = 2**16

_CSV = {
    "header": "true",
    # RFC 4180: a quote is doubled, and a quoted field may hold a line break.
    "escape": '"',
    "multiLine": "true",
    # Left to itself, the parser takes the first line's ending for that of every line.
    "lineSep": "\n",
    "ignoreLeadingWhiteSpace": "true",
    "ignoreTrailingWhiteSpace": "true",
}


def column_at(*path: str) -> Column:
    """A column or nested field, whatever characters its names hold."""
    return F.col(".".join(f"`{part.replace('`', '``')}`" for part in path))


def read_csv(
    spark: SparkSession, path: str, options: dict[str, str], folders: set[str], *, is_one_file: bool
) -> tuple[DataFrame, Column]:
    """The rows, and how many lines an unclosed quote has run together in each (mostly 0).

    `folders` are the columns that `name=value` folders supply.
    """
    # With enforceSchema, a file with its columns in another order is read by position, in silence.
    options = {**_CSV, "enforceSchema": str(is_one_file), **options}
    # Under multiLine, Spark takes the paths that it has found for patterns once more, and loses a
    # folder with a bracket in its name. Without it, only UTF-8 is split into lines correctly.
    is_recoded = bool({"encoding", "charset"} & options.keys())
    first_line = {**options, "multiLine": str(is_recoded), "recursiveFileLookup": "true"}
    names = spark.read.options(**first_line).csv(path).columns
    if any("\r" in name for name in names):
        raise InputError(
            'its lines end in a bare carriage return. Set its options to {lineSep: "\\r"}.'
        )
    if folders & {name.lower() for name in names}:
        # Spark would expect the files to lack a column that their folders name.
        options["recursiveFileLookup"] = "true"
    # Spark makes up a name for a blank heading, such as that of pandas' index, and then finds
    # that the header does not match.
    blank = next((name for at, name in enumerate(names) if name == f"_c{at}"), None)
    schema = StructType([StructField("" if n == blank else n, StringType()) for n in names])
    frame = _load(spark, "csv", path, options, schema)
    frame = frame.toDF(*(name or str(blank) for name in frame.columns))
    return frame, _run_on_lines(names, options["sep"])


def read_json(
    spark: SparkSession,
    path: str,
    options: dict[str, str],
    optional: Iterable[str],
    schema: StructType | Callable[[StructType], bool],
    unparsed: Callable[[StructType], Collection[tuple[str, ...]]],
) -> DataFrame:
    options = {"primitivesAsString": "true", **options}
    if not isinstance(schema, StructType):
        schema = _guess_schema(spark, path, options, optional, schema)
        schema = _with_text_at(schema, unparsed(schema))
    return _load(spark, "json", path, options, schema)


def _with_text_at(schema: StructType, paths: Collection[tuple[str, ...]]) -> StructType:
    """In a field of text, Spark leaves an object or a list as JSON, whatever keys it has."""
    changed = StructType()
    for field in schema:
        kind, below = field.dataType, [path[1:] for path in paths if path[0] == field.name]
        if () in below:
            kind = StringType()
        elif isinstance(kind, StructType):
            kind = _with_text_at(kind, below)
        changed.add(field.name, kind)
    return changed


def _load(
    spark: SparkSession, kind: str, path: str, options: dict[str, str], schema: StructType
) -> DataFrame:
    reader = spark.read.options(**options).option("columnNameOfCorruptRecord", MALFORMED)
    return reader.schema(schema.add(MALFORMED, "string")).format(kind).load(path)


def _run_on_lines(names: list[str], separator: str) -> Column:
    """A quoted line break is legal, but not one after which each line is a whole row."""
    text, mark = F.concat_ws(separator, *map(column_at, names)), re.escape(separator)
    whole_row = rf"(?m)^(?:[^\n{mark}]*+{mark}){{{max(len(names) - 1, 1)}}}"
    runs_on = text.contains("\n") & (F.regexp_count(text, F.lit(whole_row)) > 1)
    return F.when(runs_on, F.regexp_count(text, F.lit(r"\n[^\r\n]")) + 1).otherwise(0)


def _guess_schema(
    spark: SparkSession,
    path: str,
    options: dict[str, str],
    optional: Iterable[str],
    is_complete: Callable[[StructType], bool],
) -> StructType:
    """From the first lines if they show every needed key: Spark's inference parses all of them."""
    records = []
    lines = spark.read.options(**options).text(path)
    for (line,) in lines.select(F.left("value", F.lit(LONGEST_SAMPLE))).take(SAMPLE_ROWS):
        with suppress(ValueError, RecursionError):
            # Spark would leave out a key that only ever holds an empty object.
            record = json.loads(line, object_hook=lambda fields: fields or None)
            records += [record] if isinstance(record, dict) else []
    guess = F.schema_of_json(json.dumps(records or [{}]), {"primitivesAsString": "true"})
    array = DataType.fromDDL(spark.range(1).select(guess).collect()[0][0])
    schema = array.elementType if isinstance(array, ArrayType) else None
    if not isinstance(schema, StructType) or not is_complete(schema):
        return spark.read.options(**options).json(path).schema
    # An optional key may first appear after the sample.
    taken = {name.strip().lower() for name in schema.names} | {"doc_ids", "doc_id", "position"}
    for name in optional:
        if name not in taken:
            schema.add(name, "string")
    return schema
