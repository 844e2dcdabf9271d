"""The nightly job beside its peers, and as its input grows. Prints docs/performance.md's tables.

    python benchmarks/speed.py [PART ...] [--searches 5000000] [--folder DIR]

Everything runs in turn on the same cores and heap, so leave the machine idle. Answers that should
agree are compared, and a difference ends the run.
"""

import argparse
import json
import math
import os
import shutil
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

import duckdb
import pyarrow.parquet as pq
from deltalake import DeltaTable
from processes import MAPWATCH, measure, table
from sites import HEAP, SETTINGS, SHAPES, day, site

import mapwatch

HERE = Path(__file__).parent
EVERY_MAP = "SELECT sum(map) FROM map_daily"


def command(folder, *words):
    return measure(MAPWATCH, *words, "--conf", "mapwatch.yaml", cwd=folder)


def nights(folder, first, last=None):
    return command(folder, "run", "--date", day(first), "--to", day(last or first))


def fresh(folder):
    shutil.rmtree(folder / "warehouse", ignore_errors=True)
    return folder


def after(folder, days):
    """The folder with just so many days in its warehouse. Those are computed once, and kept."""
    kept = folder / f"warehouse-of-{days}"
    if not kept.exists():
        nights(fresh(folder), 1, days)
        (folder / "warehouse").rename(kept)
    shutil.copytree(kept, fresh(folder) / "warehouse", copy_function=os.link)
    return folder


def ask(folder, statement):
    return mapwatch.open_warehouse(folder / "mapwatch.yaml").sql(statement)


def one(folder, statement):
    return ask(folder, statement)[0][0].as_py()


def stages(folder):
    seconds = one(folder, "SELECT seconds FROM runs ORDER BY finished_at DESC LIMIT 1")
    return ", ".join(f"{name} {spent:.0f}" for name, spent in seconds)


def megabytes(folder):
    return sum(file.stat().st_size for file in folder.glob("warehouse/**/*.parquet")) / 1e6


def agree(what, *answers):
    if not all(math.isclose(answer, answers[0], rel_tol=1e-9) for answer in answers):
        sys.exit(f"The answers differ on {what}: {answers}")


def first_night(root, searches):
    """Their labels are COEC's and ours are not, so the peers' MAP is compared with each other."""
    folder = fresh(site(root, searches))
    row = table("First night", "Seconds", "Times ours", "Peak memory, GB")
    ours = nights(folder, 1)
    row("mapwatch", f"{ours.seconds:.0f}", 1, f"{ours.memory / 1e3:.1f}")
    for name, script in {"Plain Spark job": "plain_job.py", "DuckDB": "duckdb_job.py"}.items():
        peer = measure(sys.executable, HERE / script, folder, day(1), HEAP)
        ratio = peer.seconds / ours.seconds
        row(name, f"{peer.seconds:.0f}", f"{ratio:.2f}", f"{peer.memory / 1e3:.1f}")

    def of_peers(name, figure):
        sources = DeltaTable(folder / "plain" / name).file_uris(), f"{folder}/duckdb/{name}.parquet"
        return [duckdb.read_parquet(files).aggregate(figure).fetchall()[0][0] for files in sources]

    agree("MAP", *of_peers("map_daily", "sum(map)"))
    shown = one(folder, "SELECT count(*) FROM labels WHERE impressions > 0")
    agree("the pairs shown", shown, *of_peers("labels", "count(clicks)"))
    print(f"\nOur stages, in seconds: {stages(folder)}.")


def ap_step(root, searches):
    """On the labels that a night published, so that all must arrive at its weighted MAP."""
    folder = site(root, searches)
    if not (folder / "warehouse").exists():
        nights(folder, 1)
    relevant = ask(folder, "SELECT query, doc_id FROM labels WHERE relevant")
    pq.write_table(relevant, folder / "relevant.parquet")
    # A graded query with nothing relevant scores 0 in the night, and the peers leave it out.
    scored = "label_source = 'merged' AND query IN (SELECT query FROM labels WHERE relevant)"
    published = one(
        folder, f"SELECT sum(ap * searches) / sum(searches) FROM query_ap WHERE {scored}"
    )
    row, ours = table("AP step", "Seconds", "Times ours", "Peak memory, GB"), None
    for tool in ("mapwatch", "RankingEvaluator", "RankingMetrics", "DuckDB"):
        run = measure(sys.executable, HERE / "ap_step.py", tool, folder, day(1), HEAP)
        seconds, mean = map(float, run.output.split())
        agree(f"AP by {tool}", published, mean)
        ours = ours or seconds
        row(tool, f"{seconds:.1f}", f"{seconds / ours:.2f}", f"{run.memory / 1e3:.1f}")


def stores(root, searches):
    """Hadoop mounts the same disk under another scheme, which goes through Spark's Delta."""
    folder, maps = site(root, searches), []
    mount = {"hadoop.fs.viewfs.mounttable.far.link./site": folder.as_uri()}
    remote = {"warehouse": "viewfs://far/site/warehouse", "spark": SETTINGS["spark"] | mount}
    (folder / "remote.yaml").write_text(json.dumps(SETTINGS | remote))
    row = table("Warehouse", "Seconds", "Stages")
    for name, conf in {"Spark's Delta": "remote.yaml", "Local disk": "mapwatch.yaml"}.items():
        run = measure(MAPWATCH, "run", "--date", day(1), "--conf", conf, cwd=fresh(folder))
        row(name, f"{run.seconds:.0f}", stages(folder))
        maps.append(one(folder, EVERY_MAP))
    agree("the stores", *maps)


def window(root, searches):
    late = after(site(root, searches, 14), 13)
    row, first = table("Night", "Seconds", "Times the first", "MB added", "Stages"), None
    for number, folder in {1: fresh(site(root, searches)), 14: late}.items():
        before, seconds = megabytes(folder), nights(folder, number).seconds
        first, added = first or seconds, megabytes(folder) - before
        row(number, f"{seconds:.0f}", f"{seconds / first:.2f}", f"{added:.0f}", stages(folder))


def scale(root, searches):
    row = table("Searches", "Seconds", "Times", "All, GB", "Driver, GB", "Worker, GB", "MB stored")
    least = None
    for size in (searches * 2 // 5, searches * 4):
        run = nights(folder := fresh(site(root, size)), 1)
        least = least or run.seconds
        memory = (f"{mb / 1e3:.2f}" for mb in (run.memory, run.own_memory, run.worker_memory))
        times = f"{run.seconds / least:.1f}"
        row(f"{size:,}", f"{run.seconds:.0f}", times, *memory, f"{megabytes(folder):.0f}")


def small(root, searches):
    """Short runs vary most, so each figure is the median of three."""
    folder, seconds = site(root, 100_000), defaultdict(list)
    for _ in range(3):
        with tempfile.TemporaryDirectory() as scratch:
            runs = {
                "A first night of 100,000 searches": nights(fresh(folder), 1),
                "`check` of that day": command(folder, "check", "--date", day(1)),
                "`maintain` after it": command(folder, "maintain"),
                "`init` on its logs": measure(MAPWATCH, "init", folder / "logs", cwd=scratch),
                "`demo`": measure(MAPWATCH, "demo", cwd=scratch),
            }
        for name, run in runs.items():
            seconds[name].append(run.seconds)
    row = table("Small work", "Seconds")
    for name, times in seconds.items():
        row(name, f"{median(times):.0f}")


def history(root, searches):
    """A backfill against separate runs, and then whether nights slow down as the tables grow."""
    row, folder = table("10,000 searches a day", "Seconds"), site(root, 10_000, 90)
    together = nights(fresh(folder), 1, 30).seconds
    row("A backfill of 30 days", f"{together:.0f}")
    backfilled, _ = one(folder, EVERY_MAP), fresh(folder)
    apart = [nights(folder, number).seconds for number in range(1, 31)]
    row("30 separate runs", f"{sum(apart):.0f}")
    agree("the backfill", backfilled, one(folder, EVERY_MAP))
    row("Night 15", f"{apart[14]:.1f}")
    nights(folder, 31, 89)
    row("Night 90", f"{nights(folder, 90).seconds:.1f}")


def shapes(root, searches):
    """The large size by the command, and the small one by the Python API in a running session."""
    sizes, seconds = (searches // 5, 10_000), {}
    for shape in SHAPES:
        seconds[shape] = nights(fresh(site(root, sizes[0], shape=shape)), 1)
    spark = mapwatch.start_spark({"spark.driver.memory": HEAP})
    row = table("Logs", f"{sizes[0]:,}, `mapwatch run`", "GB", f"{sizes[1]:,}, `mapwatch.run`")
    mapwatch.run(spark, fresh(site(root, sizes[1])) / "mapwatch.yaml", day(1))
    for shape, large in seconds.items():
        folder, started = fresh(site(root, sizes[1], shape=shape)), time.perf_counter()
        mapwatch.run(spark, folder / "mapwatch.yaml", day(1))
        in_session = f"{time.perf_counter() - started:.1f} s"
        row(shape, f"{large.seconds:.0f} s", f"{large.memory / 1e3:.1f}", in_session)
    spark.stop()
    same_logs = ("Parquet", "A row per result", "Gzipped CSV", "JSON lines")
    agree("the shapes", *(one(site(root, sizes[0], shape=name), EVERY_MAP) for name in same_logs))


PARTS = {
    part.__name__: part
    for part in (first_night, ap_step, stores, window, scale, small, history, shapes)
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}, or all")
    parser.add_argument("--searches", type=int, default=5_000_000)
    parser.add_argument("--folder", type=Path, help="Keep the generated logs here, for reuse.")
    options = parser.parse_args()
    names = list(PARTS) if options.parts == ["all"] else options.parts or ["first_night", "ap_step"]
    if unknown := set(names) - PARTS.keys():
        parser.error(f"no part is called {unknown.pop()}")
    with tempfile.TemporaryDirectory() as scratch:
        for name in names:
            PARTS[name]((options.folder or Path(scratch)).absolute(), options.searches)


if __name__ == "__main__":
    main()
