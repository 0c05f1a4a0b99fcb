"""What a model says of the states in a table: what is legal, what it pays, and what it ends."""

import numpy as np
from numpy.typing import NDArray

from decisim.core.chance import Chance
from decisim.core.model import Model
from decisim.core.quadrature import quadrature
from decisim.core.shared import has_shared_arrays
from decisim.data.choices import Choices
from decisim.errors import InputError
from decisim.exact.tables import Floats, Indices, twin_of
from decisim.native import Compiled, explained, kernel, state_at

MAX_CELLS = 200_000_000  # different states × actions
_NODES = 5


def check_model(model: Model) -> None:
    is_open = model.space.header or model.layers() or has_shared_arrays(model)
    if is_open or model.defines("aggregate") or not model.replayable:
        raise InputError(
            f"Choices in {model.name} turn on more than an agent's own state, and a table of "
            "choices does not hold the rest. Fit its series instead, or write one agent's problem "
            "as a ds.Model with all that the agent sees among its fields."
        )


def distinct(
    model: Model, states: NDArray[np.int64], ages: Indices | None
) -> tuple[Indices, Indices]:
    """The first row of each different state, at each age if those count; and each row's number."""
    space = model.space
    if 0 < space.size <= MAX_CELLS:
        keys = (states - model.ranges["low"]) @ model.ranges["stride"]
    else:
        keys = np.unique(states.view(f"V{states.strides[0]}")[:, 0], return_inverse=True)[1]
    keys = keys if ages is None else keys * (int(ages.max()) + 1) + ages
    _, firsts, numbers = np.unique(keys, return_index=True, return_inverse=True)
    if len(firsts) * model.action_count > MAX_CELLS:
        raise InputError(
            f"{len(firsts):,} different states × {model.action_count:,} actions is over the limit "
            f"of {MAX_CELLS:,}. Round the real fields, or list fewer actions."
        )
    return firsts, numbers


class Inspector(Compiled):
    def __init__(self, model: Model) -> None:
        self.model, self.chance = twin_of(model), Chance()
        self.chance.nodes = quadrature(_NODES)
        self.trial = np.zeros((1, model.state_words), dtype=np.int64)
        self.pack(model.binding)

    @kernel
    def mark_legal(self, states: NDArray[np.int64], legal: NDArray[np.bool_]) -> None:
        for row in range(len(states)):
            for action, option in enumerate(self.model.options):
                legal[row, action] = self.model.allows(state_at(states, row), option)

    @kernel
    def find_means(self, states: NDArray[np.int64], rewards: Floats, endings: Floats) -> None:
        """For each action, its mean reward and its chance of an ending; NaN if it is not legal."""
        model, chance, trial = self.model, self.chance, state_at(self.trial, 0)
        for row in range(len(states)):
            for action, option in enumerate(model.options):
                more = model.allows(state_at(states, row), option)
                rewards[row, action] = endings[row, action] = 0.0 if more else np.nan
                chance.start_listing()
                while more:
                    model.copy(state_at(states, row), trial)
                    outcome = model.transition(trial, option, chance)
                    rewards[row, action] += chance.probability * outcome.real
                    endings[row, action] += chance.probability * (outcome.imag != 0)
                    more = chance.next_outcome()


def legal_actions(model: Model, states: NDArray[np.int64]) -> NDArray[np.bool_]:
    legal = np.ones((len(states), model.action_count), dtype=bool)
    if model.defines("legal"):
        with explained():
            Inspector(model).mark_legal(states, legal)
    return legal


def mean_outcomes(model: Model, states: NDArray[np.int64]) -> tuple[Floats, Floats]:
    rewards, endings = np.zeros((2, len(states), model.action_count))
    with explained():
        Inspector(model).find_means(states, rewards, endings)
    return rewards, endings


def check_legal(model: Model, choices: Choices) -> None:
    firsts, numbers = distinct(model, choices.states, None)
    is_legal = legal_actions(model, choices.states[firsts])[numbers, choices.actions]
    if len(wrong := np.flatnonzero(choices.is_known & ~is_legal)):
        row = wrong[choices.lines[wrong].argmin()]
        state = model.space.state_class.from_buffer_copy(choices.states[row])
        nearest = "the nearest listed action, " * model.real_actions
        raise InputError(
            f"{choices.where(row)}: {nearest}{model.labels()[choices.actions[row]]} is not legal "
            f"in {state}, so no mechanism can explain it. Correct the row, or the model's `legal`."
        )
