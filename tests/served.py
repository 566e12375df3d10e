"""A real `serve` process, and what tests ask of it and of its Prefect server."""

import os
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

from mmd_warehouse.store import Warehouse

ROOT = Path(__file__).parents[1]
COMMAND = str(Path(sys.executable).with_name("mmd-monitor"))
PATIENCE_SECONDS = 600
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
        variables = inherited | own | environment
        process = subprocess.Popen(command, stdout=output, stderr=output, env=variables, cwd=config.parent)
    serve = SimpleNamespace(process=process, log=log, mark=mark, config=config, folder=config.parent)
    try:
        wait_for(lambda: "Serving." in log.read_text(), serve)
        yield serve
    finally:
        process.terminate()
        process.wait(PATIENCE_SECONDS)
    assert not psutil.wait_procs(processes_of(serve), timeout=60)[1]
    assert "Traceback" not in log.read_text()


def processes_of(serve):
    """Found by an inherited variable, which orphans keep too."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("SERVE_MARK") == serve.mark:
                found.append(process)
    return found


def checks(serve, monitor):
    with Warehouse(serve.folder / "drift.duckdb").snapshot() as connection:
        sql = "SELECT window_date, revision, rows_current FROM checks WHERE monitor = ? ORDER BY 1"
        return connection.execute(sql, [monitor]).fetchall()


def deployment(api, monitor):
    every = api.post("/deployments/filter").json()
    return next((found for found in every if found["parameters"].get("monitor") == monitor), None)


def flow_runs(api, monitor):
    wanted = {"deployments": {"id": {"any_": [deployment(api, monitor)["id"]]}}}
    return api.post("/flow_runs/filter", json=wanted).json()


def team_settings(folder):
    """Name a team's database in every place that Prefect reads. Gives the variables, and their folder."""
    team = folder / "team"
    team.mkdir()
    url = f"sqlite+aiosqlite:///{team}"
    (folder / ".env").write_text(f"PREFECT_SERVER_DATABASE_CONNECTION_URL={url}/dotenv.db\n")
    (folder / "prefect.toml").write_text(f'server.database.connection_url = "{url}/toml.db"\n')
    (folder / "pyproject.toml").write_text(f'tool.prefect.server.database.connection_url = "{url}/py.db"\n')
    (folder / "profiles.toml").write_text(
        f'active = "team"\n[profiles.team]\nPREFECT_API_DATABASE_CONNECTION_URL = "{url}/profile.db"\n'
    )
    return {
        "PREFECT_HOME": str(team),
        "PREFECT_PROFILES_PATH": str(folder / "profiles.toml"),
        "PREFECT_API_DATABASE_CONNECTION_URL": f"{url}/variable.db",
        "prefect_server_database_connection_url": f"{url}/lower.db",
        "PREFECT_SERVER_API_AUTH_STRING": "team:secret",
    }, team
