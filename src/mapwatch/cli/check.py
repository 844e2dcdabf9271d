"""`mapwatch check`: show how the inputs were understood, and what the quality gate says."""

from typing import Annotated

import typer

from mapwatch.cli.session import FOR_A_NIGHT, spark_for
from mapwatch.cli.terminal import Conf, Verbose, terminal
from mapwatch.errors import QualityError


def check(
    conf: Conf,
    date: Annotated[
        str | None, typer.Option(metavar="YYYY-MM-DD", help="The day to read. Default: yesterday.")
    ] = None,
    verbose: Verbose = False,
) -> None:
    """Read one day's inputs and ask the quality gate. Writes nothing."""
    with terminal(verbose) as stages:
        from mapwatch import preview
        from mapwatch.cli.understood import print_preview
        from mapwatch.config import load_config
        from mapwatch.dates import dates_to_run

        config = load_config(conf)
        (day,) = dates_to_run(config.timezone, date, None)
        with spark_for(config, stages, verbose, FOR_A_NIGHT) as spark:
            found = preview.check(spark, config, day, progress=stages)
        print_preview(found, config)
        if found.objections:
            reasons = "".join(f"\n  - {reason}" for reason in found.objections)
            raise QualityError(f"The quality gate would stop {day}.{reasons}")
