import subprocess
import sys
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pytest

from mmd_warehouse.store import Warehouse

HOLDER = """
import sys, duckdb
connection = duckdb.connect(sys.argv[1], read_only=sys.argv[2] == "True")
for statement in sys.stdin:
    connection.execute(statement)
    print("done", flush=True)
"""


@pytest.fixture
def warehouse(tmp_path):
    return Warehouse(tmp_path / "drift.duckdb")


@pytest.fixture
def config(tmp_path):
    path = tmp_path / "monitor.toml"
    path.write_text(
        '[[monitor]]\nname = "m"\nsource = "rows.parquet"\ntime_column = "at"\nreference = { trailing = 7 }\n'
    )
    return path


@pytest.fixture(scope="session")
def check_row():
    def build(day, revision=1, monitor="m", **changes):
        start = datetime(2024, 1, 1, tzinfo=UTC) + timedelta(days=day - 1)
        return {
            "check_id": f"{monitor}-{day}-{revision}",
            "monitor": monitor,
            "window_label": str(start.date()),
            "window_size": "day",
            "window_start": start,
            "window_end": start + timedelta(days=1),
            "window_date": start.date(),
            "timezone": "UTC",
            "revision": revision,
            "cause": "first_check",
            "status": "no_drift_detected",
            "alert": False,
            "alert_reasons": [],
            "message": "No drift detected.",
            "warnings": [],
            "mmd2": -0.25,
            "alpha": 0.05,
            "window_closed": True,
            "settings_id": "s",
            "method_version": 1,
            "run_id": "r",
            "recorded_at": start + timedelta(days=revision),
        } | changes

    return build


@pytest.fixture(scope="session")
def held_open():
    """Another process with the file open. `.run(sql)` executes there; `.kill()` ends it uncleanly."""

    @contextmanager
    def hold(path, read_only):
        command = [sys.executable, "-c", HOLDER, str(path), str(read_only)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as holder:

            def run(sql):
                print(sql, file=holder.stdin, flush=True)
                assert holder.stdout.readline() == "done\n"

            holder.run = run
            run("SELECT 1")
            yield holder

    return hold
