import json
from datetime import UTC, datetime

import pytest

from mmd_core.config.monitors import Monitor
from mmd_warehouse.reading.status import read_status


def at(day, hour=0):
    return datetime(2024, 1, day, hour, tzinfo=UTC)


def status(warehouse, now=None, **keys):
    keys = {"name": "m", "source": "rows.parquet", "time_column": "at", "reference": {"trailing": 7}} | keys
    return read_status(warehouse, [Monitor.model_validate(keys)], now or at(1))[0]


def run(name, day, monitors=("m",), error=None, ended=True):
    start = {"started_at": at(day), "runner": "direct", "monitors": list(monitors), "requested": "due"}
    end = {"finished_at": at(day, 2), "n_recorded": 0, "n_unchanged": 0, "n_failed": 0}
    failure = {"monitor": "m", "recorded_at": at(day, 1), "error": error}
    return {
        "run_starts": [{"run_id": name, "versions": "{}"} | start],
        "run_ends": [{"run_id": name} | end] if ended else [],
        "run_errors": [{"run_id": name} | failure] if error else [],
    }


@pytest.mark.parametrize(
    ("now", "keys", "days"),
    [
        (at(7, 5), {}, [3, 5, 6]),
        (at(7, 5), {"grace": "6h"}, [3, 5]),
        (at(7, 5), {"grace": "30d"}, []),
        (at(7, 5), {"schedule": "0 6 * * *"}, [3, 5]),
        (at(7, 6), {"schedule": "0 6 * * *"}, [3, 5, 6]),
        (at(7, 9), {"schedule": "0 6 * * *", "grace": "8h"}, [3, 5]),
        (at(7, 5), {"reference": {"from": "2024-01-03", "through": "2024-01-03"}}, [5, 6]),
    ],
)
def test_overdue_windows(warehouse, check_row, now, keys, days):
    history = [check_row(2), check_row(4), check_row(5, window_closed=False), check_row(3, monitor="other")]
    warehouse.commit({"check_history": history})
    assert status(warehouse, now, **keys).overdue_windows == [f"2024-01-0{day}" for day in days]


def test_a_schedule_ticks_in_the_monitors_zone(warehouse, check_row):
    warehouse.commit({"check_history": [check_row(1, window_start=at(1, 5), window_end=at(2, 5))]})
    keys = {"timezone": "America/New_York", "schedule": "0 6 * * *"}
    assert not status(warehouse, at(3, 10), **keys).overdue
    assert status(warehouse, at(3, 12), **keys).overdue_windows == ["2024-01-02"]


def test_failed_attempts_show_until_a_later_revision_succeeds(warehouse, check_row):
    history = [check_row(1, status="failed"), check_row(1, 2), check_row(2, status="failed")]
    warehouse.commit({"check_history": [*history, check_row(3), check_row(3, 2, status="failed")]})
    state = status(warehouse)
    assert state.latest["check_id"] == "m-3-1"
    failures = [(failure["check_id"], failure["has_result"]) for failure in state.failed_windows]
    assert failures == [("m-2-1", False), ("m-3-2", True)]


def test_only_a_later_finished_run_of_the_monitor_clears_its_error(warehouse):
    warehouse.commit(run("earlier", 1))
    warehouse.commit(run("broken", 2, error="No source."))
    warehouse.commit(run("still broken", 3, error="No source."))
    warehouse.commit(run("elsewhere", 4, monitors=["other"]))
    warehouse.commit(run("killed", 5, ended=False))
    assert status(warehouse).run_errors == [{"error": "No source.", "n_runs": 2, "recorded_at": at(3, 1)}]
    warehouse.commit(run("mended", 6))
    assert status(warehouse).run_errors == []


def test_the_command_shows_every_kind_of_problem(cli, config, warehouse, check_row):
    notification = {
        "notification_id": "n",
        "monitor": "m",
        "kind": "started",
        "incident_start": at(2),
        "check_id": "m-2-1",
        "title": "Drift in m",
        "body": "",
        "targets": ["CHAT", "MAIL", "PAGER"],
        "sequence": 1,
        "recorded_at": at(3),
    }
    attempts = [
        ("CHAT", 3, "Refused."),
        ("CHAT", 4, None),
        ("MAIL", 3, "Refused."),
        ("MAIL", 4, "Timed out."),
    ]
    history = [check_row(1), check_row(1, 2, status="failed", message="Cut short.")]
    history.append(check_row(2, status="drift", alert=True, message="Prices rose."))
    deliveries = [
        {
            "notification_id": "n",
            "target": to,
            "attempted_at": at(day),
            "delivered": not error,
            "error": error,
        }
        for to, day, error in attempts
    ]
    config.write_text(config.read_text() + 'alert = { notify = ["CHAT", "MAIL", "PAGER"] }')
    given_up = notification | {"notification_id": "old", "sequence": 0, "targets": ["CHAT", "REMOVED"]}
    warehouse.commit({"notifications": [given_up]})
    warehouse.commit(run("broken", 5, error="No source."))
    warehouse.commit({"check_history": history, "notifications": [notification], "deliveries": deliveries})

    [state] = json.loads(cli("status", config, "--json").stdout)
    assert (state["latest"]["window_date"], state["latest"]["mmd2"]) == ("2024-01-02", -0.25)
    assert (state["overdue"], state["overdue_windows"][0]) == (True, "2024-01-03")
    assert [(each["target"], each["n_attempts"]) for each in state["undelivered"]] == [
        ("MAIL", 2),
        ("PAGER", 0),
    ]
    text = cli("status", config).stdout
    for expected in (
        "Prices rose.",
        "Overdue",
        "stands): Cut short.",
        "No source.",
        "Timed out.",
        "not tried",
    ):
        assert expected in text


def test_before_the_first_run(cli, config, warehouse):
    result = cli("status", config)
    assert result.exit_code == 0
    assert "not checked yet" in result.stdout
    assert not warehouse.path.exists()
