import base64
import datetime as dt
from urllib.parse import unquote

import pytest
from prometheus_client.parser import text_string_to_metric_families
from servers import free_port, http_server
from support import DATE
from warehouses import stored

from mapwatch.alerts.log import Alert, AlertLog
from mapwatch.alerts.metrics import Health, export_metrics
from mapwatch.config import Alerts


@pytest.fixture
def web():
    with http_server() as server:
        yield server


def parse(text):
    return {s.name: s for family in text_string_to_metric_families(text) for s in family.samples}


def test_metrics_reach_a_file_and_a_gateway(web, tmp_path):
    cell = {"label_source": "merged", "frequency": "all", "device": 'a"b\n'}
    row = {"date": DATE, "map": 0.5, "change": None, "search_coverage": 1.0, **cell}
    row["baseline_date"] = DATE - dt.timedelta(days=1)
    health, log = Health(dt.datetime(2024, 1, 1, tzinfo=dt.UTC), False, [row]), AlertLog()
    log.add(Alert(DATE, "regression", "regression", "opened", "MAP fell", "By 5%."))
    file = tmp_path / "mapwatch.prom"
    settings = Alerts(prometheus_file=str(file), pushgateway=f"http://me:pw@{web.address}")
    assert export_metrics(settings, "shop", health, log) == []
    ((path, headers, pushed),) = web.requests
    assert (path, pushed) == ("/metrics/job/mapwatch/site/shop", file.read_text())
    assert headers["Authorization"] == "Basic " + base64.b64encode(b"me:pw").decode()
    samples = parse(pushed)
    assert samples["mapwatch_last_success_timestamp_seconds"].value == 1704067200
    assert samples["mapwatch_regression_open"].value == 1
    assert samples["mapwatch_undelivered_alerts"].value == 1
    assert (samples["mapwatch_map"].labels, samples["mapwatch_map"].value) == (
        cell | {"site": "shop"},
        0.5,
    )
    assert samples["mapwatch_latest_date_compared"].value == 1
    log.add(Alert(DATE, "uncompared", "data", "opened", "Not compared", "It is thin."))
    export_metrics(Alerts(prometheus_file=str(file)), "shop", health, log)
    assert parse(file.read_text())["mapwatch_latest_date_compared"].value == 0

    (warning,) = export_metrics(
        Alerts(pushgateway=f"me:pw@127.0.0.1:{free_port()}"), "shop", health, log
    )
    assert "pushgateway" in warning
    assert "pw" not in warning


def of_the_whole(shelf, date, folder):
    """The metrics after a date, but for those of other cells."""
    rows = (stored(shelf, name, date=date) for name in ("map_daily", "changes"))
    log = AlertLog(row for row in stored(shelf, "alerts") if row["date"] <= date)
    file = folder / "shop.prom"
    export_metrics(Alerts(prometheus_file=str(file)), "shop", Health(None, True, *rows), log)
    return {
        sample.name.removeprefix("mapwatch_"): sample.value
        for family in text_string_to_metric_families(file.read_text())
        for sample in family.samples
        if {*sample.labels.values()} <= {"shop", "merged", "all"}
    }


def test_the_index_and_broken_queries_have_gauges(broken_queries, tmp_path):
    *_, broken, mended = broken_queries.rows
    found = of_the_whole(broken_queries, broken, tmp_path)
    whole = {"date": broken, "frequency": "all", "device": "all"}
    (row,) = stored(broken_queries, "map_daily", label_source="merged", **whole)
    for name in ("map_index", "map_index_low", "map_index_high", "map"):
        assert found[name] == row[name]
    (row,) = stored(broken_queries, "changes", baseline="last_good", **whole)
    assert found["map_change_weighted_ratio"] == row["change_weighted"]
    assert (found["query_incident_open"], found["regression_open"]) == (1, 0)
    assert of_the_whole(broken_queries, mended, tmp_path)["query_incident_open"] == 0


def test_a_conflict_is_a_regression_with_no_change(clickbait, tmp_path):
    found = of_the_whole(clickbait, max(clickbait.rows), tmp_path)
    assert (found["regression_open"], found["evidence_conflicting"]) == (1, 1)
    assert not {"map_change_ratio", "map_change_weighted_ratio"} & found.keys()


@pytest.mark.parametrize("site", ["shop-de", "eu/de", "shop de", "a+b", 'größe "x"?', ".."])
def test_a_site_has_a_group_of_its_own_and_is_on_every_sample(web, site):
    export_metrics(Alerts(pushgateway=web.address), site, Health(None, False, []), AlertLog())
    ((path, _, pushed),) = web.requests
    label, value = path.removeprefix("/metrics/job/mapwatch/").split("/")
    assert value != ".."  # It would be taken for the parent folder.
    decode = {"site": unquote, "site@base64": lambda v: base64.urlsafe_b64decode(v).decode()}
    assert decode[label](value) == site
    assert {sample.labels["site"] for sample in parse(pushed).values()} == {site}


def test_a_night_that_has_published_nothing_is_reported(tmp_path):
    file, health = tmp_path / "shop.prom", Health(None, False, [])
    assert export_metrics(Alerts(prometheus_file=str(file)), "shop", health, AlertLog()) == []
    assert {name: sample.value for name, sample in parse(file.read_text()).items()} == {
        "mapwatch_last_success_timestamp_seconds": 0,
        "mapwatch_last_run_success": 0,
        "mapwatch_latest_date_compared": 0,
        "mapwatch_regression_open": 0,
        "mapwatch_evidence_conflicting": 0,
        "mapwatch_query_incident_open": 0,
        "mapwatch_undelivered_alerts": 0,
    }
