"""`run`: compare mechanisms on one model."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from decisim.batch.job import Job, Recording
from decisim.batch.plan import Plan, check_size
from decisim.batch.progress import Progress
from decisim.catalog.composition import Composition, CompositionLike, as_composition
from decisim.catalog.names import MechanismLike, ModelLike, as_model, takes_parameters
from decisim.errors import InputError
from decisim.results.result import Result
from decisim.simulation.simulation import Simulation
from decisim.simulation.streams import run_seed

if TYPE_CHECKING:
    import polars as pl


@takes_parameters
def run(
    model: ModelLike,
    mechanisms: CompositionLike | Sequence[CompositionLike],
    /,
    *,
    steps: int = 1000,
    runs: int = 1,
    seed: int = 0,
    jobs: int | None = None,
    shifts: Mapping[int, Mapping[str, Any]] | None = None,
    record_every: int | None = None,
    record_agents: int | None = None,
    record_maps: int | None = None,
    out: str | os.PathLike[str] | None = None,
    debug: bool = False,
    progress: Progress | bool = False,
    **parameters: Any,
) -> Result:
    """Run each mechanism `runs` times.

    Args:
        model: A built-in name, "file.py:Name", a class or an instance.
        mechanisms: One or a list. Each is named likewise, or is a function or a mixed population.
        steps: Ticks of a world, or transitions of a single agent.
        runs: Replicates of each mechanism.
        seed: The seed of run 0, from which the others follow.
        jobs: How many cores to use; all if none. It never changes results.
        shifts: Parameters to change, by the number of steps made before that.
        record_every: Steps between rows of the series.
        record_agents: Steps between records of every agent.
        record_maps: Steps between snapshots of the map.
        out: A folder in which runs are saved as they finish. Those already there are reused.
        debug: Whether to run the model as plain Python.
        progress: Whether to show progress, or a function of the runs done and the runs in all.
        **parameters: Parameters of the model.
    """
    chosen, compositions = as_model(model, parameters), as_compositions(mechanisms)
    check_size(len(compositions), runs)
    recording, seed = Recording(record_every, record_agents, record_maps), run_seed(seed, 0)
    cells = [
        Job(chosen, composition, steps, 0, seed, shifts or {}, recording, debug=debug)
        for composition in compositions
    ]
    is_lone = len(cells) == runs == 1 and out is None and not (shifts or debug)
    for cell in cells:
        cell.prepared.extend([cell.check()] * is_lone)
    plan = Plan(cells, runs, seed)
    return plan.carry_out(plan.on_cores(jobs), out, progress)


def as_compositions(mechanisms: CompositionLike | Sequence[CompositionLike]) -> list[Composition]:
    several: Sequence[Any] = mechanisms if isinstance(mechanisms, list | tuple) else [mechanisms]
    compositions = [as_composition(each) for each in several]
    labels = [composition.label for composition in compositions]
    if not labels:
        raise InputError("Give at least one mechanism. `decisim list` shows them.")
    if twice := next((label for label in labels if labels.count(label) > 1), None):
        raise InputError(f"The mechanism '{twice}' is given twice. Give it once.")
    return compositions


def why(
    model: ModelLike, mechanism: MechanismLike = "uct", /, *, seed: int = 0, **state: float
) -> "pl.DataFrame":
    """Ask a planner for one decision.

    Args:
        model: A built-in name, "file.py:Name", a class or an instance.
        mechanism: The planner.
        seed: Decides all random draws.
        **state: Fields of the agent's state. The others are as at the start.
    """
    simulation = Simulation(model, mechanism, seed=seed, explain=True)
    simulation.set_state(0, **state)
    simulation.advance()
    return simulation.why(0)
