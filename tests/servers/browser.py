"""Drive Debian's Chromium as a person would. It can reach nothing but the test's own servers."""

import contextlib
import os

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from servers.base import free_port, is_listening, program, wait_for
from servers.chromium import FLAGS, NO_BUS
from servers.containers import private_network


class _Driver(Service):
    """Selenium's own address for the driver is a name, which would go to the resolver."""

    @property
    def service_url(self):
        return f"http://127.0.0.1:{self.port}"

    def is_connectable(self):
        return is_listening(self.port)


class Browser:
    def __init__(self, driver):
        self.driver = driver

    def open(self, url):
        self.driver.get(url)
        return self

    def reset(self):
        self.command("Network.clearBrowserCookies")
        self.command("Emulation.setScriptExecutionDisabled", value=False)
        self.prefer("light")
        self.resize(1280, 800)
        self.complaints()

    def command(self, name, **parameters):
        return self.driver.execute_cdp_cmd(name, parameters)

    def resize(self, width, height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.command("Emulation.setDeviceMetricsOverride", **metrics)

    def prefer(self, scheme):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.command("Emulation.setEmulatedMedia", features=features)

    def value(self, expression):
        return self.driver.execute_script(f"return {expression}")

    @property
    def text(self):
        return self.value("document.body.innerText")

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def complaints(self):
        """What the pages have logged since the last call, such as breaches of their policy."""
        return [entry["message"] for entry in self.driver.get_log("browser")]

    @contextlib.contextmanager
    def loading(self):
        """Wait until what is done inside has led to a new page."""
        before = self.value("performance.timeOrigin")
        yield
        loaded = "document.readyState == 'complete' && performance.timeOrigin"
        wait_for(lambda: self.value(loaded) not in (False, before), lambda: self.text)

    def press(self, label, row=""):
        """Click the button or link with this text, in the table row that has `row`."""
        scope = f'//tr[contains(., "{row}")]' if row else ""
        path = f'{scope}//*[self::a or self::button][normalize-space() = "{label}"]'
        with self.loading():
            self.driver.find_element(By.XPATH, path).click()
        return self

    def fill(self, label, text):
        path = f'//label[span = "{label}"]/*[self::input or self::textarea or self::select]'
        self.driver.find_element(By.XPATH, path).send_keys(text)
        return self

    def tick(self, label="", row=""):
        scope = f'//tr[contains(., "{row}")]' if row else f'//label[span = "{label}"]'
        self.driver.find_element(By.XPATH, f'{scope}//input[@type = "checkbox"]').click()
        return self


@contextlib.contextmanager
def chromium():
    """Start the servers that it is to visit inside this context, and from the same thread."""
    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium")
    # With a pipe, the driver does not look up "localhost" to find the browser.
    for flag in *FLAGS, "--remote-debugging-pipe", "--accept-lang=en":
        options.add_argument(flag.replace("~NOTFOUND", "~NOTFOUND, EXCLUDE 127.0.0.1"))
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
    with private_network():
        service = _Driver(program("chromedriver"), free_port(), env=os.environ | NO_BUS)
        with webdriver.Chrome(options, service) as driver:
            yield Browser(driver)
