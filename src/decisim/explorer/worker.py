"""`Worker`: does one tab's slow work on a thread of its own, and so off the event loop."""

import logging
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from bokeh.document import Document

from decisim.errors import DecisimError

# A job runs on the thread, where it must not change the page. What it returns then runs on the
# event loop, where it may.
Finish = Callable[[], None]
Job = Callable[[], Finish]


class Worker:
    """Jobs run in order, each after the one before has finished on the event loop too."""

    def __init__(self, document: Document, failed: Callable[[str], None], idle: Finish) -> None:
        self._document, self._failed, self._idle = document, failed, idle
        self._thread = ThreadPoolExecutor(1, "explorer")
        self._waiting: deque[tuple[str, Callable[[], Job]]] = deque()
        self.is_busy = self._is_closed = False

    def submit(self, kind: str, begin: Callable[[], Job]) -> None:
        """When its turn comes, `begin` runs on the event loop and returns the job."""
        self._waiting.append((kind, begin))
        if not self.is_busy:
            self._next()

    def drop(self, kind: str) -> None:
        """Forget the jobs of one kind that have not begun."""
        self._waiting = deque(each for each in self._waiting if each[0] != kind)

    def close(self) -> None:
        self._is_closed = True
        self._thread.shutdown(wait=False)

    def _next(self) -> None:
        self.is_busy = bool(self._waiting) and not self._is_closed
        if self.is_busy:
            _, begin = self._waiting.popleft()
            self._thread.submit(self._work, begin())
        else:
            self._idle()

    def _work(self, job: Job) -> None:
        try:
            finish = job()
        except DecisimError as error:
            finish = partial(self._failed, str(error))
        except (Exception, SystemExit) as error:
            logging.getLogger(__name__).exception("The explorer met an unexpected error.")
            finish = partial(self._failed, f"{type(error).__name__}: {error}")
        if not self._is_closed:
            self._document.add_next_tick_callback(partial(self._finish, finish))

    def _finish(self, finish: Finish) -> None:
        try:
            finish()
        finally:
            self._next()
