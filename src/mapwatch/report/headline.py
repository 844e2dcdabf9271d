"""The day's verdict, in plain words."""

from typing import NamedTuple

from mapwatch.alerts.log import Alert
from mapwatch.analysis.comparisons import Row, against, satisfaction, witnesses
from mapwatch.changes.cells import Cell
from mapwatch.report.contents import Contents
from mapwatch.report.words import day_of, percent, place_of

CAUSES = {
    "ordering": "The loss is mostly in ordering: relevant results are shown lower, or give way to "
    "worse ones.",
    "recall": "The loss is mostly in recall: relevant results are missing from the lists.",
    "conflict": "The sources of evidence disagree, so this counts as a regression until they agree "
    "or someone accepts it.",
}


class Headline(NamedTuple):
    tone: str  # A verdict.
    title: str
    sentences: list[str]


def headline(contents: Contents) -> Headline:
    whole = contents.changes.get(Cell())
    if contents.regression:
        return _regression(contents)
    if not contents.day.overall["queries"]:
        advice = "Clicks are still too few to call any result relevant. More days or grades help."
        return Headline("too_little_data", "No query could be scored yet", [advice])
    if not whole or not contents.baseline:
        advice = "Changes and alerts begin with the next published day."
        return Headline("too_little_data", "No earlier day to compare with yet", [advice])

    verdict, sentences = whole["verdict"], _told(whole, "MAP")
    if verdict in ("same", "too_little_data"):
        seen = whole["detectable_drop"]
        reach = (
            f"A drop of {seen:.1%} would have shown." if seen else "Even a large drop could hide."
        )
        sentences.append(reach)
    title = {
        "same": "Search is holding steady",
        "better": "Search got better",
        "worse": "Search got worse",
        "conflicting": "Search may have got worse: the evidence conflicts",
        "too_little_data": "Too little data to tell whether search changed",
    }[verdict]
    ended = [a for _, a in contents.incidents if a.date == contents.day.date and not a.is_open]
    sentences += [f"{alert.title}." for alert in ended] or ["No regression is open."]
    if contents.broken:
        reason = "MAP counts each query once, so it hardly shows a few busy ones."
        return Headline("worse", _broken(contents.broken), [reason, *sentences])
    return Headline(verdict, title, sentences)


def _broken(alert: Alert) -> str:
    if (count := len(alert.losers)) == 1:
        return "A busy query broke" if alert.status == "opened" else "A busy query is still broken"
    return f"{count} busy queries {'broke' if alert.status == 'opened' else 'are still broken'}"


def _regression(contents: Contents) -> Headline:
    alert, cell = contents.regression, contents.cell
    assert alert
    where, opened = place_of(cell), contents.log.find(incident=alert.incident)[0].date
    if not alert.cause or not alert.baseline_date or cell not in contents.changes:
        since = f"The alert has been open since {day_of(opened)}."
        return Headline(
            "worse", f"Search is not yet seen to have recovered {where}", [alert.message, since]
        )

    sentences = _told(contents.changes[cell], f"MAP {where}")
    steady = [
        place_of(other)
        for other in sorted(contents.changes, key=lambda other: other.name)
        if other.limits.keys() == cell.limits.keys()
        and sum(other.limits[name] != value for name, value in cell.limits.items()) == 1
        and contents.changes[other]["verdict"] == "same"
        and contents.changes[other]["change_high"] >= 0  # Short of an alert is not yet steady.
    ]
    if steady:
        sentences.append(f"It held steady {' and '.join(steady[:3])}.")
    sentences.append(CAUSES[alert.cause])
    if opened < alert.date:
        sentences.append(f"The alert has been open since {day_of(opened)}.")
    if alert.cause == "conflict":
        verb = "may have got" if opened == alert.date else "may still be"
        return Headline(
            "conflicting", f"Search {verb} worse {where}: the evidence conflicts", sentences
        )
    verb = "got" if opened == alert.date else "is still"
    return Headline("worse", f"Search {verb} worse {where}", sentences)


def _told(row: Row, subject: str) -> list[str]:
    start = f"{against(row, day_of)}, {subject}"
    if row["verdict"] != "conflicting":
        return [] if row["change"] is None else [f"{start} {_moved(row)}."]
    said = [f"by {name} it {_moved(each)}" for name, each in witnesses(row).items()]
    sentence = f"{start} is in dispute{': ' if said else ''}{', and '.join(said)}."
    return [*filter(None, (sentence, satisfaction(row)))]


def _moved(row: Row) -> str:
    change, interval = (
        row["change"],
        f"{percent(row['change_low'])} to {percent(row['change_high'])}",
    )
    size = {"worse": f"fell {-change:.1%}", "better": f"rose {change:.1%}"}
    return f"{size.get(row['verdict'], f'moved {percent(change)}')} (95% interval {interval})"
