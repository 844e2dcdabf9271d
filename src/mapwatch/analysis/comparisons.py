"""Rows of `changes` in plain words, for the terminal and the report."""

import datetime as dt
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from mapwatch.alerts.log import Alert
from mapwatch.changes.cells import Cell
from mapwatch.changes.verdicts import ALARMING

Row = Mapping[str, Any]

# In the order in which the job hears them.
ROLES = {
    "last_good": "the last good day",
    "pooled": "nights taken together",
    "older": "an older good day",
    "previous": "the day before",
}
_WITNESSES = {"clicks": "clicks", "editorial": "editors' grades"}
_SAID = ("change", "change_low", "change_high", "verdict")
_TELLING = 2  # Standard errors.


def cell_of(row: Row) -> Cell:
    return Cell(row["frequency"], row["device"], row["segment"])


def in_order(rows: Iterable[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: [*ROLES].index(row["baseline"]))


def behind(alert: Alert, rows: Iterable[Row]) -> Row | None:
    """The row that a regression's alert tells of. Several comparisons may share its baseline."""
    found = [
        row
        for row in in_order(rows)
        if (row["baseline_date"], cell_of(row).name) == (alert.baseline_date, alert.segment)
        and row["change"] == alert.change
        and (row["verdict"] in ALARMING or not alert.cause)
    ]
    return found[0] if found else None


def against(row: Row, day_of: Callable[[dt.date], str] = str) -> str:
    """What was compared, as the start of a sentence."""
    day = day_of(row["baseline_date"])
    if row["baseline"] != "pooled":
        return f"Against {day}"
    earlier = f"the {row['baseline_nights']} up to {day}" if row["baseline_nights"] > 1 else day
    return f"Over the last {row['nights']} nights, against {earlier}"


def witnesses(row: Row) -> dict[str, Row]:
    """The change and verdict by each source that has a figure."""
    return {
        name: {column: row[f"{source}_{column}"] for column in _SAID}
        for source, name in _WITNESSES.items()
        if row[f"{source}_change"] is not None
    }


def satisfaction(row: Row) -> str | None:
    if (z := row["satisfaction_z"]) is None:
        return None
    how = "about as much" if abs(z) < _TELLING else "less" if z < 0 else "more"
    return f"The results that rose satisfy {how} once clicked ({abs(z):.1f} standard errors)."
