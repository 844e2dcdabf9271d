"""A list of ids as one value, which is how it travels from the log until equal lists have met.

Spark and Arrow both pay for each item of a list, and most lists repeat. A packed list is its ids
as logged, with a byte between them that UTF-8 never holds. Beside it, `ranks` has a rank for each.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mapwatch.arrays import Bools, Column, Ints, distinct, encode, group, items, nest, values, whole
from mapwatch.sources.text import MAX_ID_LENGTH, clean_ids, is_too_long

SEPARATOR = b"\xff"


def pack_ids(lists: Column) -> pa.Array:
    """Each list of ids as one value. A null id keeps its place, and a null list stays null."""
    lists = whole(lists)
    ids = pc.fill_null(lists.values.cast(pa.string()), "").cast(pa.binary())
    packed = pc.binary_join(pa.ListArray.from_arrays(lists.offsets, ids), SEPARATOR)
    return pc.if_else(lists.is_null(), None, packed) if lists.null_count else packed


def pack_lists(owner: Ints, size: int, docs: pa.Array, ranks: Ints) -> dict[str, pa.Array]:
    lists = nest(owner, size, {"doc_ids": docs, "ranks": ranks})
    return {"doc_ids": pack_ids(lists["doc_ids"]), "ranks": lists["ranks"]}


def rank_lists(lengths: Ints, offsets: Ints) -> pa.Array:
    """The ranks of lists without gaps, each of which begins below `offsets` results."""
    bounds = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
    before = np.repeat(bounds[:-1] - offsets, lengths)
    ranks = np.arange(1, len(before) + 1, dtype=np.int32) - before
    return pa.ListArray.from_arrays(bounds, ranks.astype(np.int16))


def is_garbled(packed: Column, lengths: Ints | int) -> Bools:
    """Which lists have an id that is not text, and holds the separator."""
    separators = values(pc.count_substring(packed.cast(pa.binary()), SEPARATOR), null=0)
    garbled: Bools = separators > np.maximum(lengths, 1) - 1
    return garbled


def has_long_id(packed: Column) -> Bools:
    has_long = np.zeros(len(packed), bool)
    long = np.flatnonzero(values(pc.binary_length(packed), null=0) > MAX_ID_LENGTH)
    owner, ids = items(pc.split_pattern(packed.take(long), SEPARATOR))
    has_long[long[owner[is_too_long(ids.view(pa.string()))]]] = True
    return has_long


def unpack_lists(rows: pa.Table, wanted: Ints) -> tuple[Ints, pa.Array, Ints]:
    """The shown results of the wanted rows: each one's place in `wanted`, its id and its rank."""
    lists = rows.select(["doc_ids", "ranks"]).take(wanted)
    owner, ranks = items(lists["ranks"])
    filled = lists["doc_ids"].filter(pc.greater(pc.list_value_length(lists["ranks"]), 0))
    docs = clean_ids(whole(pc.split_pattern(filled, SEPARATOR)).flatten().view(pa.string()))
    if (is_shown := values(pc.not_equal(docs, ""))).all():
        return owner, docs, values(ranks)
    return owner[is_shown], docs.filter(is_shown), values(ranks)[is_shown]


def unpack_distinct(rows: pa.Table, *keys: Ints) -> tuple[Ints, Ints, pa.Array, Ints]:
    """Each row's kind of list and keys, and then `unpack_lists` of one row of each kind."""
    lists = distinct(rows["doc_ids"])[0], distinct(_as_bytes(rows["ranks"]))[0]
    kind, examples = group(*keys, *lists)
    return kind, *unpack_lists(rows, examples)


def code_lists(rows: pa.Table) -> tuple[Ints, Ints, pa.Array, Ints]:
    """The shown results of all rows: owner, code, the sorted ids behind the codes, and rank."""
    kind, owner, shown, ranks = unpack_distinct(rows)
    doc, docs = encode(shown)
    lists = pa.table(nest(owner, int(kind.max()) + 1, {"doc": doc, "rank": ranks})).take(kind)
    owner, codes = items(lists["doc"])
    return owner, values(codes), docs, values(whole(lists["rank"]).flatten())


def number_lists(owner: Ints, size: int, slots: Ints) -> Ints:
    """The same number for equal lists of numbers, and in the order in which the lists sort."""
    return encode(_as_bytes(nest(owner, size, {"slots": slots.byteswap()})["slots"]))[0]


def _as_bytes(lists: Column) -> pa.Array:
    """Lists of numbers, each read as one string."""
    lists = whole(lists)
    numbers = values(lists.values)
    bounds = values(lists.offsets).astype(np.int64) * numbers.itemsize
    buffers = [None, pa.py_buffer(bounds), pa.py_buffer(numbers)]
    return pa.Array.from_buffers(pa.large_binary(), len(lists), buffers)
