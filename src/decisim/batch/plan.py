"""`Plan`: a set of runs, and the one way in which `run` and studies carry it out."""

import contextlib
import dataclasses
import functools
import os
import shutil
import tempfile
import warnings
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from decisim.batch.execute import Record
from decisim.batch.job import Job
from decisim.batch.progress import Progress, shown
from decisim.batch.provenance import Identity, settings_of
from decisim.batch.threads import Executor, execute_all, execute_here, worker_count
from decisim.errors import InputError, RunError
from decisim.native.origin import is_ours
from decisim.results.result import Result, load
from decisim.simulation.streams import run_seed
from decisim.storage import tables
from decisim.storage.folder import Manifest
from decisim.storage.store import Part, Store, opened
from decisim.storage.tables import HELD_ROWS, Columns, Finished, Key

MAX_RUNS = 1_000_000
_SEEDS_LISTED = 1000  # in the settings; the table of runs has them all


class AllRunsFailed(RunError):
    """`result` has each run's seed and error."""

    result: Result


class SomeRunsFailed(UserWarning):
    """The result's `failed` has their seeds and errors."""


def check_size(cells: int, runs: int) -> None:
    if isinstance(runs, bool) or not (isinstance(runs, int) and 1 <= runs <= MAX_RUNS):
        raise InputError(f"runs must be a whole number from 1 to {MAX_RUNS:,}, not {runs}.")
    if cells * runs > MAX_RUNS:
        raise InputError(
            f"This asks for {cells * runs:,} runs, over the limit of {MAX_RUNS:,}. Ask for fewer "
            "runs, mechanisms or values."
        )


def key_of(job: Job) -> Key:
    return tuple(job.labels().values())


@dataclass
class _Streamed(Record):
    """Writes its rows to the disk whenever they have become many."""

    store: Store | None = None
    part: Part | None = None
    held_rows: int = 0
    write_error: RunError | None = None

    def add(self, table: str, columns: Columns) -> None:
        super().add(table, columns)
        self.held_rows += tables.length(columns)
        if self.store and self.held_rows >= HELD_ROWS:
            self.part = self.part or Part(self.store.index)
            try:
                for name, pieces in self.tables.items():
                    self.part.write(name, [(key_of(self.job), piece) for piece in pieces])
            except RunError as error:
                self.write_error = error  # A full disk is not this run's failure.
                raise
            self.tables, self.held_rows = {}, 0


@dataclass(frozen=True)
class Plan:
    """`runs` replicates of each cell. Run k has one seed in all cells, which pairs them.

    `design` goes into the settings of the result. With `fail_fast`, the first run that fails
    stops the others.
    """

    cells: Sequence[Job]
    runs: int
    seed: int
    design: Mapping[str, Any] = field(default_factory=dict)
    fail_fast: bool = False

    def __len__(self) -> int:
        return len(self.cells) * self.runs

    @cached_property
    def _seeds(self) -> list[int]:
        return [run_seed(self.seed, run) for run in range(self.runs)]

    @cached_property
    def _schema(self) -> pl.Schema:
        labels = [cell.labels() for cell in self.cells]
        if not any(cell.varied for cell in self.cells):  # for speed
            return pl.Schema({"mechanism": pl.String(), "run": pl.Int64()})
        return pl.DataFrame(labels, infer_schema_length=None).schema

    def _places(self) -> dict[Key, int]:
        stems = (key_of(cell)[:-1] for cell in self.cells)
        keys = ((*stem, run) for stem in stems for run in range(self.runs))
        return {key: place for place, key in enumerate(keys)}

    def _jobs(self) -> Iterator[Job]:
        for cell in self.cells:
            for run, seed in enumerate(self._seeds):
                yield cell.replicate(run, seed)

    def _manifest(self) -> Manifest:
        seeds = {"runs": self.runs, "seed": int(self.seed), "seeds": self._seeds[:_SEEDS_LISTED]}
        settings = settings_of(self.cells) | seeds | {"vary": {}, **self.design}
        return Manifest(self._schema.names()[:-1], settings)

    def on_cores(self, jobs: int | None) -> Executor:
        workers = worker_count(jobs)
        if self.cells[0].debug:
            return execute_here
        if self.cells[0].model.interpreted and not is_ours(type(self.cells[0].model)):
            workers = 1  # Plain Python reads globals as it runs, and another `setup` may fill them.
        if not all(cell.is_thread_safe() for cell in self.cells):
            workers = 1
        # Cores that no planning run would occupy help the others with their ticks.
        planning = sum(
            any(m.mechanism.splits for m in cell.composition.groups) for cell in self.cells
        )
        lanes = -(-workers // max(1, planning * self.runs))
        return functools.partial(
            execute_all, workers=workers, lanes=lanes, has_replicates=self.runs > 2 * workers
        )

    def carry_out(
        self,
        executor: Executor,
        out: str | os.PathLike[str] | None,
        progress: Progress | bool | None,
    ) -> Result:
        """Raise `AllRunsFailed` if all do, and warn if some do."""
        recording = self.cells[0].recording
        with shown(progress) as update:
            if out is not None:
                result = self._in_folder(executor, Path(out).expanduser(), update)
            elif recording.agents or recording.maps:
                result = self._in_scratch_folder(executor, update)
            else:
                result = self._in_memory(executor, update)
        if "error" in result.runs:
            errors = result.failed["error"]
            if len(errors) == len(self):
                failure = AllRunsFailed(errors[0])
                failure.result = result
                raise failure
            message = f"{len(errors):,} of {len(self):,} runs failed. The first: {errors[0]}"
            warnings.warn(message, SomeRunsFailed, stacklevel=3)
        return result

    def _finished(self, record: Record) -> Finished:
        return Finished(key_of(record.job), record.row, record.tables)

    def _follow(
        self,
        executor: Executor,
        records: Iterable[Record],
        done: int,
        keep: Callable[[Record], None],
        update: Progress,
    ) -> None:
        update(done, len(self))
        ended = executor(records, lambda under_way: update(done + under_way, len(self)))
        with contextlib.closing(ended):  # Closing it stops the runs under way.
            for record in ended:
                keep(record)
                done += 1
                if self.fail_fast and "error" in record.row:
                    labels = record.job.labels() | {"seed": record.job.seed}
                    raise RunError(
                        f"Stopped at the first run that failed ({tables.named(labels.items())}):\n"
                        f"{record.row['error']}"
                    )

    def _in_memory(self, executor: Executor, update: Progress) -> Result:
        finished: list[Finished] = []
        records = map(Record, self._jobs())
        self._follow(executor, records, 0, lambda r: finished.append(self._finished(r)), update)
        places, schema, manifest = self._places(), self._schema, self._manifest()
        finished.sort(key=lambda run: places[run.key])
        details: dict[str, Any] = {
            table: tables.Joined(schema, pieces)
            for table in tables.DETAILS
            if (pieces := tables.pieces_of(finished, table))
        }
        if "series" in details and len(self) > 1:  # Many pieces take more memory than the table.
            details["series"] = details["series"].table()
        runs = tables.tidied(tables.runs_table(schema, finished), schema)
        return Result(runs, **details, keys=manifest.keys, settings=manifest.settings)

    def _in_scratch_folder(self, executor: Executor, update: Progress) -> Result:
        """Records of every agent or cell may outgrow memory. They last as long as the result."""
        with contextlib.ExitStack() as on_failure:
            scratch = tempfile.mkdtemp(prefix="decisim-")
            on_failure.callback(shutil.rmtree, scratch, ignore_errors=True)
            result = self._in_folder(executor, Path(scratch), update)
            weakref.finalize(result, on_failure.pop_all().close)
        result.folder = None
        return result

    def _in_folder(self, executor: Executor, folder: Path, update: Progress) -> Result:
        identity = Identity(self.cells, self.seed)
        manifest = dataclasses.replace(self._manifest(), identity=identity.facts)
        places = self._places()
        with opened(folder, manifest, self._schema, places, identity.verify) as store:

            def keep(record: Record) -> None:
                assert isinstance(record, _Streamed)
                if record.write_error:
                    raise record.write_error
                store.add(self._finished(record), record.part)

            def save_and_update(done: float, total: int) -> None:
                store.save_if_due()
                update(done, total)

            is_done = store.index.is_done
            reused = sum(map(is_done, places))
            todo = (_Streamed(job, store=store) for job in self._jobs() if not is_done(key_of(job)))
            self._follow(executor, todo, reused, keep, save_and_update)
            store.finish()
            result = load(folder)
        result.reused = reused
        return result
