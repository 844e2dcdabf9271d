"""`mapwatch run` and the spark-submit job, each in a process of its own."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from logbook import MONDAY, page, published, write

from mapwatch.spark.jars import delta_jars
from mapwatch.spark.java import find_java

BIN = Path(sys.executable).parent
JOB = Path(__file__).parents[2] / "jobs" / "nightly.py"
CONF = "warehouse: warehouse\nimpressions: {path: shown.csv}\nqrels: {path: qrels.csv}\n"
NOISE = re.compile(r"WARN|Warning|log4j|[Ii]vy|java\.|Traceback|\[Stage|Calculating Metrics")


@pytest.fixture
def folder(tmp_path):
    write(tmp_path / "shown.csv", [page("s1", "boots", ["x", "a", "y", "z", "b"])])
    write(tmp_path / "qrels.csv", "query,doc_id,grade\nboots,a,1\nboots,b,1\n")
    write(tmp_path / "mapwatch.yaml", CONF)
    return tmp_path


def call(folder, *command, env=None):
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=300)


def run(folder, *options):
    return call(folder, BIN / "mapwatch", "run", "--conf", "mapwatch.yaml", *options)


def submit(folder, *options):
    env = os.environ | {
        "JAVA_HOME": str(find_java()),
        "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
        "PYSPARK_PYTHON": sys.executable,
        "SPARK_LOCAL_IP": "127.0.0.1",
    }
    spark = ("--master", "local[2]", "--conf", "spark.ui.enabled=false", *options)
    job = (JOB, "--conf", "mapwatch.yaml", "--date", str(MONDAY))
    return call(folder, BIN / "spark-submit", *spark, *job, env=env)


def test_a_backfill_goes_past_a_blocked_day_quietly_and_exits_3(folder):
    done = run(folder, "--date", "2024-03-03", "--to", "2024-03-04")
    assert done.returncode == 3, done.stderr
    assert "2024-03-03 was stopped by the quality gate" in done.stderr
    assert "0.450" in done.stdout
    assert not NOISE.search(done.stdout + done.stderr)
    assert {row["date"] for row in published(folder, "map_daily")} == {MONDAY}
    left = {file.name for file in folder.iterdir()}
    assert left == {"shown.csv", "qrels.csv", "mapwatch.yaml", "warehouse"}


@pytest.mark.parametrize(
    ("conf", "options", "words"),
    [
        (CONF + "window_day: 7\n", (), "Did you mean 'window_days'?"),
        (CONF, ("--date", "04/03/2024"), "--date '04/03/2024' is not a date"),
        (CONF.replace("shown", "absent"), (), "absent.csv. Check impressions.path"),
    ],
    ids=["setting", "date", "path"],
)
def test_a_mistake_gives_one_message_and_exits_2(folder, conf, options, words):
    write(folder / "mapwatch.yaml", conf)
    done = run(folder, *options)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.count("mapwatch: ") == 1
    assert words in done.stderr.splitlines()[-1]
    assert not NOISE.search(done.stderr)
    written = {table.name for table in folder.glob("warehouse/*")}
    assert written == ({"runs", "alerts"} if "absent" in conf else set())


def test_spark_submit_publishes(folder):
    done = submit(folder, "--jars", ",".join(map(str, delta_jars())))
    assert done.returncode == 0, done.stdout + done.stderr
    [row] = published(folder, "map_daily", label_source="merged", frequency="all", device="all")
    assert row["map"] == pytest.approx(0.45)


def test_spark_submit_without_delta_names_the_remedy(folder):
    done = submit(folder)
    assert done.returncode == 1
    assert '--jars "$(mapwatch jars)"' in done.stdout + done.stderr
    assert not (folder / "warehouse").exists()
