"""Keep the alert log in the warehouse, and tell people and Prometheus what is in it."""

import datetime as dt
import uuid
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import pyarrow as pa

from mapwatch.alerts import wording
from mapwatch.alerts.incidents import acceptances, data_alerts, gap_acceptances
from mapwatch.alerts.log import Alert, AlertLog
from mapwatch.alerts.paging import Audience, enter
from mapwatch.config import Config
from mapwatch.dates import yesterday
from mapwatch.errors import BusyError, ConfigError, MapwatchError, public_cause
from mapwatch.warehouse import tables
from mapwatch.warehouse.delta import Warehouse
from mapwatch.warehouse.sql import between

if TYPE_CHECKING:
    from mapwatch.alerts.delivery import Destination


class Announcer:
    def __init__(self, warehouse: Warehouse, config: Config, *, send: bool = True) -> None:
        self._warehouse, self._config = warehouse, config
        self._destinations = _open_destinations(config) if send else []
        stored = warehouse.rows(tables.ALERTS)
        self._is_stored = stored is not None
        self.log = AlertLog(stored or ())

    @property
    def can_send(self) -> bool:
        return bool(self._destinations)

    def enter(self, alerts: Sequence[Alert], *, may_page: bool = True) -> None:
        for alert in alerts:
            alert.run_id = alert.run_id or uuid.uuid4().hex
            enter(self.log, alert, Audience(self.can_send, may_page))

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
        deliver(due, self._destinations, self._config.site)
        self.log.changed |= {alert.date for alert in due}
        self.store()
        return [
            f"The alert of {alert.date} is stored, and the next run will send it again. "
            f"{alert.delivery_error}"
            for alert in self.log.undelivered()
        ]

    def export_metrics(self, *, has_passed: bool) -> list[str]:
        return _export_metrics(self._config, self._warehouse, self.log, has_passed)

    def accept(self, reason: str | None, date: dt.date | None = None) -> Alert:
        if date:
            alerts = gap_acceptances(self.log, date, reason)
            lack = f"No data alert is open for {date}"
        else:
            newest = self._warehouse.newest_date()
            alerts = acceptances(self.log, newest, reason) if newest else []
            lack = "No regression is open, and every night could be compared"
        if not alerts:
            raise ConfigError(f"{lack}, so there is nothing to accept.")
        self.enter(alerts)
        self.store()
        return next((alert for alert in alerts if alert.is_announced), alerts[0])


def is_current(config: Config, dates: Sequence[dt.date]) -> bool:
    """A backfill is history, unless it reaches yesterday."""
    return len(dates) == 1 or dates[-1] >= yesterday(config.timezone)


def tell_unrecorded(config: Config, dates: Sequence[dt.date], fault: Exception, send: bool) -> None:
    """Say that a run failed where the warehouse could take no record of it.

    A rival may well be publishing the same date. If not, the next night finds the date missed.
    """
    if isinstance(fault, BusyError):
        return
    _export_metrics(config, None, None, has_passed=False)
    with suppress(MapwatchError):  # The fault may be a wrong destination.
        if send and is_current(config, dates) and (destinations := _open_destinations(config)):
            from mapwatch.alerts.delivery import deliver

            words = wording.unrecorded(dates, public_cause(fault))
            deliver(data_alerts(AlertLog(), dates[:1], words), destinations, config.site)


def _open_destinations(config: Config) -> list["Destination"]:
    if not config.alerts.destinations:
        return []
    from mapwatch.alerts.delivery import open_destinations  # Apprise is slow to import.

    return open_destinations(config.alerts.destinations)


def _export_metrics(
    config: Config, warehouse: Warehouse | None, log: AlertLog | None, has_passed: bool
) -> list[str]:
    if not (config.alerts.prometheus_file or config.alerts.pushgateway):
        return []
    from mapwatch.alerts.metrics import Health, export_metrics

    last, latest = None, None
    if warehouse and (
        runs := warehouse.rows(tables.RUNS, "status = 'published'", "date, finished_at")
    ):
        last = max(row["finished_at"] for row in runs)
        latest = warehouse.rows(tables.MAP_DAILY, between(max(row["date"] for row in runs)))
    return export_metrics(config.alerts, config.site, Health(last, has_passed, latest or []), log)
