"""Failures that the user can act on. Each message names the cause and the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches

from mapwatch.masks import mask_as_written


class MapwatchError(Exception):
    """Base of every error that mapwatch raises on purpose."""

    exit_code = 1


class SetupError(MapwatchError):
    """Java, Spark or Delta is missing or will not start."""


class BusyError(MapwatchError):
    """Another process is writing to the warehouse."""


class ConfigError(MapwatchError):
    """The call or the configuration is wrong."""

    exit_code = 2


class InputError(MapwatchError):
    """A source is missing, lacks a column or cannot be read."""

    exit_code = 2


class QualityError(MapwatchError):
    """The quality gate stopped at least one date."""

    exit_code = 3


def public_cause(fault: Exception) -> str:
    """What may be stored and sent. Only our own messages are: others may quote data or a secret."""
    if isinstance(fault, MapwatchError):
        return str(fault)
    return f"An unforeseen {type(fault).__name__}. The job's own output has the details."


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or all of them when none is near."""
    choices = sorted(known)
    if nearest := get_close_matches(word.casefold(), choices, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"Choose from: {', '.join(choices)}."


def printable(text: str) -> str:
    """The text with control characters spelled out, which a terminal would otherwise obey."""
    return "".join(mark if mark.isprintable() else repr(mark)[1:-1] for mark in text)


def quoted(values: Iterable[object], width: int = 60) -> str:
    """Users' values for a message: masked, shortened, quoted, with control characters escaped."""
    texts = (mask_as_written(str(value)) for value in values)
    return ", ".join(repr(text if len(text) <= width else text[:width] + "...") for text in texts)
