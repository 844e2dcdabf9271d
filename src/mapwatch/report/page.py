"""Fill the templates."""

import html
import os
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from mapwatch.analysis import comparisons
from mapwatch.analysis.day import Day
from mapwatch.analysis.explain import Explanation
from mapwatch.changes.cells import Cell
from mapwatch.dates import yesterday
from mapwatch.exports.files import new_file
from mapwatch.report import charts, words
from mapwatch.report.contents import Contents
from mapwatch.report.headline import CAUSES, headline
from mapwatch.report.queries import find_queries
from mapwatch.segments.frequency import BANDS
from mapwatch.sources.text import ALL

_OPENING = b'<!doctype html>\n<html lang="en">\n<head>\n<meta name="generator" content="mapwatch">'
_DEVICE_LINES = 3

_TEMPLATES = Environment(
    loader=PackageLoader("mapwatch.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
for _filter in (words.number, words.count, words.share, words.percent, words.day_of, words.text):
    _TEMPLATES.filters[_filter.__name__] = _filter
_TEMPLATES.filters |= {"place_of": words.place_of, "heat": charts.heat, "shell": shlex.quote}
_TEMPLATES.filters |= {
    "index_interval": words.index_interval,
    "against": lambda row: comparisons.against(row, words.day_of),
    "witnesses": comparisons.witnesses,
    "satisfaction": comparisons.satisfaction,
}


@dataclass(frozen=True)
class Page:
    html: str = field(repr=False)

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """An earlier report is replaced, and any other file only with `force`."""
        with new_file(Path(path), force=force or _is_ours(Path(path))) as file:
            file.write(self.html.encode())

    def _repr_html_(self) -> str:
        """In a frame, so that the page's style and the notebook's leave each other alone."""
        source = html.escape(self.html)
        return (
            f'<iframe sandbox srcdoc="{source}" style="width:100%;height:46rem;border:0"></iframe>'
        )


def report_page(day: Day, days: int, *, is_latest: bool) -> Page:
    contents = Contents(day, days, is_latest)
    span, k = (contents.first, day.date), day.settings["k"]
    devices = contents.devices if len(contents.devices) > 1 else []

    def index_charts(*cells: Cell) -> dict[Cell, charts.Chart]:
        histories = {cell: contents.histories.get(cell, []) for cell in cells}
        return charts.index_charts(histories, *span, contents.launches)

    changes = {cell: contents.change_history(cell) for cell in (contents.cell, Cell())}
    curves = contents.label_quality.get(ALL, {}).get("position_bias") or {}
    curves = {name: curves[name] for name in (ALL, *devices[:_DEVICE_LINES]) if name in curves}
    filled = _TEMPLATES.get_template("report.html").render(
        c=contents,
        day=day,
        at=f"@{k}" if k else "",
        everything=Cell(),
        headline=headline(contents),
        causes=CAUSES,
        days_late=(yesterday(day.settings["timezone"]) - day.date).days * is_latest,
        queries=find_queries(contents),
        roles=comparisons.ROLES,
        history=contents.histories[Cell()],
        index_chart=index_charts(Cell()).get(Cell()),
        index_parts=[
            index_charts(*(Cell(device=device) for device in devices)),
            index_charts(*map(Cell, BANDS)),
        ],
        change_charts={
            cell: charts.change_chart(rows, *span, [r for each in changes.values() for r in each])
            for cell, rows in changes.items()
            if any(row["change"] is not None for row in rows)
        },
        bias_chart=charts.bias_chart(curves, min(max(k or 20, 5), 30)) if curves else None,
    )
    return Page(filled)


def query_page(found: Explanation) -> Page:
    return Page(_TEMPLATES.get_template("query.html").render(found=found, day=found.day))


def _is_ours(path: Path) -> bool:
    if not (path.is_file() and os.access(path, os.R_OK)):
        return False
    with path.open("rb") as file:
        return file.read(len(_OPENING)) == _OPENING
