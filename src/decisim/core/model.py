"""`Model`: how kernels call a model's hooks, and how it is built."""

import contextlib
import threading
from collections.abc import Mapping, Sequence
from functools import cached_property, singledispatchmethod
from typing import Any, ClassVar, Self

import numpy as np

from decisim.core import action_space, batches
from decisim.core.action_space import Components
from decisim.core.agents import turns
from decisim.core.agents.queue import Queue
from decisim.core.chance import Chance
from decisim.core.clock import Clock
from decisim.core.crowd import Crowd
from decisim.core.declaration import check_declaration
from decisim.core.fields import Real, StateSpace
from decisim.core.hooks import Hooks
from decisim.core.layer import Layer
from decisim.core.outcome import Fate, StepResult, checked
from decisim.core.sealing import Sealer
from decisim.core.settings import Settings, setting
from decisim.core.shared import SharedState, contents
from decisim.errors import InputError
from decisim.native import (
    Binding,
    State,
    as_reals,
    one_number,
    optional,
    python_only,
    raw_fields,
    real_at,
    unchecked,
    virtual,
)
from decisim.native.faults import explained
from decisim.native.markers import marks
from decisim.native.origin import is_ours

_BUILDING = threading.RLock()
_SETUP_STREAM = 0


def building(*objects: object) -> contextlib.AbstractContextManager[Any]:
    """A user's `setup` may fill a global or a class's array, so runs take turns to copy those."""
    return contextlib.nullcontext() if all(is_ours(type(each)) for each in objects) else _BUILDING


class Model(Settings, Hooks, interface=True):
    """One agent's decision problem. Subclass it, and write `setup`, `start` and `step`.

    Annotated class attributes are its parameters. `setup` is ordinary Python; the other methods
    are compiled, and see the parameters and what `setup` stored on `self`.
    """

    discount: float = setting(0.95, "Weight of the next step's reward against this one", ge=0, le=1)
    horizon: int | None = setting(None, "Steps that count; none for no end", ge=1, le=1_000_000)
    episode_length: int = setting(
        50, "Steps after which training starts over, without a horizon", ge=1, le=10**9
    )

    # False if `step` cannot be replayed from a given state, as with an outside simulator.
    replayable: ClassVar[bool] = True
    # True to run this model as plain Python always.
    interpreted: ClassVar[bool] = False
    _changing_hooks: ClassVar[tuple[str, ...]] = (
        "begin",
        "transition",
        "settle",
        "live",
        "deliver",
        "_sim_perceive",
        "_sim_follow_rule",
        "_sim_carry_out",
        "_sim_live",
        "_sim_step_all",
        "_sim_pay_all",
        "_sim_events",
    )

    # What mechanisms and kernels call. These check what the model returns.

    def option(self, index: int) -> Any:
        """The action with this place in the list of `action_count` actions.

        Args:
            index: From 0 to `action_count` − 1.
        """
        return self._option_like(self.example_action, index)

    @singledispatchmethod
    def _option_like(self, example: Any, index: int) -> Any:
        return index

    @_option_like.register(float)
    def _real_option(self, example: float, index: int) -> Any:
        return self.options[index]

    @_option_like.register(Components)
    def _tuple_option(self, example: Components, index: int) -> Any:
        return example.decode(self.options[index])

    def as_action(self, action: float) -> Any:
        """Kernels carry actions as real numbers; this restores the type that `step` expects."""
        return self._action_like(self.example_action, action)

    @singledispatchmethod
    def _action_like(self, example: Any, action: float) -> Any:
        return type(example)(action)

    @_action_like.register(Components)
    def _tuple_action(self, example: Components, action: float) -> Any:
        return example.decode(action)

    def as_number(self, action: Any) -> float:
        """The reverse of `as_action`, which `decide` needs for an action with several components.

        Args:
            action: As `step` receives it.
        """
        return float(self._number_like(self.example_action, action))

    @singledispatchmethod
    def _number_like(self, example: Any, action: Any) -> Any:
        return one_number(action)

    @_number_like.register(Components)
    def _tuple_number(self, example: Components, action: Any) -> float:
        return example.encode(as_reals(action))

    @virtual
    def begin(self, state: State, chance: Chance) -> None:
        """`start`, on a blank state."""
        for word in range(self.sim_first_own_word, self.state_words):
            raw_fields(state)[word] = self.ranges[word].first
        self.start(state, chance)

    @virtual
    def allows(self, state: State, action: float) -> bool:
        """Whether the action exists and is `legal`."""
        if not self.lowest <= action <= self.highest:
            return False
        typed = self.as_action(action)
        return self.as_number(typed) == action and bool(self.legal(state, typed))

    @singledispatchmethod
    def _sim_allows(self, action: Any, state: State) -> bool:
        """`allows`, which is quicker for a whole number."""
        if self.real_actions:
            return self.allows(state, action)
        return bool(0 <= action < self.action_count and self.legal(state, self.as_action(action)))

    @_sim_allows.register(float)
    def _sim_allows_real(self, action: float, state: State) -> bool:
        return self.allows(state, action)

    @virtual
    def transition(self, state: State, action: float, chance: Chance) -> complex:
        """`step`, with its outcome checked."""
        return checked(self.step(state, self.as_action(action), chance))

    @virtual
    def percept(self, state: State) -> int:
        """`observe`, with its range checked."""
        observation = self.observe(state)
        if not 0 <= observation < self.observations:
            raise ValueError("`observe` gave a number outside 0 to self.observations - 1")
        return int(observation)

    @optional("features")
    def _sim_features(self, state: State, address: int, count: int) -> None:
        features = as_reals(self.features(state))
        if len(features) != count:
            raise ValueError("`features` must return a number for each of self.feature_ranges")
        for place in range(count):
            real_at(address)[place] = features[place]

    @optional("appeal")
    def appraise(self, state: State, action: float) -> float:
        """`appeal`, or 0 if the model has none."""
        return float(self.appeal(state, self.as_action(action)))

    @unchecked
    def is_valid(self, state: State) -> bool:
        """Whether every field is within its range."""
        slack = 0  # Its sign bit is set once any word passes a limit.
        for word in range(self.sim_first_own_word, self.state_words):
            limits = self.ranges[word]
            value = raw_fields(state)[word] & limits.mask
            slack |= (value - limits.low) | (limits.high - value)
        return slack >= 0

    @unchecked
    def index(self, state: State) -> int:
        """The number of a valid state whose fields are all whole numbers."""
        number = 0
        for word in range(self.state_words):
            number += (raw_fields(state)[word] - self.ranges[word].low) * self.ranges[word].stride
        return number

    @unchecked
    def copy(self, source: State, target: State) -> None:
        """Overwrite one state with another.

        Args:
            source: The state to read.
            target: The state to write.
        """
        for word in range(self.state_words):
            raw_fields(target)[word] = raw_fields(source)[word]

    @optional("aggregate")
    def settle(self, crowd: Crowd, chance: Chance) -> None:
        """`aggregate`, on the actions of the living."""
        self.aggregate(crowd.actions[: crowd.count], chance)

    @virtual
    def live(self, state: State, action: float, effort: int, chance: Chance) -> StepResult:
        """A real step, with all that follows from it, in one call."""
        if effort > 0:
            self.pay(state, effort)
        outcome = self.transition(state, action, chance)
        if outcome.imag != 0:
            fate = Fate.FINISHED
        elif not self.is_valid(state):
            fate = Fate.OUT_OF_RANGE
        else:
            fate = Fate.FERTILE if self.fertile(state) else Fate.GOES_ON
        return StepResult(outcome.real, fate.value)

    @optional("bear")
    def deliver(self, parent: State, child: State, chance: Chance) -> None:
        """`bear`, if the model has it."""
        self.bear(parent, child, chance)

    @optional("perceive")
    def _sim_perceive(self, state: State, chance: Chance) -> None:
        self.perceive(state, chance)

    @optional("rule")
    def _sim_follow_rule(self, state: State, queue: Queue) -> StepResult:
        return turns.follow_rule(self, state, queue)

    @optional("everyone")
    def _sim_carry_out(self, state: State, queue: Queue) -> int:
        return turns.carry_out(self, state, queue)

    @optional("everyone")
    def _sim_live(self, state: State, action: float, effort: int, chance: Chance) -> int:
        return turns.live(self, state, action, effort, chance)

    @optional("everyone")
    def _sim_step_all(
        self, group: int, first: int, crowd: Crowd, state: State, chance: Chance
    ) -> StepResult:
        return batches.step_all(self, group, first, crowd, state, chance)

    @optional("_pay_all")
    def _sim_pay_all(self) -> None:
        self._pay_all()  # type: ignore[attr-defined]

    @optional("_all_events")
    def _sim_events(self, chance: Chance) -> None:
        self._all_events(chance)

    @optional("_all_measures")
    def _sim_measure(self, number: int) -> float:
        return self._all_measures(number)  # type: ignore[attr-defined,no-any-return]

    # From settings to a runnable model.

    @classmethod
    def _header(cls) -> dict[str, Any]:
        return {
            "discount": 0.0,
            "action_count": 0,
            "state_words": 0,
            "sim_first_own_word": 0,
            "real_actions": False,
            "observations": 0,
            "options": np.broadcast_to(0.0, 1),  # read-only, as all of a model's arrays are
            "ranges": np.broadcast_to(StateSpace({"example": Real()}).ranges(), 1),
            "sim_clock": Clock().pack(),
        }

    def _constants(self) -> dict[str, int]:
        """Loops over these unroll. A mere count of actions may vary, and would recompile."""
        named = {"action_count": self.action_count} if isinstance(self._labels[0], str) else {}
        layout = "state_words", "sim_first_word", "sim_first_own_word", "real_actions"
        return {name: getattr(self, name) for name in layout} | named

    @cached_property
    @python_only
    def rng(self) -> np.random.Generator:
        """Randomness for `setup`. Run k gets the same under every mechanism."""
        return np.random.default_rng([self._seed, _SETUP_STREAM])

    @python_only
    def prepare(self, seed: int = 0) -> Self:
        """A copy on which `setup` has run, so that its spaces are known. Nothing is compiled.

        Args:
            seed: The seed of the run, for `self.rng`.
        """
        with building(self):
            model = self._set_up(seed)
            model._declare()
        return model

    @python_only
    def _set_up(self, seed: int) -> Self:
        """A copy on which the author's code has run, and none of ours."""
        model = self._thawed(_seed=seed)
        with explained():
            model.setup()
        return model

    @python_only
    def build(self, seed: int = 0, debug: bool = False) -> Self:
        """A runnable copy: prepared and compiled.

        Args:
            seed: The seed of the run, for `self.rng`.
            debug: Whether to run it as plain Python instead.
        """
        with building(self):
            return self.prepare(seed)._compile(debug or self.interpreted)

    @python_only
    def _declare(self) -> None:
        self._seed: int
        check_declaration(self)
        self._declare_with(StateSpace(self.state), Clock())

    @python_only
    def _declare_with(self, space: StateSpace, clock: Clock) -> None:
        self.space, self.ranges, self.state_words = space, space.ranges(), space.words
        self.sim_first_word, self.sim_first_own_word = space.first_word, space.first_own_word
        self._labels = action_space.action_labels(self.actions)
        self.action_count = len(self._labels)
        self.real_actions = bool(action_space.intervals_of(self.actions))
        self.options = action_space.listed_numbers(self.actions, self._labels)
        self.lowest, self.highest = float(self.options[0]), float(self.options[-1])
        self.example_action = action_space.example_action(self.actions)
        vars(self).setdefault("observations", self.space.size)
        vars(self).setdefault("plan_discount", self.discount)
        Sealer(self)
        self.sim_clock = clock
        self._layers: tuple[tuple[str, Layer], ...] = tuple(self.layers().items())
        for _, layer in self._layers:
            layer.clock = self.sim_clock
        if len({(layer.rows, layer.columns) for _, layer in self._layers}) > 1:
            raise InputError(f"{self.name}: all layers must have the same rows and columns.")

    @python_only
    def _compile(self, interpreted: bool) -> Self:
        if interpreted and self.replayable:  # Nothing imagines the steps of an outside simulator.
            Sealer(self, in_python=True)
        return self._pack_model(interpreted)

    @python_only
    def _pack_model(self, interpreted: bool) -> Self:
        state, clock = self.space.state_class, self.sim_clock
        self.pack(Binding(state, interpreted, {}, lambda: int(clock.now)))
        known: Any = {Model: self._numba_type_.read_only}
        self.binding = Binding(state, interpreted, known, lambda: int(clock.now))
        return self

    def __getstate__(self) -> dict[str, Any]:
        state = SharedState.__getstate__(self)
        state.pop("_optimum", None)
        return state | ({"binding": self.binding.interpreted} if "binding" in state else {})

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        if "_sealed" in attributes:  # Copies of its arrays can be written again.
            Sealer(self)
        if "binding" in attributes:
            self._compile(vars(self).pop("binding"))

    @python_only
    def prepare_shift(self, changes: Mapping[str, Any]) -> Self:
        """This prepared or running model with other parameters, and with all its shared state.

        Args:
            changes: The new value of each parameter. The result is prepared, and not compiled.
        """
        model = self.replace(self.fixed_over([]) | dict(changes)).prepare(self._seed)
        if "agents" in changes:
            raise InputError("`agents` counts the founders, so it cannot be shifted.")
        if self._declared_spaces() != model._declared_spaces():
            raise InputError(
                f"A shift of {', '.join(changes)} would change the states or actions, so it needs "
                "a new run."
            )
        fresh = {n: v for n, v in vars(model).items() if isinstance(v, int | float)}
        with explained():
            model.continue_from(self)
        own = vars(model)
        own.update({name: fresh[name] for name in fresh.keys() & changes.keys()})
        carried = {name for name, value in fresh.items() if own[name] is not value}
        own["_assigned"] = sorted(carried.union(model._assigned_numbers()) - changes.keys())
        return model

    @python_only
    def _kind_models(self) -> Sequence["Model"]:
        """The model that each kind of agent follows: this one, unless it is a world with kinds."""
        return (self,)

    @python_only
    def _declared_spaces(self) -> list[Any]:
        return [
            (m.space.fields, m.labels(), m.observations, vars(m).get("feature_ranges"))
            for m in self._kind_models()
        ]

    @python_only
    def defines(self, hook: str) -> bool:
        """Whether this model has a method of its own with this name.

        Args:
            hook: The name.
        """
        found = getattr(type(self), hook, None)
        is_inherited = found is getattr(Model, hook, None) or "offered" in marks(found)
        return callable(found) and not is_inherited and callable(getattr(self, hook))

    @python_only
    def layers(self) -> dict[str, Layer]:
        """Each layer, by the name of its attribute."""
        if "_layers" in vars(self) and not self._private:
            return dict(self._layers)
        return {path: part for path, part in contents(self) if isinstance(part, Layer)}

    @python_only
    def labels(self) -> list[Any]:
        """The name or value of each action."""
        return list(self._labels)

    @python_only
    def new_state(self, **fields: float) -> State:
        """A state that belongs to no agent.

        Args:
            **fields: The value of each field; 0 if it is left out.
        """
        return self.space.state_class(**fields)
