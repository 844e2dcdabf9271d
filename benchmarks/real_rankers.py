"""Are the verdicts right when real rankers replace one another on a real collection?

    python benchmarks/real_rankers.py FOLDER [--seed 1] [--title-bias 1] [--details]

FOLDER holds documents.csv.gz (doc_id, title, text) and qrels.csv (query, doc_id, grade), in which
a pair that is not listed is not relevant. Only the users are simulated. Each ranker is live for
three days, and then each of the others is launched for one, through the job's own steps without
Spark and on default settings. The truth is the change in MAP@10 on the full judgments.
"""

import argparse
import copy
import datetime as dt
import re
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import expit

from mapwatch import parse_config
from mapwatch.simulate.local import LocalJob

FIRST, DAYS_BEFORE = dt.date(2024, 1, 1), 3
RANKS, CANDIDATES = np.arange(1, 11), 30
PERSONALISED, GRADED = 0.2, 1 / 3  # Of the searches, and of the queries.
SAID = ("change", "change_low", "change_high", "verdict")
SIGNS = {"better": 1, "worse": -1}


def term_counts(texts, terms):
    counts = np.zeros((len(texts), len(terms) + 1))
    for row, text in zip(counts, texts, strict=True):
        np.add.at(row, [terms.get(word, -1) for word in words(text)], 1)
    return counts[:, :-1]


def words(text):
    return re.findall(r"\w+", text.lower())


def idf(tf):
    found = (tf > 0).sum(axis=0)
    return np.log1p((len(tf) - found + 0.5) / (found + 0.5))


def bm25(tf, k1, b):
    length = tf.sum(axis=1, keepdims=True)
    return idf(tf) * tf / (tf + k1 * (1 - b + b * length / length.mean()) + 1e-9)


def cosine(weights):
    return weights / np.linalg.norm(weights, axis=1, keepdims=True).clip(min=1e-9)


def rankers(documents, queries):
    """Each one's scores, with a row for each query and a column for each document."""
    vocabulary = sorted({word for text in documents.stack() for word in words(text)})
    terms = {word: number for number, word in enumerate(vocabulary)}
    asked, title, text = (term_counts(x, terms) for x in (queries, documents.title, documents.text))
    return {
        "BM25": asked @ bm25(text, 1.2, 0.75).T,
        "BM25, k1 0.9, b 0.4": asked @ bm25(text, 0.9, 0.4).T,
        "BM25, k1 2, b 0.9": asked @ bm25(text, 2.0, 0.9).T,
        "BM25, b 0": asked @ bm25(text, 1.2, 0).T,
        "BM25, titles": asked @ bm25(title, 1.2, 0.75).T,
        "TF-IDF, cosine": (asked * idf(text)) @ cosine(text * idf(text)).T,
        "TF-IDF, log": (asked * idf(text)) @ cosine(np.log1p(text)).T,
        "TF-IDF, binary": asked @ ((text > 0) * idf(text)).T,
    }


class Site:
    """A collection and its users."""

    def __init__(self, folder, seed, searches, title_bias):
        documents = pd.read_csv(folder / "documents.csv.gz", dtype=str).fillna("")
        judged = pd.read_csv(folder / "qrels.csv", dtype={"query": str, "doc_id": str})
        grades = judged.pivot_table("grade", "query", "doc_id", "max")
        grades = grades.reindex(columns=documents.doc_id).fillna(0)
        self.queries, self.docs = pa.array(list(grades.index)), pa.array(list(grades.columns))
        self.grade, self.scores = grades.to_numpy(), rankers(documents, grades.index)
        self.searches, self.rng = searches, np.random.default_rng(seed)
        self.popularity = 1 / (self.rng.permutation(len(grades)) + 1)
        self.popularity /= self.popularity.sum()
        # A title that has the query's words tempts, whether or not its document is relevant.
        match = self.scores["BM25, titles"]
        match = match / match.max(axis=1, keepdims=True).clip(min=1e-9)
        looks = title_bias * match + 0.6 * self.rng.standard_normal(match.shape)
        self.appeal = expit(-2.6 + 1.5 * (self.grade > 0) + 0.2 * self.grade + looks)

    def serve(self, ranker, query, rng):
        scores = self.scores[ranker]
        best = np.argsort(-scores, axis=1, kind="stable")[:, :CANDIDATES]
        scores = np.take_along_axis(scores, best, axis=1)
        taste = 0.5 * scores.std(axis=1)[query, None] * rng.normal(size=(len(query), CANDIDATES))
        taste *= rng.random((len(query), 1)) < PERSONALISED
        order = np.argsort(-(scores[query] + taste), axis=1, kind="stable")[:, : len(RANKS)]
        return best[query[:, None], order]

    def true_map(self, ranker):
        """Every query counts once, and every ranker has the same luck with personalisation."""
        query = np.repeat(np.arange(len(self.grade)), 200)
        hits = self.grade[query[:, None], self.serve(ranker, query, np.random.default_rng(0))] > 0
        relevant = (self.grade > 0).sum(axis=1).clip(min=1)[query]
        return np.mean((hits * hits.cumsum(axis=1) / RANKS).sum(axis=1) / relevant)

    def pool(self, ranker):
        """The grades of this ranker's top ten, for queries drawn from the traffic."""
        size = len(self.grade)
        query = self.rng.choice(size, round(GRADED * size), replace=False, p=self.popularity)
        doc = np.argsort(-self.scores[ranker][query], axis=1, kind="stable")[:, : len(RANKS)]
        query, doc = np.repeat(query, len(RANKS)), doc.ravel()
        pairs = {"query": self.queries.take(query), "doc_id": self.docs.take(doc)}
        return pa.table(pairs | {"grade": self.grade[query, doc]})

    def browse(self, query, shown):
        """Examination falls with rank, the top is trusted, and a satisfied user may stop."""

        def chance(probability):
            return self.rng.random(shown.shape) < probability

        relevant, trust = self.grade[query[:, None], shown] > 0, 0.12 / RANKS
        clicked = chance(RANKS**-0.8 * (trust + (1 - trust) * self.appeal[query[:, None], shown]))
        stops = clicked & chance(np.where(relevant, 0.5, 0.1))
        dwell = self.rng.lognormal(np.log(np.where(relevant, 45, 15)), 1.1)
        return clicked & (stops.cumsum(axis=1) == stops), dwell

    def day(self, ranker, number):
        """The date, its impressions and its clicks."""
        date, rng, size = FIRST + dt.timedelta(days=number), self.rng, self.searches
        query = rng.choice(len(self.grade), size, p=self.popularity)
        shown = self.serve(ranker, query, rng)
        clicked, dwell = self.browse(query, shown)
        ids = pa.array([f"{date}-{search}" for search in range(size)])
        times = np.datetime64(date, "s") + np.sort(rng.integers(0, 86_000, size))
        bounds = np.arange(size + 1) * len(RANKS)
        impressions = {
            "search_id": ids,
            "timestamp": times,
            "query": self.queries.take(query),
            "doc_ids": pa.ListArray.from_arrays(bounds, self.docs.take(shown.ravel())),
            "user_id": rng.integers(0, 4 * size, size).astype(str),
        }
        search, slot = np.nonzero(clicked)
        clicks = {
            "search_id": ids.take(search),
            "timestamp": times[search] + 30 * RANKS[slot],
            "doc_id": self.docs.take(shown[search, slot]),
            "dwell_seconds": dwell[search, slot].round(1),
        }
        return date, pa.table(impressions), pa.table(clicks)


def run(job, logs):
    night = job.run(*logs)
    if night.results is None:
        raise SystemExit(f"{logs[0]} was blocked: {' '.join(night.failures)}")
    return night.results.outcome.whole


def launches(site):
    truth = {name: site.true_map(name) for name in site.scores}
    for old, has_grades in product(site.scores, (True, False)):
        sources = ["impressions", "clicks", *(["qrels"] if has_grades else [])]
        config = parse_config({"warehouse": "-", **{name: {"path": "-"} for name in sources}})
        job = LocalJob(config, site.pool(old) if has_grades else None)
        for day in range(DAYS_BEFORE):
            run(job, site.day(old, day))
        for new in (name for name in site.scores if name != old):
            whole = run(copy.deepcopy(job), site.day(new, DAYS_BEFORE))
            yield {
                "grades": "A pool" if has_grades else "None",
                "old": old,
                "new": new,
                "truth": truth[new] / truth[old] - 1,
                **{name: getattr(whole, name) for name in SAID},
            }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--searches", type=int, default=10_000, help="a day")
    parser.add_argument("--title-bias", type=float, default=1, help="in log-odds of a click")
    parser.add_argument("--details", action="store_true", help="list every launch first")
    options = parser.parse_args()
    site = Site(options.folder, options.seed, options.searches, options.title_bias)
    found = pd.DataFrame(launches(site))
    if options.details:
        print(found.round(3).to_string(index=False), end="\n\n")
    print(
        "| Grades | Launches | Right sign | Wrong sign | Conflicting | No verdict "
        "| Intervals that held the truth | Mean absolute error |"
    )
    print("|---" * 8 + "|")
    for grades, these in found.groupby("grades"):
        agreement = these.verdict.map(SIGNS) * np.sign(these.truth)
        conflicts = (these.verdict == "conflicting").sum()
        held = these.truth.between(these.change_low, these.change_high).sum()
        print(
            f"| {grades} | {len(these)} | {(agreement > 0).sum()} | {(agreement <= 0).sum()} "
            f"| {conflicts} | {agreement.isna().sum() - conflicts} "
            f"| {held} of {these.change_low.count()} "
            f"| {100 * (these.change - these.truth).abs().mean():.1f} points |"
        )


if __name__ == "__main__":
    main()
