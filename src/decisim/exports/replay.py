"""Run 0 of a world in a space, stepped through so that it can be watched."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from decisim.batch.job import Job
from decisim.catalog.composition import Composition
from decisim.core.model import Model
from decisim.errors import InputError
from decisim.simulation.simulation import Simulation
from decisim.simulation.streams import run_seed
from decisim.views.area import area_of

Shifts = Mapping[int, Mapping[str, Any]]


def checked_job(
    model: Model, composition: Composition, steps: int, seed: int, shifts: Shifts | None
) -> Job:
    job = Job(model, composition, steps, 0, run_seed(seed, 0), shifts or {})
    if not area_of(composition.applied_to(model).prepare(job.seed)):
        raise InputError(
            f"{model.name} has no map. This needs a world with a grid, a plane or a network, or "
            "with a layer and the state fields `row` and `column`."
        )
    job.check()
    return job


def replay(job: Job, stops: Iterable[int], count_visits: bool = False) -> Iterator[Simulation]:
    """The run at each of the steps in `stops`, and then at its end if that comes first."""
    simulation = Simulation(job.model, job.composition, seed=job.seed, count_visits=count_visits)
    wanted = set(stops)
    for step in sorted({*wanted, *job.shifts}):
        simulation.advance(step - simulation.step)
        if step in wanted or simulation.has_ended:
            yield simulation
        if simulation.has_ended:
            return
        if step in job.shifts:
            simulation.shift(job.shifts[step])
