"""The product's reading of cron lines, beside that of Prefect's own scheduler."""

import asyncio
import random
from datetime import UTC, datetime, timedelta

import pytest
from prefect.server.schemas.schedules import CronSchedule

from mmd_core.config.file import load_config
from mmd_core.config.schedules import read_schedule
from mmd_core.errors import ConfigError

TERMS = [
    ["0", "30", "*/20", "5-7", "50-2", "10/25", "59/5", "7-7", "0,45"],
    ["6", "2", "*", "*/5", "22-3", "1-3/2", "23/2", "20-4/3"],
    ["*", "*", "*", "?", "1", "*/2", "L", "LW", "15,l", "29-l", "31", "1-31", "*/1", "28-3", "15W"],
    ["*", "*", "*", "feb", "*/3", "NOV-MAR", "3,10-11", "12/2"],
    [
        "*",
        "*",
        "?",
        "1",
        "7",
        "mon-fri",
        "fri-mon",
        "0-7",
        "1-7/2",
        "*/2",
        "2/2",
        "L5",
        "5L",
        "2#3",
        "fri#5",
        "7-0",
    ],
]


def assert_same_ticks(line, zone="UTC", start=datetime(2024, 3, 9, tzinfo=UTC)):
    ticks = asyncio.run(CronSchedule(cron=line, timezone=zone).get_dates(n=6, start=start))
    schedule, ticks = read_schedule(line), [datetime.fromtimestamp(tick.timestamp(), UTC) for tick in ticks]
    assert len(ticks) == 6
    assert [schedule.last_tick(zone, tick) for tick in ticks] == ticks, line
    assert [schedule.last_tick(zone, tick - timedelta(seconds=1)) for tick in ticks[1:]] == ticks[:-1], line


@pytest.mark.parametrize(
    "line", ["@daily", "@WEEKLY", "0 6 */2 * 1", "0 6 * * L5", "0 6 L * *", "0 6 29 2 *"]
)
def test_what_prefect_runs_is_accepted_and_read_alike(project, line):
    assert load_config(project.configure(schedule=line).config).monitors[0].schedule == line
    assert_same_ticks(line)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("0 0 6 * * *", "five fields"),
        ("0 6 * * 5L", "written L5"),
        ("0 6 LW * *", "'LW' is no day"),
        ("0 6-6 * * *", "every hour"),
        ("0 6 30 2 *", "none of its months"),
        ("@reboot", "five fields"),
    ],
)
def test_what_prefect_would_refuse_or_run_at_other_times_is_refused(project, line, words):
    with pytest.raises(ConfigError, match=words):
        load_config(project.configure(schedule=line).config)


@pytest.mark.parametrize("start", [datetime(2024, 3, 9, tzinfo=UTC), datetime(2024, 11, 2, tzinfo=UTC)])
@pytest.mark.parametrize("line", ["30 2 * * *", "30 1 * * *", "30 1-3 * * *"])
def test_clock_changes_are_read_alike(line, start):
    assert_same_ticks(line, "America/New_York", start)


def test_every_accepted_random_line_fires_when_prefect_does():
    chance, accepted = random.Random(0), 0
    for _ in range(300):
        line = " ".join(map(chance.choice, TERMS))
        try:
            read_schedule(line)
        except ValueError:
            continue
        accepted += 1
        assert_same_ticks(line)
    assert accepted > 60
