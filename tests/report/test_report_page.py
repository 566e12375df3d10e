"""The page in Chromium, over histories with every kind of window."""

from datetime import UTC, datetime

import pytest

from mmd_warehouse.report import write_report
from report.recorded import MONDAY, History


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    history = History(segments=[f"site={number}" for number in range(14)])
    history.run("run", ["shop"])
    history.check(0, mmd2=-0.004)
    history.check(1, status="no_data", alert=True, message="No rows arrived.")
    history.check(2, status="insufficient_data", message="Only 3 rows.")
    history.check(3, status="failed", alert=True, message="A file is cut short.")
    history.check(4)
    announced = history.check(7, alert=True)
    history.check(7, alert=True, revision=2, cause="data_changed", mmd2=0.005)
    history.check(7, alert=True, revision=3, cause="failure", status="failed", message="The disk is gone.")
    history.check(8, window_closed=False)
    history.add(
        "notifications",
        notification_id="n",
        monitor="shop",
        kind="started",
        incident_start=MONDAY,
        title="",
        check_id=announced["check_id"],
        body="",
        targets=["SLACK_URL"],
        sequence=1,
        recorded_at=MONDAY,
    )
    history.add(
        "deliveries",
        notification_id="n",
        target="SLACK_URL",
        attempted_at=MONDAY,
        delivered=False,
        error="Refused.",
    )
    history.segments = ()
    clocks_go_back = datetime(2024, 11, 3, 3, tzinfo=UTC)
    for place in range(6):
        history.check(place, "hour", "America/New_York", clocks_go_back, monitor="web")
        history.check(place, "week", monitor="weekly")
    history.check(0, "day", monitor="weekly")
    history.check(0, monitor="without data", status="no_data")
    folder = tmp_path_factory.mktemp("report")
    write_report(history.save(folder / "drift.duckdb"), folder / "report.html")
    return folder / "report.html"


def traces(page, chart):
    return {trace.get("name"): trace for trace in page.locator(chart).evaluate("chart => chart.data")}


def shown(page, label):
    page.wait_for_selector(f'#window[data-window="{label}"]')
    return page.inner_text("#window")


def test_gaps_and_untested_windows_are_not_drawn_as_estimates(visit, report):
    page = visit(report)
    trend = traces(page, "#trend")
    estimates = trend["Estimate"]["y"]
    assert [value is not None for value in estimates] == [True, False, False, False, True, False, True, True]
    assert estimates[0] == -0.004
    assert trend["Not checked"]["width"] == [2 * 86_400_000]
    assert trend["Alert, no estimate"]["x"] == ["2024-01-02T00:00:00", "2024-01-04T00:00:00"]
    assert trend["Alert"]["y"] == [0.005]
    assert trend["Aggregate by week"]["y"][0] == pytest.approx((estimates[0] + estimates[4]) / 2, abs=1e-6)

    assert "still open" in shown(page, "2024-01-09")
    for label, expected in {
        "2024-01-01": "A negative estimate is not an error",
        "2024-01-02": "No rows arrived.",
        "2024-01-03": "Too little data",
        "2024-01-04": "A file is cut short.",
    }.items():
        page.select_option("#window-choice", label)
        text = shown(page, label)
        assert expected in text
        assert not {"undefined", "null", "NaN"} & set(text.split())


def test_a_revised_window_shows_its_trail_at_phone_width(visit, report):
    page = visit(report, width=360)
    assert "1 notification could not be delivered" in page.inner_text("#states")
    page.click("#earlier-alert")
    text = shown(page, "2024-01-08")
    for expected in (
        "Revision 3 failed, so this is still revision 2. The disk is gone.",
        "data changed",
        "The alert comes from a feature or a segment",
        "SLACK_URL: not delivered after 1 attempt: Refused.",
        "Left out: 2 more segments",
    ):
        assert expected in text
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.go_back()
    shown(page, "2024-01-09")


def test_hours_weeks_and_a_monitor_without_estimates(visit, report):
    page = visit(report, "#monitor=web&window=2024-11-03T01-05:00")
    assert "Sunday 2024-11-03T01-05:00" in shown(page, "2024-11-03T01-05:00")
    trend = traces(page, "#trend")
    assert "Not checked" not in trend
    assert [x[11:16] for x in trend["Estimate"]["x"]] == [
        "23:00",
        "00:00",
        "01:00",
        "01:30",
        "02:00",
        "03:00",
    ]

    page.click("#states a:text-is('weekly')")
    shown(page, "2024-W06")
    assert "1 window of another length" in page.inner_text("#omissions")

    page.click("#states a:text-is('without data')")
    assert "No data" in shown(page, "2024-01-01")
    assert page.is_hidden("#heat-part")
    page.evaluate("location.hash = 'monitor=shop&window=1999-01-01'")
    shown(page, "2024-01-09")
    assert "this report lacks" in page.inner_text("#notice")
