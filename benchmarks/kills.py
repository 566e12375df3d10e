"""Kill runs and decisions at random, finish with three runs at once, and compare with an undisturbed run.

python benchmarks/kills.py [--kills 100]
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from duckdb import DuckDBPyConnection

from mmd_warehouse import schema
from mmd_warehouse.storage.connections import connect
from mmd_warehouse.store import Warehouse
from reporting import markdown_table, save

CONFIG = """
[[monitor]]
name = "shop"
source = "../rows.parquet"
time_column = "at"
reference = { from = 2024-01-01, through = 2024-01-03 }
features = ["price", "colour"]
segments = ["region"]
permutations = 99
"""
FIRST_DAY, LAST_DAY, ROWS_A_DAY = 4, 9, 120
KILLS_PER_WAREHOUSE = 10
RUNS_AT_ONCE = 3
CHECK_TABLES = ("estimates", "permutation_tests", "kernel_candidates", "feature_history", "feature_profiles")
Contents = dict[str, Counter[str]]


def write_source(folder: Path) -> None:
    generator = np.random.default_rng(0)
    rows = LAST_DAY * ROWS_A_DAY
    pl.DataFrame(
        {
            "at": [datetime(2024, 1, 1) + timedelta(days=row / ROWS_A_DAY) for row in range(rows)],
            "price": generator.normal(size=rows) + (np.arange(rows) >= rows - ROWS_A_DAY),
            "colour": generator.choice(["red", "green", "blue"], rows),
            "region": generator.choice(["north", "south"], rows),
        }
    ).write_parquet(folder / "rows.parquet")


def new_warehouse(folder: Path) -> Warehouse:
    folder.mkdir()
    (folder / "monitor.toml").write_text(CONFIG, encoding="utf-8")
    return Warehouse(folder / "drift.duckdb")


def start_run(warehouse: Warehouse, through: int = LAST_DAY, **options: Any) -> subprocess.Popen[str]:
    command = [sys.executable, "-c", "from mmd_flows.cli.app import main; main()", "run", "monitor.toml"]
    command += ["--direct", "--from", f"2024-01-{FIRST_DAY:02}", "--through", f"2024-01-{through:02}"]
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, cwd=warehouse.path.parent, text=True, **streams, **options)


def decide_and_kill(warehouse: Warehouse, reason: str, seconds: float) -> None:
    """Kill a `mute` this long after its entry is in the journal, from when on it must survive."""
    command = [sys.executable, "-c", "from mmd_flows.cli.app import main; main()", "mute", "monitor.toml"]
    command += ["--since", "2025-01-01", "--until", "2025-01-02", "--reason", reason]
    journal = warehouse.state_folder / "journal"
    before = set(journal.glob("*"))
    with subprocess.Popen(command, cwd=warehouse.path.parent, stdout=subprocess.DEVNULL) as decision:
        while decision.poll() is None and not set(journal.glob("*")) - before:
            time.sleep(0.002)
        time.sleep(seconds)
        decision.kill()


def reasons_decided(warehouse: Warehouse) -> list[str]:
    with warehouse.snapshot() as connection:
        return [
            row[0]
            for row in connection.execute("SELECT reason FROM decisions ORDER BY decided_at").fetchall()
        ]


def finish(run: subprocess.Popen[str]) -> None:
    _, errors = run.communicate()
    if run.returncode:
        raise RuntimeError(f"A run that was not killed exited with {run.returncode}: {errors}")


def start_and_await_work(warehouse: Warehouse, through: int = LAST_DAY) -> subprocess.Popen[str]:
    """Most of a small run is imports, where a kill proves nothing, so wait for its first commit."""
    journal = warehouse.state_folder / "journal"
    before = set(journal.glob("*"))
    run = start_run(warehouse, through)
    while run.poll() is None and not set(journal.glob("*")) - before:
        time.sleep(0.002)
    return run


def contents(connection: DuckDBPyConnection) -> dict[str, Contents]:
    """Each window's rows in every table, without what differs from run to run."""
    selections = {"check_history": "SELECT window_label, COLUMNS(* EXCLUDE (check_id, run_id, recorded_at)) "}
    selections["check_history"] += "FROM check_history"
    for table in CHECK_TABLES:
        ids = "check_id, estimate_id" if table == "estimates" else "check_id"
        selections[table] = (
            f"SELECT window_label, part.* EXCLUDE ({ids}) "
            f"FROM {table} AS part LEFT JOIN check_history USING (check_id)"
        )
    selections["kernels"] = (
        "SELECT window_label, kernels.* FROM check_history JOIN estimates USING (check_id) "
        "JOIN kernels USING (kernel_id)"
    )
    windows: dict[str, Contents] = {}
    for table, sql in selections.items():
        for label, *row in connection.execute(sql).fetchall():
            windows.setdefault(label, {}).setdefault(table, Counter())[repr(row)] += 1
    return windows


def published(warehouse: Warehouse) -> dict[str, Contents]:
    """What an ordinary client finds in the file."""
    if not warehouse.path.exists():
        return {}
    with connect() as connection:
        connection.execute(f"ATTACH {schema.literal(warehouse.path)} AS warehouse (READ_ONLY); USE warehouse")
        return contents(connection)


def committed(warehouse: Warehouse) -> dict[str, Contents]:
    with warehouse.snapshot() as connection:
        return contents(connection)


def undisturbed(folder: Path) -> tuple[dict[str, Contents], float]:
    """The expected contents, and the seconds from a run's first commit to its end."""
    write_source(folder)
    warehouse = new_warehouse(folder / "undisturbed")
    run = start_and_await_work(warehouse)
    began = time.monotonic()
    finish(run)
    return published(warehouse), time.monotonic() - began


def disturb(
    warehouse: Warehouse, expected: dict[str, Contents], seconds: float, kills: int, chance: random.Random
) -> Counter[str]:
    """Kill `kills` runs, each with more to do than the last, then let three at once finish the work."""
    tally: Counter[str] = Counter()
    known: set[str] = set()
    decided: list[str] = []
    while tally["kills"] < kills:
        through = FIRST_DAY + (LAST_DAY - FIRST_DAY) * (tally["kills"] + 1) // kills
        run = start_and_await_work(warehouse, through)
        time.sleep(chance.uniform(0, seconds))
        run.kill()
        _, errors = run.communicate()
        if run.returncode > 0:
            raise RuntimeError(f"A run failed before it was killed: {errors}")
        if run.returncode == 0:
            # It had finished, so this was no kill. Aim earlier.
            seconds *= 0.8
            continue
        tally["kills"] += 1
        tally["kills during a publish"] += any(warehouse.state_folder.glob("scratch-*/next.duckdb"))
        in_file, in_all = published(warehouse), committed(warehouse)
        tally["kills that left unpublished checks"] += len(in_all) > len(in_file)
        tally["checks partial or doubled"] += sum(
            rows != expected.get(label) for found in (in_file, in_all) for label, rows in found.items()
        )
        tally["checks lost"] += len(known - set(in_all))
        known = set(in_all)
        tally["kills that lost or doubled a decision"] += reasons_decided(warehouse) != decided
        # It is left for the next run to publish, if that is not killed first.
        decided.append(f"after kill {tally['kills']}")
        decide_and_kill(warehouse, decided[-1], chance.uniform(0, seconds / 4))
    for run in [start_run(warehouse) for _ in range(RUNS_AT_ONCE)]:
        finish(run)
    tally["kills that lost or doubled a decision"] += reasons_decided(warehouse) != decided
    tally["decisions killed"] += len(decided)
    tally["warehouses"] += 1
    tally["warehouses unlike the undisturbed one"] += published(warehouse) != expected
    tally["files left over"] += sum(
        path.is_file() and not {"locks", "cache"} & set(path.parts)
        for path in warehouse.state_folder.rglob("*")
    )
    return tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    kills = parser.parse_args().kills
    chance = random.Random(0)
    total: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as name:
        expected, seconds = undisturbed(Path(name))
        while total["kills"] < kills:
            warehouse = new_warehouse(Path(name) / f"killed-{total['kills']}")
            share = min(KILLS_PER_WAREHOUSE, kills - total["kills"])
            total.update(disturb(warehouse, expected, seconds, share, chance))
            print(dict(total), file=sys.stderr)
    save("kills", dict(total))
    print(markdown_table(["Count of", ""], total.items()))


if __name__ == "__main__":
    main()
