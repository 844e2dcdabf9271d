"""What the report's sections show, read from the tables as each is first needed."""

import datetime as dt
from collections.abc import Iterable
from functools import cached_property

from mapwatch.alerts.log import Alert, AlertLog
from mapwatch.analysis import comparisons
from mapwatch.analysis.day import Day
from mapwatch.changes.cells import Cell
from mapwatch.changes.verdicts import ALARMING
from mapwatch.quality.facts import under
from mapwatch.segments.frequency import BANDS
from mapwatch.sources.text import ALL
from mapwatch.warehouse.local import Row
from mapwatch.warehouse.sql import WHOLE_DAY, between, literal

_DEVICES, _VALUES, _ATTEMPTS = 4, 12, 10
_MERGED = "label_source = 'merged'"


class Contents:
    """With `is_latest`, what went wrong on later dates, and kept them unpublished, is told too."""

    def __init__(self, day: Day, days: int, is_latest: bool) -> None:
        self.day, self._rows = day, day.reader.rows
        self.first = max(day.date - dt.timedelta(days=days - 1), day.reader.dates[0])
        self._span = between(self.first, day.date)
        self._known = "true" if is_latest else f"date <= {literal(day.date)}"

    @cached_property
    def log(self) -> AlertLog:
        return AlertLog(self._rows("alerts", self._known))

    @cached_property
    def regression(self) -> Alert | None:
        return self.log.open_regression(self.day.date + dt.timedelta(days=1))

    @cached_property
    def broken(self) -> Alert | None:
        """The open alert on busy queries."""
        return self.log.open_incident("query", self.day.date + dt.timedelta(days=1))

    @cached_property
    def faults(self) -> list[Alert]:
        """The open data alerts, newest first."""
        return self.log.open_faults()[::-1]

    @cached_property
    def incidents(self) -> list[tuple[Alert, Alert]]:
        """The first and the latest alert of each incident of search in the span, newest first."""
        alerts = [alert for alert in self.log.find() if alert.kind != "data"]
        first, last = ({a.incident: a for a in order} for order in (alerts[::-1], alerts))
        return [(a, last[name]) for name, a in first.items() if last[name].date >= self.first]

    @cached_property
    def baseline(self) -> dt.date | None:
        alert = self.regression
        date: dt.date | None = (alert and alert.baseline_date) or self.day.overall["baseline_date"]
        return date

    @cached_property
    def _compared(self) -> list[comparisons.Row]:
        return comparisons.in_order(self._rows("changes", self.day.on))

    @cached_property
    def changes(self) -> dict[Cell, Row]:
        """The comparison that the open regression rests on, or else that with the last good day."""
        rows = [row for row in self._compared if row["baseline_date"] == self.baseline]
        told = (self.regression and comparisons.behind(self.regression, rows)) or None
        role = (told or next(iter(rows), {})).get("baseline")
        return _by_cell(dict(row) for row in rows if row["baseline"] == role)

    @property
    def against_each_baseline(self) -> list[comparisons.Row]:
        return [row for row in self._compared if comparisons.cell_of(row) == self.cell]

    @cached_property
    def cell(self) -> Cell:
        """Where the open regression is."""
        name = self.regression.segment if self.regression else ALL
        return next((cell for cell in self.changes if cell.name == name), Cell())

    @cached_property
    def means(self) -> dict[Cell, Row]:
        return self._means(self.day.date)

    @cached_property
    def means_before(self) -> dict[Cell, Row]:
        return self._means(self.baseline) if self.baseline else {}

    def _means(self, date: dt.date) -> dict[Cell, Row]:
        where = f"date = {literal(date)} AND {_MERGED}"
        segments = self._rows("map_by_segment", where)
        return _by_cell(self._rows("map_daily", where)) | {
            Cell(segment=f"{row['segment']}={row['value']}"): row for row in segments
        }

    @cached_property
    def devices(self) -> list[str]:
        """The busiest, and any other that is worse."""
        cells = (c for c in self.means if c.limits.keys() == {"device"} and c.segment == ALL)
        worse = {cell.device for cell, row in self.changes.items() if row["verdict"] in ALARMING}
        names = [cell.device for cell in self._busiest(cells)]
        return [name for place, name in enumerate(names) if place < _DEVICES or name in worse]

    @property
    def heat_map(self) -> dict[str, list[Cell]]:
        """Rows by device, since there may be many, and a column for each band."""
        devices = [*self.devices, ALL] if len(self.devices) > 1 else self.devices
        return {device: [Cell(band, device) for band in (*BANDS, ALL)] for device in devices}

    @cached_property
    def segments(self) -> dict[str, tuple[list[Cell], int]]:
        """Each segment's busiest values and those that are worse, and how many are left out."""
        found = {}
        for name in self.day.settings["segments"]:
            cells = self._busiest(c for c in self.means if c.segment.startswith(f"{name}="))
            kept = [
                cell
                for place, cell in enumerate(cells)
                if place < _VALUES or self.changes.get(cell, {}).get("verdict") in ALARMING
            ][: 4 * _VALUES]
            if name not in ("device", "arm") and kept:
                found[name] = kept, len(cells) - len(kept)
        return found

    def _busiest(self, cells: Iterable[Cell]) -> list[Cell]:
        return sorted(cells, key=lambda cell: (-self.means[cell]["total_searches"], cell.name))

    @cached_property
    def experiments(self) -> dict[str, list[Row]]:
        """By split. Rows that have none are of arms."""
        found: dict[str, list[Row]] = {}
        for row in self._rows("experiments", f"{self.day.on} ORDER BY total_searches DESC, arm"):
            found.setdefault(row["split"] or "arm", []).append(row)
        return dict(sorted(found.items()))

    @cached_property
    def histories(self) -> dict[Cell, list[Row]]:
        """The span's rows for the whole, each band and each device."""
        where = f"{_MERGED} AND (frequency = 'all' OR device = 'all')"
        found: dict[Cell, list[Row]] = {}
        for row in self._rows("map_daily", f"{self._span} AND {where} ORDER BY date"):
            found.setdefault(Cell(row["frequency"], row["device"]), []).append(row)
        return found

    @cached_property
    def index_start(self) -> dt.date | None:
        """The first day that has an index. Days published by an earlier release have none."""
        where = f"date <= {literal(self.day.date)} AND {WHOLE_DAY} AND map_index IS NOT NULL"
        start: dt.date | None = self._rows("map_daily", where, "min(date) AS start")[0]["start"]
        return start

    @cached_property
    def launches(self) -> list[dt.date]:
        rows = self._rows("changes", f"{self._span} AND launch", "DISTINCT date")
        return sorted(row["date"] for row in rows)

    def change_history(self, cell: Cell) -> list[Row]:
        """Against the last good day, and on the report's date against the report's baseline."""
        where = " AND ".join(f"{name} = {literal(value)}" for name, value in vars(cell).items())
        earlier = f"{self._span} AND NOT {self.day.on} AND baseline = 'last_good'"
        today = [self.changes[cell]] if cell in self.changes else []
        return self._rows("changes", f"{earlier} AND {where} ORDER BY date") + today

    @cached_property
    def sources(self) -> list[Row]:
        """The whole day under each source of labels."""
        whole = "frequency = 'all' AND device = 'all' ORDER BY label_source DESC"
        return self._rows("map_daily", f"{self.day.on} AND {whole}")

    @cached_property
    def label_quality(self) -> dict[str, Row]:
        rows = self._rows("label_quality", f"{self.day.on} ORDER BY evidence")
        return {row["evidence"]: row for row in rows}

    @cached_property
    def label_shapes(self) -> Row:
        """Of the queries with a relevant label: how many have just one, or several grades."""
        by_query = (
            "SELECT count(*) AS relevant, min(grade) AS low, max(grade) AS high FROM labels "
            f"WHERE {self.day.on} AND relevant GROUP BY query"
        )
        statement = (
            "SELECT count(*) AS queries, count(*) FILTER (WHERE relevant = 1) AS single, "
            f"count(low) AS graded, count(*) FILTER (WHERE low < high) AS varied FROM ({by_query})"
        )
        return dict(self.day.reader.query(statement).to_pylist()[0])

    @property
    def rows_read(self) -> list[Row]:
        counts = self.day.run["counts"]
        return [
            {
                "source": source,
                "read": counts[f"{source}.read"],
                "used": counts.get(f"{source}.used", 0),
                "rejected": under(counts, f"{source}.rejected.").most_common(),
            }
            for source in ("impressions", "clicks", "qrels")
            if f"{source}.read" in counts
        ]

    @cached_property
    def checks(self) -> list[Row]:
        return self._rows("data_quality", f'{self.day.on} ORDER BY suite, "check"')

    @cached_property
    def rejected(self) -> list[Row]:
        """The first example for each reason."""
        rows = self._rows("rejected", f'{self.day.on} ORDER BY source, reason, "timestamp" DESC')
        return list({(row["source"], row["reason"]): row for row in rows}.values())

    @cached_property
    def mishaps(self) -> list[Row]:
        """The dates whose latest attempt did not publish them, newest first."""
        since = f"date >= {literal(self.first)} AND {self._known} ORDER BY finished_at"
        latest = {row["date"]: row for row in self._rows("runs", since, "date, status, message")}
        dates = sorted(date for date, row in latest.items() if row["status"] != "published")
        return [latest[date] for date in dates[::-1][:_ATTEMPTS]]


def _by_cell(rows: Iterable[Row]) -> dict[Cell, Row]:
    return {Cell(row["frequency"], row["device"], row.get("segment", ALL)): row for row in rows}
