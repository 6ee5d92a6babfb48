import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.dashboard.user import AXE, User
from tests.support.needs import need
from tolmach.api.dashboard import STATIC

PATIENCE = 120_000  # milliseconds; it only ends a test that hangs
BROWSERS = ["chromium-headless-shell", "chromium", "google-chrome"]  # the first spends no time on a window of its own


@pytest.fixture(scope="module")
def browser():
    need((STATIC / "index.html").exists() and AXE.exists(), "the dashboard, from `make dashboard`")
    program = need(next(filter(None, map(shutil.which, BROWSERS)), None), "Chromium")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser):
    """Opens a service in a fresh browser, which must neither complain nor reach for another host."""
    users = []

    def open_at(service, **options):
        context = browser.new_context(
            base_url=service.url, permissions=["clipboard-read", "clipboard-write"], **options
        )
        context.set_default_timeout(PATIENCE)
        users.append(User(context.new_page(), service))
        return users[-1]

    yield open_at
    for user in users:
        user.page.context.close()
    assert [user.complaints for user in users] == [[]] * len(users)
