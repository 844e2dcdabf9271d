"""A first night as a whole process, beside a hand-written Spark job and with one very hot query.

    python benchmarks/night.py [--searches 5000000] [--only mapwatch] [--folder DIR]

All run on the same cores with the same heap. Leave the machine idle meanwhile.
"""

import argparse
import datetime as dt
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from deltalake import DeltaTable
from pyarrow import csv

from mapwatch.simulate.traffic import Scenario, write_day
from mapwatch.simulate.world import World

DATE, HEAP = dt.date(2024, 1, 1), "8g"
SETTINGS = {
    "warehouse": "warehouse",
    **{log: {"path": f"logs/{log}/date={{date}}"} for log in ("impressions", "clicks")},
    "qrels": {"path": "qrels.csv"},
    "spark": {"driver.memory": HEAP},
}


def lay_out(folder, searches, scenario):
    if not (folder / "mapwatch.yaml").exists():
        world = World(searches * 2 // 5, seed=1)
        write_day(folder / "logs", world, scenario, DATE, searches, 0)
        csv.write_csv(world.qrels(1000), folder / "qrels.csv")
        (folder / "mapwatch.yaml").write_text(json.dumps(SETTINGS))
    return folder


def timed(*command):
    started = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def ours(folder):
    shutil.rmtree(folder / "warehouse", ignore_errors=True)
    command = Path(sys.executable).with_name("mapwatch")
    seconds = timed(command, "run", "--conf", folder / "mapwatch.yaml", "--date", DATE)
    (run,) = DeltaTable(folder / "warehouse/runs").to_pyarrow_dataset().to_table().to_pylist()
    size = sum(file.stat().st_size for file in folder.glob("warehouse/**/*.parquet"))
    stages = ", ".join(f"{name} {spent:.0f} s" for name, spent in run["seconds"])
    print(f"  {dict(run['counts'])['results']:,} results; {size / 1e6:.0f} MB stored; {stages}")
    return seconds


def plain(folder):
    return timed(sys.executable, Path(__file__).with_name("plain_job.py"), folder, DATE, HEAP)


def main():
    cases = {
        "mapwatch": (ours, "even", Scenario()),
        "plain job": (plain, "even", Scenario()),
        # With its usual 7%, the top query then has 30% of the searches.
        "hot query": (ours, "hot", Scenario(hot_share=0.25)),
    }
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--searches", type=int, default=5_000_000)
    parser.add_argument("--only", action="append", choices=cases)
    parser.add_argument("--folder", type=Path, help="Keep the generated logs here.")
    options, seconds = parser.parse_args(), {}
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.only or cases:
            job, kind, scenario = cases[name]
            folder = (options.folder or Path(scratch)).absolute() / f"{kind}-{options.searches}"
            seconds[name] = job(lay_out(folder, options.searches, scenario))
            ratio = seconds[name] / next(iter(seconds.values()))
            print(f"{name}: {seconds[name]:.0f} s, {ratio:.2f} times the first", flush=True)


if __name__ == "__main__":
    main()
