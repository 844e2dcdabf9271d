"""Find the damaged file in a table's `_delta_log`, and say what mends the table."""

import datetime as dt
import json
import re
from collections.abc import Mapping

import pyarrow as pa

from mapwatch.warehouse.damage import decode_parquet, is_garbled
from mapwatch.warehouse.files import StoredPath

LOG = "_delta_log"
_VERSIONED = re.compile(r"\d{20}\.(json|checkpoint\.(.+\.)?(parquet|json))")
_HINT = "_last_checkpoint"
_START_OVER = "move the table's folder out of the warehouse, and run its dates again"


def read_listing(folder: StoredPath) -> dict[str, int | None]:
    """The sizes of a table's commits and checkpoints. It has none before its first commit."""
    entries = (folder / LOG).entries()
    return {name: size for name, size in entries.items() if _VERSIONED.fullmatch(name)}


def log_fault(
    folder: StoredPath, location: str, sizes: Mapping[str, int | None], *, thorough: bool = False
) -> str | None:
    """A message, if a file that the table is built from is missing or empty.

    Delta takes an empty commit for one that changed nothing, and would go on without its rows.
    `thorough` also reads the files.
    """
    if not sizes:
        return None
    log = folder / LOG

    def is_damaged(name: str) -> bool:
        decode = _decode_json if name.endswith(".json") else decode_parquet
        return not sizes.get(name) or (thorough and is_garbled(log / name, decode))

    def message(name: str, remedy: str) -> str:
        lead = f"{location}/{LOG}/{name} is damaged or missing."
        return f"{lead} Restore it from a backup, or {remedy}."

    start, broken = 0, []
    for name in sorted((name for name in sizes if ".checkpoint." in name), reverse=True):
        if not is_damaged(name):
            start = _version(name) + 1
            break
        broken.append(name)
    needed = map(_commit, range(start, _version(max(sizes)) + 1))
    commit = next(filter(is_damaged, needed), None)
    if commit is None:
        if thorough and broken:
            return message(broken[0], f"delete it and {_HINT} beside it, which loses nothing")
        return None
    if not (version := _version(commit)):
        if commit in sizes:
            return message(commit, _START_OVER)
        # Delta clears the commits before an old checkpoint, which is then the log's beginning.
        oldest = _version(min(sizes))
        was_cleared = (log / _HINT).length() is not None
        beginning = f"{oldest:020}.checkpoint.parquet" if was_cleared else commit
        return message(broken[-1] if broken else beginning, _START_OVER)
    since = (log / max(name for name in sizes if _version(name) < version)).modified()
    return message(
        commit,
        f"move {_HINT} and the files numbered {version} and above out of {LOG}, and run again "
        f"the dates that were run after {since.astimezone(dt.UTC):%Y-%m-%d %H:%M} UTC",
    )


def _version(name: str) -> int:
    return int(name[:20])


def _commit(version: int) -> str:
    return f"{version:020}.json"


def _decode_json(content: pa.NativeFile) -> None:
    for line in content.read().strip().split(b"\n"):
        json.loads(line.decode())
