"""What runs and qrels have in common: rows of a topic, a document and a number."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa

from mapwatch.arrays import Column, Floats, Ints, run_starts, whole
from mapwatch.errors import InputError, quoted
from mapwatch.offline.vectors import to_arrow, to_numpy
from mapwatch.sources.allowance import Allowance, too_long
from mapwatch.sources.text import MAX_ID_LENGTH

# Sorting and hashing a few topics at a time stays in the cache, and is several times faster.
BATCH_ROWS = 1 << 14
# A file that unpacks to hundreds of times its size repeats itself within fewer rows than these.
SAMPLE = slice(0, 1 << 12)
MAX_ROWS = 50_000_000
MAX_BYTES = 2_000 << 20


def new_allowance() -> Allowance:
    return Allowance(MAX_BYTES, MAX_ROWS, "Keep fewer topics, or fewer documents for each.")


@dataclass(frozen=True)
class Layout:
    """The fields of a TREC line, of which `value` holds the number, and its names in a table."""

    kind: str
    fields: Sequence[str]
    value: str
    value_columns: Sequence[str]


RUN = Layout("run", ("topic", "Q0", "document", "rank", "score", "tag"), "score", ("score",))
QRELS = Layout(
    "qrels", ("topic", "0", "document", "grade"), "grade", ("grade", "relevance", "label")
)


@dataclass(frozen=True)
class Origin:
    """A file or table, and what its rows are called."""

    name: str
    unit: str

    def error(self, number: int | np.integer, problem: str) -> InputError:
        return InputError(f"{self.name}, {self.unit} {number}: {problem}")


@dataclass(frozen=True)
class Rows:
    """Rows as they were read. `number` is the line or row that each came from, from 1."""

    origin: Origin
    topic: pa.DictionaryArray
    doc_id: pa.ChunkedArray
    value: Floats
    number: Ints
    tag: str | None = None

    def grouped(self) -> Rows:
        """With each topic's rows side by side, as most files have them already."""
        topic = to_numpy(self.topic.indices)
        if (topic[1:] >= topic[:-1]).all():
            return self
        order = np.argsort(topic, kind="stable")
        topics, doc_id = self.topic.take(to_arrow(order)), self.doc_id.take(to_arrow(order))
        return Rows(self.origin, topics, doc_id, self.value[order], self.number[order], self.tag)

    def documents(self, batch: slice) -> pa.LargeStringArray:
        """The documents of some rows, provided that no topic has one twice."""
        doc_id = whole(self.doc_id[batch])
        topic = to_numpy(self.topic.indices)[batch].astype(np.int64)
        pair = topic * len(topic) + to_numpy(doc_id.dictionary_encode().indices)
        ordered = np.sort(pair)
        repeated = ordered[~run_starts(ordered)]
        if len(repeated):
            first, again = batch.start + np.flatnonzero(pair == repeated[0])[:2]
            raise self.origin.error(
                self.number[again],
                f"topic {quoted([self.topic[again].as_py()])} already has the document "
                f"{quoted([self.doc_id[again].as_py()])}, at {self.origin.unit} "
                f"{self.number[first]}. Keep one of them.",
            )
        return doc_id


def batches(topic: Ints) -> list[slice]:
    """Grouped rows, cut between topics."""
    starts = sorted(set(np.searchsorted(topic, topic[::BATCH_ROWS]).tolist()))
    return [slice(start, end) for start, end in pairwise([*starts, len(topic)])]


def within_limit(ids: Column, name: str, origin: Origin, number: Ints) -> Column:
    if (is_long := too_long(ids)).any():
        row = int(is_long.argmax())
        raise origin.error(
            number[row],
            f"the {name} {quoted([ids[row].as_py()])} is longer than {MAX_ID_LENGTH:,} characters. "
            "Give it a shorter id.",
        )
    return ids


def parse_numbers(
    column: pa.Array,
    name: str,
    origin: Origin,
    number: Ints,
    remedy: str = "Write it plainly, such as 2 or 0.75.",
) -> Floats:
    """The column as doubles, or an error that names its first value that is not one."""
    parsed = _doubles(column)
    if parsed is not None:
        return parsed
    # Arrow does not say which value it refused, so close in on it by halves.
    low, high = 0, len(column)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if _doubles(column[low:middle]) is None else (middle, high)
    raise origin.error(
        number[low], f"the {name} {quoted([column[low].as_py()])} is not a number. {remedy}"
    )


def _doubles(column: pa.Array) -> Floats | None:
    try:
        doubles = to_numpy(column.cast(pa.float64(), safe=False))
    except pa.ArrowInvalid:
        return None
    return None if np.isnan(doubles).any() else doubles
