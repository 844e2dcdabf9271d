"""`mapwatch export`."""

import datetime as dt
import sys
from collections import Counter
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mapwatch.cli.terminal import Conf, Force, Labels, LabelSource, PublishedDate, Verbose, terminal
from mapwatch.errors import ConfigError, quoted

if TYPE_CHECKING:
    from mapwatch.exports.tools import Exported


class What(StrEnum):
    trec = "trec"
    labels = "labels"
    quepid = "quepid"
    opensearch = "opensearch"
    queue = "queue"


def export(
    what: Annotated[
        What,
        typer.Argument(
            help="trec: a folder of qrels and runs. labels: .csv or .parquet, for training. "
            "quepid, opensearch: labels for those tools to import, in parts if need be. "
            "queue: a CSV for editors to grade."
        ),
    ],
    conf: Conf,
    out: Annotated[Path, typer.Option(metavar="PATH", help="The file, or for trec the folder.")],
    date: PublishedDate = None,
    labels: Labels = LabelSource.merged,
    limit: Annotated[int | None, typer.Option(min=1, help="The most rows of the queue.")] = None,
    force: Force = False,
    verbose: Verbose = False,
) -> None:
    """Write published data as files for other tools and people."""
    with terminal(verbose):
        if limit and what != What.queue:
            raise ConfigError("--limit is for the queue alone. Leave it out.")
        if what == What.labels and out.suffix.lower() not in (".csv", ".parquet"):
            raise ConfigError(f"{out} says no format. End its name with .csv or .parquet.")

        from mapwatch.exports import labels as writers
        from mapwatch.exports.files import new_file
        from mapwatch.exports.tools import TOOLS, export_for
        from mapwatch.exports.trec import export_trec
        from mapwatch.published import open_warehouse

        day = open_warehouse(conf).day(date)
        if what == What.trec:
            queries = export_trec(day, labels, out, force=force)
            print(f"Wrote {queries:,} queries of {day.date} to {out}.", file=sys.stderr)
            if day.settings["denominator"] == "capped" and (k := day.settings["k"]):
                print(
                    f"mapwatch: the published AP divides by min(R, {k}), and trec_eval by R. "
                    "shown.tsv has R, as relevant.",
                    file=sys.stderr,
                )
            return
        rows = (
            writers.queue_of(day)[:limit] if what == What.queue else writers.labels_of(day, labels)
        )
        if tool := TOOLS.get(what):
            done = export_for(tool, rows, f"mapwatch {labels} {day.date}", out, force=force)
            print(*_report(done, tool.name, day.date), sep="\n", file=sys.stderr)
            return
        with new_file(out, force=force) as file:
            if what == What.queue:
                writers.write_queue(rows, day, file)
            else:
                writers.write_table(rows, file, as_parquet=out.suffix.lower() == ".parquet")
        print(f"Wrote {len(rows):,} rows of {day.date} to {out}.", file=sys.stderr)


def _report(done: Exported, tool: str, date: dt.date) -> Iterator[str]:
    first, *others = done.parts
    where = f"{first}."
    if others:
        where = (
            f"{len(done.parts):,} files, as one would be too large for {tool}: {first}"
            f"{' and' if len(others) == 1 else f', and {others[0]} to'} {others[-1]}. Import each."
        )
    yield f"Wrote {done.rows:,} rows of {date} to {where}"
    aside = done.set_aside
    reasons = dict(zip(aside["query"].to_pylist(), aside["reason"].to_pylist(), strict=True))
    for reason, count in Counter(reasons.values()).items():
        example = next(query for query in reasons if reasons[query] == reason)
        yield (
            f"mapwatch: left out of the {tool} import, for {reason}: {quoted([example])}"
            + (f" and {count - 1:,} more queries" if count > 1 else "")
            + f". The labels are in {done.set_aside_path}."
        )
