import shutil

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if not chromium:
        pytest.skip("Chromium is not installed (on Debian: apt-get install chromium)")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Open a report. The test fails if the page logs an error, opens a dialog or asks for anything."""
    context = browser.new_context(offline=True, timezone_id="Asia/Tokyo")
    context.set_default_timeout(90_000)
    faults = []

    def open_report(path, fragment="", width=1280):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 900})
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        own = (path.as_uri(), "data:")
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        page.goto(path.as_uri() + fragment)
        page.wait_for_selector("#window[data-window], #notice:has-text('could not be drawn')")
        assert faults == []
        return page

    yield open_report
    context.close()
    assert faults == []
