"""What a run prints when it is done: the MAP index, by date for a backfill, then raw MAP."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from rich.table import Table

from mapwatch.analysis import comparisons
from mapwatch.cli.changes import print_changes
from mapwatch.cli.tables import number, percent, plain_console, print_unwrapped, table_of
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
        console.print("\nMAP index by date, merged labels")
        print_unwrapped(_by_date(attempts, devices))
    whole = overall[ALL]
    if whole["map_index_low"] == whole["map_index_high"] == 100:
        console.print(f"\nMAP index on {last.date}: 100. Later days are measured from this one.")
    else:
        console.print(
            f"\nMAP index on {last.date}: {whole['map_index']:.1f} (95% interval "
            f"{whole['map_index_low']:.1f} to {whole['map_index_high']:.1f}). "
            "Each figure was 100 on its first day."
        )
        console.print(_by_band(cells, devices, _index))
    console.print(f"\nRaw {name} on merged labels. Labels move it, so compare days by the index.")
    console.print(_by_band(cells, devices, _raw_map, with_queries=True))
    if len(busiest) > _MOST_DEVICES:
        console.print(f"Devices not shown here: {len(busiest) - _MOST_DEVICES}.")

    console.print()
    for source in config.label_sources:
        row = cells[source, ALL, ALL]
        console.print(
            f"{source + ':':<11}raw {name} {number(row['map'])} over {row['queries']:,} queries, "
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


def _by_band(
    cells: Cells,
    devices: Sequence[str],
    figure: Callable[[dict[str, Any]], str],
    *,
    with_queries: bool = False,
) -> Table:
    table = table_of("frequency", *devices, *["queries scored"] * with_queries)
    for band in (*BANDS, ALL):
        if row := cells.get(("merged", band, ALL)):
            figures = (figure(cells.get(("merged", band, device), {})) for device in devices)
            queries = [f"{row['queries']:,} of {row['total_queries']:,}"] * with_queries
            table.add_row(band, *figures, *queries)
    return table


def _by_date(attempts: Sequence[Attempt], devices: Sequence[str]) -> Table:
    table = table_of("date", *devices, "searches", "change")
    table.add_column("verdict")
    for attempt in attempts:
        cells = _cells(attempt)
        whole, *others = (cells.get(("merged", ALL, device), {}) for device in devices)
        figures = [_index(whole), *(f"{row['map_index']:.1f}" if row else "-" for row in others)]
        searches = f"{attempt.counts['searches']:,}" if cells else attempt.status
        verdict = ", ".join(_findings(attempt, whole["verdict"])) if cells else "-"
        table.add_row(str(attempt.date), *figures, searches, percent(whole.get("change")), verdict)
    return table


def _findings(attempt: Attempt, verdict: str | None) -> Iterator[str]:
    changes = attempt.tables["changes"].to_pylist()
    latest = {alert.kind: alert for alert in attempt.alerts}
    if attempt.has_regression:
        yield "regression"
        row = comparisons.behind(latest["regression"], changes)
        if latest["regression"].cause == "conflict":
            yield "conflicting"
        elif row and row["baseline"] == "pooled":
            yield f"{percent(row['change'])} over {row['nights']} nights"
    else:
        yield verdict or "-"
    if "query" in latest and latest["query"].is_open:
        yield "busy queries broken"
    if any(row["launch"] for row in changes):
        yield "launch"


def _index(row: dict[str, Any]) -> str:
    return _with_interval(row, "map_index", 1)


def _raw_map(row: dict[str, Any]) -> str:
    return _with_interval(row, "map", 3)


def _with_interval(row: dict[str, Any], column: str, digits: int) -> str:
    if (value := row.get(column)) is None:
        return "-"
    margin = max(value - row[f"{column}_low"], row[f"{column}_high"] - value)
    return f"{value:.{digits}f} ±{margin:.{digits}f}"
