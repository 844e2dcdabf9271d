"""Clean raw log rows, and count every row that is turned away under its reason."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mapwatch.arrays import Bools, Floats, Ints, lookup, run_starts, values, whole
from mapwatch.config.sources import Impressions
from mapwatch.masks import mask_as_written
from mapwatch.sources import feedback
from mapwatch.sources.day import Day
from mapwatch.sources.devices import find_devices
from mapwatch.sources.floods import sum_faults
from mapwatch.sources.lists import has_long_id, is_garbled, pack_lists, rank_lists
from mapwatch.sources.refinements import clean_refinements
from mapwatch.sources.rejects import Rejects
from mapwatch.sources.text import (
    clean_ids,
    is_too_long,
    normalize_category,
    normalize_query,
    respell,
    segment_column,
)

MAX_RANK = 10_000
MAX_QUERY_LENGTH = 2_000
# In place of the hash of a user or session id that is too long.
USER_PAST_LIMIT = -1
_NAMED_ACTIONS = 20
# What a client sends that has lost the search's id. However many there are, they are no flood.
_LOST_IDS = pa.array(["null", "NULL", "None", "undefined", "NaN", "nan", "\\N", "-"])


class Basis:
    """How a page knows its results, the most trusted first. Only UBI has more than the first."""

    LIST, NO_LIST, EVENT = range(3)


class _Sieve:
    """Rows drop out at their first fault. Those of other dates are counted by their own run."""

    def __init__(
        self, name: str, rows: pa.Table, day: Day, is_dated: bool, rejects: Rejects
    ) -> None:
        self._name, self._rows, self._rejects = name, rows, rejects
        self.tally: Counter[str] = Counter()
        self.kept = np.ones(len(rows), bool)
        times = values(rows["timestamp"], null=0)
        timeless = values(rows["timestamp"].is_null())
        self.is_ours = day.holds(times) | ~day.with_neighbours.holds(times)
        if "run_on" in rows.column_names:
            self.tally[f"{name}.rejected.unclosed_quote"] = int(values(rows["run_on"]).sum())
            self.kept &= values(rows["run_on"]) == 0
            rejects.add(name, "unclosed_quote", rows, ~self.kept)
        if not is_dated:
            # Nothing ties these to any one date, so the gate weighs them against the whole log.
            self.tally[f"{name}.undated"] = int((timeless & self.kept).sum())
            is_malformed = values(rows["malformed"])
            rejects.add(name, "malformed_row", rows, timeless & self.kept & is_malformed)
            rejects.add(name, "bad_timestamp", rows, timeless & self.kept & ~is_malformed)
            self.kept &= ~timeless
        self.reject("malformed_row", values(rows["malformed"]))
        self.reject("bad_timestamp", timeless)
        self.reject("filed_under_another_date", ~day.with_neighbours.holds(times))
        self.reject("missing_column", np.full(len(rows), "incomplete" in rows.column_names))

    def reject(self, reason: str, faulty: Bools) -> None:
        self._rejects.add(self._name, reason, self._rows, faulty & self.kept & self.is_ours)
        self.drop(f"rejected.{reason}", faulty)

    def drop(self, outcome: str, rows: Bools) -> None:
        self.tally[f"{self._name}.{outcome}"] += int((rows & self.kept & self.is_ours).sum())
        self.kept &= ~rows


def clean_impressions(
    rows: pa.Table, day: Day, source: Impressions, categories: Sequence[str], rejects: Rejects
) -> tuple[pa.Table, Counter[str]]:
    """Impressions of either shape as pages: a search's attributes and a packed list.

    `rows` tells how many rows of the log each page stands for. Where `offset` is not 0, `ranks`
    holds positions, which `apply_offsets` has yet to settle.
    """
    sieve = _Sieve("impressions", rows, day, source.is_dated, rejects)
    sieve.reject("no_search_id", _lacks_search_id(rows))
    sieve.reject("id_past_limit", _has_long_id(rows))
    offset = _optional(rows, "offset", 0.0)
    sieve.reject("bad_offset", ~_is_whole(offset) | (offset < 0))
    offset = np.where(sieve.kept, offset, 0)
    by_page = "doc_ids" in rows.column_names
    if by_page:
        length = values(rows["length"], null=0)
        is_unread = values(rows["doc_ids"].is_null())
        sieve.reject("bad_result_list", is_unread | is_garbled(rows["doc_ids"], length))
        sieve.reject("rank_past_limit", offset + length > MAX_RANK)
        pages, lists = _listed(_keep(rows, sieve.kept), offset[sieve.kept].astype(np.int16))
    else:
        sieve.reject("bad_result_list", is_garbled(rows["doc_id"], 1))
        # A row with no document is how this shape logs a search that found nothing.
        shows = values(pc.not_equal(clean_ids(rows["doc_id"]), ""))
        position = values(rows["position"], null=np.nan) - source.first_position + 1
        sieve.reject("bad_position", shows & ~_is_whole(position))
        sieve.reject("position_before_first", shows & (position < 1))
        position, offset = np.where(shows, position, 0), np.where(shows, offset, 0)
        least_rank = np.where(position > offset, position, offset + position)
        sieve.reject("rank_past_limit", least_rank > MAX_RANK)
        places = (numbers[sieve.kept].astype(np.int16) for numbers in (position, offset))
        pages, lists = _gathered(_keep(rows, sieve.kept), *places)

    columns = {name: pages[name] for name in ("search_id", "key", "timestamp")}
    columns["file"] = _optional(pages, "file", 0).astype(np.uint32)
    columns["query"] = respell(pages["query"], normalize_query)
    columns["basis"] = _optional(pages, "basis", Basis.LIST).astype(np.int8)
    logged = {name: _text(pages, f"category_{index}") for index, name in enumerate(categories)}
    agents = pages["user_agent"] if "user_agent" in pages.column_names else None
    columns["device"], crawler = find_devices(logged.pop("device"), agents, source)
    user, session = (_optional(pages, name, 0).astype(np.int64) for name in ("user", "session"))
    columns["user"] = np.where(crawler > 0, crawler, user)
    # A session is known only within its user, and is 0 where it already stands in for the user.
    columns["session"] = np.where((session > 0) & (crawler == 0), user ^ session, 0)
    for name, column in logged.items():
        columns[segment_column(name)] = respell(column, normalize_category)
    return pa.table(columns | clean_refinements(pages) | lists), sieve.tally


def _listed(rows: pa.Table, offset: Ints) -> tuple[pa.Table, dict[str, pa.Array]]:
    """Each row is a page."""
    lists = {"doc_ids": rows["doc_ids"], "ranks": rank_lists(values(rows["length"]), offset)}
    lists["offset"] = pa.array(np.zeros_like(offset))
    return rows, {"rows": pa.array(np.ones(len(rows), np.int32)), **lists}


def _gathered(rows: pa.Table, position: Ints, offset: Ints) -> tuple[pa.Table, dict[str, pa.Array]]:
    """Neighbouring rows that differ only in their result, and go down the page, are one page."""
    shared = rows.drop_columns(["doc_id", "position"])
    starts = run_starts(offset, position + offset > MAX_RANK)  # Those may yet be rejected.
    starts[1:] |= position[1:] <= position[:-1]
    for column in map(whole, shared.columns):
        missing = values(column.is_null())
        starts[1:] |= values(pc.not_equal(column[1:], column[:-1]), null=False)
        starts[1:] |= missing[1:] != missing[:-1]
    pages, page = shared.filter(starts), np.cumsum(starts) - 1
    lists = pack_lists(page, len(pages), whole(rows["doc_id"]), position)
    lists["offset"] = pa.array(offset[starts])
    return pages, {"rows": pa.array(np.bincount(page).astype(np.int32)), **lists}


def clean_clicks(
    rows: pa.Table, day: Day, meanings: Mapping[str, str], rejects: Rejects, *, is_dated: bool
) -> tuple[pa.Table, pa.Table, Counter[str]]:
    """Click events, each with the `feedback` byte of its action and dwell; and `sum_faults`."""
    sieve = _Sieve("clicks", rows, day, is_dated, rejects)
    names = respell(_text(rows, "action"), lambda name: name.strip().lower())
    action = lookup(names, pa.array(meanings, pa.string()))
    flags = np.array([feedback.OF_ACTION.get(meaning, 0) for meaning in meanings.values()])[action]
    sieve.drop("ignored", (action >= 0) & (flags == 0))
    sieve.reject("no_search_id", _lacks_search_id(rows))
    unknown = pc.value_counts(names.filter((action < 0) & sieve.kept & sieve.is_ours))
    for entry in unknown.sort("descending", by="counts")[:_NAMED_ACTIONS].to_pylist():
        sieve.tally[f"unknown_action.{mask_as_written(entry['values'])[:60]}"] += entry["counts"]

    docs, dwell = clean_ids(rows["doc_id"]), _optional(rows, "dwell_seconds", -1.0)
    is_lost = values(pc.is_in(rows["search_id"], _LOST_IDS))
    faults = {
        "unknown_action": action < 0,
        "id_past_limit": _has_long_id(rows),
        "no_doc_id": values(pc.equal(docs, "")),
        "bad_dwell_seconds": np.isnan(dwell),
    }
    is_faulty = sieve.kept & sieve.is_ours & ~is_lost
    for reason, faulty in faults.items():
        sieve.reject(reason, faulty)
    is_faulty &= ~sieve.kept
    first_fault = np.argmax([faulty[is_faulty] for faulty in faults.values()], axis=0)
    sums = sum_faults(values(rows["key"])[is_faulty], pa.array(list(faults)).take(first_fault))
    sieve.reject("no_such_search", is_lost)
    # The time beside a purchase or a dislike is not the time spent on the result.
    band = np.where(flags == feedback.CLICKED, feedback.dwell_band(dwell), 0)
    events = rows.select(["search_id", "key", "timestamp"]).append_column("doc_id", docs)
    events = events.append_column("file", pa.array(_optional(rows, "file", 0).astype(np.uint32)))
    if "query" in rows.column_names:
        events = events.append_column("query", respell(rows["query"], normalize_query))
    byte = (flags | band << feedback.DWELL_SHIFT).astype(np.uint8)
    return _keep(events.append_column("feedback", pa.array(byte)), sieve.kept), sums, sieve.tally


def _has_long_id(rows: pa.Table) -> Bools:
    """Of a search, document, user or session, or as the value of a category."""
    has_long: Bools = _optional(rows, "user", 0) == USER_PAST_LIMIT
    for name in rows.column_names:
        if name in ("search_id", "doc_id") or name.startswith("category_"):
            has_long |= is_too_long(rows[name])
        elif name == "doc_ids":
            has_long |= has_long_id(rows[name])
    return has_long


def _lacks_search_id(rows: pa.Table) -> Bools:
    return values(pc.equal(rows["search_id"], ""), null=True)


def _keep(rows: pa.Table, kept: Bools) -> pa.Table:
    return rows if kept.all() else rows.filter(kept)


def _optional(rows: pa.Table, name: str, default: float) -> Floats:
    if name in rows.column_names:
        return values(rows[name], null=default)
    return np.full(len(rows), default)


def _text(rows: pa.Table, name: str) -> pa.Array:
    return rows[name] if name in rows.column_names else pa.nulls(len(rows), pa.string())


def _is_whole(numbers: Floats) -> Bools:
    is_whole: Bools = np.isfinite(numbers) & (numbers == np.floor(numbers))
    return is_whole
