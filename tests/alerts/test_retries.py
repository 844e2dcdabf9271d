import math
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import pytest
import requests
from servers import Answer, http_server, in_place_of_every_host, smtp_server
from support import DATE

from mapwatch.alerts.delivery import deliver, open_destinations
from mapwatch.alerts.log import Alert


@pytest.fixture
def web():
    with in_place_of_every_host() as server:
        yield server


def alert(incident="regression", status="opened"):
    return Alert(DATE, incident, "regression", status, f"{incident} {status}", "MAP fell.")


def outcome(address="json://hooks.example/x"):
    sent = alert()
    deliver([sent], open_destinations([address]), "shop")
    return sent.delivery


def mail_to(port):
    return f"mailto://127.0.0.1:{port}?from=mapwatch@example.com&to=search@example.com"


def test_retry_after_in_seconds_is_waited_for(web):
    web.answers = [Answer(429, "2")]
    assert outcome() == "sent"
    first, second = web.arrivals
    assert second - first >= 2


def test_retry_after_as_a_date_is_waited_for(web):
    destinations, due = open_destinations(["json://hooks.example/x"]), math.ceil(time.time()) + 2
    web.answers = [Answer(503, formatdate(due, usegmt=True))]
    deliver([alert()], destinations, "shop")
    assert (len(web.requests), web.arrivals[1] >= due) == (1, True)


@pytest.mark.parametrize("address", ["json://hooks.example/x?retry=3", "discord://1/token"])
@pytest.mark.parametrize("wait", ["61", "Fri, 31 Dec 2100 23:59:59 GMT"])
def test_a_long_retry_after_leaves_every_alert_for_the_next_run(web, address, wait):
    web.answers, alerts = [Answer(429, wait)], [alert("a"), alert("b")]
    deliver(alerts, open_destinations([address]), "shop")
    assert (len(web.arrivals), [a.delivery for a in alerts]) == (1, ["failed", "failed"])


def test_only_the_channel_that_failed_is_tried_again_even_if_retry_after_is_nonsense(web):
    web.answers = [Answer(), Answer(503, "soon")]
    assert outcome("mmost://chat.example/token?channels=a,b") == "sent"
    assert sorted(message["channel"] for message in web.messages) == ["a", "b"]


def test_a_slow_success_is_sent_once(web):
    web.answers = [Answer(delay=4.2)]
    assert (outcome(), len(web.arrivals)) == ("sent", 1)


@pytest.mark.parametrize("answer", [Answer(delay=0.5), Answer(504)])
def test_a_message_that_may_have_arrived_waits_for_the_next_run(web, answer):
    web.answers = [answer]
    assert (outcome("json://hooks.example/x?rto=0.2"), len(web.arrivals)) == ("failed", 1)


@pytest.mark.parametrize("status", [400, 401, 403, 404, 410])
def test_what_cannot_succeed_is_tried_once(web, status):
    web.answers = [Answer(status)]
    assert (outcome(), len(web.arrivals)) == ("failed", 1)


def test_a_refused_message_holds_up_only_its_own_incident(web):
    web.answers, alerts = [Answer(400)], [alert("a"), alert("b"), alert("a", "resolved")]
    deliver(alerts, open_destinations(["json://hooks.example/x"]), "shop")
    assert [a.delivery for a in alerts] == ["failed", "sent", "failed"]
    assert [m["title"] for m in web.messages] == ["mapwatch [shop]: b opened"]


@pytest.mark.parametrize(
    ("refusal", "expected"), [("451 Later", ("sent", 2)), ("550 Never", ("failed", 1))]
)
def test_mail_is_tried_again_only_after_a_passing_refusal(refusal, expected):
    with smtp_server() as (port, inbox):
        inbox.refusals = [refusal]
        assert (outcome(mail_to(port)), inbox.tries) == expected


def test_mail_that_was_handed_over_is_not_repeated():
    with smtp_server() as (port, inbox):
        inbox.delay = 1
        assert (outcome(mail_to(port) + "&cto=0.5"), len(inbox)) == ("failed", 1)


def test_the_programs_own_requests_are_left_alone_during_a_delivery():
    with http_server() as hook, http_server() as own, ThreadPoolExecutor() as pool:
        hook.answers, own.refusals = [Answer(delay=0.5)], 1
        delivery = pool.submit(outcome, f"json://{hook.address}")
        while not (hook.arrivals or delivery.done()):
            time.sleep(0.01)
        assert requests.post(f"http://{own.address}", "x").status_code == 503
        assert delivery.result() == "sent"
