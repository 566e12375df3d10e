"""Assembling the page and putting it in place."""

import base64
import hashlib
import os
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from mmd_core.errors import ConfigError, WarehouseError, suggest
from mmd_warehouse.report.packing import pack_monitor
from mmd_warehouse.report.records import Record, compact
from mmd_warehouse.report.states import read_states
from mmd_warehouse.store import Warehouse

# With plotly.js (4.7 MB) and the list of monitors, this keeps the file under 10 MB.
DATA_BYTES = 4_000_000
MOST_CHARTED_MONITORS = 40
MOST_LISTED_MONITORS = 100

_SCRIPTS = ("text", "charts", "timeline", "features", "evidence", "audit", "window", "navigation")


def write_report(warehouse: Warehouse, out: Path, monitor: str | None = None) -> None:
    """Write the report on every monitor in the warehouse, or only on `monitor`, to the HTML file `out`."""
    if out.resolve() == warehouse.path.resolve():
        raise ConfigError(f"{out} is the warehouse. Give the report another name, such as report.html.")
    # The ending keeps a slip of the hand away from data, configs and the warehouse's side files.
    if out.suffix.lower() not in (".html", ".htm"):
        raise ConfigError(f"A report is an HTML file, and {out} is not. Give a name such as report.html.")
    with warehouse.snapshot() as connection:
        states = _select(read_states(connection), monitor, warehouse.path)
        charted = [state for state in states[:MOST_CHARTED_MONITORS] if state["window_label"]]
        packed = {
            state["monitor"]: pack_monitor(connection, state, DATA_BYTES // len(charted)) for state in charted
        }
    _replace(out, _render(states, packed, warehouse.path.name))


def _select(states: list[Record], monitor: str | None, path: Path) -> list[Record]:
    if not states:
        raise WarehouseError(f"{path} holds no checks to report on yet. `mmd-monitor run CONFIG` adds them.")
    chosen = [state for state in states if monitor in (None, state["monitor"])]
    if not chosen:
        hint = suggest(str(monitor), [state["monitor"] for state in states])
        raise ConfigError(f"{path} holds no checks of a monitor {monitor!r}. {hint}")
    return chosen


def _render(states: list[Record], packed: dict[str, str], warehouse_name: str) -> str:
    page = files(__package__) / "page"
    scripts = [
        (files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8"),
        "\n".join((page / f"{name}.js").read_text(encoding="utf-8") for name in _SCRIPTS),
    ]
    environment = Environment(
        loader=PackageLoader(__package__, "page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    return environment.get_template("report.html").render(
        states=compact(states[:MOST_LISTED_MONITORS]),
        n_monitors=len(states),
        n_attention=sum(state["needs_attention"] for state in states),
        packed=packed,
        warehouse=warehouse_name,
        written_at=compact(datetime.now(UTC)),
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
