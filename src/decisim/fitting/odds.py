"""The probability of each action under a mechanism that does not learn."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisim.core.action_space import nearest_listed
from decisim.core.chance import Chance
from decisim.core.mechanism import Mechanism, Task, has_learning
from decisim.core.model import Model
from decisim.errors import InputError, RunError
from decisim.exact.behaviour import Decisions, list_choice
from decisim.exact.logit import logit_plan
from decisim.exact.tables import Floats, Indices, IsContinuous, Relister, world_obstacle
from decisim.mechanisms.logit import Logit
from decisim.native import Compiled, explained, kernel, state_at

_SEARCH_STREAM = 110


class _Lister(Compiled):
    def __init__(self, model: Model, mechanism: Mechanism) -> None:
        self.model, self.mechanism, self.listing = model, mechanism, Chance()

    @kernel
    def fill(self, states: NDArray[np.int64], rows: Indices, odds: Floats) -> bool:
        """False if some choice is not one of the listed legal actions."""
        for row in rows:
            state = state_at(states, row)
            if not list_choice(self.model, self.mechanism, 0, state, self.listing, odds[row]):
                return False
        return True


class Odds:
    """In given states, each at its age in an episode. It is asked again for each trial's values.

    Args:
        states: Rows of words.
        ages: For each, the steps that its episode has had.
        searches: How many decisions are sampled in a state, where they cannot be listed.
        seed: Those have the same luck at each trial.
    """

    def __init__(self, states: NDArray[np.int64], ages: Indices, searches: int, seed: int) -> None:
        self._states, self._ages, self._searches, self._seed = states, ages, searches, seed
        self._values: Floats | None = None  # those of the last solved `logit`
        self._relister: Relister | None = None
        self.is_sampled = False

    def of(self, model: Model, mechanism: Mechanism) -> Floats:
        """By state and listed action."""
        if type(mechanism) is Logit and (odds := self._solved_logit(model, mechanism)) is not None:
            return odds
        built = mechanism.suited_to(model).build(Task(model, 1, self._seed))
        built.reserve(1, 1, 1)
        by_age = [np.flatnonzero(self._ages == age) for age in np.unique(self._ages)]
        is_asked = type(built).greedy_actions is not Mechanism.greedy_actions
        may_list = not (self.is_sampled or built.splits or is_asked)
        if may_list and (odds := self._listed(model, built, by_age)) is not None:
            return odds
        self.is_sampled, odds = True, np.zeros((len(self._states), model.action_count))
        decisions = Decisions(model, built, Chance(self._seed, _SEARCH_STREAM)).pack(model.binding)
        for rows in by_age:
            for _ in range(self._searches):
                with explained():
                    actions = decisions.of(self._states, rows, int(self._ages[rows[0]]))
                if actions is None:
                    raise cannot_replay(mechanism)
                odds[rows, nearest_listed(model, actions)] += 1 / self._searches
        return odds

    def _listed(self, model: Model, built: Mechanism, by_age: list[Any]) -> Floats | None:
        odds = np.zeros((len(self._states), model.action_count))
        learns = has_learning(built)
        lister = _Lister(model, built).pack(model.binding)
        for rows in by_age:
            if learns and not built._set_step(int(self._ages[rows[0]])):
                raise cannot_replay(built)
            try:
                with explained():
                    if not lister.fill(self._states, rows, odds):
                        return None
            except RunError:  # A continuous draw. Any other fault is raised again by the sample.
                return None
        return odds

    def _solved_logit(self, model: Model, logit: Logit) -> Floats | None:
        """Skips the optimum, which it does not need, and starts from the last trial's values."""
        is_known = self._relister is not None and self._relister.model is model
        if logit.recency or (not is_known and world_obstacle(model)):
            return None
        try:
            self._relister = self._relister if self._relister and is_known else Relister(model)
        except IsContinuous:
            return None
        tables = self._relister.tables()
        if self._values is None or not np.isfinite(self._values).all():
            self._values = np.zeros(tables.states)
        plan = logit_plan(tables, logit.temperature, logit.present_bias, logit.naive, self._values)
        numbers = (self._states - model.ranges["low"]) @ model.ranges["stride"]
        lines = np.array([tables.by_state(line) for line in plan])
        return np.asarray(lines[np.minimum(self._ages, len(plan) - 1), numbers])


def cannot_replay(mechanism: Mechanism) -> InputError:
    return InputError(
        f"{mechanism.name} has a memory, but cannot be told what an agent really chose. Write it "
        "as a ds.Learner, or fit it to series."
    )
