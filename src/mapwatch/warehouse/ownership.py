"""Tell the files that mapwatch wrote from other people's.

A name is not enough, since Spark and deltalake name everybody's files alike. A file is ours if it
lies where a table keeps its data, has a writer's name, and has the table's columns.
"""

import re
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from mapwatch.warehouse.delta_log import LOG
from mapwatch.warehouse.files import StoredPath
from mapwatch.warehouse.schema import Table

_UUID = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_BY_OUR_WORKERS = rf"part-{_UUID}\.parquet"
_BY_ANY_WRITER = rf"part-(\d+-)?{_UUID}([.-]c\d+)?(\.\w+)?\.parquet"
# Hadoop's checksum of a data file, and deltalake's upload before it takes its name.
_COMPANION = rf"\.{_BY_ANY_WRITER}\.crc|{_BY_ANY_WRITER}#\d+"
_PARTITION = {"date": r"date=\d{4}-\d\d-\d\d", "part": r"part=[a-z_]+"}


def is_ours(folder: StoredPath, table: Table, path: str) -> bool:
    """Whether the file is known to be ours, and so may be deleted once the table has let it go."""
    layout = [*(_PARTITION[name] for name in table.partitions), _BY_ANY_WRITER]
    if not re.fullmatch("/".join(layout), path):
        return False
    has_columns = _has_our_columns(folder / path, table)
    if has_columns is None:
        return bool(re.fullmatch(_BY_OUR_WORKERS, path.rpartition("/")[2]))
    return has_columns


def strangers(folder: StoredPath, table: Table, within: str = "") -> Iterator[str]:
    """In a folder with no commit, what a first write that was killed cannot have left there."""
    levels = table.partitions[within.count("/") :]
    for name, size in sorted((folder / within).entries().items()):
        path = within + name
        if size is None and levels and re.fullmatch(_PARTITION[levels[0]], name):
            yield from strangers(folder, table, f"{path}/")
        elif size is None:
            yield from [path] if path != LOG else []
        elif levels or not (
            re.fullmatch(_COMPANION, name)
            or (
                re.fullmatch(_BY_ANY_WRITER, name)
                and _has_our_columns(folder / path, table) is not False
            )
        ):
            yield path


def _has_our_columns(file: StoredPath, table: Table) -> bool | None:
    """None if it has no footer, as when its writer was killed."""
    end = file.tail(8)
    if not end.endswith(b"PAR1"):
        return None
    footer = file.tail(int.from_bytes(end[:4], "little") + len(end))
    try:
        names = pq.read_schema(pa.BufferReader(footer)).names
    except OSError, ValueError, pa.ArrowException:
        return None
    return {*table.schema.names} <= {*names, *table.partitions, *table.added}
