"""`Page`: one tab of the explorer, with its buttons and its clock."""

import time

from bokeh.document import Document
from bokeh.layouts import row
from bokeh.models import Button, CustomJS, Select
from bokeh.server.callbacks import PeriodicCallback

from decisim.explorer.comparison import Comparison
from decisim.explorer.export import study_file
from decisim.explorer.menu import Menu
from decisim.explorer.scenario import Scenario
from decisim.explorer.session import Session
from decisim.explorer.sidebar import Sidebar
from decisim.explorer.stage import Stage
from decisim.explorer.templating import PAGE, text_div
from decisim.explorer.worker import Finish

# Steps a second. One agent needs many more to learn than a world does to change.
_SPEEDS = {f"{n:,} steps a second": n for n in (2, 10, 30, 100, 300, 1000, 10_000, 100_000)}
_TICK_MILLISECONDS = 10
_FRAME_SECONDS = 1 / 40  # the shortest
_CATCH_UP_SECONDS = 0.5
# The next frame waits for this, or a slow browser would fall ever further behind.
_CONFIRM = "const text = cb_obj.text; requestAnimationFrame(() => { cb_obj.tags = [text] })"
_DOWNLOAD = """
const link = document.createElement("a")
link.href = URL.createObjectURL(new Blob([cb_obj.tags[0]], {type: "application/toml"}))
link.download = "study.toml"
link.click()
"""


class Page:
    def __init__(self, menu: Menu, document: Document) -> None:
        self._document = document
        self.session = session = Session(Scenario.opening(menu.offer(menu.first)), document, self)
        self._sidebar = Sidebar(menu, session)
        self._stage = Stage(session.redraw, lambda: session.restart(Scenario.without_shifts))
        self._play = Button(label="Play", button_type="primary", width=80, name="play")
        self._export = Button(label="Export study", name="export")
        self._speed = Select(options=list(_SPEEDS), value="30 steps a second", name="speed")
        step, reset = (Button(label=label, name=label.lower()) for label in ("Step", "Reset"))
        self._clock = text_div("clock", {"font-size": "15px", "white-space": "nowrap"})
        self._status = text_div("status", {"color": "#595959"})
        self._message = text_div("message", {"color": "#ab0b00", "white-space": "pre-wrap"})
        self._ticker: PeriodicCallback | None = None  # while it plays
        self._last_frame = self._steps_due = 0.0
        # What the last frame showed. Unlike the session's, these are never in mid-change.
        self._shown: tuple[Scenario, int] | None = None
        self._usual_speed = 30

        self._play.on_click(lambda: self._pause() if self._ticker else self._start_playing())
        step.on_click(self._on_step)
        reset.on_click(lambda: session.restart())
        self._export.on_click(self._on_export)
        self._export.js_on_change("tags", CustomJS(code=_DOWNLOAD))
        self._clock.js_on_change("text", CustomJS(code=_CONFIRM))
        buttons = row(self._play, step, reset, self._speed, self._export, name="buttons")
        texts = self._clock, self._status, self._message
        for root in (self._sidebar.layout, buttons, *texts, *self._stage.roots):
            document.add_root(root)
        document.title = "decisim"
        document.template = PAGE
        self._status.text = "Starting…"
        document.on_event("document_ready", lambda event: session.restart())
        document.on_session_destroyed(lambda context: session.close())

    def read(self, comparison: Comparison) -> Finish:
        updates = self._stage.read(comparison)

        def draw() -> None:
            for model, values in updates:
                model.update(**values)
            if (speed := comparison.pace.steps_a_second) != self._usual_speed:
                self._speed.value, self._usual_speed = f"{speed:,} steps a second", speed
            self._shown = comparison.scenario, comparison.step
            self._clock.text = f"Step {comparison.step:,}"
            if comparison.has_ended:
                self._clock.text += ": every run has ended"
                self._pause()

        return draw

    def show_status(self, text: str) -> None:
        self._status.text = text

    def show_message(self, text: str) -> None:
        self._message.text = text

    def show_failure(self, text: str) -> None:
        self._pause()
        self._message.text = text

    def show_idle(self) -> None:
        self._sidebar.show()
        self._status.text = ""
        self._play.label = "Pause" if self._ticker else "Play"

    def _start_playing(self) -> None:
        self._ticker = self._document.add_periodic_callback(self._tick, _TICK_MILLISECONDS)
        self._play.label = "Pause"
        self._last_frame, self._steps_due = time.perf_counter(), 0.0

    def _pause(self) -> None:
        if self._ticker:
            self._document.remove_periodic_callback(self._ticker)
            self._ticker = None
            self._play.label = "Play" if self.session.interrupt() else "Pausing…"

    def _on_step(self) -> None:
        self._pause()
        self.session.advance(1)

    def _tick(self) -> None:
        waited = time.perf_counter() - self._last_frame
        is_drawn = self._clock.tags == [self._clock.text]
        if self._ticker and is_drawn and not self.session.is_busy and waited >= _FRAME_SECONDS:
            self._last_frame += waited
            self._steps_due += min(waited, _CATCH_UP_SECONDS) * _SPEEDS.get(self._speed.value, 1)
            steps, self._steps_due = divmod(self._steps_due, 1)
            if steps:
                self.session.advance(int(steps))

    def _on_export(self) -> None:
        if self._shown is None:
            self._message.text = "There is nothing to export until the runs have started."
            return
        text, self._message.text = study_file(*self._shown)
        self._export.tags = [text, time.time()]  # With the time, even the same text is a change.
