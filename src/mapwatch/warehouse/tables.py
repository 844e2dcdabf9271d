"""Every table, declared once."""

from collections.abc import Callable, Mapping

from pyspark.sql import types as T

from mapwatch.measures.behaviour import BEHAVIOURS
from mapwatch.measures.ranking import MEASURES
from mapwatch.warehouse.gate_tables import DATA_QUALITY, REJECTED
from mapwatch.warehouse.schema import COUNT, NUMBER, TEXT, Columns, Table, struct


def _documented(functions: Mapping[str, Callable[..., object]], suffix: str) -> Columns:
    return {name: (NUMBER, f"{f.__doc__} {suffix}".strip()) for name, f in functions.items()}


_LABEL_SOURCE: Columns = {
    "label_source": (TEXT, "The labels used: merged, editorial (grades only) or clicks (only)."),
}
_QUERY: Columns = {"query": (TEXT, "The query, normalised: NFKC, case-folded, single spaces.")}
_COMPANIONS = {name: measure for name, measure in MEASURES.items() if name != "ap"}
_MEANS: Columns = {
    "k": (T.IntegerType(), "The cut-off; null when whole lists are scored."),
    "map": (NUMBER, "The mean of AP over scored queries; null when there are none."),
    "map_low": (NUMBER, "The lower end of MAP's 95% interval."),
    "map_high": (NUMBER, "The upper end of MAP's 95% interval."),
    "map_weighted": (NUMBER, "MAP with each query weighted by its searches."),
    "queries": (COUNT, "Scored queries: those with a grade or a relevant click label."),
    "searches": (COUNT, "Searches for the scored queries."),
    "total_queries": (COUNT, "Queries searched, scored or not."),
    "total_searches": (COUNT, "Searches, scored or not."),
    "query_coverage": (NUMBER, "queries / total_queries."),
    "search_coverage": (NUMBER, "searches / total_searches."),
    **_documented(_COMPANIONS, "Mean over scored queries."),
    **_documented(BEHAVIOURS, "Unscored queries count too."),
}

_CELL: Columns = {
    "frequency": (TEXT, "head, torso, tail or all."),
    "device": (TEXT, "The device in lower case, unknown where it is missing, or all."),
}
_SIZE: Columns = {
    "change": (
        NUMBER,
        "The change in MAP due to the ranking. Relative: -0.03 is a 3% drop. Null if unknown.",
    ),
    "change_low": (NUMBER, "The lower end of the change's 95% interval."),
    "change_high": (NUMBER, "The upper end of the change's 95% interval."),
}
_VERDICTS = "worse, better, conflicting, same or too_little_data."
_TREND: Columns = {
    "map_index": (
        NUMBER,
        "Quality over time, free of moves in labels and traffic: 100 on the row's first published "
        "day, and never revised.",
    ),
    "map_index_low": (NUMBER, "The lower end of the index's 95% interval."),
    "map_index_high": (NUMBER, "The upper end of the index's 95% interval."),
    "baseline_date": (T.DateType(), "The last good day; null on a first night."),
    **_SIZE,
    "verdict": (
        TEXT,
        f"{_VERDICTS} Like change and the index, it is by the row's label source. Alerts go by "
        "merged.",
    ),
}
_TEST: Columns = {
    **_SIZE,
    "standard_error": (NUMBER, "Of the change, as the test has it. The interval may be wider."),
    "change_weighted": (NUMBER, "The change with each query weighted by its searches."),
    "change_weighted_low": (NUMBER, "The lower end of its 95% interval."),
    "change_weighted_high": (NUMBER, "The upper end of its 95% interval."),
    "p_value": (NUMBER, "Two-sided, for this row alone."),
    "p_adjusted": (NUMBER, "The same, corrected for all the cells of the comparison."),
    "verdict": (TEXT, _VERDICTS),
    "detectable_drop": (
        NUMBER,
        "The smallest drop seen four times in five; null if none would be.",
    ),
    "label_source": (TEXT, "What judged both sides: clicks, editorial or clicks+editorial."),
    "queries": (COUNT, "Queries compared: those searched on both sides."),
    "searches": (COUNT, "Searches compared, on each side."),
}

MAP_DAILY = Table(
    "map_daily",
    "MAP and its companions: one row per date, label source, frequency band and device.",
    {
        **_LABEL_SOURCE,
        **_CELL,
        **_MEANS,
        **_TREND,
        "raw_change": (
            NUMBER,
            "map over the baseline's map, less 1. Labels move it: prefer change.",
        ),
        "note": (TEXT, "Set where raw_change is far from change, and says why."),
    },
)

MAP_BY_SEGMENT = Table(
    "map_by_segment",
    "The same figures: one row per date, label source, configured segment and value.",
    {
        **_LABEL_SOURCE,
        "segment": (TEXT, "The impression column, as named under segments."),
        "value": (TEXT, "Its value; unknown where it is missing."),
        **_MEANS,
        **_TREND,
    },
)

QUERY_AP = Table(
    "query_ap",
    "Means over a query's searches: one row per date, label source, scored query and device.",
    {
        **_LABEL_SOURCE,
        **_QUERY,
        "device": (TEXT, "The device in lower case; unknown where it is missing."),
        "frequency": (TEXT, "head, torso or tail, by the query's searches in the label window."),
        "searches": (COUNT, "The day's searches for the query on the device."),
        **_documented({**MEASURES, **BEHAVIOURS}, ""),
    },
)

LABELS = Table(
    "labels",
    "One row per date, query searched that day, and document graded or shown in the label window.",
    {
        **_QUERY,
        "doc_id": (TEXT, "The document."),
        "relevant": (T.BooleanType(), "The merged label; null for unjudged."),
        "source": (TEXT, "Who decided it: editorial or clicks; null for unjudged."),
        "grade": (NUMBER, "The editorial grade, if there is one."),
        "p_relevant": (NUMBER, "The probability of relevance from clicks alone, graded or not."),
        "impressions": (COUNT, "Searches in the label window that showed the document."),
        "clicks": (COUNT, "Those of them in which it was clicked."),
    },
)

LABEL_QUALITY = Table(
    "label_quality",
    "Click labels against the grades of queries held out of the click model's calibration: one "
    "row per date and amount of evidence. Empty without a click log.",
    {
        "evidence": (TEXT, "A pair's impressions in the label window: 1-9, 10-99, 100+ or all."),
        "verdict": (TEXT, "useful, weak (AUC under 0.65) or untested (too few graded pairs)."),
        "graded_pairs": (COUNT, "Held-out pairs that were both shown and graded."),
        "decided_pairs": (COUNT, "Those of them that the clicks label, one way or the other."),
        "auc": (
            NUMBER,
            "The chance that a relevant pair has the higher p_relevant; 0.5 is blind.",
        ),
        "precision": (NUMBER, "The share of relevant click labels that editors agree with."),
        "recall": (NUMBER, "The share of relevant grades that have a relevant click label."),
        "kappa": (NUMBER, "Cohen's kappa, over the decided pairs."),
        "results": (COUNT, "Results shown that day, for all queries."),
        "click_labelled_share": (NUMBER, "The share of those results that the clicks label."),
        "labelled_share": (NUMBER, "The share of them with a label from clicks or editors."),
        "click_model": (TEXT, "The model's name."),
        "position_bias_source": (
            TEXT,
            "learned, prior (rankings varied too little) or click_rate (COEC's average by rank).",
        ),
        "position_bias": (
            T.MapType(TEXT, T.ArrayType(NUMBER)),
            "Attention at ranks 1 to 30 with no click above, by device. The key all has the common "
            "curve. Rank 1 of the busiest device is 1, except under COEC.",
        ),
        "parameters": (T.MapType(TEXT, NUMBER), "What else the model fitted."),
    },
)

JUDGING_QUEUE = Table(
    "judging_queue",
    "What editors should judge next: one row per date, query and document.",
    {
        **_QUERY,
        "doc_id": (TEXT, "The document."),
        "reason": (
            TEXT,
            "uncertain (it has no grade) or contradicted (clicks dispute its grade).",
        ),
        "priority": (NUMBER, "Grows with traffic, height in the list and doubt about the label."),
        "searches": (COUNT, "The day's searches that showed the document."),
        "mean_rank": (NUMBER, "Its mean rank in them."),
        "p_relevant": (NUMBER, "The probability of relevance from clicks alone."),
        "grade": (NUMBER, "The disputed grade."),
    },
)


def _said_by(source: str, name: str) -> Columns:
    return {
        f"{source}_change": (NUMBER, f"The change by {name} alone."),
        f"{source}_change_low": (NUMBER, "The lower end of its 95% interval."),
        f"{source}_change_high": (NUMBER, "The upper end of its 95% interval."),
        f"{source}_verdict": (TEXT, f"The verdict by {name} alone."),
    }


CHANGES = Table(
    "changes",
    "The night against its baselines, on merged labels: one row per date, baseline and cell. None "
    "on a first night.",
    {
        "baseline_date": (T.DateType(), "The day compared with, or the latest of them."),
        "baseline": (
            TEXT,
            "Its role: last_good, older, previous (where last_good lies further back) or "
            "pooled (the latest nights together).",
        ),
        **_CELL,
        "segment": (TEXT, "all, or name=value."),
        **_TEST,
        **_said_by("clicks", "clicks"),
        **_said_by("editorial", "grades"),
        "satisfaction_z": (
            NUMBER,
            "How far attention moved to results whose clicks satisfy, in standard errors.",
        ),
        "nights": (COUNT, "Nights on the later side, up to this one."),
        "baseline_nights": (COUNT, "Nights on the earlier side, up to baseline_date."),
        "churn": (
            NUMBER,
            "How far all the rankings moved since the latest published day, from 0 to 1.",
        ),
        "launch": (
            T.BooleanType(),
            "They moved far more than usual, the lists' length changed, or a ranker or arm gained "
            "5 points of traffic.",
        ),
    },
)

_ARM: Columns = {
    "map": (NUMBER, "raw MAP on merged labels, which favour the larger arm."),
    "total_searches": (COUNT, "searches."),
    "click_rate": (NUMBER, "share of searches with a click."),
    "conversion_rate": (NUMBER, "share of searches with a favorite, add_to_cart or purchase."),
}
EXPERIMENTS = Table(
    "experiments",
    "Each arm against the control, and each version of the ranker against the one that was there "
    "first: one row per date, split and arm. A version has raw MAP, searches and rates only if "
    "`ranker` is one of `segments`.",
    {
        "split": (TEXT, "The impression column that tells the two apart: arm or ranker."),
        "arm": (TEXT, "The arm, or the version."),
        "control": (TEXT, "The arm compared with; null if control_arm names none of the day's."),
        **_TEST,
        **{name: (kind, f"The arm's {text}") for name, (kind, text) in _ARM.items()},
        **{
            f"control_{name}": (kind, f"The control's {text}")
            for name, (kind, text) in _ARM.items()
        },
    },
)

_FALL = struct(
    {
        "doc_id": (TEXT, "A relevant document that fell."),
        "rank_before": (T.IntegerType(), "Its mean rank on the baseline."),
        "rank_after": (T.IntegerType(), "Its mean rank now; null if it has left the top k."),
    }
)
_LOSER = struct(
    {
        **_QUERY,
        "ap_before": (NUMBER, "Expected AP on the baseline."),
        "ap_after": (NUMBER, "Expected AP now."),
        "documents": (T.ArrayType(_FALL), "What fell."),
    }
)
ALERTS = Table(
    "alerts",
    "One row per date and incident, and one more where someone accepted it.",
    {
        "incident": (
            TEXT,
            "Its topic and the date of opening, as in regression-2024-12-31. The topics of kind "
            "data are data (an unpublished date), uncompared and damage.",
        ),
        "kind": (TEXT, "regression, query (busy queries that broke) or data."),
        "status": (TEXT, "opened, ongoing or resolved."),
        "segment": (TEXT, "The narrowest one that explains it, as in device=mobile, or all."),
        "title": (TEXT, "One line."),
        "message": (TEXT, "The whole story, in plain text."),
        "baseline_date": (T.DateType(), "The good day that the incident is measured from."),
        **_SIZE,
        "cause": (TEXT, "recall (mostly lost recall), ordering, or conflict (of the evidence)."),
        "losers": (T.ArrayType(_LOSER), "The queries that lost most, and what fell in them."),
        "accepted": (T.BooleanType(), "Resolved by `mapwatch accept`."),
        "delivery": (
            TEXT,
            "pending, sent or failed; or why it is not sent: repeat (no news), past (a backfill) "
            "or off (no destination, or --no-send).",
        ),
        "delivered_to": (T.ArrayType(TEXT), "A fingerprint of each destination that has it."),
        "delivery_error": (TEXT, "The destinations that could not be reached."),
    },
    partitions=(),
)

RUNS = Table(
    "runs",
    "One row per date and attempt. Rows are only ever added.",
    {
        "status": (
            TEXT,
            "published, blocked (by the quality gate, or to keep what is published), failed, or "
            "missed (a later night found no attempt).",
        ),
        "message": (TEXT, "Why it was blocked, what it was forced past, or where it failed."),
        "forced": (T.BooleanType(), "Published with --force, against the gate."),
        "started_at": (T.TimestampType(), "When work on the date began."),
        "finished_at": (T.TimestampType(), "When its outcome was recorded."),
        "versions": (T.MapType(TEXT, TEXT), "Of mapwatch, Spark and the main libraries."),
        "settings": (
            TEXT,
            "The settings that shape the numbers, as JSON. Paths are there only as digests.",
        ),
        "counts": (T.MapType(TEXT, COUNT), "Rows read, used and rejected by reason, and more."),
        "seconds": (T.MapType(TEXT, NUMBER), "The time that each stage took."),
    },
    partitions=(),
)

EVIDENCE = Table(
    "evidence",
    "For the job's own use: each day in compact form, which later nights read instead of its logs.",
    {
        "part": (
            TEXT,
            "queries (search counts), clicks (click evidence), searches (the lists), panel (a "
            "sample of them, for the change test), means (the day's MAP), levels (of the index) or "
            "profile (counts by device and hour, for the gate).",
        ),
        "low": (COUNT, "The lowest key that the row covers. A query's key is its CRC-32."),
        "high": (COUNT, "The highest key that the row covers."),
        "rows": (COUNT, "The number of rows in the payload."),
        "payload": (T.BinaryType(), "A table, as an Arrow IPC stream."),
    },
    partitions=("date", "part"),
)

TABLES = (
    MAP_DAILY,
    MAP_BY_SEGMENT,
    QUERY_AP,
    LABELS,
    CHANGES,
    ALERTS,
    EXPERIMENTS,
    LABEL_QUALITY,
    JUDGING_QUEUE,
    DATA_QUALITY,
    REJECTED,
    RUNS,
    EVIDENCE,
)
