"""What serves side by side on one day: each arm against the control, and each version of the
ranker against the one that was there first.
"""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

import pyarrow as pa

from mapwatch.changes import arms
from mapwatch.changes.cells import Cell
from mapwatch.changes.change_test import ChangeTest
from mapwatch.changes.verdicts import Change
from mapwatch.sources.text import UNKNOWN
from mapwatch.warehouse import tables

_FIGURES = ("map", "total_searches", "click_rate", "conversion_rate")
_STRAYS = 0.005  # A version with less of the traffic is not compared.


def experiments(
    panel: pa.Table, before: pa.Table | None, means: pa.Table, test: ChangeTest
) -> pa.Table:
    """`before` is the baseline's panel, and `means` has rows in the form of `map_by_segment`."""
    shares = arms.shares_of(panel, "arm")
    rows = [
        *_compare(panel, "arm", shares, arms.find_control(shares, test.config.control_arm), test)
    ]
    shares = {name: x for name, x in arms.shares_of(panel, "ranker").items() if x >= _STRAYS}
    earlier = arms.shares_of(before, "ranker") if before else {}
    first = next((name for name in (*earlier, *shares) if name in shares), None)
    rows += _compare(panel, "ranker", shares, first, test)

    merged = [row for row in means.to_pylist() if row["label_source"] == "merged"]
    figures = {(row["segment"], row["value"]): row for row in merged}
    for row in rows:
        for prefix, value in (("", row["arm"]), ("control_", row["control"])):
            row |= {prefix + n: figures.get((row["split"], value), {}).get(n) for n in _FIGURES}
    return tables.EXPERIMENTS.rows(rows)


def _compare(
    panel: pa.Table, split: str, shares: Mapping[str, float], control: str | None, test: ChangeTest
) -> Iterator[dict[str, Any]]:
    tested = [value for value in shares if value not in (control, UNKNOWN)][: arms.MOST_ARMS]
    for value in tested if len(shares) > 1 else ():
        change = Change()
        if control:
            before, after = ([arms.served_by(panel, split, name)] for name in (control, value))
            false_alarms = test.config.alerts.false_alarm_rate / len(tested)
            change = test.compare(before, after, false_alarms, explains=False).changes[Cell()]
        yield {"split": split, "arm": value, "control": control, **asdict(change)}
