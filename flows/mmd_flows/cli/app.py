"""The `mmd-monitor` command."""

import sys
from collections.abc import Callable
from functools import wraps
from importlib.metadata import version
from io import TextIOWrapper
from typing import Annotated, Any

import typer

from mmd_core.errors import MonitorError, shortened
from mmd_flows.cli.advise import advise
from mmd_flows.cli.calibrate import calibrate
from mmd_flows.cli.compare import compare
from mmd_flows.cli.decide import accept, acknowledge, mute, unmute
from mmd_flows.cli.demo import demo
from mmd_flows.cli.explain import explain
from mmd_flows.cli.forget import forget
from mmd_flows.cli.gate import gate
from mmd_flows.cli.init import init
from mmd_flows.cli.notify import notify
from mmd_flows.cli.query import query
from mmd_flows.cli.replay import replay
from mmd_flows.cli.report import report
from mmd_flows.cli.run import run
from mmd_flows.cli.serve import serve
from mmd_flows.cli.status import status
from mmd_flows.cli.terminal import log, say
from mmd_flows.cli.ui import ui
from mmd_flows.cli.validate import validate
from mmd_flows.startup import collect_garbage_rarely, keep_pyarrow_from_pandas, reuse_freed_memory

COMMANDS: tuple[Callable[..., None], ...] = (
    demo,
    init,
    validate,
    run,
    gate,
    compare,
    serve,
    notify,
    status,
    query,
    explain,
    acknowledge,
    mute,
    unmute,
    accept,
    forget,
    report,
    ui,
    replay,
    calibrate,
    advise,
)

# An error may quote a name or a value of any length.
_LONGEST_ERROR = 1500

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
            log(f"Error: {shortened(str(error), _LONGEST_ERROR)}")
            raise typer.Exit(error.exit_code) from None

    return guarded


for _command in COMMANDS:
    app.command()(_reporting_errors(_command))


def main() -> None:
    collect_garbage_rarely()
    reuse_freed_memory()
    keep_pyarrow_from_pandas()
    # Messages hold signs such as →, which a plain cron job's locale may lack.
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    app(prog_name="mmd-monitor")
