"""`World`: many agents in one model. `Kind`: one species of them."""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from decisim.core import meeting
from decisim.core.agents.header import kind_of
from decisim.core.agents.population import MAX_AGENTS, Population
from decisim.core.agents.space import Space
from decisim.core.chance import Chance
from decisim.core.clock import Clock
from decisim.core.declaration import check_declaration, check_names, check_records
from decisim.core.layer import Layer
from decisim.core.model import Model
from decisim.core.presentation import Presentation
from decisim.core.sealing import Sealer
from decisim.core.settings import setting
from decisim.core.shared import contents
from decisim.core.ticks import Scheduled, Turns, all_events, all_measures, schedules_of
from decisim.errors import InputError
from decisim.native import State, explained, kind_mask, offered, python_only, takes_lists
from decisim.native.compiled import class_constants
from decisim.native.frozen import names_in


class World(Model):
    """Many agents in one model. Each tick they all choose, and then step in a random order.

    `finish` ends an agent's life. A world may also override `aggregate`, `fertile`, `bear` and
    `pay`. Its agents can meet if it has a space, kinds, events or a `Turns`.
    """

    agents: int = setting(10, "Agents at the start", ge=0, le=MAX_AGENTS)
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
    _inlined = ("sim_agents",)
    _sim_schedules: ClassVar[dict[str, Scheduled]] = {}
    _sim_turns: Turns | None = None  # None unless its agents meet
    _sim_kinds: Mapping[str, "Kind"] = {}

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name in ("tracked", "indicators"):
            if isinstance(names := getattr(cls, name), str):  # ("stock") lacks its comma.
                setattr(cls, name, (names,))
        inherited, cls._sim_schedules = cls._sim_schedules, schedules_of(cls)
        if cls._sim_schedules or inherited:
            cls._all_events = all_events(cls, cls._sim_schedules)  # type: ignore[assignment,method-assign]
            cls._all_measures = all_measures(cls, cls._sim_schedules)  # type: ignore[attr-defined]

    # Other agents. A `kind` is a class, and by default any.

    @offered
    @takes_lists
    def everyone(self, kind: Any = None) -> Any:
        """A list of all living agents.

        Args:
            kind: The class of those to list.
        """
        return self.sim_agents.roster.everyone(kind)

    @offered
    def count(self, kind: Any = None) -> int:
        """How many agents are alive.

        Args:
            kind: The class of those to count.
        """
        return self.sim_agents.roster.count(kind)

    @offered
    def agent(self, id: int, kind: Any = None) -> Any:
        """The living agent that has this id, or None.

        Args:
            id: Its `id`.
            kind: Its class, which gives access to its own fields. One of another class is None.
        """
        return self.sim_agents.roster.with_id(id, kind)

    @offered
    def random_other(self, state: State, chance: Chance, kind: Any = None) -> Any:
        """Any other living agent, all equally likely, or None if there is none.

        Args:
            state: The agent to leave out.
            chance: The source of all random draws.
            kind: The class of those to draw from.
        """
        return self.sim_agents.roster.random_other(state, chance, kind)

    @offered
    def is_kind(self, state: State, kind: Any) -> bool:
        """Whether an agent is of a class.

        Args:
            state: The agent.
            kind: The class.
        """
        return bool(kind_mask(self.sim_agents.roster, kind) >> kind_of(state) & 1)

    @offered
    def reward(self, state: State, amount: float) -> None:
        """Add to what an agent earns in this tick.

        Args:
            state: The agent.
            amount: What to add. It may be negative.
        """
        self.sim_agents.reward(state, amount)

    @offered
    def remove(self, state: State, reward: float = 0.0) -> None:
        """End an agent's life at once. Its fields can still be read.

        Args:
            state: The agent.
            reward: Its last reward.
        """
        self.sim_agents.reward(state, reward)
        self.sim_agents.remove(state)

    @offered
    def create(self, parent: State, kind: Any = None) -> Any:
        """A new agent: a copy of `parent`, in its place. It first acts in the next tick.

        Args:
            parent: The agent to copy.
            kind: Another class for the child. It then gets only the fields that all kinds have.
        """
        return self.sim_agents.create(parent, kind)

    @offered
    def introduce(self, count: int = 1, kind: Any = None) -> None:
        """Add agents at the end of this tick. They are placed, and `start`, as founders do.

        Args:
            count: How many.
            kind: Their class, if the world has several kinds.
        """
        self.sim_agents.introduce(count, kind)

    # From settings to a runnable world.

    def _kind_models(self) -> Sequence[Model]:
        return list(self._sim_kinds.values()) or [self]

    @python_only
    def _declares(self, parameter: str) -> bool:
        """Whether a subclass has given one of a world's parameters a default of its own."""
        return self._defaults[parameter] is not World._defaults[parameter]

    def _set_up(self, seed: int) -> Self:
        world = super()._set_up(seed)
        own = vars(world)
        found = class_constants(type(self)) | own
        listed = {n: _kinds_in(v) for n, v in found.items() if isinstance(v, list | tuple | Kind)}
        if kinds := [kind for each in listed.values() for kind in each]:
            world._check_kinds(kinds)
            own.update({name: tuple(k.name for k in each) for name, each in listed.items() if each})
            world._sim_kinds = {kind.name: kind._set_up_in(world) for kind in kinds}
        return world

    @python_only
    def _check_kinds(self, kinds: Sequence[Any]) -> None:
        meeting.check_kinds(self, kinds)

    def _declare(self) -> None:
        found = class_constants(type(self)) | vars(self)
        spaces = {id(part): part for part in found.values() if isinstance(part, Space)}
        turns = self._declared_turns()
        has_events = any(each.role == "event" for each in self._sim_schedules.values())
        if self._sim_kinds or spaces or turns or has_events:
            if not turns and isinstance(text := getattr(self, "turns", None), str):
                raise InputError(f"{self.name}: write `turns = ds.Turns('{text}')`.")
            self._sim_turns = turns or Turns()
            self._declare_meeting([*spaces.values()])
        else:
            super()._declare()
            if self._sim_schedules or self._aggregate_lists_agents():
                self.sim_agents: Population = meeting.population_of(
                    {type(self): self.space}, self.space, (), Turns(), self.agents
                )
        check_records(self)
        if self.agents == 0 and not self._sim_turns:
            raise InputError(f"{self.name}: agents=0 is not allowed: none could ever join.")

    @python_only
    def _aggregate_lists_agents(self) -> bool:
        is_ours = type(self).everyone is World.everyone and "everyone" not in vars(self)
        code = getattr(self.aggregate, "__code__", None)
        return is_ours and code is not None and "everyone" in names_in(code)

    @python_only
    def _declared_turns(self) -> Turns | None:
        found: dict[str, Any] = {}
        for owner in (*reversed(type(self).__mro__), self):
            if owner not in (Model, World):
                found |= vars(owner)
        declared = [value for value in found.values() if type(value) is Turns]
        return declared[-1] if declared else None

    @python_only
    def _declare_meeting(self, spaces: Sequence[Space]) -> None:
        assert self._sim_turns
        self._compiles_lazily, clock = True, Clock()
        if members := self._sim_kinds.values():
            for kind in members:
                kind._check_declaration()
            self.state, self.actions, self.agents = {}, 1, sum(kind.agents for kind in members)
            tracked = (name for each in (self, *members) for name in each.tracked)
            vars(self)["tracked"] = tuple(dict.fromkeys(tracked))
            check_names(self)
        else:
            sizes = [size for space in spaces if (size := space._founders()) is not None]
            self.agents = sizes[0] if sizes and "agents" not in self.given() else self.agents
            check_declaration(self)
        kinds = self._kind_models()
        own, common = meeting.state_spaces(self.name, kinds, spaces)
        by_class = {type(kind): space for kind, space in zip(kinds, own, strict=True)}
        self.sim_agents = meeting.population_of(
            by_class, common, spaces, self._sim_turns, self.agents
        )
        self._declare_with(common if members else own[0], clock)
        for space in spaces:
            space._check_layers(self.layers())
        for kind, states in zip(self._sim_kinds.values(), own, strict=False):
            kind._declare_with(states, clock)

    def _compile(self, interpreted: bool) -> Self:
        if "sim_agents" not in vars(self):
            return super()._compile(interpreted)
        models: list[World] = [self, *self._sim_kinds.values()]
        for model in models if interpreted else ():
            Sealer(model, in_python=True)
        self.sim_agents.pack()
        for model in models:
            model._pack_model(interpreted)
        return self

    def prepare_shift(self, changes: Mapping[str, Any]) -> Self:
        world = super().prepare_shift(changes)
        if world._sim_turns != self._sim_turns:
            raise InputError(f"A shift of {', '.join(changes)} would change the turns.")
        if "sim_agents" in vars(self):  # even if the author's `continue_from` has left it out
            world.sim_agents.continue_from(self.sim_agents)
        for kind, before in zip(world._sim_kinds.values(), self._sim_kinds.values(), strict=True):
            if kind.agents != before.agents:
                raise InputError(f"The number of {kind.name} founders cannot be shifted.")
            with explained():
                kind.continue_from(before)
        return world

    @python_only
    def metrics(self, series: Mapping[str, NDArray[np.float64]]) -> dict[str, float]:
        """A run's summary numbers, from its series at steps 0 to N. Also called for each group.

        Args:
            series: Each series by name. A mean over agents is NaN at steps with nobody alive.
        """
        population = series["population"]
        found = {
            "final_population": population[-1],
            "carrying_capacity": quick_mean(last_fifth(population)),
        }
        found["mean_reward"] = known_mean(last_fifth(series["reward"]))
        for field in self.tracked:
            found[f"mean_{field}"] = series[f"mean_{field}"][-1]
        for name in self.indicators:
            found[f"mean_{name}"] = quick_mean(last_fifth(series[name]))
        return found


class Kind(World):
    """One species, with its own state, actions and `step`. List each in the world's `setup`.

    It is written like a world that has one kind. Whatever its world has on `self`, it has too.
    """

    agents: int = setting(10, "Agents of this kind at the start", ge=0, le=MAX_AGENTS)

    _lender: ClassVar[str] = "world"
    _inlined = ("world",)
    _compiles_lazily = True

    def __init_subclass__(cls, **options: Any) -> None:
        is_named = "name" in vars(cls)
        super().__init_subclass__(**options)
        if not is_named:
            cls.name = re.sub("(?<=[a-z0-9])(?=[A-Z])", "_", cls.__name__).lower()
        if not re.fullmatch(r"[\w-]+", cls.name):
            raise InputError(f"A kind's name may have only letters, digits, _ and -: '{cls.name}'.")
        for name in (
            *cls._sim_schedules,
            *vars(cls).keys() & {"aggregate", "metrics", "indicators"},
        ):
            raise InputError(f"{cls.__name__} is a kind, and `{name}` belongs on its world.")

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def _all_events(self, chance: Chance) -> None:
        self.world._all_events(chance)

    @property
    @python_only
    def rng(self) -> np.random.Generator:
        """Randomness for `setup`: the world's own."""
        return self.world.rng

    def _set_up(self, seed: int) -> Self:
        raise InputError(f"{type(self).__name__} is a kind. Run the world that lists it.")

    def layers(self) -> dict[str, Layer]:
        return self.world.layers()

    @python_only
    def _set_up_in(self, world: World) -> Self:
        kind = self._thawed(_seed=world._seed, world=world)
        self.world: World
        if not (self._declares("discount") or "discount" in self.given()):
            kind.discount = world.discount
            kind.plan_discount = vars(world).get("plan_discount", world.discount)
        with explained():
            kind.setup()
        return kind

    @python_only
    def _check_declaration(self) -> None:
        check_declaration(self)
        own = [part for _, part in contents(self) if isinstance(part, Layer | Space)]
        if own and not {id(part) for _, part in contents(self.world)}.issuperset(map(id, own)):
            raise InputError(f"{self.name}: make layers and spaces in the world's `setup`.")

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        state.pop("binding", None)  # Its world compiles it.
        return state


def _kinds_in(value: Any) -> list[Kind]:
    if isinstance(value, list | tuple) and value and isinstance(value[0], Kind):
        if not all(isinstance(item, Kind) for item in value):
            raise InputError("A list of kinds must hold objects, as in [Sheep(agents=60), Wolf()].")
        return list(value)
    return [value] if isinstance(value, Kind) else []


def last_fifth(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """The last fifth of a series that was recorded at steps 0 to N.

    Args:
        values: The series.
    """
    return values[-max(1, (len(values) - 1) // 5) :]


def known_mean(values: NDArray[np.float64]) -> float:
    """The mean of the values that are not NaN, or NaN if there is none."""
    if (mean := quick_mean(values)) == mean:
        return mean
    known = values[~np.isnan(values)]
    return quick_mean(known) if len(known) else np.nan


def quick_mean(values: NDArray[np.float64]) -> float:
    """The same number as `values.mean()`, in a quarter of the time for a few values."""
    return float(np.add.reduce(values)) / len(values)
