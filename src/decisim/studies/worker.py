"""What a Dask worker does for a study."""

import contextlib
import shutil
import threading
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from distributed import Worker, WorkerPlugin, get_worker

from decisim.batch.execute import Starter
from decisim.batch.job import Job
from decisim.studies.isolation import Outcome, Run, execute_isolated, outcome_of
from decisim.studies.payload import Payload


class PayloadPlugin(WorkerPlugin):
    """The scheduler hands this to every worker, also to one that joins later."""

    def __init__(self, name: str, payload: Payload) -> None:
        self.name, self._payload = name, payload

    def setup(self, worker: Worker) -> None:
        self.stop = np.zeros(1, dtype=np.int64)
        self._folder = Path(worker.local_directory, self.name)
        self._memory_limit = worker.memory_manager.memory_limit
        self._lock, self._one_child, self._one_run = (threading.Lock() for _ in range(3))
        self._cells: list[Job] = []

    def teardown(self, worker: Worker) -> None:
        self.stop[0] = 1
        shutil.rmtree(self._folder, ignore_errors=True)

    def execute(self, runs: Sequence[Run]) -> list[Outcome | str]:
        with self._lock:  # Unpacked by the first task, so that a failure reaches the user.
            self._cells = self._cells or self._payload.unpack(self._folder)
        starter = Starter(stop=self.stop)
        is_safe = all(self._cells[cell].is_thread_safe() for cell, _, _ in runs)
        with contextlib.nullcontext() if is_safe else self._one_run:
            return [outcome_of(self._cells, run, starter) for run in runs]

    def execute_isolated(self, runs: Sequence[Run]) -> list[Outcome | str]:
        with self._one_child:  # Each child may take all of the worker's memory.
            return execute_isolated(
                self._payload, runs, self._folder.parent, self._memory_limit, self.stop
            )


def execute_batch(plugin_name: str, runs: Sequence[Run], isolated: bool) -> list[Outcome | str]:
    plugin = get_worker().plugins[plugin_name]
    assert isinstance(plugin, PayloadPlugin)
    return plugin.execute_isolated(runs) if isolated else plugin.execute(runs)
