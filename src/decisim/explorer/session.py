"""`Session`: one tab's comparison, and the jobs that change it. Its page only asks and shows."""

from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

from bokeh.document import Document

from decisim.errors import DecisimError
from decisim.explorer.comparison import Comparison
from decisim.explorer.scenario import Scenario
from decisim.explorer.worker import Finish, Job, Worker

Edit = Callable[[Scenario], Scenario]
_STARTING = "Starting… A first use compiles."


class Display(Protocol):
    def read(self, comparison: Comparison) -> Finish:
        """On the worker's thread, gather a frame. The result draws it."""

    def show_status(self, text: str) -> None: ...

    def show_message(self, text: str) -> None: ...

    def show_failure(self, text: str) -> None: ...

    def show_idle(self) -> None:
        """All that was asked for is done."""


class Session:
    def __init__(self, scenario: Scenario, document: Document, display: Display) -> None:
        self.comparison: Comparison | None = None
        self._first, self._display = scenario, display
        self._worker = Worker(document, display.show_failure, self._idle)
        self._is_stepping = self._can_stop = False

    @property
    def scenario(self) -> Scenario:
        """What is running or, until something has started, what was last tried."""
        return self.comparison.scenario if self.comparison else self._first

    @property
    def is_busy(self) -> bool:
        return self._worker.is_busy

    def restart(self, edit: Edit = lambda scenario: scenario) -> None:
        self._submit_change(_STARTING, partial(self._restart, edit))

    def set_parameter(self, key: str, read: Callable[[], Any], mid_run: bool) -> None:
        def change() -> None:
            if mid_run and self.comparison and self.comparison.step:
                self.comparison.shift(key, read())
            else:
                self._restart(lambda scenario: scenario.with_parameter(key, read()))

        self._submit_change("Changing…" if mid_run else _STARTING, change)

    def redraw(self) -> None:
        self._worker.drop("redraw")
        self._worker.submit("redraw", partial(self._begin, "", self._frame))

    def advance(self, steps: int) -> None:
        self._worker.submit("steps", partial(self._begin_steps, steps))

    def interrupt(self) -> bool:
        """Drop the steps that were asked for. False if those under way will still be shown."""
        self._worker.drop("steps")
        if self.comparison and self._can_stop:
            self.comparison.set_stop(True)
            self._display.show_status("Stopping…")
        return self._can_stop or not self._is_stepping

    def close(self) -> None:
        self._worker.close()
        if self.comparison:
            self.comparison.set_stop(True)

    def _restart(self, edit: Edit) -> None:
        scenario = edit(self.scenario)
        if not self.comparison:
            self._first = scenario
        self.comparison = Comparison(scenario)

    def _submit_change(self, status: str, change: Callable[[], None]) -> None:
        def job() -> Finish:
            try:
                change()
            except DecisimError as error:
                reason = f"{error} Nothing was changed." if self.comparison else str(error)
                return partial(self._display.show_message, reason)
            return self._frame()

        self.interrupt()
        self._display.show_message("")
        self._worker.submit("change", partial(self._begin, status, job))

    def _begin_steps(self, steps: int) -> Job:
        if (comparison := self.comparison) is None:
            return self._begin("", self._frame)

        def job() -> Finish:
            return self._frame() if comparison.advance(steps) else lambda: None

        status = f"Working on step {comparison.step + 1:,}…" if comparison.can_stop else ""
        self._begin(status, job)
        self._is_stepping, self._can_stop = True, comparison.can_stop
        return job

    def _begin(self, status: str, job: Job) -> Job:
        self._is_stepping = self._can_stop = False
        if self.comparison:
            self.comparison.set_stop(False)
        self._display.show_status(status)
        return job

    def _frame(self) -> Finish:
        return self._display.read(self.comparison) if self.comparison else lambda: None

    def _idle(self) -> None:
        self._is_stepping = self._can_stop = False
        self._display.show_idle()
