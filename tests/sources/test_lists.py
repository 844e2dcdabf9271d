import random

import numpy as np
import pyarrow as pa
from logbook import MONDAY, configure, page, read, write

from mapwatch.quality.facts import under
from mapwatch.sources.lists import code_lists, number_lists, pack_ids, rank_lists

IDS = ["a", " b\t", "", None, "ÿ", "a|b", "\0", "\x1f", "日本"]


def test_packed_lists_give_back_their_trimmed_ids_at_their_ranks():
    chance = random.Random(0)
    lists = [chance.choices(IDS, k=chance.randrange(4)) for _ in range(500)]
    offsets = [chance.choice([0, 10]) for _ in lists]
    ranks = rank_lists(np.array([len(ids) for ids in lists]), np.array(offsets))
    rows = pa.table({"doc_ids": pack_ids(pa.array(lists)), "ranks": ranks})
    owner, doc, docs, rank = code_lists(rows[3:])
    assert list(zip(owner, docs.take(doc).to_pylist(), rank, strict=True)) == [
        (row, text.strip(" \t"), offset + place)
        for row, (ids, offset) in enumerate(zip(lists[3:], offsets[3:], strict=True))
        for place, text in enumerate(ids, 1)
        if text
    ]


def test_lists_are_numbered_as_they_sort():
    lists = [[256], [1, 2], [], [1], [256], [2]]
    owner = np.repeat(np.arange(len(lists)), [len(items) for items in lists])
    numbers = number_lists(owner, len(lists), np.array([n for items in lists for n in items]))
    assert numbers.tolist() == [4, 2, 0, 1, 4, 3]


def test_an_id_may_hold_any_text_but_one_that_is_not_text_cannot_shift_the_ranks(spark, tmp_path):
    pages = pa.Table.from_pylist([page("s1", "q", []), page("s2", "q", []), page("s3", "r", [])])
    lists = [["ÿ".encode(), None, b"a\x1fb"], [b"x\xffy", b"z"], []]
    lists = pa.array(lists).view(pa.list_(pa.string()))
    write(tmp_path / f"{MONDAY}.parquet", pages.set_column(3, "doc_ids", lists))
    searches, counts = read(spark, configure(tmp_path, "{date}.parquet"))
    assert searches == [("q", "unknown", "1:ÿ 3:a\x1fb"), ("r", "unknown", "")]
    assert under(counts, "impressions.rejected.") == {"bad_result_list": 1}
