"""Opening a report as a reader would, in the Chromium that is on PATH."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

SCREEN = {"width": 1280, "height": 800}


@contextmanager
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as browser:
        yield browser.new_context(viewport=SCREEN, offline=True)


def visit(browser, path):
    """The page, and a list that gathers its console errors and whatever it asks for beyond its own file."""
    page, address, problems = browser.new_page(), path.resolve().as_uri(), []

    def on_request(request):
        if request.url != address and not request.url.startswith("data:"):
            problems.append(request.url)

    page.on("request", on_request)
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.goto(address)
    return page, problems


@contextmanager
def opened(browser, path):
    """The page, checked for all that holds of every report."""
    page, problems = visit(browser, path)
    assert page.inner_text("body").count("research software and not a medical device") == 1
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.evaluate("document.documentElement.scrollWidth") <= SCREEN["width"]
    yield page
    assert problems == []
    page.close()


def table(page, selector):
    """The text of each row's cells."""
    cells = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent.replace(/\\s+/g, ' ').trim()))"
    return page.locator(f"{selector} tr").evaluate_all(cells)
