"""One writer for a warehouse at a time. No lock outlives its process for long, however it dies."""

import fcntl
import os
import re
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from py4j.protocol import Py4JError

from mapwatch.errors import BusyError
from mapwatch.spark.storage import Place

BEAT_SECONDS = 5.0
_MISSED_BEATS = 9
_LEASE = re.compile(r"[0-9a-f]{32}-\d+")
_BUSY = "Another mapwatch process is writing to this warehouse. Run again when it has finished."

# Raises if the lock has been lost. It is called before every commit.
Check = Callable[[], None]


def locked(root: Place) -> AbstractContextManager[Check]:
    return _local_lock(Path(folder)) if (folder := root.local) else lease(root / "_lock")


@contextmanager
def _local_lock(folder: Path) -> Iterator[Check]:
    """The operating system's lock on the folder itself."""
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    handle = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            is_new = False
            raise BusyError(_BUSY) from None
        yield lambda: None
    finally:
        if is_new:
            with suppress(OSError):  # It stays if anything was written.
                folder.rmdir()
        os.close(handle)


@contextmanager
def lease(folder: Place) -> Iterator[Check]:
    """For object stores, which have no locks but do list what has just been written.

    A process puts down a file and then looks for others. The holder keeps replacing its file with
    one of a new name, so a rival can tell the living from the dead without comparing clocks.
    """
    me, guard, stop = uuid.uuid4().hex, threading.Lock(), threading.Event()
    beats = 0

    def check() -> None:
        with guard:
            if not (folder / f"{me}-{beats}").exists():
                raise BusyError("This process stalled, and another has taken over the warehouse.")

    def keep_beating() -> None:
        nonlocal beats
        while not stop.wait(BEAT_SECONDS):
            with guard, suppress(Py4JError):  # A beat may fail; `check` finds out if it mattered.
                if (last := folder / f"{me}-{beats}").exists():
                    (folder / f"{me}-{beats + 1}").touch()
                    beats += 1
                    last.delete()

    def rivals() -> set[str]:
        return {name for name in folder.names() if _LEASE.fullmatch(name) and me not in name}

    (folder / f"{me}-0").touch()
    heart = threading.Thread(target=keep_beating, daemon=True)
    try:
        seen = now = rivals()
        deadline = time.monotonic() + _MISSED_BEATS * BEAT_SECONDS
        while now and time.monotonic() < deadline:
            time.sleep(BEAT_SECONDS / 5)
            if (now := rivals()) - seen:
                raise BusyError(_BUSY)
        for name in now:
            (folder / name).delete()
        # Of two that waited together, each may have removed the other: then both stop.
        if rivals() or not (folder / f"{me}-0").exists():
            raise BusyError(_BUSY)
        heart.start()
        yield check
    finally:
        stop.set()
        with guard, suppress(Py4JError):
            (folder / f"{me}-{beats}").delete()
