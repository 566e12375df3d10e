"""From a source with hostile names, through a real run and the manual's command, to the browser."""

import re
import shlex
from contextlib import chdir
from datetime import date, timedelta
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

from mmd_warehouse.store import Warehouse

MONITOR = '</title><i>shop</i> & "co" #1'
NUMBER = "<b>x</b> &amp; %{y}"
CATEGORY = "</script><img src=x onerror=alert(1)>"
NEW_VALUE = '<a href="x">y</a>'
SEGMENT = "<u>site</u>"
SHIFTED_DAY = "2024-01-17"


@pytest.fixture(scope="module")
def folder(tmp_path_factory, cli):
    random = np.random.default_rng(0)
    days = np.repeat([date(2024, 1, 1) + timedelta(day) for day in range(18)], 120)
    shifted = days == date.fromisoformat(SHIFTED_DAY)
    folder = tmp_path_factory.mktemp("hostile")
    columns = {
        "day": days.tolist(),
        NUMBER: random.normal(size=len(days)) + 3 * shifted,
        CATEGORY: np.where(shifted, NEW_VALUE, random.choice(["1", "2024-01-01", "{{ 7*7 }}"], len(days))),
        SEGMENT: random.choice(["<s>north", "south"], len(days)),
    }
    pl.DataFrame(columns).write_parquet(folder / "rows.parquet")
    (folder / "monitor.toml").write_text(f"""
        [[monitor]]
        name = '{MONITOR}'
        source = "rows.parquet"
        time_column = "day"
        reference = {{ from = 2024-01-01, through = 2024-01-14 }}
        features = ['{NUMBER}', '{CATEGORY}']
        segments = ['{SEGMENT}']
    """)
    ran = cli("run", folder / "monitor.toml", "--direct", "--from", "2024-01-15", "--through", "2024-01-18")
    assert ran.exit_code == 0, ran.stderr
    # The report needs the warehouse alone.
    (folder / "rows.parquet").unlink()
    manual = (Path(__file__).parents[2] / "docs" / "report.md").read_text()
    [command] = re.findall(r"^mmd-monitor (.*)", manual, re.MULTILINE)
    with chdir(folder):
        assert cli(*shlex.split(command)).exit_code == 0
    return folder


def point_at(page, target):
    """Move the mouse there. Plotly's own layer lies over every mark, so a locator cannot hover it."""
    target.scroll_into_view_if_needed()
    box = target.bounding_box()
    place = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(*place)
    return place


def tooltip(page, chart):
    return " ".join(page.locator(f"{chart} .hovertext").first.locator("tspan.line").all_text_contents())


def test_clicking_a_day_shows_its_stored_result_with_names_as_text(visit, folder):
    with Warehouse(folder / "drift.duckdb").snapshot() as connection:
        checks = connection.sql("SELECT check_id, message, mmd2 FROM checks ORDER BY window_start").fetchall()
    page = visit(folder / "report.html")
    assert page.title() == f"Drift report: {MONITOR}"
    assert page.inner_text("#states .name") == MONITOR
    drawn = page.locator("#trend").evaluate("chart => chart.data.find(trace => trace.name == 'Estimate').y")
    assert drawn == pytest.approx([mmd2 for *_, mmd2 in checks], rel=1e-4)
    assert page.locator("#heat image").count() == 1
    assert NUMBER in page.locator("#heat .ytick").all_text_contents()

    place = point_at(page, page.locator("#trend .scatterlayer .point").nth(2))
    page.wait_for_selector("#trend .hovertext")
    check_id, message, _ = checks[2]
    assert message[:100].replace(" ", "") in tooltip(page, "#trend").replace(" ", "")
    page.mouse.click(*place)
    page.wait_for_selector(f'#window[data-window="{SHIFTED_DAY}"]')

    assert page.inner_text(".lead") == message
    assert set(page.locator(".feature.alerting h4").all_inner_texts()) == {NUMBER, CATEGORY}
    labels = " ".join(page.locator(".feature .ytick").all_text_contents())
    assert all(category in labels for category in (NEW_VALUE, "2024-01-01", "{{ 7*7 }}"))
    assert page.locator(".permutations .annotation:has-text('Observed')").count() == 2
    text = page.inner_text("#window")
    assert check_id in text and f"{SEGMENT}=<s>north" in text
    assert not {"undefined", "NaN"} & set(re.findall(r"\w+", text))

    bars = page.locator(".feature", has_text="onerror").locator(".bars .point")
    point_at(page, max(bars.all(), key=lambda bar: bar.bounding_box()["width"]))
    page.wait_for_selector(".feature .hovertext")
    assert NEW_VALUE in tooltip(page, ".feature")
    assert page.locator("main img, main u, main s, main svg a").count() == 0


def test_the_heat_map_names_and_opens_a_cell_at_phone_width(visit, folder):
    page = visit(folder / "report.html", "#" + urlencode({"monitor": MONITOR}), width=360)
    page.locator("#heat").scroll_into_view_if_needed()
    box = page.locator("#heat image").bounding_box()
    named = []
    for row in (0.25, 0.75):
        place = box["x"] + box["width"] * 2.5 / 4, box["y"] + box["height"] * row
        page.mouse.move(*place)
        name = page.locator("#heat .hovertext tspan").first
        if named:
            expect(name).not_to_have_text(named[0], timeout=90_000)
        named.append(name.text_content())
    assert set(named) == {NUMBER, CATEGORY}
    page.mouse.click(*place)
    page.wait_for_selector(f'#window[data-window="{SHIFTED_DAY}"]')
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_the_policy_stops_a_request_and_a_script_that_is_not_the_reports(browser, folder):
    page = browser.new_page(offline=True)
    page.goto((folder / "report.html").as_uri(), timeout=90_000)
    blocked = page.evaluate("""() => new Promise((resolve) => {
        const directives = [];
        addEventListener("securitypolicyviolation", (event) => {
            if (directives.push(event.effectiveDirective) == 2) resolve(directives.sort());
        });
        setTimeout(() => resolve(directives), 60000);
        fetch("data:,text").catch(() => {});
        document.body.append(Object.assign(document.createElement("script"), { text: "1" }));
    })""")
    page.close()
    assert blocked == ["connect-src", "script-src-elem"]
