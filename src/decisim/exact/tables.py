"""`Tables`: a model's rewards and transition probabilities, derived from its own `step`."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from decisim.core.action_space import intervals_of
from decisim.core.axes import unranged
from decisim.core.fields import Real
from decisim.core.model import Model
from decisim.core.scope import Scope
from decisim.core.shared import contents, has_shared_arrays
from decisim.core.snapshot import snapshot
from decisim.errors import InputError, RunError
from decisim.exact import listing
from decisim.exact.lattice import Lattice
from decisim.exact.listing import InlinedLister, Lister, Numbering, PolicyLister
from decisim.native import copy_numbers, explained, records, word_at
from decisim.native.faults import at_line

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MAX_STATES = 10_000_000
MAX_POINTS, MAX_REAL_FIELDS, MAX_COMPONENTS = 1_000_000, 6, 3  # in a model with real fields
_USUAL_POINTS = 201, 41, 17, 9, 7, 5  # for each of 1, 2, … real fields
MAX_PAIRS = 250_000_000  # states × actions; a legal pair takes 16 bytes
MAX_ENTRIES = 200_000_000  # stored probabilities, 12 bytes each
MAX_OUTCOMES = 5_000_000_000  # replays of `step`; a minute or two
_WORTH_COMPILING = 20_000_000  # states × actions from which a kernel of its own pays
_PRICES_TRIED = 50  # roughly, in a market that is solved or run
_OUTCOMES_AT_A_TIME = 4_000_000  # about 100 ms, after which Ctrl-C is heard

Floats = NDArray[np.float64]
Indices = NDArray[np.integer[Any]]


class NotSolvable(InputError):
    """The exact solver cannot handle this model."""


class IsContinuous(NotSolvable):
    """It has real fields or continuous draws, so its optimum can only be approximated."""


def refusal(name: str, reason: str) -> NotSolvable:
    return NotSolvable(f"{name} cannot be solved: {reason}")


@dataclass(frozen=True, eq=False)
class Tables:
    """A pair is a state with a legal action. Pairs that lead to the same odds share one row.

    State s has the pairs from `first_pair[s]` up to `first_pair[s + 1]`, and row r the entries
    from `first_entry[r]` up to `first_entry[r + 1]`. The successor numbered `states` is the end.
    """

    name: str
    actions: int
    discount: float
    horizon: int | None
    start: Floats  # (states,)
    first_pair: Indices  # (states + 1,)
    pair_action: Indices  # (pairs,)
    pair_row: Indices  # (pairs,)
    pair_reward: Floats  # (pairs,)
    first_entry: Indices  # (rows + 1,)
    successor: Indices  # (entries,)
    probability: Floats  # (entries,)
    outcomes: int = 0  # how many were listed
    real_draws: int = 0  # the most that one step makes

    @property
    def states(self) -> int:
        return len(self.start)

    @property
    def pairs(self) -> int:
        return len(self.pair_row)

    @property
    def rows(self) -> int:
        return len(self.first_entry) - 1

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in vars(self).values() if isinstance(part, np.ndarray))

    @cached_property
    def pair_state(self) -> Indices:
        return np.repeat(np.arange(self.states), np.diff(self.first_pair))

    @cached_property
    def pair_cell(self) -> Indices:
        """Each pair's place in a flattened (states, actions) array."""
        return self.pair_state * self.actions + self.pair_action

    @cached_property
    def moves(self) -> "csr_array[np.float64]":
        """The probability of each successor: (rows, states + 1)."""
        from scipy.sparse import csr_array

        stored = self.probability, self.successor.astype(np.int32), self.first_entry
        return csr_array(stored, shape=(self.rows, self.states + 1), copy=True)

    @cached_property
    def dense_moves(self) -> Floats:
        """As `moves`, for small models."""
        dense = np.zeros((self.rows, self.states + 1))
        row = np.repeat(np.arange(self.rows), np.diff(self.first_entry))
        dense[row, self.successor] = self.probability
        return dense

    def by_state(self, by_pair: NDArray[Any], illegal: float = 0.0) -> NDArray[Any]:
        """One number a pair, spread out as (states, actions)."""
        spread = np.full(self.states * self.actions, illegal, dtype=by_pair.dtype)
        spread[self.pair_cell] = by_pair
        return spread.reshape(self.states, self.actions)


def has_real_fields(model: Model) -> bool:
    return len(model.space.integers) < len(model.space.fields)


def obstacle(model: Model) -> str | None:
    """Why a prepared model cannot be solved, as far as its declarations tell."""
    space = model.space
    if not model.replayable:
        return "its steps cannot be replayed from a given state."
    if model.space.header:
        return "the other agents are part of the state, and they are too many to list."
    if model.layers():
        return "the levels on its map are part of the state, and they are too many to list."
    if has_shared_arrays(model):
        return "its shared arrays are part of the state. Keep what changes in state fields."
    if name := unranged(space.fields):
        return f"its state field `{name}` is a real number with no range. Write ds.Real(low, high)."
    if len(points := grid_points(model)) > MAX_REAL_FIELDS:
        return f"it has {len(points)} real fields, and the limit is {MAX_REAL_FIELDS}."
    if model.real_actions and points and len(intervals_of(model.actions)) > MAX_COMPONENTS:
        return f"its action has over {MAX_COMPONENTS} components."
    size = math.prod((*space.shape, *points.values()))
    if points and size > MAX_POINTS:
        return (
            f"its grid has {size:,} points, and the limit is {MAX_POINTS:,}. Give its ds.Real "
            "fields fewer `points`."
        )
    if size > MAX_STATES:
        count = f"{size:,} states" if space.size else "too many states to number"
        return f"it has {count}, and the limit is {MAX_STATES:,}. Narrow its ranges."
    if size * model.action_count > MAX_PAIRS:
        return (
            f"{size:,} states × {model.action_count:,} actions is over the limit of "
            f"{MAX_PAIRS:,}. Use fewer of either."
        )
    return None


def grid_points(model: Model) -> dict[str, int]:
    """How many points each real field has on the solver's grid."""
    real = {name: field for name, field in model.space.fields.items() if isinstance(field, Real)}
    usual = _USUAL_POINTS[min(len(real), len(_USUAL_POINTS)) - 1]
    return {name: field.points or usual for name, field in real.items()}


def world_obstacle(model: Model) -> str | None:
    """As `obstacle`, but also where one agent's problem depends on the other agents."""
    if model.defines("aggregate"):
        return "an agent's reward depends on all agents' actions, and it has no `equilibrium`."
    if model.defines("fertile") and not model.layers():
        return "births change an agent's state outside its `step`."
    return obstacle(model)


def twin_of(model: Model) -> Model:
    """A view in which steps leave no trace."""
    twin: Model = model.private_view(Scope())
    return twin


def tabulate(
    model: Model,
    most_outcomes: int = MAX_OUTCOMES,
    grid: Lattice | None = None,
    nodes: int = 0,
    is_one_of_many: bool = False,
) -> Tables:
    """List every outcome of a built model: exactly, or on a `grid` with `nodes` for each draw."""
    if reason := obstacle(model):
        raise refusal(model.name, reason)
    if grid is None and has_real_fields(model):
        raise IsContinuous(f"{model.name} has real fields, so its states cannot be listed.")
    listings = _PRICES_TRIED if is_one_of_many else 1
    large = not grid and listings * model.space.size * model.action_count >= _WORTH_COMPILING
    kind = InlinedLister if large and not model.binding.interpreted else Lister

    def listed(watching: bool) -> Lister:
        twin = twin_of(model)
        lister = kind(twin, grid or Numbering(model), nodes).pack(model.binding)
        places = numbers_in(twin) if watching else {}
        lister.watched = records(len(places), address=int, first=int)
        lister.watched[:] = [(address, word_at(address)[0]) for address in places.values()]
        _list_all(lister, twin, most_outcomes)
        return lister

    lister = listed(watching=False)
    if snapshot(lister.model).assigned:  # That is harmless only if it changes nothing.
        lister = listed(watching=True)
    return _tables(lister, model)


class Relister:
    """The tables of one model, again and again as its numbers are changed in place."""

    def __init__(self, model: Model) -> None:
        tabulate(model)  # It refuses what cannot be listed.
        self.model, twin = model, twin_of(model)
        self._lister = Lister(twin, Numbering(model), 0).pack(model.binding)

    def tables(self) -> Tables:
        """They last until the next call."""
        lister = self._lister
        copy_numbers(self.model, lister.model)
        lister.restart()
        _list_all(lister, lister.model, MAX_OUTCOMES)
        return _tables(lister, self.model)


def tabulate_policy(twin: Model, grid: Lattice, nodes: int, actions: Floats) -> Tables:
    """Tables in which each point has only its own action, which is legal."""
    lister = PolicyLister(twin, grid, nodes, actions).pack(twin.binding)
    _list_all(lister, twin, MAX_OUTCOMES)
    return _tables(lister, twin)


def _tables(lister: Lister, model: Model) -> Tables:
    first_entry = lister.first_entry[: lister.rows + 1].astype(np.int64)
    return Tables(
        model.name,
        lister.choices,
        model.discount,
        model.horizon,
        lister.start,
        lister.first_pair,
        lister.pair_action[: lister.pairs],
        lister.pair_row[: lister.pairs],
        lister.pair_reward[: lister.pairs],
        first_entry,
        lister.successor[: first_entry[-1]],
        lister.probability[: first_entry[-1]],
        lister.outcomes,
        lister.chance.most_real_draws,
    )


def numbers_in(model: Model) -> dict[str, int]:
    """The address of each number in a model and its parts, by its path."""
    parts = [("", model), *((f"{path}.", part) for path, part in contents(model))]
    return {
        path + name: part.address_of(name)
        for path, part in parts
        for name in part._numba_type_.numbers
    }


def _list_all(lister: Lister, model: Model, most_outcomes: int) -> None:
    _attempt(lister, model, "start")
    while lister.state < lister.end:
        lister.reserve()
        _attempt(lister, model, "step")
        done = (lister.state + lister.action / lister.choices) / lister.end
        if lister.outcomes >= _OUTCOMES_AT_A_TIME and lister.outcomes > done * most_outcomes:
            raise refusal(
                model.name,
                f"its steps have about {lister.outcomes / done:.1e} outcomes in all, and the "
                f"limit is {most_outcomes:,}. Use fewer states, actions or draws.",
            )
        if lister.first_entry[lister.rows] > MAX_ENTRIES:
            raise refusal(model.name, f"its tables pass {MAX_ENTRIES:,} probabilities.")


def _attempt(lister: Lister, model: Model, hook: str) -> None:
    """List the start or a stretch of steps, and explain whatever goes wrong."""
    code = getattr(type(model), hook).__code__
    try:
        with explained(lambda _message: code):
            if hook == "start":
                lister.list_start()
            else:
                lister.list_pairs(lister.outcomes + _OUTCOMES_AT_A_TIME)
    except RunError as error:
        if lister.chance.most_real_draws and lister.chance.nodes.size == 0:
            raise IsContinuous(
                f"{model.name} makes continuous draws, which have no list."
            ) from None
        raise refusal(model.name, f"{_place(lister, model, hook)}, {error}") from error
    if lister.fault == listing.NO_ACTION:
        state = model.space.state_class.from_buffer_copy(lister.origin.data)
        raise refusal(model.name, f"{state} has no legal action. Let `legal` allow one there.")
    if lister.fault == listing.CHANGED:
        watched = zip(numbers_in(model), lister.watched, strict=True)
        name = next(path for path, each in watched if word_at(each.address)[0] != each.first)
        raise refusal(model.name, f"a step changes `self.{name}`. Keep it in the state.")
    if lister.fault != listing.FINE:
        problem = f"there are over {listing.MAX_OUTCOMES_OF_A_STEP:,} outcomes"
        if lister.fault == listing.OUT_OF_RANGE:
            problem = str(model.space.fault(lister.trial[0]))
        quoted = at_line(code.co_filename, code.co_firstlineno, f"{problem}.")
        raise refusal(model.name, f"{_place(lister, model, hook)}, {quoted}")


def _place(lister: Lister, model: Model, hook: str) -> str:
    if hook == "start":
        return "at the start"
    return situation(model, lister.origin, lister.option(lister.action))


def situation(model: Model, words: NDArray[np.int64], action: float) -> str:
    state = model.space.state_class.from_buffer_copy(words.data)
    taken = model.as_action(action) if model.real_actions else model.labels()[int(action)]
    return f"in {state} with action {taken}"
