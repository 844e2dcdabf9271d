"""Are the alerts right? Prints the tables in docs/alerts.md.

    python benchmarks/alerts.py [--searches 100000] [--worlds 4] [--rounds 10] [--processes 2]

Each world has 14 ordinary days behind it. Every trial is one more night after them, run through
the job's own steps without Spark, on default settings and with 1,000 judged queries. After each
round of trials the ordinary history moves on by a day. To save time, the click model is fitted on
the ordinary nights and when the qrels change, and the other trials reuse it.
"""

import argparse
import copy
import datetime as dt
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from unittest import mock

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy.optimize import brentq

from mapwatch import parse_config
from mapwatch.simulate.local import LocalJob
from mapwatch.simulate.traffic import Scenario, simulate
from mapwatch.simulate.truth import shown_pairs, true_ap
from mapwatch.simulate.world import Ranker, World
from mapwatch.study import study_window

QUERIES, JUDGED, DROP, FIXED_THRESHOLD = 10_000, 1000, 0.03, 0.02
SOURCES = {name: {"path": "-"} for name in ("impressions", "clicks", "qrels")}
HARMLESS = {
    "no change": lambda truth, build: Scenario(),
    "traffic mix": lambda truth, build: Scenario(zipf=1.1, device_shares=(0.7, 0.2, 0.1)),
    "halved traffic": lambda truth, build: Scenario(),
    "layout change": lambda truth, build: Scenario(slopes=(1.3, 1.0, 1.1)),
    "15% fewer clicks": lambda truth, build: Scenario(click_share=0.85),
    "new qrels": lambda truth, build: Scenario(),
    "renamed device": lambda truth, build: Scenario(),
    "A/B test of an equal ranker": lambda truth, build: Scenario(Ranker(build)),
    "equally good ranker": lambda truth, build: Scenario(Ranker(build)),
    "better ranker": lambda truth, build: Scenario(Ranker(build, error=0.88)),
}
# Each takes a strength, which is solved for a true drop of 3% in the segment that it hits.
HARMFUL = {
    "noisier ranker": ("all", lambda truth, build, x: Scenario(Ranker(damage=x))),
    "worse new ranker": ("all", lambda truth, build, x: Scenario(Ranker(build, error=0.8 + x))),
    "lost documents": ("all", lambda truth, build, x: Scenario(Ranker(lost_share=x / 5))),
    "mobile only": (
        "device=mobile",
        lambda truth, build, x: Scenario(ranker_by_device={"mobile": Ranker(damage=x)}),
    ),
    "tail only": (
        "frequency=tail",
        lambda truth, build, x: Scenario(Ranker(damage=x, damaged_from=truth.tail_from)),
    ),
}


class Truth:
    """The true relative change in MAP, from the same searches played through both rankers."""

    def __init__(self, world, searches):
        self.world, popularity = world, world.popularity()
        self.tail_from = int(np.searchsorted(np.cumsum(popularity), 0.8))
        self.chance_of_a_search = -np.expm1(-searches * popularity)
        self.before = self._play(Scenario())

    def _play(self, scenario):
        even = Scenario(scenario.ranker, scenario.ranker_by_device, zipf=0)
        return simulate(self.world, even, dt.date(2024, 1, 1), 4 * QUERIES, (999_999,))

    def change(self, scenario, segment="all"):
        after, weight = self._play(scenario), self.chance_of_a_search.copy()
        if segment == "frequency=tail":
            weight[: self.tail_from] = 0
        chosen = after.device == 0 if segment == "device=mobile" else None
        judged = shown_pairs(self.world, self.before, after)
        old, new = (true_ap(self.world, day, judged, chosen) for day in (self.before, after))
        return np.nansum(new * weight) / np.nansum(old * weight) - 1

    def solve(self, make, segment, drop):
        return make(brentq(lambda x: self.change(make(x), segment) + drop, 0, 1, xtol=0.003))


class Trials:
    def __init__(self, seed, searches):
        self.world, self.searches, self.day = World(QUERIES, seed), searches, 0
        self.study = None
        self.truth, self.streams = Truth(self.world, searches), iter(range(10**5))
        config = parse_config({"warehouse": "-", **SOURCES})
        self.job = LocalJob(config, self.world.qrels(JUDGED))
        for _ in range(10):
            self.job.remember(*self._logs(self.day, Scenario(), searches))
            self.day += 1
        for _ in range(4):
            self.advance()

    def _logs(self, day, scenario, searches, case=""):
        date = dt.date(2024, 1, 1) + dt.timedelta(days=day)
        if case.startswith("A/B"):
            arms = {"control": Scenario(), "new": scenario}
            halves = {arm: self._logs(day, own, searches // 2) for arm, own in arms.items()}
            shown = [h[1].append_column("arm", pa.repeat(a, len(h[1]))) for a, h in halves.items()]
            return date, pa.concat_tables(shown), pa.concat_tables(h[2] for h in halves.values())
        traffic = simulate(self.world, scenario, date, searches, (next(self.streams),))
        shown = traffic.impressions
        if case == "renamed device":
            renamed = pc.replace_substring(shown["device"], "mobile", "phone")
            shown = shown.drop_columns("device").append_column("device", renamed)
        return date, shown, traffic.clicks

    def branch(self):
        job = copy.copy(self.job)
        job.evidence, job.past = dict(job.evidence), copy.copy(job.past)
        job.past.sizes, job.past.held = dict(job.past.sizes), dict(job.past.held)
        job.past.tests = dict(job.past.tests)
        job.past.log = copy.deepcopy(job.past.log)
        return job

    def night(self, job, scenario, segment="all", share=1.0, later=0, case=""):
        logs = self._logs(self.day + later, scenario, int(self.searches * share), case)
        is_fresh = job is self.job or job.qrels is not self.job.qrels

        def study(*arguments):
            found = study_window(*arguments) if is_fresh else self.study
            self.study = found if job is self.job else self.study
            return found

        with mock.patch("mapwatch.night.study_window", study):
            results = job.run(*logs).results
        means = results.tables["map_daily"].to_pandas().query("label_source == 'merged'")
        means = means.set_index(["frequency", "device"])
        cell = {"all": ("all", "all"), "device=mobile": ("all", "mobile")}.get(
            segment, ("tail", "all")
        )
        row, alert = means.loc[cell], results.alert
        return {
            "alert": alert is not None and alert.status == "opened",
            "uncompared": results.uncompared is not None and results.uncompared.is_open,
            "named": alert is not None and alert.segment == segment,
            "fixed": means.raw_change["all", "all"] <= -FIXED_THRESHOLD,
            **row[["change", "change_low", "change_high"]],
        }

    def advance(self):
        """One more ordinary night. A false alert on it is counted, and then forgotten."""
        outcome = self.night(self.job, Scenario()) | {"truth": 0.0}
        self.job.past.log, self.day = type(self.job.past.log)(), self.day + 1
        return outcome

    def harmless(self, name, build):
        if name == "no change":
            return self.advance()
        job, scenario = self.branch(), HARMLESS[name](self.truth, build)
        if name == "new qrels":
            job.qrels = self.world.qrels(JUDGED * 3 // 2, batch=build)
        outcome = self.night(job, scenario, share=0.5 if name == "halved traffic" else 1, case=name)
        return outcome | {"truth": self.truth.change(scenario) / (2 if "A/B" in name else 1)}

    def harmful(self, name, build):
        segment, make = HARMFUL[name]
        scenario = self.truth.solve(partial(make, self.truth, build), segment, DROP)
        outcome = self.night(self.branch(), scenario, segment)
        return outcome | {"truth": self.truth.change(scenario, segment)}

    def slide(self):
        """The night on which a slide of 0.5% a day is caught, by us and by the fixed threshold."""
        job, fixed = self.branch(), None
        for night in range(1, 15):
            scenario = self.truth.solve(lambda x: Scenario(Ranker(damage=x)), "all", 0.005 * night)
            outcome = self.night(job, scenario, later=night - 1)
            fixed = fixed or (outcome["fixed"] and night)
            if outcome["alert"]:
                return night, fixed or None
        return None, fixed or None


def run_world(seed, searches, rounds):
    trials, rows = Trials(seed, searches), []
    for build in range(1, rounds + 1):
        rows += [{"case": name, **trials.harmless(name, build)} for name in HARMLESS]
        if build % 2:
            rows += [{"case": name, **trials.harmful(name, build)} for name in HARMFUL]
    return rows, trials.slide()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name, default in {"searches": 100_000, "worlds": 4, "rounds": 10, "processes": 2}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    work = partial(run_world, searches=options.searches, rounds=options.rounds)
    with ProcessPoolExecutor(options.processes) as pool:
        worlds = list(pool.map(work, range(101, 101 + options.worlds)))
    nights = pd.DataFrame([row for rows, _ in worlds for row in rows]).infer_objects()
    nights["miss"] = (nights.change - nights.truth).abs()
    nights["covered"] = nights.truth.between(nights.change_low, nights.change_high)
    groups = {name: [name] for name in HARMLESS} | {"**harmless**": list(HARMLESS)}
    groups |= {name: [name] for name in HARMFUL} | {"**harmful**": list(HARMFUL)}
    print(
        "| Night | Trials | Alerts | Not compared | Named rightly | Fixed threshold | True "
        "| Reported | Within 2 points | Covered |"
    )
    print("|---" * 10 + "|")
    for name, cases in groups.items():
        these = nights[nights.case.isin(cases)]
        named = these.named.sum() if cases[0] in HARMFUL else ""
        print(
            f"| {name} | {len(these)} | {these.alert.sum()} | {these.uncompared.sum()} "
            f"| {named} | {these.fixed.sum()} "
            f"| {these.truth.mean():+.1%} | {these.change.mean():+.1%} "
            f"| {(these.miss <= 0.02).mean():.0%} | {these.covered.mean():.0%} |"
        )
    ours, fixed = zip(*(slide for _, slide in worlds), strict=True)
    print(f"\nThe slide was caught on nights {ours}; by then the fixed threshold fired on {fixed}.")


if __name__ == "__main__":
    main()
