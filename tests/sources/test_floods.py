"""One search id with a flood of clicks is one fault, and not the log's."""

import datetime as dt
import random

import pytest
from logbook import summarize
from support import DATE, click, logs, make_job, moment, overall, run_night, search

from mapwatch import steps
from mapwatch.quality.facts import under
from mapwatch.sources.day import Day

ORDINARY = [search("q", "a* b", times=60), search("q", "a b", times=59)]
ORDINARY += [search("q", "a b", search_id="s")]
FLOODS = {
    "one click": lambda n: click("s", "a"),
    "many clicks": lambda n: click("s", "ab"[n % 2], at=moment("12:00") + dt.timedelta(seconds=n)),
    "no such search": lambda n: click("gone", f"d{n}"),
    "not shown": lambda n: click("s", f"d{n}"),
    "no document": lambda n: click("s", ""),
    "unknown action": lambda n: click("s", "a", action="poke"),
}


@pytest.mark.parametrize(("kind", "size"), [*((kind, 2000) for kind in FLOODS), ("not shown", 300)])
def test_a_flood_warns_and_does_not_block(kind, size):
    night = run_night([*ORDINARY, *map(FLOODS[kind], range(size))], {"q": {"a": 1}}, shards=2)
    clicked = 61 if "click" in kind else 60
    assert overall(night)["click_rate"] == pytest.approx(clicked / 120)
    assert night.counts["clicks.read"] == 60 + size
    (warning,) = night.gate.warnings
    assert "over 100 each" in warning


@pytest.mark.parametrize("fault", [("gone {}", "a"), ("s {}", "")], ids=["orphans", "no document"])
def test_a_flood_hides_no_fault_of_the_log(fault):
    faulty = [click(fault[0].format(number), fault[1]) for number in range(40)]
    (message,) = run_night([*ORDINARY, *faulty, *[click("s", "a")] * 5000]).failures
    assert message.startswith("40.0% of click")


def test_clicks_that_lost_their_search_id_are_no_flood():
    lost = [click("undefined", "a")] * 2000
    assert "no_such_search 2,000" in run_night([*ORDINARY, *lost]).failures[0]
    all_alike = [search("q", "a", times=200), *[click("0", "a")] * 150]
    assert "no_such_search 150" in run_night(all_alike).failures[0]


@pytest.mark.parametrize("kind", ["many clicks", "no such search"])
def test_a_flood_is_cut_where_it_is_read_and_alike_in_any_chunks(kind):
    job, day = make_job(), Day.of(DATE, "UTC")
    pages, clicks = map(job._as_read, logs([*ORDINARY, *map(FLOODS[kind], range(9000))]))
    clicks = clicks.take(random.Random(1).sample(range(len(clicks)), len(clicks)))
    days = []
    for size in (3020, 9060):
        pieces = list(steps.file_impressions(pages, day, job.config, 1))
        for start in range(0, len(clicks), size):
            filed = list(steps.file_clicks(clicks[start : start + size], day, job.config.clicks, 1))
            assert sum(piece.rows for piece in filed if piece.part == "events") <= 1060
            pieces += filed
        days.append(summarize(pieces, job.config, DATE))
    assert days[0] == days[1]
    assert under(days[0][1], "clicks.rejected.")["clicks_past_limit"] == 8000
