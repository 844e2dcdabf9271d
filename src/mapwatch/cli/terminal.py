"""What the commands share: their common options, and one message and exit code for any failure."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from mapwatch.cli.progress import Stages
from mapwatch.errors import MapwatchError

Conf = Annotated[Path, typer.Option(metavar="FILE", help="The YAML configuration.")]
Verbose = Annotated[bool, typer.Option("--verbose", help="Show Spark's output and tracebacks.")]
PublishedDate = Annotated[
    str | None, typer.Option(metavar="YYYY-MM-DD", help="Default: the latest published date.")
]
Force = Annotated[bool, typer.Option("--force", help="Replace a file that exists.")]


class LabelSource(StrEnum):
    merged = "merged"
    editorial = "editorial"


Labels = Annotated[LabelSource, typer.Option(help="editorial leaves click labels out.")]


@contextmanager
def terminal(verbose: bool = False) -> Iterator[Stages]:
    stages = Stages()
    try:
        yield stages
    except typer.Exit, BrokenPipeError:
        raise
    except Exception as error:
        stages.finish()
        if isinstance(error, MapwatchError):
            print(f"mapwatch: {error}", file=sys.stderr)
            raise typer.Exit(error.exit_code) from None
        if verbose:
            raise
        first_line = str(error).strip().partition("\n")[0][:300]
        print(f"mapwatch: {type(error).__name__}: {first_line}", file=sys.stderr)
        print("Run again with --verbose for the details.", file=sys.stderr)
        raise typer.Exit(1) from None
