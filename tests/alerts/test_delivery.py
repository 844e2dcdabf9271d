import logging

import pytest
from servers import http_server, smtp_server
from support import DATE
from typer.testing import CliRunner

from mapwatch import ConfigError
from mapwatch.alerts.delivery import deliver, open_destinations
from mapwatch.alerts.log import Alert
from mapwatch.cli import app

TEXT = "'<!channel> <b>größe</b> 椅子 @everyone'"


def alert(title="MAP fell"):
    return Alert(DATE, "regression", "regression", "opened", title, TEXT)


@pytest.fixture
def web():
    with http_server() as server:
        yield server


def test_a_webhook_gets_the_text_as_it_is_after_a_retry(web):
    web.refusals, sent = 1, alert()
    deliver([sent], open_destinations([f"json://{web.address}/hook"]), "shop")
    assert [(m["title"], m["message"]) for m in web.messages] == [
        ("mapwatch [shop]: MAP fell", TEXT)
    ]
    assert (sent.delivery, sent.delivery_error) == ("sent", None)


def test_mail_holds_no_markup_from_queries():
    with smtp_server() as (port, inbox):
        address = f"mailto://127.0.0.1:{port}?from=mapwatch@example.com&to=search@example.com"
        deliver([alert()], open_destinations([address]), "shop")
    (mail,) = inbox
    assert mail["Subject"] == "mapwatch [shop]: MAP fell"
    for part in (part for part in mail.walk() if not part.is_multipart()):
        assert "größe" in part.get_content()
        assert part.get_content_subtype() == "plain" or "<b>" not in part.get_content()


def test_a_query_cannot_page_a_chat(web):
    deliver([alert()], open_destinations([f"mmost://{web.address}/token"]), "shop")
    assert "everyone" in web.messages[0]["text"]
    assert "@everyone" not in web.messages[0]["text"]


def test_a_failure_is_kept_without_secrets_and_only_the_missed_destination_gets_it_later(
    web, caplog
):
    caplog.set_level(logging.DEBUG)
    alerts = [alert("first"), alert("second")]
    with http_server() as down:
        down.refusals = 3
        destinations = open_destinations([f"json://{s.address}/s3cret" for s in (web, down)])
        deliver(alerts, destinations, "shop")
        assert {a.delivery_error for a in alerts} == {"Not delivered to destination 2 (json)."}
        assert {a.delivery for a in alerts} == {"failed"}
        deliver(alerts, destinations, "shop")
    for server in (web, down):
        assert [m["title"] for m in server.messages] == [
            "mapwatch [shop]: first",
            "mapwatch [shop]: second",
        ]
    assert "s3cret" not in caplog.text + repr(alerts)


def test_a_bad_address_is_refused_without_being_shown():
    with pytest.raises(ConfigError, match="destination 1") as caught:
        open_destinations(["nosuch://user:s3cret@host"])
    assert "s3cret" not in str(caught.value)


def test_one_entry_may_hold_several_addresses(web):
    both = f"json://{web.address}/a, json://{web.address}/b"
    deliver([alert()], open_destinations([both]), "shop")
    assert [path for path, _, _ in web.requests] == ["/a", "/b"]


def test_the_command_sends_a_test_message(web, tmp_path):
    conf = tmp_path / "conf.yaml"
    base = "warehouse: w\nimpressions: {path: i}\nqrels: {path: q}\n"
    conf.write_text(base + "alerts:\n  destinations: ['${HOOK}']\n")
    done = CliRunner().invoke(
        app, ["test-alert", "--conf", conf], env={"HOOK": f"json://{web.address}"}
    )
    assert (done.exit_code, web.messages[0]["title"]) == (0, "mapwatch [w]: test message")
    conf.write_text(base)
    assert CliRunner().invoke(app, ["test-alert", "--conf", conf]).exit_code == 2
