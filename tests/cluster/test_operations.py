"""Nights on real Spark as a scheduler runs them: alerts, late events, upkeep and faults."""

import shutil
from types import SimpleNamespace

import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable
from servers import http_server
from small_site import BROKEN, WORLD, lay_out, on, read

import mapwatch
from mapwatch.simulate.local import LocalJob
from mapwatch.simulate.traffic import Scenario, simulate
from mapwatch.warehouse.delta import Warehouse


@pytest.fixture(scope="module")
def story(spark, tmp_path_factory):
    """A good day, then a bad one while the webhook is down and half of its clicks are late."""
    folder, heard = tmp_path_factory.mktemp("operations"), {}
    with http_server() as web:
        alerts = {"destinations": [f"json://{web.address}/s3cret"], "prometheus_file": "m.prom"}
        conf = lay_out(folder, Scenario(), BROKEN, BROKEN, alerts=alerts)
        file = folder / f"logs/clicks/date={on(1)}/part-1-0.parquet"
        clicks = pq.read_table(file)
        is_late = pc.ends_with(clicks["search_id"], "7")
        pq.write_table(clicks.filter(pc.invert(is_late)), file)

        mapwatch.run(spark, conf, on(0))
        web.refusals = 3
        (failed,) = mapwatch.run(spark, conf, on(1))
        stored = read(folder / "warehouse", "alerts")
        heard["while down"] = len(web.messages)

        pq.write_table(clicks.filter(is_late), folder / f"logs/clicks/date={on(2)}/late.parquet")
        (third,) = mapwatch.run(spark, conf, on(2))
        heard["next night"] = len(web.messages)
        metrics = (folder / "m.prom").read_text()
        mapwatch.accept(spark, conf, "planned")
        yield SimpleNamespace(**locals(), warehouse=folder / "warehouse")


def test_a_failed_alert_is_stored_shown_and_sent_once_by_the_next_run(story):
    assert [(row["status"], row["delivery"]) for row in story.stored] == [("opened", "failed")]
    assert "next run will send it again" in story.failed.warnings[0]
    assert story.heard == {"while down": 0, "next night": 1}
    titles = [message["title"] for message in story.web.messages]
    assert ["MAP fell" in titles[0], "accepted" in titles[1], len(titles)] == [True, True, 2]
    rows = sorted(read(story.warehouse, "alerts"), key=lambda row: (row["date"], row["accepted"]))
    assert [(row["status"], row["delivery"]) for row in rows] == [
        ("opened", "sent"),
        ("ongoing", "repeat"),
        ("resolved", "sent"),
    ]


def test_secrets_reach_no_table(story):
    assert "s3cret" not in repr([read(story.warehouse, name) for name in ("alerts", "runs")])


def test_metrics_tell_of_the_open_regression(story):
    assert 'mapwatch_regression_open{site="warehouse"} 1.0' in story.metrics
    assert 'mapwatch_last_success_timestamp_seconds{site="warehouse"} 1.' in story.metrics


def test_late_events_are_taken_in_and_the_job_agrees_with_its_local_steps(story):
    assert f"{on(1)} was run again for late events, and is published." in story.third.warnings
    runs = [row["date"] for row in read(story.warehouse, "runs")]
    assert sorted(runs) == [on(0), on(1), on(1), on(2)]
    local = LocalJob(mapwatch.load_config(story.conf), WORLD.qrels(40))
    for day, scenario in enumerate([Scenario(), BROKEN, BROKEN]):
        traffic = simulate(WORLD, scenario, on(day), 2000, (day, 0))
        night = local.run(on(day), traffic.impressions.drop_columns("user_id"), traffic.clicks)
        for name in ("changes", "map_daily"):
            expected = night.results.tables[name]
            found = [
                {column: row[column] for column in expected.column_names}
                for row in read(story.warehouse, name, on(day))
            ]
            assert sorted(found, key=repr) == sorted(expected.to_pylist(), key=repr)


def test_resuming_skips_what_is_done(spark, story):
    assert mapwatch.run(spark, story.conf, on(0), on(2), resume=True) == []


def test_a_second_writer_stops(spark, story):
    with Warehouse(spark, str(story.warehouse)).locked(), pytest.raises(mapwatch.BusyError):
        mapwatch.run(spark, story.conf, on(2))


def test_a_newer_warehouse_is_refused(spark, story, tmp_path):
    shutil.copytree(story.folder, tmp_path, dirs_exist_ok=True)
    alerts = DeltaTable(tmp_path / "warehouse/alerts")
    alerts.alter.set_column_metadata("date", {"mapwatch.format": "99"})
    with pytest.raises(mapwatch.InputError, match="Upgrade mapwatch"):
        mapwatch.run(spark, tmp_path / "mapwatch.yaml", on(2))


def test_an_unwritable_warehouse_is_named(spark, tmp_path):
    conf = lay_out(tmp_path, Scenario(), searches=10, warehouse="qrels.csv/warehouse")
    with pytest.raises(mapwatch.MapwatchError, match=r"Cannot write to .*qrels.csv/warehouse"):
        mapwatch.run(spark, conf, on(0))
