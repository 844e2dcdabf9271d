"""Simulated nights, one after another, without a JVM."""

import copy
import datetime as dt
from functools import cache

import numpy as np
import pyarrow as pa
from support import DATE, make_job, rows

from mapwatch.simulate.traffic import DEVICES, Scenario, simulate
from mapwatch.simulate.truth import true_map
from mapwatch.simulate.world import World

WORLD = World(1500, seed=11)


class Nights:
    """`turnover` is the share of the documents that is replaced each day."""

    def __init__(self, grades=None, searches=12_000, turnover=0.0, world=WORLD, **settings):
        self.job, self.searches, self.day = make_job(grades, **settings), searches, -1
        self.world, self.turnover = world, turnover

    @property
    def date(self):
        return DATE + dt.timedelta(days=self.day)

    def run(self, scenario=None, *, after=1, searches=None, **arms):
        """The night `after` days on. `arms` are further scenarios, each with its share."""
        self.day += after
        while self.turnover and len(self.world.turnover) < self.day:
            self.world = self.world.next_day(self.turnover)
        parts = arms or {None: (scenario or Scenario(), 1)}
        impressions, clicks = [], []
        for number, (arm, (own, share)) in enumerate(parts.items()):
            size = int((searches or self.searches) * share)
            traffic = simulate(self.world, own, self.date, size, (self.day, number))
            shown = traffic.impressions
            impressions.append(shown.append_column("arm", pa.repeat(arm, size)) if arm else shown)
            clicks.append(traffic.clicks)
        return self.job.run(self.date, pa.concat_tables(impressions), pa.concat_tables(clicks))


@cache
def _after_a_plain_night():
    nights = Nights()
    nights.run()
    return nights


def after_a_plain_night():
    """Nights with no grades, of which the first has been run."""
    return copy.deepcopy(_after_a_plain_night())


def change(night, frequency="all", device="all", segment="all", baseline="last_good"):
    cell = {"frequency": frequency, "device": device, "segment": segment}
    (row,) = rows(night, "changes", baseline=baseline, **cell)
    return row


def truth(scenario, world=WORLD, *, device=None, by_traffic=False):
    """True MAP, as a share of the plain ranker's on the first day."""
    chance, searches = np.random.default_rng(0), 30_000
    query = chance.choice(world.queries, searches, p=world.popularity())
    devices = chance.choice(len(DEVICES), searches, p=scenario.device_shares)
    if device:
        devices[:] = DEVICES.index(device)
    before, after = (
        true_map(*day, query, devices, by_traffic=by_traffic)
        for day in ((World(world.queries, world.seed), Scenario()), (world, scenario))
    )
    return after / before
