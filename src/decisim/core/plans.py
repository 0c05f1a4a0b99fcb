"""What surrounds a step in a plan, so that it is as the loop would make it."""

from typing import Any

from decisim.core.agents.header import is_removed, row_of, set_last_action, take_income
from decisim.core.chance import Chance
from decisim.core.model import Model
from decisim.core.outcome import finish
from decisim.native import Compiled, State


class Alone(Compiled):
    """Where agents do not meet, nothing does."""

    def begin(self, model: Any, state: State) -> None:
        """A plan starts, with `state` as the planner in its private view of `model`."""

    def leave_tree(self) -> None:
        """The rest of this plan is a rollout."""

    def before(self, model: Any, state: State, action: Any, chance: Chance) -> bool:
        """The planner is about to step. False if it does not live to."""
        return True

    def whole_outcome(self, state: State, outcome: complex) -> complex:
        """What `step` returned, with whatever else has been done to the planner."""
        return outcome

    def after(self, model: Any, state: State, outcome: complex, chance: Chance) -> complex:
        """Move on to the planner's next choice, and return the whole outcome of its last."""
        model.sim_clock.now += 1
        return outcome


class AmongOthers(Alone):
    """The others stand still."""

    def begin(self, model: Any, state: State) -> None:
        model.sim_agents.roster.rows.adopt(state)
        take_income(state)

    def before(self, model: Any, state: State, action: Any, chance: Chance) -> bool:
        set_last_action(state, action, model.real_actions)
        return True

    def whole_outcome(self, state: State, outcome: complex) -> complex:
        reward = outcome.real + take_income(state)
        return finish(reward) if outcome.imag != 0 or is_removed(state) else complex(reward)

    def after(self, model: Any, state: State, outcome: complex, chance: Chance) -> complex:
        outcome = self.whole_outcome(state, outcome)
        model.sim_clock.now += 1
        if outcome.imag == 0:
            model.sim_agents.spaces._start_tick(row_of(state), chance)
            model._all_events(chance)
            if not is_removed(state):
                model.perceive(state, chance)
        return self.whole_outcome(state, outcome)


def plan_steps(model: Model) -> Alone:
    return AmongOthers() if model.space.header else Alone()
