"""`aco`: Zimmermann's social learner, repaired, with channels and misinformation."""

from typing import Any, ClassVar, Literal, cast

import numpy as np
from numpy.typing import NDArray

from decisim.core import needs
from decisim.core.chance import Chance
from decisim.core.crowd import Crowd
from decisim.core.mechanism import Task
from decisim.core.model import Model
from decisim.core.settings import setting
from decisim.errors import InputError
from decisim.mechanisms.learners import accuracy
from decisim.mechanisms.learners.exploration import Optimistic, with_cautious_guesses
from decisim.mechanisms.learners.learner import agent_records
from decisim.mechanisms.learners.pheromone import PheromoneLearner, PheromoneMemory
from decisim.mechanisms.learners.replay import Replay, ReplaySweeper
from decisim.mechanisms.learners.sightings import is_stretched
from decisim.mechanisms.learners.society import Hearing, Society, action_place, hearing_matrix
from decisim.mechanisms.learners.sweeper import Sweeper
from decisim.mechanisms.others.neighbourhood import NEIGHBOURS, Neighbourhood, neighbourhood
from decisim.native import State, outlined, python_only

MAX_REPORTS = 20_000_000  # in one generation
MOST_LISTENERS = 1000  # of one report among neighbours


class ACO(PheromoneLearner):
    """Ants pool their steps in a memory that evaporates, and plan with it."""

    name = "aco"
    needs = (needs.FEATURES,)
    _on_grids_only = PheromoneLearner._on_grids_only | {"pooling": "arithmetic", "cautious": False}
    _state_keys = {"rounds": "rounds", "society": "society", "sweeps": "sweeper"}
    personal: ClassVar[tuple[str, ...]] = (*PheromoneLearner.personal, "optimism")
    personal_with_table: ClassVar[tuple[str, ...]] = (
        *PheromoneLearner.personal_with_table,
        "trust",
    )

    backup: Literal["sampled", "expected"] = "expected"
    shared: Literal["all", "memory", "nothing"] = "all"
    evaporation: float = 0.03
    # `setup` fills it in, so the hooks always see a number.
    exploration: float | None = setting(  # type: ignore[assignment]
        None, "Chance of a random legal action (ε); 0.1, or 0.01 where agents meet", ge=0, le=1
    )
    ants: int = setting(50, "Agents in a single-agent model", ge=1, le=1_000_000)
    generation: int = setting(1, "Steps of each ant between evaporations", ge=1, le=10_000)
    pooling: Literal["arithmetic", "geometric"] = setting(
        "arithmetic", "How the two give successors; geometric is the paper's equation 8"
    )
    optimism: float = setting(3.0, "Tries with the best result seen that it imagines", ge=0)
    seek_novelty: bool = setting(True, "Whether it plans for novelty while all rewards are 0")
    cautious: bool = setting(True, "Whether the final policy guesses low for untried pairs")
    curiosity: float = setting(0.0, "Bonus for each √step since an action was tried (κ)", ge=0)

    channels: int = setting(1, "Equal groups, each with a memory of its own", ge=1, le=100)
    hearing: Hearing = setting(0.0, "Weight of other channels' reports, or a matrix of weights")
    among: Literal["anyone", "neighbours"] = setting(
        "anyone", "Whom an ant hears. Among neighbours, each has its own memory and table"
    )
    reach: float | None = setting(None, "How far away a neighbour may be", ge=0, le=1e9)
    hearsay: float = setting(
        0.0, "Among neighbours, the weight in a report of what its teller believed", ge=0, le=1
    )
    liars: float = setting(0.0, "Share of founders who lie; their children do too", ge=0, le=1)
    liar_channel: int | None = setting(None, "The one channel that has liars; all if none", ge=0)
    lie: Literal["distort", "conceal"] = setting(
        "distort", "Whether liars distort rewards, or report only good outcomes"
    )
    exaggeration: float = setting(0.5, "Share of a reward's size that a liar adds", ge=-1e6, le=1e6)
    lie_offset: float = setting(0.0, "Amount that a liar adds to a reward", ge=-1e12, le=1e12)
    lie_about: str | float | None = setting(None, "The one action that is lied about; all if none")
    lies_from: int = setting(0, "Steps before the lying starts", ge=0, le=10**12)
    lies_until: int | None = setting(None, "The last step with lies", ge=0, le=10**12)

    def __init__(self, **values: Any) -> None:
        if values.get("among") == "neighbours":
            values.setdefault("shared", "nothing")
        super().__init__(**values)

    def check(self) -> None:
        super().check()
        hearing_matrix(self.hearing, self.channels)
        if self.among == "neighbours":
            if self.shared != "nothing" or self.channels > 1:
                raise InputError("aco: among=neighbours goes with no `shared` and no `channels`.")
        elif self.reach is not None or self.hearsay > 0:
            raise InputError("aco: `reach` and `hearsay` need among=neighbours.")
        elif self.shared == "nothing" and (self.channels > 1 or self.liars > 0):
            raise InputError("aco: channels and liars need a shared memory, not shared=nothing.")
        if self.liar_channel is not None and self.liar_channel >= self.channels:
            raise InputError(f"aco: liar_channel must be from 0 to {self.channels - 1}.")
        if self.lies_until is not None and self.lies_until <= self.lies_from:
            raise InputError("aco: lies_until must come after lies_from.")

    def refusal(self, model: Model) -> str | None:
        try:
            action_place(self.lie_about, model)
            self._check_headcount(self.founders(model))
        except InputError as error:
            return str(error)
        if self.among == "neighbours" and not NEIGHBOURS.met_by(model):
            return f"aco cannot find neighbours in {model.name}: it needs {NEIGHBOURS.what}."
        if self.lie_about is not None and self._uses_grids(model) and is_stretched(model):
            return (
                f"aco cannot use `lie_about` on {model.name}, whose listed actions move with what "
                "is legal. Leave it out."
            )
        return super().refusal(model)

    @python_only
    def _check_headcount(self, agents: int) -> None:
        if max(agents, 1) < self.channels:
            raise InputError(f"aco: {agents} agents cannot fill {self.channels} channels.")
        if agents * self.generation > MAX_REPORTS:
            raise InputError(
                f"aco: {agents:,} agents × generation={self.generation} is over the limit of "
                f"{MAX_REPORTS:,} reports. Use a shorter generation."
            )

    def _steps_in_transit(self) -> int:
        return self.generation + 1

    def population(self) -> int:
        return self.ants

    def owners(self, agents: int) -> tuple[int, int]:
        tables = self.channels if self.shared == "all" else agents
        return tables, agents if self.shared == "nothing" else self.channels

    def setup(self, task: Task) -> None:
        self._check_headcount(task.agents)
        if self.exploration is None:  # Among others, a random step upsets their learning too.
            self.exploration = 0.01 if needs.agents_meet(task.model) else 0.1
        super().setup(task)
        self.society = Society(self, task.model)
        self.rounds = 0  # in each of which every ant has made a step
        # Records through which each channel's shared table is planned.
        self.channel_agents = agent_records(self.channels)
        self.channel_agents["table"] = self.channel_agents["memory"] = range(self.channels)
        self.is_local, self.group = self.among == "neighbours", task.group
        self.near = (
            neighbourhood(task, self.reach, MOST_LISTENERS)
            if self.is_local
            else Neighbourhood(task, 0)
        )
        self.teller = 0  # the row of the agent whose step is being taken in
        for name in ("reach", "hearing", "liar_channel", "lie_about", "lies_until"):
            setattr(self, name, None)  # Their types vary, and each mix would be compiled anew.

    def make_memory(self, model: Model) -> Any:
        if self.sim_on_grids:
            return Replay(self.legal, self.evaporation, self.trust)
        geometric = self.pooling == "geometric"
        return PheromoneMemory(
            model.observations, model.action_count, self.trust, self.evaporation, geometric
        )

    def make_explorer(self, model: Model) -> Any:
        kind = ReplaySweeper if self.sim_on_grids else Sweeper
        self.sweeper = kind(self.planner, self.curiosity, self.seek_novelty)
        if self.temperature is not None:
            return super().make_explorer(model)
        return Optimistic(self.sweeper, cast(float, self.exploration), self.optimism)

    def reserve(self, agents: int, ticks: int, transitions: int) -> None:
        reports = (self.generation + 1) * agents
        if self.is_local:
            self.near.reserve()
            ticks = min(ticks * (1 + MOST_LISTENERS), transitions + agents)
        # Two earlier generations may still be on their way to the belief.
        super().reserve(agents, ticks + 2 * self.generation, transitions + 2 * reports)
        self.society.reserve(agents, 1 if self.own_memory else reports)
        self.sweeper.reserve(self.owners(agents)[0])

    def assign_memory(self, agent: Any, parent: int) -> None:
        channel = self.society.join(agent.number, parent)
        PheromoneLearner.assign_memory(self, agent, parent)
        agent.memory = agent.number if self.own_memory else channel
        agent.table = agent.number if self.own_table else channel
        if self.own_table or (parent < 0 and self.now == 0):
            self.sweeper.start(agent.table)
        if self.own_table and self.inherit and parent >= 0:
            self.sweeper.rounds[agent.table] = self.sweeper.rounds[parent]

    def update(
        self, agent: Any, seen: int, action: int, reward: float, after: int, chance: Chance
    ) -> None:
        taken_in = True
        if self.is_local:
            self._tell_neighbours(agent, seen, action, reward, after, chance)
        if self.own_memory:
            if self.rounds % self.generation == 0 and not self.is_local:
                self.memory.evaporate(agent.memory)
            self.memory.add(agent.memory, seen, action, reward, after, 1.0, self.now)
        else:
            report = self.society.file(agent.number, seen, action, reward, after)
            if self.society.is_lying(agent.number, action, self.now):
                self._falsify(agent, report)
                if not self.own_table:  # A shared table learns only what is said.
                    reward, taken_in = report.told, report.heard
        if taken_in:
            self.learn_directly(agent, seen, action, reward, after)
        if self.own_table:
            self._plan(agent, 1, self.own_memory, chance)
        if self.is_local and self.rounds % self.generation == 0:  # It has planned with the news.
            self.memory.evaporate(agent.memory)

    def _observe(self, model: Model, agent: Any, state: State) -> int:
        if self.is_local:
            self.teller = self.near.crowd.row_of(state)
        return PheromoneLearner._observe(self, model, agent, state)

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
        if self.is_local:
            self.teller = self.near.crowd.row_of(state)
        PheromoneLearner.learn(self, model, agent, state, reward, finished, cut_short, chance)

    def survey(self, model: Model, crowd: Crowd, chance: Chance) -> None:
        self.near.refresh()

    @outlined
    def _tell_neighbours(
        self, agent: Any, seen: int, action: int, reward: float, after: int, chance: Chance
    ) -> None:
        if self.hearsay > 0:
            believed = self.memory.believed_reward(agent.memory, seen, action, reward)
            reward += self.hearsay * (believed - reward)
        report = self.society.file(agent.number, seen, action, reward, after)
        self.society.filed = 0
        if self.society.is_lying(agent.number, action, self.now):
            self._falsify(agent, report)
        for place in range(self.near.gather(self.teller, chance) * report.heard):
            row = self.near.rows[place]
            if row < self.near.crowd.count and self.near.crowd.agents[row].group == self.group:
                listener = self.near.crowd.agents[row].slot
                self.memory.add(listener, seen, action, report.told, after, 1.0, self.now)

    def _falsify(self, agent: Any, report: Any) -> None:
        if self.society.conceals:
            outcome = report.paid + self.patience * self.values.best(agent.table, report.after)
            expected = self.values.get(agent.table, report.seen, report.action)
            report.heard = outcome >= expected - 1e-9 * abs(expected)  # but for rounding
        else:
            report.told = self.society.distorted(report.paid)

    def reflect(self, model: Model, chance: Chance) -> None:
        self.rounds += 1
        if self.own_memory or self.rounds % self.generation != 0:
            return
        for channel in range(self.channels):
            self.memory.evaporate(channel)
            steps = self.society.deliver(self.memory, channel, self.now)
            if not self.own_table:
                self._plan(self.channel_agents[channel], steps, True, chance)
        self.society.delivered, self.society.filed = self.society.filed, 0

    def _plan(self, agent: Any, steps: int, news: bool, chance: Chance) -> None:
        patience: Any = self.patience
        self.sweeper.plan(agent, steps * self.planning, news, patience, self.now, chance)

    @python_only
    def is_liar(self, agent: int) -> bool:
        """Whether an agent lies.

        Args:
            agent: Its number in its group.
        """
        return bool(self.society.roles[self.member(agent).number].lies)

    def preferences(self, agent: Any) -> NDArray[np.float64]:
        values = super().preferences(agent)
        if not self.cautious:
            return values
        return with_cautious_guesses(values, self.memory.belief.pairs["count"][agent.memory] > 0)

    def measure(self, model: Model) -> dict[str, float]:
        """The error of the shared beliefs, and with several channels each one's own figures."""
        if self.own_memory:
            return {}
        optimum = None if self.sim_on_grids else accuracy.optimum_to_compare(model)
        each = [self._errors(channel, optimum) for channel in range(self.channels)]
        found = {name: sum(own[name] for own in each) / len(each) for name in each[0]}
        for channel, own in enumerate(each if self.channels > 1 else ()):
            members = self.agents[self.agents["alive"] & (self.agents["memory"] == channel)]
            if self.in_world:
                own["population"] = len(members)
            elif optimum is not None:
                policy = self.policy_of(model, members)
                own |= {"regret": accuracy.regret_of(policy, optimum)} | model.policy_metrics(
                    policy
                )
            found |= {f"{name}_{channel}": value for name, value in own.items()}
        return found

    @python_only
    def _errors(self, channel: int, optimum: Any) -> dict[str, float]:
        if optimum is not None:
            return accuracy.exact_errors(self.memory.belief, channel, optimum)
        steps = self.society.reports[: max(self.society.filed, self.society.delivered)]
        steps = steps[steps["channel"] == channel]
        return accuracy.sampled_errors(self.memory.believed_rewards(channel, steps), steps["paid"])
