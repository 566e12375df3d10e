import logging
from datetime import UTC, datetime, timedelta
from pathlib import Path
from uuid import uuid4

import numpy as np
import polars as pl
import pytest

from mmd_core.config.monitors import Monitor
from mmd_flows.notifying.notifications import announce, tell
from mmd_flows.notifying.outbox import ATTEMPTS_IN_ORDER
from mmd_warehouse.store import Warehouse
from webhooks import SECRET


class Runs:
    """Records runs of one monitor over March 2024, and announces after each as the flow does."""

    def __init__(self, folder, webhook, name="orders", notify=("HOOK",)):
        self.warehouse, self.webhook = Warehouse(folder / "drift.duckdb"), webhook
        self.monitor = Monitor(
            name=name, source="data", time_column="at", reference={"trailing": 7}, alert={"notify": notify}
        )
        self.revisions, self.events, self.warnings = {}, [], []

    def record(self, pattern="", day=1, closed=True, error=None, message="price: nulls 2% → 51%"):
        """`pattern` has a character for each day from `day` on: ! alerts and . is quiet."""
        run_id, now, name = uuid4().hex, datetime.now(UTC), self.monitor.name
        start = {"run_id": run_id, "started_at": now, "runner": "direct", "monitors": [name]}
        rows = {"run_starts": [start | {"requested": "due", "versions": "{}"}], "check_history": []}
        if error:
            rows["run_errors"] = [{"run_id": run_id, "monitor": name, "recorded_at": now, "error": error}]
        for number, mark in enumerate(pattern, day):
            begins = datetime(2024, 3, number, tzinfo=UTC)
            self.revisions[number] = self.revisions.get(number, 0) + 1
            rows["check_history"].append(
                {"check_id": uuid4().hex, "monitor": name, "window_label": f"{begins:%F}"}
                | {"window_size": "day", "window_start": begins, "window_end": begins + timedelta(1)}
                | {"window_date": begins.date(), "timezone": "UTC", "revision": self.revisions[number]}
                | {"cause": "first_check", "status": "drift", "alert": mark == "!", "message": message}
                | {"alert_reasons": ["unusual_drift"] * (mark == "!"), "warnings": [], "alpha": 0.05}
                | {"window_closed": closed, "settings_id": "s", "method_version": 1}
                | {"run_id": run_id, "recorded_at": now}
            )
        self.warehouse.commit(rows)

    def __call__(self, *arguments, **options):
        """The titles that reached the webhook, shortened as in "alert 2"."""
        self.record(*arguments, **options)
        before = len(self.webhook.messages)
        self.warnings = self.announce(lambda *event: self.events.append(event))
        titles = [message["title"] for message in self.webhook.messages[before:]]
        return [title.removeprefix("orders: ").replace("on 2024-03-", "") for title in titles]

    def announce(self, emit):
        self.announced = announce(self.warehouse, [self.monitor], Path("my config.toml"))
        return tell(self.warehouse, self.announced, emit, print)

    def query(self, sql):
        with self.warehouse.snapshot() as connection:
            return connection.execute(sql).fetchall()


@pytest.fixture
def run(tmp_path, webhook):
    return Runs(tmp_path, webhook)


def test_a_three_day_incident_checked_nightly_gives_two_messages(run, webhook):
    sent = [run(mark, day) for day, mark in enumerate(".!!!..", 1)]
    assert sent == [[], ["alert 02"], [], [], ["recovered 05"], []]
    assert "price: nulls 2% → 51%" in webhook.messages[0]["message"]
    assert "began on 2024-03-02" in webhook.messages[1]["message"]
    assert [(name, payload["date"], payload["incident_start"]) for name, _, payload in run.events] == [
        ("mmd-monitor.incident.started", "2024-03-02", "2024-03-02T00:00:00+00:00"),
        ("mmd-monitor.incident.recovered", "2024-03-05", "2024-03-02T00:00:00+00:00"),
    ]


def test_catching_up_tells_what_nightly_runs_would_have_told(run):
    run(".")
    assert run("!!!.!", 2) == ["alert 02", "recovered 05", "alert 06"]


def test_a_first_run_tells_only_its_latest_incident(run, webhook):
    assert run("!.!!..") == ["alert 03", "recovered 05"]
    assert "Earlier incidents found by this run: 1" in webhook.messages[0]["message"]
    assert run() == []


def test_a_long_backfill_ends_the_open_incident_and_tells_its_latest(run):
    run("!")
    assert run("!.!.!.!.!!", 2) == ["recovered 03", "alert 10"]


def test_reruns_revisions_and_backfills_of_older_windows_are_silent(run):
    assert run("...", 10) == []
    assert run("!.", 10) == []
    assert run("!.!!", 1) == []
    assert run("!!!", 13) == ["alert 13"]
    assert run("!!!", 13) == []
    assert run(".", 14) == []
    assert run(".", 16) == ["recovered 16"]
    assert run("!.!.", 13) == []


def test_the_newest_window_is_followed_through_its_revisions(run):
    assert [run(mark) for mark in "!.!!"] == [["alert 01"], ["recovered 01"], ["alert 01"], []]


def test_an_open_window_neither_hides_the_day_before_nor_ends_an_incident(run):
    assert run(".", 2, closed=False) == []
    assert run("!", 1) == ["alert 01"]
    assert run(".", 2, closed=False) == []
    assert run(".", 2) == ["recovered 02"]
    assert run("!", 3, closed=False) == ["alert 03"]


def test_what_a_killed_run_left_untold_is_told_by_the_next(run):
    run(".")
    run.record("!", 2)
    assert run(".", 3) == ["alert 02", "recovered 03"]


def test_a_monitor_that_cannot_start_gives_one_message_and_one_on_recovery(run, webhook):
    sent = [run(error=error) for error in (None, "The source is gone.", "Still gone.", None, None)]
    assert sent == [[], ["cannot be checked"], [], ["can be checked again"], []]
    assert "The source is gone." in webhook.messages[0]["message"]


def test_failed_deliveries_are_recorded_and_retried_in_order_without_the_url(run, webhook, caplog):
    caplog.set_level(logging.DEBUG)
    webhook.answer = lambda request: 503
    assert run("!") == run(".", 2) == []
    [warning] = run.warnings
    assert "HOOK: the service answered HTTP 503" in warning
    webhook.answer = lambda request: 200
    assert run() == ["alert 01", "recovered 02"]
    assert run() == []
    attempts = run.query("SELECT delivered FROM deliveries ORDER BY attempted_at")
    assert attempts == [(False,), (False,), (True,), (True,)]
    assert len(run.events) == 2
    stored = run.query("SELECT n::TEXT FROM notifications n UNION ALL SELECT d::TEXT FROM deliveries d")
    assert SECRET not in f"{stored} {warning} {caplog.text} {run.events}"


def test_one_refused_message_does_not_silence_a_target_for_ever(run, webhook):
    webhook.answer = lambda request: 503 if "alert" in request.body["title"] else 200
    sent = [run("!.")] + [run() for _ in range(ATTEMPTS_IN_ORDER + 1)]
    assert sent == [[]] * ATTEMPTS_IN_ORDER + [["recovered 02"], []]
    assert run.warnings == []


def test_bad_targets_do_not_hold_up_a_good_one(tmp_path, webhook, monkeypatch, caplog):
    monkeypatch.delenv("UNSET", raising=False)
    monkeypatch.setenv("GARBLED", f"nonsense://{SECRET}")
    run = Runs(tmp_path, webhook, notify=["UNSET", "GARBLED", "HOOK"])
    assert run("!") == ["alert 01"]
    errors = dict(run.query("SELECT target, error FROM deliveries"))
    assert "is not set" in errors["UNSET"]
    assert "does not hold an Apprise URL" in errors["GARBLED"]
    assert SECRET not in f"{errors} {run.warnings} {caplog.text}"


def test_the_event_is_sent_without_targets(tmp_path, webhook):
    run = Runs(tmp_path, webhook, name="a/*", notify=[])
    assert run("!") == run() == []
    [(_, resource, payload)] = run.events
    assert resource == {"prefect.resource.id": "mmd-monitor.a%2F%2A", "prefect.resource.name": "a/*"}
    assert payload["reasons"] == ["unusual_drift"]


def test_a_failing_event_does_not_stop_the_message(run, webhook):
    def emit(*_):
        raise ConnectionError

    run.record("!")
    [warning] = run.announce(emit)
    assert "was not sent" in warning
    assert len(webhook.messages) == 1


def test_users_text_stays_text_where_a_service_takes_html(tmp_path, webhook, monkeypatch):
    monkeypatch.setenv("HOOK", f"json://127.0.0.1:{webhook.server_port}/?format=html")
    Runs(tmp_path, webhook, name="订单\nBcc: x")("!", message="<script> <!channel> @everyone")
    [message] = webhook.messages
    assert message["title"].replace("&nbsp;", " ").startswith("订单 Bcc: x")
    assert "&lt;script&gt;" in message["message"]
    assert "<!channel>" not in message["message"]
    assert "@everyone" not in message["message"]


def test_the_documented_query_lists_undelivered_messages(run, webhook):
    page = (Path(__file__).parents[2] / "docs" / "notifications.md").read_text(encoding="utf-8")
    sql = page.split("```sql")[1].split("```")[0]
    webhook.answer = lambda request: 503
    run("!")
    assert run.query(sql) == [("orders: alert on 2024-03-01", "HOOK", 1, "the service answered HTTP 503")]
    webhook.answer = lambda request: 200
    run()
    assert run.query(sql) == []


def test_real_runs_send_one_message_for_a_three_day_incident_and_one_for_its_recovery(tmp_path, webhook, cli):
    days = np.repeat(np.arange(1, 27), 200)
    values = np.random.default_rng(0).normal(size=len(days)) + 3 * np.isin(days, (22, 23, 24))
    times = [datetime(2024, 3, day, 12, tzinfo=UTC) for day in days]
    pl.DataFrame({"at": times, "price": values}).write_parquet(tmp_path / "orders.parquet")
    config = tmp_path / "monitor.toml"
    config.write_text(
        '[[monitor]]\nname = "orders"\nsource = "orders.parquet"\ntime_column = "at"\n'
        'reference = { from = 2024-03-01, through = 2024-03-20 }\nalert = { notify = ["HOOK"] }\n'
    )
    for day in range(21, 27):
        assert cli("run", config, "--direct", "--date", f"2024-03-{day}").exit_code == 0
    rerun = cli("run", config, "--direct", "--force", "--from", "2024-03-21", "--through", "2024-03-26")
    assert rerun.exit_code == 0
    (tmp_path / "orders.parquet").unlink()
    assert [cli("run", config, "--direct").exit_code for _ in range(2)] == [1, 1]
    assert [message["title"] for message in webhook.messages] == [
        "orders: alert on 2024-03-22",
        "orders: recovered on 2024-03-25",
        "orders: cannot be checked",
    ]
    assert "price" in webhook.messages[0]["message"]
