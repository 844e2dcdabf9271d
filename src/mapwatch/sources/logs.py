"""Select the rows of the impression and click logs that one date needs."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import or_

from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from mapwatch.config import Config
from mapwatch.config.sources import Clicks, Impressions
from mapwatch.errors import InputError
from mapwatch.sources.columns import Fields, open_fields
from mapwatch.sources.day import CLICK_REACH, HOUR, PAGE_REACH, Day
from mapwatch.sources.lists import SEPARATOR
from mapwatch.sources.rows import MAX_RANK, USER_PAST_LIMIT
from mapwatch.sources.text import MAX_ID_LENGTH
from mapwatch.sources.text_files import SAMPLE_ROWS
from mapwatch.spark.errors import refusals, shown
from mapwatch.spark.storage import Place

# Low guesses of the text that one shown result takes. They only decide how work is divided.
_BYTES_PER_LISTED_RESULT = 16
_BYTES_PER_RESULT_ROW = 64
_PADDING = " \t\r\n"
_NOT_DELIMITERS = r'[^,;|\t"{}\[\]]+'
# Ids that everyone who is not signed in shares. Taken for one user, they would pass for a bot.
_NOBODY = (
    *("", "-", "0", "-1", "null", "none", "nan", "na", "n/a", "\\n", "undefined", "unknown"),
    *("anon", "anonymous", "guest"),
)
_NIL_UUID = "00000000-0000-0000-0000-000000000000"
# Without these, rows cannot be used or would be misread. Any other column may begin on some date.
_ESSENTIAL = {*Impressions.REQUIRED, *Clicks.REQUIRED, "doc_ids", "position"}
_NEVER_OPTIONAL = {*_ESSENTIAL, "offset", "action"}


@dataclass(frozen=True)
class _Location:
    fields: Fields
    rows: DataFrame | None  # None if it lacks the columns that tie a row to a search and a date.

    @cached_property
    def size(self) -> int:
        return self.rows.count() if self.rows else 0


class Log:
    """One log. Each of its locations is opened once, however many dates use it."""

    def __init__(self, spark: SparkSession, config: Config, source: Impressions | Clicks) -> None:
        self._spark, self._config, self.source = spark, config, source
        self._locations: dict[str | None, _Location | None] = {}
        self._bytes: dict[str | None, int] = {}
        self._last_seen: dict[str, dt.date] = {}  # For each column, among the opened dates.

    def has(self, date: dt.date) -> bool:
        return self._open(date) is not None

    def require_any(self, dates: Sequence[dt.date]) -> None:
        """Open the dates' locations, so that a fault shows before anything is written."""
        if not (present := [date for date in dates if self.has(date)]):
            advice = ", or choose a date that has logs" if self.source.is_dated else ""
            raise InputError(
                f"{self.source.NAME}: no data at {self.where(dates[0])}. "
                f"Check {self.source.NAME}.path{advice}."
            )
        # The last date asked of the clicks is the morning after, which is only a neighbour.
        is_own = isinstance(self.source, Impressions) or len(present) == 1
        for date in present:
            if is_own or date != dates[-1]:
                self._require_columns(date)

    def where(self, date: dt.date) -> str:
        return shown(self.source.path_on(date) or f"table {self.source.table}")

    def rows(self, date: dt.date) -> list[DataFrame]:
        """The date's rows and a margin on each side, where its searches may begin or end.

        A row with no readable time comes too, and so does one filed under a date so far from its
        own that no run would see it, so that both are counted.
        """
        self._require_columns(date)
        day = Day.of(date, self._config.timezone)
        reach = CLICK_REACH if isinstance(self.source, Clicks) else PAGE_REACH
        near = _during(day.widened(PAGE_REACH, reach))
        stray = F.col("timestamp").isNull()
        wanted = {date: near | stray}
        if self.source.is_dated:
            wanted[date] |= ~_during(day.with_neighbours)
            wanted |= {date + dt.timedelta(days=step): near for step in (-1, 1)}
        return [
            location.rows.where(condition).withColumn("timestamp", F.unix_micros("timestamp"))
            for filed_under, condition in wanted.items()
            if (location := self._open(filed_under)) and location.rows
        ]

    def columns(self, date: dt.date) -> dict[str, str]:
        """The log's own name for each of our columns that it has on the date."""
        location = self._open(date)
        paths = location.fields.paths if location else {}
        return {ours: ".".join(path) for ours, path in paths.items()}

    def files(self, date: dt.date) -> set[str]:
        """The addresses of the files that `rows` reads."""
        days = (date + dt.timedelta(days=step) for step in (-1, 0, 1))
        frames = {id(found): found.fields.frame for day in days if (found := self._open(day))}
        return {file for frame in frames.values() for file in frame.inputFiles()}

    def size(self, date: dt.date) -> int:
        """The number of rows at the date's location, whatever their times."""
        location = self._open(date)
        return location.size if location else 0

    def stored_bytes(self, date: dt.date) -> int:
        """The size of the date's location, found without reading it; -1 for a catalog table."""
        if (path := self.source.path_on(date)) not in self._bytes:
            with refusals(f"{self.source.NAME}: cannot read {self.where(date)}"):
                self._bytes[path] = Place(self._spark, path).size() if path else -1
        return self._bytes[path]

    def rows_in_next(self, date: dt.date) -> int:
        """How many of the date's rows are at the next date's location, its first minute included.

        That is where late events land, and the clicks of a search just before midnight.
        """
        location = self._open(date + dt.timedelta(days=1))
        stretch = Day.of(date, self._config.timezone).widened(0, HOUR // 60)
        return location.rows.where(_during(stretch)).count() if location and location.rows else 0

    def text_bytes(self, date: dt.date) -> int | None:
        """Roughly how much text the date's location holds, if it is CSV or JSON."""
        location = self._open(date)
        measure = location.fields.opened.text_bytes if location else None
        return measure() if measure else None

    def estimate_results(self, date: dt.date) -> int:
        """Roughly how many results the date's impressions show, without a pass over them."""
        self._require_columns(date)
        location = self._open(date)
        if location is None or location.rows is None:
            return 0
        by_page = "doc_ids" in location.fields
        if (text_bytes := self.text_bytes(date)) is not None:
            return text_bytes // (_BYTES_PER_LISTED_RESULT if by_page else _BYTES_PER_RESULT_ROW)
        rows = location.rows
        if not self.source.is_dated:
            rows = rows.where(_during(Day.of(date, self._config.timezone)))
        if not by_page:
            return rows.count()
        lengths = [min(row[0] or 0, MAX_RANK) for row in rows.select("length").take(SAMPLE_ROWS)]
        return rows.count() * max(10, sum(lengths) // SAMPLE_ROWS)

    def _require_columns(self, date: dt.date) -> None:
        """A date may lack a column that begins later. What its neighbours lack is their affair."""
        location = self._open(date)
        for name, message in location.fields.lacking.items() if location else ():
            self._open(date + dt.timedelta(days=1))
            if name in _NEVER_OPTIONAL or self._last_seen.get(name, date) <= date:
                raise InputError(message)

    def _open(self, date: dt.date) -> _Location | None:
        path = self.source.path_on(date)
        if path not in self._locations:
            self.stored_bytes(date)  # First, so that a file that lands meanwhile shows as a change.
            fields = self._fields(path)
            self._locations[path] = _Location(fields, self._select(fields)) if fields else None
            for name in fields.paths if fields else ():
                self._last_seen[name] = max(date, self._last_seen.get(name, date))
        return self._locations[path]

    def _select(self, fields: Fields) -> DataFrame | None:
        if not (lacking := _ESSENTIAL & fields.lacking.keys()):
            return fields.select(self._columns(fields))
        if lacking & {"search_id", "timestamp"}:
            return None
        # A neighbouring date may have rows here. They are counted, under `missing_column`.
        blanks = {name: (f"_no_{name}",) for name in lacking}
        frame = fields.frame.withColumns(
            {f"_no_{name}": F.array() if name == "doc_ids" else F.lit(None) for name in lacking}
        )
        filled = Fields(replace(fields.opened, frame=frame), fields.paths | blanks)
        return filled.select(self._columns(filled) | {"incomplete": F.lit(True)})

    def _fields(self, path: str | None) -> Fields | None:
        return open_fields(self._spark, self._config, self.source, path)

    def _columns(self, fields: Fields) -> dict[str, Column]:
        """Our columns, under our names. Optional ones that the log lacks are left out."""
        search_id = _trimmed(fields.short_text("search_id"))
        columns = {
            "search_id": search_id,
            "key": F.shiftrightunsigned(F.xxhash64(search_id), 32),
            "timestamp": fields.time("timestamp"),
            "malformed": fields.malformed.isNotNull(),
            # These two are for the sample of rejected rows, which must quote no id.
            "shape": F.regexp_replace(F.left(fields.malformed, F.lit(2000)), _NOT_DELIMITERS, "x"),
            "file": _file_code(fields.frame),
        }
        if (run_on := fields.opened.run_on_lines) is not None:
            # The lines may be of any date, so they have no time and every date counts them.
            columns |= {"run_on": run_on, "timestamp": F.when(run_on == 0, columns["timestamp"])}
        if isinstance(self.source, Clicks):
            return columns | _click_columns(fields)
        return columns | _impression_columns(fields, self._config)


def _impression_columns(fields: Fields, config: Config) -> dict[str, Column]:
    columns = {"query": fields.short_text("query")}
    if "doc_ids" in fields:
        columns |= packed(fields.id_list("doc_ids", config.impressions.list_separator))
    else:
        columns |= {"doc_id": fields.short_text("doc_id"), "position": fields.number("position")}
    if "offset" in fields:
        columns["offset"] = fields.number("offset")
    ids = [F.trim(fields.text(name)) for name in ("user_id", "session_id") if name in fields]
    if ids:
        # Only a hash travels, to spot bots and repeated queries. Not even that is stored.
        hashes = [_hashed(text, config.impressions.shared_user_ids or ()) for text in ids]
        is_long = reduce(or_, map(_is_too_long, ids))
        columns["user"] = F.when(is_long, USER_PAST_LIMIT).otherwise(F.coalesce(*hashes))
        if len(hashes) > 1:
            columns["session"] = hashes[1]
    if "user_agent" in fields:
        columns["user_agent"] = fields.short_text("user_agent")
    for index, name in enumerate(config.categories):
        if name in fields:
            read = fields.short_text if name in config.reported else fields.any_text
            columns[f"category_{index}"] = read(name)
    return columns | {name: fields.any_text(name) for name in config.refinements if name in fields}


def _hashed(user: Column, shared: Sequence[str]) -> Column:
    """Null for an id that stands for no one person."""
    is_nobody = _is_nobody(user) | user.isin(*shared) if shared else _is_nobody(user)
    return F.when(~is_nobody, F.shiftrightunsigned(F.xxhash64(user), 1))


def _is_too_long(text: Column) -> Column:
    return (F.octet_length(text) > MAX_ID_LENGTH) & (F.length(text) > MAX_ID_LENGTH)


def _is_nobody(user: Column) -> Column:
    is_short = F.octet_length(user) <= max(map(len, _NOBODY))  # Spares folding most ids' case.
    return (is_short & F.lower(user).isin(*_NOBODY)) | (user == _NIL_UUID)


def packed(docs: Column) -> dict[str, Column]:
    """A list of ids in the form that `lists` describes, and its length."""
    joined = F.call_function("array_join", docs, F.lit(SEPARATOR).cast("string"), F.lit(""))
    length = F.array_size(docs)
    # A list that is too long is rejected by its length alone.
    ids = F.when(length > MAX_RANK, F.lit(b"")).otherwise(joined.cast("binary"))
    return {"doc_ids": ids, "length": length}


def _click_columns(fields: Fields) -> dict[str, Column]:
    columns = {"doc_id": fields.short_text("doc_id")}
    if "dwell_seconds" in fields:
        columns["dwell_seconds"] = fields.number("dwell_seconds")
    if "action" in fields:
        columns["action"] = fields.short_text("action")
    return columns


def _trimmed(text: Column) -> Column:
    """Trimming by a set of characters is slow in Spark, so only a padded text goes through it."""
    ends = (end(mark) for mark in _PADDING for end in (text.startswith, text.endswith))
    return F.when(reduce(or_, ends), F.btrim(text, F.lit(_PADDING))).otherwise(text)


def _file_code(frame: DataFrame) -> Column:
    """Unlike `input_file_name`, the metadata column lets Spark push filters down to the files."""
    try:
        address = frame.metadataColumn("_metadata")["file_path"]
        frame.select(address).schema  # noqa: B018 - Resolves the column, which a view may lack.
    except AnalysisException:
        return F.lit(0).cast("long")
    return F.crc32(address.cast("binary"))


def _during(day: Day) -> Column:
    start, end = (F.timestamp_micros(F.lit(bound)) for bound in (day.start, day.end))
    return (F.col("timestamp") >= start) & (F.col("timestamp") < end)
