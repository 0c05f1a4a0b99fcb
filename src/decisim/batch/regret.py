"""`regret`: what one agent would gain by switching to a planner, while the rest carry on."""

import contextlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import polars as pl

from decisim.batch.job import Job
from decisim.batch.plan import check_size
from decisim.batch.run import as_compositions
from decisim.batch.threads import worker_count
from decisim.catalog.composition import Composition, CompositionLike
from decisim.catalog.names import MechanismLike, ModelLike, as_mechanism, as_model, takes_parameters
from decisim.core import needs
from decisim.core.mechanism import Mechanism, Rule, decides_in_python
from decisim.core.model import Model
from decisim.errors import InputError
from decisim.mechanisms.uct.planner import UCT
from decisim.simulation.deviation import earnings
from decisim.simulation.one_shot import exact_payoffs
from decisim.simulation.simulation import Simulation
from decisim.simulation.streams import Purpose, run_seed

MAX_SAMPLE = 10_000
_USUAL_STEPS = 20
_LISTED = 100  # agents of a group whose exact regret is taken in each run


@takes_parameters
def regret(
    model: ModelLike,
    mechanisms: CompositionLike | Sequence[CompositionLike],
    /,
    *,
    planner: MechanismLike | None = None,
    after: int = 0,
    steps: int | None = None,
    runs: int = 20,
    sample: int = 5,
    seed: int = 0,
    jobs: int | None = None,
    **parameters: Any,
) -> pl.DataFrame:
    """By group, what one agent gains a step by switching to a planner while the rest carry on.

    Args:
        model: A world: a built-in name, "file.py:Name", a class or an instance.
        mechanisms: One or a list, as for `run`.
        planner: What it switches to. By default `uct`, or in one round of a game the best reply.
        after: Steps before the switch, in which learners can learn.
        steps: Steps after it. By default 1 at a discount of 0, and otherwise 20.
        runs: Independent runs, which give the standard error.
        sample: How many agents of each group switch in each run, each in a copy of its own.
        seed: The seed of run 0, from which the others follow.
        jobs: How many cores to use; all if none. It never changes results.
        **parameters: Parameters of the model.
    """
    world, compositions = as_model(model, parameters), as_compositions(mechanisms)
    if needs.EPISODES.met_by(world):
        raise InputError(f"{world.name} has a single agent, whose regret `run` reports.")
    steps = (_USUAL_STEPS if world.discount else 1) if steps is None else steps
    for name, value, low, high in (
        ("after", after, 0, 10**7),
        ("steps", steps, 1, 10**7),
        ("sample", sample, 1, MAX_SAMPLE),
    ):
        if not (isinstance(value, int) and low <= value <= high):
            raise InputError(f"{name} must be a whole number from {low} to {high:,}, not {value}.")
    check_size(len(compositions), runs)
    given = None if planner is None else as_mechanism(planner)
    planners = [
        _planner(given, each, Job(world, each, after + steps, seed=run_seed(seed, 0)).check())
        for each in compositions
    ]
    stop = np.zeros(1, dtype=np.int64)

    def measure(task: tuple[int, int]) -> list[tuple[Any, ...]]:
        composition, own_seed = compositions[task[0]], run_seed(seed, task[1])
        simulation = Simulation(world, composition, seed=own_seed, stop=stop)
        simulation.advance(after)
        found = _of_groups(simulation, planners[task[0]], steps, sample, given is None)
        return [(composition.label, *each) for each in found]

    tasks = [(cell, run) for cell in range(len(compositions)) for run in range(runs)]
    with ThreadPoolExecutor(worker_count(jobs)) as pool, contextlib.ExitStack() as at_end:
        at_end.callback(pool.shutdown, cancel_futures=True)
        at_end.callback(stop.fill, 1)
        rows = [row for found in pool.map(measure, tasks) for row in found]
    if not rows:
        raise InputError(f"Every run has ended or died out within {after:,} steps. Lower `after`.")
    return _summary(rows)


def _planner(given: Mechanism | None, crowd: Composition, model: Model) -> Mechanism:
    """Unless it is given `others`, `uct` knows how they decide, if all follow one rule."""
    resolved = crowd.resolved(model)
    kinds, usual = resolved.models(model), resolved.groups[0].mechanism
    planner = given or UCT()
    is_open = type(planner) is UCT and "others" not in planner.given()
    if is_open and len({group.label for group in resolved.groups}) == 1:
        is_rule = isinstance(usual, Rule) and not usual.spreads()
        knowing = planner.replace({"others": usual}) if is_rule else planner
        planner = planner if any(map(knowing.refusal, kinds)) else knowing
    for kind in kinds:
        suited = planner.suited_to(kind)
        if reason := suited.refusal(kind):
            raise InputError(reason)
        learns = type(suited).welcome not in (Mechanism.welcome, UCT.welcome)
        in_python = decides_in_python(suited)
        if learns or in_python or suited.spreads():
            raise InputError(f"`planner` must be a planner or a rule, and not {planner.label()}.")
    return planner


def _of_groups(
    simulation: Simulation, planner: Mechanism, steps: int, sample: int, may_list: bool
) -> Iterator[tuple[str, float, float, bool]]:
    """Each group's name, its mean reward, its mean gain, and whether those were listed exactly."""
    groups = simulation.crowd.agents["group"][
        : 0 if simulation.has_ended else simulation.population
    ]
    rng = np.random.default_rng([simulation.model._seed, Purpose.SWITCH])
    for index, name in enumerate(simulation.history.group_names):
        members = rng.permutation(np.flatnonzero(groups == index))
        if len(members) == 0:
            continue
        listed = members[: max(sample, _LISTED)]
        totals = exact_payoffs(simulation, listed) if may_list and steps == 1 else None
        is_exact = totals is not None
        if totals is None:
            arms = None, planner
            totals = np.array(
                [
                    [earnings(simulation, int(row), arm, steps) for arm in arms]
                    for row in members[:sample]
                ]
            )
        usual, switched = totals.mean(axis=0) / steps
        yield name, usual, switched - usual, is_exact


def _summary(rows: Sequence[tuple[Any, ...]]) -> pl.DataFrame:
    table = pl.DataFrame(rows, ["mechanism", "group", "reward", "regret", "exact"], orient="row")
    gain = pl.col("regret")
    spread = pl.when(gain.max() == gain.min(), pl.len() > 1).then(0.0).otherwise(gain.std())
    return table.group_by("mechanism", "group", maintain_order=True).agg(
        regret=gain.mean(),
        regret_se=spread / pl.len().sqrt(),
        mean_reward=pl.col("reward").mean(),
        exact=pl.col("exact").all(),
        runs=pl.len().cast(pl.Int64),
    )
