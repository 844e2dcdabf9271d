"""OpenSearch User Behavior Insights: query records and events, as JSON lines or a bulk file.

A search's list comes from its query record. Impression events fill the ranks that the record
leaves open, which is all of them in the many applications that log no list.
"""

import datetime as dt
from collections.abc import Collection
from dataclasses import replace
from functools import reduce

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from mapwatch.config import Config
from mapwatch.config.sources import Clicks, Impressions
from mapwatch.sources.columns import Fields
from mapwatch.sources.files import open_location
from mapwatch.sources.logs import Log
from mapwatch.sources.rows import Basis

_SHARED = {
    "search_id": "query_id",
    "timestamp": "timestamp",
    "action": "action_name",
    "query": "user_query",
    "user_id": "client_id",
    "session_id": "session_id",
}
_OBJECT = "event_attributes.object.object_id"
_ORDINAL = "event_attributes.position.ordinal"
_BYTES_PER_RESULT = 40


def open_log(spark: SparkSession, config: Config, source: Impressions | Clicks) -> Log:
    if source.format != "ubi":
        return Log(spark, config, source)
    if isinstance(source, Clicks):
        return _Events(spark, config, source)
    return _Searches(spark, config, source)


class _Records(Log):
    """One kind of record, from files that may hold every kind."""

    def _paths(self) -> dict[str, str]:
        raise NotImplementedError

    def _is_wanted(self, fields: Fields) -> Column:
        raise NotImplementedError

    def _fields(self, path: str | None) -> Fields | None:
        paths = {name: tuple(theirs.split(".")) for name, theirs in self._paths().items()}
        schema = _schema([*paths.values(), ("index",), ("create",)], paths.get("doc_ids", ()))
        clicks = self._config.clicks
        holds_clicks = clicks is not None and clicks.path == self.source.path
        opened = open_location(self._spark, self.source, path, schema, holds_clicks=holds_clicks)
        if opened is None:
            return None
        wanted = self._is_wanted(Fields(opened, paths))
        return Fields(replace(opened, frame=opened.frame.where(wanted)), paths)


class _Events(_Records):
    """The click log."""

    def _paths(self) -> dict[str, str]:
        return {**_SHARED, "doc_id": _OBJECT, **self.source.columns}

    def _is_wanted(self, fields: Fields) -> Column:
        return fields.raw("action").isNotNull() | fields.malformed.isNotNull()

    def _columns(self, fields: Fields) -> dict[str, Column]:
        # Applications name their events freely. One that is about no document is not feedback.
        name = F.lower(F.trim(fields.short_text("action")))
        known = self._config.clicks.meanings if self._config.clicks else {}
        is_feedback = fields.raw("doc_id").isNotNull() | name.isin(*known)
        action = F.when(is_feedback, name).otherwise("ignore")
        return super()._columns(fields) | {"action": action, "query": fields.short_text("query")}


class _Shown(_Records):
    """Impression events, as a log with a row per result."""

    def _paths(self) -> dict[str, str]:
        paths = {"doc_id": _OBJECT, "position": _ORDINAL, "application": "application"}
        mapped = {k: v for k, v in self.source.columns.items() if k != "doc_ids"}
        return {**_SHARED, **paths, **mapped}

    def _is_wanted(self, fields: Fields) -> Column:
        return F.lower(F.trim(fields.raw("action"))) == "impression"

    def _columns(self, fields: Fields) -> dict[str, Column]:
        basis = F.when(fields.raw("doc_id").isNull(), Basis.NO_LIST).otherwise(Basis.EVENT)
        application = F.coalesce(fields.short_text("application"), F.lit(""))
        return super()._columns(fields) | {"basis": basis, "application": application}


class _Searches(_Records):
    """The impression log: query records, and the impression events of either source."""

    def __init__(self, spark: SparkSession, config: Config, source: Impressions) -> None:
        super().__init__(spark, config, source)
        places = [source]
        if (clicks := config.clicks) and clicks.format == "ubi" and clicks.path != source.path:
            theirs = clicks.model_dump(include={"path", "options", "max_unpack_ratio"})
            places += [source.model_copy(update=theirs)]
        self._shown = [_Shown(spark, config, place) for place in places]

    def rows(self, date: dt.date) -> list[DataFrame]:
        records = super().rows(date)
        if not (frames := [frame for log in self._shown for frame in log.rows(date)]):
            return records
        events = reduce(DataFrame.unionByName, frames)
        if "first_position" not in self.source.model_fields_set:
            if not (starts := _first_positions(events)):
                return records
            from_zero = F.col("application").isin([name for name in starts if not starts[name]])
            events = events.withColumn("position", F.col("position") + from_zero.cast("int"))
        return [*records, events.drop("application")]

    def estimate_results(self, date: dt.date) -> int:
        return sum(log.text_bytes(date) or 0 for log in self._shown) // _BYTES_PER_RESULT

    def _paths(self) -> dict[str, str]:
        names = (*self._config.categories, *self._config.refinements)
        custom = {name: f"query_attributes.{name}" for name in names}
        return {**_SHARED, "doc_ids": "query_response_hit_ids", **custom, **self.source.columns}

    def _is_wanted(self, fields: Fields) -> Column:
        is_bulk_header = F.col("index").isNotNull() | F.col("create").isNotNull()
        is_record = fields.raw("search_id").isNotNull() | ~is_bulk_header
        return fields.raw("action").isNull() & is_record

    def _columns(self, fields: Fields) -> dict[str, Column]:
        basis = F.when(fields.raw("doc_ids").isNull(), Basis.NO_LIST).otherwise(Basis.LIST)
        return super()._columns(fields) | {"basis": basis}


def _first_positions(events: DataFrame) -> dict[str, int]:
    """An application counts from 0 if, on the day, 0 is more than half as common as 1.

    It is never decided for one search, which a lost first event would shift.
    """
    zeros, ones = (F.count_if(F.col("position") == ordinal) for ordinal in (0, 1))
    found = events.groupBy("application").agg((2 * zeros <= ones).cast("int")).collect()
    return {row[0]: row[1] for row in found}


def _schema(paths: Collection[tuple[str, ...]], list_path: tuple[str, ...]) -> T.StructType:
    """Text at every path but one, so that no application's choice of types spoils a record."""
    schema = T.StructType()
    for name in dict.fromkeys(path[0] for path in paths):
        if below := [path[1:] for path in paths if path[0] == name and path[1:]]:
            schema.add(name, _schema(below, list_path[1:] if list_path[:1] == (name,) else ()))
        else:
            schema.add(name, T.ArrayType(T.StringType()) if list_path == (name,) else "string")
    return schema
