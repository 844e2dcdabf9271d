"""The `mapwatch` command. Heavy imports wait inside the commands, so that help is instant."""

import sys

import typer

from mapwatch.cli.candidate import candidate
from mapwatch.cli.check import check
from mapwatch.cli.explain import explain
from mapwatch.cli.export import export
from mapwatch.cli.init import init
from mapwatch.cli.report import report
from mapwatch.cli.run import accept, demo, run
from mapwatch.cli.score import score
from mapwatch.cli.send_test import test_alert
from mapwatch.cli.sql import sql
from mapwatch.cli.upkeep import jars, maintain, package

app = typer.Typer(
    help="Watch search quality: MAP from logs and qrels, published as Delta tables.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


_READING = (report, explain, sql, export, candidate, score)
for command in (init, check, run, demo, accept, test_alert, *_READING, maintain, package, jars):
    app.command()(command)


class _WithoutPandas:
    """pyarrow imports pandas if it can, which would be a fifth of a reading command's time."""

    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def main(arguments: list[str] | None = None) -> None:
    if arguments is None and {command.__name__ for command in _READING} & {*sys.argv[1:2]}:
        sys.meta_path.insert(0, _WithoutPandas())
    app(arguments, prog_name="mapwatch")
