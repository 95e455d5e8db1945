"""The dashboard in headless Chromium."""

import shutil
from contextlib import contextmanager
from urllib.parse import parse_qsl, urlencode, urlsplit

from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from tests.support.nodes import wait_for
from tests.support.tools import require

DESKTOP, PHONE = (1280, 800), (360, 740)


@contextmanager
def chromium():
    require("chromium", "chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    # As root it starts only without its sandbox. No name resolves, so it reaches only the nodes.
    for flag in (
        "--headless=new",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-dev-shm-usage",
        "--disable-background-networking",
        "--disable-lcd-text",
        "--hide-scrollbars",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    service = webdriver.ChromeService(shutil.which("chromedriver"))
    with webdriver.Chrome(options, service) as driver:
        yield Page(driver)


class Page:
    def __init__(self, driver):
        self.driver = driver
        self._log = []

    def open(self, node, size=DESKTOP, theme="light", sharpness=1, **choice):
        self.driver.get("about:blank")
        screen = {"width": size[0], "height": size[1], "mobile": size == PHONE}
        self.driver.execute_cdp_cmd(
            "Emulation.setDeviceMetricsOverride", screen | {"deviceScaleFactor": sharpness}
        )
        self.driver.execute_cdp_cmd(
            "Emulation.setEmulatedMedia",
            {"features": [{"name": "prefers-color-scheme", "value": theme}]},
        )
        self.driver.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": "UTC"})
        self.driver.get(f"{node.url}/#{urlencode(choice, doseq=True)}")
        wait_for(self._has_started, 90)
        return self.ready()

    def _has_started(self):
        """Chromium drops its requests when an interface comes or goes, as for a container."""
        if self.text("#link") not in ("", "Connecting"):
            return True
        fresh = self.driver.get_log("browser")
        self._log += fresh
        if any("ERR_NETWORK_CHANGED" in entry["message"] for entry in fresh):
            self.driver.refresh()
        raise AssertionError(f"the page has not started: {self._log}")

    def ready(self):
        """Wait until the view has all its figures."""
        wait_for(lambda: "true" not in self.each("#board", "e.ariaBusy"), 120)
        return self

    @property
    def choice(self):
        return dict(parse_qsl(urlsplit(self.driver.current_url).fragment, keep_blank_values=True))

    def table(self, selector):
        cells = "[...e.cells].map(cell => cell.innerText.replace(/\\s+/g, ' ').trim())"
        return self.each(f"{selector} tbody tr", cells)

    def click(self, selector):
        """In one script, so that no redraw comes between finding and clicking."""
        self.script("document.querySelector(arguments[0]).click()", selector)

    def script(self, body, *arguments):
        return self.driver.execute_script(body, *arguments)

    def each(self, selector, expression):
        """An expression in `e`, for each visible match. One script, so no redraw comes between."""
        return self.script(
            "return [...document.querySelectorAll(arguments[0])]"
            f".filter(e => (e.closest('select') ?? e).checkVisibility()).map(e => {expression})",
            selector,
        )

    def texts(self, selector):
        return self.each(selector, "e.textContent")

    def text(self, selector):
        return " ".join(self.texts(selector))

    def shows(self, selector, words):
        def found():
            assert words in self.text(selector)
            return True

        return wait_for(found)

    def element(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def choose(self, control, position):
        Select(self.element(f"#{control}")).select_by_index(position)

    def faults(self):
        """Script errors and breaches of the policy since the last call."""
        log, self._log = self._log + self.driver.get_log("browser"), []
        return [entry["message"] for entry in log if entry["source"] != "network"]
