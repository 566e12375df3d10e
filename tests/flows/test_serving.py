"""`serve` and `notify` end to end. The tests share one `serve` process and run in the order written."""

import os
import re
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace
from uuid import uuid4

import numpy as np
import polars as pl
import psutil
import pytest

import mmd_flows
from mmd_core.errors import MonitorError
from mmd_flows.serving.prefect_api import PrefectApi
from mmd_warehouse.store import Warehouse

pytestmark = pytest.mark.xdist_group("serve")

ROOT = Path(__file__).parents[2]
COMMAND = str(Path(sys.executable).with_name("mmd-monitor"))
PATIENCE_SECONDS = 600
ODD_NAME = "订单/{{ x }} <b>*"
TODAY = datetime.now(UTC).date()
MONITOR = """
[[monitor]]
name = "{name}"
source = "{source}"
time_column = "at"
reference = {{ source = "training.parquet" }}
features = ["x"]
permutations = 99
{more}
"""


def day(ago):
    return TODAY - timedelta(ago)


def write(path, ago, rows=40):
    path.parent.mkdir(exist_ok=True)
    noon = datetime.fromisoformat(f"{day(ago)}T12:00Z")
    values = np.random.default_rng([ago, rows]).normal(size=rows)
    pl.DataFrame({"at": [noon] * rows, "x": values}).write_parquet(path)


def write_config(folder, monitors):
    text = "".join(MONITOR.format(name=name, source=source, more=more) for name, source, more in monitors)
    (folder / "monitor.toml").write_text(text, encoding="utf-8")
    return folder / "monitor.toml"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for(condition, serve):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := condition()):
        assert serve.process.poll() is None and time.monotonic() < deadline, serve.log.read_text()
        time.sleep(1)
    return found


@contextmanager
def serving(config, *options, **environment):
    mark, log = uuid4().hex, config.with_name("serve.log")
    # Not the settings that other tests may have left, such as their own server's address.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
    own = {"PREFECT_HOME": str(config.with_name("home")), "SERVE_MARK": mark}
    with log.open("w") as output:
        command = [COMMAND, "serve", config, *map(str, options)]
        process = subprocess.Popen(command, stdout=output, stderr=output, env=inherited | own | environment)
    serve = SimpleNamespace(process=process, log=log, mark=mark, config=config)
    try:
        wait_for(lambda: "Serving." in log.read_text(), serve)
        yield serve
    finally:
        process.terminate()
        process.wait(PATIENCE_SECONDS)


def processes_of(serve):
    """Found by an inherited variable, which orphans keep too."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("SERVE_MARK") == serve.mark:
                found.append(process)
    return found


@pytest.fixture(scope="module")
def serve(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("serve"), free_port()
    write(folder / "training.parquet", 100)
    write(folder / "data" / "first.parquet", 2)
    (folder / "inbox").mkdir()
    # A long grace leaves no window due, so a check can only come from the day that an event names.
    monitors = [
        ("ticking", "data", 'schedule = "* * * * *"\ntimezone = "Asia/Tokyo"'),
        ("flights", "data", 'grace = "30d"'),
        (ODD_NAME, "inbox", 'grace = "30d"\nwatch = true'),
    ]
    with (
        serving(write_config(folder, monitors), "--port", port) as running,
        PrefectApi(f"http://127.0.0.1:{port}/api", is_own=True).connect() as running.api,
    ):
        running.folder, running.port, running.url = folder, port, f"http://127.0.0.1:{port}/api"
        yield running


def checks(serve, monitor):
    with Warehouse(serve.folder / "drift.duckdb").snapshot() as connection:
        sql = "SELECT window_date, revision, rows_current FROM checks WHERE monitor = ? ORDER BY 1"
        return connection.execute(sql, [monitor]).fetchall()


def deployment(serve, monitor):
    every = serve.api.post("/deployments/filter").json()
    return next((found for found in every if found["parameters"]["monitor"] == monitor), None)


def flow_runs(serve, monitor):
    wanted = {"deployments": {"id": {"any_": [deployment(serve, monitor)["id"]]}}}
    return serve.api.post("/flow_runs/filter", json=wanted).json()


def test_it_prints_the_address_of_a_ui_on_loopback(serve):
    [address] = re.findall(r"Prefect UI: (\S+)", serve.log.read_text())
    assert "<html" in serve.api.get(address).text
    sockets = [each for process in processes_of(serve) for each in process.net_connections()]
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}


def test_a_notify_a_burst_of_files_and_a_cron_tick_each_give_one_check(serve, cli):
    for number in range(100):
        write(serve.folder / "inbox" / f"{number}.parquet", 3, rows=2)
    (serve.folder / "inbox" / "_SUCCESS").touch()
    result = cli("notify", serve.config, "--monitor", "flights", "--date", day(2))
    assert result.exit_code == 0, result.stderr

    assert wait_for(lambda: checks(serve, "flights"), serve) == [(day(2), 1, 40)]
    assert wait_for(lambda: checks(serve, ODD_NAME), serve) == [(day(3), 1, 200)]
    assert len(flow_runs(serve, ODD_NAME)) == 1
    assert wait_for(lambda: checks(serve, "ticking"), serve)[0] == (day(2), 1, 40)
    ticking = deployment(serve, "ticking")
    assert ticking["schedules"][0]["schedule"]["timezone"] == "Asia/Tokyo"
    serve.api.post(f"/deployments/{ticking['id']}/pause_deployment").raise_for_status()


def test_repeated_events_give_one_run_which_sees_late_data(serve):
    write(serve.folder / "data" / "late.parquet", 2, rows=10)
    resource = {"prefect.resource.id": "mmd-monitor.flights", "date": str(day(2))}
    event = {"event": "mmd-monitor.data.arrived", "resource": resource}
    repeats = [event | {"id": str(uuid4()), "occurred": datetime.now(UTC).isoformat()} for _ in range(100)]
    serve.api.post("/events", json=repeats).raise_for_status()
    wait_for(lambda: checks(serve, "flights") == [(day(2), 2, 50)], serve)
    assert len(flow_runs(serve, "flights")) == 2


def test_the_documented_request_and_the_function_start_checks(serve):
    write(serve.folder / "data" / "older.parquet", 4)
    write(serve.folder / "data" / "oldest.parquet", 5)
    page = (ROOT / "docs" / "operations.md").read_text(encoding="utf-8")
    request = re.search(r"```sh\n(curl .*?)```", page, re.DOTALL)[1].replace("2013-02-08", str(day(4)))
    environment = os.environ | {"PREFECT_API_URL": serve.url, "no_proxy": "127.0.0.1"}
    subprocess.run(["sh", "-c", request], env=environment, check=True)
    mmd_flows.notify(serve.config, "flights", day(5))
    wait_for(lambda: [found[0] for found in checks(serve, "flights")] == [day(5), day(4), day(2)], serve)


def test_notify_fails_when_nothing_would_act_on_it(serve):
    original = serve.config.read_bytes()
    serve.config.write_bytes(original + MONITOR.format(name="added", source="data", more="").encode())
    with pytest.raises(MonitorError, match="does not exist"):
        mmd_flows.notify(serve.config, "added", day(2))
    serve.config.write_bytes(original)
    serve.api.post(f"/deployments/{deployment(serve, 'ticking')['id']}/pause_deployment")
    with pytest.raises(MonitorError, match="is paused"):
        mmd_flows.notify(serve.config, "ticking", day(2))


def test_a_second_serve_of_the_config_is_refused(serve, cli):
    result = cli("serve", serve.config, "--port", free_port())
    assert result.exit_code == 1
    assert "Another `mmd-monitor serve`" in result.stderr


def test_a_restart_on_a_configured_server_follows_the_config_and_drops_missed_ticks(serve, tmp_path):
    write(tmp_path / "training.parquet", 100)
    write(tmp_path / "data" / "first.parquet", 2)
    yearly = f'schedule = "0 0 1 {(TODAY.month + 5) % 12 + 1} *"'
    monitors = [("kept", "data", yearly), ("unscheduled", "data", yearly), ("removed", "data", "")]
    with serving(write_config(tmp_path, monitors), PREFECT_API_URL=serve.url) as killed:
        assert f"Prefect API: {serve.url}" in killed.log.read_text()
        killed.process.kill()
        wait_for(lambda: not processes_of(killed), serve)
    for hours in range(1, 21):
        missed = (datetime.now(UTC) - timedelta(hours=hours)).isoformat()
        state = {"type": "SCHEDULED", "state_details": {"scheduled_time": missed}}
        route = f"/deployments/{deployment(serve, 'kept')['id']}/create_flow_run"
        serve.api.post(route, json={"state": state}).raise_for_status()

    monitors = [("kept", "data", yearly), ("unscheduled", "data", "")]
    with serving(write_config(tmp_path, monitors), PREFECT_API_URL=serve.url) as restarted:
        restarted.folder = tmp_path
        wait_for(lambda: checks(restarted, "kept"), restarted)
        now = datetime.now(UTC)
        times = [datetime.fromisoformat(run["expected_start_time"]) for run in flow_runs(serve, "kept")]
        assert sum(moment <= now for moment in times) == 1
        assert [each["active"] for each in deployment(serve, "kept")["schedules"]] == [True]
        assert not deployment(serve, "kept")["paused"]
        assert deployment(serve, "unscheduled")["schedules"] == []
        assert deployment(serve, "removed") is None
        assert deployment(serve, "flights") is not None


def test_the_work_pool_example_deploys_and_listens(serve, tmp_path):
    serve.api.post("/work_pools/", json={"name": "drift", "type": "process"}).raise_for_status()
    example = (ROOT / "configs" / "prefect.yaml").read_text().replace("flights", "pooled")
    (tmp_path / "prefect.yaml").write_text(example)
    config = write_config(tmp_path, [("pooled", "data", "")])
    options = {"cwd": tmp_path, "env": os.environ | {"PREFECT_API_URL": serve.url}, "text": True}
    subprocess.run([sys.executable, "-m", "prefect", "--no-prompt", "deploy", "--all"], check=True, **options)
    sent = subprocess.run([COMMAND, "notify", config, "--date", "2024-03-05"], capture_output=True, **options)
    assert sent.returncode == 1
    assert "nothing is taking its runs" in sent.stderr

    def triggered():
        return [run["parameters"] for run in flow_runs(serve, "pooled") if not run["auto_scheduled"]]

    [parameters] = wait_for(triggered, serve)
    assert (parameters["monitor"], parameters["start"]) == ("pooled", "2024-03-05")


def test_sigterm_during_a_run_leaves_no_process(serve):
    with Warehouse(serve.folder / "drift.duckdb").locked(["flights"]):
        mmd_flows.notify(serve.config, "flights")
        wait_for(lambda: any(run["state_type"] == "RUNNING" for run in flow_runs(serve, "flights")), serve)
        assert len(processes_of(serve)) >= 4
        serve.process.terminate()
        assert serve.process.wait(PATIENCE_SECONDS) == 0
        assert not psutil.wait_procs(processes_of(serve), timeout=10)[1]
    assert "Traceback" not in serve.log.read_text()
