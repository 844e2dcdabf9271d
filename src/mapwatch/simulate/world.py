"""What is true: the queries, their candidate documents, and how relevant each one is."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import ndtr

from mapwatch.arrays import Bools, Floats, Ints, values

CANDIDATES = 24
RESULTS = 10

_KINDS = "red blue black white green small large cheap wooden steel folding outdoor"
_THINGS = "chair lamp desk kettle backpack jacket boots tent mirror rug shelf clock pan bike sofa"


@dataclass(frozen=True)
class Ranker:
    build: int = 0  # Different builds make unrelated mistakes.
    error: float = 1.0
    damage: float = 0.0  # Further noise, on the queries from `damaged_from` down in popularity.
    damaged_from: int = 0
    lost_share: float = 0.0  # Of the documents, missing from the index.
    appeal: float = 0.0  # The weight of how tempting a result looks, as in a clickbait ranker.
    empty_share: float = 0.0  # Of the queries, that find nothing.
    scrambled: range = range(0)  # Queries, by popularity, whose lists are in random order.
    name: str = "v1"


@dataclass(frozen=True)
class World:
    """Matrices have a row for each query, most popular first, and a column for each candidate."""

    queries: int
    seed: int = 0
    turnover: tuple[float, ...] = ()  # The share of documents replaced on each day so far.
    _noise: dict[int, Floats] = field(default_factory=dict, init=False, repr=False, compare=False)

    def next_day(self, turnover: float) -> World:
        """The world after this share of its documents has been replaced by others as good."""
        return replace(self, turnover=(*self.turnover, turnover))

    @cached_property
    def _replaced(self) -> list[Ints]:
        """The places in a flattened matrix that got a new document, day by day."""
        size = self.queries * CANDIDATES
        return [
            np.random.default_rng([self.seed, 7, day]).integers(0, size, round(share * size))
            for day, share in enumerate(-np.log1p(-np.array(self.turnover)))
        ]

    @cached_property
    def arrival(self) -> Ints:
        """The day on which each document came; 0 for the first stock."""
        days = np.zeros((self.queries, CANDIDATES), np.int16)
        for day, places in enumerate(self._replaced, 1):
            days.flat[places] = day
        return days

    def noise(self, stream: int) -> Floats:
        """A standard normal number that stays with each document."""
        if stream not in self._noise:
            generator = np.random.default_rng([self.seed, stream])
            numbers = generator.standard_normal((self.queries, CANDIDATES), np.float32)
            for places in self._replaced:
                numbers.flat[places] = generator.standard_normal(len(places), np.float32)
            self._noise[stream] = numbers
        return self._noise[stream]

    @cached_property
    def quality(self) -> Floats:
        """Some queries have many good answers and others have few."""
        richness = np.random.default_rng([self.seed, 0]).normal(0, 0.35, (self.queries, 1))
        return self.noise(1) + richness.astype(np.float32)

    @cached_property
    def grade(self) -> Ints:
        """From 0 to 3. About three candidates in ten are relevant, with a grade of 1 or more."""
        return np.digitize(self.quality, [0.55, 1.1, 1.7]).astype(np.int8)

    @cached_property
    def snippet(self) -> Floats:
        """How much better or worse a result looks than it is."""
        return self.noise(2)

    def popularity(self, zipf: float = 1.0) -> Floats:
        weights: Floats = np.arange(1.0, self.queries + 1) ** -zipf
        return weights / float(weights.sum())

    def scores(self, ranker: Ranker) -> Floats:
        """The ranker's view of quality."""
        scores = self.quality + ranker.error * self.noise(10 + ranker.build)
        if ranker.damage:
            scores[ranker.damaged_from :] += ranker.damage * self.noise(5)[ranker.damaged_from :]
        if ranker.appeal:
            scores += ranker.appeal * self.snippet
        if ranker.scrambled:
            scores[ranker.scrambled] = 3 * self.noise(8)[ranker.scrambled]
        if ranker.lost_share:
            scores[ndtr(self.noise(6)) < ranker.lost_share] -= 100
        return scores

    def finds_nothing(self, ranker: Ranker) -> Bools:
        return np.random.default_rng([self.seed, 9]).random(self.queries) < ranker.empty_share

    def query_text(self, query: Ints) -> pa.Array:
        names = [f"{kind} {thing}" for kind in _KINDS.split() for thing in _THINGS.split()]
        shuffled = pa.array(np.random.default_rng(self.seed).permutation(names))
        model, name = np.divmod(query, len(names))
        suffix = pa.array(model, mask=model == 0).cast(pa.string())
        return pc.binary_join_element_wise(shuffled.take(name), suffix, " ", null_handling="skip")

    def doc_id(self, query: Ints, candidate: Ints) -> pa.Array:
        """Documents come from one catalogue, so each serves several queries."""
        catalogue = self.queries * 4 + CANDIDATES
        number = (query.astype(np.int64) * 2_654_435_761 + candidate) % catalogue
        number += catalogue * self.arrival[query, candidate].astype(np.int64)
        return pc.binary_join_element_wise("doc", pa.array(number).cast(pa.string()), "-")

    def grades(self, query: Ints, candidate: Ints) -> pa.Table:
        """The true grades of these pairs, as qrels."""
        return pa.table(
            {
                "query": self.query_text(query),
                "doc_id": self.doc_id(query, candidate),
                "grade": self.grade[query, candidate],
            }
        )

    def qrels(self, queries: int, batch: int = 0, slips: float = 0.0) -> pa.Table:
        """An editorial pool: the first ranker's top results for queries drawn from the traffic.

        The share `slips` of the grades is off by one.
        """
        generator = np.random.default_rng([self.seed, 4, batch])
        chosen = generator.choice(
            self.queries, min(queries, self.queries), False, self.popularity()
        )
        pool = np.argsort(-self.scores(Ranker())[chosen], axis=1)[:, :RESULTS]
        grades = self.grades(np.repeat(chosen, RESULTS), pool.ravel())
        off = generator.choice([-1, 0, 1], len(grades), p=[slips / 2, 1 - slips, slips / 2])
        slipped = (values(grades["grade"]) + off).clip(0, 3).astype(np.int8)
        return grades.drop_columns("grade").append_column("grade", [slipped])
