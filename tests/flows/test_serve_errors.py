import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from prefect.settings import PREFECT_API_URL, temporary_settings

from mmd_flows.serving.prefect_api import PrefectApi

CONFIG = '[[monitor]]\nname = "m"\nsource = "data"\ntime_column = "at"\nreference = { trailing = 7 }\n'


@pytest.fixture
def config(tmp_path):
    (tmp_path / "monitor.toml").write_text(CONFIG)
    with temporary_settings({PREFECT_API_URL: None}):
        yield tmp_path / "monitor.toml"


def test_a_port_in_use_is_named(cli, config):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = cli("serve", config, "--port", port)
    assert result.exit_code == 2
    assert f"Cannot listen on port {port}" in result.stderr


def test_notify_fails_without_a_server(cli, config):
    result = cli("notify", config, "--monitor", "m", "--date", "2024-03-05")
    assert result.exit_code == 1
    assert "Nothing is serving" in result.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--date", "05/03/2024"], "year first"),
        (["--date", "2024-02-30"], "out of range"),
        (["--date", "2024-03-05", "--through", "2024-03-04"], "on or before"),
        (["--date", "2999-01-01"], "has not begun"),
        (["--monitor", "M"], "Did you mean 'm'"),
    ],
)
def test_notify_refuses_bad_arguments(cli, config, options, message):
    result = cli("notify", config, *options)
    assert result.exit_code == 2
    assert message in result.stderr


@contextmanager
def answering(*statuses):
    """The port of a server that gives these statuses in turn, and the last from then on."""
    remaining = list(statuses)

    class Answer(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_response(remaining.pop(0) if remaining[1:] else remaining[0])
            self.end_headers()
            self.wfile.write(b"7")

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Answer) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.server_port
        server.shutdown()


@pytest.mark.parametrize("command", ["serve", "notify", "run"])
def test_a_server_that_refuses_is_reported_without_its_password(cli, config, command):
    with (
        answering(401) as port,
        temporary_settings({PREFECT_API_URL: f"http://me:hunter2@127.0.0.1:{port}/api"}),
    ):
        result = cli(command, config)
    assert result.exit_code == 1
    assert "HTTP 401" in result.stderr
    assert "hunter2" not in result.stderr


def test_a_busy_server_is_asked_again():
    with answering(503, 200) as port:
        api = PrefectApi(f"http://127.0.0.1:{port}/api", is_own=True)
        with api.connect() as call:
            assert call("POST", "/deployments/count", {}) == 7
