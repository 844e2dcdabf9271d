"""What alerts say, as a title and a message in plain text."""

import datetime as dt
from collections.abc import Iterator, Sequence

from mapwatch.alerts.log import Alert, Status, Topic
from mapwatch.changes.attribution import Loser
from mapwatch.changes.change_test import Findings
from mapwatch.changes.verdicts import Change
from mapwatch.changes.witnesses import CLICKS_ALONE
from mapwatch.errors import printable, quoted
from mapwatch.sources.text import UNKNOWN

Words = tuple[str, str]
_LISTED, _LISTED_FILES = 5, 10
_TELLING = 2  # Standard errors.
_GAINED = 0.01  # Of the traffic.
_TO_ACCEPT = "If it is intended, run: mapwatch accept --conf FILE"


def regression(
    status: Status, date: dt.date, baseline: dt.date, found: Findings, *, is_slide: bool
) -> Words:
    assert found.worst
    change, where = found.changes[found.worst], _where(found.worst.name)
    ranker = found.suspects.get("ranker")
    version = f" with {_served('ranker', ranker.value)}" if ranker else ""
    against = f"Against {baseline}"
    if (nights := found.nights[1]) > 1:
        against += f", over the last {nights} nights"
    if found.cause == "conflict":
        title = f"MAP may be down {where}{version}: the evidence conflicts ({date})"
        lines = [f"{against}, the evidence on MAP {where} conflicts:", *_testimony(found)]
    else:
        verb = "is still down" if status == "ongoing" else "has slid" if is_slide else "fell"
        title = f"MAP {verb} {-(change.change or 0):.1%} {where}{version} ({date})"
        lines = [f"{against}, MAP {where} changed by {size(change)}.", *_particulars(found)]
    lines += _suspects(found)
    if found.losers and (found.cause != "conflict" or change.label_source == "editorial"):
        lines += ["", "Queries that lost most (expected AP), and their relevant results that fell:"]
        lines += map(_loser, found.losers[:_LISTED])
    end = "the evidence agrees" if found.cause == "conflict" else "MAP recovers"
    return title, "\n".join([*lines, "", f"It stays open until {end}. {_TO_ACCEPT}"])


def _particulars(found: Findings) -> Iterator[str]:
    assert found.worst
    change = found.changes[found.worst]
    if change.change_weighted is not None:
        yield f"With each query weighted by its searches: {change.change_weighted:+.1%}."
    if found.worst.limits and (whole := found.named("all")) and whole.change is not None:
        yield f"Over all searches: {size(whole)}."
    if change.label_source == "editorial" and "clicks" in found.testimony.estimates:
        yield "This is by editors' grades."
    if found.cause == "recall":
        yield f"Mostly lost recall ({found.recall_share:.0%}): relevant results are missing."
    else:
        share = 1 - found.recall_share
        yield f"Mostly worse ordering ({share:.0%}): relevant results are shown lower."


def _testimony(found: Findings) -> Iterator[str]:
    assert found.worst
    clicks, grades = (found.named(found.worst.name, name) for name in (CLICKS_ALONE, "editorial"))
    for name, said in (("clicks", clicks), ("editors' grades", grades)):
        if said and said.change is not None:
            yield f"- By {name}, it changed by {size(said)}."
    z, promised = found.testimony.satisfaction.get(found.worst, (0.0, 0.0))
    if abs(z) < _TELLING <= abs(z - promised):
        yield "- How well clicked results satisfy, going by dwell, does not bear the clicks out."
    elif abs(z) >= _TELLING:
        yield (
            f"- The results that rose satisfy {'less' if z < 0 else 'more'} once they are clicked, "
            f"going by dwell, last clicks and conversions ({abs(z):.1f} standard errors)."
        )
    if clicks and clicks.verdict == "better":
        yield "A ranker that favours tempting results over relevant ones does this."
    else:
        yield "Results that are relevant but look less tempting do this."
    yield "To settle it, have some graded: mapwatch export queue --conf FILE --out to-judge.csv"


def _suspects(found: Findings) -> Iterator[str]:
    for name, (value, before, after, predecessor) in found.suspects.items():
        route = f"is served by {_served(name, value)}"
        if after - before >= _GAINED and predecessor != value:
            route = f"went from {_served(name, predecessor)} to {_served(name, value)}"
            after -= before
        yield f"Look first at the {after:.0%} of traffic that {route}."
    if shift := found.shift:
        yield (
            f"Searches with {printable(shift.segment)} {quoted([shift.value])} went from "
            f"{shift.before:.0%} to {shift.after:.0%}. If that column describes users and not the "
            "ranker, alerts.adjust_for holds its mix constant."
        )


def further(previous: dt.date, found: Findings) -> str:
    assert found.worst
    change, where = found.changes[found.worst], _where(found.worst.name)
    if found.cause == "conflict":
        return "\n".join(
            [f"\n\nAgainst {previous}, the evidence {where} conflicts:", *_testimony(found)]
        )
    return f"\n\nIt is worse than on {previous}: {size(change)} {where}."


def fallen_further(date: dt.date, found: Findings) -> str:
    assert found.worst
    drop, where = -(found.changes[found.worst].change or 0), _where(found.worst.name)
    if found.cause == "conflict":
        return f"MAP may have fallen further {where}: the evidence conflicts ({date})"
    return f"MAP fell a further {drop:.1%} {where} ({date})"


def queries(date: dt.date, baseline: dt.date, broken: Sequence[Loser]) -> Words:
    which = f"{len(broken)} busy queries"
    which = which if len(broken) > 1 else f"The busy query {quoted([broken[0].query])}"
    lines = [f"Against {baseline} (expected AP), with their relevant results that fell:"]
    lines += [*map(_loser, broken), "", f"It stays open until they recover. {_TO_ACCEPT}"]
    return f"{which} broke ({date})", "\n".join(lines)


def queries_over(date: dt.date, baseline: dt.date, broken: Sequence[Loser]) -> Words:
    if not broken:
        return f"The busy queries have recovered ({date})", f"None is far below {baseline} now."
    lines = [f"These are still below {baseline}, and are now taken as they are:"]
    return f"The alert on busy queries has lapsed ({date})", "\n".join(
        [*lines, *map(_loser, broken)]
    )


def without_new_drop(
    status: Status, date: dt.date, segment: str, baseline: dt.date | None, now: Change, of: str
) -> Words:
    """`now` is the change in the cell `of`, which is the whole where `segment` is gone."""
    state = "has recovered" if status == "resolved" else "is not yet seen to have recovered"
    measured = "there is too little data" if now.change is None else f"the change is {size(now)}"
    message = f"Against {baseline}, {measured}."
    if of != segment and now.change is not None:
        message += f" That is over all searches: there are none to compare {_where(segment)}."
        segment = of
    return f"MAP {_where(segment)} {state} ({date})", message


def accepted(date: dt.date, incident: Alert, reason: str | None) -> Words:
    size = "possible drop" if incident.cause == "conflict" else "drop"
    what = {
        "regression": f"{size} in MAP {_where(incident.segment)}",
        "query": "drop in busy queries",
        "data": "break in comparisons",
    }[incident.kind]
    return f"The {what} was accepted", f"{date} is the new baseline.{_because(reason)}"


def given_up(dates: Sequence[dt.date], reason: str | None) -> Words:
    message = f"Nothing is published for it, unless it is run after all.{_because(reason)}"
    return f"The gap of {_span(dates)} was accepted", message


def withdrawn(date: dt.date) -> Words:
    return f"The MAP alert of {date} is withdrawn", "A rerun of the date found no regression."


def overtaken(found_on: dt.date, date: dt.date) -> Words:
    message = f"A rerun raised it, and {date} was already published without it."
    return f"The alert of {found_on} is past", message


def blocked(date: dt.date, failures: Sequence[str]) -> Words:
    lines = ["The quality gate stopped the date, and nothing was published for it:"]
    return f"The search data of {date} is faulty", "\n".join(lines + [f"- {f}" for f in failures])


def failed(dates: Sequence[dt.date], cause: str) -> Words:
    return f"The run of {_span(dates)} failed", f"{cause}\n\n{_to_fill(dates)}"


def unrecorded(dates: Sequence[dt.date], cause: str) -> Words:
    title, _ = failed(dates, cause)
    lines = "The warehouse has no record of this alert, so no later run will resolve it."
    return title, f"{cause}\n\nSearch quality is unknown until the run succeeds. {lines}"


def missed(dates: Sequence[dt.date]) -> Words:
    cause = "The job was not started, or was killed before it could write anything."
    return f"No run is recorded for {_span(dates)}", f"{cause}\n\n{_to_fill(dates)}"


def damaged(files: Sequence[tuple[str, Sequence[dt.date]]]) -> Words:
    """Each file of the warehouse, with the dates that it held."""
    lines = ["They were taken out of their tables, and are kept in the folder _damaged:"]
    lines += [
        f"- {printable(file)}" + (f", with rows of {_span(dates)}" if dates else "")
        for file, dates in files[:_LISTED_FILES]
    ]
    lines += [f"- and {len(files) - _LISTED_FILES:,} more"] * (len(files) > _LISTED_FILES)
    lines += ["", "To get their rows back, run those dates again, unless this run did."]
    if any(file.startswith("alerts/") for file, _ in files):
        lines += ["Incidents that were open are forgotten: close them at your pager by hand."]
    return "Files of the warehouse were damaged", "\n".join(lines)


def uncompared(
    date: dt.date, baseline: dt.date, now: Change, usual: float | None, cause: str
) -> Words:
    drop = now.detectable_drop
    reach = f"A drop of {drop:.0%} could hide" if drop else "No drop, however large, would show"
    reach += f", where one of {usual:.1%} usually shows." if usual else "."
    lines = [f"The date is published, but has no verdict against {baseline}. {reach}", cause, ""]
    lines += [
        f"Until a night can be compared with it, {baseline} stays the baseline. If the change is "
        "here to stay, run: mapwatch accept --conf FILE"
    ]
    return f"Search on {date} could not be compared with the days before", "\n".join(lines)


def over(topic: Topic, date: dt.date) -> Words:
    """The end of a fault of the data."""
    return {
        "data": (f"The search data of {date} is published", "A rerun of the date went through."),
        "uncompared": (f"Search can be compared again ({date})", "The night has been tested."),
        "damage": (f"The warehouse can be read ({date})", "No further file was found damaged."),
    }[topic]


def size(change: Change) -> str:
    low, high = change.change_low, change.change_high
    return f"{change.change:+.1%} (95% interval {low:+.1%} to {high:+.1%})"


def _span(dates: Sequence[dt.date]) -> str:
    return f"{dates[0]} to {dates[-1]}" if len(dates) > 1 else str(dates[0])


def _to_fill(dates: Sequence[dt.date]) -> str:
    span = f"--date {dates[0]}" + (f" --to {dates[-1]}" if len(dates) > 1 else "")
    return (
        "Search quality is unknown for that time.\n"
        f"To fill the gap: mapwatch run --conf FILE {span}\n"
        f"To leave it: mapwatch accept --conf FILE --date {dates[0]}"
    )


def _because(reason: str | None) -> str:
    return f" Reason: {printable(reason)}" if reason else ""


def _served(name: str, value: str) -> str:
    return f"no {name}" if value == UNKNOWN else f"the {name} {quoted([value])}"


def _where(segment: str) -> str:
    return "overall" if segment == "all" else f"for {printable(segment[:80])}"


def _loser(loser: Loser) -> str:
    falls = (
        f"{quoted([fall.doc_id])} {fall.rank_before} to {fall.rank_after or 'gone'}"
        for fall in loser.documents
    )
    line = f"- {quoted([loser.query])}: {loser.ap_before:.2f} to {loser.ap_after:.2f}"
    return f"{line}; rank of {', '.join(falls)}" if loser.documents else line
