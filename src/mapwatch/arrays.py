"""Vector idioms shared by the mathematics: text as integer codes, groups and ragged lists."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Bools = NDArray[np.bool_]
type Column = pa.Array | pa.ChunkedArray


def whole(column: Column) -> pa.Array:
    """The column as one contiguous array."""
    if isinstance(column, pa.Array):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def values(column: Column, null: object = None) -> NDArray[Any]:
    """The column in NumPy, with `null` in place of missing values. Treat it as read-only."""
    filled = column if null is None else pc.fill_null(column, null)
    array: NDArray[Any] = whole(filled).to_numpy(zero_copy_only=False)
    return array


def distinct(column: Column) -> tuple[Ints, pa.Array]:
    """Codes and the values that they stand for, in no particular order."""
    array = whole(column)
    if not pa.types.is_dictionary(array.type):
        array = array.dictionary_encode()
    return values(array.indices), array.dictionary


def encode(column: Column) -> tuple[Ints, pa.Array]:
    """Codes that sort as the values do, so that no result depends on the order of the rows."""
    codes, names = distinct(column)
    order = values(pc.sort_indices(names))
    place = np.empty(len(names), np.int32)
    place[order] = np.arange(len(names), dtype=np.int32)
    return place[codes], names.take(order)


def decode(codes: Ints, names: pa.Array) -> pa.DictionaryArray:
    """A text column from its codes, without copying the text."""
    return pa.DictionaryArray.from_arrays(codes.astype(np.int32, copy=False), names, safe=False)


def lookup(column: Column, names: pa.Array) -> Ints:
    """The place of each value among the distinct `names`, or -1."""
    codes, found = distinct(column)
    if len(names) <= len(found):
        place: Ints = values(pc.index_in(found, value_set=names), null=-1)[codes]
        return place
    # Building the hash table costs more than asking it, so it is built of the shorter side.
    places = np.full(len(found) + 1, -1, np.int32)
    places[values(pc.index_in(names, value_set=found), null=-1)] = np.arange(len(names))
    return places[codes]


def run_starts(*keys: NDArray[Any]) -> Bools:
    """True where a row differs from the row before it in any key."""
    starts = np.zeros(len(keys[0]), bool)
    starts[:1] = True
    for key in keys:
        starts[1:] |= key[1:] != key[:-1]
    return starts


def group(*keys: Ints | Bools) -> tuple[Ints, Ints]:
    """Number the distinct combinations of non-negative keys, in sorted order.

    Returns each row's group and each group's first row.
    """
    size = len(keys[0])
    room = 2**63 >> size.bit_length()
    combined, span = np.zeros(size, np.int64), 1
    for key in keys:
        if key.max(initial=0) >= 2**31:
            key = np.unique(key, return_inverse=True)[1]
        width = int(key.max(initial=0)) + 1
        if span * width > room and span > size:
            combined, firsts = _number(combined, span <= room)
            span = len(firsts)
        combined *= width
        combined += key
        span *= width
    if span > size:
        return _number(combined, span <= room)
    # Few enough combinations for a table of them all, which needs no sort.
    firsts = np.full(span, size)
    firsts[combined[::-1]] = np.arange(size)[::-1]
    return (np.cumsum(firsts < size) - 1)[combined], firsts[firsts < size]


def _number(key: NDArray[np.int64], has_room: bool) -> tuple[NDArray[np.int64], Ints]:
    row_bits = len(key).bit_length()
    if has_room:
        # Sorting keys that carry their row number is several times faster than an argsort.
        tagged = key << row_bits
        tagged |= np.arange(len(key))
        tagged.sort()
        order, ordered = tagged & ((1 << row_bits) - 1), tagged >> row_bits
    else:
        order = np.argsort(key, kind="stable")
        ordered = key[order]
    starts = run_starts(ordered)
    groups = np.empty(len(key), np.int64)
    groups[order] = np.cumsum(starts) - 1
    return groups, order[starts]


def first_of_each(owner: Ints, *preference: Ints | Bools) -> Ints:
    """For each distinct owner, in order, the row that sorts first by the preference keys."""
    _, ordered = group(owner, *preference)
    return ordered[run_starts(owner[ordered])]


def place_in_group(groups: Ints) -> Ints:
    """For each row, how many earlier rows belong to its group."""
    order, rows = np.argsort(groups, kind="stable"), np.arange(len(groups))
    places = np.empty(len(groups), np.int64)
    places[order] = rows - np.maximum.accumulate(rows * run_starts(groups[order]))
    return places


def reduce_by(
    pick: np.ufunc, groups: Ints, numbers: NDArray[Any], size: int, empty: int
) -> NDArray[Any]:
    """Fold each of `size` groups with a ufunc such as `np.maximum`, starting from `empty`."""
    result = np.full(size, empty, numbers.dtype)
    pick.at(result, groups, numbers)
    return result


def find(sorted_keys: Ints, wanted: Ints) -> Ints:
    """The place of each wanted key among distinct sorted keys, or -1."""
    if not len(sorted_keys):
        return np.full(len(wanted), -1)
    places = np.searchsorted(sorted_keys, wanted).clip(max=len(sorted_keys) - 1)
    return np.where(sorted_keys[places] == wanted, places, -1)


def total(groups: Ints, weights: Ints | Floats | Bools, size: int) -> Floats:
    """The sum of the weights in each of `size` groups."""
    return np.bincount(groups, weights, size).astype(np.float64, copy=False)


def ratio(top: Ints | Floats, bottom: Ints | Floats, otherwise: float = 0.0) -> Floats:
    """`top / bottom`, and `otherwise` where the bottom is zero."""
    result: Floats = np.divide(top, bottom, out=np.full(top.shape, otherwise), where=bottom != 0)
    return result


def count_before(flags: Bools, owner: Ints) -> Ints:
    """For each item, how many earlier items of its list are flagged. Lists are contiguous."""
    before = np.cumsum(flags, dtype=np.int32) - flags
    counts: Ints = before - np.maximum.accumulate(before * run_starts(owner))
    return counts


def items(lists: Column) -> tuple[Ints, pa.Array]:
    """Flatten a list column: the row that owns each item, and the items."""
    array = whole(lists)
    lengths = values(array.value_lengths(), null=0)
    return np.repeat(np.arange(len(array), dtype=np.int32), lengths), array.flatten()


def offsets(owner: Ints, size: int) -> Ints:
    """Where each of `size` contiguous lists starts, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(np.bincount(owner, minlength=size))]).astype(np.int32)


def nest(owner: Ints, size: int, columns: Mapping[str, Any]) -> dict[str, pa.ListArray]:
    """The inverse of `items`, for several parallel columns."""
    bounds = offsets(owner, size)
    return {name: pa.ListArray.from_arrays(bounds, column) for name, column in columns.items()}


def nullable(array: Floats) -> pa.Array:
    """The array in Arrow, with NaN as null."""
    return pa.array(array, mask=np.isnan(array))
