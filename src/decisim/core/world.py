"""`World`: many agents in one model."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from decisim.core.model import Model
from decisim.core.presentation import Presentation
from decisim.core.settings import setting
from decisim.native import python_only

MAX_AGENTS = 20_000_000


class World(Model):
    """Many agents in one model. Each tick they all choose, and then step in a random order.

    `finish` ends an agent's life. A world may also override `aggregate`, `fertile`, `bear` and
    `pay`. State fields named `row` and `column` place agents on its layers.
    """

    agents: int = setting(10, "Agents at the start", ge=1, le=MAX_AGENTS)
    horizon: ClassVar[None] = None  # type: ignore[misc]
    episode_length: ClassVar[int] = 0  # type: ignore[misc]

    # State fields whose mean is recorded at every step, as `mean_<field>`.
    tracked: ClassVar[tuple[str, ...]] = ()
    # Numbers on `self` that are recorded at every step, such as a price.
    indicators: ClassVar[tuple[str, ...]] = ()

    _presentation: ClassVar[Presentation] = Presentation(
        headline={"carrying_capacity": "higher", "mean_reward": "higher"},
        series=("population",),
        minor=("reward",),
    )

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name in ("tracked", "indicators"):
            if isinstance(names := getattr(cls, name), str):  # ("stock") lacks its comma.
                setattr(cls, name, (names,))

    @python_only
    def metrics(self, series: Mapping[str, NDArray[np.float64]]) -> dict[str, float]:
        """A run's summary numbers, from its series at steps 0 to N. Also called for each group.

        Args:
            series: Each series by name. A mean over agents is NaN at steps with nobody alive.
        """
        population = series["population"]
        found = {
            "final_population": population[-1],
            "carrying_capacity": last_fifth(population).mean(),
        }
        found["mean_reward"] = known_mean(last_fifth(series["reward"]))
        for field in self.tracked:
            found[f"mean_{field}"] = series[f"mean_{field}"][-1]
        for name in self.indicators:
            found[f"mean_{name}"] = last_fifth(series[name]).mean()
        return found


def last_fifth(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """The last fifth of a series that was recorded at steps 0 to N.

    Args:
        values: The series.
    """
    return values[-max(1, (len(values) - 1) // 5) :]


def known_mean(values: NDArray[np.float64]) -> float:
    """The mean of the values that are not NaN, or NaN if there is none."""
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else np.nan
