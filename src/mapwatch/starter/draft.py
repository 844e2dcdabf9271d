"""Write the guesses as a commented configuration."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, get_args

from mapwatch.config.sources import Action
from mapwatch.errors import InputError, quoted
from mapwatch.starter.find import DATE, escaped, find_data_sets
from mapwatch.starter.guess import Guess, guess_sources

_HEAD = """\
# Written by `mapwatch init` from the first rows of your files. Confirm each guess.
# Relative paths start at this file's folder. Under `columns`, mapwatch's name is on the left.

warehouse: warehouse  # Where the Delta tables go.
"""
_TAIL = """
# name: shop-de  # In alerts and metrics. Sites that share a pager each need their own.
# k: 10  # The cut-off; null scores whole lists.
# min_grade: 1  # The lowest grade that counts as relevant.
# timezone: UTC  # Where a day starts, and the zone of times that name none.
# segments: [user_type]  # More impression columns to report by.
"""
_MOST_LISTED = 10


class Draft(NamedTuple):
    text: str
    paths: dict[str, str]  # By source.
    gaps: list[str]  # What the user must fill in before it runs.
    date: str | None  # One that the impressions have.


def draft_config(folder: Path, beside: Path) -> Draft:
    """A configuration for the files in `folder`, to be kept in the folder `beside`."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Name the one that holds your logs and qrels.")
    data_sets = find_data_sets(folder)
    guesses = [guess for data in data_sets for guess in guess_sources(data)]
    guesses.sort(key=lambda guess: len(guess.missing))
    if not (shown := [guess for guess in guesses if guess.source == "impressions"]):
        seen = quoted(data.pattern for data in data_sets[:_MOST_LISTED]) or "no data files"
        raise InputError(
            f"Found no impression log in {folder}, which has {seen}. One is a Parquet, Delta, CSV "
            "or JSON lines file with search_id, timestamp, query and doc_ids, or with "
            "'impressions' in its name."
        )
    start = Path(os.path.relpath(folder.resolve(), beside.resolve()))
    lines, paths, gaps = [], {}, []
    for source in ("impressions", "clicks", "qrels"):
        if not (found := [guess for guess in guesses if guess.source == source]):
            lines += ["", f"# {source}:  # None found.", f"#   path: {source}.csv"]
            continue
        paths[source], *others = (_path(guess, start) for guess in found)
        lines += ["", f"{source}:", f"  path: {_yaml(paths[source])}"]
        lines += [f"  # path: {_yaml(path)}  # Also fits." for path in others[:_MOST_LISTED]]
        lines += [f"  {line}" for line in _settings(found[0])]
        gaps += [f"{source}.columns.{name}" for name in found[0].missing]
    if len(paths) == 1:
        gaps.append("clicks or qrels")
    return Draft(_HEAD + "\n".join(lines) + "\n" + _TAIL, paths, gaps, _a_date(shown[0]))


def _path(guess: Guess, start: Path) -> str:
    pattern = guess.data.pattern
    if guess.source == "qrels" and "{date}" in pattern:  # Judgments are not renewed every day.
        pattern = escaped(guess.data.files[-1].as_posix())
    return Path(escaped(start.as_posix()), pattern).as_posix()


def _settings(guess: Guess) -> Iterator[str]:
    data, columns = guess.data, guess.columns
    if guess.is_ubi:
        yield "format: ubi"
    if guess.is_ubi or guess.source == "qrels":
        return
    if data.separator:
        yield f"options: {{sep: {_yaml(data.separator)}}}"
    yield "columns:"
    yield from (f"  {ours}: {_yaml(theirs)}" for ours, theirs in columns.items())
    yield from (f"  # {name}:  # Required. Name your column." for name in guess.missing)
    used = tuple(f"{name}." for name in columns.values())
    if unused := [name for name in data.columns if not f"{name}.".startswith(used)]:
        yield f"  # Not used: {', '.join(map(_yaml, unused[:30]))}"
    if "position" in columns:
        has_zero = any(str(value) in ("0", "0.0") for value in data.values(columns["position"]))
        yield f"first_position: {int(not has_zero)}  # The position of the top result."
    names = {str(name).strip().lower() for name in data.values(columns.get("action", ""))}
    if unknown := sorted(names - {*get_args(Action)}):
        yield f"actions:  # Each is one of: {', '.join(get_args(Action))}."
        yield from (f"  # {_yaml(name)}: click" for name in unknown[:_MOST_LISTED])


def _a_date(guess: Guess) -> str | None:
    in_path = [guess.data.files[-1]] if "{date}" in guess.data.pattern else []
    texts = [*in_path, *guess.data.values(guess.columns.get("timestamp", "timestamp"))[-1:]]
    return next((found[0] for text in texts if (found := DATE.search(str(text)))), None)


def _yaml(text: str) -> str:
    is_plain = re.fullmatch(r"[A-Za-z_][\w./={}*-]*", text, re.ASCII)
    is_keyword = text.lower() in ("null", "true", "false")
    return text if is_plain and not is_keyword else json.dumps(text, ensure_ascii=False)
