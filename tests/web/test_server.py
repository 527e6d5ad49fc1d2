import asyncio
import re
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, closing, suppress

import pytest

from streamreg.cli import run as commands
from streamreg.engine.config.values import Address
from streamreg.web import connection
from tests.engine.running import cli, daemon, rows, run, snapshot_with, write_csv
from tests.web.serving import TOKEN, Site


@pytest.fixture
def path(tmp_path):
    return write_csv(tmp_path / "in.csv", rows(50))


@pytest.fixture
def busy_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        yield taken.getsockname()[1]


def port_in(log):
    return int(re.search(r"http://127\.0\.0\.1:(\d+)/", log)[1])


@pytest.mark.parametrize("address", ["0.0.0.0:0", "[::]:0"])
def test_an_address_off_loopback_needs_a_token(path, address):
    assert run(path, "--http", address).fails(2, "STREAMREG_HTTP_TOKEN")


@pytest.mark.parametrize("address", ["localhost", "65536", "http://localhost:80", "::1:80", "-1"])
def test_a_wrong_address_is_refused(path, address):
    assert run(path, f"--http={address}").fails(2, "HOST:PORT")


def test_a_short_token_is_refused_and_not_shown(path):
    result = run(path, "--http", 0, "--http-token", "hunter2")
    assert result.fails(2, "16 to")
    assert "hunter2" not in result.err


def test_a_busy_port_stops_a_run_before_it_touches_its_state(path, busy_port):
    result = run(path, "--http", busy_port, "--state", path.parent / "state")
    assert result.fails(1, f"127.0.0.1:{busy_port}", "in use")
    assert not (path.parent / "state").exists()


def test_the_demo_serves_by_default_and_moves_off_a_busy_port(busy_port, monkeypatch):
    monkeypatch.setattr(commands, "_DEMO_ADDRESS", Address("127.0.0.1", busy_port))
    result = cli("demo", "--rows", 100, "--json")
    assert (result.final["rows"], port_in(result.err) != busy_port) == (100, True)
    assert cli("demo", "--rows", 100, "--http", busy_port).fails(1, "in use")
    assert "dashboard" not in cli("demo", "--rows", 100, "--http", "off").err


def test_a_daemon_keeps_its_token_secret_and_stops_despite_a_stalled_client(path, monkeypatch):
    monkeypatch.setenv("STREAMREG_HTTP_TOKEN", TOKEN + "\n")
    options = ["--json", "--every", "20ms", "--http", 0, "--state", path.parent / "state"]
    with daemon("run", "-", "--target", "y", "--features", "a,b", *options) as process:
        site = Site(port_in(process.stderr.readline()))
        process.stdin.write(path.read_text())
        process.stdin.flush()
        snapshot_with(process, 50)
        with socket.create_connection(("127.0.0.1", site.port)) as stalled:
            head = f"POST /predict HTTP/1.0\r\nAuthorization: Bearer {TOKEN}\r\nContent-Length: 9"
            stalled.sendall(f"{head}\r\n\r\n".encode())
            assert site.get("/snapshot").status == 401
            assert site.get("/snapshot", {"Authorization": f"Bearer {TOKEN}"}).json["rows"] == 50
            process.send_signal(signal.SIGTERM)
            assert process.wait(5) == 0
        assert process.stderr.read() == ""
        assert TOKEN not in process.stdout.read()
    assert TOKEN.encode() not in (path.parent / "state" / "checkpoint").read_bytes()


def test_a_run_without_http_loads_no_web_code(path):
    code = (
        "import sys; from streamreg.cli import main; assert main(sys.argv[1:]) == 0;"
        "assert not {'streamreg.web', 'starlette', 'uvicorn', 'prometheus_client'} & {*sys.modules}"
    )
    command = [sys.executable, "-c", code, "run", path, "--target", "y"]
    assert subprocess.run(command, capture_output=True).returncode == 0


def test_a_wrong_path_or_method_is_told_the_right_ones(site):
    for path, status in ("/metric", 404), ("/predict", 405):
        answer = site.get(path)
        assert (answer.status, "POST /predict" in answer.json["error"]) == (status, True)


def is_dropped(client):
    try:
        return client.recv(1) == b""
    except ConnectionResetError:
        return True


def test_a_silent_connection_is_dropped(site, monkeypatch):
    monkeypatch.setattr(connection, "REQUEST_SECONDS", 0.05)
    with socket.create_connection(("127.0.0.1", site.port), timeout=10) as client:
        client.sendall(b"GET /metr")
        assert is_dropped(client)


def test_idle_connections_make_room_for_a_health_check(site, monkeypatch):
    monkeypatch.setattr(connection, "MAX_CONNECTIONS", 4)
    with ExitStack() as stack:
        address = "127.0.0.1", site.port
        idle = [stack.enter_context(socket.create_connection(address, 10)) for _ in range(4)]
        assert site.get("/healthz").status == 200
        assert is_dropped(idle[0])


def test_answers_are_sent_without_delay(site, monkeypatch):
    options, answer = [], connection.Connection.on_response_complete

    def spy(self):
        accepted = self.transport.get_extra_info("socket")
        options.append(accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY))
        answer(self)

    monkeypatch.setattr(connection.Connection, "on_response_complete", spy)
    site.get("/healthz"), site.get("/healthz")
    assert options and all(options)


POST = b"POST /predict HTTP/1.1\r\nHost: localhost\r\n"
BODY = b'Content-Length: 13\r\n\r\n{"a":1,"b":2}'
CLOSE = b"Connection: close\r\n"


def replies(site, *writes):
    """All that the server says until it closes the connection."""
    said = b""
    with socket.create_connection(("127.0.0.1", site.port), timeout=10) as client:
        with suppress(ConnectionError):
            for data in writes:
                client.sendall(data)
        with suppress(ConnectionError):
            while data := client.recv(1 << 16):
                said += data
    return said


@pytest.mark.parametrize(
    ("start", "filler"),
    [
        (b"GET /", b"a"),
        (POST + b"X: ", b"a"),
        (POST, b"X: a\r\n"),
        (POST + b"Transfer-Encoding: chunked\r\n\r\n1\r\n \r\n0\r\n", b"X: a\r\n"),
    ],
    ids=["address", "one header", "many headers", "trailers"],
)
def test_headers_without_an_end_are_refused(site, start, filler):
    assert b"over 65,536 bytes" in replies(site, start, filler * (2**20 // len(filler)))


def test_requests_that_are_sent_ahead_are_answered_up_to_a_limit(site):
    assert replies(site, (POST + BODY) * 20 + POST + CLOSE + BODY).count(b'"prediction"') == 21
    assert replies(site, (POST + BODY) * 200).startswith(b"HTTP/1.1 400")


@pytest.mark.parametrize(
    "body", [BODY, b'Transfer-Encoding: chunked\r\n\r\nd\r\n{"a":1,"b":2}\r\n0\r\n\r\n']
)
def test_an_offer_of_http_2_is_declined_and_its_body_is_read(site, body):
    offer = POST + b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AA\r\n"
    assert replies(site, (offer + body) * 2 + offer + CLOSE + body).count(b'"prediction"') == 3


@pytest.mark.parametrize(
    "request_",
    [
        b"CONNECT localhost:1 HTTP/1.1\r\n\r\n",
        POST + b"Content-Length: -1\r\n\r\n",
        POST + b"Transfer-Encoding: chunked\r\n" + BODY,
    ],
)
def test_a_malformed_request_is_refused(site, request_):
    assert replies(site, request_).startswith(b"HTTP/1.1 400")


def test_serving_leaves_the_programs_event_loop_alone(site):
    assert site.get("/healthz").status == 200
    with closing(asyncio.new_event_loop()) as loop:
        assert isinstance(loop, asyncio.SelectorEventLoop)
