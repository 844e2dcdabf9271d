"""Build logs and qrels from terse literals, and run a night on them without a JVM.

night = run_night([search("q", "a* b", times=3)], {"q": {"a": 1, "b": 0}})
assert overall(night)["map"] == 1
"""

import datetime as dt
from typing import NamedTuple

import pyarrow as pa

from mapwatch.config import parse_config
from mapwatch.simulate.local import LocalJob

DATE = dt.date(2024, 3, 4)
NEXT = DATE + dt.timedelta(days=1)
QUERIES = [f"q{n}" for n in range(40)]
GRADES = {query: {"a": 1, "b": 0} for query in QUERIES}

# The types in which the readers hand columns over. Any other column is text.
_TYPES = {
    "timestamp": pa.timestamp("us", "UTC"),
    "doc_ids": pa.list_(pa.string()),
    "position": pa.float64(),
    "offset": pa.float64(),
    "dwell_seconds": pa.float64(),
}


class Logs(NamedTuple):
    impressions: pa.Table
    clicks: pa.Table


# On so little data, the JVM's optimising compiler costs more time than it saves. Without it the
# code cache would be a fifth of its size, and a JVM that fills it can exit.
SHORT_RUN = {
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=240m"
}


def search(query, docs="", *, times=1, at="12:00", **columns):
    """A page of results, shown `times` times. In `docs`, "a*" is clicked and "_" is a gap.

    Other columns go by name. Without a `search_id`, each showing gets its own.
    """
    docs = docs.split() if isinstance(docs, str) else docs
    return {"query": query, "docs": docs, "times": times, "at": at, **columns}


def click(search_id, doc_id, *, at="12:01", **columns):
    """A click row, for what a star cannot say: its time, `action` or `dwell_seconds`."""
    return {"search_id": search_id, "doc_id": doc_id, "at": at, **columns}


def moment(at, date=DATE):
    """A time of day in UTC on `date`, such as "23:59:58", or a whole ISO timestamp."""
    if not isinstance(at, str):
        return at
    time = dt.datetime.fromisoformat(at if "T" in at else f"{date}T{at}")
    return time if time.tzinfo else time.replace(tzinfo=dt.UTC)


def table(rows, *required):
    """Rows as a table that has every column of any row."""
    names = dict.fromkeys([*required, *(name for row in rows for name in row)])
    return pa.table(
        {
            name: pa.array([row.get(name) for row in rows], _TYPES.get(name, pa.string()))
            for name in names
        }
    )


def logs(events, date=DATE):
    """The two logs that a list of `search` and `click` values stands for."""
    pages, clicks = [], []
    for event in events:
        row = {name: value for name, value in event.items() if name not in ("docs", "times", "at")}
        row["timestamp"] = moment(event["at"], date)
        if "docs" not in event:
            clicks.append(row)
            continue
        shown = [None if doc == "_" else doc.rstrip("*") for doc in event["docs"]]
        for _ in range(event["times"]):
            page = {"search_id": f"{date}-{len(pages)}", **row, "doc_ids": shown}
            pages.append(page)
            clicks += [
                {
                    "search_id": page["search_id"],
                    "doc_id": doc.rstrip("*"),
                    "timestamp": row["timestamp"] + dt.timedelta(seconds=rank),
                }
                for rank, doc in enumerate(event["docs"], 1)
                if doc.endswith("*")
            ]
    return Logs(
        table(pages, "search_id", "timestamp", "query", "doc_ids"),
        table(clicks, "search_id", "timestamp", "doc_id"),
    )


def qrels(grades):
    """From `{query: {doc: grade}}`, or from rows of (query, doc, grade[, judged_at])."""
    if isinstance(grades, dict):
        grades = [(query, *pair) for query, docs in grades.items() for pair in docs.items()]
    times = [moment(row[3]) if len(row) > 3 else None for row in grades]
    return pa.table(
        {
            "query": pa.array([row[0] for row in grades], pa.string()),
            "doc_id": pa.array([row[1] for row in grades], pa.string()),
            "grade": pa.array([row[2] for row in grades], pa.float64()),
            "judged_at": pa.array(times, _TYPES["timestamp"]).cast(pa.int64()),
        }
    )


def make_config(*, has_clicks=True, has_qrels=True, **settings):
    """A configuration whose paths are never opened. A source's own keys add to its path."""
    present = {"impressions": True, "clicks": has_clicks, "qrels": has_qrels}
    sources = {
        name: {"path": f"{name}/{{date}}", **settings.pop(name, {})}
        for name, is_present in present.items()
        if is_present
    }
    return parse_config({"warehouse": "warehouse", **sources, **settings})


def make_job(grades=None, *, shards=1, has_clicks=True, **settings):
    """A job for several nights: `job.run(date, *logs(events, date))`."""
    config = make_config(has_clicks=has_clicks, has_qrels=grades is not None, **settings)
    return LocalJob(config, qrels(grades) if isinstance(grades, dict | list) else grades, shards)


def run_night(events, grades=None, *, date=DATE, **settings):
    """One first night. It has a click log if there is any click, unless `has_clicks` says."""
    impressions, clicks = events if isinstance(events, Logs) else logs(events, date)
    settings.setdefault("has_clicks", len(clicks) > 0 or grades is None)
    return make_job(grades, **settings).run(date, impressions, clicks)


def two_days(before, after, grades, **settings):
    """The second of two nights with no click log."""
    job = make_job(grades, has_clicks=False, **settings)
    job.run(DATE, *logs(before))
    return job.run(NEXT, *logs(after, NEXT))


def rows(night, name, **where):
    """The rows of one of a night's tables that have the given values."""
    assert night.results, night.failures
    tables = night.results.tables
    found = tables[name] if name in tables else night.results.scored.table(name)
    return [row for row in found.to_pylist() if all(row[k] == v for k, v in where.items())]


def overall(night, label_source="merged", frequency="all", device="all"):
    """One row of `map_daily`."""
    (row,) = rows(night, "map_daily", label_source=label_source, frequency=frequency, device=device)
    return row
