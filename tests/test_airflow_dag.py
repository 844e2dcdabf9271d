"""The DAG's choice of date. tests/cluster runs the DAG itself, under Airflow."""

import ast
import datetime as dt
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

DAG = Path(__file__).parents[1] / "jobs/airflow_dag.py"


@pytest.fixture
def last_whole_day():
    """Taken out of the file, which is copied alone and cannot be imported without Airflow."""
    nodes = ast.parse(DAG.read_text()).body
    (function,) = (node for node in nodes if getattr(node, "name", "") == "last_whole_day")
    names = {"dt": dt, "ZoneInfo": ZoneInfo}
    exec(ast.unparse(function), names)
    return names["last_whole_day"]


@pytest.mark.parametrize(
    ("moment", "zone", "date"),
    [
        ("2026-03-05T06:00Z", "UTC", "2026-03-04"),
        ("2026-03-05T06:00Z", "America/Los_Angeles", "2026-03-03"),  # There, 22:00 on the 4th.
        ("2026-03-04T21:00Z", "Asia/Tokyo", "2026-03-04"),
        ("2026-03-05T06:00+09:00", "UTC", "2026-03-03"),
        ("2026-03-29T22:30Z", "Europe/Berlin", "2026-03-29"),  # After a day of 23 hours.
        ("2026-10-25T22:30Z", "Europe/Berlin", "2026-10-24"),  # Late in a day of 25.
    ],
)
def test_the_date_is_the_last_that_is_over_at_the_site(last_whole_day, moment, zone, date):
    assert last_whole_day(dt.datetime.fromisoformat(moment), zone).isoformat() == date
