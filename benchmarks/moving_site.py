"""A simulated site that goes on night after night, and the kinds of night that it can have."""

import copy
import datetime as dt
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow.compute as pc

from mapwatch import parse_config
from mapwatch.segments.frequency import BANDS
from mapwatch.simulate import site
from mapwatch.simulate.local import LocalJob
from mapwatch.simulate.traffic import Scenario, simulate
from mapwatch.simulate.truth import true_map
from mapwatch.simulate.world import Ranker, World

QUERIES, JUDGED = 100_000, 1000
SOURCES = {name: {"path": "-"} for name in ("impressions", "clicks", "qrels")}


@dataclass(frozen=True)
class Kind:
    """How a night differs from an ordinary one. A new ranker has build 1, and is drawn anew."""

    scenario: dict = field(default_factory=dict)
    ranker: dict = field(default_factory=dict)
    share: float = 1.0  # Of the searches, that get that ranker.
    device: str = "all"  # With `frequency`, the cell that it hits.
    frequency: str = "all"
    turnover: float = site.TURNOVER
    traffic: float = 1.0
    new_qrels: bool = False

    def __or__(self, other):
        own = {name: x for name, x in vars(other).items() if x != getattr(Kind(), name)}
        both = {name: getattr(self, name) | getattr(other, name) for name in ("scenario", "ranker")}
        return replace(self, **own | both)

    def on(self, date, build):
        ranker = Ranker(**self.ranker | {"build": build * self.ranker.get("build", 0)})
        served = {"ranker": ranker}
        if self.device != "all":
            served = {"ranker_by_device": {self.device: ranker}}
        elif self.share < 1:
            served = {"rollout": (replace(ranker, name="v2"), self.share), "logs_ranker": True}
        return replace(site.on(date), **self.scenario, **served)


HARMLESS = {
    "ordinary": Kind(),
    "a fifth of the stock replaced": Kind(turnover=0.2),
    "holiday: idle clicks, short stays": Kind({"idle_clicks": 0.08, "patience": 0.6}),
    "sale": Kind({"sale_share": 0.15}),
    "dwell not logged": Kind({"logs_dwell": False}),
    "dwell in milliseconds": Kind({"dwell_unit": 1000}),
    "22% sort by price": Kind({"sorted_share": 0.22}),
    "more personalised, as good": Kind({"personalised_share": 0.8}, {"error": 0.905}),
    "pages of 20": Kind({"page_size": 20}),
    "new layout": Kind({"slopes": (1.3, 1.0, 1.1), "columns": (2, 3, 2)}),
    "more trust in the top ranks": Kind({"trust": 0.2}),
    "15% fewer clicks": Kind({"click_share": 0.85}),
    "traffic mix": Kind({"zipf": 1.1, "device_shares": (0.7, 0.2, 0.1)}),
    "halved traffic": Kind(traffic=0.5),
    "new qrels": Kind(new_qrels=True),
    "renamed device": Kind({"device_names": ("phone", "desktop", "tablet")}),
    "equal new ranker for 30%": Kind(ranker={"build": 1}, share=0.3),
    "equal new ranker": Kind(ranker={"build": 1}),
    "better new ranker": Kind(ranker={"build": 1, "error": 0.87}),
}
DROPS = {
    "noisier ranker, 2%": Kind(ranker={"damage": 0.29}),
    "noisier ranker, 3%": Kind(ranker={"damage": 0.36}),
    "lost documents, 3%": Kind(ranker={"lost_share": 0.05}),
    "3% of queries find nothing": Kind(ranker={"empty_share": 0.03}),
    "new ranker, 4% worse": Kind(ranker={"build": 1, "error": 1.09}),
    "noisier ranker, 24%": Kind(ranker={"damage": 1.4}),
    "noisier ranker, 60%": Kind(ranker={"damage": 12}),
    "mobile only, 10%": Kind(ranker={"damage": 0.72}, device="mobile"),
    "tablet only, 55%": Kind(ranker={"damage": 6}, device="tablet"),
    "tail only, 10%": Kind(ranker={"damage": 0.72, "damaged_from": 8000}, frequency="tail"),
}
OTHERS = {
    "clickbait": Kind(ranker={"appeal": 0.6}),
    "three top queries broken": Kind(ranker={"scrambled": range(3)}),
}


class Site:
    def __init__(self, seed, searches):
        self.world, self.searches = World(QUERIES, seed), searches
        self.date = dt.date(2024, 1, 1) + dt.timedelta(days=seed % 7)
        qrels = self.world.qrels(JUDGED, slips=site.SLIPS)
        self.job = LocalJob(parse_config({"warehouse": "-", **SOURCES}), qrels)
        self.days, self.stream = {}, 0

    def branch(self, stream):
        """A site with the same past, and a future of its own."""
        other, job = copy.copy(self), copy.copy(self.job)
        other.job, other.days, other.stream, past = job, dict(self.days), stream, job.past
        job.evidence, job.profiles = dict(job.evidence), dict(job.profiles)
        job.past = replace(
            past, log=copy.deepcopy(past.log), days=dict(past.days), held=dict(past.held)
        )
        return other

    def night(self, kind=HARMLESS["ordinary"]):
        self.date += dt.timedelta(days=1)
        self.world = self.world.next_day(kind.turnover)
        if kind.new_qrels:
            self.job.qrels = self.world.qrels(JUDGED * 3 // 2, self.stream + 1, site.SLIPS)
        scenario, size = kind.on(self.date, self.stream + 1), int(self.searches * kind.traffic)
        self.days[self.date] = self.world, scenario
        stream = (self.date.toordinal(), self.stream)
        self.traffic = simulate(self.world, scenario, self.date, size, stream)
        self.results = self.job.run(
            self.date, self.traffic.impressions, self.traffic.clicks
        ).results
        return self.results

    def truth(self, baseline, frequency="all", device="all", *, query=None):
        """The true change since a day, on tonight's searches."""
        queries, devices = self.traffic.query, self.traffic.device
        inside = np.full(len(queries), True) if query is None else queries == query
        if device != "all":
            inside = devices == Scenario().device_names.index(device)
        if frequency != "all":
            band = self.results.snapshot.panel.filter(pc.field("band") == BANDS.index(frequency))
            inside = pc.is_in(self.world.query_text(queries), band["query"]).to_numpy(False)
        old, new = (
            true_map(*self.days[day], queries[inside], devices[inside])
            for day in (baseline, self.date)
        )
        return new / old - 1 if old else 0.0
