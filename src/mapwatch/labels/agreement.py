"""`label_quality`: how far click labels agree with editors, and how much traffic has a label."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from mapwatch.arrays import Bools, Floats, Ints, encode, total, values
from mapwatch.labels.merge import Labels
from mapwatch.labels.models import ClickModel
from mapwatch.labels.pairs import Pairs, Totals, subset
from mapwatch.shards import text_keys
from mapwatch.sources.text import ALL

# Bands of a pair's impressions in the window, and where each starts.
EVIDENCE = {"1-9": 1, "10-99": 10, "100+": 100}
_ROWS = {ALL: [0, 1, 2], **{name: [place] for place, name in enumerate(EVIDENCE)}}
WEAK_BELOW = 0.65  # AUC
_LEAST_OF_EACH_CLASS = 10
_MOST_PAIRS = 150_000


@dataclass(frozen=True)
class Graded:
    """The shown pairs of graded queries."""

    totals: Totals
    truth: Floats  # 1 or 0, and NaN where there is no grade.
    is_held_out: Bools

    @classmethod
    def of(cls, table: pa.Table, min_grade: float) -> Graded:
        """From `graded_table`. A third of the queries, the same every night, are held out."""
        sums, grade = table.drop_columns(["key", "query", "grade"]), values(table["grade"])
        totals = {name: values(sums[name]) for name in sums.column_names}
        totals["query"] = encode(table["query"])[0].astype(np.float64)
        truth = np.where(np.isnan(grade), np.nan, grade >= min_grade)
        return cls(totals, truth, values(table["key"]) % 3 == 0)

    def where(self, rows: Bools) -> Graded:
        return Graded(subset(self.totals, rows), self.truth[rows], self.is_held_out[rows])


def graded_table(pairs: Pairs) -> pa.Table:
    query = pairs.queries.take(pairs.query)
    table = pa.table(
        {**pairs.totals, "query": query, "key": text_keys(query), "grade": pairs.grade}
    )
    return first_queries([table.filter(pairs.totals["impressions"] > 0)])


def first_queries(tables: Iterable[pa.Table]) -> pa.Table:
    """A fair sample of bounded size, whichever way the queries were divided among the tables."""
    return pa.concat_tables(tables).sort_by([("key", "ascending"), ("query", "ascending")])[
        :_MOST_PAIRS
    ]


def count_traffic(labels: Labels, shown_today: Floats) -> pa.Table:
    """A summary of the day's shown results, by amount of evidence."""
    band = _band(labels.pairs.totals["impressions"]).clip(min=0)
    kinds = {"by_clicks": labels.clicks_decide, "by_any": labels.merged.is_judged}
    kinds["results"] = np.ones(len(band), bool)
    counts = {name: total(band, shown_today * kind, len(EVIDENCE)) for name, kind in kinds.items()}
    return pa.table({"band": np.arange(len(EVIDENCE)), **counts})


def label_quality(
    name: str, model: ClickModel, graded: Graded, traffic: pa.Table
) -> list[dict[str, Any]]:
    tests, rows = _tests(model, graded), []
    for evidence, bands in _ROWS.items():
        shown = {key: values(traffic[key])[bands].sum() for key in traffic.column_names}
        rows.append(
            {
                "evidence": evidence,
                **tests[evidence],
                "results": int(shown["results"]),
                "click_labelled_share": _share(shown["by_clicks"], shown["results"]),
                "labelled_share": _share(shown["by_any"], shown["results"]),
                "click_model": name,
                "position_bias_source": model.bias.source,
                "position_bias": model.bias.curves(),
                "parameters": model.describe(),
            }
        )
    return rows


def has_weak_clicks(model: ClickModel, graded: Graded) -> bool:
    """Whether the verdict over all pairs is `weak`."""
    return bool(_tests(model, graded)[ALL]["verdict"] == "weak")


def auc(is_relevant: Bools, score: Floats) -> float:
    """The chance that a relevant pair outscores one that is not. Ties count half."""
    others, scores = np.sort(score[~is_relevant]), score[is_relevant]
    beaten = np.searchsorted(others, scores, "left") + np.searchsorted(others, scores, "right")
    return float(beaten.mean() / 2 / len(others))


def _tests(model: ClickModel, graded: Graded) -> dict[str, dict[str, Any]]:
    held_out = graded.where(graded.is_held_out)
    probability = model.probability(held_out.totals)
    columns: tuple[Any, ...] = (
        held_out.truth > 0,
        probability,
        *model.decide(held_out.totals, probability),
    )
    band, is_graded = _band(held_out.totals["impressions"]), ~np.isnan(held_out.truth)
    return {
        evidence: _agreement(*(column[np.isin(band, bands) & is_graded] for column in columns))
        for evidence, bands in _ROWS.items()
    }


def _agreement(is_relevant: Bools, probability: Floats, yes: Bools, no: Bools) -> dict[str, Any]:
    is_testable = np.bincount(is_relevant, minlength=2).min() >= _LEAST_OF_EACH_CLASS
    area = auc(is_relevant, probability) if is_testable else None
    truth, said = is_relevant[yes | no], yes[yes | no]
    by_chance = (truth.sum() * said.sum() + (~truth).sum() * (~said).sum()) / max(len(truth), 1)
    return {
        "verdict": "untested" if area is None else "weak" if area < WEAK_BELOW else "useful",
        "graded_pairs": len(is_relevant),
        "decided_pairs": len(truth),
        "auc": area,
        "precision": _share((yes & is_relevant).sum(), yes.sum()),
        "recall": _share((yes & is_relevant).sum(), is_relevant.sum()),
        "kappa": _share((truth == said).sum() - by_chance, len(truth) - by_chance),
    }


def _band(impressions: Floats) -> Ints:
    return np.digitize(impressions, list(EVIDENCE.values())) - 1


def _share(part: float | np.integer, whole: float | np.integer) -> float | None:
    return float(part / whole) if whole else None
