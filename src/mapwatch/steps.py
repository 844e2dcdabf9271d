"""The work of one task at each step of a night: pieces in, pieces out, and no Spark.

    log rows --file_*--> pages, events --join--> joined --summarize--> searches, clicks, queries
                         (by search id)          (by query)                |
                                     the window's clicks and queries, grades --score--> results

Counts and examples of rejected rows ride along as `tally`, `profile` and `rejects` pieces, so that
no pass is made only for the quality gate.
"""

from collections import Counter
from collections.abc import Iterator, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from mapwatch.arrays import distinct, encode, total, values
from mapwatch.changes.panel import Plan, draw_panel, scramble
from mapwatch.config import Config
from mapwatch.config.sources import Clicks
from mapwatch.labels import agreement
from mapwatch.labels.evidence import summarize_clicks
from mapwatch.labels.merge import make_labels
from mapwatch.labels.models import ClickModel
from mapwatch.labels.pairs import sum_pairs
from mapwatch.labels.queue import judging_queue
from mapwatch.quality.facts import MAX_CATEGORY_VALUES, count_output
from mapwatch.quality.profile import count_day, count_left_out
from mapwatch.segments import frequency
from mapwatch.segments.totals import Scoring, score_searches
from mapwatch.shards import (
    KEY_SPACE,
    Piece,
    Shard,
    pack,
    read_tally,
    scatter,
    tally_table,
    text_keys,
)
from mapwatch.sources import bots, defaults, floods, offsets
from mapwatch.sources.day import Day
from mapwatch.sources.habits import sum_habits
from mapwatch.sources.join import NO_CLICKS, join_searches, reject_orphans
from mapwatch.sources.qrels import NO_GRADES
from mapwatch.sources.rejects import Rejects
from mapwatch.sources.reused_ids import split_refined, split_reused_ids
from mapwatch.sources.rows import clean_clicks, clean_impressions
from mapwatch.sources.searches import resolve_searches
from mapwatch.sources.text import segment_column

# The parts that the warehouse keeps of each day, and those of them that later nights sum up.
STORED = ("searches", "clicks", "queries")
WINDOWED = ("clicks", "queries")
# The parts of `score` that are small enough for the driver.
GATHERED = ("tally", "sums", "traffic", "queue", "panel", "panel_grades")


def file_impressions(rows: pa.Table, day: Day, config: Config, shards: int) -> Iterator[Piece]:
    rejects = Rejects()
    pages, tally = clean_impressions(rows, day, config.impressions, config.categories, rejects)
    visits = bots.visits(pages, day)
    yield from scatter("visits", visits, values(visits["user"]) % KEY_SPACE, shards)
    yield from scatter("pages", pages.drop_columns("key"), values(pages["key"]), shards)
    if sample := offsets.sample_later_pages(pages):
        yield _to_all("later_pages", sample)
    yield from _accounts(tally, rejects)


def file_clicks(rows: pa.Table, day: Day, source: Clicks, shards: int) -> Iterator[Piece]:
    rejects = Rejects()
    events, faults, tally = clean_clicks(
        rows, day, source.meanings, rejects, is_dated=source.is_dated
    )
    events, cut = floods.cut_floods(events, day, rejects)
    yield from scatter("click_faults", faults, values(faults["key"]), shards)
    yield from scatter("events", events.drop_columns("key"), values(events["key"]), shards)
    yield from _accounts(tally + cut, rejects)


def file_grades(grades: pa.Table) -> list[Piece]:
    shards = len(grades) // 50_000 + 1
    return list(scatter("grades", grades, text_keys(grades["query"]), shards))


def join(shard: Shard, day: Day, config: Config, shards: int) -> Iterator[Piece]:
    if (visits := shard.table("visits")) and (busy := bots.find_busy(visits, config.impressions)):
        yield _to_all("busy", busy)
    rejects = Rejects(shard.tables("rejects"))
    events, tally = floods.cut_floods(shard.table("events") or NO_CLICKS, day, rejects)
    if faults := shard.table("click_faults"):
        tally += floods.count_flooded(faults)
    if pages := shard.table("pages"):
        pages, too_deep = offsets.apply_offsets(pages, shard.tables("later_pages"), day, rejects)
        tally += too_deep
    if not pages:
        tally += reject_orphans(events, day.holds(values(events["timestamp"])), rejects)
        yield from _accounts(tally, rejects, shard)
        return
    if config.impressions.format == "ubi":
        pages, events = split_reused_ids(pages, events)
    joined, counts = join_searches(*split_refined(pages, events), day, rejects)
    if joined:
        keys = text_keys(joined["query"])
        yield _to_all("habits", sum_habits(joined, keys))
        if refined := defaults.count_values(joined):
            yield _to_all("refined", refined)
        yield from scatter("joined", joined, keys, shards)
    yield from _accounts(tally + counts, rejects, shard)


def summarize(shard: Shard, day: Day, config: Config, usual: Mapping[str, str]) -> Iterator[Piece]:
    """`usual` has the default sort and filters of the day before."""
    has_click_log = config.clicks is not None
    rejects = Rejects(shard.tables("rejects"))
    tally: Counter[str] = Counter()
    joined, chosen = shard.table("joined"), {}
    if habits := shard.table("habits"):
        verdicts = bots.reach_verdicts(shard.table("busy"), habits)
        if joined:
            joined, tally = bots.drop_bots(joined, verdicts, rejects)
        if refined := shard.table("refined"):
            people = int(values(bots.of_people(habits, verdicts)["searches"]).sum())
            refined = bots.of_people(refined, verdicts)
            chosen = defaults.choose_defaults(refined, people, config.impressions.defaults, usual)
        if shard.low == 0:  # Every shard reaches the same verdicts and defaults.
            tally += verdicts.counts + defaults.as_counts(chosen)
    if joined and chosen:
        joined, others, counts = defaults.set_apart(joined, chosen)
        tally.update(counts)
        if others:  # Their clicks are matched all the same, so that the gate judges the whole log.
            _, resolved = resolve_searches(others, rejects, has_click_log=has_click_log)
            del resolved["searches"], resolved["results"]
            tally.update(resolved)
            yield pack("profile", tally_table(count_left_out(others, day)))
    if joined:
        searches, resolved = resolve_searches(joined, rejects, has_click_log=has_click_log)
        profile = count_day(joined, searches, day, has_click_log=has_click_log)
        yield pack("profile", tally_table(profile))
        tally.update(resolved)
        clicks = summarize_clicks(searches)
        tally["evidence.rows"] = len(clicks)
        tables = (searches, clicks, frequency.count_queries(searches))
        tally["queries"] = len(tables[-1])
        for part, table in zip(STORED, tables, strict=True):
            yield shard.pack(part, table, small=True)
        for column in map(segment_column, config.reported):
            names = distinct(searches[column])[1][: MAX_CATEGORY_VALUES + 1]
            yield pack(
                "categories", pa.table({"column": pa.repeat(column, len(names)), "value": names})
            )
    yield from _accounts(tally, rejects, shard)


def survey(shard: Shard, model: ClickModel | None) -> Iterator[Piece]:
    """What scoring must know of the whole window: query counts, and the graded pairs' totals."""
    if shard.of("queries"):
        yield pack("histogram", frequency.histogram(shard.by_query("queries")))
    if model and shard.of("clicks"):
        grades = pa.concat_tables([NO_GRADES, *shard.by_query("grades")])
        pairs = sum_pairs(
            encode(grades["query"])[1], shard.tables("clicks"), grades, model.statistics
        )
        yield pack("graded", agreement.graded_table(pairs), small=True)


def score(
    shard: Shard,
    config: Config,
    model: ClickModel | None,
    bands: frequency.Bands,
    plan: Plan,
    has_weak_clicks: bool = False,
) -> Iterator[Piece]:
    searches, grades = shard.table("searches"), shard.table("grades") or NO_GRADES
    if searches is None:
        yield pack("panel_grades", _panel_grades(grades, pa.array([], pa.string()), plan))
        return
    queries = distinct(searches["query"])[1]
    pairs = sum_pairs(queries, shard.tables("clicks"), grades, model.statistics if model else None)
    labels = make_labels(pairs, model, config.min_grade, has_weak_clicks=has_weak_clicks)
    lists = pairs.lists(searches)
    band = bands.of(frequency.window_counts(queries, shard.tables("queries")))
    capped = config.denominator == "capped"
    scoring = Scoring(config.label_sources, config.reported, config.k, capped)
    query_ap, sums = score_searches(searches, lists, labels, band, scoring)
    label_rows, weight = labels.table(), values(searches["searches"])
    shown_today = total(lists.pair, weight[lists.owner], len(label_rows))
    yield shard.pack("labels", label_rows)
    yield shard.pack("query_ap", query_ap)
    yield pack("sums", sums)
    yield pack("traffic", agreement.count_traffic(labels, shown_today))
    yield pack("queue", judging_queue(labels, lists, weight, config.k))
    panel = draw_panel(searches, band, total(pairs.query, labels.is_graded, len(queries)) > 0, plan)
    yield pack("panel", panel, small=True)
    yield pack("panel_grades", _panel_grades(grades, pc.unique(panel["query"]), plan))
    yield _tally(count_output(labels, label_rows, query_ap))


def _panel_grades(grades: pa.Table, drawn: pa.Array, plan: Plan) -> pa.Table:
    """Also those of queries that any night would draw: pooled nights have more than tonight's."""
    is_sampled = scramble(text_keys(grades["query"])) < plan.graded_rate * 2**31
    return grades.filter(pc.or_(pc.is_in(grades["query"], drawn), pa.array(is_sampled)))


def busiest(piece: Piece, most: int) -> list[str]:
    """A few queries of a piece, to show in a message."""
    table = piece.table
    if "searches" in table.column_names:
        table = table.sort_by([("searches", "descending")])
    examples: list[str] = pc.unique(table["query"])[:most].to_pylist()
    return examples


def _to_all(part: str, table: pa.Table) -> Piece:
    return pack(part, table, 0, KEY_SPACE - 1, small=True)


def _accounts(
    counts: Mapping[str, int], rejects: Rejects, earlier: Shard | None = None
) -> Iterator[Piece]:
    yield _tally(counts, earlier)
    if examples := rejects.table:
        yield pack("rejects", examples)


def _tally(counts: Mapping[str, int], earlier: Shard | None = None) -> Piece:
    """These counts, plus any from earlier steps that reached the shard."""
    tally = Counter(counts)
    for piece in earlier.of("tally") if earlier else ():
        tally.update(read_tally(piece.table))
    return pack("tally", tally_table(+tally))
