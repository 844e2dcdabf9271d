"""Keep the alert log in the warehouse, and tell people and Prometheus what is in it."""

import datetime as dt
import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import pyarrow as pa

from mapwatch.alerts import wording
from mapwatch.alerts.incidents import acceptances, data_alerts, gap_acceptances, lasting_alert
from mapwatch.alerts.log import Alert, AlertLog
from mapwatch.alerts.paging import Audience, enter
from mapwatch.config import Config
from mapwatch.dates import yesterday
from mapwatch.errors import BusyError, ConfigError, MapwatchError, public_cause
from mapwatch.warehouse import tables
from mapwatch.warehouse.damage import Damage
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

    def note_damage(self, damage: Sequence[Damage], date: dt.date) -> list[str]:
        """Open or end the incident of damaged files, on the newest date. Returns a warning."""
        date = max([date, *(alert.date for alert in self.log.find(topic="damage"))])
        words = wording.damaged([(each.file, each.dates) for each in damage]) if damage else None
        if alert := lasting_alert(self.log, date, "damage", words):
            self.enter([replace(alert, delivery="pending") if damage else alert])
        return [f"{words[0]}. {words[1]}"] if words else []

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


@dataclass
class LastResort:
    """Tells of a failure within it that the warehouse could take no record of."""

    config: Config
    dates: Sequence[dt.date]
    send: bool
    is_needed: bool = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, fault: BaseException | None, traceback: object) -> None:
        # A rival may well be publishing the same date. If not, the next night finds it missed.
        if self.is_needed and isinstance(fault, Exception) and not isinstance(fault, BusyError):
            _export_metrics(self.config, None, None, has_passed=False)
            if self.send and is_current(self.config, self.dates):
                with suppress(MapwatchError):  # The fault may be a wrong destination.
                    self._send(wording.unrecorded(self.dates, public_cause(fault)))

    def _send(self, words: wording.Words) -> None:
        if destinations := _open_destinations(self.config):
            from mapwatch.alerts.delivery import deliver

            deliver(data_alerts(AlertLog(), self.dates[:1], words), destinations, self.config.site)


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
