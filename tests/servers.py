"""Real servers on loopback, for alerts to be sent to."""

import asyncio
import email
import email.policy
import json
import socket
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import pytest
import requests
from aiosmtpd.controller import Controller


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Answer(NamedTuple):
    status: int = 200
    retry_after: str | None = None
    delay: float = 0


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["Content-Length"])).decode()
        server.arrivals.append(time.time())
        if server.refusals > 0:
            server.refusals -= 1
            answer = Answer(503)
        else:
            answer = server.answers.pop(0) if server.answers else Answer()
        if answer.status == 200:
            server.requests.append((self.path, dict(self.headers), body))
        time.sleep(answer.delay)
        reply = b"ok" if "slack" in self.path else b'{"requestId": "r"}'
        with suppress(ConnectionError):
            self.send_response(answer.status)
            if answer.retry_after:
                self.send_header("Retry-After", answer.retry_after)
            self.send_header("Content-Length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply)

    do_PUT = do_POST

    def log_message(self, *arguments):
        pass


class _Webhook(ThreadingHTTPServer):
    """Refuses the next `refusals` requests, then gives `answers`, and keeps those it accepts."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.requests, self.refusals, self.address = [], 0, f"127.0.0.1:{self.server_port}"
        self.answers, self.arrivals = [], []

    @property
    def messages(self):
        return [json.loads(body) for _, _, body in self.requests if body.startswith("{")]


@contextmanager
def http_server():
    with _Webhook() as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@contextmanager
def in_place_of_every_host():
    """A server that gets requests for any host, at /host/path. No other name can be looked up."""
    send, look_up = requests.Session.send, socket.getaddrinfo

    def redirected(session, request, **options):
        request.url = f"http://{server.address}/{request.url.partition('://')[2]}"
        return send(session, request, **options | {"proxies": {}})

    def loopback_only(host, *arguments, **options):
        assert host == "127.0.0.1", f"A request was aimed at {host}."
        return look_up(host, *arguments, **options)

    with http_server() as server, pytest.MonkeyPatch.context() as patch:
        patch.setattr(requests.Session, "send", redirected)
        patch.setattr(socket, "getaddrinfo", loopback_only)
        yield server


class _Inbox(list):
    """Gives `refusals` to the next messages, and takes `delay` seconds to accept the others."""

    def __init__(self):
        self.refusals, self.delay, self.tries = [], 0, 0

    async def handle_DATA(self, server, session, envelope):
        self.tries += 1
        if self.refusals:
            return self.refusals.pop(0)
        self.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        await asyncio.sleep(self.delay)
        return "250 OK"


@contextmanager
def smtp_server():
    inbox = _Inbox()
    controller = Controller(inbox, hostname="127.0.0.1", port=free_port())
    controller.start()
    try:
        yield controller.port, inbox
    finally:
        controller.stop()
