"""How likely each shown result is to be relevant, in a way that favours neither side.

The published labels will not do. They know the documents of the ranker that has been live, or that
the editors' pool was drawn from, so on them any launch looks like a loss.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from mapwatch.arrays import Bools, Floats, Ints, distinct, group, ratio, total, values
from mapwatch.changes.guesses import guess_relevance
from mapwatch.labels.evidence import summarize_clicks
from mapwatch.labels.models.mixture import Mixture
from mapwatch.labels.pairs import Pairs, sum_pairs
from mapwatch.measures.ranking import Lists
from mapwatch.sources import feedback

_RANKS = 10  # Deeper ranks share one correction for a change in users' habits.
_ROUNDS = 8
_STEADY_CLICKS = 100  # A correction is shrunk as if so many clicks had shown no change.


@dataclass(frozen=True)
class Beliefs:
    """One source's view of the pairs. All arrays but `covers` have an entry for each pair."""

    covers: Bools  # For each query.
    p: Floats
    alternatives: tuple[Floats, ...]  # `p` under each way in which its guesses may all be off.
    size: Floats  # What the pair adds to its query's number of relevant documents.
    # How much of a true difference in relevance shows in `p`. Thin evidence stays near the prior.
    reliability: Floats


def pool(searches: pa.Table, grades: pa.Table, model: Mixture | None) -> Pairs:
    """Sum the evidence of the balanced searches."""
    queries, is_after = distinct(searches["query"])[1], values(searches["is_after"])
    sides = [summarize_clicks(searches.filter(side)) for side in (~is_after, is_after)]
    if model is None:
        return sum_pairs(queries, sides, grades, None)

    def statistics(evidence: pa.Table) -> Mapping[str, Floats]:
        terms = model.statistics(evidence)
        return terms | {"exposure": terms["exposure"] * values(evidence["habit"])}

    habits = np.split(_habits(pa.concat_tables(sides), len(sides[0]), model), [len(sides[0])])
    sides = [
        side.append_column("habit", [habit]) for side, habit in zip(sides, habits, strict=True)
    ]
    return sum_pairs(queries, sides, grades, statistics)


def from_clicks(pairs: Pairs, model: Mixture) -> Beliefs:
    # What a query's documents share lifts both sides alike, so each pair is judged on its own.
    alone = {**pairs.totals, "query": np.arange(len(pairs.query), dtype=np.float64)}
    p, prior = model.probability(alone), model.prior
    everywhere, size = np.ones(len(pairs.queries), bool), p * (pairs.totals["impressions"] > 0)
    return Beliefs(everywhere, p, (), size, (p - prior) ** 2 / (prior * (1 - prior)))


def from_grades(pairs: Pairs, lists: Lists, is_after: Bools, min_grade: float) -> Beliefs:
    is_graded, is_relevant = ~np.isnan(pairs.grade), pairs.grade >= min_grade
    covers = total(pairs.query, is_graded, len(pairs.queries)) > 0
    searches = total(lists.query, is_after, len(pairs.queries))[pairs.query]
    weight, side = discount(lists.rank), is_after[lists.owner]
    heights = np.array([total(lists.pair, weight * s, len(is_graded)) for s in (~side, side)])
    rows = covers[pairs.query] & heights.any(axis=0)
    guess = guess_relevance(
        pairs.query[rows], (heights / searches)[:, rows], is_graded[rows], is_relevant[rows]
    )
    size, p, *alternatives = (is_relevant * 1.0 for _ in range(2 + len(guess.alternatives)))
    # A grade whose mirror image is a guess counts as a guess too in the denominator. Otherwise
    # good results would weigh less on the graded side, by adding to what they are divided by.
    known = is_graded[rows] * guess.mirror_graded
    size[rows] = known * p[rows] + (1 - known) * guess.p
    for filled, guessed in zip((p, *alternatives), (guess.p, *guess.alternatives), strict=True):
        filled[rows & ~is_graded] = guessed[~is_graded[rows]]
    return Beliefs(covers, p, tuple(alternatives), size, np.ones(len(p)))


def discount(rank: Ints) -> Floats:
    """Roughly how much a result at this rank weighs in AP."""
    weight: Floats = (1 / np.log2(np.arange(rank.max(initial=0) + 1) + 1).clip(min=1))[rank]
    return weight


def _habits(evidence: pa.Table, before: int, model: Mixture) -> Floats:
    """A factor on each row's exposure, for users who look or click otherwise on its side.

    A new layout or a holiday changes the clicks on the same documents, and a worse ranker does
    not. So each document is compared with itself, as for position bias.
    """
    shown, is_after = values(evidence["impressions"]), np.arange(len(evidence)) >= before
    clicks = shown * feedback.has(values(evidence["feedback"]), feedback.CLICKED)
    pair, pairs = group(distinct(evidence["query"])[0], distinct(evidence["doc_id"])[0])
    device, devices = distinct(evidence["device"])
    rank = np.minimum(values(evidence["rank"]), _RANKS) - 1
    shape = (2, len(devices), _RANKS)
    place, factor = np.ravel_multi_index((is_after, device, rank), shape), np.ones(shape)

    pair_clicks = total(pair, clicks, len(pairs))
    earlier, later = (total(pair, side, len(pairs)) > 0 for side in (~is_after, is_after))
    rows = ((pair_clicks > 0) & earlier & later)[pair]
    pair, at, exposure = pair[rows], place[rows], (shown * model.bias.of(evidence))[rows]
    seen = total(at, clicks[rows], factor.size).reshape(shape)
    for _ in range(_ROUNDS):
        appeal = ratio(pair_clicks, total(pair, exposure * factor.ravel()[at], len(pairs)))
        expected = total(at, exposure * appeal[pair], factor.size).reshape(shape)
        factor = np.ones(shape)
        for axes in ((1, 2), (1,), (2,), ()):
            got, due = (x.sum(axis=axes, keepdims=True) for x in (seen, expected * factor))
            factor = factor * (got + _STEADY_CLICKS) / (due + _STEADY_CLICKS)
    habit: Floats = (factor / np.sqrt(factor[0] * factor[1])).ravel()[place]
    return habit
