"""How a model declares its state and its actions."""

import dataclasses
import keyword
import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from decisim.errors import InputError, unknown
from decisim.native import State, records, state_class, tag

NOBODY = -1
_EXPONENT_BITS = 0x7FF << 52  # All set in an infinity or a NaN.
_LARGEST_INDEX = 2**62


@dataclass(frozen=True)
class Integer:
    """A state field that holds a whole number from `low` to `high`, both included.

    Args:
        low: The lowest value.
        high: The highest value.
    """

    low: int
    high: int

    def __post_init__(self) -> None:
        if int(self.low) != self.low or int(self.high) != self.high or self.low > self.high:
            raise InputError(f"{self} needs whole numbers with low <= high.")
        if max(-self.low, self.high) >= _LARGEST_INDEX:
            raise InputError(f"{self} must lie within ±2^62.")

    @property
    def size(self) -> int:
        return int(self.high - self.low + 1)


@dataclass(frozen=True)
class Id(Integer):
    """A state field for another agent's `id`, such as a partner's. It starts at −1, for nobody."""

    low: int = dataclasses.field(default=NOBODY, init=False, repr=False)
    high: int = dataclasses.field(default=_LARGEST_INDEX - 1, init=False, repr=False)


@dataclass(frozen=True)
class Real:
    """A state field that holds any finite number.

    Its range is what the solver's grid and a learner's tiles cover. A state may still leave it.

    Args:
        low: The lower end of the range.
        high: The upper end.
        points: How many points the solver's grid has, both ends included; its own choice if none.
        scale: "even", or "log" for points that lie closer together at the lower end.
    """

    low: float | None = None
    high: float | None = None
    points: int | None = None
    scale: Literal["even", "log"] = "even"

    def __post_init__(self) -> None:
        if (self.low, self.high, self.points, self.scale) == (None, None, None, "even"):
            return
        if not _is_range(self.low, self.high):
            raise InputError(f"{self} needs finite numbers with low < high, as in ds.Real(0, 10).")
        if self.scale not in ("even", "log"):
            raise InputError(f"{self} needs the scale 'even' or 'log'.")
        if not _are_points(self.points, 3):
            raise InputError(f"{self} needs a whole number of points, 3 or more.")

    @property
    def has_range(self) -> bool:
        return self.low is not None


@dataclass(frozen=True)
class Interval:
    """Actions that are real numbers. Mechanisms that need a list use `points` even steps.

    Args:
        low: The lowest action.
        high: The highest action.
        points: How many actions that list has, both ends included. If none, 21, or fewer for each
            component of an action that has several.
    """

    low: float
    high: float
    points: int | None = None

    def __post_init__(self) -> None:
        if not (_is_range(self.low, self.high) and _are_points(self.points, 2)):
            raise InputError(f"{self} needs finite numbers with low < high, and 2 or more points.")


def _is_range(low: Any, high: Any) -> bool:
    are_numbers = isinstance(low, numbers.Real) and isinstance(high, numbers.Real)
    return are_numbers and bool(-math.inf < low < high < math.inf)


def _are_points(points: Any, fewest: int) -> bool:
    return points is None or (isinstance(points, numbers.Integral) and int(points) >= fewest)


Actions = int | Sequence[str] | Interval | Sequence[Interval]


@dataclass(frozen=True)
class Header:
    """What a world in which agents meet adds to each state. See `native/tag.py`."""

    places: tuple[str, ...]  # the first fields, which only a space may change
    action: type | None  # of `last_action`; None if that differs between the kinds
    width: int  # in fields, since the states of all kinds are rows of one table

    def before(self) -> list[tuple[str, type]]:
        kinds = int, int, self.action or int, float, float
        names = [n if self.action or n != "last_action" else f"_{n}" for n in tag.HEADER]
        return list(zip(names, kinds, strict=True))

    def locked(self) -> tuple[tuple[str, str], ...]:
        moved = "only the space may change `{}`. Use its `move_to`"
        own = [(name, f"`{name}` cannot be assigned") for name in tag.HEADER]
        return *own, *((name, moved.format(name)) for name in self.places)


def check_fields(
    fields: Mapping[str, Integer | Real], may_be_empty: bool = False, attribute: str = "state"
) -> None:
    if not isinstance(fields, Mapping) or not (fields or may_be_empty):
        raise InputError(
            f"`self.{attribute}` must be a dict such as {{'wage': ds.Integer(0, 60)}}."
        )
    for name, field in fields.items():
        if not name.isidentifier() or keyword.iskeyword(name) or name[0] == "_":
            raise InputError(f"The state field '{name}' needs a plain Python name.")
        if not isinstance(field, Integer | Real):
            raise InputError(
                f"The state field '{name}' must be ds.Integer(…), ds.Real() or ds.Id()."
            )


class StateSpace:
    """The fields of a state, and the numbering of states when all fields are whole numbers."""

    def __init__(self, fields: Mapping[str, Integer | Real], header: Header | None = None) -> None:
        check_fields(fields, may_be_empty=header is not None)
        self.fields, self.header = dict(fields), header
        self.integers = {n: field for n, field in fields.items() if isinstance(field, Integer)}
        kinds: list[tuple[str, type]] = [(n, int if n in self.integers else float) for n in fields]
        self.first_word = self.first_own_word = 0  # past the header, and past the place
        if header:
            padding = [(f"_{word}", int) for word in range(len(fields), header.width)]
            kinds = [*header.before(), *kinds, *padding]
            self.first_word, self.first_own_word = tag.PLACE, tag.PLACE + len(header.places)
        self.state_class: type[State] = state_class(tuple(kinds), header.locked() if header else ())
        self.dtype, self.words = np.dtype(kinds), len(kinds)
        self.shape = tuple(field.size for field in self.integers.values())
        size = math.prod(self.shape)
        # 0 means that the states cannot be numbered.
        self.size = size if len(self.shape) == len(fields) and size < _LARGEST_INDEX else 0

    def __reduce__(self) -> tuple[Any, ...]:
        return StateSpace, (self.fields, self.header)

    def word_of(self, name: str) -> int:
        return self.first_word + list(self.fields).index(name)

    def place_words(self) -> tuple[int, int]:
        """Where a state keeps `row` and `column`; word 0 for one that has no place."""
        row, column = (self.word_of(n) if n in self.fields else 0 for n in ("row", "column"))
        return row, column

    def ranges(self) -> NDArray[Any]:
        """For each word of a valid state, `low <= word & mask <= high`. It starts as `first`."""
        table = records(self.words, mask=int, low=int, high=int, stride=int, first=int)
        stride = self.size
        for word, field in enumerate(self.fields.values(), self.first_word):
            if isinstance(field, Integer):
                stride //= field.size
                table[word] = -1, field.low, field.high, stride, NOBODY * isinstance(field, Id)
            else:
                table[word] = _EXPONENT_BITS, 0, _EXPONENT_BITS - 1, 0, 0
        return table

    def columns(self) -> dict[str, NDArray[np.int64]]:
        """The value of each field in every state, in the order of their numbers."""
        grids = np.indices(self.shape).reshape(len(self.shape), -1)
        return {n: grid + f.low for (n, f), grid in zip(self.integers.items(), grids, strict=True)}

    def with_fields(self, words: NDArray[np.int64], values: Mapping[str, float]) -> NDArray[Any]:
        """A copy of a state with some fields changed."""
        changed = words.copy()
        for name, value in values.items():
            if name not in self.fields:
                raise unknown("state field", name, self.fields)
            if name in self.integers and value != round(value):
                raise InputError(f"The state field '{name}' holds whole numbers, not {value}.")
            changed.view(self.dtype)[name] = value
        if fault := self.fault(changed):
            raise InputError(f"{fault}.")
        return changed

    def fault(self, words: NDArray[np.int64]) -> str | None:
        """What is wrong with a state, if anything."""
        state = words.view(self.dtype)[0]
        for name, field in self.fields.items():
            if isinstance(field, Real) and not math.isfinite(state[name]):
                return f"state.{name} became {state[name]}"
            if isinstance(field, Integer) and not field.low <= state[name] <= field.high:
                return (
                    f"state.{name} became {state[name]}, outside its declared range "
                    f"{field.low} to {field.high}"
                )
        return None
