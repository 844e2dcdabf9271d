"""Verdicts on candidates whose true worth is known. Prints the table in docs/analysis.md.

    python benchmarks/candidate.py

Four days of 20,000 searches on the site of `mapwatch.simulate.site`, with grades for the first
day's live top ten of 200 queries. Each candidate answers the 300 busiest queries on the last day.
The truth is AP@10 with every document judged.
"""

import datetime as dt
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa

from mapwatch import open_warehouse
from mapwatch.simulate import site
from mapwatch.simulate.traffic import simulate
from mapwatch.simulate.world import RESULTS, Ranker, World

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import DATE, make_job
from warehouses import Shelf

QUERIES, DAYS = 300, 4
WORLDS = [World(4000, seed=5, turnover=(site.TURNOVER,) * day) for day in range(DAYS)]
WORLD = WORLDS[-1]
RANKS = np.arange(1, RESULTS + 1)


def top(scores: np.ndarray) -> np.ndarray:
    return np.argsort(-scores[:QUERIES], axis=1)[:, :RESULTS]


def true_ap(query: np.ndarray, shown: np.ndarray) -> np.ndarray:
    hits = WORLD.grade[query[:, None], shown] > 0
    return (hits * hits.cumsum(1) / RANKS).sum(1) / (WORLD.grade[query] > 0).sum(1).clip(min=1)


def candidates() -> dict[str, np.ndarray]:
    live = WORLD.scores(Ranker())
    in_top = live >= np.sort(live, axis=1)[:, [-RESULTS]]
    return {
        "The live ranker, tuned": WORLD.scores(Ranker(error=0.6)),
        "The live ranker, damaged": WORLD.scores(Ranker(damage=1)),
        "Its top ten, shuffled": 100 * in_top + WORLD.noise(40),
        "A new ranker, better": WORLD.scores(Ranker(build=1, error=0.6)),
        "A new ranker, as good": WORLD.scores(Ranker(build=1)),
        "A new ranker, worse": WORLD.scores(Ranker(build=1, error=1.6)),
        "Random results": WORLD.noise(40),
    }


def main(folder: Path) -> None:
    shelf = Shelf(folder, make_job(WORLDS[0].qrels(200, slips=site.SLIPS)))
    for day, world in enumerate(WORLDS):
        date = DATE + dt.timedelta(days=day)
        traffic = simulate(world, site.on(date), date, 20_000, (day,))
        step = shelf.run if day == DAYS - 1 else shelf.job.remember
        step(date, traffic.impressions, traffic.clicks)
    warehouse, busiest = open_warehouse(shelf.write().conf), np.arange(QUERIES)
    shown = true_ap(traffic.query, traffic.shown)
    searches = [(traffic.query == query) & ~traffic.is_sorted for query in busiest]
    live = np.mean([shown[own].mean() for own in searches if own.any()])
    print("| Candidate | True change | `change` | Worst case | Best case | Verdict |")
    print("|---|---|---|---|---|---|")
    for name, scores in candidates().items():
        query = np.repeat(busiest, RESULTS)
        ids = {"query": WORLD.query_text(query), "doc_id": WORLD.doc_id(query, top(scores).ravel())}
        band = warehouse.candidate(pa.table({**ids, "score": -np.tile(RANKS, QUERIES)})).bands[-1]
        truth = true_ap(busiest, top(scores)).mean() / live - 1
        figures = (f"{x:+.0%}" for x in (truth, band.change, band.worst_case, band.best_case))
        print(f"| {name} | {' | '.join(figures)} | `{band.verdict}` |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
