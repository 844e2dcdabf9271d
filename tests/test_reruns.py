"""On real Spark: what is published survives any later run, and every night is accounted for."""

import datetime as dt
import json
import shutil
import sys

import pytest
from deltalake import DeltaTable, write_deltalake
from logbook import click, page, published, write
from servers import http_server
from small_site import on
from stores import HARMS, snapshot

import mapwatch
from mapwatch.announce import Announcer
from mapwatch.warehouse.delta import Warehouse

QUERIES = [f"q{n}" for n in range(40)]
SETTINGS = {
    "warehouse": "warehouse",
    "impressions": {"path": "i/{date}"},
    "qrels": {"path": "qrels.csv"},
    "window_days": 2,
    "late_days": 2,
}


class Site:
    """Forty graded queries, searched once in each of a day's two files."""

    def __init__(self, spark, folder, web):
        self.spark, self.folder, self.web = spark, folder, web

    def configure(self, file="mapwatch.yaml", **settings):
        alerts = {"destinations": [f"json://{self.web.address}"], "prometheus_file": "m.prom"}
        alerts["lookback_days"] = 1
        write(self.folder / file, json.dumps(SETTINGS | {"alerts": alerts} | settings))

    def log(self, day, docs="ab", parts="xy", date=None):
        date = date or on(day)
        for part in parts:
            rows = [page(f"{part}{q}", q, list(docs), f"{date}T00:00:00Z") for q in QUERIES]
            write(self.folder / f"i/{date}/{part}.parquet", rows)

    def run(self, first, last=None, file="mapwatch.yaml", **flags):
        return mapwatch.run(self.spark, self.folder / file, on(first), last and on(last), **flags)

    def whole(self, day):
        where = {"label_source": "merged", "frequency": "all", "device": "all"}
        return next(iter(published(self.folder, "map_daily", date=on(day), **where)), None)

    def statuses(self, day):
        runs = sorted(published(self.folder, "runs", date=on(day)), key=lambda r: r["finished_at"])
        return [run["status"] for run in runs]

    def heard(self):
        titles = [message["title"].partition(": ")[2] for message in self.web.messages]
        self.web.requests.clear()
        return titles

    def metric(self, name):
        lines = (self.folder / "m.prom").read_text().splitlines()
        return next(float(x.split()[-1]) for x in lines if x.startswith(f"mapwatch_{name}"))


@pytest.fixture(scope="module")
def two_good_days(spark, tmp_path_factory):
    with http_server() as web:
        site = Site(spark, tmp_path_factory.mktemp("reruns"), web)
        grades = "".join(f"{query},a,1\n{query},b,0\n" for query in QUERIES)
        write(site.folder / "qrels.csv", f"query,doc_id,grade\n{grades}")
        site.configure()
        site.log(0), site.log(1)
        site.run(0, 1)
        yield site


@pytest.fixture
def site(two_good_days, tmp_path):
    shutil.copytree(two_good_days.folder, tmp_path, dirs_exist_ok=True)
    two_good_days.heard()
    return Site(two_good_days.spark, tmp_path, two_good_days.web)


def test_absent_logs_are_recorded_and_told_and_taken_in_when_they_come(site):
    for _ in range(2):
        with pytest.raises(mapwatch.InputError, match="no data at"):
            site.run(2)
    assert site.statuses(2) == ["failed", "failed"]
    assert "no data at" in site.web.messages[0]["message"]
    assert site.heard() == [f"The run of {on(2)} failed"]
    assert (site.metric("last_run_success"), site.metric("map{")) == (0, 1)

    site.log(2), site.log(3)
    site.run(3)
    assert site.heard() == [f"The search data of {on(2)} is published"]
    assert (site.whole(3)["baseline_date"], site.metric("last_run_success")) == (on(2), 1)


def test_missed_nights_are_recorded_and_told_once(site):
    site.log(4)
    site.run(4)
    assert [site.statuses(day) for day in (2, 3, 4)] == [["missed"], ["missed"], ["published"]]
    assert site.heard() == [f"No run is recorded for {on(2)} to {on(3)}"]
    site.log(2)
    site.run(2)
    assert site.heard() == []
    mapwatch.accept(site.spark, site.folder / "mapwatch.yaml", "the logs are gone", date=on(3))
    assert site.heard() == [f"The gap of {on(3)} was accepted"]


def test_a_killed_run_is_recorded_and_told_by_the_next(site, monkeypatch):
    site.configure(late_days=0)
    site.log(2), site.log(3)

    def die(*arguments):
        raise SystemExit

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Warehouse, "replace_bulk", die)
        site.run(2)
    site.run(3)
    assert (site.statuses(2), site.heard()) == (["failed"], [f"The run of {on(2)} failed"])


def test_a_failure_that_cannot_be_stored_is_still_told(site):
    site.configure(warehouse="qrels.csv/warehouse")
    with pytest.raises(mapwatch.MapwatchError, match="Cannot write"):
        site.run(1)
    assert (site.heard(), site.metric("last_run_success")) == ([f"The run of {on(1)} failed"], 0)


def test_a_click_folder_missing_in_mid_range_is_counted(site):
    site.configure(clicks={"path": "c/{date}"})
    for day in (2, 3, 4):
        site.log(day)
    for day in (2, 4):
        write(site.folder / f"c/{on(day)}/a.csv", [click("xq0", "a", f"{on(day)}T00:01:00Z")])
    attempts = site.run(2, 4)
    assert [each.counts.get("clicks.folder_missing", 0) for each in attempts] == [0, 1, 0]
    assert [site.statuses(day) for day in (2, 3, 4)] == [["published"]] * 3


def test_a_date_that_is_not_over_is_not_published(site):
    today = dt.datetime.now(dt.UTC).date() + dt.timedelta(days=1)  # Safe from midnight.
    site.log(None, date=today)
    site.configure(warehouse="new")
    with pytest.raises(mapwatch.Blocked, match="is not over yet"):
        mapwatch.run(site.spark, site.folder / "mapwatch.yaml", today)
    assert not (site.folder / "new/map_daily").exists()


def test_expired_files_never_shrink_a_published_day(site):
    before = site.whole(1)
    (site.folder / f"i/{on(1)}/y.parquet").unlink()
    site.log(2)
    site.run(2)
    with pytest.raises(mapwatch.Blocked, match=r"left as it is published[\s\S]* 80 .* now hold 40"):
        site.run(1)
    assert (site.whole(1), site.statuses(1)) == (before, ["published", "blocked"])
    assert site.heard() == []
    site.run(1, force=True)
    assert site.whole(1)["total_searches"] == 40


def test_late_events_for_one_day_do_not_shrink_the_next(site):
    before = site.whole(1)
    site.log(0, parts="z")
    (site.folder / f"i/{on(1)}/y.parquet").unlink()
    site.log(2)
    (attempt,) = site.run(2)
    assert (site.whole(0)["total_searches"], site.whole(1)) == (120, before)
    assert any(f"{on(1)} was not run again" in warning for warning in attempt.warnings)


def test_logs_that_were_written_anew_may_hold_less(site):
    (site.folder / f"i/{on(1)}/y.parquet").unlink()
    site.log(1, parts="x")
    site.run(1)
    assert site.whole(1)["total_searches"] == 40


def test_a_rerun_after_old_detail_is_dropped_keeps_the_verdict_and_the_alert(site):
    site.configure(late_days=0)
    for day in range(2, 7):
        site.log(day, "ba" if day == 2 else "ab")
    site.run(2, 6)
    mapwatch.maintain(site.spark, site.folder / "mapwatch.yaml", keep_days=4)
    before = site.whole(2), published(site.folder, "alerts")
    with pytest.raises(mapwatch.Blocked, match=f"rest on {on(1)}, whose detail is no longer kept"):
        site.run(2)
    assert (site.whole(2), published(site.folder, "alerts")) == before
    assert before[0]["verdict"] == "worse"
    assert site.run(2, 6, resume=True) == []


def test_another_configuration_does_not_overwrite_the_warehouse(site):
    before = site.whole(1), site.statuses(1)
    shutil.copytree(site.folder / "i", site.folder / "other")
    site.configure("other.yaml", impressions={"path": "other/{date}"})
    with pytest.raises(mapwatch.ConfigError, match="--take-over"):
        site.run(1, file="other.yaml")
    for command, argument in ((mapwatch.accept, "mine"), (mapwatch.maintain, 30)):
        with pytest.raises(mapwatch.ConfigError, match="--take-over"):
            command(site.spark, site.folder / "other.yaml", argument)
    assert (site.whole(1), site.statuses(1)) == before
    site.run(1, file="other.yaml", take_over=True)
    with pytest.raises(mapwatch.ConfigError, match="somewhere else"):
        site.run(1)


def test_resuming_tries_a_blocked_date_again(site):
    site.log(3)
    rows = [page(q, q, ["a", "b"], "yesterday") | {"time": f"{on(2)}T01:00Z"} for q in QUERIES]
    write(site.folder / f"i/{on(2)}/x.parquet", rows)
    with pytest.raises(mapwatch.Blocked):
        site.run(0, 3, resume=True)
    with pytest.raises(mapwatch.Blocked) as still:
        site.run(0, 3, resume=True)
    assert [attempt.date for attempt in still.value.attempts] == [on(2)]
    site.log(2)
    assert [attempt.date for attempt in site.run(0, 3, resume=True)] == [on(2), on(3)]


def test_a_rerun_of_the_day_before_that_finds_a_regression_pages(site):
    site.log(2)
    site.run(2)
    site.log(1, "ba")
    site.run(1)
    assert site.heard() == [f"MAP fell 50.0% overall ({on(1)})"]


def test_truncated_files_cost_no_night(site):
    before = site.whole(0)
    for pattern in (f"evidence/date={on(1)}/part=panel/*.parquet", "runs/*.parquet"):
        (file,) = site.folder.glob(f"warehouse/{pattern}")
        file.write_bytes(file.read_bytes()[:50])
    site.configure(window_days=1)
    site.log(2, "ba")
    site.run(2)
    assert sorted(site.heard()) == [
        "Files of the warehouse were damaged",
        f"MAP fell 50.0% overall ({on(2)})",
    ]
    assert site.whole(2)["baseline_date"] == on(1)  # Its logs are still there, so it was rebuilt.
    assert site.whole(0)["map"] == before["map"]


def test_a_garbled_file_is_found_when_the_night_fails_on_it(site):
    (file,) = site.folder.glob(f"warehouse/evidence/date={on(1)}/part=queries/*.parquet")
    file.write_bytes(bytes(file.stat().st_size))
    site.configure(late_days=0)
    site.log(2)
    site.run(2)
    assert f"with rows of {on(1)}" in site.web.messages[0]["message"]
    assert site.heard() == ["Files of the warehouse were damaged"]
    site.run(1)
    assert site.heard() == [f"The warehouse can be read ({on(2)})"]


def harm_files(site, *folders, how="truncated"):
    for folder in folders:
        for file in site.folder.glob(f"warehouse/{folder}/*.parquet"):
            HARMS[how](file)


@pytest.mark.parametrize("how", ["truncated", "garbled"])
def test_a_refused_configuration_leaves_damaged_files_where_they_are(site, how):
    runs = site.folder / "warehouse/runs"
    rows = DeltaTable(runs).to_pyarrow_dataset().to_table()
    harm_files(site, "runs", f"map_daily/date={on(1)}", how=how)
    write_deltalake(runs, rows, mode="append")  # A sound file still names the owner.
    before = snapshot(site.folder / "warehouse")
    site.configure("other.yaml", impressions={"path": "other/{date}"})
    site.configure(alerts={"destinations": ["nonsense"]})
    for file, words in (("other.yaml", "--take-over"), ("mapwatch.yaml", "not an Apprise address")):
        with pytest.raises(mapwatch.ConfigError, match=words):
            site.run(2, file=file)
        with pytest.raises(mapwatch.ConfigError, match=words):
            mapwatch.maintain(site.spark, site.folder / file, keep_days=30)
    assert snapshot(site.folder / "warehouse") == before


def test_damage_is_told_though_the_run_that_found_it_is_killed(site):
    def die(date, stage):
        if stage == "reading":
            raise SystemExit

    harm_files(site, "runs", how="garbled")
    with pytest.raises(SystemExit):
        site.run(1, progress=die)
    assert site.heard() == ["Files of the warehouse were damaged"]
    assert published(site.folder, "runs") == []


def test_more_damage_on_the_same_date_is_told_too(site):
    for table in ("labels", "query_ap", "alerts"):
        harm_files(site, table if table == "alerts" else f"{table}/date={on(0)}")
        mapwatch.maintain(site.spark, site.folder / "mapwatch.yaml")
        assert f"- {table}/" in site.web.messages[-1]["message"]
        assert site.heard() == ["Files of the warehouse were damaged"]


def test_a_damage_alert_that_could_not_be_sent_outlasts_the_end_of_the_damage(site, monkeypatch):
    harm_files(site, f"labels/date={on(0)}")
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Announcer, "send", lambda self: sys.exit())
        mapwatch.maintain(site.spark, site.folder / "mapwatch.yaml")
    assert site.run(1, resume=True) == []
    assert site.heard() == ["Files of the warehouse were damaged"]


def test_the_last_success_in_the_metrics_is_that_in_runs(site):
    def recorded():
        runs = published(site.folder, "runs", status="published")
        return pytest.approx(max(run["finished_at"] for run in runs).timestamp(), abs=1e-5)

    assert site.run(1, resume=True) == []
    assert site.metric("last_success") == recorded()
    site.run(0)
    assert site.metric("last_success") == recorded()
    assert (
        site.metric("latest_date_timestamp") == dt.datetime(2024, 3, 5, tzinfo=dt.UTC).timestamp()
    )
