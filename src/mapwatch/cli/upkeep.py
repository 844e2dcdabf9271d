"""The commands for whoever operates the job: `maintain`, `package` and `jars`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from mapwatch.cli.session import spark_for
from mapwatch.cli.terminal import Conf, Verbose, terminal
from mapwatch.errors import ConfigError


def maintain(
    conf: Conf,
    keep_days: Annotated[
        int | None,
        typer.Option(min=1, help="Delete older days from the bulky tables. Default: keep all."),
    ] = None,
    verbose: Verbose = False,
) -> None:
    """Compact the tables, and remove files that were replaced over a week ago."""
    with terminal(verbose) as stages:
        from mapwatch import maintenance
        from mapwatch.config import load_config

        config = load_config(conf)
        with spark_for(config, stages, verbose) as spark:
            warnings = maintenance.maintain(spark, config, keep_days, progress=stages)
        for warning in warnings:
            print(f"mapwatch: {warning}", file=sys.stderr)


def package(
    out: Annotated[Path, typer.Option(metavar="FILE")] = Path("mapwatch.zip"),
) -> None:
    """Write mapwatch's code as a zip for spark-submit --py-files, and print its path."""
    with terminal():
        from mapwatch.spark.package import write_package

        if out.suffix != ".zip":
            raise ConfigError("--out must end in .zip, or Spark will not import from it.")
        try:
            write_package(out)
        except OSError as error:
            raise ConfigError(f"Cannot write {out}: {error.strerror}. Name another file.") from None
        print(out.absolute())


def jars() -> None:
    """Print the Delta jars for spark-submit --jars, fetching them if need be."""
    with terminal():
        from mapwatch.spark.jars import delta_jars

        print(",".join(map(str, delta_jars())))
