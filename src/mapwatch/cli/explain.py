"""`mapwatch explain`."""

from typing import TYPE_CHECKING, Annotated

import typer

from mapwatch.cli.terminal import Conf, PublishedDate, Verbose, terminal
from mapwatch.errors import ConfigError, printable

if TYPE_CHECKING:
    from mapwatch.analysis.explain import Explanation
    from mapwatch.analysis.story import Side

_MOST_MISSED = 10


def explain(
    query: Annotated[
        list[str], typer.Argument(metavar="QUERY", help="As a user would type it, in any case.")
    ],
    conf: Conf,
    date: PublishedDate = None,
    baseline: Annotated[
        str | None,
        typer.Option(metavar="YYYY-MM-DD", help="The day to compare with. Default: the last good."),
    ] = None,
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="Such as device=mobile or arm=b; may be repeated."),
    ] = None,
    verbose: Verbose = False,
) -> None:
    """Show one query: its lists before and after, its AP rank by rank, and why each label is so."""
    with terminal(verbose):
        for limit in where or ():
            if "=" not in limit:
                raise ConfigError(f"--where {limit!r} has no value. Write it as device=mobile.")
        limits = dict(limit.partition("=")[::2] for limit in where or ())

        from mapwatch.analysis import explain as analysis
        from mapwatch.published import open_warehouse

        day = open_warehouse(conf).day(date)
        found = analysis.explain(day, " ".join(query), baseline, limits)
        _print_figures(found)
        _print_lists(found)


def _print_figures(found: Explanation) -> None:
    from mapwatch.cli.tables import number, print_unwrapped, table_of

    whole, day, k = found.whole, found.day, found.day.settings["k"]
    assert whole.after
    name, band = f"AP@{k}" if k else "AP", f", a {found.frequency} query" if found.frequency else ""
    print(f"{whole.query!r} on {day.date}{band}")
    for alert in found.alerts:
        print(f"Open alert: {alert.title}.")
        if alert.cause == "conflict":
            print("While it conflicts, trust a grade over a label from clicks.")
    if whole.after.ap is None:
        print("It is not scored: it has no grade, and its clicks call no result relevant yet.")
        return
    if whole.before:
        print(f"Both days are judged by the labels of {day.date}, so only the lists differ.")
    elif found.baseline:
        print(f"There is no such search on {found.baseline} to compare with.")
    before = ["searches", f"{name} {found.baseline}"] if whole.before else []
    table = table_of(
        "device", *before, "searches", f"{name} {day.date}", *["change"][: len(before)]
    )
    for device, story in found.by_device.items():
        sides = [story.before, story.after] if before else [story.after]
        cells = [c for s in sides for c in ((f"{s.searches:,}", number(s.ap)) if s else ("0", "-"))]
        change = [f"{0 - story.loss:+.3f}" if story.before else "-"] if before else []
        table.add_row(printable(device), *cells, *change)
    print()
    print_unwrapped(table)
    if len(found.history) > 1:
        print("\nAs published, for all searches, each day on its own labels, which move it too")
        table = table_of("date", "searches", name)
        for row in found.history:
            table.add_row(str(row["date"]), f"{row['searches']:,}", number(row["ap"]))
        print_unwrapped(table)


def _print_lists(found: Explanation) -> None:
    from mapwatch.cli.tables import print_unwrapped, table_with

    before, after = found.focus.before, found.focus.after
    assert after
    scope = "".join(f", {name}={value}" for name, value in found.limits.items())
    if before and before.ranks == after.ranks:
        print(f"\nThe commonest list is the same as on {before.date}.")
        before = None
    if before:
        _print_list(f"Before: {before.date}{scope}", before, after, "now")
    _print_list(f"{'After: ' if before else ''}{after.date}{scope}", after, before, "was")
    if after.missed:
        print("\nRelevant, and adding nothing to that AP")
        table = table_with({"document": False, "rank": True, "evidence": False})
        for label in after.missed[:_MOST_MISSED]:
            rank = after.ranks.get(label.doc_id, "not shown")
            table.add_row(printable(label.doc_id), str(rank), label.evidence)
        print_unwrapped(table)
        if len(after.missed) > _MOST_MISSED:
            print(f"And {len(after.missed) - _MOST_MISSED:,} more.")
    print(
        "\nA grade is an editor's, and always wins. Clicks are of the "
        f"{found.day.settings['window_days']}-day label window;\np is the chance of relevance from "
        "them alone, allowing for rank."
    )


def _print_list(title: str, side: Side, other: Side | None, then: str) -> None:
    from mapwatch.cli.tables import print_unwrapped, table_with

    print(f"\n{printable(title)}")
    if side.lists > 1:
        print(
            f"The commonest of {side.lists:,} lists, shown in {side.list_searches:,} of "
            f"{side.searches:,} searches."
        )
    if not side.results:
        print("No results.")
        return
    headings = {"rank": True, **({then: True} if other else {}), "document": False, "label": False}
    table = table_with(headings | {"precision": True, "evidence": False})
    for result in side.results:
        label, absent = result.label, "gone" if then == "now" else "new"
        moved = [str(other.ranks.get(label.doc_id, absent))] if other else []
        precision = f"{result.hits}/{result.rank}" if result.hits else ""
        cells = (printable(label.doc_id), label.word, precision, label.evidence)
        table.add_row(str(result.rank), *moved, *cells)
    print_unwrapped(table)
    if side.ap is not None:
        print(side.working)
