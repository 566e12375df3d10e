"""Incidents and decisions, in `status` and on the timeline."""

import pytest

from mmd_core.config.file import load_config
from mmd_warehouse.reading.status import read_status
from mmd_warehouse.reading.status_notes import notes_on
from mmd_warehouse.store import Warehouse
from projects import day, noon
from report.looking import at_both_widths, shown


def test_an_answered_alert_needs_no_attention_until_it_has_a_new_cause(answered):
    config = load_config(answered.config)
    statuses = read_status(Warehouse(config.warehouse), config.monitors, noon(12))
    assert [(own.monitor, own.state.name, own.state.needs_attention) for own in statuses] == [
        ("overtaken", "alert", True),
        ("acknowledged", "acknowledged", False),
        ("muted", "muted", False),
    ]
    ids = dict(answered.sql("SELECT monitor, incident_id FROM incidents").rows())
    overtaken, acknowledged, muted = ("\n".join(notes_on(own)) for own in statuses)
    assert "Acknowledged before its latest cause by Ann" in overtaken and "'blue'" in overtaken
    assert f"Incident {ids['acknowledged']} since {day(8)}, still going" in acknowledged
    assert f"Incident {ids['muted']} lasted from {day(8)} to {day(9)} and is over (muted)." in muted
    assert f"Muted price from {day(10)} through {day(14)}, by Ann" in muted


@at_both_widths
def test_the_timeline_shows_who_decided_what_for_which_days(visit, answered, width):
    page = visit(answered, f"#monitor=muted&window={day(10)}", width)
    assert "Muted" in page.inner_text("#window-name .badge")
    assert f"Muted price from {day(10)} through {day(20)}. By Ann" in shown(page, day(10))
    assert page.locator(".decision").count() == 2
    track, incident, mute = (
        page.locator(own).bounding_box() for own in ("#trend-track", ".incident-span", ".span.mute")
    )
    half = track["width"] / 2
    assert (incident["x"], incident["width"]) == pytest.approx((track["x"], half), abs=1)
    assert (mute["x"], mute["width"]) == pytest.approx((track["x"] + half, half), abs=1)

    page.click("[data-monitor=acknowledged] a.name")
    assert "asked <b>payments</b>" in shown(page, day(11))
    assert page.locator(".span.acknowledge").count() == 1
    assert f"Alerting since {day(8)}" in page.inner_text(".evidence")
