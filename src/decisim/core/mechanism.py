"""`Mechanism`, how agents decide, and `Rule`, the simplest kind."""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from decisim.core import batches
from decisim.core.chance import Chance
from decisim.core.crowd import Crowd
from decisim.core.model import Model, building
from decisim.core.needs import Need
from decisim.core.settings import Settings, loader_of, setting
from decisim.core.snapshot import Snapshot, is_own, restore, snapshot
from decisim.core.spread import Spread, as_spread
from decisim.core.world import World
from decisim.errors import InputError
from decisim.native import Compiled, State, optional, python_only, virtual
from decisim.native.digest import Digests
from decisim.native.faults import explained
from decisim.native.origin import is_ours

NO_PARENT = -1


@dataclass(frozen=True)
class Task:
    """What a mechanism is set up for: one group of agents in one run.

    Args:
        model: The running model.
        agents: How many founders the group has.
        seed: The seed of the run.
        group: The group's place in the population.
        explain: Whether to keep the reasons for each agent's last decision.
        crowd: The run's agents, of all groups. It fills when the run starts.
    """

    model: Model
    agents: int = 1
    seed: int = 0
    group: int = 0
    explain: bool = False
    crowd: Crowd = dataclasses.field(default_factory=Crowd, repr=False, compare=False)

    def of(self, kind: Model) -> "Task":
        """For a mechanism that stands for agents of any kind in this run.

        Args:
            kind: Their kind, or the world if it has none.
        """
        return Task(kind, 1, self.seed, self.group, False, self.crowd)


class Mechanism(Settings, Compiled, interface=True):
    """How a group of agents decides. Subclass it, and write `decide`.

    Annotated class attributes are its settings. `setup` is ordinary Python, and stores the
    group's memory on `self`; the hooks after it are compiled. `agent` is a small number that
    stays the same for as long as the agent lives, so it can index private memory.
    """

    mutation: float = setting(
        0.0, "Noise on a child's drawn settings, as a share of their range", ge=0, le=1
    )

    needs: ClassVar[tuple[Need, ...]] = ()
    # Agents decide one after another, in a fresh random order, instead of all at once.
    in_turn: ClassVar[bool] = False
    # Decisions are slow and leave no trace, so that several cores can share a tick's agents.
    splits: ClassVar[bool] = False

    # `learn` changes only that agent's own memory, so the agents may learn in any order.
    learns_apart: ClassVar[bool] = False
    # Its `setup` works things out from the contents of the model's arrays.
    _solves: ClassVar[bool] = False

    # Spares the check of each choice. A subclass does not inherit it.
    always_legal: ClassVar[bool] = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.always_legal = vars(cls).get("always_legal", False)
        promiser = next(base for base in cls.__mro__ if "learns_apart" in vars(base))
        if getattr(promiser, "learn", None) is not cls.learn:
            cls.learns_apart = False

    def __init__(self, **values: Any) -> None:
        spreads = {k: spread for k, value in values.items() if (spread := as_spread(value))}
        try:
            Settings.__init__(self, **values | {k: spread.low for k, spread in spreads.items()})
            if spreads:  # `setup` sees the highest values, so that its arrays suit every agent.
                Settings.__init__(self, **values | {k: s.high for k, s in spreads.items()})
        except InputError as error:
            drawn = [f"{k}={s}" for k, s in spreads.items() if f" {k}=" in str(error)]
            prefix = f"{drawn[0]} can leave the setting's range. " if drawn else ""
            raise InputError(f"{prefix}{error}") from None
        vars(self)["_spreads"] = spreads
        if self.mutation > 0 and not spreads:
            raise InputError(
                f"{self.name}: `mutation` changes settings that are drawn from a distribution, "
                "such as width=uniform(10,500), and none is."
            )

    # What a mechanism defines.

    @python_only
    def setup(self, task: Task) -> None:
        """Store any numbers, arrays and parts that the hooks need.

        Args:
            task: The model and the group.
        """
        self.effort: int  # `decide` may set it to the simulations that it spent

    @python_only
    def reserve(self, agents: int, ticks: int, transitions: int) -> None:
        """Grow arrays before compiled code runs on, since it cannot.

        Args:
            agents: How many agents they must hold.
            ticks: The most ticks until the next call.
            transitions: The most steps of all agents together until then.
        """

    @virtual
    def decide(self, model: Model, agent: int, state: State, chance: Chance) -> float:
        """The action to take.

        Args:
            model: The model, to read.
            agent: The agent's number in its group.
            state: Its fields, to read.
            chance: The source of all random draws.
        """
        raise NotImplementedError

    @optional("survey")
    def survey(self, model: Model, crowd: Crowd, chance: Chance) -> None:
        """Look at the whole population once a tick, before anyone decides.

        Args:
            model: The model, to read.
            crowd: All living agents, of every group.
            chance: The source of all random draws.
        """

    @optional("learn")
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
        """Take in the agent's step.

        Args:
            model: The model, to read.
            agent: The agent's number in its group.
            state: Its fields after the step.
            reward: What the step paid.
            finished: Whether the step ended its episode or life.
            cut_short: Whether a time limit was reached, which is not an ending.
            chance: The source of all random draws.
        """

    @optional("reflect")
    def reflect(self, model: Model, chance: Chance) -> None:
        """Act once after all agents have stepped.

        Args:
            model: The model, to read.
            chance: The source of all random draws.
        """

    @optional("welcome")
    def welcome(self, model: Model, agent: int, parent: int, chance: Chance) -> None:
        """Start an agent's private memory.

        Args:
            model: The model, to read.
            agent: The agent's number in its group.
            parent: Its parent's number, or −1 for a founder.
            chance: The source of all random draws.
        """

    @virtual
    def _decide_all(
        self, model: Model, group: int, crowd: Crowd, state: State, chance: Chance
    ) -> int:
        return batches.decide_all(self, model, group, crowd, state, chance)

    @optional("learn")
    def _learn_all(
        self, model: Model, group: int, crowd: Crowd, state: State, chance: Chance
    ) -> None:
        batches.learn_all(self, model, group, crowd, state, chance)

    @optional("_review")
    def _review(
        self, model: Model, agent: int, state: State, stepping: Chance, market: Chance
    ) -> None:
        """The agent has chosen, as have all who choose with it. It may replay the coming luck."""

    @optional("_spread")
    def _spread(self, model: Model, agent: int, state: State, odds: int, chance: Chance) -> None:
        """As `decide`, but it only adds each listed action's probability at the address `odds`."""

    @optional("_impose")
    def _impose(self, model: Model, agent: int, state: State, action: int, payoffs: int) -> None:
        """After `_spread`, take a listed action as chosen. `payoffs` points to each one's."""

    @optional("_release")
    def _release(self, agent: int) -> None:
        """An agent has been removed with no step left to learn from, so `learn` will not say so."""

    @python_only
    def policy(self, model: Model) -> NDArray[np.float64] | None:
        """The probability of each action in each state, if the mechanism has such a table.

        Args:
            model: The model, to read.
        """
        return None

    @python_only
    def greedy_actions(self, model: Model, states: NDArray[np.int64]) -> NDArray[np.float64] | None:
        """A learner's action in each state if it did not explore. Asking must change nothing.

        Args:
            model: The model, to read.
            states: A row of words for each state. `.view(model.space.dtype)` names the fields.
        """
        return None

    @python_only
    def _set_step(self, step: int) -> bool:
        """Put the first agent at a step of its episode. True if `learn` keeps nothing but that."""
        return False

    @python_only
    def _between_ticks(self, simulation: Any, group: int) -> int | None:
        """For one that decides in Python. Returns how many ticks may pass until the next call."""
        return None

    @python_only
    def plan_value(self) -> float | None:
        """The exact value of its plan from the start, if that changes from step to step."""
        return None

    @python_only
    def measure(self, model: Model) -> dict[str, float]:
        """Numbers of its own to record along the run and at its end.

        Args:
            model: The model, to read.
        """
        return {}

    @python_only
    def reasons(self, model: Model, agent: int) -> dict[str, Any] | None:
        """Columns that say why `agent` made its last decision, if `Task.explain` was set.

        Args:
            model: The model, to read.
            agent: The agent's number in its group.
        """
        return None

    @python_only
    def population(self) -> int:
        """How many agents take turns in a single-agent model."""
        return 1

    @python_only
    def founders(self, model: Model) -> int:
        """How many agents a run starts with, unless a mixed population gives a count."""
        return model.agents if isinstance(model, World) else self.population()

    @python_only
    def suited_to(self, model: Model) -> "Mechanism":
        """The mechanism that this name means for `model`."""
        return self

    @python_only
    def continue_from(self, before: Self) -> None:
        """At a shift, take over the memory. What `setup` has derived from the new model stays.

        Args:
            before: The mechanism that this newly built one replaces.
        """
        restore(self, before._snapshot(changed_only=True))

    @python_only
    def _snapshot(self, changed_only: bool = False) -> Snapshot:
        """What only Python sees is left out if it is still as `setup` made it."""
        found, initial = snapshot(self), vars(self)["_initial_digests"]
        for key in (initial.keys() & found.values.keys()) - found.assigned:
            if (changed_only or key in found.in_python) and initial[key] == Digests().of(
                found.values[key]
            ):
                del found.values[key]
        return found

    # From settings to a runnable mechanism.

    @classmethod
    def _header(cls) -> dict[str, Any]:
        return {"effort": 0, "always_legal": False}

    @python_only
    def spreads(self) -> dict[str, Spread]:
        """The settings that are drawn for each agent."""
        return dict(vars(self)["_spreads"])

    @python_only
    def given(self) -> dict[str, Any]:
        return Settings.given(self) | self.spreads()

    @python_only
    def label(self) -> str:
        """The name and given settings, as they would be typed."""
        typed = ",".join(f"{key}={_typed(value)}" for key, value in self.given().items())
        return f"{self.name}:{typed}" if typed else self.name

    @python_only
    def _is_thread_safe(self) -> bool:
        """Whether several runs of it may go on at once in one process."""
        return True

    @python_only
    def refusal(self, model: Model) -> str | None:
        """Why this mechanism cannot run on a prepared model, or None if it can."""
        for need in self.needs:
            if not need.met_by(model):
                return f"{self.name} cannot run on {model.name}: it needs {need.what}."
        return None

    @python_only
    def prepare(self, task: Task) -> Self:
        """A copy on which `setup` has run. Nothing is compiled."""
        mechanism = self._thawed(_spreads=self.spreads(), effort=0)
        if reason := mechanism.refusal(task.model):
            raise InputError(reason)
        if type(self).decide is Mechanism.decide:
            raise InputError(f"{self.name} needs `decide(self, model, agent, state, chance)`.")
        if getattr(type(self), "choose", None) is Rule.choose:
            raise InputError(f"{self.name} needs `choose(self, model, state, chance)`.")
        with explained():
            mechanism.setup(task)
        return mechanism

    @python_only
    def build(self, task: Task) -> Self:
        """A runnable copy, with a memory of its own."""
        with building(self):
            built = self.prepare(task).pack(task.model.binding)
        # Compiled code leaves no mark when it writes to an array, so arrays are compared.
        fresh = (
            ()
            if built._numba_type_.ours and is_ours(type(self))
            else snapshot(built).values.items()
        )
        vars(built)["_initial_digests"] = {k: Digests().of(v) for k, v in fresh if is_own(k)}
        return built


def _typed(value: Any) -> str:
    if isinstance(value, Mechanism):
        return f"({value.label()})" if value.given() else value.name
    if isinstance(value, bool) or value is None:
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, Mapping | list | tuple) or dataclasses.is_dataclass(value):
        return str(value).replace(" ", "")
    return str(getattr(value, "__name__", value))


class Rule(Mechanism):
    """A mechanism with no memory. Subclass it, and write `choose`."""

    _memoryless: ClassVar[bool] = True

    def choose(self, model: Any, state: State, chance: Chance) -> float:
        """The action that the rule takes.

        Args:
            model: The model, with all its parameters, layers and methods, to read.
            state: The agent's fields, to read.
            chance: The source of all random draws.
        """
        raise NotImplementedError

    def decide(self, model: Model, agent: int, state: State, chance: Chance) -> float:
        return model.as_number(self.choose(model, state, chance))


def rule_from(function: Callable[[Any, State, Chance], Any]) -> Rule:
    """The rule that a plain `function(model, state, chance)` describes."""

    class FromFunction(Rule):
        name = function.__name__
        source = staticmethod(function)

        def choose(self, model: Any, state: State, chance: Chance) -> Any:
            return function(model, state, chance)

        def _blank(self) -> tuple[Any, ...]:
            return _blank_rule, (loader_of(function), function)

    FromFunction.__doc__ = function.__doc__
    return FromFunction()


def _blank_rule(_loader: object, function: Any) -> Rule:
    return rule_from(function)


def has_learning(mechanism: Mechanism) -> bool:
    kind = type(mechanism)
    return kind.learn is not Mechanism.learn or kind.reflect is not Mechanism.reflect


def decides_in_python(mechanism: Mechanism) -> bool:
    return type(mechanism)._between_ticks is not Mechanism._between_ticks
