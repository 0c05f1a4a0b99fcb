"""`Colouring`: what the colours of the agents in a picture stand for."""

import colorsys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from decisim.core.presentation import Presentation
from decisim.views.style import CATEGORIES, NO_VALUE, RAMP, Style

KIND, GROUP = "kind", "group"
_NOT_FOR_COLOUR = ("agent", "parent", "row", "column", "x", "y")
_RAMP_SHADES = 24


@dataclass(frozen=True)
class Colouring:
    """A column of the agents' table, as named categories or else on a scale from low to high."""

    column: str
    categories: Mapping[str, str]  # the colour of each
    low: float = np.inf
    high: float = -np.inf
    has_gaps: bool = False  # whether some agent has had no value

    @classmethod
    def of(
        cls, column: str, declared: Presentation, kinds: Sequence[str], groups: Mapping[str, Style]
    ) -> Self:
        if column == GROUP:
            return cls(column, {name: style.fill() for name, style in groups.items()})
        names = kinds if kinds and column == KIND else declared.categories.get(column, ())
        return cls(column, {name: _category_colour(place) for place, name in enumerate(names)})

    def numbers(self, agents: Mapping[str, Any], chosen: NDArray[np.intp]) -> NDArray[np.float64]:
        """The value of each chosen agent, or the place of its category. NaN if it has none."""
        if self.column not in agents:
            return np.full(len(chosen), np.nan)
        values = np.asarray(agents[self.column])[chosen]
        if not self.categories:
            return np.where(np.isfinite(values := values.astype(float)), values, np.nan)
        found, is_text = np.full(len(chosen), np.nan), not _is_numeric(values)
        for place, name in enumerate(self.categories):
            found[values == (name if is_text else place)] = place
        return found

    def covering(self, numbers: Iterable[NDArray[np.float64]]) -> Self:
        """With a scale that spans these numbers too."""
        joined = np.concatenate([np.zeros(0), *numbers])
        low = np.fmin.reduce(joined, initial=self.low)
        high = np.fmax.reduce(joined, initial=self.high)
        has_gaps = self.has_gaps or bool(np.isnan(joined).any())
        return replace(self, low=float(low), high=float(high), has_gaps=has_gaps)

    def scale(self) -> tuple[float, float] | None:
        """The values at the two ends of `RAMP`, if it is used."""
        if self.categories or self.low > self.high:
            return None
        return self.low, self.high if self.high > self.low else self.low + 1

    def entries(self) -> dict[str, str]:
        """The labels and colours of its key."""
        lacking = "other" if self.categories else f"no {self.column.replace('_', ' ')}"
        return {**self.categories, **({lacking: NO_VALUE} if self.has_gaps else {})}

    def palette(self) -> list[str]:
        return [*(self.categories.values() or _ramp()), NO_VALUE]

    def shades(self, numbers: NDArray[np.float64]) -> NDArray[np.int32]:
        """Each number's place in `palette`."""
        if scale := self.scale():
            numbers = np.rint(np.interp(numbers, scale, (0, _RAMP_SHADES - 1)))
        return np.nan_to_num(numbers, nan=len(self.categories) or _RAMP_SHADES).astype(np.int32)


def colour_choices(agents: Mapping[str, Any], declared: Presentation, is_mix: bool) -> list[str]:
    """The columns that can colour agents. The default comes first."""
    numeric = [name for name, values in agents.items() if _is_numeric(values)]
    # A world without kinds may have a field called `kind`.
    parts = [name for name in (KIND, GROUP) if name in agents and name not in numeric]
    fields = [name for name in numeric if name not in _NOT_FOR_COLOUR]
    fields.sort(key=lambda name: name.startswith("last_"))
    first = [declared.colour] if declared.colour in (*parts, *numeric) else []
    return list(dict.fromkeys([*first, *(parts[::-1] if is_mix else parts), *fields]))


def _is_numeric(values: Any) -> bool:
    return np.asarray(values).dtype.kind in "biuf"


def _category_colour(place: int) -> str:
    if place < len(CATEGORIES):
        return CATEGORIES[place]
    channels = colorsys.hsv_to_rgb(place * 0.618 % 1, 0.75, 0.55 + 0.15 * (place % 3))
    return _hex(255 * np.array(channels))


def _ramp() -> list[str]:
    stops = np.array([list(bytes.fromhex(colour[1:])) for colour in RAMP])
    places = np.linspace(0, len(RAMP) - 1, _RAMP_SHADES)
    channels = [np.interp(places, range(len(RAMP)), channel) for channel in stops.T]
    return [_hex(colour) for colour in np.transpose(channels)]


def _hex(channels: NDArray[np.float64]) -> str:
    return "#" + bytes(round(channel) for channel in channels).hex()
