"""The requests that pagers get, read as each service's API describes them."""

import json
from urllib.parse import unquote

import pytest
from servers import Answer, in_place_of_every_host
from support import DATE
from typer.testing import CliRunner
from warehouses import stored

from mapwatch.alerts.delivery import deliver, open_destinations
from mapwatch.alerts.log import Alert
from mapwatch.cli import app

PAGERDUTY, OPSGENIE, SPLUNK = "pagerduty://route@key", "opsgenie://key", "splunk://route@key"


def fields(key, action, *closing):
    return lambda path, body: (body.get(key), "close" if body.get(action) in closing else "open")


def splunk(path, body):
    actions = {"CRITICAL": "open", "WARNING": "open", "RECOVERY": "close", "INFO": "note"}
    return body["entity_id"], actions[body["message_type"]]


def opsgenie(path, body):
    if path.endswith("/v2/alerts"):
        return body.get("alias"), "open"
    alias, action = path.partition("/v2/alerts/")[2].split("/")
    actions = {"close?identifierType=alias": "close", "notes?identifierType=alias": "note"}
    return unquote(alias), actions[action]


pagerduty = fields("dedup_key", "event_action", "resolve")
PAGERS = {
    PAGERDUTY: pagerduty,
    OPSGENIE: opsgenie,
    SPLUNK: splunk,
    "jira://key": opsgenie,
    "https://alert.victorops.com/integrations/generic/20131114/alert/key/route": splunk,
    "firehydrant://token": fields("idempotency_key", "status", "CLOSED"),
    "goalert://pager.example/00000000-0000-4000-8000-000000000000": fields(
        "dedup", "action", "close"
    ),
    "ilert://key": fields("alertKey", "eventType", "RESOLVE"),
    "incidentio://source/token": fields("deduplication_key", "status", "resolved"),
    "pagertree://int_abcdefghijk": fields("id", "event_type", "resolve"),
    "signl4://secret": fields("X-S4-ExternalID", "X-S4-Status", "resolved"),
    "squadcast://key": fields("event_id", "status", "resolve"),
    # Nothing in an address may merge two incidents, or keep one from closing.
    f"{PAGERDUTY}?dedup=mine&action=trigger&overflow=split": pagerduty,
    f"{OPSGENIE}?alias=my/own&action=note&entity=search": opsgenie,
    f"{SPLUNK}/mine?action=warning": splunk,
}


@pytest.fixture
def web():
    with in_place_of_every_host() as server:
        yield server


def send(address, status="opened", incident="regression-1", site="de", title="T", message="M"):
    """As a process of its own would: nothing is kept from the last call."""
    alert = Alert(DATE, incident, "regression", status, title, message)
    deliver([alert], open_destinations([address]), site)
    assert alert.delivery == "sent"


def incidents(web, read):
    """Whether each incident is open, in the order in which they were opened."""
    found = []
    for path, _, body in web.requests:
        key, action = read(path, json.loads(body))
        same = [each for each in found if each["is_open"] and key and each["key"] == key]
        if action == "open" and not same:
            found.append({"key": key, "is_open": True})
        elif action == "close" and same:
            same[0]["is_open"] = False
    return [each["is_open"] for each in found]


@pytest.mark.parametrize("address", PAGERS)
def test_an_incident_opens_once_and_only_its_own_recovery_closes_it(web, address):
    send(address, title="MAP fell")
    send(address, incident="data-1", title="MAP fell")
    send(address, site="fr", title="MAP fell")
    send(address, "ongoing", title="MAP is still down", message="It is worse")
    assert "It is worse" in web.requests[-1][2]
    assert incidents(web, PAGERS[address]) == [True, True, True]
    send(address, "resolved", title="MAP has recovered")
    assert incidents(web, PAGERS[address]) == [False, True, True]


def test_broken_queries_and_a_conflict_are_incidents_of_their_own(web, broken_queries, clickbait):
    queries = stored(broken_queries, "alerts", kind="query")
    rows = [queries[0], *stored(clickbait, "alerts", cause="conflict"), queries[-1]]
    deliver([Alert(**row) for row in rows], open_destinations([PAGERDUTY]), "de")
    assert incidents(web, pagerduty) == [False, True]
    assert queries[0]["losers"][0]["query"] in web.requests[0][2]
    assert "the evidence conflicts" in web.requests[1][2]


def test_an_incidents_key_is_the_same_in_every_process_and_release(web):
    send(PAGERDUTY)
    # printf '["de", "regression-1"]' | sha256sum
    assert web.messages[0]["dedup_key"] == "mapwatch-65665b438f18d986e90c65b46bfe0058"


def test_long_text_is_fitted_to_each_pager_and_none_is_lost(web):
    site, message = "椅" * 100, "椅子 fell\n" * 200 + "The end."
    for address in (f"{PAGERDUTY}?dedup={'椅' * 300}", OPSGENIE, SPLUNK):
        send(address, site=site, title="MAP fell 12.0% overall (2024-12-31)", message=message)
    duty, genie, on_call = web.messages
    assert len(duty["dedup_key"].encode()) <= 255
    assert len(duty["payload"]["summary"].encode()) <= 1024
    assert "MAP fell 12.0%" in duty["payload"]["summary"]
    assert duty["payload"]["custom_details"]["mapwatch"] == message
    assert len(genie["message"]) <= 130
    for text in (genie["description"], on_call["state_message"]):
        assert text == f"mapwatch [{site}]: MAP fell 12.0% overall (2024-12-31)\n{message}"


def test_the_rest_of_an_address_is_kept(web):
    send(f"{PAGERDUTY}?region=eu&severity=warning&dedup=mine&+team=search")
    send(f"{SPLUNK}?action=warning")
    send(f"{OPSGENIE}?region=eu", "resolved")
    (duty, on_call, _), (to_duty, _, to_genie) = web.messages, web.requests
    assert to_duty[0] == "/events.eu.pagerduty.com/v2/enqueue"
    assert duty["dedup_key"].startswith("mine-")
    assert duty["payload"]["severity"] == "warning"
    assert duty["payload"]["custom_details"]["team"] == "search"
    assert on_call["message_type"] == "WARNING"
    assert to_genie[0].startswith("/api.eu.opsgenie.com/v2/alerts/")
    assert to_genie[1]["Authorization"] == "GenieKey key"


def test_no_opsgenie_team_is_dropped_as_a_duplicate(web):
    send(f"{OPSGENIE}/#search/#platform")
    send(f"{OPSGENIE}/#data")
    teams = [{each["name"] for each in message["responders"]} for message in web.messages]
    assert (teams, incidents(web, opsgenie)) == ([{"search", "platform"}, {"data"}], [True, True])


def run_test_alert(folder, address):
    conf = folder / "conf.yaml"
    sources = {"impressions": {"path": "i"}, "qrels": {"path": "q"}}
    conf.write_text(json.dumps({"warehouse": "w", "alerts": {"destinations": address}} | sources))
    return CliRunner().invoke(app, ["test-alert", "--conf", conf])


@pytest.mark.parametrize(
    ("address", "left"), [(PAGERDUTY, [False]), (OPSGENIE, [False]), (SPLUNK, [])]
)
def test_a_test_arrives_and_leaves_no_incident_open(web, tmp_path, address, left):
    assert run_test_alert(tmp_path, address).exit_code == 0
    assert "mapwatch [w]: test message" in web.requests[0][2]
    assert incidents(web, PAGERS[address]) == left


def test_a_test_incident_that_cannot_be_closed_is_reported(web, tmp_path):
    web.answers = [Answer(), Answer(403)]
    done = run_test_alert(tmp_path, OPSGENIE)
    assert done.exit_code == 1
    assert "left open: not accepted, HTTP 403" in done.output
