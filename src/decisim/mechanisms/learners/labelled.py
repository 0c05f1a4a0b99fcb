"""`Labelled`: an array whose axes have names and labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from decisim.core.model import Model
from decisim.errors import InputError, unknown
from decisim.mechanisms.learners.counts import Counts

if TYPE_CHECKING:
    import polars as pl

Quantity = Literal["visits", "reward", "successors"]
_MAX_ODDS = 100_000_000


@dataclass(frozen=True)
class Labelled:
    """A snapshot. `xarray.DataArray(x.values, x.coords)` converts it.

    Args:
        name: What the values are.
        values: The array.
        coords: Each axis in order, with its labels.
    """

    name: str
    values: NDArray[np.float64]
    coords: Mapping[str, Sequence[Any]]

    def sel(self, **labels: Any) -> "Labelled | float":
        """Pick by label, as in `q.sel(wage=40, action="accept")`."""
        for axis, label in labels.items():
            if axis not in self.coords:
                raise unknown("axis", axis, self.coords)
            if label not in (known := self.coords[axis]):
                raise InputError(f"No {axis} is {label!r}: they run {known[0]!r} to {known[-1]!r}.")
        picked = self.values[
            tuple(
                known.index(labels[axis]) if axis in labels else slice(None)
                for axis, known in self.coords.items()
            )
        ]
        left = {axis: known for axis, known in self.coords.items() if axis not in labels}
        return Labelled(self.name, picked, left) if left else float(picked)

    def to_frame(self) -> "pl.DataFrame":
        """A tidy table, with a column for each axis."""
        import polars as pl

        places = np.indices(self.values.shape).reshape(self.values.ndim, -1)
        axes = zip(self.coords.items(), places, strict=True)
        columns = {axis: np.array(known)[place] for (axis, known), place in axes}
        return pl.DataFrame(columns | {self.name: self.values.ravel()})

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.values, dtype=dtype, copy=copy)

    def __repr__(self) -> str:
        axes = ", ".join(f"{axis}: {len(known)}" for axis, known in self.coords.items())
        return f"{self.name} ({axes})\n{np.array2string(self.values, threshold=60, precision=4)}"


def observation_axes(model: Model) -> dict[str, Sequence[Any]]:
    """The axes that a learner's rows unfold into: the state's fields, or the observation."""
    if model.defines("observe") or model.observations == 0:
        return {"observation": range(model.observations or 1)}
    fields = model.space.integers.items()
    return {("state_action" if n == "action" else n): range(f.low, f.high + 1) for n, f in fields}


def by_pair(name: str, values: NDArray[np.float64], model: Model) -> Labelled:
    """Label a table that has a row for each observation and a column for each action."""
    coords = observation_axes(model) | {"action": model.labels()}
    return Labelled(name, values.reshape([len(known) for known in coords.values()]), coords)


def from_counts(counts: Counts, owner: int, what: Quantity, model: Model) -> Labelled:
    """One quantity of a memory. Means and odds are NaN for pairs that it has not seen."""
    if what not in get_args(Quantity):
        raise unknown("quantity", what, get_args(Quantity))
    pairs = counts.pairs[owner]
    if what == "visits":
        return by_pair(what, pairs["visits"].copy(), model)
    visits = np.where(pairs["visits"] > 0, pairs["visits"], np.nan)
    if what == "reward":
        return by_pair(what, pairs["rewards"] / visits, model)
    if pairs.size * model.observations > _MAX_ODDS:
        raise InputError(
            f"The odds of {model.observations:,} successors for each of {pairs.size:,} pairs are "
            "too many for one array. `successor_counts` of the memory lists those that were seen."
        )
    seen, action, after, count = counts.successor_counts(owner)
    odds = np.zeros((*pairs.shape, model.observations + 1))
    odds[seen, action, after] = count
    odds /= visits[..., None]
    axes = observation_axes(model)
    following = next(iter(axes.values())) if len(axes) == 1 else range(model.observations)
    coords = axes | {"action": model.labels(), "successor": [*following, "end"]}
    return Labelled("odds", odds.reshape([len(known) for known in coords.values()]), coords)
