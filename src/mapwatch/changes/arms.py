"""What served the searches: the arms of an experiment, and the versions of the ranker."""

from collections.abc import Mapping
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from mapwatch.arrays import distinct, total, values
from mapwatch.changes.panel import pool_panels
from mapwatch.sources.text import UNKNOWN, segment_column

SERVERS = ("arm", "ranker")
MOST_ARMS = 20
_LEAST_FOR_A_HOLDOUT = 0.05  # Fewer searches with no arm are strays.


class Served(NamedTuple):
    """An arm or a version, its shares of the traffic, and what had most of it before."""

    value: str
    before: float
    after: float
    predecessor: str


def shares_of(panel: pa.Table, name: str) -> dict[str, float]:
    """The largest first. As in MAP, each query counts once. A search with no value is `unknown`."""
    if segment_column(name) not in panel.column_names:
        return {UNKNOWN: 1.0}
    panel = pool_panels([panel])
    (code, names), (query, queries) = (
        distinct(panel[segment_column(name)]),
        distinct(panel["query"]),
    )
    searches = values(panel["stands_for"])
    part = searches / total(query, searches, len(queries))[query] * values(panel["weight"])
    shares = zip(
        names.to_pylist(), total(code, part / part.sum(), len(names)).tolist(), strict=True
    )
    return dict(sorted(shares, key=lambda entry: (-round(entry[1], 9), entry[0])))


def find_control(shares: Mapping[str, float], wanted: str) -> str | None:
    """The configured arm, or else the searches outside any experiment. It is never guessed."""
    named = next((arm for arm in shares if arm.casefold() == wanted.casefold()), None)
    return named or (UNKNOWN if shares.get(UNKNOWN, 0) >= _LEAST_FOR_A_HOLDOUT else None)


def served_by(panel: pa.Table, name: str, value: str) -> pa.Table:
    return panel.filter(pc.equal(panel[segment_column(name)], value))


def suspect(
    before: Mapping[str, float], after: Mapping[str, float], changes: Mapping[str, float]
) -> Served | None:
    """The value that holds most of a drop, or else one that gained much traffic."""
    losses = {value: -after.get(value, 0) * change for value, change in changes.items()}
    gains = {value: share - before.get(value, 0) for value, share in after.items()}
    worst, risen = (
        max(losses, key=losses.__getitem__, default=None),
        max(gains, key=gains.__getitem__),
    )
    if worst is not None and losses[worst] > 0 and len(after) > 1:
        stands_out = losses[worst] > 1.5 * after[worst] * sum(losses.values())
        is_alone = losses[worst] > 0.95 * sum(max(loss, 0) for loss in losses.values())
        if (stands_out or is_alone) and (losses[worst] > 0.005 or gains[risen] < 0.05):
            return Served(worst, before.get(worst, 0), after[worst], next(iter(before)))
    if gains[risen] >= 0.05:
        return Served(risen, before.get(risen, 0), after[risen], next(iter(before)))
    return None
