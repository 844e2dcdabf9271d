import os
import random
import shutil
import signal
import threading
import time

import pytest
from small_site import BIN, contents, on, read

import mapwatch
from mapwatch.warehouse.delta import Warehouse

NIGHT = (BIN / "mapwatch", "run", "--conf", "mapwatch.yaml", "--date", str(on(1)))


def assert_whole_days(warehouse, clean):
    """The first day is untouched, and each table has all of the second day or none of it."""
    finished = clean.second / "warehouse"
    assert contents(warehouse, on(0)) == contents(finished, on(0))
    found, whole = contents(warehouse, on(1)), contents(finished, on(1))
    assert all(found[name] in ([], whole[name]) for name in whole)
    assert found == whole or not found["map_daily"]
    assert found["map_daily"] or not read(warehouse, "runs", on(1))


def test_a_stop_between_any_two_commits_shows_whole_days_and_a_rerun_heals_it(
    spark, clean, site, tmp_path, monkeypatch
):
    states, turn, save = [], threading.Lock(), Warehouse._save

    def save_and_copy(self, table, *what):
        with turn:
            save(self, table, *what)
            states.append(shutil.copytree(site, tmp_path / f"after-{len(states)}-{table.name}"))

    with monkeypatch.context() as patch:
        patch.setattr(Warehouse, "_save", save_and_copy)
        mapwatch.run(spark, site / "mapwatch.yaml", on(1))
    assert len(states) >= 11
    for state in states[:-1]:
        assert_whole_days(state / "warehouse", clean)
        mapwatch.run(spark, state / "mapwatch.yaml", on(1))
        assert contents(state / "warehouse") == clean.tables, state.name


def test_a_driver_killed_at_random_moments_leaves_whole_days_and_no_lock(spark, clean, site, start):
    chance = random.Random(0)
    for stage, seconds in (("reading", 5), ("publishing", 0.3), ("publishing", 1)):
        driver = start(*NIGHT, cwd=site)
        while stage not in driver.log.read_text():
            assert driver.poll() is None, driver.log.read_text()
            time.sleep(0.1)
        time.sleep(chance.uniform(0, seconds))
        os.killpg(driver.pid, signal.SIGKILL)
        driver.wait()
        assert_whole_days(site / "warehouse", clean)
    mapwatch.run(spark, site / "mapwatch.yaml", on(1))
    assert contents(site / "warehouse") == clean.tables


def test_a_backfill_heals_a_first_write_that_never_committed_and_equals_single_nights(
    spark, clean, site
):
    for log in site.glob("warehouse/*/_delta_log"):
        shutil.rmtree(log)
    (site / "warehouse/evidence/_delta_log").mkdir()
    mapwatch.run(spark, site / "mapwatch.yaml", on(0), on(1), resume=True)
    assert contents(site / "warehouse") == clean.tables


def test_a_disk_that_refuses_writes_gives_a_clear_error_and_keeps_earlier_days(spark, clean, site):
    (site / f"warehouse/labels/date={on(1)}").write_text("in the way")
    with pytest.raises(
        mapwatch.MapwatchError, match=r"Cannot write .*labels.*File exists.*free space"
    ):
        mapwatch.run(spark, site / "mapwatch.yaml", on(1))
    assert contents(site / "warehouse", on(0)) == contents(clean.first / "warehouse")
    assert read(site / "warehouse", "map_daily", on(1)) == []
    assert [row["status"] for row in read(site / "warehouse", "runs", on(1))] == ["failed"]
