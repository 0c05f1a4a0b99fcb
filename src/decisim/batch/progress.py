"""Shows how far a set of runs has come, and the time left, on standard error."""

import bisect
import contextlib
import datetime
import sys
import time
from collections.abc import Callable, Iterator

# Called often with the runs done and the runs in all. A run under way counts as a fraction.
Progress = Callable[[float, int], None]
_LOG_SECONDS = 30


class _Estimate:
    """Goes by the pace of the latter half of the time spent, since mechanisms differ in cost."""

    def __init__(self) -> None:
        self._times: list[float] = []
        self._done: list[float] = []

    def text(self, done: float, total: int) -> str:
        if done == 0:
            return "Starting. A model or mechanism is compiled on its first use"
        now, times = time.monotonic(), self._times
        if not times or now - times[-1] > max(0.1, 0.01 * (now - times[0])):
            times.append(now)
            self._done.append(done)
        counted = f"{int(done):,} of {total:,} runs"
        halfway = bisect.bisect(times, (times[0] + now) / 2) - 1
        if done <= self._done[halfway]:
            return counted
        left = (now - times[halfway]) * (total - done) / (done - self._done[halfway])
        return f"{counted}, about {datetime.timedelta(seconds=round(min(left, 1e9)))} left"


@contextlib.contextmanager
def shown(progress: Progress | bool | None) -> Iterator[Progress]:
    """For True, a bar in a terminal, and elsewhere a line now and then."""
    if callable(progress):
        yield progress
    elif not progress:
        yield lambda done, total: None
    elif sys.stderr.isatty():
        with _bar() as update:
            yield update
    else:
        yield _lines()


@contextlib.contextmanager
def _bar() -> Iterator[Progress]:
    import rich.console
    import rich.progress

    estimate = _Estimate()
    with rich.progress.Progress(
        rich.progress.BarColumn(),
        rich.progress.TaskProgressColumn(),
        "{task.description}",
        console=rich.console.Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, total: bar.update(
            task, completed=done, total=total, description=estimate.text(done, total)
        )


def _lines() -> Progress:
    estimate, due = _Estimate(), time.monotonic() + _LOG_SECONDS / 6

    def update(done: float, total: int) -> None:
        nonlocal due
        text = estimate.text(done, total)
        if time.monotonic() >= due:
            due = time.monotonic() + _LOG_SECONDS
            print(text, file=sys.stderr, flush=True)

    return update
