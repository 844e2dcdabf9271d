"""Send alerts through Apprise. A destination's address is a secret, and appears nowhere."""

import hashlib
import logging
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import apprise

from mapwatch.alerts.log import Alert
from mapwatch.errors import ConfigError

_WAITS = (0, 1, 3)  # Seconds before each try.
# Elsewhere, a query such as @everyone could page a whole chat.
_HAS_NO_MENTIONS = re.compile(r"(json|xml|form|mailto)s?|pagerduty")


@dataclass(frozen=True, repr=False)
class Destination:
    name: str  # Its place in the list and its scheme, for messages.
    fingerprint: str
    service: apprise.Apprise
    has_mentions: bool

    def send(self, title: str, message: str, kind: apprise.NotifyType) -> bool:
        if self.has_mentions:
            title, message = (text.replace("@", "@\u200b") for text in (title, message))
        for wait in _WAITS:
            time.sleep(wait)
            with _silence():
                if self.service.notify(message, title, kind, apprise.NotifyFormat.TEXT):
                    return True
        return False


def open_destinations(urls: Sequence[str]) -> list[Destination]:
    destinations = []
    for number, url in enumerate(dict.fromkeys(urls), 1):
        service = apprise.Apprise(asset=apprise.AppriseAsset(app_id="mapwatch", async_mode=False))
        with _silence():
            is_valid = service.add(url)
        scheme = found[0] if (found := re.match(r"[a-z0-9]{2,12}(?=://)", url)) else "no scheme"
        name = f"destination {number} ({scheme})"
        if not is_valid:
            raise ConfigError(
                f"alerts.destinations: {name} is not an Apprise address. Write a webhook as "
                "json://host/path or jsons://host/path; docs/alerts.md has other forms."
            )
        # Slow to compute, so that the stored fingerprint is no help in guessing a password.
        fingerprint = hashlib.pbkdf2_hmac("sha256", url.encode(), b"mapwatch", 50_000).hex()[:8]
        has_mentions = not _HAS_NO_MENTIONS.fullmatch(scheme)
        destinations.append(Destination(name, fingerprint, service, has_mentions))
    return destinations


def deliver(alerts: Sequence[Alert], destinations: Sequence[Destination], site: str) -> None:
    """Send each alert, oldest first, to the destinations that lack it, and note how it went."""
    down: list[Destination] = []
    for alert in alerts:
        kind = (
            apprise.NotifyType.SUCCESS if alert.status == "resolved" else apprise.NotifyType.FAILURE
        )
        for destination in destinations:
            if destination.fingerprint in alert.delivered_to or destination in down:
                continue
            if destination.send(f"mapwatch [{site}]: {alert.title}", alert.message, kind):
                alert.delivered_to.append(destination.fingerprint)
            else:
                down.append(destination)
        missed = [d.name for d in destinations if d.fingerprint not in alert.delivered_to]
        alert.delivery = "failed" if missed else "sent"
        alert.delivery_error = f"Not delivered to {', '.join(missed)}." if missed else None


def send_test(destination: Destination) -> bool:
    message = "This is a test. Alerts will arrive here."
    return destination.send("mapwatch: test message", message, apprise.NotifyType.INFO)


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
