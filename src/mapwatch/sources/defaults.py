"""Find the day's default `sort` and `filters`, and set apart the searches that have another.

A list in order of price, or of one brand, says little about the ranker. Each shard of search ids
counts its values and sends the counts to all shards of queries, which so make the same choice.
A search with a blank value always has the default.
"""

from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mapwatch.arrays import distinct, group, values
from mapwatch.errors import quoted
from mapwatch.sources.habits import group_by_id
from mapwatch.sources.refinements import NO_FILTER, RELEVANCE, normalize, refinement_columns

PLAIN = {"sort": RELEVANCE, "filters": NO_FILTER}
# A value needs the first share of the day to be the default. Search ids fall into shards at random,
# so it then has far more than the second in each, under which values are counted without a name.
_LEAST_OF_DAY, _LEAST_OF_SHARD = 1 / 100, 1 / 5000
# The searches that a rival needs, as a share of the commonest value's, to be preferred to it.
# The day before's default needs less, so that the choice does not swing from night to night.
_RELEVANCE_NEEDS, _BLANK_NEEDS, _USUAL_NEEDS = 1 / 20, 1 / 5, 1 / 3


def count_values(joined: pa.Table) -> pa.Table | None:
    """One shard's `searches` that are not blank, by `column`, `value`, `user` and `session`."""
    if not (names := refinement_columns(joined)):
        return None
    (owner, ids), parts = group_by_id(joined), []
    for name in names:
        code, texts = distinct(joined[name])
        is_named = np.bincount(code) >= _LEAST_OF_SHARD * len(joined)
        is_named |= values(pc.equal(texts, RELEVANCE))
        rows = np.flatnonzero(values(pc.not_equal(texts, ""))[code])
        cell, firsts = group(owner[rows], ((code + 1) * is_named[code])[rows])
        first = rows[firsts]
        columns = {
            "column": pa.repeat(name, len(first)),
            "value": texts.take(pa.array(code[first], mask=~is_named[code[first]])),
            **{kind: numbers[owner[first]] for kind, numbers in ids.items()},
        }
        parts.append(pa.table({**columns, "searches": np.bincount(cell)}))
    return pa.concat_tables(parts)


def choose_defaults(
    counted: pa.Table, searches: int, configured: Mapping[str, str], usual: Mapping[str, str]
) -> dict[str, str]:
    """The default of each column that has a value. `counted` is of every shard's `searches`."""
    sums = counted.group_by(["column", "value"], use_threads=False).aggregate([("searches", "sum")])
    chosen = {}
    for name, plain in PLAIN.items():
        rows = sums.filter(pc.field("column") == name).to_pylist()
        if not (counts := {row["value"]: row["searches_sum"] for row in rows}):
            continue
        if name in configured:
            chosen[name] = normalize(name, configured[name]) or plain
        else:
            chosen[name] = _choose(counts, searches, plain, usual.get(name))
    return chosen


def _choose(counts: Mapping[str | None, int], searches: int, plain: str, usual: str | None) -> str:
    """`counts` has the values that are not blank, with the rare ones under None."""
    named, blank = counts.get(plain, 0), searches - sum(counts.values())
    rivals = {
        value: count
        for value, count in counts.items()
        if value and value != plain and count >= _LEAST_OF_DAY * searches
    }
    most = max(rivals.values(), default=0)
    # In a sale, more people may sort by price than stay with a default that is called "featured".
    if usual in rivals and rivals[usual] >= max(_USUAL_NEEDS * most, named + blank):
        return usual
    bar = most * (_USUAL_NEEDS if usual == plain else 1)
    if named >= _RELEVANCE_NEEDS * bar or named + blank >= _BLANK_NEEDS * bar:
        return plain
    return min(value for value, count in rivals.items() if count == most)


def set_apart(
    joined: pa.Table, chosen: Mapping[str, str]
) -> tuple[pa.Table, pa.Table, Counter[str]]:
    """The default searches, the others, and their counts. A search may differ in both columns."""
    is_other, counts = np.zeros(len(joined), bool), Counter[str]()
    for name in chosen.keys() & refinement_columns(joined):
        differs = ~values(pc.is_in(joined[name], pa.array([None, "", chosen[name]])))
        counts[f"left_out.by_{name}"] = int(differs.sum())
        is_other |= differs
    counts["left_out.searches"] = int(is_other.sum())
    return joined.filter(~is_other), joined.filter(is_other), counts


def as_counts(chosen: Mapping[str, str]) -> Counter[str]:
    """The defaults in the form in which `runs.counts` and a day's profile keep them."""
    return Counter(f"default_{name}.{value}" for name, value in chosen.items())


def from_counts(counts: Mapping[str, int]) -> dict[str, str]:
    return {
        name: key.partition(".")[2]
        for name in PLAIN
        for key in counts
        if key.startswith(f"default_{name}.")
    }


def describe(chosen: Mapping[str, str]) -> str:
    return " and ".join(f"{name} {quoted([value])}" for name, value in chosen.items())


def account(counts: Mapping[str, int]) -> Iterator[str]:
    """Lines that say which searches a day left out. There are none if no search had a value."""
    if chosen := from_counts(counts):
        left_out = counts.get("left_out.searches", 0)
        every = left_out + counts.get("searches", 0)
        yield f"searches left out as sorted or filtered: {left_out:,} of {every:,}"
    for name, value in chosen.items():
        others = counts.get(f"left_out.by_{name}", 0)
        yield f"  {name}: the default is {quoted([value])} or blank, and {others:,} have another"
