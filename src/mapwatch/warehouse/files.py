"""The files under the tables, for the work that Delta has no call for.

`ArrowPath` reaches them without a JVM, and `spark.storage.Place` through Hadoop.
"""

import datetime as dt
import posixpath
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol, Self
from urllib.parse import unquote

import pyarrow as pa
from deltalake import DeltaTable
from pyarrow.fs import FileSelector, FileSystem, FileType, LocalFileSystem


class StoredPath(Protocol):
    """A file or a folder. A fault in reaching it is an `OSError`."""

    def __truediv__(self, name: str) -> Self: ...

    def entries(self) -> dict[str, int | None]:
        """The size of each thing in this folder, which for a folder is None. Empty if absent."""

    def length(self) -> int | None:
        """None if the store answers that no file is here."""

    def lengths(self, paths: Collection[str]) -> dict[str, int | None]:
        """`length` for many paths under this folder, in the store's cheapest way."""

    def modified(self) -> dt.datetime: ...

    def tail(self, count: int) -> bytes: ...

    def fetched(self) -> AbstractContextManager[pa.NativeFile]:
        """The whole file, which can then be read with no more use of the network."""

    def move_to(self, target: Self) -> None: ...

    def delete(self) -> None: ...


@dataclass(frozen=True)
class ArrowPath:
    """Implements `StoredPath`."""

    path: str
    system: FileSystem = field(default_factory=LocalFileSystem)

    def __truediv__(self, name: str) -> Self:
        return replace(self, path=posixpath.join(self.path, name))

    def entries(self) -> dict[str, int | None]:
        found = self.system.get_file_info(FileSelector(self.path, allow_not_found=True))
        return {entry.base_name: entry.size if entry.is_file else None for entry in found}

    def length(self) -> int | None:
        entry = self.system.get_file_info(self.path)
        return int(entry.size) if entry.type == FileType.File else None

    def lengths(self, paths: Collection[str]) -> dict[str, int | None]:
        found = {}
        for path in paths:
            with suppress(OSError):  # One closed folder says nothing of the others.
                found[path] = (self / path).length()
        return found

    def modified(self) -> dt.datetime:
        time: dt.datetime = self.system.get_file_info(self.path).mtime
        return time

    def tail(self, count: int) -> bytes:
        with self.system.open_input_file(self.path) as file:
            file.seek(max(file.size() - count, 0))
            return bytes(file.read())

    @contextmanager
    def fetched(self) -> Iterator[pa.NativeFile]:
        with self.system.open_input_file(self.path) as file:
            is_local = isinstance(self.system, LocalFileSystem)
            yield file if is_local else pa.BufferReader(file.read())

    def move_to(self, target: Self) -> None:
        self.system.create_dir(posixpath.dirname(target.path))
        self.system.move(self.path, target.path)

    def delete(self) -> None:
        self.system.delete_file(self.path)


class DataFile(NamedTuple):
    """What a table's log says of one of its files. The path starts at the table's folder."""

    path: str
    size: int
    first: dt.date | None
    last: dt.date | None

    @property
    def dates(self) -> tuple[dt.date, ...]:
        if not (self.first and self.last):
            return ()
        days = range(self.first.toordinal(), self.last.toordinal() + 1)
        return tuple(map(dt.date.fromordinal, days))


def data_files(table: DeltaTable) -> list[DataFile]:
    actions = pa.table(table.get_add_actions(flatten=True))
    wanted = {"path", "size_bytes", "partition.date", "min.date", "max.date"}
    return [
        DataFile(
            unquote(action["path"]),
            action["size_bytes"],
            action.get("partition.date") or action.get("min.date"),
            action.get("partition.date") or action.get("max.date"),
        )
        for action in actions.select(sorted(wanted & {*actions.column_names})).to_pylist()
    ]
