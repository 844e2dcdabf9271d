"""Positions that restart on each page and positions that run on give the same ranks."""

import random
from collections import Counter

import pytest
from logbook import NOON, configure, read, summarize, write
from support import DATE, Logs, make_config, moment, overall, run_night, table

from mapwatch import steps
from mapwatch.simulate.local import LocalJob
from mapwatch.sources.day import Day


def results(search_id, offset, ranks, *, runs_on, first=1):
    """The rows of one page. Each document is named after its true rank."""
    shared = {"search_id": search_id, "timestamp": moment("12:00"), "query": "q", "offset": offset}
    return [
        shared | {"doc_id": f"d{rank}", "position": rank - (0 if runs_on else offset) + first - 1}
        for rank in ranks
    ]


def day_of(rows, chunks=1, **source):
    """As read in some number of chunks."""
    config, pieces = make_config(has_clicks=False, impressions=source), []
    for start in range(chunks):
        chunk = LocalJob(config)._as_read(table(rows[start::chunks]))
        pieces += steps.file_impressions(chunk, Day.of(DATE, "UTC"), config, 1)
    return summarize(pieces, config, DATE)


def misplaced(rows, chunks=1, **source):
    searches, counts = day_of(rows, chunks, **source)
    slots = [slot.split(":d") for _, _, shown in searches for slot in shown.split()]
    assert len(slots) == len({(row["search_id"], row["doc_id"]) for row in rows})
    assert counts["impressions.used"] == len(rows)
    return Counter((rank, true) for rank, true in slots if rank != true)


@pytest.mark.parametrize("runs_on", [False, True])
@pytest.mark.parametrize("shards", [1, 5])
def test_the_third_result_has_an_ap_of_a_third(runs_on, shards):
    rows = results("s", 0, [1, 2], runs_on=runs_on) + results("s", 2, [3, 4], runs_on=runs_on)
    logs = Logs(table(rows), table([], "search_id"))
    assert overall(run_night(logs, {"q": {"d3": 1}}, shards=shards))["map"] == pytest.approx(1 / 3)


@pytest.mark.parametrize("runs_on", [False, True])
@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("offsets", [(0, 10, 20), (0, 3), (1,), (10,)], ids=str)
def test_any_offset_in_any_order_with_rows_lost(offsets, first, runs_on):
    rng, rows = random.Random(1), []
    for number in range(250):
        for offset in offsets:
            lost = rng.randrange(10) if number % 5 == 0 else 0
            ranks = range(offset + 1 + lost, offset + 11)
            rows += results(f"s{number}", offset, ranks, runs_on=runs_on, first=first)
    assert not misplaced(rows, first_position=first)
    rng.shuffle(rows)
    assert not misplaced(rows, 7, first_position=first)


@pytest.mark.parametrize("share", [0.05, 0.5, 0.95])
@pytest.mark.parametrize("offset", [5, 10])
def test_two_front_ends_that_count_differently(share, offset):
    rows = [
        row
        for number in range(100)
        for ranks in [range(offset + 1, offset + 11)]
        for row in results(f"s{number}", offset, ranks, runs_on=number < 100 * share)
    ]
    assert not misplaced(rows, 3)


@pytest.mark.parametrize(("runs_on", "offset"), [(True, 9_998), (False, 9_998), (False, 1)])
def test_the_limit_is_on_the_rank(runs_on, offset):
    ranks = sorted({offset + 1, 9_999, 10_000, 10_001})
    searches, counts = day_of(results("s", offset, ranks, runs_on=runs_on))
    assert searches[0][2].endswith("9999:d9999 10000:d10000")
    assert counts["impressions.rejected.rank_past_limit"] == 1


@pytest.mark.parametrize("ordinals", [(1, 2), (3, 4)])
def test_ubi_events_that_carry_an_offset(spark, tmp_path, ordinals):
    events = [
        {"action_name": "impression", "query_id": "s", "user_query": "q", "timestamp": NOON}
        | {"from": offset}
        | {"event_attributes": {"object": {"object_id": doc}, "position": {"ordinal": ordinal}}}
        for doc, offset, ordinal in zip("abcd", (0, 0, 2, 2), (1, 2, *ordinals), strict=True)
    ]
    log = write(tmp_path / "ubi.json", events)
    source = {"path": log, "format": "ubi", "columns": {"offset": "from"}}
    assert read(spark, configure(tmp_path, source))[0] == [("q", "unknown", "1:a 2:b 3:c 4:d")]
