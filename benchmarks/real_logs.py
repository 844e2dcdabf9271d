"""Click labels and alerts on a real log, every day of it, through the job's steps without Spark.

    python benchmarks/real_logs.py FOLDER [--min-grade 3] [--click-model coec]

FOLDER holds impressions.csv.gz (a row per result), clicks.csv.gz and qrels.csv.
"""

import argparse
from collections import Counter
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from mapwatch import parse_config
from mapwatch.simulate.local import LocalJob

TYPES = dict.fromkeys(("search_id", "session_id", "query", "doc_id"), pa.string())
WHOLE = "label_source == 'merged' and frequency == 'all' and device == 'all'"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--min-grade", type=float, default=1)
    parser.add_argument("--click-model", default="mixture")
    options = parser.parse_args()
    types = csv.ConvertOptions(column_types=TYPES | {"position": pa.float64()})
    shown, clicks, qrels = (
        csv.read_csv(options.folder / name, convert_options=types)
        for name in ("impressions.csv.gz", "clicks.csv.gz", "qrels.csv")
    )
    shown = shown.rename_columns({"session_id": "user_id"})
    settings = {name: {"path": "-"} for name in ("impressions", "clicks", "qrels")}
    settings |= {"min_grade": options.min_grade, "click_model": options.click_model}
    job = LocalJob(parse_config({"warehouse": "-", **settings}), qrels)

    def near(rows, date):
        days = pc.days_between(pa.scalar(date), rows["timestamp"].cast(pa.date32()))
        return rows.filter(pc.less_equal(pc.abs(days), 1))

    quality, wholes, verdicts = [], [], Counter()
    for date in sorted(pc.unique(shown["timestamp"].cast(pa.date32())).to_pylist()):
        night = job.run(date, near(shown, date), near(clicks, date))
        if night.results is None:
            print(date, "blocked:", *night.failures)
            continue
        tables = {name: rows.to_pandas() for name, rows in night.results.tables.items()}
        quality.append(tables["label_quality"])
        wholes.append(tables["map_daily"].query(WHOLE))
        verdicts[night.results.outcome.verdict] += 1
    figures = ["graded_pairs", "auc", "precision", "recall", "kappa", "click_labelled_share"]
    print("Medians over the nights:")
    print(pd.concat(quality).groupby("evidence")[figures].median().round(3).to_string())
    print("Labels:", dict(Counter(day.verdict.iloc[0] for day in quality)))
    print("Change against the last good day:", dict(verdicts))
    index = pd.concat(wholes)[["map_index", "map_index_low", "map_index_high"]]
    print(f"map_index: from {index.map_index.min():.1f} to {index.map_index.max():.1f}")
    print("On the last night: {:.1f} ({:.1f} to {:.1f})".format(*index.iloc[-1]))
    for alert in job.past.log.find():
        print(alert.status, alert.title)


if __name__ == "__main__":
    main()
