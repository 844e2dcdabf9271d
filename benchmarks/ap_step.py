"""AP from a day's logged lists and its relevant labels, by one tool. `speed.py` runs each of them.

    python benchmarks/ap_step.py TOOL FOLDER DATE HEAP

It prints the seconds and the mean AP over searches. A run on a hundredth of the queries comes
first and is not timed, so that no tool pays for its start.
"""

import sys
import time
from contextlib import ExitStack
from functools import partial

import duckdb
import numpy as np
import pyarrow as pa
from pyspark.ml.evaluation import RankingEvaluator
from pyspark.mllib.evaluation import RankingMetrics
from pyspark.sql import functions as F

import mapwatch
from mapwatch.arrays import distinct, encode, find, group, lookup, total, values
from mapwatch.measures.ranking import Judgments, Lists, Ranked, ap
from mapwatch.night import shards_for
from mapwatch.shards import pack, scatter, text_keys
from mapwatch.sources.lists import rank_lists, unpack_distinct
from mapwatch.sources.logs import packed
from mapwatch.spark.pieces import SparkPieces
from mapwatch.spark.session import borrowed


def file_by_query(rows, part, shards):
    if part == "pages":
        ranks = rank_lists(values(rows["length"]), np.zeros(len(rows), np.int16))
        rows = rows.drop_columns("length").append_column("ranks", ranks)
    return scatter(part, rows, text_keys(rows["query"]), shards)


def score_shard(shard):
    pages, labels = shard.table("pages"), shard.table("labels")
    if not (pages and labels):
        return
    (labelled, queries), (doc, docs) = encode(labels["query"]), distinct(labels["doc_id"])
    relevant = np.sort(labelled.astype(np.int64) * len(docs) + doc)
    query = lookup(pages["query"], queries)
    pages, query = pages.filter(query >= 0), query[query >= 0].astype(np.int64)

    kind, owner, shown, rank = unpack_distinct(pages, query)
    first = group(kind)[1]
    doc = lookup(shown, docs)
    pair = find(relevant, np.where(doc < 0, -1, query[first][owner] * len(docs) + doc))
    lists = Lists(query[first], first, owner[pair >= 0], rank[pair >= 0], pair[pair >= 0])
    yes = np.ones(len(relevant), bool)
    judgments = Judgments(relevant // len(docs), yes, yes, yes * 1.0, len(queries))
    sums = total(query, ap(Ranked(lists, judgments, 10, capped=False))[kind], len(queries))
    searches = np.bincount(query, minlength=len(queries))
    yield pack("ap", pa.table({"query": queries, "searches": searches, "sum": sums}))


def ours(pages, labels):
    """The night's own way of moving lists and its own AP, with nothing else of a night."""
    shards = shards_for(10 * pages.count(), 0, 0)
    frames = {"pages": pages.select("query", *_named(packed(F.col("doc_ids")))), "labels": labels}
    with borrowed(pages.sparkSession, "UTC"), ExitStack() as scope:
        lists, relevant = (
            SparkPieces.from_rows(rows, partial(file_by_query, part=part, shards=shards), scope)
            for part, rows in frames.items()
        )
        pieces = (lists + relevant).per_shard(shards, score_shard).collect()
    by_query = pa.concat_tables(piece.table for piece in pieces)
    return values(by_query["sum"]).sum() / values(by_query["searches"]).sum()


def _named(columns):
    return [column.alias(name) for name, column in columns.items()]


def _beside_their_labels(pages, labels, as_id):
    truth = labels.groupBy("query").agg(F.collect_list(as_id("doc_id")).alias("label"))
    return pages.join(F.broadcast(truth), "query")


def evaluator(pages, labels):
    """It takes numbers only, so the ids are hashed."""

    def as_number(doc):
        return F.xxhash64(doc).cast("double")

    rows = _beside_their_labels(pages, labels, as_number)
    rows = rows.select(F.transform("doc_ids", as_number).alias("prediction"), "label")
    return RankingEvaluator(metricName="meanAveragePrecision").evaluate(rows)


def metrics(pages, labels):
    rows = _beside_their_labels(pages, labels, F.col).select("doc_ids", "label")
    return RankingMetrics(rows.rdd.map(tuple)).meanAveragePrecision


def by_duckdb(pages, labels, where):
    return duckdb.sql(f"""
    WITH truth AS (SELECT query, list(doc_id) AS good FROM '{labels}' WHERE {where} GROUP BY ALL),
    lists AS (SELECT query, doc_ids, count(*) AS searches FROM '{pages}/*.parquet' GROUP BY ALL),
    hits AS (SELECT *, [r for r in range(1, len(doc_ids) + 1) if doc_ids[r] IN good] AS ranks
             FROM lists JOIN truth USING (query))
    SELECT sum(searches * coalesce(list_sum([n / ranks[n] for n in range(1, len(ranks) + 1)]), 0)
               / len(good)) / sum(searches)
    FROM hits""").fetchall()[0][0]


def main(tool, folder, date, heap):
    pages, labels = f"{folder}/logs/impressions/date={date}", f"{folder}/relevant.parquet"
    if tool == "DuckDB":
        duckdb.sql("SET enable_progress_bar = false")
        run = partial(by_duckdb, pages, labels)
    else:
        spark = mapwatch.start_spark({"spark.driver.memory": heap})
        job = {"mapwatch": ours, "RankingEvaluator": evaluator, "RankingMetrics": metrics}[tool]

        def run(where):
            return job(*(spark.read.parquet(path).where(where) for path in (pages, labels)))

    run("query LIKE 'red c%'")
    started = time.perf_counter()
    mean = run("true")
    print(time.perf_counter() - started, mean)


if __name__ == "__main__":
    main(*sys.argv[1:])
