"""Keep queries and names as text, whatever markup a service reads."""

import re
from typing import Any, NamedTuple

from apprise import NotifyFormat, OverflowMode
from apprise.conversion import text_to_markdown

# Services go by the names of Apprise's plugins, since most have several forms of address.
_READ_NO_MARKUP = {"NotifyJSON", "NotifyXML", "NotifyForm", "NotifyEmail", "NotifyPagerDuty"}
# Their Markdown dialects agree on no escapes, but all leave a code block alone.
_MARKDOWN_CHATS = {
    "NotifyDiscord",
    "NotifyGoogleChat",
    "NotifyGuilded",
    "NotifyMattermost",
    "NotifyNextcloudTalk",
    "NotifyRocketChat",
}
_FENCED = "```\n{}\n```"
# A mention, a tag, a fence, a link, an address or a host name, up to where a break disarms it.
_LIVE = re.compile(r"[@<`]|\](?=\()|:(?=//)|(?<=\w)\.(?=[^\W\d_]{2,}\b)")


class Post(NamedTuple):
    title: str
    body: str
    format: NotifyFormat | None = NotifyFormat.TEXT  # None: Apprise is to leave it as it is.


def as_text(service: Any, title: str, message: str) -> list[Post]:
    """What to send. There are several posts where one would be too long for a chat."""
    name = type(service).__name__
    if name in _READ_NO_MARKUP:
        return [Post(title, message)]
    title, message = _disarmed(title), _disarmed(message)
    if name in _MARKDOWN_CHATS:
        service.fields = False  # Discord's plugin would cut a block in two at a heading.
        return [Post("", block, None) for block in _blocks(f"{title}\n{message}", service)]
    if name == "NotifyZulip":  # Its title is the topic.
        return [Post(title, block, None) for block in _blocks(message, service)]
    if name == "NotifySlack" and not (service.use_blocks or service.workflow_path):
        own = service.resolve_format(NotifyFormat.TEXT)
        return [Post(title, block, own) for block in _blocks(message, service)]
    if name == "NotifyWorkflows":  # Teams reads Markdown in the title, which Apprise leaves raw.
        title = text_to_markdown(title)  # type: ignore[no-untyped-call]
    if name in ("NotifySlack", "NotifyTelegram") and service.overflow_mode == OverflowMode.UPSTREAM:
        service.overflow_mode = OverflowMode.SPLIT  # They refuse what is too long.
    return [Post(title, message)]


def _disarmed(text: str) -> str:
    """Zero-width spaces are not seen, and work in every dialect."""
    return _LIVE.sub("\\g<0>\u200b", text)


def _blocks(text: str, service: Any) -> list[str]:
    # Mattermost rewrites <address|text> even in a code block, unless the bar is another.
    text = re.sub("<.*", lambda rest: rest[0].replace("|", "\N{BROKEN BAR}"), text)
    room = service.body_maxlen - len(_FENCED)
    pieces = re.findall(rf"(?s).{{1,{room}}}(?:\Z|(?=\n))|.{{{room}}}", text)
    return [_FENCED.format(piece.strip("\n")) for piece in pieces]
