"""What is logged: a day of searches, the lists shown for them, and what users clicked."""

import datetime as dt
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from scipy.special import expit, ndtr

from mapwatch.arrays import Bools, Floats, Ints
from mapwatch.simulate.world import CANDIDATES, RESULTS, Ranker, World

DEVICES = ("mobile", "desktop", "tablet")
_SEARCHES_PER_FILE = 500_000


@dataclass(frozen=True)
class Scenario:
    """How the engine and its users behave on a day. `site` has one that is more like a shop's."""

    ranker: Ranker = field(default_factory=Ranker)
    ranker_by_device: Mapping[str, Ranker] = field(default_factory=dict)
    rollout: tuple[Ranker, float] | None = None  # A second ranker, and its share of the searches.
    personalised_share: float = 0.3
    personal_noise: float = 0.6
    page_size: int = RESULTS
    sorted_share: float = 0.0  # Of the searches, that are sorted by price.
    device_shares: tuple[float, ...] = (0.55, 0.35, 0.10)
    zipf: float = 1.0
    hot_share: float = 0.0  # Of the searches, that go to the top query besides its usual ones.
    # Position-based users examine a rank with probability rank ** -slope. One for each device.
    slopes: tuple[float, ...] = (1.0, 0.7, 0.85)
    columns: tuple[int, ...] = (1, 1, 1)  # More than one is a grid, which is read row by row.
    cascade_share: float = 0.5  # These read from the top instead, until content or tired.
    snippet_noise: float = 0.55
    trust: float = 0.0  # The chance of clicking the top result for its rank alone.
    idle_clicks: float = 0.0  # The chance of clicking any examined result for no reason.
    sale_share: float = 0.0  # Of the documents, that are far more tempting today.
    click_share: float = 1.0  # Of the clicks that users would otherwise make.
    patience: float = 1.0  # A factor on all dwell times.
    dwell_unit: float = 1.0  # What the log writes for one second.
    logs_dwell: bool = True
    logs_actions: bool = False
    logs_ranker: bool = False
    device_names: tuple[str, ...] = DEVICES


@dataclass(frozen=True)
class Traffic:
    impressions: pa.Table
    clicks: pa.Table
    query: Ints  # With `shown`, the places of each search's results in the world's matrices.
    device: Ints
    shown: Ints
    clicked: Bools
    is_empty: Bools  # The search found nothing, whatever `shown` has.
    is_sorted: Bools


def simulate(
    world: World, scenario: Scenario, date: dt.date, searches: int, stream: tuple[int, ...]
) -> Traffic:
    """The same `stream` gives the same searches, whatever the date."""
    rng = np.random.default_rng([world.seed, 100, *stream])
    query = rng.choice(world.queries, searches, p=world.popularity(scenario.zipf))
    query[np.arange(searches) % 100 < 100 * scenario.hot_share] = 0
    device = rng.choice(len(DEVICES), searches, p=scenario.device_shares)
    served = serve(world, scenario, query, device, rng)
    shown, length = served.shown, scenario.page_size
    clicked, dwell = _browse(world, scenario, query, shown, device, rng)
    clicked[served.is_empty] = False

    midnight = int(dt.datetime.combine(date, dt.time(), dt.UTC).timestamp())
    times = midnight * 1000 + np.sort(rng.integers(0, 86_400_000, searches))
    user = rng.integers(0, searches * 4, searches)
    ids = _numbered("-".join(map(str, stream)), np.arange(searches))
    docs = world.doc_id(np.repeat(query, length), shown.ravel())
    listed = docs.filter(np.repeat(~served.is_empty, length)) if served.is_empty.any() else docs
    impressions = {
        "search_id": ids,
        "timestamp": pa.array(times, pa.timestamp("ms", "UTC")),
        "query": world.query_text(query),
        "doc_ids": pa.ListArray.from_arrays(np.r_[0, np.cumsum(~served.is_empty)] * length, listed),
        "device": pa.array(scenario.device_names).take(device),
        "user_id": _numbered("user", user),
        "user_type": pa.array(["new", "returning"]).take((user % 3 > 0).astype(np.int8)),
    }
    if scenario.sorted_share:
        impressions["sort"] = pa.array(["relevance", "price"]).take(served.is_sorted * 1)
    if scenario.logs_ranker:
        impressions["ranker"] = served.ranker
    search, slot = np.nonzero(clicked)
    elapsed = np.cumsum(dwell * clicked + 1, axis=1) - dwell * clicked
    at = times[search] + (1000 * elapsed[search, slot]).astype(np.int64)
    clicks = {
        "search_id": ids.take(search),
        "doc_id": docs.take(search * length + slot),
        "timestamp": pa.array(at, pa.timestamp("ms", "UTC")),
        "dwell_seconds": dwell[search, slot].astype(np.float64).round(1) * scenario.dwell_unit,
    }
    events = pa.table(clicks)
    if scenario.logs_actions:
        events = _with_actions(events, world.grade[query[search], shown[search, slot]] > 0, rng)
    if not scenario.logs_dwell:
        events = events.drop_columns("dwell_seconds")
    truth = (query, device, shown, clicked, served.is_empty, served.is_sorted)
    return Traffic(pa.table(impressions), events, *truth)


def write_day(
    folder: Path, world: World, scenario: Scenario, date: dt.date, searches: int, day: int
) -> None:
    """Write Parquet under `impressions/date=...` and `clicks/date=...`, by each row's own time."""
    for part, start in enumerate(range(0, searches, _SEARCHES_PER_FILE)):
        size = min(_SEARCHES_PER_FILE, searches - start)
        traffic = simulate(world, scenario, date, size, (day, part))
        for log, rows in (("impressions", traffic.impressions), ("clicks", traffic.clicks)):
            dates = rows["timestamp"].cast(pa.date32())
            for filed_under in pc.unique(dates).to_pylist():
                file = folder / log / f"date={filed_under}" / f"part-{day}-{part}.parquet"
                file.parent.mkdir(parents=True, exist_ok=True)
                pq.write_table(rows.filter(pc.equal(dates, filed_under)), file)


class Served(NamedTuple):
    shown: Ints
    is_empty: Bools
    is_sorted: Bools
    ranker: pa.Array


def serve(
    world: World, scenario: Scenario, query: Ints, device: Ints, rng: np.random.Generator
) -> Served:
    """The engine's answers."""
    # A stream of their own, so that these leave the rest of the day's chances as they are.
    turn, sorts = rng.spawn(1)[0].random((2, len(query)))
    rankers = [(r, device == DEVICES.index(d)) for d, r in scenario.ranker_by_device.items()]
    rankers += [(scenario.rollout[0], turn < scenario.rollout[1])] if scenario.rollout else []
    scores = world.scores(scenario.ranker)[query]
    is_empty, version = world.finds_nothing(scenario.ranker)[query], np.zeros(len(query), int)
    for number, (ranker, hit) in enumerate(rankers, 1):
        scores[hit], version[hit] = world.scores(ranker)[query[hit]], number
        is_empty[hit] = world.finds_nothing(ranker)[query[hit]]
    personal = rng.random(len(query)) < scenario.personalised_share
    taste = rng.standard_normal((int(personal.sum()), CANDIDATES), np.float32)
    scores[personal] += scenario.personal_noise * taste
    if (is_sorted := sorts < scenario.sorted_share).any():
        scores[is_sorted] = world.noise(3)[query[is_sorted]]
    names = pa.array([scenario.ranker.name, *(ranker.name for ranker, _ in rankers)])
    shown = np.argsort(-scores, axis=1)[:, : scenario.page_size]
    return Served(shown, is_empty, is_sorted, names.take(version))


def _browse(
    world: World,
    scenario: Scenario,
    query: Ints,
    shown: Ints,
    device: Ints,
    rng: np.random.Generator,
) -> tuple[Bools, Floats]:
    def chance(probability: Floats | float) -> Bools:
        return rng.random(shown.shape, np.float32) < probability

    grade, snippet = (matrix[query[:, None], shown] for matrix in (world.grade, world.snippet))
    relevant = grade > 0
    rank = np.arange(1, scenario.page_size + 1)
    appeal = -2.0 + 1.7 * relevant + 0.2 * grade + scenario.snippet_noise * snippet
    if scenario.sale_share:
        appeal += 1.2 * (ndtr(world.noise(4)[query[:, None], shown]) < scenario.sale_share)
    blind = scenario.trust / rank + scenario.idle_clicks
    tempted = chance(blind + (1 - blind) * expit(appeal))
    slope, columns = (np.array(x)[device, None] for x in (scenario.slopes, scenario.columns))
    leaves = (tempted & relevant & chance(0.6)) | chance(slope / 5)
    reads_this_far: Bools = np.cumsum(leaves, axis=1) - leaves == 0
    is_cascade = rng.random((len(query), 1)) < scenario.cascade_share
    row, column = np.divmod(rank - 1, columns)
    looks = np.where(is_cascade, reads_this_far, chance((row + 1.0) ** -slope * 0.85**column))
    dwell = np.where(relevant, 40, 14) * np.exp(1.1 * rng.standard_normal(shown.shape, np.float32))
    return looks & tempted & chance(scenario.click_share), dwell * scenario.patience


def _with_actions(clicks: pa.Table, is_relevant: Bools, rng: np.random.Generator) -> pa.Table:
    """After some clicks, a purchase or a dislike."""
    events = [clicks.append_column("action", pa.repeat("click", len(clicks)))]
    for action, rates in {"purchase": (0.15, 0.02), "dislike": (0.01, 0.06)}.items():
        rows = clicks.filter(rng.random(len(clicks)) < np.where(is_relevant, *rates))
        events.append(rows.append_column("action", pa.repeat(action, len(rows))))
    return pa.concat_tables(events)


def _numbered(prefix: str, numbers: Ints) -> pa.Array:
    return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "-")
