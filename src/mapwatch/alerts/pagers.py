"""Give each incident a key at a pager, so that it opens once and its own recovery closes it."""

import hashlib
import json
from collections.abc import Callable
from typing import Any, NamedTuple
from urllib.parse import quote

import requests
from apprise import OverflowMode
from apprise.plugins.jira import JIRA_API_LOOKUP
from apprise.plugins.opsgenie import OPSGENIE_API_LOOKUP

from mapwatch.alerts.log import Status
from mapwatch.alerts.markup import Post

_LONGEST_OWN_KEY = 50  # With the digest, well within PagerDuty's 255 bytes.

Notify = Callable[[Post], bool]


class Notice(NamedTuple):
    """What has become of which incident."""

    site: str
    incident: str
    status: Status


class Pager:
    """A service whose plugin takes a key, and can map a success to a resolution."""

    def __init__(self, service: Any, key_attribute: str = "dedup") -> None:
        self._service, self._key_attribute = service, key_attribute
        # One fixed key from the address would let any recovery close every incident.
        self._prefix = (getattr(service, key_attribute) or "mapwatch")[:_LONGEST_OWN_KEY]
        self._audience: list[object] = []
        service.overflow_mode = OverflowMode.TRUNCATE  # Each piece would be an event.

    def page(self, notice: Notice, post: Post, notify: Notify) -> bool:
        identity = json.dumps([notice.site, notice.incident, *self._audience], sort_keys=True)
        key = f"{self._prefix}-{hashlib.sha256(identity.encode()).hexdigest()[:32]}"
        setattr(self._service, self._key_attribute, key)
        if 0 < self._service.title_maxlen < len(post.title):
            post = post._replace(body=f"{post.title}\n{post.body}")
        return self._send(notice.status, post, notify)

    def _send(self, status: Status, post: Post, notify: Notify) -> bool:
        self._service.action = "map"
        return notify(post)


class _PagerDuty(Pager):
    def _send(self, status: Status, post: Post, notify: Notify) -> bool:
        self._service.maxlen_in_bytes = True
        self._service.details["mapwatch"] = post.body  # The summary holds only its start.
        return super()._send(status, post, notify)


class _Splunk(Pager):
    def __init__(self, service: Any) -> None:
        super().__init__(service, "entity_id")
        service.body_maxlen = 20_480  # The service's own limit; Apprise would cut at 400.
        self._audience = [service.routing_key]
        self._level = service.action if service.action in ("info", "warning", "critical") else "map"

    def _send(self, status: Status, post: Post, notify: Notify) -> bool:
        self._service.action = "recovery" if status == "resolved" else self._level
        return notify(post)


class _Opsgenie(Pager):
    """And Jira Service Management. Apprise reaches only alerts whose requests it has stored."""

    def __init__(self, service: Any, endpoint: str) -> None:
        super().__init__(service, "alias")
        self._endpoint = endpoint
        # An account drops a second alert with an open alias, and its responders with it.
        self._audience = [service.apikey, service.targets]
        service.batch_size = service.default_batch_size
        service.action, service.title_maxlen = "new", 130

    def _send(self, status: Status, post: Post, notify: Notify) -> bool:
        if status == "resolved":
            return self._add("close", post)
        # A repeated alert is only counted, so what is new goes into a note.
        return notify(post) and (status == "opened" or self._add("notes", post))

    def _add(self, action: str, post: Post) -> bool:
        service, note = self._service, f"{post.title}\n{post.body}"
        service.throttle()
        try:
            return requests.post(
                f"{self._endpoint}/{quote(service.alias, safe='')}/{action}",
                params={"identifierType": "alias"},
                json={"source": "mapwatch", "note": note[: service.body_maxlen]}
                | ({"user": service.user} if service.user else {}),
                headers={"Authorization": f"GenieKey {service.apikey}"},
                verify=service.verify_certificate,
                timeout=service.request_timeout,
                allow_redirects=False,
            ).status_code in (200, 202)
        except requests.RequestException:
            return False


def as_pager(service: Any) -> Pager | None:
    """None for a service that has no incidents to close."""
    match type(service).__name__.removeprefix("Notify"):
        case "PagerDuty":
            return _PagerDuty(service)
        case "Splunk":
            return _Splunk(service)
        case "Opsgenie":
            return _Opsgenie(service, OPSGENIE_API_LOOKUP[service.region_name])
        case "Jira":
            return _Opsgenie(service, JIRA_API_LOOKUP[service.region_name])
        case "SIGNL4":
            service.status = None
            return Pager(service, "external_id")
        case "PagerTree":
            return Pager(service, "thirdparty")
    # FireHydrant, GoAlert, ilert, incident.io, Squadcast and others share one form.
    actions = service.template_args.get("action", {}).get("values", ())
    return Pager(service) if "map" in actions and hasattr(service, "dedup") else None
