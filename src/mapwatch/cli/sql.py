"""`mapwatch sql`."""

import sys
from collections.abc import Iterator
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from mapwatch.cli.terminal import Conf, Verbose, terminal
from mapwatch.errors import printable

if TYPE_CHECKING:
    import pyarrow as pa

_TABLE_ROWS = 200
_CELL_WIDTH = 120


class Format(StrEnum):
    table = "table"
    csv = "csv"
    excel = "excel"
    json = "json"


def sql(
    statement: Annotated[
        str,
        typer.Argument(
            metavar="STATEMENT",
            help='A query in quotes, or - to read it from standard input. Try "SHOW TABLES" and '
            '"DESCRIBE map_daily".',
        ),
    ],
    conf: Conf,
    output: Annotated[
        Format,
        typer.Option(
            "--format",
            help=f"table shows the first {_TABLE_ROWS} rows. excel is csv behind the byte order "
            "mark that Excel needs.",
        ),
    ] = Format.table,
    verbose: Verbose = False,
) -> None:
    """Query the published tables. Nothing can be changed."""
    with terminal(verbose):
        from mapwatch.config import load_config
        from mapwatch.exports.text import write_json, write_sheet
        from mapwatch.warehouse.local import Reader

        config = load_config(conf)
        reader = Reader(config.warehouse, config.spark)
        batches = reader.sql(sys.stdin.read() if statement == "-" else statement)
        if output == Format.table:
            _print_table(batches)
        elif output == Format.json:
            write_json(batches, sys.stdout.buffer)
        else:
            write_sheet(batches, sys.stdout.buffer, mark=output == Format.excel)


def _print_table(batches: Iterator[pa.Table]) -> None:
    from mapwatch.cli.tables import print_unwrapped, table_with
    from mapwatch.exports.text import as_text, is_number

    def cell(value: object) -> str:
        if isinstance(value, float):
            return f"{value:.4f}" if value == 0 or abs(value) >= 0.001 else f"{value:.2g}"
        text = "-" if value is None else printable(as_text(value) or "")
        return text if len(text) <= _CELL_WIDTH else text[:_CELL_WIDTH] + "..."

    table = table_with({field.name: is_number(field.type) for field in next(batches).schema})
    for batch in batches:
        room = _TABLE_ROWS - table.row_count
        for row in batch[:room].to_pylist(maps_as_pydicts="strict"):
            table.add_row(*map(cell, row.values()))
        if len(batch) > room:
            print_unwrapped(table)
            print(
                f"These are the first {_TABLE_ROWS} rows. --format csv gives all.", file=sys.stderr
            )
            return
    print_unwrapped(table)
