"""Where the job's Spark put a warehouse, in the terms that deltalake needs to reach it."""

import os
import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from urllib.parse import quote

from deltalake import DeltaTable
from deltalake.exceptions import DeltaError
from deltalake.fs import DeltaStorageHandler
from pyarrow.fs import PyFileSystem

from mapwatch.errors import ConfigError
from mapwatch.warehouse.files import ArrowPath
from mapwatch.warehouse.hadoop_settings import hadoop_settings

Settings = Mapping[str, str]

_ADDRESS = re.compile(r"(?:([A-Za-z][\w+.-]+):(?://([^/]*))?)?(.*)", re.DOTALL)
_LOGIN = re.compile(r"(?<=://)([^/@:]*):([^/@]*)@")
_SECRET = re.compile(r"(aws|azure)_\w*(key|key_id|secret|token)", re.IGNORECASE)


@dataclass(frozen=True)
class Address:
    shown: str
    uri: str = field(repr=False)
    options: dict[str, str] | None = field(default=None, repr=False)  # None on the local disk.

    def open(self, table: str) -> DeltaTable:
        with self._own_keys():
            return DeltaTable(f"{self.uri}/{table}", storage_options=self.options)

    def folder(self, table: str) -> ArrowPath:
        if self.options is None:
            return ArrowPath(self.uri) / table
        with self._own_keys():
            handler = DeltaStorageHandler(f"{self.uri}/{table}", self.options)
        return ArrowPath("", PyFileSystem(handler))

    def without_secrets(self, message: str) -> str:
        """A store's refusal may quote the request."""
        known = [*(self.options or {}).items(), *os.environ.items()]
        secrets = {value for name, value in known if value and _SECRET.fullmatch(name)}
        for secret in sorted(secrets, key=len, reverse=True):
            message = message.replace(secret, "***").replace(quote(secret, safe=""), "***")
        return _LOGIN.sub("", message)

    @contextmanager
    def _own_keys(self) -> Iterator[None]:
        """deltalake would send the environment's session token with our keys, and be refused."""
        names = ("AWS_SESSION_TOKEN", "AWS_TOKEN")
        has_keys = "aws_access_key_id" in (self.options or {})
        hidden = {name: os.environ.pop(name) for name in names if has_keys and name in os.environ}
        try:
            yield
        finally:
            os.environ.update(hidden)


def find_warehouse(root: str, spark: Settings) -> Address:
    """To Spark, a path with no scheme is on the default file system."""
    scheme, authority, path = _split(root)
    if scheme == "file":
        return Address(path, path)
    settings = hadoop_settings(spark)
    if scheme:
        return _remote(scheme, authority, path, settings)
    here = Address(path, path)
    default = settings.get("fs.defaultFS") or settings.get("fs.default.name") or "file:///"
    scheme, authority, _ = _split(default if ":/" in default else f"hdfs://{default}")
    if scheme == "file":
        return here
    there = _remote(scheme, authority, path, settings)
    # A job may have run without these settings, in a session of the user's own.
    if not _has_runs(here):
        return there
    with suppress(DeltaError, OSError):
        if not _has_runs(there):
            return here
    raise ConfigError(
        f"There is a warehouse at {path} on this machine, but under fs.defaultFS that path means "
        f"{there.shown}. Set 'warehouse' to the one that the job writes: that, or file://{path}."
    )


def _has_runs(address: Address) -> bool:
    return bool((address.folder("runs") / "_delta_log").entries())


def _split(address: str) -> tuple[str, str, str]:
    """As Hadoop does, to which `%`, `#` and `?` are letters, and `..` undoes a name."""
    match = _ADDRESS.fullmatch(address)
    assert match
    scheme, authority, path = match.groups("")
    return scheme.lower(), authority, posixpath.normpath(re.sub("^/+", "/", path or "/"))


def _remote(scheme: str, authority: str, path: str, settings: Settings) -> Address:
    path, options = path.rstrip("/"), dict[str, str | None]()
    shown = _LOGIN.sub("", f"{scheme}://{authority}{path}")
    if scheme in ("s3", "s3a", "s3n"):
        scheme, authority = "s3", authority.rpartition("@")[2]
        options = _s3(authority, settings)
    elif scheme in ("abfs", "abfss", "wasb", "wasbs"):
        options = _azure(*authority.partition("@")[::2], settings)
        scheme, authority = "abfss", authority.replace(".blob.", ".dfs.", 1)
    elif scheme == "gs":
        keyfiles = (f"{p}.auth.service.account.json.keyfile" for p in ("fs.gs", "google.cloud"))
        options = {"google_service_account": next(filter(None, map(settings.get, keyfiles)), None)}
    elif scheme not in ("hdfs", "viewfs"):
        raise ConfigError(
            f"The warehouse at {shown} can be read only through Spark. For this command, set "
            "'warehouse' to its address in the underlying store, or to a folder that mounts it."
        )
    given = {name: value for name, value in options.items() if value}
    return Address(shown, f"{scheme}://{authority}{quote(path)}", given)


def _s3(bucket: str, settings: Settings) -> dict[str, str | None]:
    def get(key: str, default: str = "") -> str:
        return settings.get(f"fs.s3a.bucket.{bucket}.{key}", settings.get(f"fs.s3a.{key}", default))

    options: dict[str, str | None] = {"aws_region": get("endpoint.region")}
    if get("requester.pays.enabled").lower() == "true":
        options["aws_request_payer"] = "true"

    providers = get("aws.credentials.provider")
    uses_keys = not providers or re.search("Simple|Temporary|AssumedRole", providers)
    if uses_keys and get("access.key") and get("secret.key"):
        options |= {
            "aws_access_key_id": get("access.key"),
            "aws_secret_access_key": get("secret.key"),
            "aws_session_token": get("session.token"),
        }
    elif re.fullmatch(r"[\w.]*AnonymousAWSCredentialsProvider", providers):
        options["aws_skip_signature"] = "true"

    protocol, _, host = get("endpoint").rstrip("/").rpartition("://")
    if host in ("", "s3.amazonaws.com"):  # deltalake finds Amazon's endpoint from the region.
        return options
    is_secure = get("connection.ssl.enabled").lower() != "false"
    protocol = protocol.lower() or ("https" if is_secure else "http")
    if named := re.search(r"[.-]([a-z]{2}(?:-[a-z]+)+-\d+)\.(vpce\.)?amazonaws\.com", host):
        options["aws_region"] = options["aws_region"] or named[1]
    # A bucket cannot go in front of an IP address, nor into a certificate's name if it has a dot.
    in_path = (
        get("path.style.access").lower() == "true"
        or re.match(r"\[|[\d.]+(:|/|$)", host)
        or not re.fullmatch("[a-z0-9-]+" if protocol == "https" else "[a-z0-9.-]+", bucket)
    )
    endpoint = f"{protocol}://{host}" if in_path else f"{protocol}://{bucket}.{host}"
    return options | {
        "aws_endpoint": endpoint,
        "aws_endpoint_url_s3": endpoint,  # Or the environment's would come first.
        "aws_allow_http": str(protocol == "http").lower(),
        "aws_virtual_hosted_style_request": str(not in_path).lower(),
    }


def _azure(container: str, host: str, settings: Settings) -> dict[str, str | None]:
    def get(key: str) -> str:
        return settings.get(f"fs.azure.{key}.{host}", settings.get(f"fs.azure.{key}", ""))

    kind = get("account.auth.type").lower()
    if kind == "oauth":
        login = re.match(r"(\w+://[^/]+)/([^/]+)/oauth2", get("account.oauth2.client.endpoint"))
        return {
            "azure_client_id": get("account.oauth2.client.id"),
            "azure_client_secret": get("account.oauth2.client.secret"),
            "azure_authority_host": login[1] if login else None,
            "azure_tenant_id": login[2] if login else None,
        }
    if token := get("sas.fixed.token") if kind == "sas" else get(f"sas.{container}"):
        return {"azure_storage_sas_key": token}
    return {"azure_storage_account_key": get("account.key")}
