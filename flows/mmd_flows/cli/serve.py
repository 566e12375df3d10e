"""The `serve` command."""

from typing import Annotated

import typer

from mmd_flows.cli.terminal import ConfigPath, log, say

_PORT_HELP = "Port of the Prefect server that is started when none is configured.  [default: 4200]"


def serve(
    config: ConfigPath,
    port: Annotated[
        int | None, typer.Option("--port", metavar="N", min=1, max=65535, help=_PORT_HELP)
    ] = None,
) -> None:
    """Run the monitors' schedules and arrival triggers until stopped.

    Uses the configured Prefect server or Cloud. With none, starts a server on this machine's loopback.

    Example: mmd-monitor serve monitor.toml
    """
    from mmd_flows.serving.service import serve_config

    serve_config(config, port, say, log)
