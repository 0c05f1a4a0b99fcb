"""Starts the explorer, and drives it in headless Chromium."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys

from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.ui import Select, WebDriverWait

CHROMIUM, DRIVER = shutil.which("chromium"), shutil.which("chromedriver")
_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --window-size=1400,950"
)
_PATIENCE = 120  # seconds; a cold cache has to compile
# Bokeh draws each widget inside a shadow root, where selectors do not reach.
_VIEWS = """
const views = [...Bokeh.index.all_views()].filter((view) => view.model.name == arguments[0])
const view = views[arguments[1]]
"""


@contextlib.contextmanager
def chromium(folder):
    """Its profile and its downloads go in `folder`."""
    options = webdriver.ChromeOptions()
    options.binary_location = CHROMIUM
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    for flag in (*_FLAGS.split(), f"--user-data-dir={folder}/profile", *as_root):
        options.add_argument(flag)
    options.add_experimental_option("prefs", {"download.default_directory": str(folder)})
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    with webdriver.Chrome(options, webdriver.ChromeService(DRIVER)) as driver:
        yield driver


@contextlib.contextmanager
def explorer(*arguments):
    """The address of a running `decisim explore`, which is then stopped with Ctrl-C."""
    command = [sys.executable, "-m", "decisim", "explore", "--no-browser", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield re.search(r"http://\S+", process.stdout.readline())[0]
            process.send_signal(signal.SIGINT)
            process.wait(30)
        finally:
            process.kill()


class Visitor:
    """Uses the page by its widgets' names, with real clicks and keys."""

    def __init__(self, driver, url):
        self.driver = driver
        driver.get(url)
        self.wait(lambda: self.step() == 0)

    def wait(self, condition):
        return WebDriverWait(self.driver, _PATIENCE, 0.1).until(lambda _: condition())

    def script(self, name, code, index=0):
        """Run `code` with `view` as the widget's view. None if there is no such widget yet."""
        guarded = f"if (!window.Bokeh?.index) return; {_VIEWS} if (!view) return; {code}"
        return self.driver.execute_script(guarded, name, index)

    def element(self, name, selector, index=0):
        code = f"return view.shadow_el.querySelector('{selector}')"
        return self.wait(lambda: self.script(name, code, index))

    def text(self, name):
        return self.script(name, "return view.markup_el.innerText") or ""

    def step(self):
        shown = re.fullmatch(r"Step ([\d,]+)", self.text("clock"))
        return int(shown[1].replace(",", "")) if shown else None

    def press(self, name):
        self.element(name, "button").click()

    def choose(self, name, value):
        Select(self.element(name, "select")).select_by_value(value)

    def type(self, name, text):
        self.element(name, "input").send_keys(Keys.CONTROL, "a", Keys.NULL, text, Keys.TAB)

    def drag(self, name, pixels):
        handle = self.element(f"{name} slider", ".noUi-handle")
        ActionChains(self.driver).drag_and_drop_by_offset(handle, pixels, 0).execute()

    def data(self, name, renderer, index=0):
        """The columns that one renderer of a plot draws."""
        return self.script(
            name,
            f"const data = view.model.renderers[{renderer}].data_source.data;"
            "return Object.fromEntries(Object.entries(data).map(([k, v]) => [k, Array.from(v)]))",
            index,
        )

    def click_cell(self, index, column, row):
        """Click a cell of one of the maps."""
        code = (
            "const box = view.el.getBoundingClientRect(), frame = view.frame;"
            f"const x = frame.x_scale.compute({column}), y = frame.y_scale.compute({-row});"
            "return [box.x + x, box.y + y]"
        )
        actions = ActionChains(self.driver)
        actions.w3c_actions.pointer_action.move_to_location(*self.script("map", code, index))
        actions.click().execute()
