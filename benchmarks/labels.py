"""How right are click labels? Prints the table in docs/click-labels.md.

    python benchmarks/labels.py [--seeds 3] [--only "no dwell"]

Each trial simulates 14 days of 100,000 searches on the site of `mapwatch.simulate.site`, and runs
the job's own steps, without Spark and on default settings. Editors judged 1,000 queries on the
first day. The truth is about the documents that are in stock on the last.
"""

import argparse
import datetime as dt
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu

from mapwatch import parse_config
from mapwatch.simulate import site
from mapwatch.simulate.local import LocalJob
from mapwatch.simulate.traffic import Scenario, simulate
from mapwatch.simulate.truth import true_ap
from mapwatch.simulate.world import CANDIDATES, RESULTS, World

DAYS, SEARCHES, JUDGED = 14, 100_000, 1000
BANDS = ("head", "torso", "tail")


@dataclass(frozen=True)
class Trial:
    scenario: Scenario = site.WEEKDAY
    queries: int = 10_000
    has_qrels: bool = True
    turnover: float = site.TURNOVER


TRIALS = {
    "mixed clickers": Trial(),
    "position-based": Trial(replace(site.WEEKDAY, cascade_share=0)),
    "cascade": Trial(replace(site.WEEKDAY, cascade_share=1)),
    "misleading snippets": Trial(replace(site.WEEKDAY, snippet_noise=1.1)),
    "no dwell": Trial(replace(site.WEEKDAY, logs_dwell=False)),
    "no qrels": Trial(has_qrels=False),
    "purchases and dislikes": Trial(replace(site.WEEKDAY, logs_actions=True)),
    "fixed rankings": Trial(replace(site.WEEKDAY, personalised_share=0)),
    "200,000 queries": Trial(queries=200_000),
    "no turnover": Trial(turnover=0),
}


def baselines(world, days):
    """COEC and simplified DBN for the pairs in stock, from the logs and by their definitions.

    Like the job, they leave out sorted searches.
    """
    pairs = [(day.query[:, None] * CANDIDATES + day.shown)[~day.is_sorted] for day in days]
    clicked = np.vstack([day.clicked[~day.is_sorted] for day in days])
    # Before a document arrived, another had its place in the world's matrices.
    in_stock = np.vstack([world.arrival.flat[shown] <= day for day, shown in enumerate(pairs)])
    pair = np.vstack(pairs)

    def per_pair(weights):
        return np.bincount(pair.ravel(), (weights * in_stock).ravel(), world.grade.size)

    rank = np.arange(RESULTS)
    last = np.where(clicked, rank, -1).max(axis=1, keepdims=True)
    clicks = per_pair(clicked)
    # Users are taken to have read down to their last click, or to the end if there was none.
    attracts = (clicks + 1) / (per_pair((rank <= last) | (last < 0)) + 2)
    satisfies = (per_pair(rank == last) + 1) / (clicks + 2)
    coec = clicks / per_pair(clicked.mean(axis=0)).clip(min=1e-9)
    return {"COEC": coec, "SDBN": attracts * satisfies}, per_pair(1.0)


def auc(score, truth):
    return mannwhitneyu(score[truth], score[~truth]).statistic / truth.sum() / (~truth).sum()


def run_trial(trial, seed):
    world, first = World(trial.queries, seed), dt.date(2024, 1, 1)
    sources = ["impressions", "clicks", *(["qrels"] if trial.has_qrels else [])]
    config = parse_config({"warehouse": "-", **{name: {"path": "-"} for name in sources}})
    job, days = LocalJob(config, world.qrels(JUDGED, slips=site.SLIPS)), []
    for day in range(DAYS):
        date = first + dt.timedelta(days=day)
        world = world.next_day(trial.turnover) if day else world
        today = simulate(world, site.on(date, trial.scenario), date, SEARCHES, (day,))
        days.append(today)
        step = job.run if day == DAYS - 1 else job.remember
        night = step(date, today.impressions, today.clicks)

    scores, impressions = baselines(world, days)
    query, candidate = np.divmod(np.flatnonzero(impressions >= 10), CANDIDATES)
    pairs = world.grades(query, candidate).to_pandas()
    pairs = pairs.assign(**{name: score[impressions >= 10] for name, score in scores.items()})
    labels = night.results.scored.table("labels").select(["query", "doc_id", "p_relevant"])
    pairs = pairs.merge(labels.to_pandas().rename(columns={"p_relevant": "ours"}))
    truth = pairs.grade.to_numpy() > 0
    row = {f"AUC {name}": auc(pairs[name].to_numpy(), truth) for name in ("ours", *scores)}
    row["error ratio"] = (1 - row["AUC ours"]) / (1 - max(row["AUC COEC"], row["AUC SDBN"]))

    searched = np.concatenate([day.query[~day.is_sorted] for day in days])
    counts = pd.Series(np.bincount(searched, None, world.queries))
    traffic = counts.groupby(counts).sum()[::-1]
    held_by_busier = counts.map((traffic.cumsum() - traffic) / traffic.sum())
    band = np.where(counts > 1, np.digitize(held_by_busier, [0.5, 0.8]), 2)
    ap = true_ap(world, today, impressions.reshape(world.grade.shape) > 0)
    published = night.results.tables["map_daily"].to_pandas()
    published = published.set_index(["label_source", "device", "frequency"]).sort_index()["map"]
    for index, name in enumerate(BANDS):
        row[name] = published["merged", "all", name] - np.nanmean(ap[band == index])
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", action="append", choices=TRIALS)
    options = parser.parse_args()
    print("| Users | AUC ours | COEC | SDBN | Error ratio | MAP error: head | torso | tail |")
    print("|---" * 8 + "|")
    for name in options.only or TRIALS:
        rows = [run_trial(TRIALS[name], seed) for seed in range(1, options.seeds + 1)]
        means = pd.DataFrame(rows).mean()
        cells = [f"{mean:+.3f}" if key in BANDS else f"{mean:.3f}" for key, mean in means.items()]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
