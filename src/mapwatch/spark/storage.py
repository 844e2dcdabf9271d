"""Files wherever Spark can reach them, through Hadoop's file systems."""

import copy
import datetime as dt
import errno
import re
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Self
from urllib.parse import unquote

import pyarrow as pa
from py4j.protocol import Py4JJavaError
from pyspark.sql import SparkSession

from mapwatch.errors import SetupError
from mapwatch.spark.errors import cause_of

_ERRNOS = {"FileNotFoundException": errno.ENOENT, "ChecksumException": errno.EBADMSG}
_FEW_FILES = 10


@contextmanager
def _as_os_error() -> Iterator[None]:
    try:
        yield
    except Py4JJavaError as error:
        kind = error.java_exception.getClass().getSimpleName()
        raise OSError(_ERRNOS.get(kind, errno.EIO), cause_of(error)) from error


class Place:
    """A path, or a pattern of them. Implements the warehouse's `StoredPath`."""

    def __init__(self, spark: SparkSession, path: str) -> None:
        if not hasattr(spark, "_sc"):
            raise SetupError("mapwatch needs a classic Spark session; Spark Connect is not enough.")
        session: Any = spark
        self._name, self._hadoop = path.rstrip("/"), session._jvm.org.apache.hadoop
        self._new_path = self._hadoop.fs.Path
        self._path = self._new_path(path)
        self._system = self._path.getFileSystem(
            session._jsparkSession.sessionState().newHadoopConf()
        )

    def __truediv__(self, name: str) -> Self:
        child = copy.copy(self)
        child._name = f"{self._name}/{name}".rstrip("/")
        child._path = self._new_path(child._name)
        return child

    @property
    def local(self) -> str | None:
        """The path on this machine, if that is where it is."""
        uri = self._system.makeQualified(self._path).toUri()
        return unquote(uri.getRawPath()) if uri.getScheme() == "file" else None

    @property
    def address(self) -> str:
        """With the scheme and the host, as Hadoop gives paths back."""
        return str(self._system.makeQualified(self._path).toString())

    def size(self) -> int:
        """The bytes in everything that the pattern matches."""
        matches = self._system.globStatus(self._path) or ()
        return sum(
            self._system.getContentSummary(m.getPath()).getLength()
            if m.isDirectory()
            else m.getLen()
            for m in matches
        )

    def names(self) -> list[str]:
        """What is in this folder."""
        if not self.exists():
            return []
        return [status.getPath().getName() for status in self._system.listStatus(self._path)]

    def entries(self) -> dict[str, int | None]:
        with suppress(FileNotFoundError), _as_os_error():
            found = self._system.listStatus(self._path)
            return {s.getPath().getName(): s.getLen() if s.isFile() else None for s in found}
        return {}

    def length(self) -> int | None:
        with suppress(FileNotFoundError), _as_os_error():
            status = self._system.getFileStatus(self._path)
            return int(status.getLen()) if status.isFile() else None
        return None

    @_as_os_error()
    def lengths(self, paths: Collection[str]) -> dict[str, int | None]:
        """An object store lists a thousand files in one request, whatever folders they are in."""
        listed = {}
        if len(paths) > _FEW_FILES:
            found = self._hadoop.util.functional.RemoteIterators.toList(
                self._system.listFiles(self._path, True)
            )
            # As one text, which spares five calls to the JVM for each file.
            status = rf"path={re.escape(self.address)}/([^;]+); isDirectory=false; length=(\d+)"
            listed = {path: int(size) for path, size in re.findall(status, found.toString())}
        return {path: listed[path] if path in listed else (self / path).length() for path in paths}

    @_as_os_error()
    def modified(self) -> dt.datetime:
        milliseconds = self._system.getFileStatus(self._path).getModificationTime()
        return dt.datetime.fromtimestamp(milliseconds / 1000, dt.UTC)

    @_as_os_error()
    def tail(self, count: int) -> bytes:
        size, stream = (
            self._system.getFileStatus(self._path).getLen(),
            self._system.open(self._path),
        )
        try:
            stream.seek(max(size - count, 0))
            return bytes(stream.readAllBytes())
        finally:
            stream.close()

    @contextmanager
    def fetched(self) -> Iterator[pa.NativeFile]:
        """By way of the driver's disk, since Py4J is slow to carry bytes."""
        with tempfile.TemporaryDirectory() as folder:
            with _as_os_error():
                target = self._new_path(f"file://{folder}/copy")
                self._system.copyToLocalFile(False, self._path, target, True)
            with pa.OSFile(f"{folder}/copy") as file:
                yield file

    @_as_os_error()
    def move_to(self, target: Self) -> None:
        system = self._system
        system.mkdirs(target._path.getParent())
        with suppress(Py4JJavaError):  # SeaweedFS refuses to rename what was uploaded in parts.
            if system.rename(self._path, target._path):
                return
        self._hadoop.fs.FileUtil.copy(
            system, self._path, system, target._path, True, system.getConf()
        )

    def exists(self) -> bool:
        return bool(self._system.exists(self._path))

    def touch(self) -> None:
        self._system.create(self._path).close()

    def delete(self) -> None:
        self._system.delete(self._path, False)
