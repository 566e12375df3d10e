import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from prefect.settings import PREFECT_API_URL, temporary_settings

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
        (["--monitor", "M"], "Did you mean 'm'"),
    ],
)
def test_notify_refuses_bad_arguments(cli, config, options, message):
    result = cli("notify", config, *options)
    assert result.exit_code == 2
    assert message in result.stderr


@pytest.mark.parametrize("command", ["serve", "notify"])
def test_a_server_that_refuses_is_reported_without_its_password(cli, config, command):
    class Refusing(BaseHTTPRequestHandler):
        def do_POST(self):
            self.send_error(401)

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        with temporary_settings({PREFECT_API_URL: f"http://me:hunter2@127.0.0.1:{server.server_port}/api"}):
            result = cli(command, config)
        server.shutdown()
    assert result.exit_code == 1
    assert "HTTP 401" in result.stderr
    assert "hunter2" not in result.stderr
