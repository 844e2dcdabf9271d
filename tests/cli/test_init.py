import pyarrow as pa
import pytest
from deltalake import write_deltalake
from logbook import MONDAY, NOON, TUESDAY, click, page, per_result, read, write
from typer.testing import CliRunner

from mapwatch import load_config
from mapwatch.cli import app

PAGES = [page("s1", "boots", ["a", "b"])]
CLICKS = [click("s1", "b")]
QRELS = "query,doc_id,grade\nboots,a,1\n"


def init(folder, out=None):
    out = out or folder / "mapwatch.yaml"
    return CliRunner().invoke(app, ["init", str(folder), "--out", str(out)])


def paths(folder):
    assert init(folder).exit_code == 0
    config = load_config(folder / "mapwatch.yaml")
    sources = (config.impressions, config.clicks, config.qrels)
    return [source and source.path.removeprefix(f"{folder}/") for source in sources]


def test_a_teams_own_names_give_a_configuration_that_reads_their_logs(spark, tmp_path):
    data = tmp_path / "our [2] logs"
    header = "Request ID;ts;Search: term;SKU;rank;platform;price\n"
    write(data / "serp.csv", header + f"s1;{NOON};boots;a;0;iOS;9\ns1;{NOON};boots;b;1;iOS;9\n")
    tap = {"request": {"id": "s1"}, "time": NOON, "item": {"sku": "b"}, "event": "click"}
    write(data / "taps.jsonl.gz", [tap, tap | {"event": "hover"}])
    write(data / "from editors.csv", "query;docid;rating\nboots;a;1\n")
    done = init(data, tmp_path / "mapwatch.yaml")
    assert "--date 2024-03-04" in done.stderr
    assert "# hover: click" in (tmp_path / "mapwatch.yaml").read_text()
    config = load_config(tmp_path / "mapwatch.yaml")
    assert config.qrels.path.endswith("from editors.csv")
    assert read(spark, config)[0] == [("boots", "ios", "1:a 2:b*")]


@pytest.mark.parametrize(
    ("files", "pattern"),
    [
        (
            [f"L/date={MONDAY}/part-00000-9f3a.c000.snappy.parquet"],
            "L/date={date}/*.snappy.parquet",
        ),
        ([f"logs/{day}/L.csv.gz" for day in (MONDAY, TUESDAY)], "logs/{date}/L.csv.gz"),
        ([f"L-{day}.jsonl" for day in (MONDAY, TUESDAY)], "L-{date}.jsonl"),
        ([f"v2/L/{MONDAY}/hour={hour}/a.csv" for hour in (1, 12)], "v2/L/{date}/hour=*/a.csv"),
        ([f"L-{MONDAY}.csv"], "L-2024-03-04.csv"),
    ],
)
def test_dates_and_serial_numbers_become_a_pattern(tmp_path, files, pattern):
    for file in files:
        write(tmp_path / file.replace("L", "one"), PAGES)
        write(tmp_path / file.replace("L", "two"), CLICKS)
    assert paths(tmp_path) == [pattern.replace("L", "one"), pattern.replace("L", "two"), None]


def test_a_click_log_that_looks_like_impressions_goes_by_its_name(tmp_path):
    write_deltalake(tmp_path / "shown", pa.Table.from_pylist(per_result(PAGES)))
    write(tmp_path / "clicks.csv", per_result(PAGES))
    write(tmp_path / "qrels.txt", "1 0 a 1\n")
    write(tmp_path / "broken.parquet.gz", PAGES).write_bytes(b"junk")
    assert paths(tmp_path) == ["shown", "clicks.csv", "qrels.txt"]


def test_a_list_of_hits_is_read_through_its_id(tmp_path):
    row = {"search_id": "s", "timestamp": 1, "q": "boots", "found": [{"sku": "a", "rank": 1}]}
    write(tmp_path / "log.json", [row])
    write(tmp_path / "qrels.csv", QRELS)
    init(tmp_path)
    columns = load_config(tmp_path / "mapwatch.yaml").impressions.columns
    assert (columns["doc_ids"], columns.get("position")) == ("found.sku", None)


def test_ubi_is_recognised(tmp_path):
    write(tmp_path / "a.json", [{"query_id": "1", "user_query": "q", "client_id": "c"}])
    write(tmp_path / "b.json", [{"query_id": "1", "action_name": "click"}])
    assert paths(tmp_path) == ["a.json", "b.json", None]
    config = load_config(tmp_path / "mapwatch.yaml")
    assert (config.impressions.format, config.clicks.format) == ("ubi", "ubi")


def test_what_was_not_found_is_named(tmp_path):
    write(tmp_path / "impressions.csv", f"search_id,timestamp,typed,doc_ids\ns1,{NOON},q,a\n")
    assert "Fill in impressions.columns.query, clicks or qrels" in init(tmp_path).stderr
    assert "# Not used: typed" in (tmp_path / "mapwatch.yaml").read_text()


def test_a_folder_without_a_log_is_refused(tmp_path):
    write(tmp_path / "qrels.csv", QRELS)
    done = init(tmp_path)
    assert done.exit_code == 2
    assert "Found no impression log" in done.stderr
    assert not (tmp_path / "mapwatch.yaml").exists()


def test_an_existing_file_is_kept(tmp_path):
    write(tmp_path / "log.csv", PAGES)
    write(tmp_path / "mapwatch.yaml", "mine")
    assert init(tmp_path).exit_code == 2
    assert (tmp_path / "mapwatch.yaml").read_text() == "mine"


def test_sort_filters_and_ranker_go_by_their_usual_names(tmp_path):
    more = {"sortBy": "price", "request": {"applied_filters": {"brand": "x"}}, "model_version": 2}
    write(tmp_path / "log.json", [PAGES[0] | more])
    write(tmp_path / "qrels.csv", QRELS)
    init(tmp_path)
    columns = load_config(tmp_path / "mapwatch.yaml").impressions.columns
    found = [columns[name] for name in ("sort", "filters", "ranker")]
    assert found == ["sortBy", "request.applied_filters", "model_version"]
    assert "Not used" not in (tmp_path / "mapwatch.yaml").read_text()
