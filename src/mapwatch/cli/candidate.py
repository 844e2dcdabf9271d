"""`mapwatch candidate`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mapwatch.cli.terminal import Conf, Force, Labels, LabelSource, PublishedDate, Verbose, terminal
from mapwatch.errors import printable

if TYPE_CHECKING:
    from mapwatch.analysis.candidate import Trial

_LISTED = 5
_VERDICTS = {
    "better": "The candidate is better, even in the worst case for the unjudged results.",
    "worse": "The candidate is worse, even in the best case for the unjudged results.",
    "same": "The candidate is as good as the live ranker, and no better.",
    "too_few_labels": "No verdict is possible: it depends on results that nobody has judged.",
    "too_little_data": "No verdict is possible: the queries are too few to tell the two apart.",
}


def candidate(
    run: Annotated[
        str,
        typer.Argument(
            metavar="RUN",
            help="A TREC run (.gz too), or Parquet with query, doc_id and score. A topic is the "
            "query, with %20 for a space.",
        ),
    ],
    conf: Conf,
    date: PublishedDate = None,
    labels: Labels = LabelSource.merged,
    topics: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Queries by id, if topics are ids.")
    ] = None,
    complete: Annotated[
        bool, typer.Option("-c", "--complete", help="Score 0 for queries that the run lacks.")
    ] = False,
    to_judge: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a CSV of the results to grade.")
    ] = None,
    grades: Annotated[
        Path | None, typer.Option(metavar="FILE", help="That CSV, once it is filled in.")
    ] = None,
    force: Force = False,
    verbose: Verbose = False,
) -> None:
    """Score another ranker's run on the published labels, beside the live ranker."""
    with terminal(verbose):
        from mapwatch.exports.files import new_file
        from mapwatch.exports.labels import write_to_judge
        from mapwatch.published import open_warehouse

        trial = open_warehouse(conf).candidate(
            run, date, labels=labels, topics=topics, grades=grades, complete=complete
        )
        if to_judge:
            with new_file(to_judge, force=force) as file:
                write_to_judge(trial.to_judge, file)
            print(f"Wrote {len(trial.to_judge):,} results to {to_judge}.", file=sys.stderr)
        for note in trial.notes:
            print(f"mapwatch: {note}", file=sys.stderr)
        _print_trial(trial, labels)


def _print_trial(trial: Trial, labels: str) -> None:
    from mapwatch.cli.tables import number, percent, print_unwrapped, table_of, table_with

    name = f"MAP@{trial.k}" if trial.k else "MAP"
    print(f"{printable(trial.name)} beside the live ranker of {trial.date}, on {labels} labels")
    print(f"{_VERDICTS[trial.verdict]}\n")
    scores = table_of("frequency", "queries", "ranker", name, "judged", f"judged-only {name}")
    tests = table_of(
        "frequency", "change", "95%", "worst case", "best case", "won-tied-lost", "verdict"
    )
    for band in trial.bands:
        for side, keys in {
            "live": (band.frequency, f"{band.queries:,}"),
            "candidate": ("", ""),
        }.items():
            ap, judged, condensed = (
                getattr(band, f"{side}_{n}") for n in ("ap", "judged", "ap_judged")
            )
            scores.add_row(*keys, side, number(ap), percent(judged, ""), number(condensed))
        tests.add_row(
            band.frequency,
            percent(band.change),
            f"{percent(band.change_low)} to {percent(band.change_high)}",
            percent(band.worst_case),
            percent(band.best_case),
            f"{band.wins}-{band.ties}-{band.losses}",
            band.verdict,
        )
    print_unwrapped(scores)
    print()
    print_unwrapped(tests)
    print(
        "\nThe change counts unjudged results as not relevant. In the best case, those that the"
        "\ncandidate raises are as good as is plausible. In the worst case, those that it lowers."
    )
    if trial.verdict == "too_few_labels":
        print(f"\n{len(trial.to_judge):,} unjudged results moved. These weigh most:")
        table = table_with({"query": False, "document": False})
        for row in trial.to_judge[:_LISTED].to_pylist():
            table.add_row(printable(row["query"]), printable(row["doc_id"]))
        print_unwrapped(table)
        print(
            "\nWrite them out with --to-judge FILE, grade from the top, and hand the file back with"
            "\n--grades FILE. A run of fewer queries, drawn at random, needs fewer grades."
        )
