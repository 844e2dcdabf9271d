"""The end of a run's summary: the change against each baseline, experiments and alerts."""

from collections.abc import Iterator

from rich.console import Console
from rich.table import Table

from mapwatch.analysis import comparisons
from mapwatch.analysis.comparisons import Row
from mapwatch.changes.cells import Cell
from mapwatch.cli.tables import number, percent, table_of
from mapwatch.config import Config
from mapwatch.errors import printable, quoted
from mapwatch.publish import Attempt

_FIGURES = {
    "total_searches": ("searches", "{:,}".format),
    "map": ("raw MAP", number),
    "click_rate": ("clicked", "{:.1%}".format),
    "conversion_rate": ("converted", "{:.1%}".format),
}
_SPLITS = {
    "arm": "Arms against the control",
    "ranker": "Versions of the ranker against the one that was there first",
}


def print_changes(console: Console, attempt: Attempt, config: Config) -> None:
    console.print()
    rows = attempt.tables["changes"].to_pylist()
    wholes = comparisons.in_order(row for row in rows if comparisons.cell_of(row) == Cell())
    if not wholes:
        console.print("There is no earlier day to compare with yet.")
    elif wholes[0]["launch"]:
        console.print("This looks like a launch: the rankings, or what serves them, changed.")
    for row in wholes:
        role = "" if row["baseline"] == "pooled" else f" ({row['baseline'].replace('_', ' ')})"
        console.print(f"{comparisons.against(row)}{role}: {_said(row)}")
        for line in _particulars(row, is_first=row is wholes[0]):
            console.print(f"  {line}")
    _print_experiments(console, attempt.tables["experiments"].to_pylist(), config)
    for alert in attempt.alerts:
        sent = " (sent)" if alert.delivery == "sent" else ""
        console.print(f"\nAlert {alert.status}{sent}: {alert.title}\n{alert.message}")


def _said(row: Row) -> str:
    if row["verdict"] == "conflicting":
        return "the evidence conflicts, so search may be worse."
    if row["verdict"] in ("worse", "better"):
        return f"{row['verdict']} overall, {_size(row)}."
    seen = row["detectable_drop"]
    reach = f"A drop of {seen:.1%} would show." if seen else "No drop, however large, would show."
    if row["verdict"] == "same":
        return f"the same overall, {_size(row)}. {reach}"
    size = "" if row["change"] is None else f", {_size(row)}"
    return f"too little data{size}. {reach}"


def _particulars(row: Row, *, is_first: bool) -> Iterator[str]:
    if row["verdict"] == "conflicting":
        for name, said in comparisons.witnesses(row).items():
            yield f"By {name}: {_size(said)}."
        if satisfied := comparisons.satisfaction(row):
            yield satisfied
    elif is_first and row["change_weighted"] is not None:
        yield f"With each query weighted by its searches: {_size(row, 'change_weighted')}."


def _size(row: Row, column: str = "change") -> str:
    return f"{percent(row[column])} ({_interval(row, column)})"


def _interval(row: Row, column: str = "change") -> str:
    if row[column] is None:
        return "-"
    return f"{percent(row[f'{column}_low'])} to {percent(row[f'{column}_high'])}"


def _print_experiments(console: Console, experiments: list[Row], config: Config) -> None:
    for split, title in _SPLITS.items():
        rows = [row for row in experiments if row["split"] == split]
        if rows and rows[0]["control"] is None:
            console.print(
                f"No arm is called {config.control_arm!r}, so none was tested and alerts watch "
                f"them all. Set control_arm to one of {quoted(row['arm'] for row in rows)}."
            )
        elif rows:
            console.print(f"\n{title}")
            console.print(_side_by_side(split, rows))


def _side_by_side(split: str, rows: list[Row]) -> Table:
    shown = {name: how for name, how in _FIGURES.items() if any(r[name] is not None for r in rows)}
    table = table_of(split, *(heading for heading, _ in shown.values()), "change", "95%", "verdict")

    def figures(row: Row, prefix: str = "") -> list[str]:
        found = ((row[prefix + name], write) for name, (_, write) in shown.items())
        return ["-" if value is None else write(value) for value, write in found]

    table.add_row(printable(rows[0]["control"][:30]), *figures(rows[0], "control_"))
    for row in rows:
        tested = (percent(row["change"]), _interval(row), row["verdict"])
        table.add_row(printable(row["arm"][:30]), *figures(row), *tested)
    return table
