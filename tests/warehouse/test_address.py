"""The reading commands reach the warehouse as the job's Spark does."""

import base64
import json
import os
from unittest.mock import patch

import pytest
from small_site import SETTINGS, on
from stores import HARMS, fenced, object_store, unpack_release

import mapwatch
from mapwatch import ConfigError, InputError
from mapwatch.spark.storage import Place

KEYS = {"access.key": "the-key", "secret.key": "the/secret+"}
OTHER_KEYS = {"AWS_ACCESS_KEY_ID": "other-key", "AWS_SECRET_ACCESS_KEY": "other-secret"}
DATES = [on(0), on(1)]


@pytest.fixture(autouse=True)
def elsewhere():
    """The server that a client would fall back on. It refuses everything."""
    with object_store() as server, patch.dict(os.environ, fenced(server.url), clear=True):
        os.environ.update(OTHER_KEYS, AWS_SESSION_TOKEN="other-token")
        yield server


@pytest.fixture
def store(tmp_path):
    unpack_release(tmp_path / "search/a b%20#")
    with object_store(tmp_path, lambda request: True) as server:
        yield server


def s3a(settings, prefix="hadoop.fs.s3a"):
    return {f"{prefix}.{key}": value for key, value in settings.items()}


def opened(spark, warehouse="s3a://search/a b%20#"):
    config = mapwatch.parse_config(SETTINGS | {"warehouse": warehouse, "spark": spark})
    return mapwatch.open_warehouse(config)


def signers(server):
    """The key, the region and the session token of the requests."""
    found = set()
    for request in server.requests:
        key, _, region, *_ = request.headers["Authorization"].partition("=")[2].split("/")
        found.add((key, region, request.headers["X-Amz-Security-Token"]))
    return found


@pytest.mark.parametrize("token", [None, "the-token"])
def test_the_endpoint_and_keys_are_the_jobs(store, elsewhere, token):
    os.environ["AWS_ENDPOINT_URL_S3"] = elsewhere.url
    settings = KEYS | {"endpoint": store.url, "endpoint.region": "eu-north-1"}
    warehouse = opened(s3a(settings | ({"session.token": token} if token else {})))
    assert warehouse.dates == DATES
    assert warehouse.day().run["status"] == "published"
    assert (signers(store), elsewhere.requests) == ({("the-key", "eu-north-1", token)}, [])
    assert os.environ["AWS_SESSION_TOKEN"] == "other-token"


def test_a_buckets_own_settings_come_first(store, elsewhere):
    general = {"endpoint": elsewhere.url, "access.key": "general", "secret.key": "general"}
    own = KEYS | {"endpoint": store.host, "connection.ssl.enabled": False}
    assert opened(s3a(general) | s3a(own, "hadoop.fs.s3a.bucket.search")).dates == DATES
    assert signers(store) == {("the-key", "us-east-1", None)}


def test_what_the_settings_leave_out_comes_from_the_environment(store):
    os.environ.update(AWS_ENDPOINT_URL=store.url, AWS_REGION="eu-west-3")
    provider = "software.amazon.awssdk.auth.credentials.EnvironmentVariableCredentialsProvider"
    for settings in ({}, KEYS | {"aws.credentials.provider": provider}):
        assert opened(s3a(settings)).dates == DATES
    assert signers(store) == {("other-key", "eu-west-3", "other-token")}


def test_an_open_bucket_is_read_without_keys(store):
    provider = "org.apache.hadoop.fs.s3a.AnonymousAWSCredentialsProvider"
    assert opened(s3a({"endpoint": store.url, "aws.credentials.provider": provider})).dates == DATES
    assert {request.headers["Authorization"] for request in store.requests} == {None}


def test_the_bucket_is_in_the_hosts_name_unless_path_style_is_set(store, elsewhere):
    settings = KEYS | {"endpoint": "http://store.invalid"}
    with pytest.raises(InputError, match=r"http://store\.invalid/search/a"):
        opened(s3a(settings | {"path.style.access": True})).day()
    os.environ["HTTP_PROXY"] = store.url
    assert opened(s3a(settings)).dates == DATES
    assert {request.headers["Host"] for request in store.requests} == {"search.store.invalid"}


def test_a_refusal_quotes_no_secret(elsewhere):
    settings = KEYS | {"endpoint": elsewhere.url, "session.token": "the-token"}
    for spark in (s3a(settings), {}):
        with pytest.raises(InputError, match=r"403 Forbidden.*CanonicalRequest") as refusal:
            opened(spark, "s3a://login:password@search/w").day()
        secrets = [*KEYS.values(), *OTHER_KEYS.values(), "the-token", "other-token", "password"]
        assert [secret for secret in secrets if secret in str(refusal.value)] == []


@pytest.mark.parametrize("pattern", [f"labels/date={on(0)}/*", "labels/_delta_log/*.json"])
@pytest.mark.parametrize("how", ["truncated", "garbled", "empty"])
def test_a_damaged_object_is_named(store, tmp_path, pattern, how):
    (file,) = tmp_path.glob(f"search/*/{pattern}")
    HARMS[how](file)
    with pytest.raises(InputError, match=f"s3a://{file.relative_to(tmp_path)} is damaged"):
        opened(s3a(KEYS | {"endpoint": store.url})).sql("SELECT * FROM labels")


def test_an_object_that_is_refused_is_not_called_damaged(store):
    store.admits = lambda request: ".parquet" not in request.path
    with pytest.raises(InputError, match="403 Forbidden"):
        opened(s3a(KEYS | {"endpoint": store.url})).sql("SELECT * FROM labels")


def test_a_path_with_no_scheme_is_on_the_default_file_system(store):
    settings = s3a(KEYS | {"endpoint": store.url}) | {"hadoop.fs.defaultFS": "s3a://search/"}
    assert opened(settings, "/a b%20#").dates == DATES


def test_the_machines_own_hadoop_and_spark_settings_count(store, tmp_path):
    properties = {"fs.defaultFS": "s3a://search", "fs.s3a.access.key": "outranked"}
    lines = (
        f"<property><name>{k}</name><value>{v}</value></property>" for k, v in properties.items()
    )
    (tmp_path / "core-site.xml").write_text(f"<configuration>{''.join(lines)}</configuration>")
    (tmp_path / "search/spark-defaults.conf").write_text(
        "# spark.hadoop.fs.defaultFS file:///\n"
        "spark.hadoop.fs.s3a.access.key   ${env.THE_KEY}\n"
        "spark.hadoop.fs.s3a.secret.key=secret\n"
        "spark.hadoop.fs.s3a.endpoint.region outranked\n"
    )
    os.environ.update(HADOOP_CONF_DIR=str(tmp_path), SPARK_CONF_DIR=f"{tmp_path}/search")
    os.environ["THE_KEY"] = "the-key"
    settings = s3a({"endpoint": store.url, "endpoint.region": "eu-north-1"})
    assert opened(settings, "/a b%20#").dates == DATES
    assert signers(store) == {("the-key", "eu-north-1", None)}


def test_a_local_warehouse_is_still_found_unless_the_default_file_system_has_one(store, tmp_path):
    settings = s3a(KEYS | {"endpoint": store.url}) | {"hadoop.fs.defaultFS": "s3a://search"}
    local = unpack_release(tmp_path / "local")
    assert opened(settings, str(local)).dates == DATES
    unpack_release(tmp_path / "search" / local.relative_to("/"))
    with pytest.raises(ConfigError, match=f"s3a://search{local}.*or file://{local}"):
        opened(settings, str(local))
    assert opened(settings, f"file://{local}").dates == DATES


@pytest.mark.parametrize("form", ["file:{}/", "file://{}", "{}", "{}/../link/../a b%20#?"])
def test_a_local_address_means_what_it_means_to_spark(spark, tmp_path, form):
    folder = unpack_release(tmp_path / "a b%20#?")
    (tmp_path / "link").symlink_to(folder / "runs")
    assert Place(spark, form.format(folder)).local == str(folder)
    assert opened({}, form.format(folder)).dates == DATES


def test_a_store_that_only_spark_can_reach_is_refused():
    with pytest.raises(ConfigError, match=r"dbfs:/+search can be read only through Spark"):
        opened({}, "dbfs:/search")


DFS, BLOB = (f"account.{service}.core.windows.net" for service in ("dfs", "blob"))


@pytest.mark.parametrize(
    ("scheme", "host", "settings", "sign"),
    [
        (
            "abfss",
            DFS,
            {f"account.key.{DFS}": base64.b64encode(b"k").decode()},
            "SharedKey account",
        ),
        ("wasbs", BLOB, {f"sas.search.{BLOB}": "sv=1&sig=signature"}, "sig=signature"),
        ("abfs", DFS, {"account.auth.type": "SAS", "sas.fixed.token": "sig=fixed"}, "sig=fixed"),
    ],
)
def test_azure_gets_the_jobs_credentials(elsewhere, scheme, host, settings, sign):
    os.environ["AZURE_MSI_ENDPOINT"] = elsewhere.url
    with pytest.raises(InputError, match="403") as refusal:
        opened(s3a(settings, "hadoop.fs.azure"), f"{scheme}://search@{host}/w").day()
    first = elsewhere.requests[0]
    assert first.path.startswith("/search/w/map_daily/")
    assert sign in f"{first.path} {first.headers}"
    assert [value for value in settings.values() if value in str(refusal.value)] == []


def test_azure_is_asked_for_the_jobs_service_principal(elsewhere):
    os.environ["AZURE_MSI_ENDPOINT"] = elsewhere.url
    client = {
        "id": "id",
        "secret": "the-secret",
        "endpoint": f"{elsewhere.url}/tenant/oauth2/token",
    }
    settings = s3a(client, "hadoop.fs.azure.account.oauth2.client")
    settings[f"hadoop.fs.azure.account.auth.type.{DFS}"] = "OAuth"
    with pytest.raises(InputError):
        opened(settings, f"abfss://search@{DFS}/w").day()
    assert elsewhere.requests[0].path == "/tenant/oauth2/v2.0/token"


def test_google_gets_the_jobs_key_file(elsewhere, tmp_path):
    account = dict.fromkeys(("client_email", "private_key", "private_key_id"), "")
    account |= {"gcs_base_url": f"{elsewhere.url}/from-the-file", "disable_oauth": True}
    (tmp_path / "key.json").write_text(json.dumps(account))
    settings = {"hadoop.fs.gs.auth.service.account.json.keyfile": f"{tmp_path}/key.json"}
    with pytest.raises(InputError, match="403"):
        opened(settings, "gs://search/w").day()
    assert elsewhere.requests[0].path.startswith("/from-the-file/search/")
