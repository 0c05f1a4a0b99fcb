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
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from selenium.webdriver.support.ui import Select, WebDriverWait

CHROMIUM, DRIVER = shutil.which("chromium"), shutil.which("chromedriver")
_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --window-size=1280,720"
)
_PATIENCE = 120  # seconds; a cold cache has to compile
# Bokeh draws each widget inside a shadow root, where selectors do not reach.
_VIEWS = """
const views = [...Bokeh.index.all_views()].filter((view) => view.model.name == arguments[0])
const view = views[arguments[1]]
"""
_TOOLTIPS = """
const tips = [...Bokeh.index.all_views()].filter((view) => view.model.type == "Tooltip")
const shown = tips.filter((view) => view.el.isConnected && view.el.offsetWidth)
return shown.map((view) => view.content_el.innerText).join(" ").replace(/\\s+/g, " ")
"""
_CUT_OFF = """
const faults = [], texts = ["headings", "legend", "reasons", "key", "export"]
for (const view of Bokeh.index.all_views()) {
  const isPlot = view.model.type == "Figure"
  if (!isPlot && !texts.includes(view.model.name)) continue
  let root = view
  while (root.parent) root = root.parent
  const box = view.el.getBoundingClientRect()
  const place = root.el.closest("main, header, aside").getBoundingClientRect()
  const fits = box.right <= Math.min(innerWidth, place.right) + 1
    && box.bottom <= Math.min(innerHeight, place.bottom) + 1
  const readable = !isPlot || Math.min(view.frame.bbox.width, view.frame.bbox.height) >= 50
  if (!fits || !readable) faults.push(view.model.name)
}
const page = document.documentElement
if (page.scrollWidth > innerWidth || page.scrollHeight > innerHeight) faults.push("page")
return faults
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
        self.reach(0)

    def wait(self, condition):
        return WebDriverWait(self.driver, _PATIENCE, 0.03).until(lambda _: condition())

    def script(self, name, code, index=0):
        """Run `code` with `view` as the widget's view. None if there is no such widget yet."""
        guarded = f"if (!window.Bokeh?.index) return; {_VIEWS} if (!view) return; {code}"
        return self.driver.execute_script(guarded, name, index)

    def element(self, name, selector, index=0):
        code = (
            "view.el.scrollIntoView({block: 'nearest'});"
            f"return view.shadow_el.querySelector('{selector}')"
        )
        return self.wait(lambda: self.script(name, code, index))

    def text(self, name):
        return self.script(name, "return view.markup_el.innerText") or ""

    def step(self):
        shown = re.fullmatch(r"Step ([\d,]+)", self.text("clock"))
        return int(shown[1].replace(",", "")) if shown else None

    def reach(self, step):
        """Wait until the page rests at this step."""
        self.wait(lambda: self.step() == step and not self.text("status"))

    def label(self, name):
        return self.script(name, "return view.model.label")

    def value(self, name):
        """What a box really shows."""
        return self.script(name, "return view.input_el.value")

    def press(self, name):
        self.element(name, "button").click()

    def tick(self, name):
        """Click the label of a checkbox."""
        self.element(name, "label span").click()

    def choose(self, name, value):
        Select(self.element(name, "select")).select_by_value(value)

    def type(self, name, text):
        self.element(name, "input").send_keys(Keys.CONTROL, "a", Keys.NULL, text, Keys.TAB)

    def drag(self, name, pixels):
        handle = self.element(f"{name} slider", ".noUi-handle")
        ActionChains(self.driver).drag_and_drop_by_offset(handle, pixels, 0).perform()

    def play_past(self, step):
        """Play, pause some time after `step`, and return the step reached."""
        self.press("play")
        self.wait(lambda: self.step() > step)
        self.press("play")
        self.wait(lambda: self.label("play") == "Play" and not self.text("status"))
        return self.step()

    def data(self, name, index=0):
        """The columns that a renderer draws."""
        return self.script(
            name,
            "const data = Object.entries(view.model.data_source.data);"
            "return Object.fromEntries(data.map(([k, v]) => [k, Array.from(v)]))",
            index,
        )

    def point_at(self, name, index, x, y):
        """Actions that begin by moving the mouse to a point in the data of a plot."""
        actions = ActionChains(self.driver, duration=0)
        actions.w3c_actions.pointer_action.move_to_location(*self.pixel(name, index, x, y))
        return actions

    def pixel(self, name, index, x, y):
        code = (
            "const box = view.el.getBoundingClientRect(), frame = view.frame;"
            f"return [box.x + frame.x_scale.compute({x}), box.y + frame.y_scale.compute({y})]"
        )
        return [round(each) for each in self.script(name, code, index)]

    def zoom(self, index, column, row, turns):
        origin = ScrollOrigin.from_viewport(*self.pixel("map", index, column, row))
        for _ in range(turns):
            ActionChains(self.driver).scroll_from_origin(origin, 0, -120).perform()

    def tooltips(self):
        return self.driver.execute_script(_TOOLTIPS)

    def cut_off(self):
        """The parts of the page that lie outside the window or their place, or are too small."""
        return self.driver.execute_script(_CUT_OFF)
