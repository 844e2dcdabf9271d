"""Keep the alert log in the warehouse, and tell people and Prometheus what is in it."""

import datetime as dt
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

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

    def note_damage(self, words: wording.Words | None, date: dt.date) -> None:
        """Open the incident of damaged files, or without `words` end it, on the newest date."""
        date = max([date, *(alert.date for alert in self.log.find(topic="damage"))])
        old, alert = self.log.on(date, "damage"), lasting_alert(self.log, date, "damage", words)
        if alert and words:
            if self.can_send and old and old.is_open and old.message != alert.message:
                self.log.remove(old)  # Or other files would pass for a repeat.
            self.enter([replace(alert, delivery="pending")])
        elif alert and old not in self.log.undelivered():  # Its end would take its place.
            self.enter([alert])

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

    def export_metrics(
        self, published: Mapping[dt.date, dt.datetime], *, has_passed: bool
    ) -> list[str]:
        """`published` says when each date last was."""
        if not _has_metrics(self._config):
            return []
        newest = between(max(published, default=dt.date.max))
        latest = self._warehouse.rows(tables.MAP_DAILY, newest) or []
        changes = self._warehouse.rows(tables.CHANGES, newest) or []
        last = max(published.values(), default=None)
        return _export_metrics(self._config, self.log, last, has_passed, latest, changes)

    def accept(self, reason: str | None, date: dt.date | None = None) -> list[Alert]:
        """Those that people will hear of come first."""
        if date:
            alerts = gap_acceptances(self.log, date, reason)
            lack = f"No data alert is open for {date}"
        else:
            newest = self._warehouse.newest_date()
            alerts = acceptances(self.log, newest, reason) if newest else []
            lack = (
                "No regression is open, no busy query is broken, and every night could be compared"
            )
        if not alerts:
            raise ConfigError(f"{lack}, so there is nothing to accept.")
        self.enter(alerts)
        self.store()
        return sorted(alerts, key=lambda alert: not alert.is_announced)


class Repairs:
    """Sets damaged files aside and tells of them at once, so that no later fault can hide them.

    The alert is dated to the newest published day, or to `date` if that is later.
    """

    def __init__(
        self,
        warehouse: Warehouse,
        config: Config,
        date: dt.date | None = None,
        *,
        send: bool = True,
    ) -> None:
        if send:
            _open_destinations(config)  # A wrong one is refused before anything moves.
        self._warehouse, self._config, self._date, self._send = warehouse, config, date, send
        self._found: list[Damage] = []
        self.warnings: list[str] = []  # Of the damage.
        self.unsent: list[str] = []  # Of the deliveries that failed.

    def set_aside(self, *, thorough: bool, since: dt.date | None = None) -> bool:
        """Whether any file was damaged. The keywords are `Warehouse.set_aside_damaged`'s."""
        check = self._warehouse.set_aside_damaged
        return bool(check(thorough=thorough, since=since, tell=self._tell))

    def _tell(self, found: list[Damage]) -> None:
        self._found = list(dict.fromkeys(self._found + found))
        words = wording.damaged([(each.file, each.dates) for each in self._found])
        self.warnings = [f"{words[0]}. {words[1]}"]
        dates = filter(None, (self._warehouse.newest_date(), self._date))
        announcer = Announcer(self._warehouse, self._config, send=self._send)
        announcer.note_damage(words, max(dates, default=yesterday(self._config.timezone)))
        announcer.store()
        self.unsent = announcer.send()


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
            if _has_metrics(self.config):
                _export_metrics(self.config)
            if self.send and is_current(self.config, self.dates):
                with suppress(MapwatchError):  # The fault may be a wrong destination.
                    self._send(wording.unrecorded(self.dates, public_cause(fault)))

    def _send(self, words: wording.Words) -> None:
        if destinations := _open_destinations(self.config):
            from mapwatch.alerts.delivery import deliver

            deliver(data_alerts(AlertLog(), self.dates[:1], words), destinations, self.config.site)


def _open_destinations(config: Config) -> list[Destination]:
    if not config.alerts.destinations:
        return []
    from mapwatch.alerts.delivery import open_destinations  # Apprise is slow to import.

    return open_destinations(config.alerts.destinations)


def _has_metrics(config: Config) -> bool:
    return bool(config.alerts.prometheus_file or config.alerts.pushgateway)


def _export_metrics(
    config: Config,
    log: AlertLog | None = None,
    last_success: dt.datetime | None = None,
    has_passed: bool = False,
    latest: Sequence[Mapping[str, Any]] = (),
    changes: Sequence[Mapping[str, Any]] = (),
) -> list[str]:
    from mapwatch.alerts.metrics import Health, export_metrics

    health = Health(last_success, has_passed, latest, changes)
    return export_metrics(config.alerts, config.site, health, log)
