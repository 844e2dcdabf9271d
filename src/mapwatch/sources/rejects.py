"""A few examples of the rows turned away for each reason, the same on any partitioning.

A faulty row may have its fields in the wrong columns, so any of its text could be an id. An example
therefore says where and when, and quotes nothing unless the row was matched with its search.
"""

import zlib
from collections.abc import Iterable, Mapping
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mapwatch.arrays import Bools, Ints, items, values
from mapwatch.masks import mask_as_written

PER_REASON = 20
_LONGEST_TEXT = 200
_SCHEMA = pa.schema(
    {
        "source": pa.string(),
        "reason": pa.string(),
        "timestamp": pa.int64(),
        "file": pa.uint32(),  # The CRC-32 of its address, which travels lighter than the address.
        "shape": pa.string(),
        "query": pa.string(),
        "doc_id": pa.string(),
    }
)
_LATEST = 253_402_300_800 * 10**6  # Python's dates end with the year 9999.


class Rejects:
    def __init__(self, earlier: Iterable[pa.Table] = ()) -> None:
        self._tables = list(earlier)

    def add(self, source: str, reason: str, rows: pa.Table, which: Bools | Ints) -> None:
        """`which` is a mask of the rejected rows, or their places."""
        places = np.flatnonzero(which) if which.dtype == bool else which
        if len(places):
            safe = ("file", "shape") if reason == "malformed_row" else ("file", "timestamp")
            held = [name for name in safe if name in rows.column_names]
            if held:
                self._keep(source, reason, rows.select(held).take(places))

    def add_clicks(
        self, reason: str, joined: pa.Table, which: Bools, *, quote: bool = False
    ) -> None:
        """`which` marks some of the clicks that joined searches hold, taken in order."""
        if not which.any():
            return
        names = ("timestamp", "file", *(("doc_id",) if quote else ()))
        rows = {name: pc.list_flatten(joined[f"click_{name}"]).filter(which) for name in names}
        if quote:
            rows["query"] = joined["query"].take(items(joined["click_file"])[0][which])
        self._keep("clicks", reason, pa.table(rows))

    @property
    def table(self) -> pa.Table:
        return earliest(self._tables)

    def _keep(self, source: str, reason: str, rows: pa.Table) -> None:
        if "timestamp" in rows.column_names:  # Spares sorting a flood of rows.
            times = values(rows["timestamp"], null=np.iinfo(np.int64).max)
            rows = rows.filter(times <= np.unique(times)[:PER_REASON][-1])
        rows = rows.group_by(rows.column_names, use_threads=False).aggregate([])
        columns = {field.name: pa.nulls(len(rows), field.type) for field in _SCHEMA}
        columns |= {"source": pa.repeat(source, len(rows)), "reason": pa.repeat(reason, len(rows))}
        columns |= {name: rows[name] for name in rows.column_names}
        self._tables.append(pa.table(columns).cast(_SCHEMA))


def earliest(tables: Iterable[pa.Table]) -> pa.Table:
    """The first few different examples of each source and reason."""
    table = pa.concat_tables([_SCHEMA.empty_table(), *tables])
    table = table.group_by(_SCHEMA.names, use_threads=False).aggregate([])
    table = table.sort_by([(name, "ascending") for name in _SCHEMA.names])
    kind = values(pc.binary_join_element_wise(table["source"], table["reason"], " "))
    return table.filter(np.arange(len(kind)) - np.searchsorted(kind, kind) < PER_REASON)


def file_names(addresses: Iterable[str]) -> dict[int, str]:
    """Each file's path by its code. Spark spells an address without a host in two ways."""
    return {
        zlib.crc32(spelling.encode()): unquote(address).removeprefix("file://")
        for address in addresses
        for spelling in (address, address.replace(":///", ":/", 1))
    }


def readable(examples: pa.Table, names: Mapping[int, str]) -> list[dict[str, object]]:
    """The rows of the table `rejected`."""
    rows = []
    for row in examples.to_pylist():
        texts = {name: row[name] for name in ("shape", "query", "doc_id") if row[name]}
        row |= {name: mask_as_written(text)[:_LONGEST_TEXT] for name, text in texts.items()}
        if not 0 <= (row["timestamp"] or 0) < _LATEST:
            row["timestamp"] = None
        rows.append(row | {"file": names.get(row["file"])})
    return rows
