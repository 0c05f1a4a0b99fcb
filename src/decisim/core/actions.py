"""Picks one of a model's legal actions."""

import math
from typing import Any

from decisim.core.chance import Chance
from decisim.native import State, outlined

_BLIND_TRIES = 5


def random_action(model: Any, state: State, chance: Chance) -> Any:
    """All are equally likely."""
    # Blind tries are quicker than counting, but would multiply the outcomes to list.
    tries = 1 if chance.listing else _BLIND_TRIES
    while tries > 0:
        action = model.option(chance.integer(0, model.action_count - 1))
        if model.legal(state, action):
            return action
        tries -= 1
    return _counted_action(model, state, chance)


@outlined
def _counted_action(model: Any, state: State, chance: Chance) -> Any:
    count = 0
    for index in range(model.action_count):
        count += bool(model.legal(state, model.option(index)))
    if count == 0:
        raise ValueError("an agent is in a state with no legal action")
    skip, index = chance.integer(0, count - 1), -1
    while skip >= 0:
        index += 1
        skip -= bool(model.legal(state, model.option(index)))
    return model.option(index)


def best_action(model: Any, state: State, chance: Chance | None) -> Any:
    """The legal action with the highest `appeal`. Of several, any; without `chance`, the first."""
    best, highest, ties = -1, -math.inf, 0
    for index in range(model.action_count):
        if model.legal(state, model.option(index)):
            appeal = float(model.appeal(state, model.option(index)))
            if appeal != appeal:
                raise ValueError("`appeal` returned NaN")
            if appeal > highest or best < 0:
                best, highest, ties = index, appeal, 1
            elif appeal == highest and chance is not None:
                ties += 1
                best = index if chance.integer(1, ties) == 1 else best
    if best < 0:
        raise ValueError("an agent is in a state with no legal action")
    return model.option(best)


def nearest_option(model: Any, action: float) -> int:
    """The place in the model's list of actions that is nearest to an action in its range."""
    first, last = model.options[0], model.options[model.action_count - 1]
    share = (action - first) / (last - first) if last > first else 0.0
    return int(share * (model.action_count - 1) + 0.5)
