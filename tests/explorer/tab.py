"""The page without a server or a browser: its widgets are set as a browser would set them."""

import time
import tomllib

from bokeh.document import Document
from bokeh.events import ButtonClick, DocumentReady
from bokeh.models import Plot

from decisim.explorer.menu import Menu
from decisim.explorer.page import Page


class Tab:
    def __init__(self, *menu):
        self.document = Document()
        self.session = Page(Menu(*menu), self.document).session
        self.document.callbacks.trigger_event(DocumentReady())
        self.settle()

    def __getitem__(self, name):
        return self.document.select_one({"name": name})

    @property
    def runs(self):
        return self.session.comparison.runs

    def settle(self):
        while self.session.is_busy:
            time.sleep(0.001)
            for waiting in self.document.session_callbacks:
                waiting.callback()

    def set(self, name, value):
        self[name].value = value
        self.settle()

    def shift(self, name, value):
        self["mid-run"].active = [0]
        self.set(name, value)
        self["mid-run"].active = []

    def press(self, name, times=1):
        for _ in range(times):
            self.document.callbacks.trigger_event(ButtonClick(self[name]))
        self.settle()

    def advance(self, steps):
        """As playing does, in batches."""
        until = self.session.comparison.step + steps
        while self.session.comparison.step < until:
            before = self.session.comparison.step
            self.session.advance(until - before)
            self.settle()
            assert self.session.comparison.step > before, self["message"].text

    def data(self, name, panel=0):
        """The columns of each renderer with this name in one panel."""
        found = self["panels"].children[panel].select({"type": Plot})
        return [
            each.data_source.data for plot in found for each in plot.renderers if each.name == name
        ]

    def exported(self):
        self.press("export")
        return self["export"].tags[0]

    def study(self):
        return tomllib.loads(self.exported())
