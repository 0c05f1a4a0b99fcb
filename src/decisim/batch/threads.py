"""Runs jobs on local cores. Kernels release the GIL, so threads are enough."""

import itertools
import os
import queue
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from decisim.batch.execute import Record, execute
from decisim.errors import InputError, RunError
from decisim.native import explained
from decisim.simulation.simulation import Stopped

MAX_JOBS = 1024
POLL_SECONDS = 0.1
_QUEUED_PER_WORKER = 4

# Called at least every `POLL_SECONDS`, with how much of the runs under way is done.
Tick = Callable[[float], None]
# Executes records somewhere, and yields each as its run ends.
Executor = Callable[[Iterable[Record], Tick], Generator[Record, None, None]]


def worker_count(jobs: int | None) -> int:
    """`jobs`, or else the cores that this process may use."""
    if jobs is None:
        usable = getattr(os, "sched_getaffinity", None)
        return len(usable(0)) if usable else os.cpu_count() or 1
    if not (isinstance(jobs, int) and 1 <= jobs <= MAX_JOBS):
        raise InputError(f"jobs must be a whole number from 1 to {MAX_JOBS}, not {jobs}.")
    return jobs


def fail(record: Record, message: str) -> Record:
    job = record.job
    counts = {"seed": job.seed, "steps": job.steps, "agent_steps": 0, "seconds": 0.0}
    record.row, record.simulation = counts | {"error": message}, None
    record.tables.clear()
    return record


def attempt(record: Record, lanes: int = 1, stop: NDArray[np.int64] | None = None) -> Record:
    """Execute a run. Whatever goes wrong in it, such as a lack of memory, spares the others."""
    try:
        with explained():
            return execute(record, lanes, stop)
    except Stopped:
        raise
    except RunError as error:
        return fail(record, str(error))


def execute_here(records: Iterable[Record], tick: Tick) -> Generator[Record, None, None]:
    """One after another on the calling thread, which is where a debugger needs them."""
    for record in records:
        yield attempt(record)
        tick(0.0)


def execute_all(
    records: Iterable[Record], tick: Tick, workers: int, lanes: int = 1
) -> Generator[Record, None, None]:
    """Yield each record as its run ends. Only a few are held at a time.

    The calling thread just waits, so Ctrl-C reaches it at once; the kernels then see `stop`.
    """
    waiting, stop = iter(records), np.zeros(1, dtype=np.int64)
    running: dict[Future[Record], Record] = {}
    ended: queue.SimpleQueue[Future[Record]] = queue.SimpleQueue()
    pool = ThreadPoolExecutor(workers, thread_name_prefix="decisim")
    try:
        while True:
            for record in itertools.islice(waiting, workers * _QUEUED_PER_WORKER - len(running)):
                future = pool.submit(attempt, record, lanes, stop)
                running[future] = record
                future.add_done_callback(ended.put)
            if not running:
                return
            try:
                future = ended.get(timeout=POLL_SECONDS)
            except queue.Empty:
                pass
            else:
                del running[future]
                yield future.result()
            tick(sum(record.share_done() for record in running.values()))
    finally:
        stop[0] = 1
        pool.shutdown(wait=False, cancel_futures=True)
