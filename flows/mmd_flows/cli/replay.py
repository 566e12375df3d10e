"""`mmd-monitor replay`"""

import typer

from mmd_flows.cli.terminal import CheckId, ConfigPath, say

_DIFFERENCES_SHOWN = 8


def replay(config: ConfigPath, check_id: CheckId) -> None:
    """Recompute a stored check and say whether it matches. Exits 1 if it does not.

    Example: mmd-monitor replay monitor.toml 3f9c2a71d04b86e5
    """
    from mmd_core.config.file import load_config
    from mmd_warehouse.reading.replaying import replay_check
    from mmd_warehouse.store import Warehouse

    settings = load_config(config)
    with Warehouse(settings.warehouse).snapshot() as connection:
        found = replay_check(connection, settings, check_id)
    subject = f"The replay of {found.monitor} {found.window}"
    if not found.changes and not found.differences:
        say(f"{subject} matches: the same rows, and all {found.values_compared} stored values agree.")
        if not found.judged:
            say("  Earlier windows have changed since, so the alert and signal scores were not compared.")
        return
    say(
        f"{subject} does not match: {len(found.differences)} of {found.values_compared} stored values differ."
    )
    for line in (*found.changes, *found.differences[:_DIFFERENCES_SHOWN]):
        say(f"  {line}")
    raise typer.Exit(1)
