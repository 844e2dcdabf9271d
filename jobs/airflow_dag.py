"""mapwatch every night under Airflow 3. Copy this file into the DAGs folder.

The workers need the environment variable MAPWATCH_CONF. MAPWATCH_COMMAND replaces `mapwatch run`,
for instance with a spark-submit line in client mode that ends in jobs/nightly.py.
"""

import datetime as dt
import os
import shlex
import subprocess

from airflow.sdk import dag, task
from airflow.sdk.exceptions import AirflowFailException

# These are not retried. After exit code 3, mapwatch has raised its own alert.
FINAL = {2: "wrong configuration or unreadable input", 3: "stopped by the quality gate"}


@dag(schedule="0 6 * * *", start_date=dt.datetime(2025, 1, 1), catchup=False, max_active_runs=1)
def mapwatch():
    @task(retries=2, retry_delay=dt.timedelta(minutes=10))
    def nightly(dag_run=None):
        date = (dag_run.logical_date or dag_run.run_after).date() - dt.timedelta(days=1)
        command = shlex.split(os.environ.get("MAPWATCH_COMMAND", "mapwatch run"))
        command += ["--conf", os.environ["MAPWATCH_CONF"], "--date", date.isoformat()]
        command += ["--no-send"] if dag_run.run_type == "backfill" else []
        done = subprocess.run(command)
        if done.returncode in FINAL:
            raise AirflowFailException(f"mapwatch: {FINAL[done.returncode]}")
        done.check_returncode()

    nightly()


mapwatch()
