"""Run nights in this process, on the job's own steps, for trials that need many of them."""

import datetime as dt
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mapwatch import steps
from mapwatch.config import Config
from mapwatch.config.sources import REFINEMENTS
from mapwatch.night import Inputs, Night, compute_night, remember, summarize_day
from mapwatch.past import Past
from mapwatch.quality.profile import Profile
from mapwatch.quality.usual import recent_days
from mapwatch.shards import KEY_SPACE, Merge, Piece, Shard, Step, fold, key_range, text_keys
from mapwatch.sources.day import Day
from mapwatch.sources.lists import pack_ids
from mapwatch.sources.qrels import settle_grades
from mapwatch.sources.text import clean_ids


@dataclass(frozen=True)
class LocalPieces:
    """Implements `Pieces` with a list."""

    pieces: Sequence[Piece]

    def __add__(self, other: Self) -> Self:
        return type(self)([*self.pieces, *other.pieces])

    def only(self, *parts: str, below: int = KEY_SPACE) -> Self:
        return type(self)([p for p in self.pieces if p.part in parts and p.low < below])

    def per_shard(self, count: int, step: Step) -> Self:
        made: list[Piece] = []
        for low, high in (key_range(index, count) for index in range(count)):
            if inside := [p for p in self.pieces if p.low <= high and p.high >= low]:
                made += step(Shard(low, high, inside))
        return type(self)(made)

    def keep(self) -> Self:
        return self

    def collect(self) -> list[Piece]:
        return list(self.pieces)

    def gather(self, count: int, **merges: Merge) -> dict[str, pa.Table]:
        return fold(self.pieces, merges)

    def table(self, part: str) -> pa.Table:
        """One part as a plain table."""
        table = pa.concat_tables(piece.table for piece in self.only(part).pieces)
        plain = [getattr(field.type, "value_type", None) for field in table.schema]
        return pa.table(
            {
                field.name: column.cast(kind) if pa.types.is_dictionary(field.type) else column
                for field, column, kind in zip(table.schema, table.columns, plain, strict=True)
            }
        )


class LocalJob:
    """Takes logs as tables with mapwatch's own column names, and keeps the evidence in memory."""

    def __init__(self, config: Config, qrels: pa.Table | None = None, shards: int = 1) -> None:
        self.config, self.qrels, self.shards = config, qrels, shards
        self.evidence: dict[dt.date, LocalPieces] = {}
        self.profiles: dict[dt.date, Profile] = {}
        self.past = Past()

    def remember(self, date: dt.date, impressions: pa.Table, clicks: pa.Table | None) -> None:
        """Add a day to the window without scoring it."""
        recent = recent_days(self.profiles, date)
        today = summarize_day(self._inputs(date, impressions, clicks), self.config, recent)
        self.evidence[date] = today.only(*steps.STORED)

    def run(
        self,
        date: dt.date,
        impressions: pa.Table,
        clicks: pa.Table | None = None,
        *,
        force: bool = False,
    ) -> Night[LocalPieces]:
        night = compute_night(self._inputs(date, impressions, clicks), self.config, force=force)
        if night.results:
            self.profiles[date] = night.results.profile
            self.evidence[date] = night.results.evidence
        remember(self.past, date, night, may_page=True, can_send=True)
        return night

    def _inputs(
        self, date: dt.date, impressions: pa.Table, clicks: pa.Table | None
    ) -> Inputs[LocalPieces]:
        config, day = self.config, Day.of(date, self.config.timezone)
        logs = list(steps.file_impressions(self._as_read(impressions), day, config, self.shards))
        if config.clicks and clicks:
            logs += steps.file_clicks(self._as_read(clicks), day, config.clicks, self.shards)
        context = [
            pieces
            for earlier, pieces in self.evidence.items()
            if 0 < (date - earlier).days < config.window_days
        ]
        rows = sum(piece.rows for pieces in context for piece in pieces.only("clicks").pieces)
        counts: Mapping[str, int] = {}
        if config.qrels and self.qrels:
            grades, counts = settle_grades(self.qrels)
            context.append(LocalPieces(steps.file_grades(grades)))
        return Inputs(
            date,
            self.shards,
            LocalPieces(logs),
            context,
            rows,
            counts,
            lambda log: 1,
            self.past,
            self.profiles,
        )

    def _as_read(self, rows: pa.Table) -> pa.Table:
        """The columns that `sources.logs` has Spark hand over."""
        columns = dict(zip(rows.column_names, rows.combine_chunks().columns, strict=True))
        columns["key"] = text_keys(clean_ids(rows["search_id"]))
        columns["timestamp"] = rows["timestamp"].cast(pa.timestamp("us", "UTC")).cast(pa.int64())
        columns["malformed"] = np.zeros(len(rows), bool)
        if "doc_ids" in columns:
            lists = columns["doc_ids"]
            columns |= {"doc_ids": pack_ids(lists), "length": pc.list_value_length(lists)}
        shared = pa.array(["", *(self.config.impressions.shared_user_ids or ())])
        ids = [
            clean_ids(columns.pop(name)) for name in ("user_id", "session_id") if name in columns
        ]
        hashes = [np.where(pc.is_in(text, shared), 0, text_keys(text) + 1) for text in ids]
        if hashes:
            columns["user"] = np.where(hashes[0] > 0, hashes[0], hashes[-1])
        if len(hashes) > 1:
            columns["session"] = hashes[1]
        for index, name in enumerate(self.config.categories):
            if name in columns:
                columns[f"category_{index}"] = _as_text(columns.pop(name))
        for name in columns.keys() & REFINEMENTS:
            if name in self.config.refinements:
                columns[name] = _as_text(columns[name])
            else:
                del columns[name]
        return pa.table(columns)


def _as_text(column: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    """JSON, if it is nested."""
    if not pa.types.is_nested(column.type):
        return column.cast(pa.string())
    return pa.array(map(json.dumps, column.to_pylist(maps_as_pydicts="strict")), pa.string())
