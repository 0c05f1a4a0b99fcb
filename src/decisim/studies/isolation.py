"""Makes runs in a child process, to find out which of them kills the process that makes it."""

import contextlib
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from numpy.typing import NDArray

from decisim.batch.execute import Record, Starter
from decisim.batch.job import Job
from decisim.batch.threads import POLL_SECONDS, attempt
from decisim.errors import RunError
from decisim.files import atomic_write
from decisim.storage.tables import Columns
from decisim.studies.payload import Payload

Run = tuple[int, int, int]  # its cell, its number and its seed
Outcome = tuple[dict[str, Any], dict[str, list[Columns]]]


def outcome_of(cells: Sequence[Job], run: Run, starter: Starter | None = None) -> Outcome:
    cell, number, seed = run
    record = attempt(Record(cells[cell].replicate(number, seed)), starter)
    return record.row, record.tables


def execute_isolated(
    payload: Payload,
    runs: Sequence[Run],
    scratch: Path,
    memory_limit: int | None,
    stop: NDArray[np.int64],
) -> list[Outcome | str]:
    """For each run its outcome, or how it ended its process."""
    found: list[Outcome | str] = []
    while len(found) < len(runs) and not stop[0]:
        left = runs[len(found) :]
        with tempfile.TemporaryDirectory(dir=scratch) as name:
            folder = Path(name)
            (folder / "request").write_bytes(pickle.dumps((payload, left)))
            ending = _watch(folder, memory_limit, stop)
            if not (folder / "started").exists():
                raise RunError(f"A worker cannot start a process for a run: it {ending}.")
            replies = sorted(folder.glob("*.outcome"))
            found += [pickle.loads(reply.read_bytes()) for reply in replies]
            if len(replies) < len(left):
                found.append(f"The process that made this run {ending}. Is the run too big?")
    return found


def _watch(folder: Path, memory_limit: int | None, stop: NDArray[np.int64]) -> str:
    """Dask's own limit on memory does not count a worker's children."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen([sys.executable, "-m", __name__, folder], env=environment) as child:
        while not stop[0]:
            with contextlib.suppress(subprocess.TimeoutExpired):
                return f"died with status {child.wait(POLL_SECONDS)}"
            with contextlib.suppress(psutil.NoSuchProcess):
                if memory_limit and psutil.Process(child.pid).memory_info().rss > memory_limit:
                    child.kill()
                    return f"passed the worker's limit of {memory_limit / 1e9:.2g} GB of memory"
        child.kill()
        return "was stopped"


def _serve(folder: Path) -> None:
    payload, runs = pickle.loads((folder / "request").read_bytes())
    cells = payload.unpack(folder / "files")
    (folder / "started").touch()
    for number, run in enumerate(runs):
        with atomic_write(folder / f"{number:09}.outcome") as draft:
            draft.write_bytes(pickle.dumps(outcome_of(cells, run)))


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
