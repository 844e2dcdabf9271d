"""Runs and qrels that come as columns: Parquet, Arrow tables and Spark DataFrames."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mapwatch.arrays import Ints, whole
from mapwatch.errors import InputError, quoted
from mapwatch.offline.rows import (
    SAMPLE,
    Layout,
    Origin,
    Rows,
    new_allowance,
    parse_numbers,
    within_limit,
)
from mapwatch.offline.vectors import to_flags, to_numpy
from mapwatch.sources.allowance import text_bytes

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

# An id comes before `query`, which beside one holds the text, as in PyTerrier's frames.
TOPIC_COLUMNS = ("query_id", "qid", "q_id", "topic", "query")
DOCUMENT_COLUMNS = ("doc_id", "docno", "docid")


def read_parquet(path: Path, layout: Layout) -> Rows:
    """One file, or a folder of them as Spark writes it."""
    import pyarrow.parquet as pq

    from mapwatch.sources.parquet import read_pieces

    if (path / "_delta_log").exists():
        raise InputError(
            f"{path} is a Delta table, whose files may hold rows that were replaced. "
            "Read it with Spark or deltalake, and pass the result to mapwatch.score."
        )
    files: Mapping[str, Mapping[str, str | None]]
    if path.is_dir():
        import pyarrow.dataset as ds

        # Left to inference, the folder query=007 would become the number 7.
        keys = {part.name.partition("=")[0] for part in path.rglob("*=*") if part.is_dir()}
        as_text = pa.schema((key, pa.string()) for key in sorted(keys))
        source = pq.ParquetDataset(path, partitioning=ds.partitioning(as_text, flavor="hive"))
        names = source.schema.names
        files = {f.path: ds.get_partition_keys(f.partition_expression) for f in source.fragments}
    else:
        names, files = pq.ParquetFile(path).schema_arrow.names, {str(path): {}}
    names, allowance = _pick(names, layout, str(path)), new_allowance()
    pieces, is_sampled = [], False
    for file, folders in files.items():
        for piece in read_pieces(file, names, folders, allowance):
            pieces.append(piece)
            if len(piece) and not is_sampled:
                read_arrow(piece[SAMPLE], layout, str(path)).documents(SAMPLE)
                is_sampled = True
    return read_arrow(pa.concat_tables(pieces, promote_options="permissive"), layout, str(path))


def read_spark(frame: DataFrame, layout: Layout, name: str) -> Rows:
    frame = frame.select(_pick(frame.columns, layout, name))
    return read_arrow(frame.limit(new_allowance().max_rows + 1).toArrow(), layout, name)


def read_arrow(table: pa.Table, layout: Layout, name: str) -> Rows:
    topic, document, value = _pick(table.column_names, layout, name)
    new_allowance().check(text_bytes(table[topic]) + text_bytes(table[document]), len(table))
    origin, number = Origin(name, "row"), np.arange(1, len(table) + 1, dtype=np.uint32)
    for column in (topic, document, value):
        if table[column].null_count:
            raise origin.error(to_flags(table[column].is_null()).argmax() + 1, f"{column} is null.")
    return Rows(
        origin,
        whole(_ids(table, topic, origin, number)).dictionary_encode(),
        _ids(table, document, origin, number),
        parse_numbers(whole(table[value]), value, origin, number),
        number,
    )


def _pick(names: Sequence[str], layout: Layout, source: str) -> list[str]:
    picked = []
    for choices in (TOPIC_COLUMNS, DOCUMENT_COLUMNS, layout.value_columns):
        found = [choice for choice in choices if choice in names]
        if not found:
            raise InputError(
                f"{source} needs a column named {' or '.join(choices)}. "
                f"It has: {quoted(names) or 'none'}."
            )
        picked.append(found[0])
    return picked


def _ids(table: pa.Table, column: str, origin: Origin, number: Ints) -> pa.ChunkedArray:
    kind = table[column].type
    if pa.types.is_floating(kind) or pa.types.is_nested(kind):
        raise InputError(f"{origin.name}: {column} holds {kind}. Ids must be text or integers.")
    ids = pc.ascii_trim_whitespace(table[column].cast(pa.large_string()))
    is_empty = to_numpy(pc.binary_length(ids)) == 0
    if is_empty.any():
        raise origin.error(is_empty.argmax() + 1, f"{column} is empty.")
    return within_limit(ids, column, origin, number)
