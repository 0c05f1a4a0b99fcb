"""What a mechanism without a table does: listed if it is a rule, and otherwise asked."""

import numpy as np
from numpy.typing import NDArray

from decisim.core.actions import nearest_option
from decisim.core.chance import Chance
from decisim.core.mechanism import Mechanism, has_learning
from decisim.core.model import Model
from decisim.errors import RunError
from decisim.exact.listing import first_state, next_state
from decisim.exact.tables import Floats, Indices
from decisim.native import Compiled, State, explained, kernel, python_only, state_at

_OUTCOMES_OF_A_CHOICE = 100_000


def list_choice(
    model: Model, mechanism: Mechanism, agent: int, state: State, listing: Chance, odds: Floats
) -> bool:
    """Add each action's probability to `odds`. False if a choice is no listed legal action."""
    listing.start_listing()
    more, outcomes = True, 0
    while more:
        action = mechanism.decide(model, agent, state, listing)
        outcomes += 1
        if outcomes > _OUTCOMES_OF_A_CHOICE or not model.allows(state, action):
            return False
        index = nearest_option(model, action)
        if abs(model.options[index] - action) > 1e-12 * abs(action):
            return False
        odds[index] += listing.probability
        more = listing.next_outcome()
    return True


class Decisions(Compiled):
    """What a mechanism does in many states at once, without exploring if it is a learner."""

    def __init__(self, model: Model, mechanism: Mechanism, chance: Chance) -> None:
        self.model, self.mechanism, self.chance = model, mechanism, chance

    @python_only
    def of(self, states: NDArray[np.int64], rows: Indices, step: int = 0) -> Floats | None:
        """The actions in some rows of `states`. None for a learner that cannot tell."""
        kind = type(self.mechanism)
        if kind.greedy_actions is not Mechanism.greedy_actions:
            if self.model.replayable:
                return self.mechanism.greedy_actions(self.model, states[rows])
            # An outside simulator finds a state's mask by its address, so none may be copied.
            found = self.mechanism.greedy_actions(self.model, states)
            return None if found is None else found[rows]
        learns = has_learning(self.mechanism)
        if learns and not self.mechanism._set_step(step):
            return None
        actions = np.zeros(len(rows))
        self._decide(states, rows, actions)
        return actions

    @kernel
    def _decide(self, states: NDArray[np.int64], rows: Indices, actions: Floats) -> None:
        for place in range(len(rows)):
            state = state_at(states, rows[place])
            actions[place] = self.mechanism.decide(self.model, 0, state, self.chance)


class _Probe(Compiled):
    def __init__(self, model: Model, mechanism: Mechanism) -> None:
        self.model, self.mechanism, self.listing = model, mechanism, Chance()
        self.states = np.zeros((1, model.state_words), dtype=np.int64)

    @kernel
    def list_choices(self, policy: Floats) -> bool:
        """Fill in `policy`. False if some choice is not one of the listed legal actions."""
        model, state = self.model, state_at(self.states, 0)
        first_state(model, state)
        for number in range(len(policy)):
            if not list_choice(model, self.mechanism, 0, state, self.listing, policy[number]):
                return False
            next_state(model, state)
        return True


def listed_policy(model: Model, rule: Mechanism) -> Floats | None:
    """The probability of each action in each state, or None if the choices cannot be listed."""
    policy = np.zeros((model.space.size, model.action_count))
    try:
        with explained():
            listed = _Probe(model, rule).pack(model.binding).list_choices(policy)
    except RunError:  # A continuous draw, or a fault in a state that the run may never meet.
        return None
    return policy if listed else None
