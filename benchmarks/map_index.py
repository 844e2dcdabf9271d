"""Does the index follow the truth for six weeks? Prints the table in docs/accuracy.md.

    python benchmarks/map_index.py [--seed 2000] [--sites 2] [--searches 100000]

The stock turns over, users have weekends, and a better ranker is launched after three weeks. Every
line is measured from the mean of its first week.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import pandas as pd
from moving_site import HARMLESS, Site

DAYS, LAUNCH, WEEK = 42, 21, 7


def run_site(seed, searches):
    site, days = Site(seed, searches), []
    for day in range(DAYS):
        results = site.night(HARMLESS["better new ranker" if day >= LAUNCH else "ordinary"])
        means = results.tables["map_daily"].to_pandas()
        whole = means.query("label_source == 'merged' and frequency == device == 'all'").iloc[0]
        days.append(
            {
                "truth": 100 * (1 + site.truth(min(site.days))),
                "alerts": results.alert is not None and results.alert.status == "opened",
                "queries": results.queries is not None and results.queries.status == "opened",
                **whole[["map", "map_index", "map_index_low", "map_index_high"]],
            }
        )
    return pd.DataFrame(days)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name, default in {"seed": 2000, "sites": 2, "searches": 100_000, "processes": 2}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + options.sites)
    print(
        "| Site | Truth at the end | `map_index` | Raw `map` | Largest miss | Mean miss "
        "| Days covered | Regressions | Query alerts |"
    )
    print("|---" * 9 + "|")
    with ProcessPoolExecutor(options.processes) as pool:
        sites = pool.map(partial(run_site, searches=options.searches), seeds)
        for number, days in enumerate(sites, 1):
            lines = days[["truth", "map_index", "map"]]
            lines = 100 * lines / lines[:WEEK].mean()
            ends = " | ".join(f"{end:.1f}" for end in lines.iloc[-1])
            miss = (lines.map_index - lines.truth).abs()
            covered = days.truth.between(days.map_index_low, days.map_index_high).sum()
            print(
                f"| {number} | {ends} | {miss.max():.1f} | {miss.mean():.1f} "
                f"| {covered} of {DAYS} | {days.alerts.sum()} | {days.queries.sum()} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
