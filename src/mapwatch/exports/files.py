"""Write a file whole or not at all, and never over one that may hold somebody's work."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from mapwatch.errors import ConfigError


def refuse_existing(*paths: Path) -> None:
    for path in paths:
        if path.exists():
            raise ConfigError(f"{path} exists. Name another file, or add --force to replace it.")


@contextmanager
def new_file(path: Path, *, force: bool = False) -> Iterator[BinaryIO]:
    if not force:
        refuse_existing(path)
    if path.exists() and not path.is_file():
        raise ConfigError(f"{path} is not a plain file. Name another.")
    draft = path.with_name(f".mapwatch-{os.getpid()}-{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = draft.open("wb")
        try:
            with file:
                yield file
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise ConfigError(f"Cannot write {path}: {error.strerror}. Name another file.") from None


def write_together(
    files: Mapping[Path, Callable[[BinaryIO], None]], earlier: Iterable[Path], *, force: bool
) -> None:
    """Put `files` in the place of an `earlier` set. Nothing is touched until all are drafted."""
    with ExitStack() as drafts:
        for path, write in files.items():
            # Closed at once, as there may be thousands. It takes its name when `drafts` ends.
            with drafts.enter_context(new_file(path, force=force)) as file:
                write(file)
        stale = [path for path in earlier if path not in files]
        if not force:
            refuse_existing(*stale)
        for path in stale:
            path.unlink()
