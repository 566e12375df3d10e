"""What release 0.1.0 stored and named, under this release."""

import shutil
from pathlib import Path

import duckdb
import polars as pl
import pytest

from projects import Project, day, noon, rows_on
from released.surface import surface

ARCHIVE = Path(__file__).with_name("format_1.zip")


def unpacked(folder):
    project = Project(folder)
    shutil.unpack_archive(ARCHIVE, folder)
    return project


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory):
    """The project after a run that had no new window to check, and its tables from before."""
    project = unpacked(tmp_path_factory.mktemp("upgraded"))
    tables = project.sql("SELECT table_name FROM duckdb_tables()")["table_name"]
    before = {name: project.sql(f"FROM {name}") for name in tables}
    assert project.run(now=noon(13)).exit_code == 0
    return project, before


def test_the_upgrade_keeps_every_row_and_sends_nothing(upgraded):
    project, before = upgraded
    for name, rows in before.items():
        now = project.sql(f"FROM {'user_signals' if name == 'signals' else name}").select(rows.columns)
        assert now.head(rows.height).equals(rows), name
    assert project.sql("FROM deliveries").height == before["deliveries"].height == 3
    assert project.sql("FROM notifications").height == 3
    # The night that was still in the journal is there, and no window was revised.
    checks = project.sql("SELECT window_date, revision, method_version FROM check_history ORDER BY 1")
    assert checks.rows() == [(day(number), 1, 1) for number in range(7, 13)]
    incidents = project.sql("SELECT first_date, last_date, ongoing FROM incidents ORDER BY 1")
    assert incidents.rows() == [(day(8), day(8), False), (day(11), day(12), True)]
    assert project.sql("FROM our_alerts").height == 3


def test_every_released_name_is_still_there(upgraded, monkeypatch):
    monkeypatch.chdir(upgraded[0].folder)
    released = Path("surface.txt").read_text(encoding="utf-8").splitlines()
    assert len(released) > 500
    assert not sorted(set(released) - set(surface()))


def test_an_old_check_says_which_release_replays_it(upgraded, cli):
    project, before = upgraded
    result = cli("replay", project.config, before["check_history"]["check_id"][0])
    assert result.exit_code == 1 and "0.1.0 (commit 7a8bc7d) can replay it" in result.stderr


def test_it_takes_new_checks_and_revises_only_what_was_wrong_or_has_changed(tmp_path, cli):
    project = unpacked(tmp_path)
    with duckdb.connect(tmp_path / "drift.duckdb") as connection:
        connection.execute(
            "UPDATE check_history SET status = 'insufficient_data' WHERE window_date = ?", [day(9)]
        )
    project.write("late", rows_on(10, 5, seed=1))
    project.write(day(13), rows_on(13, 80, price=pl.col("price") * 100))
    project.run(now=noon(14))
    found = project.sql("SELECT window_date, cause, alert FROM checks WHERE method_version = 2 ORDER BY 1")
    assert found.rows() == [
        (day(9), "method_changed", False),
        (day(10), "data_changed,method_changed", False),
        (day(13), "first_check", True),
    ]
    assert project.sql("FROM notifications").height == 3
    check_id = project.one("SELECT check_id FROM checks WHERE window_date = ?", day(13))["check_id"]
    assert cli("replay", project.config, check_id).exit_code == 0
