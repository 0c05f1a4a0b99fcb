"""The stochastic growth model of Brock and Mirman (1972)."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import decisim as ds

_DEVIATIONS = 6  # of log output, each way, that the range covers


class Growth(ds.Model):
    """A planner saves a share of output, and that capital makes the next output, with a shock."""

    name = "growth"
    presentation: ClassVar[ds.Presentation] = ds.Presentation(
        mechanisms=("random", "uct", "q-learning", "aco", "rational")
    )

    capital_share: float = ds.setting(0.4, "Output's elasticity to capital (α)", gt=0, le=0.99)
    shock_sd: float = ds.setting(0.1, "Standard deviation of the log of the shock", ge=0, le=2)
    discount: float = 0.96
    spread: float | None = ds.setting(
        None, "The range of output is exp(−this) to exp(this); wide enough if none", gt=0, le=600
    )
    output_points: int | None = ds.setting(None, "Points on the solver's grid", ge=3)

    def setup(self) -> None:
        spread = self.spread or self._ample_spread()
        low, high = math.exp(-spread), math.exp(spread)
        self.state = {"output": ds.Real(low, high, self.output_points, scale="log")}
        self.actions = ds.Interval(0.01, 0.99)

    @ds.python_only
    def _ample_spread(self) -> float:
        """Log output is AR(1) under any constant saving rate. This covers it at the best one."""
        alpha = self.capital_share
        mean = alpha / (1 - alpha) * math.log(max(alpha * self.discount, 0.01))
        return 1 + abs(mean) + _DEVIATIONS * self.shock_sd / math.sqrt(1 - alpha**2)

    def fixed_over(self, shifts: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        """Learners keep their values, so one range must serve the whole run."""
        spreads = [self.replace(changes)._ample_spread() for changes in [{}, *shifts]]
        return {"spread": self.spread or max(spreads)}

    def start(self, state: ds.State, chance: ds.Chance) -> None:
        state.output = 1.0

    def step(self, state: ds.State, action: float, chance: ds.Chance) -> ds.Outcome:
        reward = math.log((1 - action) * state.output)
        capital = action * state.output
        state.output = math.exp(
            self.capital_share * math.log(capital) + chance.normal(0.0, self.shock_sd)
        )
        return reward

    def solution_metrics(self, solution: Any) -> dict[str, float]:
        return {"saving_rate": float(solution.policy[len(solution.values) // 2])}  # where y is 1
