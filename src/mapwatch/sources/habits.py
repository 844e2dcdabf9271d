"""Tell a bot from an id that many people share, by how its searches compare with the others'."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mapwatch.arrays import Bools, Floats, Ints, distinct, group, ratio, reduce_by, total, values
from mapwatch.shards import text_keys
from mapwatch.sources.devices import SUSPECT

# Ids with less of a shard than this are summed up as the id 0, which keeps the table small.
_LEAST_SHARE = 1 / 20_000
_LARGE_SHARE, _NEARLY_ALL = 0.1, 0.9
_FEW_QUERIES = 5
_FEW_SESSIONS = 10
# Added to the other users' searches, so that a handful of them sets no strict standard.
_BENEFIT_OF_DOUBT = 10
_SKETCHES = ("queries", "sessions", "devices")


class Habits(NamedTuple):
    """Of each of some ids. The last three count different values, roughly and up to 64."""

    searches: Floats
    clicked: Floats
    queries: Ints
    sessions: Ints
    devices: Ints

    @classmethod
    def of(cls, sums: pa.Table, owner: Ints, size: int) -> Habits:
        """Add up the rows that `sum_habits` made, each for its `owner`."""
        searches, clicked = (total(owner, values(sums[n]), size) for n in ("searches", "clicked"))
        bits = (reduce_by(np.bitwise_or, owner, values(sums[n]), size, 0) for n in _SKETCHES)
        return cls(searches, clicked, *(np.bitwise_count(sketch).astype(int) for sketch in bits))

    @property
    def has_sessions(self) -> Bools:
        return self.sessions >= _FEW_SESSIONS

    @property
    def has_variety(self) -> Bools:
        return self.queries >= _FEW_QUERIES


def group_by_id(joined: pa.Table) -> tuple[Ints, dict[str, Ints]]:
    """Each search's group, and each group's `user` and `session`. Quiet ids are one group."""
    codes, ids = {}, {}
    for name in ("user", "session"):
        code, found = distinct(joined[name])
        is_kept = (np.bincount(code) >= _LEAST_SHARE * len(joined)) | (values(found) >= SUSPECT)
        codes[name], ids[name] = (code + 1) * is_kept[code], np.append(0, values(found))
    row, firsts = group(*codes.values())
    return row, {name: ids[name][code[firsts]] for name, code in codes.items()}


def sum_habits(joined: pa.Table, query_keys: Ints) -> pa.Table:
    """One shard's part, by `user` and `session`."""
    row, ids = group_by_id(joined)
    has_click = values(pc.list_value_length(joined["click_doc_id"])) > 0
    sums = ids | {"searches": np.bincount(row), "clicked": np.bincount(row, has_click)}
    keys = query_keys, values(joined["session"]), text_keys(joined["device"])
    for name, key in zip(_SKETCHES, keys, strict=True):
        bits = np.uint64(1) << (key & 63).astype(np.uint64)
        sums[name] = reduce_by(np.bitwise_or, row, bits, len(ids["user"]), 0)
    return pa.table(sums)


def judge(ids: Habits, per_session: Floats, others: Habits, searches: float) -> tuple[Bools, Bools]:
    """Which ids are plainly bots, and which are plainly shared. `searches` is the day's number."""

    def beside_others(theirs: Floats, usual: Floats) -> Floats:
        rate = usual / (others.searches + _BENEFIT_OF_DOUBT)
        return ratio(theirs, ids.searches * rate, otherwise=1.0)

    # A bot never clicks, or always does, or keeps to a few queries.
    likeness = np.minimum.reduce(
        [
            beside_others(ids.clicked, others.clicked),
            beside_others(ids.searches - ids.clicked, others.searches - others.clicked),
            ids.queries / np.maximum(others.queries, 1),
        ]
    )
    has_devices = ids.devices > 1
    seems_many = ids.has_sessions | has_devices
    is_rote = (ids.queries == 1) & ((ids.clicked == 0) | (ids.clicked == ids.searches))
    # A bot that keeps no cookies has a new session for each search. People stay for a few.
    has_visitors = ids.has_sessions & (has_devices | ((per_session > 1.2) & (per_session < 10)))
    # Nearly all of a day, with people's queries, may as well be an app whose clicks are not logged.
    is_the_site = (ids.searches >= _NEARLY_ALL * searches) & (3 * ids.queries >= others.queries)
    is_bot = (is_rote & ~seems_many) | (
        (likeness < 0.1) & ~has_visitors & ~(is_the_site & ids.has_variety)
    )
    is_crowd = (ids.clicked > 0) & ids.has_variety & (ids.searches >= _LARGE_SHARE * searches)
    # Where nobody clicks, a scraper's fresh sessions or disguises would pass for people.
    is_plain = (others.clicked + ids.clicked > 0) | has_visitors | (ids.searches >= searches / 2)
    return is_bot, ~is_bot & (likeness >= 1 / 3) & (seems_many | is_crowd) & is_plain
