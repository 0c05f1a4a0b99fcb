"""Runs a study on Dask workers. Only the process that asks for it reads or writes the disk."""

# mypy: allow-untyped-calls

import contextlib
import itertools
import logging
import queue
import time
import uuid
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import CancelledError
from typing import Any

from decisim.batch.execute import Record
from decisim.batch.plan import Plan, key_of
from decisim.batch.threads import POLL_SECONDS, Executor, Tick, fail
from decisim.errors import InputError, RunError

try:
    import distributed
except ModuleNotFoundError:
    raise InputError("A scheduler needs Dask. Run: pip install 'decisim[dask]'") from None

from decisim.studies.isolation import Outcome
from decisim.studies.payload import Payload
from decisim.studies.worker import PayloadPlugin, execute_batch

CONNECT_SECONDS = 10
# Quick runs share a task, since each task costs the scheduler about a millisecond.
_BATCH_SECONDS = 0.2
_MAX_BATCH = 50
_TASKS_PER_THREAD = 3
_RECOUNT_SECONDS = 1.0
_LOG = logging.getLogger(__name__)


@contextlib.contextmanager
def on_cluster(scheduler: "str | distributed.Client", plan: Plan) -> Iterator[Executor]:
    plugin = PayloadPlugin(f"decisim-{uuid.uuid4().hex}", Payload.pack(plan.cells))
    with contextlib.ExitStack() as stack:
        if isinstance(scheduler, distributed.Client):
            client = scheduler
        else:
            client = _connect(scheduler)
            stack.callback(_close_quietly, client)
        yield _Cluster(client, plan, plugin).execute_all


def _connect(address: object) -> distributed.Client:
    if not (isinstance(address, str) and address.strip()):  # Dask would start a cluster itself.
        raise InputError("Give the scheduler's address, such as tcp://node1:8786, or a Client.")
    try:
        return distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address}: {error}. Check that it runs, and give "
            "the address that it printed, such as tcp://node1:8786."
        ) from None


def _close_quietly(client: distributed.Client) -> None:
    """A client that is trying to reconnect logs a traceback when it is closed."""
    logger = logging.getLogger("distributed.client")
    was_disabled, logger.disabled = logger.disabled, True
    try:
        client.close()
    finally:
        logger.disabled = was_disabled


class _Cluster:
    def __init__(self, client: distributed.Client, plan: Plan, plugin: PayloadPlugin) -> None:
        self._client, self._plugin, self._fail_fast = client, plugin, plan.fail_fast
        self._numbers = {key_of(cell)[:-1]: number for number, cell in enumerate(plan.cells)}
        self._running: dict[distributed.Future[Any], list[Record]] = {}
        self._ended: queue.SimpleQueue[distributed.Future[Any]] = queue.SimpleQueue()
        self._seconds: dict[int, float] = {}  # of each cell's latest run
        self._threads, self._counted_at = -1, -_RECOUNT_SECONDS

    def execute_all(self, records: Iterable[Record], tick: Tick) -> Generator[Record, None, None]:
        lost = False
        try:
            self._client.register_plugin(self._plugin)
            batches = self._batches(records)
            # Dask blames every task on a worker that dies, so those are made again, in isolation.
            while suspects := (yield from self._each_result(batches, tick, isolated=False)):
                for batch in (yield from self._each_result(iter(suspects), tick, isolated=True)):
                    for record in batch:
                        yield fail(record, "Each worker that took this run died. Is it too big?")
        except (OSError, CancelledError, distributed.client.ClosedClientError) as error:
            lost = True
            raise RunError(
                "Lost the Dask scheduler. The runs saved so far are kept. Start it again, and "
                "repeat the command to go on."
            ) from error
        finally:
            if not lost and self._client.status == "running":
                with contextlib.suppress(OSError, ValueError):
                    self._client.cancel(list(self._running))
                    self._client.unregister_worker_plugin(self._plugin.name)

    def _each_result(
        self, batches: Iterator[list[Record]], tick: Tick, isolated: bool
    ) -> Generator[Record, None, list[list[Record]]]:
        """Yield runs as they end. Return the batches that Dask gave up because workers died."""
        suspects: list[list[Record]] = []
        while True:
            if self._client.status != "running":
                raise ConnectionError("the connection has closed")
            if not (suspects and self._fail_fast):
                free = max(0, self._most_tasks() - len(self._running))
                for batch in itertools.islice(batches, free):
                    self._submit(batch, isolated)
            if not self._running:
                return suspects
            with contextlib.suppress(queue.Empty):
                future = self._ended.get(timeout=POLL_SECONDS)
                batch = self._running.pop(future)
                try:
                    yield from self._filled(batch, future.result())
                except distributed.KilledWorker:
                    suspects.append(batch)
            tick(0.0)

    def _most_tasks(self) -> int:
        """How many tasks to keep under way. Workers may come and go."""
        if time.monotonic() - self._counted_at >= _RECOUNT_SECONDS:
            before = self._threads
            with contextlib.suppress(TimeoutError):  # The scheduler may just be busy.
                counts = self._client.nthreads(callback_timeout=CONNECT_SECONDS)
                self._threads = sum(counts.values())
            self._counted_at = time.monotonic()
            if before and not self._threads:
                _LOG.warning("The scheduler has no workers. Waiting for one to join.")
        return _TASKS_PER_THREAD * max(1, self._threads)

    def _cell_of(self, record: Record) -> int:
        return self._numbers[key_of(record.job)[:-1]]

    def _batches(self, records: Iterable[Record]) -> Iterator[list[Record]]:
        for cell, replicates in itertools.groupby(records, self._cell_of):
            while batch := list(itertools.islice(replicates, self._batch_size(cell))):
                yield batch

    def _batch_size(self, cell: int) -> int:
        seconds = max(self._seconds.get(cell, _BATCH_SECONDS), _BATCH_SECONDS / _MAX_BATCH)
        return max(1, int(_BATCH_SECONDS / seconds))

    def _submit(self, batch: list[Record], isolated: bool) -> None:
        runs = [(self._cell_of(record), record.job.run, record.job.seed) for record in batch]
        future = self._client.submit(execute_batch, self._plugin.name, runs, isolated, pure=False)
        self._running[future] = batch
        future.add_done_callback(self._ended.put)

    def _filled(self, batch: list[Record], outcomes: list[Outcome | str]) -> Iterator[Record]:
        for record, outcome in zip(batch, outcomes, strict=True):
            if isinstance(outcome, str):
                yield fail(record, outcome)
                continue
            record.row, record.tables = outcome
            self._seconds[self._cell_of(record)] = record.row["seconds"]
            yield record
