"""What follows from publishing a date against the gate."""

import datetime as dt
from collections.abc import Mapping

from mapwatch.alerts.log import Alert
from mapwatch.quality.gate import Gate
from mapwatch.quality.profile import Profile

_FORCED = "was published with --force"


def mark(gate: Gate) -> dict[str, int]:
    """What the day's profile keeps of it."""
    suites = {outcome.suite for outcome in gate.overridden}
    return {"forced": 1, "resets": int("usual" in suites)} if suites else {}


def caution(alert: Alert | None, gate: Gate, profiles: Mapping[dt.date, Profile]) -> None:
    """Have an alert say first that its date, or its baseline, did not pass the gate."""
    if alert is None or _FORCED in alert.message:
        return
    doubt = ", so what follows may be a fault of the data" if alert.kind != "data" else ""
    if gate.overridden:
        lines = [f"This date {_FORCED}{doubt}. The gate found:"]
        lines += [f"- {outcome.message}" for outcome in gate.overridden]
    elif alert.baseline_date and profiles.get(alert.baseline_date, Profile())["forced"]:
        lines = [f"The baseline, {alert.baseline_date}, {_FORCED}{doubt}."]
    else:
        return
    alert.title += " [forced data]"
    alert.message = "\n".join([*lines, "", alert.message])
