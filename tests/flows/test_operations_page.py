"""The page's commands that need no server. Those that do are run in test_serving.py."""

import re
import shlex
import sys
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from subprocess import run

import numpy as np
import polars as pl

from mmd_warehouse.store import Warehouse

PAGE = (Path(__file__).parents[2] / "docs" / "operations.md").read_text(encoding="utf-8")


def test_the_cron_line_checks_recent_windows_and_the_backfill_the_rest(tmp_path, cli, monkeypatch):
    times = [datetime(2013, 1, 1, 12, tzinfo=UTC) + timedelta(day) for day in range(35) for _ in range(30)]
    values = np.random.default_rng(0).normal(size=len(times))
    pl.DataFrame({"at": times, "x": values}).write_parquet(tmp_path / "flights.parquet")
    (tmp_path / "monitor.toml").write_text(
        '[[monitor]]\nname = "flights"\nsource = "flights.parquet"\ntime_column = "at"\n'
        "reference = { from = 2013-01-01, through = 2013-01-31 }\nfirst_run_windows = 2\n"
        + re.search(r"```toml\n(.*?)```", PAGE, re.DOTALL)[1]
    )

    def checked_days():
        with Warehouse(tmp_path / "drift.duckdb").snapshot() as connection:
            return connection.sql("SELECT min(window_date), max(window_date) FROM checks").fetchall()[0]

    line = re.search(r"```crontab\n(?:\S+ ){5}(.*)", PAGE)[1]
    line = line.replace("/srv/drift/.venv/bin", shlex.quote(str(Path(sys.executable).parent)))
    run(["sh", "-c", line.replace("/srv/drift", shlex.quote(str(tmp_path)))], check=True)
    assert checked_days() == (date(2013, 2, 3), date(2013, 2, 4))
    assert "--from 2013-02-01 --through 2013-02-02" in (tmp_path / "run.log").read_text()

    monkeypatch.chdir(tmp_path)
    backfill = re.search(r"^mmd-monitor (run .*--from.*)", PAGE, re.MULTILINE)[1]
    assert cli(*shlex.split(backfill), "--direct").exit_code == 0
    assert checked_days() == (date(2013, 2, 1), date(2013, 6, 30))
