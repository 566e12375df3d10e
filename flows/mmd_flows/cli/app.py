"""The `mmd-monitor` command."""

from collections.abc import Callable
from functools import wraps
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec
from typing import Annotated, Any

import typer

from mmd_core.errors import MonitorError
from mmd_flows.cli.terminal import log, say

COMMANDS = "demo init validate run compare serve notify status query report replay calibrate".split()

app = typer.Typer(
    help="Watch ML feature data for drift.\n\nExample: mmd-monitor demo",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    # Its tracebacks would print local variables, which may hold secrets.
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(asked: bool) -> None:
    if asked:
        say(f"mmd-monitor {version('mmd-monitor')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def _reporting_errors(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def guarded(**arguments: Any) -> None:
        try:
            command(**arguments)
        except MonitorError as error:
            log(f"Error: {error}")
            raise typer.Exit(error.exit_code) from None

    return guarded


for _name in COMMANDS:
    if find_spec(f"mmd_flows.cli.{_name}"):
        app.command(_name)(_reporting_errors(getattr(import_module(f"mmd_flows.cli.{_name}"), _name)))


def main() -> None:
    app(prog_name="mmd-monitor")
