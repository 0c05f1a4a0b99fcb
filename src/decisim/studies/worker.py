"""What a Dask worker does for a study."""

import dataclasses
import shutil
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from distributed import Worker, WorkerPlugin, get_worker

from decisim.batch.execute import Record
from decisim.batch.job import Job
from decisim.batch.threads import attempt
from decisim.storage.tables import Columns
from decisim.studies.payload import Payload

Outcome = tuple[dict[str, Any], dict[str, list[Columns]]]


class PayloadPlugin(WorkerPlugin):
    """The scheduler hands this to every worker, also to one that joins later."""

    def __init__(self, name: str, payload: Payload) -> None:
        self.name, self._payload = name, payload

    def setup(self, worker: Worker) -> None:
        self.stop = np.zeros(1, dtype=np.int64)
        self._folder = Path(worker.local_directory, self.name)
        self._lock = threading.Lock()
        self._cells: list[Job] = []

    def teardown(self, worker: Worker) -> None:
        self.stop[0] = 1
        shutil.rmtree(self._folder, ignore_errors=True)

    def cell(self, number: int) -> Job:
        """Unpacked by the first task, so that a failure reaches the user."""
        with self._lock:
            self._cells = self._cells or self._payload.unpack(self._folder)
        return self._cells[number]


def execute_batch(plugin_name: str, runs: Sequence[tuple[int, int, int]]) -> list[Outcome]:
    """Each run is given as its cell, its number and its seed."""
    plugin = get_worker().plugins[plugin_name]
    assert isinstance(plugin, PayloadPlugin)
    jobs = (dataclasses.replace(plugin.cell(cell), run=run, seed=seed) for cell, run, seed in runs)
    records = [attempt(Record(job), stop=plugin.stop) for job in jobs]
    return [(record.row, record.tables) for record in records]
