"""A day in a few dozen counts, which later nights compare themselves with.

hour.<0-23>         searches that began in that hour of the day
<count>.<device>    one of the counts in `count_day`, for a device or for `all`
left_out.<device>   of `searches`, those sorted or filtered, which are in no other such count
default_<column>.*  the day's default sort and filters, by name
graded_queries      queries searched that the qrels know
forced, resets      the day was published by force; and that, against the usual
"""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mapwatch.arrays import Bools, Floats, Ints, distinct, items, total, values
from mapwatch.measures.behaviour import Observed
from mapwatch.quality.facts import MAX_CATEGORY_VALUES
from mapwatch.sources.day import HOUR, Day
from mapwatch.sources.text import ALL

Profile = Counter[str]
HOURS = 24
# Lists are measured on their first ranks, so that neither `k` nor the page size moves the usual.
TOP = 10


def count_day(joined: pa.Table, searches: pa.Table, day: Day, *, has_click_log: bool) -> Profile:
    """One shard's part. `searches` is `joined` with its clicks resolved and its rows collapsed."""
    seen, (owner, ranks) = Observed(searches, has_click_log), items(searches["ranks"])
    profile = _by_device(
        searches,
        values(searches["searches"]),
        searches=seen.every,
        answered=seen.has_results,
        top_results=total(owner, values(ranks) <= TOP, len(searches)),
        has_first=total(owner, values(ranks) == 1, len(searches)),
        clickable=seen.has_results & seen.watched,
        clicked=seen.has_click,
        acted_in_list=seen.sum(seen.feedback > 0) > 0,
    )
    acted = values(pc.list_value_length(joined["click_doc_id"])) > 0
    return _by_hour(joined, day) + profile + _by_device(joined, 1, acted=acted)


def count_left_out(joined: pa.Table, day: Day) -> Profile:
    """Sorted and filtered searches are traffic, but their lists and clicks are unlike the rest."""
    every = np.ones(len(joined), bool)
    return _by_hour(joined, day) + _by_device(joined, 1, searches=every, left_out=every)


def _by_hour(joined: pa.Table, day: Day) -> Profile:
    hour = ((values(joined["timestamp"]) - day.start) // HOUR).clip(0, HOURS - 1)
    return Counter({f"hour.{h}": int(n) for h, n in enumerate(np.bincount(hour))})


def _by_device(rows: pa.Table, weight: Ints | int, **counts: Bools | Floats) -> Profile:
    profile: Profile = Counter()
    device, names = distinct(rows["device"])
    named = names[: MAX_CATEGORY_VALUES + 1].to_pylist()  # With more, the day is stopped.
    for count, terms in counts.items():
        sums = total(device, terms * weight, len(names))
        profile.update({f"{count}.{n}": int(s) for n, s in zip(named, sums, strict=False)})
        profile[f"{count}.{ALL}"] = int(sums.sum())
    return profile
