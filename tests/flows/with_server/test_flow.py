"""The flow against a real Prefect server, on threads and on Dask."""

import platform
import resource
import subprocess
import sys
import time
from collections import Counter
from functools import partial

import polars as pl
import pytest
from distributed import Client, LocalCluster
from prefect import flow, get_client

from mmd_core.batches import scans
from mmd_core.config.monitors import Runner
from mmd_core.errors import DataError, TransientError
from mmd_core.steps import Step
from mmd_flows import drift_check
from mmd_flows.flow import ChecksFailedError
from mmd_flows.tasks import TaskSteps, task_runner_for
from mock_s3 import bucket
from projects import Project, day, rows_on

pytestmark = pytest.mark.usefixtures("on_team_server")


def from_server(path):
    with get_client(sync_client=True) as client:
        return client.request("POST", f"/{path}/filter", json={}).json()


def run_flow(project, cli):
    result = cli("run", project.config, "--from", day(7), "--through", day(9))
    assert result.exit_code == 0, result.output


@pytest.mark.parametrize("streamed", [False, True])
def test_threads_dask_and_direct_give_the_same_numbers(tmp_path, cli, monkeypatch, streamed):
    keys = {"segments": ["shop"], "method": "sketch" if streamed else "auto"}
    if streamed:
        monkeypatch.setattr(scans, "SAMPLE_ROWS", (100, 100))
    direct, threads, dask = (Project(tmp_path / name).fill(range(10)).configure(**keys) for name in "abc")
    direct.run(7, 9)
    run_flow(threads, cli)
    if streamed:
        with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as own:
            run_flow(
                dask.configure({"runner": {"kind": "dask", "address": own.scheduler_address}}, **keys), cli
            )
    else:
        run_flow(dask.configure({"runner": {"kind": "dask", "workers": 2}}, **keys), cli)
    assert direct.numbers() == threads.numbers() == dask.numbers()
    assert [own.one("FROM runs")["runner"] for own in (direct, threads, dask)] == [
        "direct",
        "threads",
        "dask",
    ]


def test_a_subflow_has_named_tasks_and_a_summary_and_survives_a_failed_window(project):
    project.fill(range(10)).configure(name="<b>shop</b>", segments=["shop"])
    broken = project.write(f"day={day(8)}/part", rows_on(8))
    broken.write_bytes(b"")
    for number in range(10):
        (project.data / f"day={day(number)}").mkdir(exist_ok=True)
        (project.data / f"{day(number)}.parquet").rename(project.data / f"day={day(number)}" / "rows.parquet")

    @flow
    def nightly():
        drift_check(project.config, start=day(7), through=day(9))

    with pytest.raises(ChecksFailedError, match="2 recorded, 0 unchanged, 1 failed"):
        nightly()
    failed = project.sql("SELECT status = 'failed' FROM checks ORDER BY window_start")
    assert failed.rows() == [(False,), (True,), (False,)]
    run_id = project.one("FROM runs")["flow_run_id"]
    (summary,) = (
        own["data"] for own in from_server("artifacts") if own["key"] and own["flow_run_id"] == run_id
    )
    assert "2024-01-09" in summary and "<b>" not in summary
    deadline = time.monotonic() + 60
    wanted = "test: <b>shop</b> 2024-01-10"
    with get_client(sync_client=True) as client:
        search = {"task_runs": {"name": {"any_": [wanted]}}}
        while not client.request("POST", "/task_runs/filter", json=search).json():
            assert time.monotonic() < deadline
            time.sleep(0.5)


def test_only_transient_errors_are_retried():
    attempts = Counter()

    def fail_once(error):
        attempts[error] += 1
        if attempts[error] == 1:
            raise error("no luck")
        return "done"

    @flow
    def steps():
        with task_runner_for(Runner()) as runner:
            work = [
                Step("try", "it", partial(fail_once, error))
                for error in (TransientError, DataError, KeyError)
            ]
            return list(map(str, TaskSteps(runner, Runner())(work)))

    assert steps() == ["done", "no luck", "Unexpected KeyError: 'no luck'"]
    assert attempts == {TransientError: 2, DataError: 1, KeyError: 1}


def test_s3_gives_the_numbers_of_local_files(tmp_path, cli):
    local, remote = Project(tmp_path / "local").fill(range(10)), Project(tmp_path / "remote")
    local.run(7, 9)
    with bucket("orders") as client:
        for path in local.data.iterdir():
            client.put_object(Bucket="orders", Key=f"daily/{path.name}", Body=path.read_bytes())
        run_flow(remote.configure(source="s3://orders/daily/"), cli)
    assert remote.numbers() == local.numbers()
    assert b"dummy-secret" not in (remote.folder / "drift.duckdb").read_bytes()


HOLD = """
import duckdb, sys, time
connection = duckdb.connect(sys.argv[1])
connection.execute("CREATE OR REPLACE TABLE orders AS FROM read_parquet(?)", [sys.argv[2]])
print(flush=True)
time.sleep(float(sys.argv[3]))
"""


@pytest.mark.parametrize(("seconds", "exit_code"), [(2, 0), (600, 1)])
def test_a_locked_database_is_retried_then_reported(project, cli, monkeypatch, seconds, exit_code):
    rows = project.write("all", pl.concat(rows_on(number) for number in range(8)))
    project.configure(source={"duckdb": "shop.duckdb", "table": "orders"})
    if exit_code:
        monkeypatch.setattr("mmd_core.steps.RETRY_DELAYS_SECONDS", [0.1, 0.1])
        monkeypatch.setattr("mmd_core.sources.databases.duckdb_file.WRITER_SECONDS", 0.2)
    command = [sys.executable, "-c", HOLD, project.folder / "shop.duckdb", rows, str(seconds)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        result = cli("run", project.config, "--date", day(7), *["--direct"] * exit_code)
        holder.kill()
    assert result.exit_code == exit_code
    assert ("lock" in result.stderr) == bool(exit_code)


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the setting is glibc's")
def test_a_local_dask_worker_uses_its_freed_memory_again(monkeypatch):
    def page_faults():
        before = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
        for _ in range(100):
            bytearray(2**20)
        return resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - before

    for name in ("LD_PRELOAD", "MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"):
        monkeypatch.delenv(name, raising=False)
    options = task_runner_for(Runner(kind="dask", workers=1)).cluster_kwargs
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        assert client.submit(page_faults).result() < 10 * 2**20 / resource.getpagesize()
