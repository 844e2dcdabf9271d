"""The commands that publish: `run`, `demo` and `accept`."""

import datetime as dt
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mapwatch.cli.progress import Stages
from mapwatch.cli.session import FOR_A_NIGHT, spark_for
from mapwatch.cli.terminal import Conf, Verbose, terminal

if TYPE_CHECKING:
    from mapwatch.publish import Attempt

REGRESSION_EXIT_CODE = 4


def run(
    conf: Conf,
    date: Annotated[
        str | None, typer.Option(metavar="YYYY-MM-DD", help="The day to run. Default: yesterday.")
    ] = None,
    to: Annotated[
        str | None,
        typer.Option(metavar="YYYY-MM-DD", help="Backfill up to and including this day."),
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on with a backfill from where it stopped.")
    ] = False,
    fail_on_regression: Annotated[
        bool,
        typer.Option(
            "--fail-on-regression",
            help="Exit 4 if a date has an open regression. Busy queries that broke do not count.",
        ),
    ] = False,
    no_send: Annotated[bool, typer.Option("--no-send", help="Store alerts but send none.")] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Publish even what the quality gate would block.")
    ] = False,
    take_over: Annotated[
        bool, typer.Option("--take-over", help="Write to another configuration's warehouse.")
    ] = False,
    verbose: Verbose = False,
) -> None:
    """Compute and publish one day, or backfill several."""
    with terminal(verbose) as stages:
        flags = {"resume": resume, "send": not no_send, "force": force, "take_over": take_over}
        attempts = _run(conf, date, to, stages, verbose, **flags)
    if fail_on_regression and any(attempt.has_regression for attempt in attempts):
        raise typer.Exit(REGRESSION_EXIT_CODE)


def demo(
    folder: Annotated[
        Path, typer.Argument(metavar="[DIR]", help="Where to put the logs and tables.")
    ] = Path("mapwatch-demo"),
    verbose: Verbose = False,
) -> None:
    """Simulate a few days of logs, and run the job on them."""
    with terminal(verbose) as stages:
        from mapwatch.demo import FIRST, LAST, PLANTED, prepare_demo
        from mapwatch.published import open_warehouse

        stages(None, "simulating logs")
        conf = prepare_demo(folder)
        _run(conf, FIRST, LAST, stages, verbose)
        print(f"\nIn this demo, {PLANTED}.\nIts configuration is {conf}.")
        open_warehouse(conf).report().save(report := folder / "report.html")
        print(f"Open {report} to follow the alert to its cause.")


def accept(
    conf: Conf,
    reason: Annotated[str | None, typer.Option(help="Why, for the record.")] = None,
    date: Annotated[
        str | None,
        typer.Option(metavar="YYYY-MM-DD", help="Instead, close this unpublished date's alert."),
    ] = None,
    verbose: Verbose = False,
) -> None:
    """Close the open incidents, and make the latest day the baseline."""
    with terminal(verbose) as stages:
        from mapwatch import nightly
        from mapwatch.config import load_config

        config = load_config(conf)
        with spark_for(config, stages, verbose) as spark:
            alerts = nightly.accept_all(spark, config, reason, date=date)
        print(*dict.fromkeys(f"{alert.title}. {alert.message}" for alert in alerts), sep="\n")
        for error in dict.fromkeys(filter(None, (alert.delivery_error for alert in alerts))):
            print(f"mapwatch: {error} The next run tries again.", file=sys.stderr)


def _run(
    conf: Path,
    date: dt.date | str | None,
    to: dt.date | str | None,
    stages: Stages,
    verbose: bool,
    **flags: bool,
) -> list[Attempt]:
    from mapwatch import nightly
    from mapwatch.announce import LastResort
    from mapwatch.cli.summary import print_summary
    from mapwatch.config import load_config
    from mapwatch.dates import dates_to_run

    config, blocked = load_config(conf), None
    dates = dates_to_run(config.timezone, date, to)
    with ExitStack() as running:
        with LastResort(config, dates, flags.get("send", True)):
            spark = running.enter_context(spark_for(config, stages, verbose, FOR_A_NIGHT))
        try:
            attempts = nightly.run(spark, config, dates[0], dates[-1], progress=stages, **flags)
        except nightly.Blocked as error:
            attempts, blocked = error.attempts, error
    print_summary(attempts, config)
    if not attempts:
        print("Every date was already done.", file=sys.stderr)
    for warning in (warning for attempt in attempts for warning in attempt.warnings):
        print(f"mapwatch: {warning}", file=sys.stderr)
    if blocked:
        raise blocked
    return attempts
