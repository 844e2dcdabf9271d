"""Score balanced searches by expected AP, and pair the two sides up query by query."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mapwatch.arrays import Floats, Ints, distinct, group, ratio, run_starts, total, values
from mapwatch.changes.beliefs import discount, from_clicks, from_grades, pool
from mapwatch.config import Config
from mapwatch.labels.models.mixture import Mixture
from mapwatch.sources.text import ALL


class Comparison:
    """Balanced searches, scored by expected AP under each source of beliefs."""

    def __init__(
        self, searches: pa.Table, grades: pa.Table, model: Mixture | None, config: Config
    ) -> None:
        self.searches, self._config = searches, config
        self.is_after = values(searches["is_after"])
        self.pairs = pool(searches, grades, model)
        self.lists = self.pairs.lists(searches).top(config.k)
        self.beliefs = {"clicks": from_clicks(self.pairs, model)} if model else {}
        if not np.isnan(self.pairs.grade).all():
            editorial = from_grades(self.pairs, self.lists, self.is_after, config.min_grade)
            self.beliefs["editorial"] = editorial
        # Later rows overwrite earlier ones, so these are as on the later side.
        self.band, self.weight = (np.zeros(len(self.pairs.queries), kind) for kind in (int, float))
        for column, name in ((self.band, "band"), (self.weight, "weight")):
            column[self.lists.query] = values(searches[name])

    @cached_property
    def scores(self) -> dict[str, list[Floats]]:
        """For each source, each search's expected AP, and then the same on its alternatives."""
        return {
            source: [self._expect(p, beliefs.size) for p in (beliefs.p, *beliefs.alternatives)]
            for source, beliefs in self.beliefs.items()
        }

    def _expect(self, p: Floats, sizes: Floats) -> Floats:
        lists, k, size = self.lists, self._config.k, len(self.is_after)
        relevant = total(self.pairs.query, sizes, len(self.pairs.queries)).clip(min=1)
        relevant = relevant.clip(max=k) if k and self._config.denominator == "capped" else relevant
        shown = p[lists.pair]
        before = np.cumsum(shown) - shown
        above = before - np.maximum.accumulate(before * run_starts(lists.owner))
        ap = total(lists.owner, shown * (1 + above) / lists.rank, size)
        return ratio(ap, relevant[lists.query])


class Moves(NamedTuple):
    """An entry for each unit and pair."""

    unit: Ints
    pair: Ints
    rose: Floats  # The change in its mean discount.
    came: Floats  # The part of that due to being in the top k more often, at its usual height.


class Units:
    """The searches grouped by query and by one category, where both sides have some."""

    def __init__(self, comparison: Comparison, column: str | None) -> None:
        self._comparison, searches, is_after = comparison, comparison.searches, comparison.is_after
        query, device = comparison.lists.query, distinct(searches["device"])[0]
        value, self.names = distinct(searches[column]) if column else (0 * query, pa.array([ALL]))
        self.of_search, firsts = group(query, value)
        self.query, self.value = query[firsts], value[firsts]
        stratum, strata = group(self.of_search, device)
        sizes = np.bincount(2 * stratum + is_after, minlength=2 * len(strata)).reshape(-1, 2)
        share = (sizes.min(axis=1)[stratum] / sizes[stratum, is_after * 1]).astype(np.float64)
        self.searches = total(self.of_search, share * is_after, len(firsts))
        # Each search's part in its unit's mean, negative on the earlier side.
        self.part = ratio(share, self.searches[self.of_search]) * np.where(is_after, 1, -1)

    def difference(self, scores: Floats) -> Floats:
        return total(self.of_search, self.part * scores, len(self.query)).round(9)

    def before(self, scores: Floats) -> Floats:
        return total(self.of_search, (-self.part).clip(min=0) * scores, len(self.query))

    @cached_property
    def moves(self) -> Moves:
        lists = self._comparison.lists
        unit, part = self.of_search[lists.owner], self.part[lists.owner]
        entry, firsts = group(lists.pair, self.value[unit])
        weighed = part * discount(lists.rank)
        rose, more, height, shown = (
            total(entry, x, len(firsts)) for x in (weighed, part, np.abs(weighed), np.abs(part))
        )
        return Moves(unit[firsts], lists.pair[firsts], rose.round(9), more * ratio(height, shown))
