"""`mmd-monitor demo`"""

import shlex
import shutil
import sys
from datetime import date
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from mmd_core.errors import ConfigError
from mmd_flows.cli.run import run_and_print
from mmd_flows.cli.terminal import log, say

_FILES = ("flights.parquet", "monitor.toml", "CREDIT.txt")
_LARGEST = "SELECT window_date, mmd2, message FROM checks ORDER BY mmd2 DESC LIMIT 5"


def demo(
    folder: Annotated[Path, typer.Option("--dir", help="Where its files go.")] = Path("mmd-demo"),
) -> None:
    """Check February 2013's flights from New York against January's, through the Prefect flow.

    Example: mmd-monitor demo --dir mmd-demo
    """
    from mmd_core.config.file import load_config
    from mmd_flows.requests import Request
    from mmd_warehouse.report import write_report
    from mmd_warehouse.store import Warehouse

    _copy_files(folder)
    config, report = folder / "monitor.toml", folder / "report.html"
    log("Checking each day of February 2013's flights against January. Prefect takes some seconds to start.")
    summary = run_and_print(config, Request(days=(date(2013, 2, 1), date(2013, 2, 28))), direct=False)
    if summary.exit_code:
        raise typer.Exit(summary.exit_code)
    write_report(Warehouse(load_config(config).warehouse), report, config=config)

    command = "mmd-monitor" if shutil.which("mmd-monitor") else shlex.quote(sys.argv[0])
    quoted, largest = shlex.quote(str(config)), max(summary.results, key=lambda result: result.mmd2 or 0)
    say("\nReal days differ, so most show drift. An alert means that a day is unusual for this data:")
    say("on 8 and 9 February a blizzard cancelled half the flights.\n")
    say(f"Open {report} in a browser, or try:")
    say(f"  {command} explain {quoted} {largest.check_id}")
    say(f'  {command} query {quoted} "{_LARGEST}"')
    say(f"  {command} replay {quoted} {largest.check_id}")
    say(f"  {command} init YOUR_DATA")


def _copy_files(folder: Path) -> None:
    """An earlier demo's files stay as the user left them, and nobody else's are taken for the demo's."""
    packed = {name: (files("mmd_flows") / "demo_data" / name).read_bytes() for name in _FILES}
    try:
        present = [name for name in (*_FILES, "drift.duckdb", "report.html") if (folder / name).exists()]
        if present and not (
            "CREDIT.txt" in present and (folder / "CREDIT.txt").read_bytes() == packed["CREDIT.txt"]
        ):
            raise ConfigError(f"{folder / present[0]} is not the demo's. Name an empty folder with --dir.")
        folder.mkdir(parents=True, exist_ok=True)
        for name in reversed(_FILES):
            if name not in present:
                (folder / name).write_bytes(packed[name])
    except OSError as error:
        raise ConfigError(
            f"Cannot write to {folder}: {error.strerror}. Name another folder with --dir."
        ) from None
