"""`mapwatch score`: trec_eval's flags."""

import sys
from typing import Annotated

import typer

from mapwatch.cli.terminal import Verbose, terminal


def score(
    qrels: Annotated[
        str, typer.Argument(metavar="QRELS", help="Lines of: topic 0 document grade.")
    ],
    runs: Annotated[
        list[str],
        typer.Argument(
            metavar="RUN...",
            help="Lines of: topic Q0 document rank score tag. Any file may be .gz or .parquet, "
            "or - for standard input.",
        ),
    ],
    per_topic: Annotated[
        bool, typer.Option("-q", "--per-topic", help="Print each topic before the summary.")
    ] = False,
    complete: Annotated[
        bool, typer.Option("-c", "--complete", help="Score 0 for judged topics that a run lacks.")
    ] = False,
    min_grade: Annotated[
        float | None,
        typer.Option(
            "-l", "--min-grade", metavar="GRADE", help="The lowest relevant grade. Default: 1."
        ),
    ] = None,
    depth: Annotated[
        int | None,
        typer.Option("-M", "--depth", metavar="N", help="Use each topic's top N results only."),
    ] = None,
    measures: Annotated[
        list[str] | None,
        typer.Option(
            "-m",
            "--measure",
            metavar="NAME",
            help="Such as map, P.5,10, ndcg_cut.10 or all_trec; may be repeated. "
            "Default: official, which is trec_eval's default set.",
        ),
    ] = None,
    judged_only: Annotated[
        bool, typer.Option("-J", "--judged-only", help="Take unjudged results out of the lists.")
    ] = False,
    verbose: Verbose = False,
) -> None:
    """Score runs as trec_eval does, and compare later runs with the first."""
    with terminal(verbose):
        from mapwatch.offline import output, scoring

        scores = scoring.score(
            qrels,
            *runs,
            measures=measures or (),
            complete=complete,
            min_grade=min_grade,
            depth=depth,
            judged_only=judged_only,
        )
    for note in scores.notes:
        print(f"mapwatch: {note}", file=sys.stderr)
    sys.stdout.writelines(output.render(scores, per_topic=per_topic))
