"""A warehouse belongs to one configuration. Each run records which, without a path or a secret."""

import datetime as dt
import posixpath
from collections.abc import Collection, Mapping, Sequence
from pathlib import PurePath
from typing import Any

from mapwatch.config import Config
from mapwatch.config.sources import Source
from mapwatch.digest import digest
from mapwatch.errors import ConfigError
from mapwatch.spark.errors import shown

Settings = Mapping[str, Any]
# Those that decide a date's MAP.
_DECISIVE = (
    *("impressions", "clicks", "qrels", "segments", "timezone"),
    *("k", "min_grade", "denominator", "click_model", "window_days"),
)


def origin_of(config: Config) -> dict[str, Any]:
    def marks(*places: str | None) -> list[str]:
        """By their full paths, and as seen from the warehouse: either may have been moved."""
        full = [shown(place) for place in places if place]
        root = shown(config.warehouse)
        near = [posixpath.relpath(place, root) if "/" in place else place for place in full]
        return [digest(repr(each).encode()) for each in (full, near)] if full else []

    def place(source: Source | None) -> str | None:
        return (source.path or source.table) if source else None

    return {
        "file": marks(config.file.path if config.file else None),
        "file_name": [digest(PurePath(config.file.path).name.encode())] if config.file else [],
        "text": config.file and digest(config.file.content),
        "impressions": marks(place(config.impressions)),
        "labels": marks(place(config.clicks), place(config.qrels)),
    }


def require_owner(
    now: Settings, before: Settings, dates: Sequence[dt.date], published: Collection[dt.date]
) -> None:
    """`before` is what the latest run to publish recorded. Its file may be edited freely."""
    if not (theirs := before.get("origin")):
        return
    ours = now["origin"]

    def differs(mark: str) -> bool:
        return bool(ours[mark] and theirs[mark]) and not {*ours[mark]} & {*theirs[mark]}

    was_edited = bool({*ours["file"]} & {*theirs["file"]}) and ours["text"] != theirs["text"]
    changed = [key for key in _DECISIVE if now[key] != before[key]]
    changed += ["clicks or qrels"] if differs("labels") else []
    if now["name"] and before["name"] and now["name"] != before["name"]:
        what = f"is named {before['name']!r}"
    elif differs("impressions") and not was_edited:
        what = "reads its impressions from somewhere else"
    # Each deployment may put the one file in a new folder, so there only a replaced date counts.
    elif changed and (differs("file_name") or (differs("file") and {*dates} & {*published})):
        what = f"is in another file and differs in {', '.join(changed)}"
    else:
        return
    raise ConfigError(
        f"The warehouse was written by a configuration that {what}, and the two would overwrite "
        "each other. Give each its own 'warehouse'. If this one replaces the other, run it once "
        "with --take-over."
    )
