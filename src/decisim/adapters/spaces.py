"""Gymnasium's spaces for a model's actions and observations."""

from typing import Any

import numpy as np

from decisim.adapters.controls import Limits
from decisim.adapters.extra import gym_extra
from decisim.core.action_space import real_actions_of
from decisim.core.model import Model

with gym_extra():
    from gymnasium import spaces


def action_space(model: Model) -> spaces.Space[Any]:
    if not model.real_actions:
        return spaces.Discrete(model.action_count)
    axes = real_actions_of(model).axes
    return spaces.Box(axes["low"], axes["high"], dtype=np.float64)


def box(limits: Limits) -> spaces.Box:
    low, high = np.array(list(limits.values()), dtype=float).reshape(-1, 2).T
    return spaces.Box(low, high, dtype=np.float64)
