"""Whole runs on real Spark and Delta. Each costs many seconds, so tests share them."""

import datetime as dt
import shutil
from types import SimpleNamespace

import pyarrow as pa
import pytest
from deltalake import DeltaTable
from logbook import MONDAY, TUESDAY, click, configure, page, published, write
from pyarrow import csv

import mapwatch
from mapwatch import inputs
from mapwatch.simulate.local import LocalJob
from mapwatch.simulate.traffic import Scenario, simulate
from mapwatch.simulate.world import World
from mapwatch.spark.session import setting
from mapwatch.warehouse.tables import TABLES

QRELS = "query,doc_id,grade\nboots,a,2\nboots,b,1\nboots,x,0\nhats,c,1\nunsearched,a,1\n"
ON_MONDAY = [
    page("search-1", "Boots", ["x", "a", "y", "z", "b"], device="mobile", user_id="user-1"),
    page("search-2", "boots", ["a", "b"], device="desktop", user_id="user-2"),
    page("search-3", "hats", [], device="mobile", user_id="user-3"),
    page("search-4", "socks", ["s"], "2024-03-04T23:59:58Z", device="mobile", user_id="user-4"),
]
ON_TUESDAY = [page("search-5", "boots", ["x", "a", "y", "b"], "2024-03-05T09:00:00Z")]
LATE_CLICK = click("search-4", "s", "2024-03-05T00:00:03Z")
KEYS = ("label_source", "segment", "value", "frequency", "device", "query", "doc_id", "part")


def everything(folder, date):
    """A date's rows in every table but `runs`, which only grows."""
    names = [table.name for table in TABLES if table.name != "runs"]
    return {name: ordered(published(folder, name, date=date)) for name in names}


def ordered(rows):
    return sorted(rows, key=lambda row: [str(row.get(key)) for key in KEYS])


def same(tables, others):
    """Equal but for the run's id and the last bits of a sum."""
    assert tables.keys() == others.keys()
    for name, rows in tables.items():
        for row, other in zip(rows, others[name], strict=True):
            for column in row.keys() - {"run_id", "payload"}:
                expected = other[column]
                close = pytest.approx(expected) if isinstance(expected, float) else expected
                assert row[column] == close, (name, column, row)


@pytest.fixture(scope="module")
def story(spark, tmp_path_factory):
    """A backfill of two days, and then Monday again in a session with awkward settings."""
    folder = tmp_path_factory.mktemp("story")
    write(folder / "qrels.csv", QRELS)
    write(folder / f"i/date={MONDAY}/a.parquet", ON_MONDAY)
    write(folder / f"i/date={TUESDAY}/a.parquet", ON_TUESDAY)
    write(folder / f"c/date={MONDAY}/a.jsonl", [click("search-1", "a")])
    write(folder / f"c/date={TUESDAY}/a.jsonl", [LATE_CLICK])
    config = configure(folder, "i/date={date}", "c/date={date}")
    attempts = mapwatch.run(spark, config, MONDAY, TUESDAY)
    first = {date: everything(folder, date) for date in (MONDAY, TUESDAY)}
    with (
        setting(spark, "spark.sql.sources.partitionOverwriteMode", "dynamic"),
        setting(spark, "spark.sql.session.timeZone", "Asia/Tokyo"),
        setting(spark, "spark.sql.ansi.enabled", "false"),
        setting(spark, "spark.sql.caseSensitive", "true"),
    ):
        before = dict(spark.conf.getAll)
        attempts += mapwatch.run(spark, config, "2024-03-04")
        after = dict(spark.conf.getAll)
    return SimpleNamespace(**locals())


@pytest.mark.parametrize(
    ("date", "device", "mean", "weighted"),
    [
        # boots has AP 0.45 on mobile and 1 on desktop; hats found nothing; socks has no grade.
        (MONDAY, "all", (0.725 + 0) / 2, (0.45 + 1 + 0) / 3),
        (MONDAY, "mobile", (0.45 + 0) / 2, (0.45 + 0) / 2),
        (MONDAY, "desktop", 1, 1),
        (TUESDAY, "unknown", 0.5, 0.5),
    ],
)
def test_map_is_what_arithmetic_gives(story, date, device, mean, weighted):
    where = {"date": date, "label_source": "editorial", "frequency": "all", "device": device}
    [row] = published(story.folder, "map_daily", **where)
    assert (row["map"], row["map_weighted"]) == pytest.approx((mean, weighted))


def test_a_click_in_the_next_days_folder_goes_with_its_search(story):
    [label] = published(story.folder, "labels", query="socks")
    assert (label["date"], label["impressions"], label["clicks"]) == (MONDAY, 1, 1)
    assert [attempt.counts.get("clicks.read", 0) for attempt in story.attempts] == [2, 0, 2]


def test_a_rerun_gives_the_same_rows(story):
    again = everything(story.folder, MONDAY)
    same(again, story.first[MONDAY])
    assert {row["run_id"] for row in again["map_daily"]} == {story.attempts[2].run_id}


def test_a_rerun_touches_no_other_date(story):
    assert story.first[TUESDAY]["map_daily"]
    assert everything(story.folder, TUESDAY) == story.first[TUESDAY]


def test_every_attempt_is_recorded(story):
    runs = {(row["run_id"], row["date"], row["status"]) for row in published(story.folder, "runs")}
    assert runs == {(attempt.run_id, attempt.date, "published") for attempt in story.attempts}


@pytest.mark.parametrize("table", TABLES, ids=lambda table: table.name)
def test_a_table_opens_without_spark_and_explains_its_columns(story, table):
    stored = DeltaTable(story.folder / "warehouse" / table.name)
    assert stored.protocol().min_reader_version == 1
    assert stored.to_pyarrow_dataset().to_table().column_names == table.schema.names
    assert all(field.metadata["comment"] for field in stored.schema().fields)


def test_no_user_or_search_id_is_stored(story):
    rows = [row for table in TABLES for row in published(story.folder, table.name)]
    rows += [
        pa.ipc.open_stream(row["payload"]).read_all().to_pylist()
        for row in published(story.folder, "evidence")
    ]
    assert "boots" in repr(rows[-6:])
    assert "user-" not in repr(rows)
    assert "search-" not in repr(rows)


def test_the_callers_session_is_left_as_it_was(spark, story):
    changed = {key for key, _ in story.after.items() ^ story.before.items()}
    assert changed <= {"spark.databricks.delta.lastCommitVersionInSession"}  # Delta's own note.
    assert spark.catalog.listTables() == []
    assert spark.range(3).count() == 3


def test_the_gate_keeps_what_was_published(spark, story, tmp_path):
    shutil.copytree(story.folder, tmp_path, dirs_exist_ok=True)
    write(tmp_path / f"c/date={MONDAY}/a.jsonl", [click("search-1", "a", action="tap")] * 100)
    before = everything(tmp_path, MONDAY)
    with pytest.raises(mapwatch.Blocked, match="'tap'") as caught:
        mapwatch.run(spark, configure(tmp_path, "i/date={date}", "c/date={date}"), MONDAY)
    assert everything(tmp_path, MONDAY)["map_daily"] == before["map_daily"]
    assert everything(tmp_path, MONDAY)["evidence"] == before["evidence"]
    [run] = published(tmp_path, "runs", run_id=caught.value.attempts[0].run_id)
    assert run["status"] == "blocked"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"impressions": "nowhere/{date}"}, "impressions: no data at .*nowhere/2024-03-04"),
        ({"clicks": "nowhere.csv"}, "clicks: no data at .*nowhere.csv"),
        ({"clicks": "qrels.csv"}, "clicks: .* has no column 'search_id'"),
        ({"segments": ["intent"]}, "has no column 'intent'"),
        ({"impressions": "cut"}, "Cannot read .*cut/b.jsonl.gz: "),
    ],
)
def test_unreadable_input_publishes_nothing_and_is_recorded(spark, tmp_path, change, message):
    write(tmp_path / "qrels.csv", QRELS)
    write(tmp_path / "i.csv", ON_MONDAY)
    write(tmp_path / "cut/a.jsonl.gz", ON_MONDAY * 1000)
    cut = write(tmp_path / "cut/b.jsonl.gz", ON_MONDAY * 500)
    cut.write_bytes(cut.read_bytes()[:-100])
    with pytest.raises(mapwatch.InputError, match=message):
        mapwatch.run(spark, configure(tmp_path, **{"impressions": "i.csv", **change}), MONDAY)
    assert {table.name for table in (tmp_path / "warehouse").iterdir()} == {"runs", "alerts"}
    assert [run["status"] for run in published(tmp_path, "runs")] == ["failed"]


def test_a_later_night_needs_no_earlier_logs_and_equals_the_local_job(spark, tmp_path, monkeypatch):
    world = World(queries=300, seed=3)
    csv.write_csv(world.qrels(60), tmp_path / "qrels.csv")
    config = configure(tmp_path, "logs/i/{date}", "logs/c/{date}", segments=["user_type"])
    local = LocalJob(config, world.qrels(60))
    # The second night reads the first one's evidence under another number of shards.
    for shards, date in ((2, MONDAY), (3, MONDAY + dt.timedelta(days=1))):
        traffic = simulate(world, Scenario(), date, 3000, (shards,))
        shutil.rmtree(tmp_path / "logs", ignore_errors=True)
        write(tmp_path / f"logs/i/{date}/a.parquet", traffic.impressions.drop_columns("user_id"))
        write(tmp_path / f"logs/c/{date}/a.parquet", traffic.clicks)
        monkeypatch.setattr(inputs, "shards_for", lambda *sizes, count=shards: count)
        mapwatch.run(spark, config, date)
        night = local.run(date, traffic.impressions.drop_columns("user_id"), traffic.clicks)

    expected = {name: night.results.tables[name] for name in ("map_daily", "map_by_segment")}
    expected |= {name: night.results.scored.table(name) for name in ("labels", "query_ap")}
    same(
        {name: ordered(table.to_pylist()) for name, table in expected.items()},
        {name: ordered(published(tmp_path, name, date=date)) for name in expected},
    )
    assert sum(expected["labels"]["impressions"].to_pylist()) > 3000 * 10 * 1.5
