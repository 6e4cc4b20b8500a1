import os
import shutil

import pytest

_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


@pytest.fixture(scope="module")
def browser(pytestconfig):
    name = "firefox-esr" if pytestconfig.option.firefox else "chromium"
    path = shutil.which(name)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no {name} on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        if pytestconfig.option.firefox:
            yield playwright.firefox.launch(executable_path=path, channel="moz-firefox")
        else:
            yield playwright.chromium.launch(executable_path=path, args=_OFFLINE)


@pytest.fixture
def chromium_only(pytestconfig):
    if pytestconfig.option.firefox:
        pytest.skip("Playwright sees no downloads in Debian's Firefox, and cannot emulate its media")


@pytest.fixture
def open_page(browser, tmp_path):
    """Open HTML with its charts drawn. The test fails on a console error, a dialog or a request."""
    problems = []
    page = browser.new_page(viewport={"width": 1200, "height": 900})
    path = tmp_path / "report.html"

    def note_request(request):
        if request.url != path.as_uri() and not request.url.startswith(("data:", "blob:")):
            problems.append(request.url)

    page.on("request", note_request)
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))

    def open_html(html):
        path.write_text(html, encoding="utf-8")
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-charts=drawn]")
        return page

    yield open_html
    page.close()
    assert problems == []
