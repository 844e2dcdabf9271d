"""How queries, ids and categories are spelled, in logs and qrels alike."""

import unicodedata
from collections.abc import Callable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from mapwatch.arrays import Bools, Column, Ints, distinct, values
from mapwatch.masks import mask, mask_as_written

MAX_ID_LENGTH = 2_000  # In characters, which leaves room for a URL.
UNKNOWN = "unknown"
ALL = "all"
# How exports write a missing number or time, in lower case.
NO_VALUE = ("", "null", "none", "nan", "na", "n/a", "#n/a", "\\n", "-")
# What a decoder leaves in place of bytes that are not in the expected encoding.
UNDECODABLE = "\ufffd"


def normalize_query(text: str) -> str:
    """NFKC, case folding, trimming, collapsing white space, and masking what is private."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    # Folding can undo a composition, so without the second NFKC this would not be idempotent.
    return mask(" ".join(unicodedata.normalize("NFKC", folded).split()))


def normalize_device(text: str) -> str:
    name = normalize_category(text).lower()
    return "device:all" if name == ALL else name  # Plain "all" is the row for every device.


def normalize_category(text: str) -> str:
    return mask_as_written(unicodedata.normalize("NFC", text).strip()) or UNKNOWN


def respell(column: Column, rule: Callable[[str], str]) -> pa.Array:
    """Apply a rule once for each distinct text."""
    codes, texts = decoded(column)
    return pa.array([rule(text) for text in texts], pa.string()).take(codes)


def decoded(column: Column) -> tuple[Ints, Iterator[str]]:
    """Codes, and the distinct texts that they stand for. Null counts as empty."""
    codes, texts = distinct(pc.fill_null(column, ""))
    raw = texts.cast(pa.binary()).to_pylist()  # Parquet may hold bytes that are not UTF-8.
    return codes, (text.decode(errors="replace") for text in raw)


def clean_ids(column: Column) -> Column:
    """Ids stay as written, less padding. Null becomes empty."""
    return pc.ascii_trim_whitespace(pc.fill_null(column, ""))


def is_too_long(ids: Column) -> Bools:
    is_long: Bools = values(pc.binary_length(ids), null=0) > MAX_ID_LENGTH
    if is_long.any():  # Only then is it worth counting characters.
        is_long = values(pc.utf8_length(clean_ids(ids))) > MAX_ID_LENGTH
    return is_long


def segment_column(name: str) -> str:
    """The column that carries a segment, named so that it cannot clash with one of ours."""
    return name if name == "device" else f"segment:{name}"


def category_columns(table: pa.Table) -> list[str]:
    """The device and every segment that a table carries."""
    return ["device", *(name for name in table.column_names if name.startswith("segment:"))]
