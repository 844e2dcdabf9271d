"""The kind of device behind a search: as logged, or else from its user agent."""

import re
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import ua_parser

from mapwatch.arrays import Ints
from mapwatch.config.sources import Impressions
from mapwatch.sources.text import UNKNOWN, decoded, normalize_device, respell

# These stand in for the user of a search by a crawler, and by an agent that only looks like one.
CRAWLER = 2**63 - 1
SUSPECT = CRAWLER - 1

# ua-parser takes some HTTP clients for spiders, and any app with "bot" in its name. It also misses
# a crawler that names a phone first.
_INTRODUCES_ITSELF = re.compile(
    r"(?:bot[/;]|crawler|spider).*(?:https?://|@)|compatible; ?[\w-]*(?:bot|crawler|spider)\b", re.I
)
_CRAWLER_NAMES = re.compile(
    r"crawl|spider|scrap(?:y|er)|slurp|facebookexternalhit|google-inspectiontool"
    r"|(?:google|ads|bing|gpt|claude|yandex|duckduck|apple|twitter)bot",
    re.I,
)
_HTTP_CLIENTS = re.compile(
    r"java|jnlp|okhttp|http(?:[ -]|%20)?client|winhttp|python|urllib|curl|axios|node-fetch|guzzle"
    r"|dalvik|cfnetwork|alamofire|dart/|wordpress|appengine-google",
    re.I,
)
_LONGEST_AGENT = 500
# The names are those of ua-parser, which tells the system and the model but not the kind.
_TABLETS = ("iPad", "Kindle", "Tablet", "Playbook")
_TELEVISIONS = ("TV", "tvOS", "Chromecast", "Roku", "Web0S")
_PHONE_SYSTEMS = {"iOS", "Android", "KaiOS", "Windows Phone", "BlackBerry OS", "HarmonyOS"}
_DESKTOP_SYSTEMS = {
    *("Windows", "Mac OS X", "Chrome OS", "Linux", "Ubuntu", "Fedora", "Debian", "Linux Mint"),
    *("FreeBSD", "OpenBSD", "NetBSD"),
}


def find_devices(
    logged: pa.Array, agents: pa.Array | None, source: Impressions
) -> tuple[pa.Array, Ints]:
    """Each row's device, and by its user agent `CRAWLER`, `SUSPECT` or 0."""
    names = {normalize_device(old): normalize_device(new) for old, new in source.devices.items()}
    devices, crawlers = respell(logged, normalize_device), np.zeros(len(logged), np.int64)
    if agents is not None:
        code, texts = decoded(agents)
        found = [_understood(text[:_LONGEST_AGENT], source.client_agents) for text in texts]
        kinds = pa.array([kind for kind, _ in found], pa.string()).take(code)
        devices = pc.if_else(pc.equal(devices, UNKNOWN), kinds, devices)
        crawlers = np.array([user for _, user in found], np.int64)[code]
    if names:
        devices = respell(devices, lambda name: names.get(name, name))
    return devices, crawlers


@lru_cache(maxsize=2**16)
def _understood(agent: str, clients: tuple[str, ...] | None) -> tuple[str, int]:
    parsed = ua_parser.parse(agent).with_defaults()
    kind = _kind(agent, parsed.os.family, parsed.device.family)
    is_spider = parsed.device.family == "Spider"
    if any(name.lower() in agent.lower() for name in clients or ()):
        return kind, 0
    if _INTRODUCES_ITSELF.search(agent) or (is_spider and _CRAWLER_NAMES.search(agent)):
        return kind, CRAWLER
    if is_spider and not _HTTP_CLIENTS.search(agent):
        return kind, SUSPECT if clients is None else CRAWLER
    return kind, 0


def _kind(agent: str, system: str, model: str) -> str:
    if any(mark in system or mark in model for mark in _TELEVISIONS):
        return "tv"
    # An Android browser says "Mobile" on a phone, and leaves it out on a tablet.
    is_wide = system == "Android" and agent.startswith("Mozilla") and "Mobile" not in agent
    if is_wide or any(mark in model for mark in _TABLETS):
        return "tablet"
    if system in _PHONE_SYSTEMS:
        return "mobile"
    return "desktop" if system in _DESKTOP_SYSTEMS else UNKNOWN
