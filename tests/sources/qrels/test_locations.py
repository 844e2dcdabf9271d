"""Qrels as Spark finds them."""

import gzip

import pyarrow as pa
import pytest
from deltalake import write_deltalake
from logbook import configure
from qrels_files import as_dict, bomb, xlsx
from support import DATE

import mapwatch
from mapwatch.config import parse_config
from mapwatch.errors import InputError
from mapwatch.sources.qrels.locations import read_qrels

HEADER = "query,doc_id,grade\n"


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "team [2] 100%41 é"


@pytest.fixture
def read(spark, folder):
    def read(files=None, settings=(), **qrels):
        for name, data in (files or {}).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())
        config = parse_config(
            {"warehouse": "w", "impressions": {"path": "i"}, "qrels": qrels, **dict(settings)},
            folder,
        )
        return as_dict(read_qrels(spark, config, config.qrels, config.qrels.paths_on(DATE))[0])

    return read


def test_folders_patterns_topics_and_updates_come_together(read):
    files = {
        "judged/a.csv.gz": gzip.compress(f"{HEADER}shoes,a,1\nshoes,b,1".encode()),
        "judged/more/b.xlsx": xlsx([["rating", "docid", "query"], [2, "c", "shoes"]]),
        "judged/more/~$b.xlsx": b"lock",
        "judged/_SUCCESS": b"",
        "judged/.DS_Store": b"\0\1",
        f"trec/{DATE}.qrels": "7 0 d 3",
        "trec/README": "not qrels",
        "topics.tsv": "7\that",
        "back/2024-02.csv": f"{HEADER}shoes,b,3",
        "back/2024-01.csv": f"{HEADER}shoes,b,0",
    }
    qrels = {"path": ["judged", "trec/{date}.q*"], "topics": "topics.tsv", "updates": "back"}
    found = read(files, {"min_grade": 1}, **qrels)
    assert found == {("shoes", "a"): 1, ("shoes", "b"): 3, ("shoes", "c"): 2, ("hat", "d"): 3}


def test_a_file_that_two_paths_match_votes_once(read):
    files = {"a.csv": f"{HEADER}q,a,0", "b.csv": f"{HEADER}q,a,2\nq,a,3"}
    assert read(files, path=["a.csv", "*.csv"]) == {("q", "a"): 2}


def test_a_delta_table_is_read_at_its_current_or_a_chosen_version(read, tmp_path):
    for grade in (1, 2):
        rows = pa.table({"Query": ["q"], "doc": [{"id": 7}], "rating": [grade], "body": [["x"]]})
        write_deltalake(tmp_path / "delta", rows, mode="overwrite")
    settings = {"path": str(tmp_path / "delta")}
    assert read(**settings, columns={"doc_id": "doc.id"}) == {("q", "7"): 2}
    assert read(**settings, options={"versionAsOf": 0}) == {("q", "7"): 1}


def test_a_catalog_table_is_read_by_name(read, spark):
    spark.sql(
        "CREATE OR REPLACE TEMP VIEW judged AS SELECT * FROM VALUES "
        "('q', 7L, 'good', TIMESTAMP '2024-02-01'), ('q', 7L, 'bad', TIMESTAMP '2024-01-01') "
        "AS t(query, docid, rating, judged_at)"
    )
    assert read(table="judged", grades={"good": 2, "bad": 0}) == {("q", "7"): 2}
    spark.catalog.dropTempView("judged")
    with pytest.raises(InputError, match=r"qrels: cannot read table judged: .*cannot be found"):
        read(table="judged")


def test_a_fault_names_the_file_as_the_user_knows_it(read, folder):
    with pytest.raises(InputError) as caught:
        read({"q/good.csv": f"{HEADER}q,a,1", "q/bad.csv": f"{HEADER}q,a,x"}, path="q")
    assert str(caught.value).startswith(f"qrels: {folder}/q/bad.csv, line 2: 'x' is not a grade")


@pytest.mark.parametrize("key", ["path", "topics", "updates"])
def test_a_missing_location_names_its_key(read, key):
    with pytest.raises(InputError, match=rf"no data at .*absent\. Check qrels\.{key}\."):
        read({"q.csv": f"{HEADER}q,a,1"}, **{"path": "q.csv", key: "absent"})


@pytest.mark.parametrize("command", [mapwatch.run, mapwatch.check])
def test_grades_from_one_to_five_stop_a_night_before_it_publishes(spark, tmp_path, command):
    shown = f"search_id,timestamp,query,doc_ids\n1,{DATE}T12:00:00Z,q,a|b|c"
    (tmp_path / "shown.csv").write_text(shown)
    (tmp_path / "qrels.csv").write_text(f"{HEADER}q,a,1\nq,b,2\nq,c,5")
    with pytest.raises(InputError, match=r"qrels\.csv run from 1 to 5.*`min_grade: 3`"):
        command(spark, configure(tmp_path, tmp_path / "shown.csv"), DATE)
    assert not list(tmp_path.glob("warehouse/map_daily/*/*.parquet"))


def test_the_configured_scale_holds_for_updates(read):
    files = {"q.csv": f"{HEADER}q,a,1\nq,b,5", "back.csv": f"{HEADER}q,c,4\nq,d,0"}
    with pytest.raises(InputError, match=r"back\.csv, line 3: '0' is a grade outside grade_scale"):
        read(files, {"min_grade": 3, "grade_scale": [1, 5]}, path="q.csv", updates="back.csv")


def test_a_small_file_that_unpacks_past_the_limit_is_named(read):
    with pytest.raises(InputError, match=r"q\.csv\.gz: it goes past the limit of 512 MB"):
        read({"q.csv.gz": bomb(b"q,a,1\n", 1000)}, path="q.csv.gz")


def test_a_table_is_measured_before_it_is_collected(read, spark):
    spark.sql(
        "CREATE OR REPLACE TEMP VIEW many AS SELECT 'q' query, id doc_id, 1 grade "
        "FROM range(10000001)"
    )
    with pytest.raises(InputError, match=r"table many: it goes past the limit of 10,000,000 lines"):
        read(table="many")
    spark.catalog.dropTempView("many")
