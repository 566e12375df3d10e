"""Assembling the page and putting it in place."""

import base64
import hashlib
import os
import shlex
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from mmd_core.config.file import load_config
from mmd_core.errors import ConfigError, WarehouseError, matching
from mmd_warehouse.reading.status import MonitorStatus, list_statuses
from mmd_warehouse.reading.status_notes import headline, notes_on
from mmd_warehouse.report.packing import pack_monitors
from mmd_warehouse.store import Warehouse

# With plotly.js (4.7 MB) and the list of monitors, this keeps the file under 10 MB.
DATA_BYTES = 4_000_000
MOST_MONITORS = 200


def write_report(
    warehouse: Warehouse, out: Path, monitor: str | list[str] | None = None, *, config: Path | None = None
) -> None:
    """Write the report on every monitor in the warehouse, or only on `monitor`, to the HTML file `out`.

    With the path of the `config`, it knows which monitors are overdue, retired or never run, and its commands
    can be pasted as they are.
    """
    if out.resolve() == warehouse.path.resolve():
        raise ConfigError(f"{out} is the warehouse. Give the report another name, such as report.html.")
    # The ending keeps a slip of the hand away from data, configs and the warehouse's side files.
    if out.suffix.lower() not in (".html", ".htm"):
        raise ConfigError(f"A report is an HTML file, and {out} is not. Give a name such as report.html.")
    now, monitors = datetime.now(UTC), load_config(config).monitors if config else None
    with warehouse.snapshot() as connection:
        statuses = _select(list_statuses(connection, monitors, now), monitor, warehouse.path)
        packed = pack_monitors(connection, statuses[:MOST_MONITORS], DATA_BYTES)
    _replace(out, _render(statuses, packed, warehouse.path, config, now))


def _select(
    statuses: list[MonitorStatus], monitor: str | list[str] | None, path: Path
) -> list[MonitorStatus]:
    if not any(status.latest or status.last_run_at or status.run_errors for status in statuses):
        raise WarehouseError(f"{path} holds no checks to report on yet. `mmd-monitor run CONFIG` adds them.")
    chosen = set(matching(monitor, [status.monitor for status in statuses]))
    return [status for status in statuses if status.monitor in chosen]


def _render(
    statuses: list[MonitorStatus], packed: dict[str, str], warehouse: Path, config: Path | None, now: datetime
) -> str:
    # The scripts only declare, so their order does not matter; `start` runs once all are read.
    own_scripts = sorted((files(__package__) / "page" / "scripts").iterdir(), key=lambda script: script.name)
    scripts = [
        (files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8"),
        "\n".join(
            ['"use strict";', *(script.read_text(encoding="utf-8") for script in own_scripts), "start();"]
        ),
    ]
    environment = Environment(
        loader=PackageLoader(__package__, "page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    return environment.get_template("report.html").render(
        statuses=statuses[:MOST_MONITORS],
        n_monitors=len(statuses),
        headline=headline(statuses),
        notes_on=notes_on,
        packed=packed,
        warehouse=warehouse.name,
        config=shlex.quote(str(config.absolute()) if config else "monitor.toml"),
        written_at=now,
        release=version("mmd-monitor"),
        scripts=scripts,
        script_hashes=[base64.b64encode(hashlib.sha256(text.encode()).digest()).decode() for text in scripts],
    )


def _replace(out: Path, html: str) -> None:
    """A web server never sees half a page, and a full disk leaves the last report standing."""
    draft = out.with_name(f".{out.name}.{os.getpid()}")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(html.encode())
        draft.replace(out)
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        raise ConfigError(f"Cannot write {out}: {error.strerror}. Choose another place.") from None
