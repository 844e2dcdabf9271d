"""Are the alerts and their figures right? Prints the tables in docs/accuracy.md.

    python benchmarks/alerts.py [large | small] [--seed 1000] [--scale 1] [--rows FILE]

Every night runs through the job's own steps without Spark, on default settings. A site first has
some ordinary nights. Each trial then branches off for a night of its own kind, and goes on with a
drop until it is caught. After every few trials, the site itself moves on by an ordinary night.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import combinations
from operator import or_

import numpy as np
import pandas as pd
from moving_site import DROPS, HARMLESS, OTHERS, Site

from mapwatch.simulate.site import TURNOVER

KINDS = HARMLESS | DROPS | OTHERS
BROKEN = 0.3  # The share of its AP that a scrambled query must lose to count.


@dataclass(frozen=True)
class Plan:
    searches: int
    sites: int
    days_before: int
    trials_a_day: int  # They share a past, and so some of their luck.
    most_nights: int  # In which to catch a drop.
    pairs: int  # Of harmless kinds.
    trials: dict
    follows_launches: bool = False  # Harmless ones too, for `most_nights`.


ALONE = [name for name in HARMLESS if name != "ordinary"]
PLANS = {
    "large": Plan(
        searches=100_000,
        sites=14,
        days_before=4,
        trials_a_day=8,
        most_nights=3,
        pairs=168,
        trials=dict.fromkeys(ALONE, 8)
        | dict.fromkeys(DROPS | OTHERS, 12)
        | {"noisier ranker, 3%": 20, "new ranker, 4% worse": 50},
    ),
    "small": Plan(
        searches=10_000,
        sites=14,
        days_before=8,
        trials_a_day=2,
        most_nights=7,
        pairs=60,
        trials=dict.fromkeys(ALONE, 4) | {name: 20 for name in DROPS if "3%" in name},
        follows_launches=True,
    ),
}


def held_to_truth(site, means, cell):
    said = means.loc[cell]
    truth = site.truth(said.baseline_date, *cell)
    return {
        "truth": truth,
        "change": said.change,
        "verdict": said.verdict,
        "margin": (said.change_high - said.change_low) / 2,
        "covered": None if pd.isna(said.change) else said.change_low <= truth <= said.change_high,
    }


def measure(site, kind):
    """Run a night, and hold what it said against the truth."""
    results = site.night(kind)
    means = results.tables["map_daily"].to_pandas().query("label_source == 'merged'")
    means = means.set_index(["frequency", "device"])
    alert, queries, uncompared = (
        each if each and each.is_open and each.delivery == "pending" else None
        for each in (results.alert, results.queries, results.uncompared)
    )
    row = {
        "alert": bool(alert),
        "query_alert": bool(queries),
        "uncompared": bool(uncompared),
        "better": (means.verdict == "better").any(),
    }
    row["whole_covered"] = (figures := held_to_truth(site, means, ("all", "all")))["covered"]
    is_part = (cell := (kind.frequency, kind.device)) != ("all", "all")
    row |= held_to_truth(site, means, cell) if is_part else figures
    if scrambled := kind.ranker.get("scrambled"):
        baseline = means.baseline_date["all", "all"]
        # A random list may happen to be as good as the ranker's.
        broken = [q for q in scrambled if site.truth(baseline, query=q) <= -BROKEN]
        named = {loser["query"] for loser in queries.losers} if queries else set()
        texts = site.world.query_text(np.array(broken, int)).to_pylist()
        row |= {"broken": len(broken), "named": len(named & set(texts))}
    return row


def run_site(seed, trials, plan):
    site, rows = Site(seed, plan.searches), []
    for _ in range(plan.days_before):
        site.night()
    for number, names in enumerate(trials, 1):
        kind, branch = reduce(or_, map(KINDS.get, names)), site.branch(number)
        row = measure(branch, kind) | {"seed": seed, "kinds": names}
        row["caught"] = row["alert"]
        for _ in range(plan.most_nights - 1):
            if names[0] in DROPS and not row["caught"]:
                row["caught"] = branch.night(kind).alert is not None
        if names[0] in HARMLESS and kind.ranker and plan.follows_launches:
            # It is tested again on each night of its week. One incident counts once.
            row["later_nights"], row["later_alert"] = 0, False
            while (
                row["later_nights"] < plan.most_nights - 1 and not row["alert"] | row["later_alert"]
            ):
                row["later_nights"] += 1
                row["later_alert"] = (
                    branch.night(replace(kind, turnover=TURNOVER)).alert is not None
                )
        rows.append(row)
        if number % plan.trials_a_day == 0:
            row = measure(site, HARMLESS["ordinary"])
            rows.append(row | {"seed": seed, "kinds": ("ordinary",)})
            if row["alert"] or row["query_alert"]:  # It is counted, and must not hide the next.
                site.job.past.log = type(site.job.past.log)()
    return rows


def deal(plan, scale, rng):
    """The trials, each as the names of its kinds, in a list for each site."""
    trials = [(name,) for name, count in plan.trials.items() for _ in range(round(count * scale))]
    # Two changes of the ranker need not be harmless together.
    pairs = [pair for pair in combinations(ALONE, 2) if not all(KINDS[n].ranker for n in pair)]
    trials += [pairs[n] for n in np.resize(rng.permutation(len(pairs)), round(plan.pairs * scale))]
    order, sites = rng.permutation(len(trials)), max(round(plan.sites * scale), 1)
    return [[trials[n] for n in order[first::sites]] for first in range(sites)]


def print_tables(nights, plan):
    def figures(these):
        truth, change, margin = (
            these[n].astype(float).mean() for n in ("truth", "change", "margin")
        )
        held = these.covered.dropna().astype(bool)
        return f"{truth:+.1%} | {change:+.1%} ±{100 * margin:.1f} | {held.sum()} of {len(held)} |"

    def of(*names):
        return nights[nights.kinds.map(lambda kinds: any(name in kinds for name in names))]

    heads = "True | Reported | Covered |"
    print(f"| Harmless night | Trials | Regressions | Query alerts | {heads}")
    print("|---" * 7 + "|")
    for name, these in {**{n: of(n) for n in HARMLESS}, "**all**": of(*HARMLESS)}.items():
        counts = " | ".join(str(these[n].sum()) for n in ("alert", "query_alert"))
        print(f"| {name} | {len(these)} | {counts} | {figures(these)}")
    print(f"\n| Drop | Trials | First night | Within {plan.most_nights} nights | {heads}")
    print("|---" * 7 + "|")
    for name, these in {**{n: of(n) for n in DROPS}, "**all**": of(*DROPS)}.items():
        if len(these):
            counts = f"{len(these)} | {these.alert.sum()} | {these.caught.eq(True).sum()}"
            print(f"| {name} | {counts} | {figures(these)}")
    parts = of(*(name for name, kind in DROPS.items() if {kind.device, kind.frequency} != {"all"}))
    print(f"\nNights not compared: {nights.uncompared.sum()} of {len(nights)}.")
    if "later_nights" in nights:
        later, opened = nights.later_nights, nights.later_alert.eq(True).sum()
        print(
            f"After {later.count()} harmless launches, {opened} of the next {later.sum():.0f} "
            "nights opened a regression."
        )
    if len(parts):
        held = f"{parts.whole_covered.eq(True).sum()} of {len(parts)}"
        print(f"With a drop in one part, the whole was covered in {held}.")
    if len(bait := of("clickbait")):
        top = of("three top queries broken")
        print(
            f"Clickbait: {bait.alert.sum()} alerts in {len(bait)} trials, and {bait.better.sum()} "
            f"with a cell called better. Broken top queries: {top.named.sum():.0f} named of "
            f"{top.broken.sum():.0f}."
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("plan", nargs="?", choices=PLANS, default="large")
    parser.add_argument("--seed", type=int, default=1000, help="of the first site")
    parser.add_argument("--scale", type=float, default=1, help="a factor on the number of trials")
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--rows", help="a CSV file to write the trials to, as they end")
    options = parser.parse_args()
    plan = PLANS[options.plan]
    trials = deal(plan, options.scale, np.random.default_rng(options.seed))
    seeds = range(options.seed, options.seed + len(trials))
    rows = []
    with ProcessPoolExecutor(options.processes) as pool:
        for more in pool.map(partial(run_site, plan=plan), seeds, trials):
            nights = pd.DataFrame(rows := rows + more)
            if options.rows:
                nights.to_csv(options.rows, index=False)
    print_tables(nights, plan)


if __name__ == "__main__":
    main()
