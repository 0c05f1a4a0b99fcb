"""Fresh episodes without exploration, which score a mechanism where no optimum is known."""

import math

import numpy as np

from decisim.core.chance import Chance
from decisim.core.model import Model
from decisim.core.outcome import Fate
from decisim.exact.behaviour import Decisions

_AT_ONCE, _FEWEST_STEPS = 20, 4000


def trial_scores(model: Model, decisions: Decisions, chance: Chance) -> dict[str, float]:
    """The mean undiscounted return, in a model whose agents each have an outside simulator."""
    words = np.zeros((_AT_ONCE, model.state_words), dtype=np.int64)
    states = [model.space.state_class.from_buffer(row.data) for row in words]
    returns: list[float] = []
    steps = 0
    while steps < _FEWEST_STEPS:
        totals, playing = np.zeros(_AT_ONCE), np.arange(_AT_ONCE)
        for state in states:
            model.start(state, chance)
        for _ in range(model.horizon or model.episode_length):
            if (actions := decisions.of(words, playing)) is None:
                return {}
            results = np.array(
                [
                    model.live(states[lane], action, 0, chance)
                    for lane, action in zip(playing, actions, strict=True)
                ]
            )
            totals[playing] += results[:, 0]
            steps, playing = steps + len(playing), playing[results[:, 1] == Fate.GOES_ON]
            if len(playing) == 0:
                break
        returns += totals.tolist()
    return {
        "test_return": float(np.mean(returns)),
        "test_return_se": float(np.std(returns, ddof=1) / math.sqrt(len(returns))),
    }
