"""Prometheus metrics. They never expire, so alert on the age of the last success."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote, urlsplit

from prometheus_client import CollectorRegistry, Gauge, push_to_gateway, write_to_textfile
from prometheus_client.exposition import basic_auth_handler

from mapwatch.alerts.log import AlertLog
from mapwatch.config import Alerts
from mapwatch.sources.text import ALL

_CELL = ("label_source", "frequency", "device")


@dataclass(frozen=True)
class Health:
    last_success: dt.datetime | None
    has_passed: bool  # This run published every date that it was given.
    latest: Sequence[Mapping[str, Any]]  # The newest date's rows of map_daily.
    changes: Sequence[Mapping[str, Any]] = ()  # And of changes.


def export_metrics(settings: Alerts, site: str, health: Health, log: AlertLog | None) -> list[str]:
    """Returns a warning for each place that could not be reached.

    `log` is None where the warehouse could not be read. What is then unknown is left out.
    """
    registry, warnings = _collect(site, health, log), []
    if settings.prometheus_file:
        try:
            write_to_textfile(settings.prometheus_file, registry)
        except OSError as error:
            warnings.append(f"Cannot write alerts.prometheus_file: {error.strerror}.")
    if settings.pushgateway:
        try:
            _push(settings.pushgateway, site, registry)
        except Exception as error:  # Its text may hold the address.
            warnings.append(f"Cannot push to alerts.pushgateway: {type(error).__name__}.")
    return warnings


def _push(address: str, site: str, registry: CollectorRegistry) -> None:
    url = urlsplit(address if "://" in address else f"http://{address}")
    login = (unquote(url.username), unquote(url.password or "")) if url.username else (None, None)
    push_to_gateway(
        url._replace(netloc=url.netloc.rpartition("@")[2]).geturl(),
        "mapwatch",
        registry,
        grouping_key={"site": site},  # A push replaces its whole group.
        handler=lambda **request: basic_auth_handler(
            **request, username=login[0], password=login[1]
        ),
    )


def _collect(site: str, health: Health, log: AlertLog | None) -> CollectorRegistry:
    registry = CollectorRegistry()

    def family(name: str, meaning: str, labels: Sequence[str] = ()) -> Gauge:
        return Gauge(f"mapwatch_{name}", meaning, ("site", *labels), registry=registry)

    def gauge(name: str, meaning: str, value: float) -> None:
        family(name, meaning).labels(site).set(value)

    last = health.last_success.timestamp() if health.last_success else 0
    gauge("last_success_timestamp_seconds", "When a date was last published.", last)
    gauge("last_run_success", "1 if the last run published all its dates.", health.has_passed)
    if log is None:
        return registry
    has_baseline = any(row["baseline_date"] for row in health.latest)
    was_compared = has_baseline and not log.open_incident("uncompared")
    gauge("latest_date_compared", "1 if the newest date could be compared.", was_compared)
    regression = log.open_regression(dt.date.max)
    gauge("regression_open", "1 while a regression is open.", regression is not None)
    is_conflict = regression is not None and regression.cause == "conflict"
    gauge("evidence_conflicting", "1 while the evidence on a regression conflicts.", is_conflict)
    is_broken = log.open_incident("query") is not None
    gauge("query_incident_open", "1 while busy queries are broken.", is_broken)
    gauge("undelivered_alerts", "Alerts that have yet to be sent.", len(log.undelivered()))
    if health.latest:
        midnight = dt.datetime.combine(health.latest[0]["date"], dt.time(), dt.UTC)
        gauge("latest_date_timestamp_seconds", "The newest published date.", midnight.timestamp())
    figures = {
        "map_index": family("map_index", "Quality over time: 100 on the first day.", _CELL),
        "map_index_low": family("map_index_low", "The lower end of its 95% interval.", _CELL),
        "map_index_high": family("map_index_high", "The upper end of its 95% interval.", _CELL),
        "map": family("map", "Raw MAP. It moves with its labels: plot the index.", _CELL),
        "change": family("map_change_ratio", "The change against the last good day.", _CELL),
        "search_coverage": family("search_coverage_ratio", "The share of searches scored.", _CELL),
    }
    for row in health.latest:
        for column, metric in figures.items():
            if row.get(column) is not None:
                metric.labels(site, *(row[name] for name in _CELL)).set(row[column])
    for row in health.changes:
        is_whole = row["frequency"] == row["device"] == row["segment"] == ALL
        if is_whole and row["baseline"] == "last_good" and row.get("change_weighted") is not None:
            meaning = "The whole's change, with each query weighted by its searches."
            gauge("map_change_weighted_ratio", meaning, row["change_weighted"])
    return registry
