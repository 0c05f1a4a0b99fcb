"""What surrounds a step in a plan, so that it is as the loop would make it."""

from typing import Any

from decisim.core.agents.header import is_removed, set_last_action, take_income
from decisim.core.chance import Chance
from decisim.core.model import Model
from decisim.core.outcome import finish
from decisim.native import Compiled, State


class Alone(Compiled):
    """Where agents do not meet, nothing does."""

    def begin(self, model: Any, state: State) -> None:
        """A plan starts, with `state` as the planner in its private view of `model`."""

    def choose(self, model: Any, state: State, action: Any) -> None:
        """The planner is about to step."""

    def whole_outcome(self, state: State, outcome: complex) -> complex:
        """What `step` returned, with whatever else has been done to the planner."""
        return outcome

    def next_tick(self, model: Any, state: State, chance: Chance) -> None:
        """The clock has moved on, and the planner is about to choose again."""


class AmongOthers(Alone):
    def begin(self, model: Any, state: State) -> None:
        model.sim_agents.roster.rows.adopt(state)
        take_income(state)

    def choose(self, model: Any, state: State, action: Any) -> None:
        set_last_action(state, action, model.real_actions)

    def whole_outcome(self, state: State, outcome: complex) -> complex:
        reward = outcome.real + take_income(state)
        return finish(reward) if outcome.imag != 0 or is_removed(state) else complex(reward)

    def next_tick(self, model: Any, state: State, chance: Chance) -> None:
        model._all_events(chance)
        if not is_removed(state):
            model.perceive(state, chance)


def plan_steps(model: Model) -> Alone:
    return AmongOthers() if model.space.header else Alone()
