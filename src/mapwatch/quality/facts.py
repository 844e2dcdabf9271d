"""The figures that the suites judge, and the words that explain a failure.

They come from counts taken while the job works, so the gate costs no pass over the logs.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mapwatch.arrays import distinct, group, total, values
from mapwatch.errors import quoted
from mapwatch.labels.merge import Labels
from mapwatch.measures.ranking import MEASURES
from mapwatch.sources import defaults
from mapwatch.sources.text import ALL

MAX_CATEGORY_VALUES = 1000
# Fewer faulty rows than this are ordinary dirt, even when they are most of a tiny log.
FEW = 10
# With more searches than this, a day on which no click finds its result has a faulty log.
_BUSY = 100
_ORPHANS = ("no_such_search", "document_not_shown")
# The figures that a day has only if some search names a sort or a filter.
OPTIONAL = {"default_searches", "left_out_share", "new_default_count"}

NO_CATEGORIES = pa.table({"column": pa.array([], pa.string())})


@dataclass(frozen=True)
class Unsure:
    """A figure that rests on too little to fail a check; None if on nothing."""

    value: float | None


Facts = dict[str, float | str | Unsure]


def sure_if(is_sure: bool, value: float) -> float | Unsure:
    return value if is_sure else Unsure(value)


def plain(facts: Facts) -> dict[str, float | str | None]:
    return {name: f.value if isinstance(f, Unsure) else f for name, f in facts.items()}


def under(counts: Mapping[str, int], prefix: str) -> Counter[str]:
    """The non-zero counts whose names start with `prefix`, by the rest of the name."""
    return +Counter({k.removeprefix(prefix): n for k, n in counts.items() if k.startswith(prefix)})


def with_totals(counts: Mapping[str, int]) -> Counter[str]:
    """Add `<source>.read`, which is always used + ignored + rejected."""
    result = Counter(counts)
    for source in ("impressions", "clicks", "qrels"):
        kept = result[f"{source}.used"] + result[f"{source}.ignored"]
        result[f"{source}.read"] = kept + under(counts, f"{source}.rejected.").total()
    return +result


def listed(reasons: Counter[str]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in reasons.most_common()) or "none"


def input_facts(
    counts: Counter[str],
    categories: pa.Table,
    log_size: Callable[[str], int],
    hours_to_go: float = 0,
) -> Facts:
    impressions, clicks = (under(counts, f"{log}.rejected.") for log in ("impressions", "clicks"))
    every_rejection = listed(impressions + Counter(bad_timestamp=counts["impressions.undated"]))
    # Browsing without a query is real traffic and no fault of the log.
    del impressions["empty_query"], clicks["search_set_aside"]
    del impressions["bot"], clicks["bot"]  # Nor is a bot's visit.
    # Nor is a flood on one search id, unless the whole log seems to be filed under a few ids.
    flooded = under(counts, "flooded.") + Counter(clicks_past_limit=clicks["clicks_past_limit"])
    flood_share = _share(flooded.total(), counts["clicks.read"])
    people = counts["searches"] + counts["left_out.searches"]
    if not counts["clicks.used"] and people > _BUSY:
        flooded.clear()
    clicks -= flooded
    click_rows = counts["clicks.read"] - flooded.total()
    orphans = Counter({reason: clicks.pop(reason, 0) for reason in _ORPHANS})
    matched = counts["clicks.used"] - flooded["used"] + counts["clicks.rejected.search_set_aside"]
    searches = counts["bots.searches"] + people
    unknown = clicks.pop("unknown_action", 0)
    widest = Counter(categories["column"].to_pylist()).most_common(1) or [("device", 0)]
    undated = {
        log: (rows >= FEW, rows / log_size(log) if rows else 0.0)
        for log in ("impressions", "clicks")
        for rows in [counts[f"{log}.undated"]]
    }
    return {
        "searches": people,
        "hours_to_go": hours_to_go,
        "impression_rows": counts["impressions.read"],
        "click_rows": counts["clicks.read"],
        "bot_share": _share(counts["bots.searches"], searches),
        "crawler_share": _share(counts["bots.searches_by_agent"], searches),
        "doubtful_user_share": _share(counts["bots.doubtful.user"], searches),
        "doubtful_agent_share": _share(counts["bots.doubtful.agent"], searches),
        "flood_share": flood_share,
        "every_rejection": every_rejection,
        "rejected_impression_share": _share(impressions.total(), counts["impressions.read"]),
        "rejected_impressions": listed(impressions),
        "early_position_share": impressions["position_before_first"] / max(people, 1),
        "undated_share": sure_if(*max(undated.values())),
        "undated_log": max(undated, key=undated.__getitem__),
        "rejected_click_share": _share(clicks.total(), click_rows),
        "rejected_clicks": listed(clicks),
        "orphan_share": _share(orphans.total(), orphans.total() + matched),
        "orphans": listed(+orphans),
        "unknown_action_share": _share(unknown, click_rows - counts["clicks.ignored"]),
        "unknown_actions": quoted(
            name for name, _ in under(counts, "unknown_action.").most_common(5)
        ),
        "searches_without_click_log": people * counts["clicks.folder_missing"],
        "category_values": min(widest[0][1], MAX_CATEGORY_VALUES + 1),
        "category": widest[0][0].removeprefix("segment:"),
        **_default_facts(counts),
    }


def _default_facts(counts: Counter[str]) -> Facts:
    """None on a day when no search names a sort or a filter."""
    chosen, left_out = defaults.from_counts(counts), counts["left_out.searches"]
    figures: Facts = {
        "default_searches": counts["searches"],
        "left_out_share": _share(left_out, left_out + counts["searches"]),
        "defaults": defaults.describe(chosen),
    }
    return figures if chosen else {}


def count_output(labels: Labels, label_rows: pa.Table, query_ap: pa.Table) -> Counter[str]:
    """What one shard adds to the profile of `labels` and `query_ap`."""

    def repeated(table: pa.Table, *keys: str) -> int:
        return len(table) - len(group(*(distinct(table[key])[0] for key in keys))[1])

    def outside_unit_range(column: pa.ChunkedArray, null: float) -> int:
        numbers = values(column, null=null)
        return int((~((numbers >= 0) & (numbers <= 1))).sum())

    pairs = labels.pairs
    is_graded_query = total(pairs.query, labels.is_graded, len(pairs.queries)) > 0
    is_shown = pairs.totals["impressions"] > 0
    merged = query_ap.filter(pc.field("label_source") == "merged")
    counts = {
        "labels.rows": len(label_rows),
        "labels.from_clicks": (~labels.is_graded & labels.merged.is_judged).sum(),
        "query_ap.rows": len(query_ap),
        "query_ap.merged_searches": values(merged["searches"]).sum(),
        "qrels.queries_searched": is_graded_query.sum(),
        "qrels.pairs_shown": (labels.is_graded & is_shown).sum(),
        "qrels.shown_for_their_queries": (is_graded_query[pairs.query] & is_shown).sum(),
        "output.repeated": repeated(label_rows, "query", "doc_id")
        + repeated(query_ap, "label_source", "query", "device"),
        "output.out_of_range": outside_unit_range(label_rows["p_relevant"], 0.0)
        + sum(outside_unit_range(query_ap[name], np.nan) for name in MEASURES)
        + (pairs.totals["clicks"] > pairs.totals["impressions"]).sum(),
    }
    return Counter({name: int(count) for name, count in counts.items()})


def output_facts(
    counts: Counter[str], map_daily: pa.Table, has_qrels: bool, *, expects_grades: bool = True
) -> Facts:
    merged = map_daily.filter(pc.field("label_source") == "merged").to_pylist()
    cells = [row for row in merged if ALL not in (row["frequency"], row["device"])]
    overall = [row for row in merged if row["frequency"] == row["device"] == ALL]
    expected = {
        "total_searches": counts["searches"],
        "searches": counts["query_ap.merged_searches"],
    }
    graded = counts["qrels.queries_searched"]
    return {
        "graded_queries_searched": graded,
        "qrels_match_no_query": sure_if(expects_grades, int(has_qrels and not graded)),
        # Fetching examples takes a Spark job, so the night fills them in when they are needed.
        "logged_queries": "none",
        "graded_queries": "none",
        "shown_without_any_grade": (
            0 if counts["qrels.pairs_shown"] else counts["qrels.shown_for_their_queries"]
        ),
        "repeated_rows": counts["output.repeated"],
        "values_out_of_range": counts["output.out_of_range"],
        "searches_unaccounted_for": max(
            abs(sum(row[column] for row in rows) - searches)
            for rows in (cells, overall)
            for column, searches in expected.items()
        ),
    }


def _share(faulty: int, rows: int) -> float | Unsure:
    return sure_if(faulty >= FEW, faulty / rows if faulty else 0.0)
