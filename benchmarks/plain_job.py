"""The job that a team writes by hand: explode, join, COEC labels, AP by window, a cube.

It has no checks, history, intervals or alerts. `speed.py` runs it beside mapwatch.
"""

import sys

from pyspark import StorageLevel
from pyspark.sql import Window
from pyspark.sql import functions as F

import mapwatch

folder, date, heap = sys.argv[1:]
spark = mapwatch.start_spark({"spark.driver.memory": heap, "spark.sql.shuffle.partitions": "32"})
pages = spark.read.parquet(f"{folder}/logs/impressions/date={date}")
clicks = spark.read.parquet(f"{folder}/logs/clicks/date={date}")
qrels = spark.read.csv(f"{folder}/qrels.csv", "query string, doc_id string, grade int", header=True)

clicks = clicks.select("search_id", "doc_id", F.lit(1).alias("clicked")).distinct()
shown = (
    pages.select("search_id", "query", "device", F.posexplode("doc_ids").alias("slot", "doc_id"))
    .join(clicks, ["search_id", "doc_id"], "left")
    .fillna(0, "clicked")
    .persist(StorageLevel.MEMORY_AND_DISK)
)
rates = shown.groupBy("slot").agg(F.avg("clicked").alias("rate"))
by_clicks = (F.col("clicks") >= 2) & (F.col("clicks") >= F.col("expected"))
labels = (
    shown.join(F.broadcast(rates), "slot")
    .groupBy("query", "doc_id")
    .agg(F.sum("clicked").alias("clicks"), F.sum("rate").alias("expected"))
    .join(qrels, ["query", "doc_id"], "full")
    .withColumn("relevant", F.coalesce(F.col("grade") >= 1, by_clicks))
    .persist()
)
relevant = labels.where("relevant").select("query", "doc_id")

so_far = F.row_number().over(Window.partitionBy("search_id").orderBy("slot"))
precision = (
    shown.join(relevant, ["query", "doc_id"])
    .withColumn("precision", so_far / (F.col("slot") + 1))
    .groupBy("query", "device")
    .agg(F.sum("precision").alias("precision"))
)
traffic = pages.groupBy("query", "device").agg(F.count("*").alias("searches"))
busy = F.sum("searches").over(Window.partitionBy("query"))
query_ap = (
    traffic.withColumn(
        "frequency", F.when(busy > 1000, "head").when(busy > 5, "torso").otherwise("tail")
    )
    .join(relevant.groupBy("query").count(), "query")
    .join(precision, ["query", "device"], "left")
    .withColumn("ap", F.coalesce("precision", F.lit(0)) / F.col("searches") / F.col("count"))
    .persist()
)
cube = query_ap.cube("frequency", "device").agg(F.avg("ap").alias("map"))
for name, rows in {"labels": labels, "query_ap": query_ap, "map_daily": cube}.items():
    rows.write.format("delta").mode("overwrite").save(f"{folder}/plain/{name}")
spark.stop()
