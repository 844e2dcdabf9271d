"""Keep the alert log in the warehouse, and tell people and Prometheus what is in it."""

import uuid

import pyarrow as pa

from mapwatch.alerts.incidents import acceptance
from mapwatch.alerts.log import Alert, AlertLog
from mapwatch.config import Config
from mapwatch.errors import ConfigError
from mapwatch.warehouse import tables
from mapwatch.warehouse.delta import Warehouse
from mapwatch.warehouse.sql import between


class Announcer:
    def __init__(self, warehouse: Warehouse, config: Config, *, send: bool = True) -> None:
        self._warehouse, self._settings, self._site = warehouse, config.alerts, config.site
        self._destinations = []
        if send and config.alerts.destinations:
            from mapwatch.alerts.delivery import open_destinations  # Apprise is slow to import.

            self._destinations = open_destinations(config.alerts.destinations)
        stored = warehouse.rows(tables.ALERTS)
        self._is_stored = stored is not None
        self.log = AlertLog(stored or ())

    @property
    def can_send(self) -> bool:
        return bool(self._destinations)

    def store(self) -> None:
        if self.log.changed or not self._is_stored:
            rows = pa.Table.from_pylist(self.log.changed_rows(), tables.ALERTS.arrow)
            self._warehouse.replace(tables.ALERTS, rows, self.log.changed)
            self.log.changed, self._is_stored = set(), True

    def send(self) -> list[str]:
        """Deliver what is due, earlier runs' failures included. Returns warnings."""
        if not self.can_send or not (due := self.log.undelivered()):
            return []
        from mapwatch.alerts.delivery import deliver

        self.store()
        deliver(due, self._destinations, self._site)
        self.log.changed |= {alert.date for alert in due}
        self.store()
        return [
            f"The alert of {alert.date} is stored, and the next run will send it again. "
            f"{alert.delivery_error}"
            for alert in self.log.undelivered()
        ]

    def export_metrics(self, *, has_passed: bool) -> list[str]:
        if not (self._settings.prometheus_file or self._settings.pushgateway):
            return []
        from mapwatch.alerts.metrics import Health, export_metrics

        runs = self._warehouse.rows(tables.RUNS, "status = 'published'", "date, finished_at") or []
        last, latest = max((row["finished_at"] for row in runs), default=None), None
        if runs:
            latest = self._warehouse.rows(tables.MAP_DAILY, between(max(r["date"] for r in runs)))
        health = Health(last, has_passed, latest or [])
        return export_metrics(self._settings, self._site, health, self.log)

    def accept(self, reason: str | None) -> Alert:
        date = self._warehouse.newest_date()
        if date is None or (alert := acceptance(self.log, date, reason)) is None:
            raise ConfigError("No regression is open, so there is nothing to accept.")
        alert.run_id = uuid.uuid4().hex
        if alert.delivery == "pending" and not self.can_send:
            alert.delivery = "off"
        self.log.add(alert)
        self.store()
        return alert
