"""Parquet files and Spark's tables, whose columns have types."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mapwatch.arrays import distinct, whole
from mapwatch.sources.allowance import Allowance
from mapwatch.sources.parquet import read_pieces
from mapwatch.sources.qrels.headers import Layout
from mapwatch.sources.qrels.sheet import Sheet, Unreadable, as_text


def read_parquet(
    data: bytes, folders: dict[str, str], layout: Layout, allowance: Allowance
) -> Sheet:
    """`folders` holds the columns that a partitioned table keeps in its folders' names."""
    try:
        stored = pq.ParquetFile(source := pa.BufferReader(data)).schema_arrow
        outside = [(name, pa.string()) for name in folders if name not in stored.names]

        def fetch(names: list[str]) -> pa.Table:
            return pa.concat_tables(read_pieces(source, names, folders, allowance))

        return read_typed(pa.schema([*stored, *outside]), fetch, layout)
    except (pa.ArrowException, OSError) as error:
        raise Unreadable(f"it does not open as Parquet ({error}). Replace it.") from None


def read_typed(schema: pa.Schema, fetch: Callable[[list[str]], pa.Table], layout: Layout) -> Sheet:
    """`fetch` reads only the named fields: a table of judgments may carry whole documents."""
    header = _flat(schema.empty_table()).column_names
    headers = {name: header[at] for name, at in layout.pick(header).items()}
    table = _flat(fetch(list(headers.values())))
    columns = {name: _text(table[theirs], theirs) for name, theirs in headers.items()}
    return Sheet(columns, headers, "row", range(1, len(table) + 1))


def _flat(table: pa.Table) -> pa.Table:
    return _flat(table.flatten()) if any(map(pa.types.is_struct, table.schema.types)) else table


def _text(column: pa.ChunkedArray, name: str) -> pa.Array:
    try:
        text = whole(pc.fill_null(column.cast(pa.string()), ""))
        text.validate(full=True)
    except pa.ArrowException:
        raise Unreadable(
            f"the column {name!r} ({column.type}) holds neither numbers nor UTF-8 text. Name the "
            "right one under qrels.columns."
        ) from None
    if pa.types.is_floating(column.type) or pa.types.is_decimal(column.type):
        # Through its shortest spelling, a 32-bit 0.9 stays 0.9 and still reaches that min_grade.
        codes, spellings = distinct(text)
        is_whole = pa.types.is_decimal(column.type) and column.type.scale == 0
        numbers = [s if is_whole or not s else as_text(float(s)) for s in spellings.to_pylist()]
        return pa.array(numbers, pa.string()).take(codes)
    return text
