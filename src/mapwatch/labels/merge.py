"""Decide the labels: an editor's grade where there is one, and else what the clicks say."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from mapwatch.arrays import Bools, Floats, decode, nullable, total
from mapwatch.labels.models import ClickModel
from mapwatch.labels.pairs import Pairs
from mapwatch.measures.ranking import Judgments


@dataclass(frozen=True)
class Labels:
    """What is known of each of the pairs."""

    pairs: Pairs
    p_relevant: Floats  # NaN where there is no click evidence.
    clicks_say_yes: Bools
    clicks_say_no: Bools
    min_grade: float
    has_weak_clicks: bool = False  # They failed their test against editors, so `merged` has none.

    @cached_property
    def is_graded(self) -> Bools:
        return ~np.isnan(self.pairs.grade)

    @cached_property
    def clicks_decide(self) -> Bools:
        return self.clicks_say_yes | self.clicks_say_no

    @cached_property
    def merged(self) -> Judgments:
        return self.judgments("merged")[0]

    def judgments(self, source: str) -> tuple[Judgments, Bools]:
        """The labels of `merged`, `editorial` or `clicks`, and which queries they can score."""
        query, grade, queries = self.pairs.query, self.pairs.grade, len(self.pairs.queries)
        by_editor = self.is_graded & (source != "clicks")
        takes_clicks = source == "clicks" or (source == "merged" and not self.has_weak_clicks)
        by_clicks = self.clicks_decide & ~by_editor & takes_clicks
        clicked = by_clicks & self.clicks_say_yes
        # Clicks tell that a result is relevant and no more, so it gets the lowest relevant grade.
        click_gain = self.min_grade if self.min_grade > 0 else 1.0
        judgments = Judgments(
            query=query,
            is_judged=by_editor | by_clicks,
            is_relevant=clicked | (by_editor & (grade >= self.min_grade)),
            gain=np.where(by_editor, grade, clicked * click_gain),
            queries=queries,
        )
        return judgments, total(query, by_editor | clicked, queries) > 0

    def table(self) -> pa.Table:
        pairs, unjudged = self.pairs, ~self.merged.is_judged
        source = pa.array((~self.is_graded).astype(np.int8), mask=unjudged)
        return pa.table(
            {
                "query": decode(pairs.query, pairs.queries),
                "doc_id": decode(pairs.doc, pairs.docs),
                "relevant": pa.array(self.merged.is_relevant, mask=unjudged),
                "source": pa.DictionaryArray.from_arrays(source, ["editorial", "clicks"]),
                "grade": nullable(pairs.grade),
                "p_relevant": nullable(self.p_relevant),
                "impressions": pairs.totals["impressions"].astype(np.int64),
                "clicks": pairs.totals["clicks"].astype(np.int64),
            }
        )


def make_labels(
    pairs: Pairs, model: ClickModel | None, min_grade: float, *, has_weak_clicks: bool = False
) -> Labels:
    if model is None:
        neither = np.zeros(len(pairs.query), bool)
        return Labels(pairs, np.full(len(neither), np.nan), neither, neither, min_grade)
    probability, is_shown = model.probability(pairs.totals), pairs.totals["impressions"] > 0
    yes, no = model.decide(pairs.totals, probability)
    return Labels(
        pairs, np.where(is_shown, probability, np.nan), yes, no, min_grade, has_weak_clicks
    )
