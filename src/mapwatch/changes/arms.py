"""The arms of an experiment: which is the control, and how two days' arms are compared."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mapwatch.arrays import distinct, total, values
from mapwatch.changes.panel import ARM
from mapwatch.sources.text import UNKNOWN

MOST_ARMS = 20
_LEAST_FOR_A_HOLDOUT = 0.05  # Fewer searches with no arm are strays.
_MOST_APART, _LEAST_APART = 4, 0.02  # The other arms are taken together.
_NEGLIGIBLE = 0.01

Arms = tuple[str, ...]


class Transfer(NamedTuple):
    """A share of the traffic, and the arms that served it on each side."""

    share: float
    before: Arms
    after: Arms


def arm_shares(panel: pa.Table) -> dict[str, float]:
    """The largest first. As in MAP, each query counts once. A search with no arm is `unknown`."""
    (arm, arms), (query, queries) = distinct(panel[ARM]), distinct(panel["query"])
    has_counts = "stands_for" in panel.column_names  # Older panels lack it.
    searches = values(panel["stands_for"]) if has_counts else np.ones(len(panel))
    part = searches / total(query, searches, len(queries))[query] * values(panel["weight"])
    shares = zip(arms.to_pylist(), total(arm, part / part.sum(), len(arms)).tolist(), strict=True)
    return dict(sorted(shares, key=lambda entry: (-round(entry[1], 9), entry[0])))


def find_control(shares: Mapping[str, float], wanted: str) -> str | None:
    """The configured arm, or else the searches outside any experiment. It is never guessed."""
    named = next((arm for arm in shares if arm.casefold() == wanted.casefold()), None)
    return named or (UNKNOWN if shares.get(UNKNOWN, 0) >= _LEAST_FOR_A_HOLDOUT else None)


def in_arms(panel: pa.Table, *arms: str) -> pa.Table:
    """The rows of these arms."""
    is_inside = pc.is_in(panel[ARM], pa.array(arms, pa.string()))
    return panel if pc.all(is_inside).as_py() else panel.filter(is_inside)


def transfers(before: Mapping[str, float], after: Mapping[str, float]) -> list[Transfer]:
    """Divide all traffic into parts that had one ranker on each side.

    A blend of rankers spreads its evidence thinner than any of them, and would look worse than all.
    Traffic stays with its arm as far as the shares allow, and the rest moves to the arms that grew.
    """
    earlier, later = _grouped(before), _grouped(after)
    routes = [(old, new) for old in earlier for new in later]
    found = []
    for old, new in sorted(routes, key=lambda route: not {*route[0]} & {*route[1]}):
        share = min(earlier[old], later[new])
        earlier[old] -= share
        later[new] -= share
        if share >= _NEGLIGIBLE:
            found.append(Transfer(share, old, new))
    return found


def _grouped(shares: Mapping[str, float]) -> dict[Arms, float]:
    apart = [arm for arm in [*shares][:_MOST_APART] if shares[arm] >= _LEAST_APART]
    rest = tuple(arm for arm in shares if arm not in apart)
    groups: dict[Arms, float] = defaultdict(float)
    for arm, share in shares.items():
        groups[(arm,) if arm in apart else rest] += share
    return groups
