"""The DAG under the oldest and the newest Airflow 3, with settings that would move a date."""

import json
import subprocess
from types import SimpleNamespace

import pytest
from small_site import JOBS

# The runs that a scheduler or a backfill would make, from the DAG as the scheduler stores it.
SCHEDULE = """
import json, runpy, sys, pendulum
from airflow.serialization import serialized_objects as stored
from airflow.timetables.base import TimeRestriction

file = runpy.run_path(sys.argv[1])
codec = getattr(stored, "DagSerialization", None) or stored.SerializedDAG
timetable = codec.from_dict(codec.to_dict(file["mapwatch"]())).timetable
days, last, runs = TimeRestriction(pendulum.parse(sys.argv[2]), None, True), None, []
for _ in range(3):
    run = timetable.next_dagrun_info(last_automated_data_interval=last, restriction=days)
    last, date = run.data_interval, file["last_whole_day"](run.logical_date, file["TIMEZONE"])
    runs.append([f"{run.run_after.in_tz('UTC'):%d %H:%M}", str(date)])
print(json.dumps(runs))
"""


@pytest.fixture(scope="module", params=["airflow-3.0", "airflow"])
def airflow(request, tools, environment, tmp_path_factory):
    home = tmp_path_factory.mktemp("airflow")
    dag, command = home / "dags/mapwatch_dag.py", home / "record"
    dag.parent.mkdir()
    source = (JOBS / "airflow_dag.py").read_text()
    dag.write_text(source.replace('TIMEZONE = "UTC"', 'TIMEZONE = "America/Los_Angeles"'))
    command.write_text(f'#!/bin/sh\necho "$@" >> "{home}/calls"\nexit 3\n')
    command.chmod(0o755)
    env = {name: value for name, value in environment.items() if name != "PYTHONPATH"} | {
        "AIRFLOW_HOME": str(home),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW__CORE__DEFAULT_TIMEZONE": "Asia/Tokyo",
        "AIRFLOW__SCHEDULER__CREATE_CRON_DATA_INTERVALS": "true",
        "MAPWATCH_CONF": "my conf.yaml",
        "MAPWATCH_COMMAND": str(command),
    }

    def run(program, *words):
        line = [tools / request.param / "bin" / program, *words]
        return subprocess.run(line, env=env, cwd=home, capture_output=True, text=True, timeout=300)

    return SimpleNamespace(run=run, dag=dag, calls=home / "calls")


def test_airflow_runs_the_dag_for_the_sites_yesterday(airflow):
    assert airflow.run("airflow", "db", "migrate").returncode == 0
    done = airflow.run("airflow", "dags", "test", "mapwatch", "2026-03-05T20:00:00-08:00")
    assert done.returncode != 0
    assert airflow.calls.exists(), done.stdout + done.stderr
    # Once only: a date that the gate stopped is not retried.
    assert airflow.calls.read_text() == "--conf my conf.yaml --date 2026-03-04\n"


@pytest.mark.parametrize(
    ("start", "runs"),
    [
        (
            "2026-03-07",
            {"07 14:00": "2026-03-06", "08 13:00": "2026-03-07", "09 13:00": "2026-03-08"},
        ),
        (
            "2026-10-31",
            {"31 13:00": "2026-10-30", "01 14:00": "2026-10-31", "02 14:00": "2026-11-01"},
        ),
    ],
)
def test_each_date_runs_once_at_six_the_next_morning_when_the_clocks_change(airflow, start, runs):
    done = airflow.run("python", "-c", SCHEDULE, airflow.dag, start)
    assert done.returncode == 0, done.stderr
    assert dict(json.loads(done.stdout.splitlines()[-1])) == runs
