"""`Learner`: a mechanism that knows a model only by what it observes and is paid."""

from functools import singledispatchmethod
from typing import Any, ClassVar, Literal, Self, cast

import numpy as np
from numpy.typing import NDArray

from decisim.core import needs
from decisim.core.axes import feature_fields
from decisim.core.chance import Chance
from decisim.core.mechanism import NO_PARENT, Task
from decisim.core.model import Model
from decisim.core.needs import Need
from decisim.core.settings import setting
from decisim.errors import InputError, RunError
from decisim.mechanisms.learners.exploration import Decay, EpsilonGreedy, Softmax, TableGreedy
from decisim.mechanisms.learners.features import polynomials
from decisim.mechanisms.learners.grid_limits import grid_memory_problem, grid_problem
from decisim.mechanisms.learners.grid_values import GridValues
from decisim.mechanisms.learners.grids import Grids
from decisim.mechanisms.learners.initial_values import InitialValue, initial_table
from decisim.mechanisms.learners.legal import LegalActions
from decisim.mechanisms.learners.memory_limit import memory_problem
from decisim.mechanisms.learners.observers import GridObserver, TableObserver
from decisim.mechanisms.learners.readable import Readable
from decisim.mechanisms.learners.sightings import END, Sightings
from decisim.mechanisms.learners.values import LeastSquaresValues, ValueTable
from decisim.native import State, outlined, python_only, real_at, records, resized, unchecked
from decisim.native.frozen import names_in
from decisim.native.layout import function_in
from decisim.native.origin import is_ours

_TABLE_BYTES, _LEGAL_BYTES = 8, 8  # for each observation and action


def agent_records(count: int) -> NDArray[Any]:
    return records(
        count,
        number=int,
        table=int,
        memory=int,
        seen=int,
        action=int,
        reward=float,
        waiting=bool,  # for the observation that its last step leads to
        alive=bool,
    )


def _names_itself(cls: type, setting: str) -> bool:
    """Whether a user's methods read a setting of this name, and so apply it in their own way."""
    members = (each for base in cls.__mro__ if not is_ours(base) for each in vars(base).values())
    return any(setting in names_in(each.__code__) for each in map(function_in, members) if each)


class Learner(Readable):
    """Subclass it, and write `update`. It never calls the model's `step`.

    Hooks see an observation as a number `seen`, and an action as its place in the model's list.
    `agent` is a record: its `number`, and which `table` and `memory` are its own.

    With `needs = (ds.needs.FEATURES,)` it also runs on real-valued states. There `seen` stands for
    a state only until the agent's next step, so it may be given to the parts but not kept.
    """

    generic = True
    needs: ClassVar[tuple[Need, ...]] = (needs.OBSERVATIONS,)
    # Settings that may be drawn for each agent: always, and if each has a table of its own.
    personal: ClassVar[tuple[str, ...]] = ("exploration", "temperature", "learning_rate")
    personal_with_table: ClassVar[tuple[str, ...]] = ("patience", "forgetting")
    # What one memory takes for each observation and action.
    memory_bytes: ClassVar[int] = 0
    # With real-valued states: the class of each part, and the only value of some settings.
    _grid_parts: ClassVar[dict[str, type]] = {"values": GridValues}
    _on_grids_only: ClassVar[dict[str, Any]] = {"degree": None, "forgetting": None}
    _state_keys = {
        "agents": "agents",
        "step": "now",
        "legal": "legal",
        "values": "values",
        "explorer": "explorer",
    }

    learning_rate: float = setting(0.1, "Share of an error that is corrected (α)", gt=0, le=1)
    exploration: float = setting(0.1, "Chance of a random legal action (ε)", ge=0, le=1)
    temperature: float | None = setting(None, "Explore by softmax instead, if set", gt=0)
    # `setup` fills it in, so the hooks always see a number.
    patience: float | None = setting(None, "Its own discount; from the model if none", ge=0, le=1)
    initial_value: InitialValue = setting(
        0.0, "What the table starts at: a number, a table, or the name of an array on the model"
    )
    exploration_decay: float = setting(
        0.0, "After t steps, ε or the temperature is exp(−this · t) of its start", ge=0
    )
    ties: Literal["random", "first"] = setting("random", "Which of equally good actions it takes")
    degree: int | None = setting(
        None, "Fit polynomials of this degree by least squares; a table if none", ge=0, le=20
    )
    forgetting: float = setting(0.001, "How fast least squares forgets old targets", ge=0, lt=1)
    shared: Literal["all", "memory", "nothing"] = setting(
        "nothing", "What agents share: table and memory, the memory only, or nothing"
    )
    inherit: bool = setting(True, "Whether a child starts with its parent's private knowledge")

    # What a learner defines.

    def choose(self, agent: Any, seen: int, chance: Chance) -> int:
        """The action to try.

        Args:
            agent: Its record, with its `number`, `table` and `memory`.
            seen: The observation.
            chance: The source of all random draws.
        """
        return int(self.explorer.choose(agent, seen, chance))

    def update(
        self, agent: Any, seen: int, action: int, reward: float, after: int, chance: Chance
    ) -> None:
        """Learn from one real step.

        Args:
            agent: Its record, with its `number`, `table` and `memory`.
            seen: The observation before the step.
            action: The action's place in the model's list.
            reward: What the step paid.
            after: The next observation, or `self.end` if the step finished the episode or life.
            chance: The source of all random draws.
        """
        raise NotImplementedError

    def end_episode(self, agent: Any, chance: Chance) -> None:
        """Follows the last `update` of an episode, also of one that is cut short.

        Args:
            agent: Its record, with its `number`, `table` and `memory`.
            chance: The source of all random draws.
        """

    def admit(self, agent: Any, parent: int) -> None:
        """Give a new agent any more knowledge, once its table and memory are ready.

        Args:
            agent: Its record, with its `number`, `table` and `memory`.
            parent: Its parent's number, or −1 for a founder.
        """

    def assign_memory(self, agent: Any, parent: int) -> None:
        """Say which table and memory a new agent has, and start the memory."""

    def look_at(self, model: Model, state: State, seen: int) -> None:
        """Look at the real state, just before `choose`."""

    @python_only
    def make_values(self, model: Model) -> Any:
        """The part that holds the action values.

        Args:
            model: The model, to read.
        """
        if self.sim_on_grids:
            return GridValues(self.legal, cast(float, self.initial_value))
        if self.degree is None:
            return ValueTable(self.legal, initial_table(self.initial_value, model))
        return LeastSquaresValues(self.legal, polynomials(model, self.degree), self.forgetting)

    @python_only
    def make_explorer(self, model: Model) -> Any:
        """The part that turns values into an action.

        Args:
            model: The model, to read.
        """
        if self.temperature is None:
            greedy = TableGreedy if type(self.values) is ValueTable else EpsilonGreedy
            return greedy(self.values, self.exploration)
        return Softmax(self.values, self.temperature)

    def learn_directly(self, agent: Any, seen: int, action: int, reward: float, after: int) -> None:
        """The Q-learning update."""
        target = reward + self.patience * self.values.best(agent.table, after)
        self.values.move(agent.table, seen, action, target, self.learning_rate)

    # Setting up.

    def check(self) -> None:
        allowed = self.personal + (() if self.shared == "all" else self.personal_with_table)
        for name, spread in vars(self).get("_spreads", {}).items():
            if name not in allowed and spread.low < spread.high:
                private = name in self.personal_with_table
                fix = "Add shared=memory, for private tables." if private else "Give one number."
                raise InputError(f"{self.name}: `{name}` cannot differ between agents. {fix}")
        if self.degree is not None and self.initial_value != 0:
            raise InputError(f"{self.name}: `initial_value` needs a table, so leave out `degree`.")

    def __init__(self, **values: Any) -> None:
        super().__init__(**values)
        self.check()  # Again, now that the drawn settings are known.

    def refusal(self, model: Model) -> str | None:
        if self._uses_grids(model):
            if reason := grid_problem(model, self.given(), self._on_grids_only, self.initial_value):
                return f"{self.name} cannot run on {model.name}: {reason}."
            return super().refusal(model)
        if reason := super().refusal(model) or self._memory_problem(model, self.founders(model)):
            return reason
        try:
            initial_table(self.initial_value, model)
        except InputError as error:
            return f"{self.name} cannot run on {model.name}: {error}."
        return None

    @property
    @python_only
    def _solves(self) -> bool:  # type: ignore[override]
        return isinstance(self.initial_value, str)

    @python_only
    def _uses_grids(self, model: Model) -> bool:
        return needs.FEATURES in self.needs and needs.is_seen_as_reals(model)

    @python_only
    def _steps_in_transit(self) -> int:
        """How many of an agent's steps may wait to be learnt from."""
        return 1

    @python_only
    def _memory_problem(self, model: Model, agents: int) -> str | None:
        tables, memories = self.owners(agents)
        if self._uses_grids(model):
            needed = agents * self.legal.bytes_each() + tables * self.values.bytes_each()
            if "memory" in self._grid_parts:
                needed += memories * vars(self)["memory"].bytes_each()
            return grid_memory_problem(self.name, needed, agents)
        pair_bytes = _LEGAL_BYTES + tables * _TABLE_BYTES + memories * self.memory_bytes
        private = agents if self.shared != "all" and agents > 1 else 0
        return memory_problem(self.name, model, pair_bytes, private)

    @python_only
    def owners(self, agents: int) -> tuple[int, int]:
        """How many tables and how many memories this many agents have."""
        return 1 if self.shared == "all" else agents, agents if self.shared == "nothing" else 1

    def setup(self, task: Task) -> None:
        model = task.model
        if type(self).update is Learner.update:
            raise InputError(
                f"{self.name} needs `update(self, agent, seen, action, reward, after, chance)`."
            )
        super().setup(task)
        self.own_table, self.own_memory = self.shared != "all", self.shared == "nothing"
        self.end, self.now = model.observations or 1, 0
        self.agents = agent_records(0)
        if self.patience is None:
            self.patience = self.usual_patience(model)
        self.sim_on_grids = self._uses_grids(model)
        if self.sim_on_grids:
            self._set_up_grids(task)
        else:
            self.legal = LegalActions(model)
            is_table = not isinstance(self.initial_value, float)
            self.legal.varies |= model.defines("legal") and is_table
            self.make_parts(model)
        observer = GridObserver if self.sim_on_grids else TableObserver
        self.sim_observer = observer(self.legal, self.values)
        self.sim_is_plain = type(self).choose is Learner.choose and is_ours(type(self.explorer))
        if self.exploration_decay and not _names_itself(type(self), "exploration_decay"):
            self._tell_explorer(
                "exploration_decay", decay=Decay(self.exploration_decay, model.sim_clock)
            )
        if self.ties == "first" and not _names_itself(type(self), "ties"):
            self._tell_explorer("ties", takes_first=True)

    @python_only
    def _set_up_grids(self, task: Task) -> None:
        model = task.model
        grids = Grids(feature_fields(model), max(self.owners(task.agents)))
        # A step takes two slots if it is an episode's first.
        self.legal, self.end = Sightings(model, grids, 2 * self._steps_in_transit() + 2), END
        self.make_parts(model)
        if not is_ours(cast(Any, type(self).preferences)):
            self._require_table("preferences")
        for name, kind in self._grid_parts.items():
            if not isinstance(part := getattr(self, name), kind):
                raise InputError(
                    f"{self.name} cannot run on {model.name}: its {type(part).__name__} needs "
                    f"numbered observations. Use a {kind.__name__}, or give the model `observe`."
                )
        if reason := self._memory_problem(model, task.agents):
            raise InputError(reason)

    @python_only
    def _tell_explorer(self, setting: str, **attributes: Any) -> None:
        if not attributes.keys() <= vars(self.explorer).keys():
            raise InputError(f"{self.name}: `{setting}` has no effect on its way of exploring.")
        vars(self.explorer).update(attributes)

    @python_only
    def make_parts(self, model: Model) -> None:
        self.values = self.make_values(model)
        self.explorer = self.make_explorer(model)

    @python_only
    def usual_patience(self, model: Model) -> float:
        """A table cannot see a horizon draw near, so undiscounted it would never hurry."""
        undiscounted = model.discount == 1
        return 1 - 1 / model.horizon if undiscounted and model.horizon else model.discount

    def continue_from(self, before: Self) -> None:
        super().continue_from(before)
        self.legal.varies |= self._model.defines("legal")  # What was legal may no longer be.

    def reserve(self, agents: int, ticks: int, transitions: int) -> None:
        if agents > len(self.agents):
            if reason := self._memory_problem(self._model, int(self.agents["alive"].sum())):
                raise RunError(reason)
            self.agents = resized(self.agents, agents)
        self.values.reserve(self.owners(agents)[0])
        if self.sim_on_grids:
            self.legal.reserve(agents)

    # The hooks of a mechanism.

    def welcome(self, model: Model, agent: int, parent: int, chance: Chance) -> None:
        new = self.agents[agent]
        new.number, new.alive, new.waiting = agent, True, False
        new.table, new.memory = agent * self.own_table, agent * self.own_memory
        self.assign_memory(new, parent)
        if parent == NO_PARENT:
            # A shared table has the number of its first user.
            if new.table == agent and (self.own_table or self.now == 0):
                self.values.wipe(new.table)
        elif self.own_table and self.inherit:
            self.values.copy(parent, agent)
        elif self.own_table:
            self.values.wipe(agent)
        self.admit(new, parent)

    def _release(self, agent: int) -> None:
        self.agents[agent].alive = False

    def decide(self, model: Model, agent: int, state: State, chance: Chance) -> float:
        me = self.agents[np.uint64(agent)]
        seen = self._get_ready(model, me, state, chance)
        me.action = self.choose(me, seen, chance)
        return float(self.sim_observer.take(model, state, me.table, seen, me.action))

    def _get_ready(self, model: Model, agent: Any, state: State, chance: Chance) -> int:
        seen = self._observe(model, agent, state)
        if agent.waiting:
            self._take_in(agent, seen, chance)
        self.look_at(model, state, seen)
        agent.seen = seen
        return seen

    def _spread(self, model: Model, agent: int, state: State, odds: int, chance: Chance) -> None:
        me = self.agents[np.uint64(agent)]
        seen = self._get_ready(model, me, state, chance)
        if not (self.sim_is_plain and self._explorer_spreads(self.explorer, me, seen, odds)):
            self._list_choices(me, seen, odds, model.action_count, chance)

    @singledispatchmethod
    def _explorer_spreads(self, explorer: Any, agent: Any, seen: int, odds: int) -> bool:
        return False

    @_explorer_spreads.register(EpsilonGreedy)
    @_explorer_spreads.register(Softmax)
    def _known_explorer_spreads(self, explorer: Any, agent: Any, seen: int, odds: int) -> bool:
        explorer.spread(agent, seen, real_at(odds))
        return True

    @outlined
    def _list_choices(self, agent: Any, seen: int, odds: int, count: int, chance: Chance) -> None:
        chance.start_listing()
        while chance.listing:
            if not 0 <= (action := self.choose(agent, seen, chance)) < count:
                raise IndexError("a learner's `choose` must return a place in the list of actions")
            real_at(odds)[action] += chance.probability
            chance.listing = chance.next_outcome()

    def _impose(self, model: Model, agent: int, state: State, action: int, payoffs: int) -> None:
        me = self.agents[np.uint64(agent)]
        me.action = action
        self.sim_observer.take(model, state, me.table, me.seen, action)

    @unchecked
    def learn(
        self,
        model: Model,
        agent: int,
        state: State,
        reward: float,
        finished: bool,
        cut_short: bool,
        chance: Chance,
    ) -> None:
        me = self.agents[np.uint64(agent)]
        me.reward, self.now = reward, int(model.sim_clock.now)
        if self.in_world and not finished:  # The world moves on before the agent looks again.
            me.waiting = True
            return
        self._take_in(me, self.end if finished else self._observe(model, me, state), chance)
        if finished or cut_short:
            me.alive = not self.in_world
            self.end_episode(me, chance)

    @unchecked
    def _observe(self, model: Model, agent: Any, state: State) -> int:
        return int(self.sim_observer.observe(model, agent, state))

    def _take_in(self, agent: Any, after: int, chance: Chance) -> None:
        agent.waiting = False
        self.update(agent, agent.seen, agent.action, agent.reward, after, chance)
