"""Leave out the searches of bots, and keep those of people who share one id.

A user's searches lie in every shard. So a slim copy of each travels by user, beside the pages,
and the few busy ids found there are sent to all shards before any search becomes evidence.
A busy session counts as an id apart from its user's other searches: it may be a bot behind a
back end's id.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mapwatch.arrays import Bools, Ints, distinct, find, group, total, values
from mapwatch.config.sources import Impressions
from mapwatch.sources.day import Day
from mapwatch.sources.devices import CRAWLER, SUSPECT
from mapwatch.sources.habits import Habits, judge
from mapwatch.sources.rejects import Rejects

_NONE_BUSY = pa.schema(
    {"id": pa.int64(), "user": pa.int64(), "is_bot": pa.bool_(), "per_session": pa.float64()}
).empty_table()
_ENOUGH_TO_JUDGE = 100


class Verdicts(NamedTuple):
    """On the ids that may not be one person each, which are sorted."""

    ids: Ints
    is_dropped: Bools
    is_doubtful: Bools  # Dropped, though it may be people.
    is_shared: Bools
    has_sessions: Bools
    counts: Counter[str]


def visits(pages: pa.Table, day: Day) -> pa.Table:
    """The `user`, `session` and search's `key`, for the day's pages that have a user."""
    user = values(pages["user"])
    is_counted = day.holds(values(pages["timestamp"])) & (user > 0) & (user < SUSPECT)
    return pages.select(["user", "session", "key"]).filter(is_counted)


def find_busy(visits: pa.Table, source: Impressions) -> pa.Table:
    """Each busy `id`, its `user`, its searches `per_session`, and if by the settings it `is_bot`.

    `visits` must hold every visit of the users that it holds at all.
    """

    def is_busy(visits: pa.Table, column: str) -> Bools:
        code, _ = distinct(visits[column])
        _, searches = group(code, distinct(visits["key"])[0])
        return (np.bincount(code[searches]) > source.max_searches_per_user)[code]

    if not (visits := visits.filter(is_busy(visits, "user"))):
        return _NONE_BUSY
    user, session = values(visits["user"]), values(visits["session"])
    own = np.where(is_busy(visits, "session") & (session > 0), session, user)
    ids, firsts, code = np.unique(own, return_index=True, return_inverse=True)
    searches, sessions = (
        np.bincount(code[group(code, of)[1]]) for of in (values(visits["key"]), session)
    )
    is_bot = np.full(len(ids), source.shared_user_ids is not None)
    return pa.table(
        {"id": ids, "user": user[firsts], "is_bot": is_bot, "per_session": searches / sessions}
    )


def reach_verdicts(busy: pa.Table | None, sums: pa.Table) -> Verdicts:
    """`sums` holds what `sum_habits` made of every shard."""
    busy = busy or _NONE_BUSY
    searches, (user, users) = values(sums["searches"]), distinct(sums["user"])
    # On a small site, a shared id stays under the limit, and would still have one voice.
    least = max(_ENOUGH_TO_JUDGE, searches.sum() / 2)
    most_of_day = values(users)[(total(user, searches, len(users)) >= least) & (values(users) > 0)]
    ids = np.unique(np.concatenate([values(busy["id"]), most_of_day, [SUSPECT, CRAWLER]]))
    owner = _owners(sums, ids)
    is_other = owner < 0
    theirs = Habits.of(sums.filter(~is_other), owner[~is_other], len(ids))
    others = Habits.of(sums.filter(is_other), np.zeros(is_other.sum(), int), 1)
    listed, per_session = find(ids, values(busy["id"])), np.zeros(len(ids))
    per_session[listed] = values(busy["per_session"])
    is_bot, is_shared = judge(theirs, per_session, others, searches.sum())

    is_busy, is_agent = per_session > 0, ids >= SUSPECT
    is_bot |= np.isin(ids, values(busy["id"].filter(busy["is_bot"]))) | (ids == CRAWLER)
    is_shared &= ~is_bot & ~is_agent & (is_busy | theirs.has_variety)
    is_dropped = (is_busy | is_agent) & ~is_shared
    bots = busy["user"].filter(is_dropped[listed])
    counts = Counter({"bots.users": len(pc.unique(bots)), "shared_ids": int(is_shared.sum())})
    is_doubtful = is_dropped & ~is_bot
    return Verdicts(ids, is_dropped, is_doubtful, is_shared, theirs.has_sessions, counts)


def drop_bots(
    joined: pa.Table, verdicts: Verdicts, rejects: Rejects
) -> tuple[pa.Table, Counter[str]]:
    """The searches of people. This is the last step that turns impression rows away.

    Under a shared id, the user is the session, or else unknown.
    """
    owner = _owners(joined, verdicts.ids)
    is_bot, is_doubtful, is_shared = (
        verdict[owner] & (owner >= 0)
        for verdict in (verdicts.is_dropped, verdicts.is_doubtful, verdicts.is_shared)
    )
    user, rows = values(joined["user"]), values(joined["rows"])
    clicks = values(pc.list_value_length(joined["click_doc_id"]))
    tally = {
        "impressions.used": rows[~is_bot].sum(),
        "impressions.rejected.bot": rows[is_bot].sum(),
        "clicks.rejected.bot": clicks[is_bot].sum(),
        "bots.searches": is_bot.sum(),
        "bots.searches_by_agent": (user >= SUSPECT).sum(),
        "bots.doubtful.user": (is_doubtful & (user < SUSPECT)).sum(),
        "bots.doubtful.agent": (is_doubtful & (user >= SUSPECT)).sum(),
    }
    rejects.add("impressions", "bot", joined, is_bot)
    rejects.add_clicks("bot", joined, np.repeat(is_bot, clicks))
    if is_shared.any():
        user = np.where(is_shared, values(joined["session"]) * verdicts.has_sessions[owner], user)
        joined = joined.drop_columns("user").append_column("user", pa.array(user))
    people = joined.filter(~is_bot) if is_bot.any() else joined
    return people, Counter({name: int(count) for name, count in tally.items()})


def of_people(sums: pa.Table, verdicts: Verdicts) -> pa.Table:
    """Of sums by `user` and `session`, those that are no bot's."""
    owner = _owners(sums, verdicts.ids)
    return sums.filter((owner < 0) | ~verdicts.is_dropped[owner])


def _owners(rows: pa.Table, ids: Ints) -> Ints:
    """The place among `ids` of each row's session, or else of its user, or else -1."""
    by_session = find(ids, values(rows["session"]))
    return np.where(by_session >= 0, by_session, find(ids, values(rows["user"])))
