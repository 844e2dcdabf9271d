"""A warehouse on a real S3 server that checks signatures, reached by the configuration alone."""

import json
import shutil
import sys
import uuid

import pytest
from deltalake import DeltaTable
from pyarrow import fs
from servers import free_port
from small_site import BIN, SETTINGS, on
from stores import fenced, object_store

KEY, SECRET = "test-key", "test-secret"
REPAIR = """
import mapwatch
from mapwatch.warehouse.delta import Warehouse
from mapwatch.warehouse.tables import LABELS

config = mapwatch.load_config("s3.yaml")
warehouse = Warehouse(mapwatch.start_spark(config.spark), config.warehouse)
with warehouse.locked():
    print("quick:", *(damage.file for damage in warehouse.set_aside_damaged()))
    print("thorough:", *(damage.file for damage in warehouse.set_aside_damaged(thorough=True)))
    warehouse.tidy(LABELS, None, compact=False)
"""


@pytest.fixture
def s3(start, tools, environment, tmp_path):
    """The endpoint of SeaweedFS, and a client of it."""
    services = ("master", "volume", "filer", "s3")
    ports = {f"-{s}.port{kind}": free_port() for s in services for kind in ("", ".grpc")}
    start(
        *(tools / "s3/bin/weed", "server", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"),
        *(f"-dir={tmp_path}", "-volume.max=50", "-master.volumeSizeLimitMB=64"),
        *(f"{flag}={port}" for flag, port in ports.items()),
        *("-master.telemetry=false", "-s3.port.iceberg=0"),
        port=ports["-s3.port"],
        env=environment | {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET},
    )
    endpoint = f"http://127.0.0.1:{ports['-s3.port']}"
    keys = {"access_key": KEY, "secret_key": SECRET, "region": "us-east-1"}
    return endpoint, fs.S3FileSystem(**keys, endpoint_override=endpoint, allow_bucket_creation=True)


def test_the_job_and_the_reading_commands_share_a_default_file_system(
    clean, s3, start, tools, environment, tmp_path
):
    endpoint, client = s3
    client.create_dir("search")
    store, source = fs.SubTreeFileSystem("search/mapwatch", client), clean.second / "warehouse"

    def upload(name, data):
        with store.open_output_stream(name) as stream:
            stream.write(data)

    files = {str(f.relative_to(source)): f.read_bytes() for f in source.rglob("*") if f.is_file()}
    gone, cut, zeroed, replaced = (
        next(name for name in files if name.startswith(prefix))
        for prefix in (
            *("runs/part-", f"evidence/date={on(0)}", f"query_ap/date={on(0)}"),
            f"labels/date={on(0)}",
        )
    )
    del files[gone]
    files |= {cut: files[cut][:-30], zeroed: bytes(len(files[zeroed])), "labels/README": b"Ours."}
    for name, data in files.items():
        upload(name, data)
    # Delta's vacuum now takes whatever is not in the table, however new.
    ours = replaced.rpartition("/")[0] + f"/part-{uuid.uuid4()}.parquet"
    upload(ours, files[replaced])
    labels = DeltaTable(shutil.copytree(source / "labels", tmp_path / "labels"))
    labels.alter.set_table_properties({"delta.deletedFileRetentionDuration": "interval 0 seconds"})
    commit = f"labels/_delta_log/{labels.version():020}.json"
    upload(commit, (tmp_path / commit).read_bytes())

    def configure(secret):
        reach = {"endpoint": endpoint, "endpoint.region": "us-east-1", "access.key": KEY}
        reach |= {"secret.key": secret, "path.style.access": True}
        spark = SETTINGS["spark"] | {f"hadoop.fs.s3a.{key}": value for key, value in reach.items()}
        spark["hadoop.fs.defaultFS"] = "s3a://search"
        spark["jars"] = ",".join(jar.as_uri() for jar in (tools / "s3-jars").glob("*.jar"))
        settings = SETTINGS | {"warehouse": "/mapwatch", "spark": spark}
        (tmp_path / "s3.yaml").write_text(json.dumps(settings))

    with object_store() as elsewhere:
        env = fenced(elsewhere.url) | {n: environment[n] for n in ("JAVA_HOME", "SPARK_LOCAL_IP")}

        def output(*command, code=0):
            process = start(*command, env=env)
            assert process.wait(900) == code, process.log.read_text()
            return process.log.read_text()

        report = (BIN / "mapwatch", "report", "--conf", "s3.yaml", "--out", "report.html")
        configure("wrong-secret")
        refusal = output(*report, code=2)
        assert "403" in refusal and "wrong-secret" not in refusal and KEY not in refusal
        configure(SECRET)
        repair = output(sys.executable, "-c", REPAIR)
        assert f"quick: {gone} {cut}\nthorough: {zeroed}\n" in repair
        query = "import mapwatch; print(mapwatch.open_warehouse('s3.yaml').sql({!r})[0][0])"
        assert str(on(1)) in output(
            sys.executable, "-c", query.format("SELECT min(date) FROM evidence")
        )
        assert elsewhere.requests == []
    names = ("labels/README", replaced, f"_damaged/{cut}", ours)
    assert [entry.is_file for entry in store.get_file_info(names)] == [True, True, True, False]
