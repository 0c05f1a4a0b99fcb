"""`Study`: mechanisms × parameter values × replicate runs."""

import contextlib
import dataclasses
import numbers
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import polars as pl

from decisim.batch.job import Job, Recording
from decisim.batch.plan import Plan
from decisim.batch.progress import Progress
from decisim.batch.run import as_compositions
from decisim.catalog.composition import CompositionLike
from decisim.catalog.names import ModelLike, as_model
from decisim.catalog.plain import plain
from decisim.core.model import Model
from decisim.errors import InputError, RunError
from decisim.results.result import Result
from decisim.simulation.simulation import Simulation
from decisim.simulation.streams import run_seed
from decisim.studies.cells import Targets, anchored
from decisim.studies.design import Design, TableDesign
from decisim.studies.file import read_study
from decisim.studies.points import PointTable
from decisim.studies.schema import Arguments

if TYPE_CHECKING:
    import pandas as pd
    from distributed import Client

    TableLike: TypeAlias = str | os.PathLike[str] | Mapping[str, Any] | pl.DataFrame | pd.DataFrame


class Study:
    """Every mechanism at every point of `vary`, `runs` times. It is checked in full when made.

    Args:
        world: The model: a name, `file.py:Name`, a class or an instance.
        mechanisms: One mechanism or mixed population, or a list of them to compare.
        steps: The length of each run.
        runs: The replicates of each combination.
        seed: The seed of run 0, from which those of the others follow.
        set: Values for parameters of the model, and for settings such as `"uct.horizon"`.
        vary: For each such key a list of values, or a range such as `{"low": 2, "high": 4}`.
        sample: How the ranges are sampled together: "sobol" or "latin-hypercube"; or, for
            `Result.sensitivity`, "saltelli" or "morris".
        points: How many points are sampled from the ranges. Or your own points, one a row: a
            DataFrame, a dict of columns or a file, with columns named as the keys of `vary`.
        levels: How many values each range has in a Morris design; 4 by default.
        shifts: Parameters to change once that many steps have been made.
        record_every: The steps between rows of the series.
        record_agents: The steps between records of every agent.
        record_maps: The steps between snapshots of the map.
    """

    def __init__(
        self,
        world: ModelLike,
        mechanisms: CompositionLike | Sequence[CompositionLike],
        *,
        steps: int = 1000,
        runs: int = 1,
        seed: int = 0,
        set: Mapping[str, Any] | None = None,
        vary: Mapping[str, Any] | None = None,
        sample: str | None = None,
        points: "int | TableLike | None" = None,
        levels: int | None = None,
        shifts: Mapping[int, Mapping[str, Any]] | None = None,
        record_every: int | None = None,
        record_agents: int | None = None,
        record_maps: int | None = None,
    ) -> None:
        Arguments.read({"set": set, "vary": vary, "shifts": shifts})
        model, compositions = as_model(world), as_compositions(mechanisms)
        targets, seed, fixed = Targets(model, compositions), run_seed(seed, 0), set or {}
        if points is None or isinstance(points, numbers.Number):
            design = Design(vary or {}, sample, plain(points), levels)
        else:
            table = _table_of(points, targets, {"set": fixed, "vary": vary or {}})
            design = TableDesign(vary or {}, sample, table, levels)
        design.check_size(len(compositions), runs)
        targets.check(fixed, design.keys)
        recording = Recording(record_every, record_agents, record_maps)
        shifted = {step: _anchored(model, changes) for step, changes in (shifts or {}).items()}
        example = Job(model, compositions[0], steps, 0, seed, shifted, recording)

        def checked(points: Iterable[Mapping[str, Any]]) -> list[Job]:
            cells = targets.cells(example, fixed, points)
            for cell in cells:
                cell.check()
            return cells

        each_point = list(design.each_point(seed, targets.is_whole))
        try:
            cells = checked(each_point)
        except InputError:
            if isinstance(design, TableDesign):
                design.table.blame(each_point, checked)
            raise
        self._plan = Plan(cells, runs, seed, plain(design.described(seed, targets.is_whole)))

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> Self:
        """Read a TOML file whose keys are this class's arguments.

        Args:
            path: The file. Paths in it start at its folder.
        """
        file = Path(path).expanduser()
        arguments = read_study(file)
        try:
            with contextlib.chdir(file.parent):
                return cls(**arguments)
        except InputError as error:
            raise type(error)(f"{file}: {error}") from error.__cause__

    def __len__(self) -> int:
        """The number of runs."""
        return len(self._plan)

    def __repr__(self) -> str:
        plan = self._plan
        return f"<Study of {plan.cells[0].model.name}: {len(plan.cells):,} × {plan.runs:,} runs>"

    def combinations(self) -> pl.DataFrame:
        """The mechanism and the varied values of each combination that will be run."""
        labels = [cell.labels() for cell in self._plan.cells]
        return pl.DataFrame(labels, infer_schema_length=None).drop("run")

    def run(
        self,
        out: str | os.PathLike[str] | None = None,
        *,
        jobs: int | None = None,
        scheduler: "str | Client | None" = None,
        fail_fast: bool = False,
        progress: Progress | bool = False,
    ) -> Result:
        """Make all the runs.

        Args:
            out: A folder where runs are saved as they finish. Those already there are reused.
            jobs: How many local cores to use; by default all.
            scheduler: A Dask scheduler's address, or a client, to run on its workers instead.
            fail_fast: Stop at the first run that fails, and raise `RunError`.
            progress: Show the time left, or call this function with the runs done and in all.
        """
        plan = dataclasses.replace(self._plan, fail_fast=fail_fast)
        if scheduler is None:
            executor = plan.on_cores(jobs)
            self._compile_each()
            return plan.carry_out(executor, out, progress)
        if jobs is not None:
            raise InputError("A cluster's workers decide its cores. Give `jobs` or a scheduler.")
        from decisim.studies.cluster import on_cluster

        with on_cluster(scheduler, plan) as executor:
            self._compile_each()
            return plan.carry_out(executor, out, progress)

    def _compile_each(self) -> None:
        """Set each mechanism up once, so that one that cannot compile is not found hours later."""
        for cell in {cell.composition.label: cell for cell in self._plan.cells}.values():
            with contextlib.suppress(RunError):  # The run itself will record this.
                Simulation(cell.model, cell.composition, seed=cell.seed)


def _table_of(source: Any, targets: Targets, others: Mapping[str, Mapping[str, Any]]) -> PointTable:
    if isinstance(source, str) and source.isdecimal():
        raise InputError(f"Write points = {source} without quotes, or give a file of points.")
    table = PointTable(source, targets)
    for section, given in others.items():
        for key in filter(given.__contains__, table.keys):
            raise InputError(f"{key} is in both {table.source} and `{section}`. Give it once.")
    return table


def _anchored(model: Model, changes: Mapping[str, Any]) -> dict[str, Any]:
    declared = model.declared()
    is_path = {k for k in changes if k in declared and "Path" in str(declared[k].annotation)}
    checked = anchored(model.replace({key: changes[key] for key in is_path})).settings()
    return {key: checked[key] if key in is_path else value for key, value in changes.items()}
