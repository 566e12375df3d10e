import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from projects import Project
from report import histories


@pytest.fixture(scope="session")
def reported(tmp_path_factory, cli):
    """Builds a history and its report, in a folder whose name a shell would split."""

    def build(history):
        project = Project(tmp_path_factory.mktemp("report") / "Ann's data")
        history(project)
        project.report = project.folder / "report.html"
        result = cli("report", project.config, "--out", project.report)
        assert result.exit_code == 0, result.output
        return project

    return build


@pytest.fixture(scope="session")
def year(reported):
    return reported(histories.year_of_hours)


@pytest.fixture(scope="session")
def fleet(reported):
    with pytest.MonkeyPatch.context() as monkeypatch:
        return reported(lambda project: histories.fleet(project, monkeypatch))


@pytest.fixture(scope="session")
def fortnight(reported):
    return reported(histories.eventful_fortnight)


@pytest.fixture(scope="session")
def faults(reported):
    return reported(histories.faults)


@pytest.fixture(scope="session")
def answered(reported):
    return reported(histories.answered)


@pytest.fixture(scope="session")
def scored_loans(reported):
    return reported(histories.scored_loans)


@pytest.fixture(scope="session")
def first_release(reported):
    archive = Path(__file__).parents[1] / "released" / "format_1.zip"
    return reported(lambda project: shutil.unpack_archive(archive, project.folder))


# Playwright keeps an event loop running, which must be gone before other tests start Prefect.
@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if not chromium:
        pytest.skip("Chromium is not installed (on Debian: apt-get install chromium)")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])


@pytest.fixture(scope="module")
def tab(browser):
    """One tab for a module's tests, and the errors, dialogs and requests that its pages make."""
    page = browser.new_page(offline=True, timezone_id="Asia/Tokyo", has_touch=True)
    page.set_default_timeout(90_000)
    mishaps = []
    page.on("console", lambda message: message.type == "error" and mishaps.append(message.text))
    page.on("pageerror", lambda error: mishaps.append(str(error)))
    page.on("dialog", lambda dialog: (mishaps.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda own: own.is_navigation_request() or mishaps.append(own.url))
    return page, mishaps


@pytest.fixture
def visit(tab):
    """Open a project's report. The test fails if the page has a mishap, or is wider than the screen."""
    page, mishaps = tab

    def open_report(project, fragment="#", width=1280, theme="light", anew=False):
        """Loading the charting library is most of the cost, so tests of one report share its page."""
        if anew:
            page.goto("about:blank")
        page.set_viewport_size({"width": width, "height": 900})
        page.emulate_media(color_scheme=theme)
        page.goto(project.report.as_uri() + fragment)
        page.wait_for_selector("#window[data-window], #notice:has-text('could not be drawn')")
        page.evaluate("update(), drawing")
        assert mishaps == []
        return page

    mishaps.clear()
    yield open_report
    assert mishaps == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
