"""Send alerts through Apprise. A destination's address is a secret, and appears nowhere."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from apprise import Apprise, AppriseAsset, NotifyType
from apprise.utils.parse import parse_urls

from mapwatch.alerts.log import Alert
from mapwatch.alerts.markup import Post, as_text
from mapwatch.alerts.pagers import Notice, Pager, as_pager
from mapwatch.alerts.retries import Failure, with_retries
from mapwatch.digest import digest
from mapwatch.errors import ConfigError

_ANSWER_SECONDS = 30  # Apprise's own 4 take a slow success for a failure.
_POST_SECONDS = 300  # For all the tries of one post, and the pauses between them.


@dataclass(frozen=True, repr=False)
class Destination:
    name: str  # Its place in the list and its scheme, for messages.
    fingerprint: str
    service: Any  # Apprise's plugin.
    pager: Pager | None

    def send(self, notice: Notice, title: str, message: str, kind: NotifyType) -> Failure | None:
        def notify(post: Post) -> bool:
            sender = Apprise(self.service, asset=self.service.asset)
            return bool(sender.notify(post.body, post.title, kind, post.format))

        def send_all() -> bool:
            posts = as_text(self.service, f"mapwatch [{notice.site}]: {title}", message)
            return all(
                self.pager.page(notice, post, notify) if self.pager else notify(post)
                for post in posts
            )

        with _silence():
            return with_retries(send_all)


def open_destinations(urls: Sequence[str]) -> list[Destination]:
    asset = AppriseAsset(app_id="mapwatch", async_mode=False, service_timeout=_POST_SECONDS)
    # One environment variable may hold several addresses.
    each = (url for entry in urls for url in parse_urls(entry) or [entry])  # type: ignore[no-untyped-call]
    destinations = []
    for number, url in enumerate(dict.fromkeys(each), 1):
        with _silence():
            service = Apprise.instantiate(url, asset)
        scheme = found[0] if (found := re.match(r"[a-z0-9]{2,12}(?=://)", url)) else "no scheme"
        name = f"destination {number} ({scheme})"
        if service is None:
            raise ConfigError(
                f"alerts.destinations: {name} is not an Apprise address. Write a webhook as "
                "json://host/path or jsons://host/path; docs/delivery.md has other forms."
            )
        service.retry = 0  # Apprise's tries heed no answer.
        if not re.search("[?&;]rto=", url, re.IGNORECASE):
            service.socket_read_timeout = _ANSWER_SECONDS
        destinations.append(Destination(name, digest(url.encode()), service, as_pager(service)))
    return destinations


def deliver(alerts: Sequence[Alert], destinations: Sequence[Destination], site: str) -> None:
    """Send each alert, oldest first, to the destinations that lack it, and note how it went."""
    for destination in destinations:
        held: set[str] = set()  # A recovery must not overtake the opening of its incident.
        for alert in alerts:
            if destination.fingerprint in alert.delivered_to or alert.incident in held:
                continue
            notice = Notice(site, alert.incident, alert.status)
            kind = NotifyType.SUCCESS if alert.status == "resolved" else NotifyType.FAILURE
            failure = destination.send(notice, alert.title, alert.message, kind)
            if failure is None:
                alert.delivered_to.append(destination.fingerprint)
            elif failure.is_about_message:
                held.add(alert.incident)
            else:
                break
    for alert in alerts:
        missed = [d.name for d in destinations if d.fingerprint not in alert.delivered_to]
        alert.delivery = "failed" if missed else "sent"
        alert.delivery_error = f"Not delivered to {', '.join(missed)}." if missed else None


def send_test(destination: Destination, site: str) -> Failure | None:
    """At a pager, open an incident and close it."""
    notice, message = Notice(site, "test", "opened"), "This is a test. Alerts will arrive here."
    failure = destination.send(notice, "test message", message, NotifyType.INFO)
    if destination.pager is None:
        return failure
    # Even after a failure, since an opening that got no answer may have arrived.
    ending = notice._replace(status="resolved")
    unclosed = destination.send(ending, "test message", "The test is over.", NotifyType.SUCCESS)
    if unclosed and not failure:
        return replace(unclosed, reason=f"the test incident is left open: {unclosed.reason}")
    return failure


@contextmanager
def _silence() -> Iterator[None]:
    """Apprise and its HTTP library log addresses, tokens included."""
    loggers = {name: logging.getLogger(name) for name in ("apprise", "urllib3.connectionpool")}
    before = {name: logger.disabled for name, logger in loggers.items()}
    try:
        for logger in loggers.values():
            logger.disabled = True
        yield
    finally:
        for name, logger in loggers.items():
            logger.disabled = before[name]
