"""What a night must know of its whole window before any shard can be scored."""

from dataclasses import dataclass
from functools import partial

import pyarrow as pa

from mapwatch import steps
from mapwatch.arrays import encode
from mapwatch.config import Config
from mapwatch.labels.agreement import Graded, first_queries, graded_table, has_weak_clicks
from mapwatch.labels.models import ClickModel, fit_model
from mapwatch.labels.pairs import sum_pairs
from mapwatch.shards import KEY_SPACE, Pieces, Shard
from mapwatch.sources.qrels import NO_GRADES

_SAMPLE_ROWS = 1_000_000  # About 50 MB on the driver.


@dataclass(frozen=True)
class Study:
    histogram: pa.Table  # How many queries have each number of searches.
    model: ClickModel | None = None
    graded: Graded | None = None
    has_weak_clicks: bool = False


def study_window(known: Pieces, shards: int, rows: int, config: Config) -> Study:
    """`rows` is the window's amount of click evidence.

    The model is fitted on the queries with the lowest keys: a fair sample of bounded size, and
    the same one on any cluster.
    """

    def survey(model: ClickModel | None) -> dict[str, pa.Table]:
        pieces = known.only("queries", *(("clicks", "grades") if model else ()))
        surveyed = pieces.per_shard(shards, partial(steps.survey, model=model))
        return surveyed.gather(shards, graded=first_queries)

    if not config.clicks:
        return Study(survey(None)["histogram"])
    below = KEY_SPACE * _SAMPLE_ROWS // max(rows, _SAMPLE_ROWS)
    days = list(Shard(0, below - 1, known.only("clicks", below=below).collect()).by_query("clicks"))
    evidence = pa.concat_tables(days)
    model = fit_model(config.click_model, evidence)
    sample = sum_pairs(encode(evidence["query"])[1], days, NO_GRADES, model.statistics)
    found = survey(model if config.qrels else None)
    table = found["graded"] if "graded" in found else graded_table(sample)[:0]
    graded = Graded.of(table, config.min_grade)
    taught = graded.where(~graded.is_held_out)
    model = model.learn(sample.totals, taught.totals, taught.truth)
    return Study(found["histogram"], model, graded, has_weak_clicks(model, graded))
