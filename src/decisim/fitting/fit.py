"""`fit`: which way of deciding explains some data, and with what parameters."""

import math
import numbers
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from decisim.analysis.names import listed
from decisim.batch.progress import Progress, shown
from decisim.batch.run import as_compositions
from decisim.batch.run import run as run_model
from decisim.catalog.composition import Composition, CompositionLike
from decisim.catalog.names import MechanismLike, ModelLike, as_mechanism, as_model, takes_parameters
from decisim.catalog.plain import plain
from decisim.core.model import Model
from decisim.data.aggregates import read_aggregates
from decisim.data.choices import read_choices
from decisim.data.table import read_table
from decisim.errors import InputError, counted
from decisim.fitting.free import FreeLike, free_of_each, read_free
from decisim.fitting.likelihood import Likelihood
from decisim.fitting.result import Fit
from decisim.fitting.situations import check_model
from decisim.fitting.stages import Stages
from decisim.fitting.to_choices import ChoiceFit
from decisim.fitting.to_series import Question, SeriesFit
from decisim.native.digest import Digests
from decisim.simulation.streams import run_seed
from decisim.studies.cells import anchored

_LIMITS = {"runs": (5, 100_000), "folds": (0, 100), "recover": (0, 10_000), "steps": (1, 10**12)}


@takes_parameters
def fit(
    model: ModelLike,
    data: Any,
    mechanisms: CompositionLike | Sequence[CompositionLike],
    /,
    *,
    free: FreeLike = (),
    each: bool = False,
    folds: int = 5,
    steps: int = 1000,
    runs: int = 30,
    recover: int = 0,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: Any = None,
    out: str | os.PathLike[str] | None = None,
    progress: Progress | bool = False,
    **parameters: Any,
) -> Fit:
    """Fit each mechanism to the data, and rank them.

    Args:
        model: A built-in name, "file.py:Name", a class or an instance.
        data: A table or its file: of choices if it has `action`, and else of series. Or a dict of
            target metrics, or a function that gives the distance of one run's series.
        mechanisms: One or a list, as for `run`.
        free: What is fitted: names such as "benefit" and "logit.temperature", each with "=LOW:HIGH"
            if it has a range, or a dict of (low, high).
        each: Whether to fit each agent's choices apart.
        folds: Into how many parts the agents are split for `held_out`; 0 to skip it.
        steps: The length of a run, for targets or your own distance.
        runs: Fresh runs at the best point, or a planner's searches in each state.
        recover: How many data sets to simulate from each fit, and fit again.
        seed: Decides all random draws.
        jobs: How many cores to use; all if none. It never changes results.
        scheduler: A Dask scheduler's address, or a client, to run on its workers instead.
        out: A folder in which work is saved as it finishes. What is there already is reused.
        progress: Whether to show progress, or a function of the work done and the work in all.
        **parameters: Parameters of the model. Those that are free start from these.
    """
    for name, value in {"runs": runs, "folds": folds, "recover": recover, "steps": steps}.items():
        low, high = _LIMITS[name]
        if not (isinstance(value, int) and low <= value <= high):
            raise InputError(f"{name} must be a whole number from {low} to {high:,}, not {value}.")
    if scheduler is not None and jobs is not None:
        raise InputError("A cluster's workers decide its cores. Give `jobs` or a scheduler.")
    chosen, compositions = anchored(as_model(model, parameters)), as_compositions(mechanisms)
    ranges, seed = read_free(free), run_seed(seed, 0)
    candidates = list(zip(compositions, free_of_each(ranges, chosen, compositions), strict=True))
    asked = {"world": chosen.name, "set": plain(chosen.given()), "free": plain(ranges)}
    asked |= {"mechanisms": [each.label for each in compositions], "runs": runs, "seed": seed}
    is_table = not (callable(data) or _are_targets(data))
    table = read_table(data) if is_table else None
    with shown(progress) as update:
        stages = Stages(None if out is None else Path(out).expanduser(), jobs, scheduler, update)
        if table is not None and (
            table.find("action") or table.find("action_0") or table.find("agent")
        ):
            check_model(prepared := chosen.prepare(seed))
            choices = read_choices(table, prepared)
            by_choices = ChoiceFit(chosen, candidates, choices, runs, seed)
            stages.claim(
                asked
                | {
                    "data": _digest(stages, {**vars(choices), "lines": 0, "source": 0, "notes": 0}),
                    "each": each,
                }
            )
            return by_choices.run(stages, list(ranges), each, folds, recover)
        if each:
            raise InputError("`each` needs a table of choices, with `agent` and `action`.")
        notes: list[str] = []
        if table is not None:
            series = read_aggregates(table, _series_names(chosen, compositions[0], seed))
            question, notes = Question.of_series(series), list(series.notes)
            length = counted(question.steps, "step")
            what = f"{listed(question.names)} over {length}, from {series.source}"
        elif callable(data):
            question, what = Question(steps, None, [], distance=data), "your own distance"
        else:
            question = Question(
                steps, steps, list(data), observed=np.array(list(data.values()), float)
            )
            what = f"targets for {listed(question.names)}"
        by_series = SeriesFit(chosen, candidates, question, stages, runs, seed)
        stages.claim(asked | {"data": _digest(stages, vars(question))})
        return by_series.run(list(ranges), f"{chosen.name}: {what}", notes, recover)


def _digest(stages: Stages, data: Mapping[str, Any]) -> str:
    return Digests().of(dict(data)) if stages.folder else ""


def _are_targets(data: Any) -> bool:
    if not (isinstance(data, Mapping) and all(isinstance(v, numbers.Real) for v in data.values())):
        return False
    if not (data and all(map(math.isfinite, data.values()))):
        raise InputError("Give each target a finite number, as in {'final_population': 300}.")
    return True


def _series_names(model: Model, composition: Composition, seed: int) -> list[str]:
    series = run_model(model, [composition], steps=1, seed=seed, jobs=1).series
    return [name for name in series.columns if name not in ("mechanism", "run", "step")]


def probabilities(
    model: ModelLike, mechanism: MechanismLike, choices: Any, /, *, runs: int = 30, seed: int = 0
) -> pl.DataFrame:
    """For each row of a table of choices, the probability that a mechanism gives each action.

    Args:
        model: A built-in name, "file.py:Name", a class or an instance.
        mechanism: Likewise. A learner goes through each agent's earlier rows first.
        choices: A table or its file, as for `fit`.
        runs: A planner's searches in each state.
        seed: Decides all random draws.
    """
    chosen, (composition,) = as_model(model), as_compositions(as_mechanism(mechanism))
    check_model(prepared := chosen.prepare(seed))
    table = read_choices(choices, prepared)
    odds = Likelihood(chosen, composition, {}, table, runs, seed).expected(
        {}, np.eye(prepared.action_count)
    )
    odds[~table.is_known] = np.nan
    columns = {"agent": np.repeat(table.agents, np.diff(table.first_row)), "step": table.steps}
    names = [f"{each:g}" if isinstance(each, float) else str(each) for each in prepared.labels()]
    by_action = {f"p_{name}": each for name, each in zip(names, odds.T, strict=True)}
    return pl.DataFrame(columns | by_action).fill_nan(None)
