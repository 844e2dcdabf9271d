"""Ways to reach one folder as different kinds of store, and to harm the files in it."""

import os
import re
import shutil
import socket
import threading
import time
import uuid
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.sax.saxutils import escape

HARMS = {
    "truncated": lambda file: os.truncate(file, file.stat().st_size - 30),
    "empty": lambda file: file.write_bytes(b""),
    "deleted": Path.unlink,
    "zeroed": lambda file: file.write_bytes(bytes(file.stat().st_size)),
    "garbled": lambda file: overwrite(file, 4, b"\xff" * 400),
}


def overwrite(file, start, data):
    with file.open("r+b") as opened:
        opened.seek(start)
        opened.write(data)


def unpack_release(folder):
    """The warehouse of format 1, with `small_site`'s first two nights."""
    shutil.unpack_archive(Path(__file__).parent / "warehouse/formats/1.zip", folder)
    return folder


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def age(folder):
    """Make every file, and every removal in a log, eight days old."""
    then = time.time() - 8 * 86400
    for commit in folder.rglob("_delta_log/*.json"):
        stamp = f'"deletionTimestamp":{int(then * 1000)}'
        commit.write_text(re.sub(r'"deletionTimestamp":\d+', stamp, commit.read_text()))
        commit.with_name(f".{commit.name}.crc").unlink(missing_ok=True)
    for path in folder.rglob("*"):
        os.utime(path, (then, then))


def mounted(spark, folder):
    """The folder's address under another scheme, which only Spark's own Delta can write."""
    table = uuid.uuid4().hex  # Hadoop keeps a mount table for as long as the session lasts.
    hadoop = spark.sparkContext._jsc.hadoopConfiguration()
    hadoop.set(f"fs.viewfs.mounttable.{table}.link./site", folder.parent.as_uri())
    return f"viewfs://{table}/site/{folder.name}"


class _Handler(BaseHTTPRequestHandler):
    """S3's calls for reading, with the bucket in the path or in the host's name."""

    def do_GET(self):
        self.server.requests.append(self)
        if not self.server.admits(self):
            echo = escape(f"{self.path}\n{self.headers}")  # As Amazon's refusals do.
            return self.reply(403, f"<Error><CanonicalRequest>{echo}</CanonicalRequest></Error>")
        address = urlsplit(self.path)
        key, query = unquote(address.path).lstrip("/"), dict(parse_qsl(address.query))
        if not self.headers["Host"].startswith("127."):
            key = f"{self.headers['Host'].partition('.')[0]}/{key}"
        path = self.server.folder / key
        if "list-type" in query:
            return self.reply(200, self.listing(path, query))
        if not path.is_file():
            return self.reply(404, "")
        data = path.read_bytes()
        if not (span := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers["Range"] or "")):
            return self.reply(200, data)
        first, last = int(span[1]), min(int(span[2]), len(data) - 1)
        if first > last:
            return self.reply(416, "")
        return self.reply(206, data[first : last + 1], f"bytes {first}-{last}/{len(data)}")

    do_HEAD = do_PUT = do_POST = do_CONNECT = do_GET

    def listing(self, bucket, query):
        files = sorted(path for path in (bucket / query["prefix"]).glob("*") if path.is_file())
        entries = (
            f"<Contents><Key>{escape(key)}</Key><Size>{file.stat().st_size}</Size>"
            "<LastModified>2024-03-06T06:00:00Z</LastModified></Contents>"
            for file in files
            if (key := str(file.relative_to(bucket))) > query.get("start-after", "")
        )
        return f"<ListBucketResult>{''.join(entries)}</ListBucketResult>"

    def reply(self, status, body, span=None):
        body = body.encode() if isinstance(body, str) else body
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Last-Modified", "Wed, 06 Mar 2024 06:00:00 GMT")
        if span:
            self.send_header("Content-Range", span)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = socket.SOMAXCONN


@contextmanager
def object_store(folder=None, admits=lambda request: False):
    """Serves each folder in `folder` as a bucket, to the requests that it `admits`."""
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.folder, server.admits, server.requests = folder, admits, []
        server.host = f"127.0.0.1:{server.server_port}"
        server.url = f"http://{server.host}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def fenced(url):
    """An environment in which whatever a cloud's client falls back on is the server at `url`."""
    theirs = re.compile(r"(AWS|AZURE|GOOGLE|HADOOP|YARN)_|SPARK_CONF_DIR|\w+_PROXY", re.IGNORECASE)
    return {name: value for name, value in os.environ.items() if not theirs.match(name)} | {
        **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), url),
        **dict.fromkeys(("AWS_ENDPOINT_URL", "AZURE_STORAGE_ENDPOINT"), url),
        **dict.fromkeys(("AWS_METADATA_ENDPOINT", "AWS_EC2_METADATA_SERVICE_ENDPOINT"), url),
        **dict.fromkeys(("AWS_ALLOW_HTTP", "AZURE_ALLOW_HTTP", "GOOGLE_ALLOW_HTTP"), "true"),
        "AWS_EC2_METADATA_DISABLED": "true",
        "NO_PROXY": "127.0.0.1",
    }
