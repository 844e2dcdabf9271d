"""Neither a segment nor a device's new name may hide a drop."""

import random

import pytest
from nights import change
from support import GRADES, QUERIES, rows, search, two_days

from mapwatch import ConfigError


def day(*groups):
    """Each group is a list, how often each query shows it, and its columns."""
    return [
        search(query, docs, times=times, **columns)
        for docs, times, columns in groups
        for query in QUERIES
    ]


@pytest.mark.parametrize(
    ("old", "new", "verdict", "size"), [("a b", "b a", "worse", -0.5), ("b a", "a b", "better", 1)]
)
def test_a_new_version_is_compared_with_the_old(old, new, verdict, size):
    days = (day((docs, 2, {"version": name})) for docs, name in ((old, "v1"), (new, "v2")))
    night = two_days(*days, GRADES, segments=["version"])
    assert (change(night)["verdict"], change(night)["change"]) == (verdict, size)
    if verdict == "worse":
        assert "version 'v2' went from 0% to 100%" in night.results.alert.message


def test_a_worse_version_that_ramps_up_is_a_regression():
    days = (day(("a b", 8 - n, {"version": "v1"}), ("b a", n, {"version": "v2"})) for n in (2, 6))
    alert = two_days(*days, GRADES, segments=["version"]).results.alert
    assert alert.change == pytest.approx(0.625 / 0.875 - 1, abs=1e-5)


def test_segments_of_many_values_change_no_other_cell():
    chance = random.Random(0)

    def scattered(broken):
        return [
            search(
                query,
                "b a" if n < broken else "a b",
                device=device,
                city=f"c{chance.randrange(300)}",
                shop=f"s{chance.randrange(300)}",
            )
            for n, query in enumerate(QUERIES)
            for device in ("mobile", "desktop") * 5
        ]

    days = scattered(0), scattered(20)
    plain, split = (two_days(*days, GRADES, segments=names) for names in ([], ["city", "shop"]))
    assert rows(split, "changes", segment="all") == rows(plain, "changes", segment="all")
    assert (change(split)["searches"], change(split)["change"]) == (400, -0.25)


def test_only_a_segment_can_be_adjusted_for():
    with pytest.raises(ConfigError, match="'user_type' must be one of 'segments'"):
        two_days([], [], GRADES, alerts={"adjust_for": ["user_type"]})


@pytest.mark.parametrize(("docs", "size"), [("b a", -0.5), ("a b", 0)])
def test_a_renamed_device_is_compared_with_its_old_name(docs, size):
    # The desktop is served worse throughout, and must not be taken for the old name.
    before = day(("a b", 3, {"device": "ios"}), ("x b a", 2, {"device": "desktop"}))
    after = day((docs, 3, {"device": "iphone"}), ("x b a", 2, {"device": "desktop"}))
    night = two_days(before, after, GRADES)
    assert change(night, device="iphone")["change"] == size
    assert change(night)["searches"] == 5 * len(QUERIES)
    alert = night.results.alert
    assert (alert and alert.segment) == ("device=iphone" if size else None)


def test_a_broken_app_under_a_new_name_is_seen_while_the_old_one_lives_on():
    before = day(("a b", 8, {"device": "ios"}))
    after = day(("a b", 4, {"device": "ios"}), ("b a", 4, {"device": "iphone"}))
    alert = two_days(before, after, GRADES).results.alert
    assert (alert.segment, alert.change) == ("device=iphone", -0.5)


@pytest.mark.parametrize(("docs", "verdict"), [("a b", "same"), ("b a", "worse")])
def test_several_devices_renamed_at_once_are_compared_as_one(docs, verdict):
    before = day(("a b", 3, {"device": "m"}), ("b a", 3, {"device": "d"}))
    after = day((docs, 3, {"device": "phone"}), ("b a", 3, {"device": "web"}))
    assert change(two_days(before, after, GRADES))["verdict"] == verdict
