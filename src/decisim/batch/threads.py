"""Runs jobs on local cores. Kernels release the GIL, so threads are enough."""

import os
import queue
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np

from decisim.batch.execute import Record, Starter, execute
from decisim.errors import InputError, RunError
from decisim.native import explained
from decisim.simulation.simulation import Stopped

MAX_JOBS = 1024
POLL_SECONDS = 0.1
_QUEUED_PER_WORKER = 2
_BATCH_SECONDS = 0.02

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


def attempt(record: Record, starter: Starter | None = None) -> Record:
    """Execute a run. Whatever goes wrong in it, such as a lack of memory, spares the others."""
    starter = starter or Starter()
    try:
        with explained():
            return execute(record, starter)
    except Stopped:
        raise
    except RunError as error:
        starter.forget()
        return fail(record, str(error))


def execute_here(records: Iterable[Record], tick: Tick) -> Generator[Record, None, None]:
    """One after another on the calling thread, which is where a debugger needs them."""
    for record in records:
        yield attempt(record)
        tick(0.0)


class _Batches(threading.local):
    """Each call runs records for a moment, since handing over each tiny one would cost more."""

    def __init__(self, waiting: Iterator[Record], lock: threading.Lock, *options: Any) -> None:
        self._waiting, self._lock, self._starter = waiting, lock, Starter(*options)

    def __call__(self, running: dict[int, Record]) -> list[Record]:
        ended: list[Record] = []
        deadline = time.perf_counter() + _BATCH_SECONDS
        while not ended or time.perf_counter() < deadline:
            with self._lock:
                if (record := next(self._waiting, None)) is None:
                    break
            running[id(record)] = record
            ended.append(attempt(record, self._starter))
        return ended


def execute_all(
    records: Iterable[Record],
    tick: Tick,
    workers: int,
    lanes: int = 1,
    has_replicates: bool = False,
) -> Generator[Record, None, None]:
    """Yield records as their runs end. Only a few are held at a time.

    The calling thread just waits, so Ctrl-C reaches it at once; the kernels then see `stop`.
    """
    stop = np.zeros(1, dtype=np.int64)
    batch = _Batches(iter(records), threading.Lock(), lanes, stop, has_replicates)
    running: dict[int, Record] = {}
    ended: queue.SimpleQueue[Future[list[Record]]] = queue.SimpleQueue()
    pool = ThreadPoolExecutor(workers, thread_name_prefix="decisim")
    batches = workers * _QUEUED_PER_WORKER
    try:
        for _ in range(batches):
            pool.submit(batch, running).add_done_callback(ended.put)
        while batches:
            try:
                done = ended.get(timeout=POLL_SECONDS).result()
            except queue.Empty:
                done = []
            else:
                if done:
                    pool.submit(batch, running).add_done_callback(ended.put)
                batches -= not done
            for record in done:
                yield running.pop(id(record))
            tick(sum(record.share_done() for record in list(running.values())))
    finally:
        stop[0] = 1
        pool.shutdown(wait=False, cancel_futures=True)
