"""Warehouses made without a JVM: the job's own steps compute each night, deltalake writes it."""

import datetime as dt
from dataclasses import asdict

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import write_deltalake
from nights import WORLD
from pyarrow import csv
from support import DATE, Logs, logs, make_job, qrels, search
from typer.testing import CliRunner

from mapwatch.cli import app
from mapwatch.config import load_config
from mapwatch.demo import DAYS, FIRST, prepare_demo
from mapwatch.publish import Attempt, settings_of
from mapwatch.shards import pack
from mapwatch.simulate.local import LocalJob
from mapwatch.simulate.traffic import simulate
from mapwatch.warehouse import tables
from mapwatch.warehouse.format import ADDED, FORMAT, FORMAT_KEY

NEXT_DAY = DATE + dt.timedelta(days=1)

MARKUP = '<img src=x onerror="document.title=1"></svg>{{ 7*7 }}[bold]'
LONG_WORD = "donaudampfschifffahrtsgesellschaftskapitänsmützenaufbewahrungskiste"
AWKWARD_GRADES = {
    "boots": {"a": 1, "b": 2, "c": 0, "never shown": 3},
    "无线耳机": {"耳机 1": 1, "007": 0, "7": 2},
    LONG_WORD: {"https://shop.example/a%20b?" + "x" * 90: 1},
    "=1+1, it's 100% \\ #1": {"-5": 1, "a,b": 0},
    MARKUP: {MARKUP: 1},
    "\x1b[2jnothing found": {"a": 1},
    "nothing relevant": {"a": 0},
    "yesterday only": {"a": 1},
}
_BOTH_DAYS = [
    search("boots", "a b c", times=6, device="desktop", shop="Köln"),
    search("nothing relevant", "a b", device=MARKUP, shop=MARKUP),
    search("never graded", "a b", device="mobile"),
]
AWKWARD_DAYS = [
    [
        *_BOTH_DAYS,
        search("boots", "a* b c", times=10, device="mobile", shop="Köln"),
        search("yesterday only", "a"),
        *(
            search(query, list(docs), times=6, device="mobile", shop="北京")
            for query, docs in list(AWKWARD_GRADES.items())[1:6]
        ),
    ],
    [
        *_BOTH_DAYS,
        search("Boots", "c a x y b", times=8, device="mobile", shop="Köln"),
        search("boots", "_ a a _ b", device="mobile", shop="北京"),
        search("boots", "c x y z w a b", device="mobile", shop="北京"),
        search("无线耳机", ["007", "耳机 1*"], times=20, device="mobile", shop="北京"),
        search("\x1b[2jnothing found", "", times=6, device="mobile"),
        search("only clicks", "x y* z", times=40, device="mobile"),
        *(
            search(query, ["x", *docs], times=6, device=MARKUP, shop=MARKUP)
            for query, docs in list(AWKWARD_GRADES.items())[2:5]
        ),
    ],
]


class Shelf:
    """`conf` names the warehouse. Nights are `run` or `copied`, and then stored by `write`."""

    def __init__(self, folder, job):
        self.folder, self.job, self.rows = folder, job, {}
        self.conf = folder / "mapwatch.yaml"
        folder.mkdir(parents=True, exist_ok=True)
        if not self.conf.exists():
            self.conf.write_text("warehouse: warehouse\nimpressions: {path: i}\nqrels: {path: q}\n")

    def run(self, date, impressions, clicks, **options):
        night, config = self.job.run(date, impressions, clicks, **options), self.job.config
        run = {
            "status": "published" if night.results else "blocked",
            "message": "\n".join(night.failures) or None,
            "finished_at": dt.datetime.combine(date + dt.timedelta(days=1), dt.time(3), dt.UTC),
            "settings": settings_of(config),
            "counts": dict(night.counts),
        }
        alerts = list(map(asdict, self.job.past.log.find(date=date)))
        self.rows[date] = {"runs": tables.RUNS.rows([run]), "alerts": tables.ALERTS.rows(alerts)}
        self.rows[date] |= night.gate_tables
        if results := night.results:
            kept = [pack(*part, small=True) for part in results.snapshot._asdict().items()]
            pieces = [piece._asdict() for piece in [*results.evidence.pieces, *kept]]
            self.rows[date] |= {
                **results.tables,
                **{name: results.scored.table(name) for name in ("labels", "query_ap")},
                "evidence": tables.EVIDENCE.rows(pieces),
            }
        return night

    def copy(self, source, date):
        """A computed night under another date too, compared with the day before it."""
        self.rows[date] = dict(self.rows[source])
        for name, rows in self.rows[date].items():
            if "baseline_date" in rows.column_names:
                before = pa.repeat(date - dt.timedelta(days=1), len(rows))
                place = rows.column_names.index("baseline_date")
                self.rows[date][name] = rows.set_column(place, "baseline_date", before)

    def as_first_released(self, date):
        """Null in the date's columns that were added since, as in an upgraded warehouse."""
        for name, added in ADDED.items():
            rows = [row | dict.fromkeys(added) for row in self.rows[date][name].to_pylist()]
            self.rows[date][name] = pa.Table.from_pylist(rows, self.rows[date][name].schema)

    def attempts(self):
        """The nights as `mapwatch.run` returns them."""
        return [
            Attempt(
                date,
                status=rows["runs"]["status"][0].as_py(),
                counts=dict(rows["runs"]["counts"][0].as_py()),
                tables=rows,
                alerts=self.job.past.log.find(date=date),
            )
            for date, rows in self.rows.items()
        ]

    def write(self):
        for table in tables.TABLES:
            days = [
                _stamped(table, date, rows[table.name])
                for date, rows in sorted(self.rows.items())
                if table.name in rows
            ]
            date = table.arrow.field("date").with_metadata({FORMAT_KEY: str(FORMAT)})
            write_deltalake(
                self.folder / "warehouse" / table.name,
                pa.concat_tables([table.arrow.empty_table(), *days]).cast(table.arrow.set(0, date)),
                partition_by=list(table.partitions) or None,
            )
        return self


def _stamped(table, date, rows):
    stamp = {"date": pa.repeat(date, len(rows)), "run_id": pa.repeat(f"run-{date}", len(rows))}
    columns = {**dict(zip(rows.column_names, rows.columns, strict=True)), **stamp}
    return pa.table([columns[name] for name in table.arrow.names], table.arrow)


def shelve(folder, days, grades=None, **settings):
    """A warehouse of days from `DATE` on, each a list of `search` and `click` values."""
    shelf = Shelf(folder, make_job(grades, **settings))
    for number, events in enumerate(days):
        date = DATE + dt.timedelta(days=number)
        shelf.run(date, *logs(events, date))
    return shelf.write()


def simulated(folder, scenarios, searches=12_000, grades=None, **settings):
    """A shelf, yet to be written, with a night for each scenario from `DATE` on."""
    shelf = Shelf(folder, make_job(grades, **settings))
    for day, scenario in enumerate(scenarios):
        date = DATE + dt.timedelta(days=day)
        traffic = simulate(WORLD, scenario, date, searches, (day,))
        shelf.run(date, traffic.impressions, traffic.clicks)
    return shelf


def shelve_demo(folder):
    """The demo's own logs, grades and settings."""
    conf, first = prepare_demo(folder), FIRST
    grades = csv.read_csv(folder / "qrels.csv").to_pylist()
    shelf = Shelf(folder, LocalJob(load_config(conf), qrels([tuple(r.values()) for r in grades])))
    for day in range(DAYS):
        files = (sorted(folder.glob(f"logs/{log}/*/part-{day}-*")) for log in Logs._fields)
        rows = (pq.read_table(each, partitioning=None) for each in files)
        shelf.run(first + dt.timedelta(days=day), *rows)
    return shelf.write()


def stored(shelf, name, **where):
    """A table's rows as the job computed them, without going through the reader."""
    rows = [{"date": d, **row} for d, day in shelf.rows.items() for row in day[name].to_pylist()]
    return [row for row in rows if all(row[key] == value for key, value in where.items())]


def mapwatch(command, shelf, *arguments, code=0, **options):
    """Call a command on a warehouse, and check its exit code."""
    words = [command, "--conf", shelf.conf, *arguments]
    done = CliRunner().invoke(app, list(map(str, words)), **options)
    assert done.exit_code == code, done.output
    return done
