"""mapwatch every night under Airflow 3. Copy this file into the DAGs folder, and set TIMEZONE.

The workers need the environment variable MAPWATCH_CONF. MAPWATCH_COMMAND replaces `mapwatch run`,
for instance with a spark-submit line in client mode that ends in jobs/nightly.py.
"""

import datetime as dt
import os
import shlex
import subprocess
from zoneinfo import ZoneInfo

from airflow.sdk import dag, task

try:
    from airflow.sdk import CronTriggerTimetable
    from airflow.sdk.exceptions import AirflowFailException
except ImportError:  # Before Airflow 3.2.
    from airflow.exceptions import AirflowFailException
    from airflow.timetables.trigger import CronTriggerTimetable

# The `timezone` of mapwatch's configuration. The schedule and the dates are both in it.
TIMEZONE = "UTC"

# These are not retried. mapwatch has raised its own alert, if its configuration loaded.
FINAL = {2: "wrong configuration or unreadable input", 3: "stopped by the quality gate"}


def last_whole_day(moment: dt.datetime, timezone: str) -> dt.date:
    return moment.astimezone(ZoneInfo(timezone)).date() - dt.timedelta(days=1)


@dag(
    # With a bare cron string, Airflow's settings would decide the zone and the logical date.
    schedule=CronTriggerTimetable("0 6 * * *", timezone=TIMEZONE),
    start_date=dt.datetime(2000, 1, 1, tzinfo=ZoneInfo("UTC")),
    catchup=False,
    max_active_runs=1,
)
def mapwatch():
    @task(retries=2, retry_delay=dt.timedelta(minutes=10))
    def nightly(dag_run=None):
        # Neither moves on a retry. A manual run may have no logical date.
        date = last_whole_day(dag_run.logical_date or dag_run.run_after, TIMEZONE)
        command = shlex.split(os.environ.get("MAPWATCH_COMMAND", "mapwatch run"))
        command += ["--conf", os.environ["MAPWATCH_CONF"], "--date", date.isoformat()]
        command += ["--no-send"] if dag_run.run_type == "backfill" else []
        done = subprocess.run(command)
        if done.returncode in FINAL:
            raise AirflowFailException(f"mapwatch: {FINAL[done.returncode]}")
        done.check_returncode()

    nightly()


mapwatch()
