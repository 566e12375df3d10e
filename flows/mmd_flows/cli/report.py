"""`mmd-monitor report`."""

from pathlib import Path
from typing import Annotated

import typer

from mmd_core.errors import ConfigError
from mmd_flows.cli.terminal import ConfigPath, MonitorOption, say


def report(
    config: ConfigPath,
    out: Annotated[Path, typer.Option("--out", metavar="FILE", help="The HTML file to write.")],
    monitor: MonitorOption = None,
) -> None:
    """Write the warehouse's results as one HTML file that works offline.

    Example: mmd-monitor report monitor.toml --out report.html
    """
    from mmd_core.config.file import load_config
    from mmd_warehouse.report import write_report
    from mmd_warehouse.store import Warehouse

    out = out.expanduser()
    if out.resolve() == config.resolve():
        raise ConfigError(f"{out} is the config. Give the report another name, such as report.html.")
    write_report(Warehouse(load_config(config).warehouse), out, monitor, config=config)
    say(f"Wrote {out} ({out.stat().st_size / 1e6:.1f} MB). Open it in a browser.")
