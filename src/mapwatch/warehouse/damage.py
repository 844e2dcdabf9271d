"""Tell a damaged data file from one that is only out of reach, and set the damaged ones aside."""

import datetime as dt
import errno
import re
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from mapwatch.shards import Piece
from mapwatch.warehouse.files import DataFile, StoredPath

SET_ASIDE = "_damaged"
_EVIDENCE = "evidence"
_UNPARTITIONED = ("alerts", "runs")
_FILES_AT_ONCE = 2


class Damage(NamedTuple):
    """A file that has left its table. What remained of it is at `<warehouse>/_damaged/<file>`."""

    table: str
    file: str  # From the warehouse's folder.
    dates: tuple[dt.date, ...]  # In `alerts` and `runs`, every day from its first to its last.


def wrong_sized(folder: StoredPath, files: Sequence[DataFile]) -> list[DataFile]:
    """Those that are missing, or not of the size that was committed."""
    # A clone's files lie in the table that it was made from.
    ours = [file for file in files if not re.match(r"/|\w+:/", file.path)]
    with suppress(OSError):
        sizes = folder.lengths([file.path for file in ours])
        return [file for file in ours if sizes.get(file.path, file.size) != file.size]
    return []


def garbled(folder: StoredPath, table: str, files: Sequence[DataFile]) -> list[DataFile]:
    with ThreadPoolExecutor(_FILES_AT_ONCE) as pool:
        faults = pool.map(lambda file: is_garbled(folder / file.path, _decoder(table)), files)
        return [file for file, is_faulty in zip(files, faults, strict=True) if is_faulty]


def is_garbled(file: StoredPath, decode: Callable[[pa.NativeFile], None]) -> bool:
    """Its bytes arrived, and make no sense. If they do not arrive, nothing is known of it."""
    try:
        with file.fetched() as content:
            return _fails(decode, content)
    except OSError as error:
        return error.errno == errno.EBADMSG  # The store's own checksum failed.


def _fails(decode: Callable[[pa.NativeFile], None], content: pa.NativeFile) -> bool:
    try:
        decode(content)
    except MemoryError, pa.ArrowNotImplementedError:
        return False
    except (OSError, ValueError, KeyError, TypeError, pa.ArrowException) as error:
        # Parquet's complaints are OSErrors too, but only the system's have a number.
        return not getattr(error, "errno", None) and "encrypted" not in str(error).lower()
    return False


def decode_parquet(
    content: pa.NativeFile, check: Callable[[pa.RecordBatch], None] | None = None
) -> None:
    file, rows = pq.ParquetFile(content, page_checksum_verification=True), 0
    for batch in file.iter_batches(1 if check else 2**16, use_threads=False):
        batch.validate(full=True)
        rows += len(batch)
        if check:
            check(batch)
    if rows != file.metadata.num_rows:
        raise ValueError("rows are missing")


def _decoder(table: str) -> Callable[[pa.NativeFile], None]:
    def unpack(batch: pa.RecordBatch) -> None:
        for fields in batch.select(Piece._fields[1:]).to_pylist():
            Piece("", **fields).table.validate(full=True)

    return lambda content: decode_parquet(content, unpack if table == _EVIDENCE else None)


def lost_with(table: str, damaged: Sequence[DataFile], files: Iterable[DataFile]) -> list[DataFile]:
    """The damaged files, and then the rest of their days' evidence: half a day would mislead."""
    days = {file.first for file in damaged} if table == _EVIDENCE else set()
    return list(dict.fromkeys([*damaged, *(file for file in files if file.first in days)]))


def keep_aside(root: StoredPath, table: str, files: Iterable[DataFile]) -> None:
    """Move them out of the table's folder, and so out of the reach of any vacuum."""
    for file in files:
        if (source := root / table / file.path).length() is not None:
            source.move_to(root / SET_ASIDE / table / file.path)


def culprit(
    folder: StoredPath, table: str, files: Sequence[DataFile], failure: str | None
) -> DataFile | None:
    """The damaged file behind a failure, given its text, or None if any file may be at fault."""
    named = set(re.findall(r"[\w.-]+\.parquet", failure or ""))
    suspects = [file for file in files if file.path.rpartition("/")[2] in named]
    # deltalake names the file when it cannot open it, but not when a page in it is garbled.
    if not suspects and (failure is None or re.search("Parquet (argument )?error", failure)):
        suspects = sorted(files, key=lambda file: file.last or dt.date.max, reverse=True)
    for file in suspects:
        if wrong_sized(folder, [file]) or garbled(folder, table, [file]):
            return file
    return None


def advice(location: str, table: str, file: DataFile) -> str:
    """`location` is the table's folder, as it may be shown."""
    remedy = f"run {file.first} again"
    if table in _UNPARTITIONED:
        remedy = "run `mapwatch maintain`, which sets it aside"
    return f"{location}/{file.path} is damaged or missing. Restore it from a backup, or {remedy}."
