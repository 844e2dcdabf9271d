"""What a run prints when it is done: MAP by date for a backfill, then by frequency and device."""

from collections.abc import Iterator, Sequence
from typing import Any

from rich.table import Table

from mapwatch.cli.changes import print_changes
from mapwatch.cli.tables import number, percent, plain_console, table_of
from mapwatch.config import Config
from mapwatch.publish import Attempt
from mapwatch.quality.facts import listed, under
from mapwatch.segments.frequency import BANDS
from mapwatch.sources import defaults
from mapwatch.sources.text import ALL
from mapwatch.spark.errors import shown

_MOST_DEVICES = 3
_THIN = 0.2
Cells = dict[tuple[str, str, str], dict[str, Any]]


def print_summary(attempts: Sequence[Attempt], config: Config) -> None:
    published = [attempt for attempt in attempts if attempt.status == "published"]
    if not published:
        return
    console = plain_console()
    last, cells = published[-1], _cells(published[-1])
    overall = {key[2]: row for key, row in cells.items() if key[:2] == ("merged", ALL)}
    busiest = sorted(overall.keys() - {ALL}, key=lambda d: (-overall[d]["total_searches"], d))
    devices = [ALL, *busiest[:_MOST_DEVICES]]
    name = "MAP" if config.k is None else f"MAP@{config.k}"

    if len(attempts) > 1:
        console.print(f"\n{name} by date, merged labels")
        console.print(_by_date(attempts, devices))
    console.print(f"\n{name} on {last.date}, merged labels, with 95% intervals")
    table = table_of("frequency", *devices, "queries scored")
    for band in (*BANDS, ALL):
        if row := cells.get(("merged", band, ALL)):
            figures = (_with_interval(cells.get(("merged", band, device))) for device in devices)
            table.add_row(band, *figures, f"{row['queries']:,} of {row['total_queries']:,}")
    console.print(table)
    if len(busiest) > _MOST_DEVICES:
        console.print(f"Devices not shown here: {len(busiest) - _MOST_DEVICES}.")

    console.print()
    for source in config.label_sources:
        row = cells[source, ALL, ALL]
        console.print(
            f"{source + ':':<11}{name} {number(row['map'])} over {row['queries']:,} queries, "
            f"covering {row['search_coverage']:.0%} of {row['total_searches']:,} searches"
        )
    if not overall[ALL]["queries"]:
        console.print(
            "No query could be scored: clicks are still too few. More days or qrels help."
        )
    if "label_quality" in last.tables:
        console.print(*_on_click_labels(last.tables["label_quality"].to_pylist()), sep="\n")
    for source in ("impressions", "clicks", "qrels"):
        rejected = under(last.counts, f"{source}.rejected.")
        rejected["bad_timestamp"] += last.counts.get(f"{source}.undated", 0)
        if rejected.total():
            console.print(f"Rows of {source} set aside: {listed(+rejected)}")
    for line in defaults.account(last.counts):
        console.print(line)
    print_changes(console, last, config)
    console.print(f"\nTables are in {shown(config.warehouse)}")


def _on_click_labels(rows: Sequence[dict[str, Any]]) -> Iterator[str]:
    overall = next(row for row in rows if row["evidence"] == ALL)
    share = overall["click_labelled_share"] or 0
    tested = f"AUC {number(overall['auc'])} on {overall['graded_pairs']:,} held-out grades"
    yield (
        f"Clicks label {share:.0%} of shown results. "
        + {
            "useful": f"They agree with editors: {tested}.",
            "weak": f"They tell little about relevance here: {tested}. "
            "So merged labels go by the grades.",
            "untested": "There are too few grades to test them against.",
        }[overall["verdict"]]
    )
    if overall["verdict"] == "untested" and share < _THIN:
        yield "Clicks tell little so far: most results have too few to judge by."
    if overall["position_bias_source"] == "prior":
        yield "Rankings vary too little to learn position bias from, so the prior curve stands in."


def _cells(attempt: Attempt) -> Cells:
    rows = attempt.tables["map_daily"].to_pylist() if attempt.status == "published" else []
    return {(row["label_source"], row["frequency"], row["device"]): row for row in rows}


def _by_date(attempts: Sequence[Attempt], devices: Sequence[str]) -> Table:
    table = table_of("date", *devices, "searches", "change", "verdict")
    for attempt in attempts:
        cells = _cells(attempt)
        figures = [number(cells.get(("merged", ALL, device), {}).get("map")) for device in devices]
        searches = f"{attempt.counts['searches']:,}" if cells else attempt.status
        row = cells.get(("merged", ALL, ALL), {})
        verdict = "regression" if attempt.has_regression else row.get("verdict") or "-"
        table.add_row(str(attempt.date), *figures, searches, percent(row.get("change")), verdict)
    return table


def _with_interval(row: dict[str, Any] | None) -> str:
    if row is None or row["map"] is None:
        return "-"
    return f"{row['map']:.3f} ±{max(row['map'] - row['map_low'], row['map_high'] - row['map']):.3f}"
