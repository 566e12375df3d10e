"""`serve`: keeping a Prefect server, a runner and the watchers going until told to stop."""

import os
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from mmd_core.config.file import load_config
from mmd_core.config.monitors import Monitor
from mmd_core.errors import ConfigError, MonitorError, TransientError
from mmd_flows.serving.arrivals import send_arrival
from mmd_flows.serving.children import Child
from mmd_flows.serving.prefect_api import PrefectApi, address_file, configured_api, serve_folder
from mmd_flows.serving.watching import Watcher

DEFAULT_PORT = 4200
_SECONDS_TO_START = 600
_SECONDS_BETWEEN_RESTARTS = 10
_STDERR = 2
_OWN_SERVER_DEFAULTS = {
    "PREFECT_RUNNER_POLL_FREQUENCY": "3",
    # Prefect would otherwise keep every flow run, with its tasks and logs, for ever.
    "PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED": "events,flow_runs",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
}

Print = Callable[[str], None]


class _StoppedError(Exception):
    """A signal came while a process was starting."""


def serve_config(path: Path, port: int | None, say: Print, log: Print) -> None:
    """Returns after SIGTERM, SIGINT or SIGHUP, once every process that it started has ended."""
    path = path.absolute()
    config = load_config(path)
    folder = serve_folder(path, config)
    # Made first, so that files which land while the server starts are not taken as known.
    watchers = [Watcher(monitor) for monitor in config.monitors if monitor.watch]
    with _stop_on_signals() as stop, ExitStack() as cleanup:
        try:
            _claim(path, folder, cleanup)
            children, api = _start(path, folder, port, stop, cleanup, log)
        except _StoppedError:
            return
        except OSError as error:
            raise MonitorError(f"Cannot serve from {folder}: {error.strerror}. Make it writable.") from None
        cleanup.callback(stop.set)
        for watcher in watchers:
            threading.Thread(
                target=watcher.run, args=(partial(send_arrival, api), stop, log), daemon=True
            ).start()
        for monitor in config.monitors:
            say(f"{monitor.name}: {_occasions(monitor)}")
        say(f"Prefect UI: {api.url.removesuffix('/api')}" if api.is_own else f"Prefect API: {api.address}")
        say("Serving. Stop with Ctrl-C.")
        while not stop.wait(_SECONDS_BETWEEN_RESTARTS):
            for name, child in children.items():
                if not child.is_alive():
                    log(f"The Prefect {name} has stopped; starting it again.")
                    child.start()
        log("Stopping.")


def _claim(path: Path, folder: Path, cleanup: ExitStack) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        cleanup.enter_context(FileLock(folder / "lock", timeout=0))
    except Timeout:
        raise MonitorError(f"Another `mmd-monitor serve` is serving {path}. Stop that one first.") from None
    for left_by_a_crash in (address_file(folder), folder / "ready"):
        left_by_a_crash.unlink(missing_ok=True)


def _start(
    path: Path, folder: Path, port: int | None, stop: threading.Event, cleanup: ExitStack, log: Print
) -> tuple[dict[str, Child], PrefectApi]:
    children, environment = {}, dict(os.environ)
    api = configured_api()
    if api:
        if port:
            log(f"--port is ignored, since Prefect is configured to use {api.address}.")
        with api.connect() as client:
            api.call(client, "POST", "/deployments/count", {})
    else:
        port = port or DEFAULT_PORT
        _require_free(port)
        own = api = PrefectApi(f"http://127.0.0.1:{port}/api", is_own=True)
        environment = _own_environment(folder, api)
        log("Starting a Prefect server.")
        output = cleanup.enter_context((folder / "server.log").open("wb"))
        server = children["server"] = Child(["server", str(port)], environment, output)
        failure = f"The Prefect server did not start. See {output.name}."
        _launch(server, lambda: _answers(own), failure, stop, cleanup)

    runner = children["runner"] = Child(["runner", str(path), str(folder)], environment, _STDERR)
    failure = f"The monitors could not be registered on {api.address}. See the message above."
    _launch(runner, (folder / "ready").exists, failure, stop, cleanup)
    if api.is_own:
        (folder / "ready").write_text(api.url)
        (folder / "ready").replace(address_file(folder))
        cleanup.callback(address_file(folder).unlink, missing_ok=True)
    return children, api


def _own_environment(folder: Path, api: PrefectApi) -> dict[str, str]:
    # A profile's name means nothing in the new home, and a password would lock `notify` out.
    dropped = ("PREFECT_PROFILE", "PREFECT_API_KEY", "PREFECT_API_AUTH_STRING")
    inherited = {name: value for name, value in os.environ.items() if name not in dropped}
    unproxied = ",".join(filter(None, [os.environ.get("no_proxy", os.environ.get("NO_PROXY")), "127.0.0.1"]))
    return {
        **_OWN_SERVER_DEFAULTS,
        **inherited,
        "PREFECT_HOME": str(folder / "prefect"),
        "PREFECT_API_URL": api.url,
        # Otherwise the server writes its UI into the installed package, which may be read-only.
        "PREFECT_UI_STATIC_DIRECTORY": str(folder / "prefect" / "ui"),
        "NO_PROXY": unproxied,
        "no_proxy": unproxied,
    }


def _require_free(port: int) -> None:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        raise ConfigError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. Choose another with --port or, "
            f"if a Prefect server is there, use it by setting PREFECT_API_URL=http://127.0.0.1:{port}/api."
        ) from None


def _answers(api: PrefectApi) -> bool:
    try:
        with api.connect() as client:
            return bool(api.call(client, "GET", "/health"))
    except TransientError:
        return False


def _launch(
    child: Child, is_ready: Callable[[], bool], failure: str, stop: threading.Event, cleanup: ExitStack
) -> None:
    cleanup.callback(child.stop)
    child.start()
    for _ in range(_SECONDS_TO_START * 4):
        if stop.wait(0.25):
            raise _StoppedError
        if not child.is_alive():
            break
        if is_ready():
            return
    raise MonitorError(failure)


def _occasions(monitor: Monitor) -> str:
    schedule = [f"at {monitor.schedule} ({monitor.timezone})"] if monitor.schedule else []
    return "runs " + ", ".join([*schedule, *["when files land"] * monitor.watch, "on arrival events"])


@contextmanager
def _stop_on_signals() -> Iterator[threading.Event]:
    stop = threading.Event()
    numbers = [signal.SIGTERM, signal.SIGINT]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # Ignored under nohup, and it stays so.
        numbers.append(signal.SIGHUP)
    # Set from a thread: the interrupted code may be holding the event's lock.
    before = [
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start()) for number in numbers
    ]
    try:
        yield stop
    finally:
        for number, handler in zip(numbers, before, strict=True):
            signal.signal(number, handler)
