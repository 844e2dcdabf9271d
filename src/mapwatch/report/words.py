"""Figures, dates and places as the report writes them."""

import datetime as dt

from mapwatch.changes.cells import Cell
from mapwatch.errors import printable
from mapwatch.warehouse.local import Row

MISSING = "\N{EN DASH}"
_LONGEST = 160


def number(value: float | None, digits: int = 3) -> str:
    return MISSING if value is None else f"{value:,.{digits}f}"


def count(value: int | None) -> str:
    return number(value, 0)


def share(value: float | None, digits: int = 0) -> str:
    return MISSING if value is None else f"{value:.{digits}%}"


def percent(value: float | None, digits: int = 1) -> str:
    """A change, with its sign."""
    if value is None:
        return MISSING
    text = f"{value:+.{digits}%}".replace("-", "\N{MINUS SIGN}")
    return text if round(100 * value, digits) else text[1:]


def index_interval(row: Row) -> str:
    return f"{number(row['map_index_low'], 1)} to {number(row['map_index_high'], 1)}"


def day_of(date: dt.date) -> str:
    return f"{date.day} {date:%b}"


def place_of(cell: Cell) -> str:
    """Such as "for head queries on mobile"."""
    phrases = {"frequency": "for {1} queries", "device": "on {1}"}
    limits = cell.limits.items()
    places = (phrases.get(name, "where {0} is {1}").format(name, text(v)) for name, v in limits)
    return " ".join(places) or "overall"


def text(value: str) -> str:
    """A user's text, shortened, with invisible characters spelled out."""
    cut = value if len(value) <= _LONGEST else value[:_LONGEST] + "\N{HORIZONTAL ELLIPSIS}"
    return printable(cut)
