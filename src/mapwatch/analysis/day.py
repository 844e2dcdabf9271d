"""One published date: the settings that it was computed with, its lists and its labels."""

import datetime as dt
import json
import zlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mapwatch.arrays import distinct, encode, group, items, total, values, whole
from mapwatch.errors import ConfigError, InputError
from mapwatch.sources.lists import number_lists
from mapwatch.sources.text import category_columns
from mapwatch.warehouse.local import Reader, Row
from mapwatch.warehouse.sql import WHOLE_DAY, among, literal

LISTS = pa.schema(
    {
        "query": pa.string(),
        "doc_ids": pa.list_(pa.string()),
        "ranks": pa.list_(pa.int32()),
        "depth": pa.int32(),
        "searches": pa.int64(),
    }
)
_LABEL_COLUMNS = "query, doc_id, relevant, source, grade, p_relevant, impressions, clicks"


@dataclass(frozen=True)
class Day:
    reader: Reader
    date: dt.date

    @classmethod
    def of(cls, reader: Reader, wanted: dt.date | str | None = None) -> Day:
        return cls(reader, reader.published(wanted))

    @property
    def on(self) -> str:
        """The condition for the date's rows."""
        return f"date = {literal(self.date)}"

    @cached_property
    def overall(self) -> Row:
        """The row of `map_daily` for all searches, on merged labels."""
        return self.reader.rows("map_daily", f"{self.on} AND {WHOLE_DAY}")[0]

    @cached_property
    def run(self) -> Row:
        runs = self.reader.rows("runs", f"run_id = {literal(self.overall['run_id'])}")
        if not runs:
            raise InputError(
                f"The run of {self.date} has not finished. Wait for it, or run the date again."
            )
        return runs[0]

    @cached_property
    def settings(self) -> dict[str, Any]:
        """As they were that night, whatever the configuration says now."""
        return dict(json.loads(self.run["settings"]))

    @cached_property
    def has_detail(self) -> bool:
        """`maintain --keep-days` drops old dates' lists and labels, but not their MAP."""
        return bool(self.reader.rows("evidence", f"{self.on} LIMIT 1", "part"))

    def require(self, source: str = "merged") -> None:
        """Refuse a date whose lists, or whose labels from this source, are not there."""
        if not self.has_detail:
            raise InputError(
                f"The lists and labels of {self.date} are no longer kept. Name a later date."
            )
        if source not in {"merged", "editorial"} & {*self.settings["label_sources"]}:
            raise ConfigError(f"{self.date} has no {source} labels to use. Try --labels merged.")

    def labels_of(self, queries: Collection[str]) -> pa.Table:
        """All rows of a few queries, unjudged documents included."""
        return self.labels(among("query", queries))

    def judged(self) -> pa.Table:
        return self.labels("relevant IS NOT NULL")

    def labels(self, where: str = "true", only: pa.Array | None = None) -> pa.Table:
        """`only` names queries, when they are too many for SQL."""
        batches = self.reader.batches("labels", f"{self.on} AND {where}", _LABEL_COLUMNS)
        if only is not None:
            batches = (batch.filter(pc.is_in(batch["query"], only)) for batch in batches)
        return pa.concat_tables(batches)

    def lists_of(self, queries: Collection[str]) -> pa.Table:
        """The lists of a few queries. Only the pieces that can hold them are unpacked."""
        keys = (zlib.crc32(query.encode()) for query in queries)
        holds = " OR ".join(f"{key} BETWEEN low AND high" for key in keys) or "false"
        found = list(self.lists(pa.array(queries, pa.string()), holds))
        return pa.concat_tables(found) if found else LISTS.empty_table()

    def lists(self, queries: pa.Array, pieces: str = "true") -> Iterator[pa.Table]:
        """What these queries showed: `LISTS`, device and segments. A query is in one table."""
        for searches in self.pieces("searches", pieces):
            if searches := searches.filter(pc.is_in(searches["query"], queries)):
                categories = [pa.field(name, pa.string()) for name in category_columns(searches)]
                schema = pa.schema([*LISTS, *categories])
                yield searches.select(schema.names).cast(schema)

    def pieces(self, part: str, where: str) -> Iterator[pa.Table]:
        wanted = f"{self.on} AND part = {literal(part)} AND ({where})"
        return self.reader.pieces(wanted)


def distinct_lists(searches: pa.Table, *keys: str) -> pa.Table:
    """One row for each query, keys and list: by query, and the most shown list first."""
    owner, shown = items(searches["doc_ids"])
    slots = encode(shown)[0].astype(np.int64) << 24 | values(whole(searches["ranks"]).flatten())
    names = [encode(searches[name])[0] for name in ("query", *keys)]
    row, firsts = group(*names, number_lists(owner, len(searches), slots))
    counts = total(row, values(searches["searches"]), len(firsts)).astype(np.int64)
    table = searches.select([*LISTS.names[:-1], *keys]).take(firsts)
    table = table.add_column(len(LISTS) - 1, "searches", pa.array(counts))
    return table.take(np.lexsort((-counts, names[0][firsts])))


def most_shown(searches: pa.Table) -> pa.Table:
    """Each query's commonest list."""
    lists = distinct_lists(searches)
    return lists.take(group(distinct(lists["query"])[0])[1])
