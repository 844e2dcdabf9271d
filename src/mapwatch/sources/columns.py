"""Find mapwatch's columns among the user's, and give each its type."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import reduce

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from mapwatch.config import Config
from mapwatch.config.sources import Clicks, Impressions, LogSource, Source
from mapwatch.errors import InputError, quoted
from mapwatch.sources.files import Opened, open_location
from mapwatch.sources.rows import MAX_RANK
from mapwatch.sources.text import MAX_ID_LENGTH, NO_VALUE, UNDECODABLE
from mapwatch.sources.text_files import LONGEST_SAMPLE, MALFORMED, SAMPLE_ROWS, column_at
from mapwatch.spark.errors import refusals

_TIME = "_parsed_time"
_ANY_SEPARATOR = r"\s*[|,;]\s*|\s+"


@dataclass(frozen=True)
class Fields:
    """An opened location, with the path of each of our columns that it has."""

    opened: Opened
    paths: dict[str, tuple[str, ...]]
    # The columns that it should have and has not, each with the message that says so.
    lacking: dict[str, str] = field(default_factory=dict)

    def __contains__(self, name: str) -> bool:
        return name in self.paths

    @property
    def frame(self) -> DataFrame:
        return self.opened.frame

    def select(self, columns: dict[str, Column]) -> DataFrame:
        frame = self.frame
        if self.opened.text_bytes:
            # Spark would copy the parsing of the time into every comparison with it. It does not
            # copy what it takes to be unrepeatable.
            once = F.when(F.spark_partition_id() >= 0, columns["timestamp"])
            frame, columns = frame.withColumn(_TIME, once), {**columns, "timestamp": F.col(_TIME)}
        return frame.select([column.alias(name) for name, column in columns.items()])

    def raw(self, name: str) -> Column:
        return column_at(*self.paths[name])

    def type(self, name: str) -> T.DataType:
        return self.frame.select(self.raw(name)).schema[0].dataType

    @property
    def malformed(self) -> Column:
        """The text of a row that does not parse; null for the others."""
        return F.col(MALFORMED) if MALFORMED in self.frame.columns else F.lit(None).cast("string")

    def text(self, name: str) -> Column:
        kind = self.type(name)
        if not isinstance(kind, T.AtomicType | T.NullType):
            raise InputError(
                f"{self.opened.where}: {name} should be one value, but "
                f"'{'.'.join(self.paths[name])}' is "
                f"{kind.simpleString()}. Name the right field under 'columns'."
            )
        # A query that is not UTF-8 stays so, and is rejected under that reason.
        return (
            self.raw(name).cast("string")
            if name == "query" and isinstance(kind, T.BinaryType)
            else _as_text(self.raw(name), kind)
        )

    def short_text(self, name: str) -> Column:
        """A text that is past every limit gives way to one just past them, before it travels."""
        text = self.text(name)
        is_huge = F.octet_length(text) > 4 * MAX_ID_LENGTH
        return F.when(is_huge, "x" * (MAX_ID_LENGTH + 1)).otherwise(text)

    def any_text(self, name: str) -> Column:
        """A value of any type and size as text: JSON if it is nested, and a digest if too long."""
        is_plain = isinstance(self.type(name), T.AtomicType | T.NullType)
        text = self.text(name) if is_plain else F.to_json(self.raw(name))
        return F.when(F.octet_length(text) > MAX_ID_LENGTH, F.md5(text)).otherwise(text)

    def number(self, name: str) -> Column:
        """Null where there is no value, and NaN where there is one that is not a number."""
        if isinstance(self.type(name), T.NumericType | T.BooleanType):
            return F.nanvl(self.raw(name).cast("double"), F.lit(None))
        text = F.trim(self.text(name))
        # A comma before three digits may group thousands, so that one is left unread.
        decimal_comma = F.regexp_replace(text, r"^([-+]?\d+),(\d{1,2}|\d{4,})$", "$1.$2")
        number = F.when(text.contains(","), decimal_comma).otherwise(text).try_cast("double")
        otherwise = F.when(~F.lower(text).isin(*NO_VALUE), float("nan"))
        return F.coalesce(F.nanvl(number, F.lit(None)), otherwise)

    def time(self, name: str) -> Column:
        """A timestamp, from one, from ISO text or from an epoch number; null if unreadable."""
        column, kind = self.raw(name), self.type(name)
        if isinstance(kind, T.TimestampType | T.TimestampNTZType | T.DateType):
            return column.cast("timestamp")
        if isinstance(kind, T.LongType) and self.opened.has_zoneless_nanos():
            on_the_clock = F.to_utc_timestamp(_from_epoch(column), F.current_timezone())
            return F.when(column >= 10**17, on_the_clock).otherwise(_from_epoch(column))
        if isinstance(kind, T.NumericType):
            return _from_epoch(column)
        text = self.text(name)
        # The year must come first: Spark would take a bare time of day for today's.
        is_iso = F.substring(F.ltrim(text), 5, 1) == "-"
        return F.when(is_iso, text.try_cast("timestamp")).otherwise(_from_epoch(text))

    def id_list(self, name: str, separator: str | None) -> Column:
        """A list of ids, from an array or from text; null for text that is not a list."""
        column, kind = self.raw(name), self.type(name)
        empty = F.array().cast("array<string>")
        if isinstance(kind, T.ArrayType) and isinstance(
            kind.elementType, T.AtomicType | T.NullType
        ):
            element = kind.elementType
            if isinstance(element, T.FractionalType | T.BinaryType):
                column = F.transform(column, lambda item: _as_text(item, element))
            return F.coalesce(column.cast("array<string>"), empty)
        text = F.trim(self.text(name))
        is_json = text.startswith("[")
        plain = F.btrim(text, F.lit("{}"))  # PostgreSQL writes {a,b}.
        separator = separator or self._separator_in(plain, ~is_json)
        # Java splits at one escaped mark without compiling a pattern for each row.
        escaped = re.sub(r"([^a-zA-Z0-9])", r"\\\1", separator)
        pattern = {"": _ANY_SEPARATOR, " ": r"\s+"}.get(separator, escaped)
        return (
            F.when(text.isNull() | text.isin("", "null", "NULL", "\\N"), empty)
            .when(is_json, F.from_json(text, "array<string>"))
            .otherwise(F.split(plain, pattern, MAX_RANK + 1))
        )

    def _separator_in(self, lists: Column, condition: Column) -> str:
        """Empty if the first rows have no two ids to separate."""
        start = F.left(lists, F.lit(LONGEST_SAMPLE))
        rows = self.frame.select(F.when(condition & self.malformed.isNull(), start))
        sample = [row[0] or "" for row in rows.take(SAMPLE_ROWS)]
        found = [mark for mark in "|,;" if any(mark in text for text in sample)]
        if len(found) > 1:
            raise InputError(
                f"{self.opened.where}: the ids in doc_ids could be separated by any of "
                f"{quoted(found)}. Set impressions.list_separator."
            )
        return found[0] if found else " " * any(" " in text for text in sample)


def open_fields(
    spark: SparkSession, config: Config, source: LogSource, path: str | None
) -> Fields | None:
    """Open a location and find its columns. None when it holds no files."""
    wanted = config.columns_of(source)

    def lacking(schema: T.StructType) -> list[str]:
        found = _match(schema, source, wanted, config.segments)
        needed = [*source.REQUIRED, *source.columns]
        if isinstance(source, Impressions):
            by_row = "doc_ids" not in found and ("doc_id" in found or "position" in found)
            needed += [*(("doc_id", "position") if by_row else ("doc_ids",)), *config.segments]
        return [name for name in dict.fromkeys(needed) if name not in found]

    def free_form(schema: T.StructType) -> dict[tuple[str, ...], bool]:
        """The fields whose keys and types vary by row, each with whether ours lie inside it."""
        found = _match(schema, source, wanted, config.segments)
        return {
            field: any(other[: len(field)] == field != other for other in found.values())
            for field in filter(None, map(found.get, ("ranker", *config.refinements)))
        }

    opened = open_location(
        spark,
        source,
        path,
        lambda schema: not lacking(schema) and not any(free_form(schema).values()),
        holds_clicks=isinstance(source, Clicks),
        unparsed=lambda schema: [
            at for at, is_entered in free_form(schema).items() if not is_entered
        ],
    )
    if opened is None or opened.frame.columns == [MALFORMED]:  # Or only empty files.
        return None
    paths = _match(opened.frame.schema, source, wanted, config.segments)
    with refusals(f"{source.NAME}: cannot read {opened.where}"):
        opened.check_columns(set(paths.values()))
    missing = lacking(opened.frame.schema)
    return Fields(opened, paths, {name: _explain(name, source, opened) for name in missing})


def _paths(kind: T.DataType, above: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    if isinstance(kind, T.ArrayType):
        yield from _paths(kind.elementType, above)
    elif isinstance(kind, T.StructType):
        for member in kind:
            yield (*above, member.name)
            yield from _paths(member.dataType, (*above, member.name))


def _match(
    schema: T.StructType, source: Source, wanted: Iterable[str], segments: Iterable[str]
) -> dict[str, tuple[str, ...]]:
    """Names match whatever their case, spaces, hyphens and underscores, and an exact match wins."""

    def loose(name: str) -> str:
        return re.sub(r'[\s\ufeff"_-]', "", name).casefold()

    exact = {".".join(path): path for path in _paths(schema)}
    relaxed = {loose(name): path for name, path in exact.items()}
    theirs = {name: source.columns.get(name, name) for name in wanted}
    # A column that the user has mapped is spoken for, even if it bears another of our names.
    mapped = {loose(name) for name in source.columns.values()}
    unasked = {*source.OPTIONAL} - {*source.columns, *segments}
    return {
        ours: path
        for ours, name in theirs.items()
        if (path := exact.get(name) or relaxed.get(loose(name)))
        and (ours not in unasked or loose(name) not in mapped)
    }


def _explain(missing: str, source: Source, opened: Opened) -> str:
    theirs = source.columns.get(missing, missing)
    present = [name for name in opened.frame.columns if name != MALFORMED]
    header = "".join(present)
    if UNDECODABLE in header or "\0" in header:
        remedy = f"The file is not UTF-8: save it as that, or set {source.NAME}.options.encoding."
    elif present == ["_corrupt_record"]:
        remedy = "It does not hold JSON lines: write one object on each line."
    elif len(present) == 1 and (marks := [mark for mark in ";\t|," if mark in header]):
        remedy = f'Its fields are separated by {marks[0]!r}: set {source.NAME}.options to {{sep: "'
        remedy += marks[0].replace("\t", "\\t") + '"}.'
    else:
        yours = next(iter(get_close_matches(theirs, present, n=1)), "your_column")
        remedy = f"Name it under {source.NAME}.columns, as in {{{missing}: {yours}}}."
        if missing == "doc_ids":
            remedy += " A log with one row per result needs doc_id and position instead."
        if opened.text_bytes and not {*source.REQUIRED, *source.columns.values()} & {*present}:
            remedy += " In a CSV file, the header must be the first line."
    return (
        f"{source.NAME}: {opened.where} has no column {theirs!r}. "
        f"It has {quoted(present[:30])}. {remedy}"
    )


def _as_text(column: Column, kind: T.DataType) -> Column:
    """A whole number becomes its digits, even in the float column that a blank cell forces."""
    if isinstance(kind, T.BinaryType):  # Bytes that are no text, such as a UUID, become hex.
        return F.coalesce(F.try_validate_utf8(column.cast("string")), F.lower(F.hex(column)))
    if not isinstance(kind, T.FractionalType):
        return column.cast("string")
    digits = column.try_cast("decimal(38,0)")
    return F.when(digits == column, digits.cast("string")).when(
        ~F.isnan(column), column.cast("string")
    )


def _from_epoch(column: Column) -> Column:
    """Between 1973 and 5138, the size of a number tells seconds from milli-, micro- and nano-."""
    size = column.try_cast("double")
    units = [(1e11, 1e6), (1e14, 1e3), (1e17, 1.0), (1e20, 1e-3)]
    micros = reduce(
        lambda cases, unit: cases.when(size < unit[0], size * unit[1]),
        units,
        F.when(size < 1e8, F.lit(None)),
    )
    return F.timestamp_micros(micros.cast("long"))
