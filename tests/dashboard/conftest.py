import pytest

from tests.dashboard.browser import chromium


@pytest.fixture(scope="package")
def browser():
    with chromium() as page:
        yield page


@pytest.fixture
def page(browser):
    """Every test also checks that no script failed, and that none broke the security policy."""
    yield browser
    browser.driver.get("about:blank")
    assert browser.faults() == []
