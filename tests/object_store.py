"""A pytest plugin that gives the tests an S3 endpoint on loopback, which can be made to fail.

Behind `s3` is a dict, or SeaweedFS when STREAMREG_TEST_S3=1. The fixture sets the endpoint and the
credentials, so that no client goes looking for them.
"""

import hashlib
import http.client
import itertools
import os
import re
import signal
import subprocess
import threading
from contextlib import closing, suppress
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

import pytest

from streamreg.engine.checkpoint import lease, store
from tests.kafka_cluster import PATIENCE, adjacent_free_ports, wait_until

LOCAL_S3 = Path(__file__).parent.parent / "scripts" / "local-s3"
USE_SERVER = os.environ.get("STREAMREG_TEST_S3") == "1"
NAME = "streamreg"
"""That of the bucket, the key and the secret."""


def variables_for(port):
    return {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": NAME,
        "AWS_SECRET_ACCESS_KEY": NAME,
        "no_proxy": "127.0.0.1",
    }


def error(status, code, more=""):
    return status, {}, f"<Error><Code>{code}</Code>{more}</Error>".encode()


class LocalS3:
    """SeaweedFS, run by scripts/local-s3. Its objects outlive a `kill`."""

    def __init__(self, folder):
        self.port, self._folder = adjacent_free_ports(1), folder
        self._log = folder / "s3.log"
        self.start()

    def start(self):
        command = [LOCAL_S3, "--port", str(self.port), "--data", self._folder / "s3"]
        with self._log.open("w") as output:
            self._script = subprocess.Popen(command, stdout=output, stderr=output)
        try:
            wait_until(self._is_ready, "SeaweedFS to start", seconds=300)
        except BaseException:
            self._script.terminate()
            raise

    def _is_ready(self):
        assert self._script.poll() is None, self._log.read_text()
        return "local-s3: ready" in self._log.read_text()

    def kill(self):
        if self._script.poll() is None:
            for process in reversed(re.findall(r"is process (\d+)", self._log.read_text())):
                os.kill(int(process), signal.SIGKILL)
        self._script.wait(PATIENCE)

    def answer(self, method, target, headers, body):
        with closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request(method, target, body, headers)
            answer = connection.getresponse()
            kept = {name: answer.headers[name] for name in ("ETag", "Last-Modified")}
            if method == "HEAD":
                kept["Content-Length"] = answer.headers["Content-Length"]
            return answer.status, {name: v for name, v in kept.items() if v}, answer.read()


class InMemory:
    """As much of S3 as streamreg uses for objects under 5 MiB."""

    def __init__(self):
        self._objects, self._lock = {}, threading.Lock()

    def answer(self, method, target, headers, body):
        url = urlsplit(target)
        bucket, _, key = unquote(url.path)[1:].partition("/")
        if bucket != NAME:
            return error(404, "NoSuchBucket")
        with self._lock:
            if not key:
                return self._delete(body) if method == "POST" else self._list(url.query)
            found = self._objects.get(key)
            if method == "PUT":
                tag = None if found is None else _tag(found)
                if ("if-none-match" in headers and tag) or headers.get("if-match", tag) != tag:
                    return error(412, "PreconditionFailed")
                self._objects[key] = body
                return 200, {"ETag": _tag(body)}, b""
            if found is None:
                return error(404, "NoSuchKey")
            return 200, {"ETag": _tag(found), "Last-Modified": formatdate(usegmt=True)}, found

    def _list(self, query):
        entries = "".join(
            f"<Contents><Key>{key}</Key><Size>{len(content)}</Size>"
            "<LastModified>2027-01-01T00:00:00Z</LastModified></Contents>"
            for key, content in self._objects.items()
            if key.startswith(parse_qs(query)["prefix"][0])
        )
        return 200, {}, f"<ListBucketResult>{entries}</ListBucketResult>".encode()

    def _delete(self, body):
        keys = re.findall("<Key>(.*?)</Key>", body.decode())
        self._objects = {key: value for key, value in self._objects.items() if key not in keys}
        deleted = "".join(f"<Deleted><Key>{key}</Key></Deleted>" for key in keys)
        return 200, {}, f"<DeleteResult>{deleted}</DeleteResult>".encode()


def _tag(content):
    return f'"{hashlib.md5(content).hexdigest()}"'


class Endpoint(ThreadingHTTPServer):
    """`fault` is given each request, and may answer it in place of the `backend`."""

    _numbers = itertools.count()

    def __init__(self, backend):
        super().__init__(("127.0.0.1", 0), _Request)
        self.backend, self.fault = backend, None
        self.url = f"s3://{NAME}/test-{next(self._numbers)}"


class _Request(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def pass_on(self, *without):
        headers = {n.lower(): v for n, v in self.headers.items() if n.lower() not in without}
        return self.server.backend.answer(self.command, self.path, headers, self.body)

    def _handle(self):
        self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
        fault = self.server.fault
        status, headers, body = (fault and fault(self)) or self.pass_on()
        with suppress(ConnectionError):
            self.send_response_only(status)
            for name, value in ({"Content-Length": len(body)} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else body)

    do_GET = do_HEAD = do_PUT = do_POST = _handle


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        parameters = getattr(getattr(item, "callspec", None), "params", {})
        if "s3" in item.fixturenames or parameters.get("place") == "s3":
            item.add_marker(pytest.mark.s3)


@pytest.fixture(scope="session")
def s3_backend(tmp_path_factory):
    backend = LocalS3(tmp_path_factory.mktemp("s3")) if USE_SERVER else InMemory()
    yield backend
    if USE_SERVER:
        backend.kill()


@pytest.fixture
def quick_polls(monkeypatch):
    monkeypatch.setattr(store, "POLL_SECONDS", 0.01)
    monkeypatch.setattr(lease, "_RETRY_SECONDS", 0.01)


@pytest.fixture
def s3(s3_backend, quick_polls, monkeypatch):
    """An `Endpoint`, whose `url` names a new folder."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    with Endpoint(s3_backend) as endpoint:
        for name, value in variables_for(endpoint.server_port).items():
            monkeypatch.setenv(name, value)
        threading.Thread(target=endpoint.serve_forever, args=(0.005,)).start()
        yield endpoint
        endpoint.shutdown()


@pytest.fixture(params=["folder", "s3"])
def place(request, quick_polls, tmp_path):
    """A new --state of either kind, as text."""
    return request.getfixturevalue("s3").url if request.param == "s3" else str(tmp_path / "state")
