"""A search's `sort` and `filters`, with one spelling for each value.

A table has such a column only if one of its rows has a value. Blank is the empty text.
"""

import json
import re
import zlib
from collections.abc import Iterator
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from mapwatch.arrays import values
from mapwatch.config.sources import REFINEMENTS
from mapwatch.masks import mask_as_written
from mapwatch.sources.text import NO_VALUE, respell

RELEVANCE, NO_FILTER = "relevance", "none"
_BLANK = {*NO_VALUE, "undefined", "nil", "<na>"}
_UNFILTERED = {"false", "0", "no filter", "no filters", "no_filter", "no_filters", "unfiltered"}
_FILLER = "(?:sort|order|by|field|key|name|type|dir|direction|desc|descending|most)*"
# Of a sort's letters and digits. What follows a comma only breaks ties.
_BY_RELEVANCE = re.compile(
    rf"{_FILLER}(?:r[ei]l[eè]van(?:ce|cy|t|z|za|cia|tie|s)|pertinence|bestmatch(?:es)?|score"
    rf"|default){{1,2}}{_FILLER}(?:,(?!asc).*)?"
)
_LONGEST = 100


def normalize(name: str, text: str) -> str:
    """The value of the column `name`, in lower case and masked. JSON becomes `key=value` terms."""
    value: object = text.strip()
    try:
        if text.lstrip().startswith(("[", "{", '"')):
            value = json.loads(text, parse_int=str, parse_float=str)
        spelled = _sort(value) if name == "sort" else _filters(value)
    except ValueError, RecursionError:
        spelled = text.strip().casefold()
    masked = mask_as_written(spelled).encode(errors="replace")
    if len(spelled := masked.decode()) > _LONGEST:
        return f"{spelled[:_LONGEST]}...{zlib.crc32(masked):08x}"
    return spelled


def _sort(value: object) -> str:
    keys = ("&".join(_terms(key)) for key in (value if isinstance(value, list) else [value]))
    text = ",".join(filter(None, keys))
    return RELEVANCE if _BY_RELEVANCE.fullmatch(re.sub(r"[^\w,]|_", "", text)) else text


def _filters(value: object) -> str:
    terms = {part.strip() for term in _terms(value) for part in re.split("[&;|]", term)}
    return "&".join(sorted(t for t in terms - _BLANK - _UNFILTERED if not t.endswith("=")))


def _terms(value: object, keys: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for key in sorted(value):
            yield from _terms(value[key], f"{keys}{key.casefold()}=")
    elif isinstance(value, list):
        for item in value:
            yield from _terms(item, keys)
    elif (text := str(value).strip().casefold()) not in _BLANK:
        yield keys + text


def refinement_columns(table: pa.Table) -> list[str]:
    return [name for name in REFINEMENTS if name in table.column_names]


def clean_refinements(rows: pa.Table) -> dict[str, pa.Array]:
    """The columns that have a value in some row."""
    cleaned = {
        name: respell(rows[name], partial(normalize, name)) for name in refinement_columns(rows)
    }
    return {name: c for name, c in cleaned.items() if values(pc.binary_length(c)).any()}
