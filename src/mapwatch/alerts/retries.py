"""When to try again. Apprise says only yes or no, so this listens to its HTTP and SMTP clients."""

import smtplib
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import requests
from requests.adapters import HTTPAdapter
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

_PAUSES = (1, 3, None)  # Seconds after each try.
_LONGEST_PAUSE = 60
# Not 504: the server behind the gateway may only have been slow.
_PASSING = {408, 425, 429, 500, 502, 503}
_BAD_MESSAGE = {400, 413, 422}
_SMTP_GO_AHEAD = 354


@dataclass(frozen=True)
class Failure:
    reason: str  # Never the text of an exception or a reply, which may hold the address.
    is_about_message: bool = False  # The destination may well take another one.


_UNANSWERED = Failure("no answer in time, so the message may have arrived")
_UNREACHED = Failure("it cannot be reached, or is busy")


@dataclass
class _Try:
    is_final: bool = False
    failure: Failure = _UNREACHED
    smtp_code: int = 0


_current: ContextVar[_Try] = ContextVar("current")
_one_at_a_time = threading.Lock()


def with_retries(send: Callable[[], object]) -> Failure | None:
    """Send, and try again only where it can help. `send` gives a true value for success."""
    for pause in _PAUSES:
        with _listening() as this:
            if send():
                return None
        if this.is_final or pause is None:
            break
        time.sleep(pause)
    return this.failure


def _request(this: _Try, send: Callable[[], requests.Response]) -> requests.Response:
    """Each request has its own tries, so that of two channels only the failed one is repeated."""
    this.is_final = True
    for pause in _PAUSES:
        asked = 0.0
        try:
            response = send()
        except requests.ReadTimeout:
            this.failure = _UNANSWERED
            raise
        except requests.exceptions.SSLError:
            this.failure = Failure("no trusted TLS connection")
            raise
        except requests.ConnectionError:
            this.failure = _UNREACHED
        else:
            status = response.status_code
            this.failure = Failure(f"not accepted, HTTP {status}", status in _BAD_MESSAGE)
            if status not in _PASSING:
                return response
            asked = _retry_after(response)
            response.close()
        if pause is None or asked > _LONGEST_PAUSE:
            break
        time.sleep(max(pause, asked))
    # Given the response, some plugins would wait for as long as it asks, and send again.
    raise requests.RequestException


def _retry_after(response: requests.Response) -> float:
    try:
        return Retry().parse_retry_after(response.headers.get("Retry-After", "0").partition(".")[0])
    except InvalidHeader, ValueError, OverflowError:
        return 0


def _reply(this: _Try, read: Callable[[], tuple[int, bytes]]) -> tuple[int, bytes]:
    try:
        this.smtp_code, text = read()
    except smtplib.SMTPServerDisconnected:
        if this.smtp_code == _SMTP_GO_AHEAD:
            this.is_final, this.failure = True, _UNANSWERED
        raise
    if this.smtp_code >= 500:
        this.is_final, this.failure = True, Failure(f"not accepted, SMTP {this.smtp_code}")
    return this.smtp_code, text


@contextmanager
def _listening() -> Iterator[_Try]:
    token = _current.set(this := _Try())
    try:
        with (
            _one_at_a_time,
            _around(HTTPAdapter, "send", _request),
            _around(smtplib.SMTP, "getreply", _reply),
        ):
            yield this
    finally:
        _current.reset(token)


@contextmanager
def _around(owner: type, name: str, listener: Callable[[_Try, Any], object]) -> Iterator[None]:
    """Route a method through the listener. Calls from the program's other threads pass by it."""
    method = getattr(owner, name)

    def routed(*args: object, **kwargs: object) -> object:
        if this := _current.get(None):
            return listener(this, lambda: method(*args, **kwargs))
        return method(*args, **kwargs)

    setattr(owner, name, routed)
    try:
        yield
    finally:
        setattr(owner, name, method)
