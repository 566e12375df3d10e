"""The `notify` command."""

from typing import Annotated

import typer

from mmd_flows.cli.terminal import ConfigPath, MonitorOption, say


def notify(
    config: ConfigPath,
    monitor: MonitorOption = None,
    date: Annotated[
        str | None, typer.Option("--date", metavar="DAY", help="The day whose data has arrived.")
    ] = None,
    through: Annotated[
        str | None, typer.Option("--through", metavar="DAY", help="The last day, if there are several.")
    ] = None,
) -> None:
    """Announce that data has arrived, so that `serve` checks it.

    Windows that are due are checked as well. Fails if the event is not accepted or nothing would act on it.

    Example: mmd-monitor notify monitor.toml --monitor flights --date 2013-02-08
    """
    from mmd_flows.serving import arrivals

    for event_id in arrivals.notify(config, monitor, date, through):
        say(f"Accepted as event {event_id}. `mmd-monitor status` shows the result once it is checked.")
