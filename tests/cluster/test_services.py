import json
import sys
import time

from pyarrow import fs
from servers import free_port
from small_site import BIN, SETTINGS, contents, on, read

KEY, SECRET = "test-key", "test-secret"
FROM_ENVIRONMENT = "software.amazon.awssdk.auth.credentials.EnvironmentVariableCredentialsProvider"
QUERY = """
import mapwatch
spark = mapwatch.start_spark({"spark.sql.catalogImplementation": "hive"})
print(spark.sql("SELECT count(*) FROM search.map_daily").first()[0])
"""


def finish(process):
    assert process.wait(900) == 0, process.log.read_text()
    return process.log.read_text()


def test_another_spark_finds_the_tables_in_the_metastore(site, start):
    (site / "mapwatch.yaml").write_text(json.dumps(SETTINGS | {"catalog": "search"}))
    finish(start(BIN / "mapwatch", "run", "--conf", "mapwatch.yaml", "--date", on(1), cwd=site))
    printed = finish(start(sys.executable, "-c", QUERY, cwd=site))
    assert int(printed.split()[-1]) == len(read(site / "warehouse", "map_daily"))


def test_logs_and_warehouse_on_s3(clean, site, start, tools, environment, tmp_path):
    ports = {
        f"-{s}.port{g}": free_port()
        for s in ("master", "volume", "filer", "s3")
        for g in ("", ".grpc")
    }
    env = environment | {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET}
    env |= {"AWS_REGION": "us-east-1", "AWS_EC2_METADATA_DISABLED": "true"}
    start(
        *(tools / "s3/bin/weed", "server", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"),
        *(f"-dir={tmp_path}", "-volume.max=50", "-master.volumeSizeLimitMB=64"),
        *(f"{flag}={port}" for flag, port in ports.items()),
        *("-master.telemetry=false", "-s3.port.iceberg=0"),
        port=ports["-s3.port"],
        env=env,
    )
    endpoint = f"http://127.0.0.1:{ports['-s3.port']}"
    store = fs.S3FileSystem(
        access_key=KEY,
        secret_key=SECRET,
        region="us-east-1",
        endpoint_override=endpoint,
        allow_bucket_creation=True,
    )
    store.create_dir("search")
    for file in filter(lambda path: path.is_file() and path.suffix != ".crc", site.rglob("*")):
        with store.open_output_stream(f"search/{file.relative_to(site)}") as upload:
            upload.write(file.read_bytes())

    settings = {
        name: {"path": f"s3a://search/{SETTINGS[name]['path']}"}
        for name in SETTINGS
        if name not in ("warehouse", "spark")
    }
    settings["warehouse"] = "s3a://search/warehouse"
    settings["spark"] = SETTINGS["spark"] | {
        "jars": ",".join(map(str, (tools / "s3-jars").glob("*.jar"))),
        "hadoop.fs.s3a.endpoint": endpoint,
        "hadoop.fs.s3a.endpoint.region": "us-east-1",
        "hadoop.fs.s3a.path.style.access": True,
        "hadoop.fs.s3a.aws.credentials.provider": FROM_ENVIRONMENT,
    }
    (tmp_path / "s3.yaml").write_text(json.dumps(settings))
    night = (BIN / "mapwatch", "run", "--conf", "s3.yaml", "--date", on(1))
    first = start(*night, env=env)
    while "opening" not in first.log.read_text():
        assert first.poll() is None, first.log.read_text()
        time.sleep(0.1)
    second = start(*night, env=env)
    assert second.wait(900) == 1
    assert "Another mapwatch process" in second.log.read_text()
    finish(first)
    options = {
        name: env[name] for name in env if name.startswith("AWS_") and "METADATA" not in name
    }
    options |= {"AWS_ENDPOINT_URL": endpoint, "AWS_ALLOW_HTTP": "true"}
    assert contents("s3://search/warehouse", storage_options=options) == clean.tables
    ask = (BIN / "mapwatch", "sql", "--conf", "s3.yaml", "SELECT max(date) FROM map_daily")
    assert str(on(1)) in finish(start(*ask, env=env | options))
