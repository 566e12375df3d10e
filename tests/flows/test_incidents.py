import json
import re
from datetime import UTC, date, datetime
from pathlib import Path

import pytest

from mmd_core.checks.decisions import Decision
from mmd_flows.notifying import delivery
from mmd_warehouse import schema
from recorded_runs import Runs

INCIDENTS = "SELECT incident_id, day(first_date), day(last_date), outcome FROM incidents ORDER BY started_at"


def decide(run, kind, **columns):
    row = {"decision_id": kind, "monitor": "orders", "kind": kind, "decided_by": "me"}
    if kind == "accept":
        row["since"] = date(2024, 3, 1)
        run.decisions.append(Decision(kind, columns.get("feature"), row["since"]))
    run.warehouse.commit({"decision_history": [row | {"decided_at": datetime.now(UTC)} | columns]})


def test_a_cause_is_told_once_unless_it_has_long_been_gone(run, webhook):
    assert run("!bj!bv") == ["alert 01", "new cause 02", "new cause 06"]
    assert webhook.messages[1]["finding"] == "colour moved."
    assert run("!!!!!!b", 7) == ["new cause 13"]
    assert len({message["incident_id"] for message in webhook.messages}) == 1


def test_a_fault_after_an_accept_is_new_while_another_keeps_the_incident_open(run):
    run("b")
    decide(run, "accept", feature="price")
    assert run("cbb", 2) == ["new cause 03"]


@pytest.mark.parametrize(("before", "told"), [("!", "new cause 02"), (".", "alert 02")])
def test_what_is_accepted_while_a_check_is_under_way_is_not_told(run, webhook, before, told):
    run(before)
    under_way = run.rows("b", 2)
    decide(run, "accept", feature="price")
    run.warehouse.commit(under_way)
    assert run() == [told]
    assert (
        webhook.messages[-1]["finding"] == "colour moved." and "price" not in webhook.messages[-1]["message"]
    )


def test_an_alert_whose_every_cause_was_accepted_meanwhile_is_never_told(run):
    under_way = run.rows("!")
    decide(run, "accept", feature="price")
    run.warehouse.commit(under_way)
    assert [run(), run(".", 2), run("c", 3)] == [[], [], ["alert 03"]]


def test_a_cause_first_seen_in_an_old_window_is_still_told_when_it_reaches_the_newest(run):
    run("!!")
    assert run("b", 1) == []
    assert run("b", 3) == ["new cause 03"]


def test_reminders_come_until_someone_acknowledges(tmp_path, webhook):
    run = Runs(tmp_path, webhook, remind="2d")
    assert [run("!"), run("!", 2), run("!", 3), run()] == [["alert 01"], [], ["still alerting 03"], []]
    decide(run, "acknowledge", incident_id=webhook.messages[0]["incident_id"])
    assert [run("!!!", 4), run("b.", 7)] == [[], ["new cause 07", "recovered 08"]]


@pytest.mark.parametrize(
    "window", [{"status": "no_data"}, {"status": "insufficient_data"}, {"excused": True}], ids=str
)
def test_a_window_that_shows_nothing_is_no_recovery(run, window):
    assert [run("!"), run(".", 2, **window), run("!.", 3)] == [["alert 01"], [], ["recovered 04"]]


@pytest.mark.parametrize(("before", "told"), [("bc", []), ("cc", ["recovered 03"])])
def test_an_incident_has_not_recovered_while_one_of_its_causes_is_only_muted(run, before, told):
    run(before)
    rows = run.rows("!", 3, alert=False, alert_reasons=[])
    run.warehouse.commit(rows | {"causes": [cause | {"muted": True} for cause in rows["causes"]]})
    assert run() == told


def test_backfills_neither_rename_nor_remove_nor_merge_incidents(run):
    run("!!.!.", 5)
    first, second = run.query(INCIDENTS)
    assert run("!!!!!!", 3) == []
    assert run(".......", 3, settings_id="other") == []
    assert run.query(INCIDENTS) == [(first[0], 3, 7, "recovered"), second]


def test_an_end_that_is_no_recovery_reaches_only_pagers_and_resolves_every_page(
    tmp_path, webhook, monkeypatch
):
    monkeypatch.setenv("PAGER", "pagerduty://routing@token")
    letters = []
    monkeypatch.setattr(delivery, "deliver", letters.append)
    run = Runs(tmp_path, webhook, notify=["HOOK", "PAGER"])
    run("!b")
    run("..", settings_id="edited")
    start, second, end = (own.details["page_keys"] for own in letters if own.target == "PAGER")
    assert start != second and end == start + second
    assert [own.kind for own in letters if own.target == "HOOK"] == ["started", "new_cause"]
    assert run.query("SELECT outcome FROM incidents") == [("settings_changed",)]


def test_a_drop_that_late_labels_show_is_told_once_beside_the_datas_incidents(run):
    run(",.....")
    assert run("p", 2) == ["alert 02"]
    assert run("!.", 7) == ["alert 07", "recovered 08"]
    assert run("p", 3) == []
    assert run(",", 4) == ["recovered 04"]
    assert run.query("SELECT track, n_windows FROM incidents ORDER BY started_at") == [
        ("labels", 2),
        ("data", 1),
    ]


def test_only_an_alert_that_is_new_or_still_open_is_pressing(run):
    def pressing(*arguments):
        run(*arguments)
        return run.announced.pressing == ["orders"]

    assert [pressing("!"), pressing(), pressing(".", 2), pressing("!.", 3), pressing("!", 3)] == [
        1,
        1,
        0,
        1,
        0,
    ]


def test_incidents_of_the_first_format_keep_their_dates_and_are_not_told_again(run, monkeypatch):
    rows = run.rows("!!.!!")
    ids, start = [own["check_id"] for own in rows["check_history"]], rows["check_history"][3]["window_start"]
    sent = {"notification_id": "n", "monitor": "orders", "kind": "started", "incident_start": start}
    sent |= {
        "check_id": ids[3],
        "title": "t",
        "body": "b",
        "targets": [],
        "sequence": 1,
        "recorded_at": start,
    }
    drifted = {"feature": "price", "mmd2": 1, "p_value": 0, "p_adjusted": 0, "drifted": True, "rank": 1}
    features = [drifted | {"check_id": own, "alert_threshold": 0, "alert": True} for own in ids]
    for check in rows["check_history"]:
        del check["decisions"], check["severity"]
    run.warehouse.path.unlink()
    with monkeypatch.context() as earlier:
        earlier.setattr(schema, "MIGRATIONS", schema.MIGRATIONS[:1])
        earlier.setattr(schema, "VIEWS", "")
        run.warehouse.commit(
            {"check_history": rows["check_history"], "feature_history": features, "notifications": [sent]}
        )
        run.warehouse.publish()
    assert run.query(INCIDENTS) == [(ids[0], 1, 2, "recovered"), (ids[3], 4, 5, None)]
    upgraded = {"method_version": 2, "settings_id": "hashed anew"}
    assert run("b", 5, cause="method_changed", **upgraded) == []
    assert run("b.", 6, **upgraded) == ["recovered 07"]
    assert run.query(INCIDENTS)[1] == (ids[3], 4, 6, "recovered")


def test_a_webhook_gets_the_documented_fields(run, webhook):
    page = (Path(__file__).parents[2] / "docs" / "notifications.md").read_text(encoding="utf-8")
    table = page.partition("## Webhook fields")[2].partition("\n## ")[0]
    documented = {
        name for cell in re.findall(r"^\| (`.*?) \|", table, re.MULTILINE) for name in cell.split(", ")
    }
    run("!.", error="The source is gone.")
    assert len(webhook.messages) == 3
    for message in webhook.messages:
        assert {f"`{name}`" for name in message.keys() - {"version", "attachments"}} == documented
    [(details,)] = run.query("SELECT details FROM notifications WHERE kind = 'started'")
    assert json.loads(details)["commands"]["mute"] == (
        "mmd-monitor mute 'my config.toml' --monitor orders --feature price "
        "--since 2024-03-01 --until 2024-03-07"
    )
