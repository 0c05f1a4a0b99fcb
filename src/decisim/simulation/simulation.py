"""`Simulation`: one run that can be stepped, inspected and changed as it goes."""

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from types import CodeType
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from decisim.catalog.composition import Composition, CompositionLike, as_composition
from decisim.catalog.names import ModelLike, as_model
from decisim.core.crowd import Crowd
from decisim.core.mechanism import Mechanism, Task
from decisim.core.world import MAX_AGENTS, World
from decisim.errors import InputError, RunError
from decisim.native import explained
from decisim.native.faults import at_line
from decisim.simulation.group import Group
from decisim.simulation.history import History
from decisim.simulation.loop import NOBODY, Loop
from decisim.simulation.recorder import PAGE, Recorder
from decisim.simulation.streams import run_seed

if TYPE_CHECKING:
    import polars as pl

# How many transitions a mechanism must have room for, before compiled code next returns.
_TRANSITIONS_AT_A_TIME = 32_768
_SPARE_ROWS = 64
_AMPLE = 32
_EFFORT_WORTH_SHARING = 4000  # simulations a tick; less takes no longer than waking a thread


class Stopped(RunError):
    """The run was told to stop."""


class Simulation:
    """A model and a mechanism, or a mixed population, at step 0.

    `lanes` is the number of threads that may share a tick's planning; it never changes results.
    With `explain`, planners keep the reasons for their last decisions, on one lane. With `debug`,
    the model and the rules run as plain Python.
    """

    def __init__(
        self,
        model: ModelLike,
        mechanism: CompositionLike,
        /,
        *,
        seed: int = 0,
        lanes: int = 1,
        explain: bool = False,
        count_visits: bool = False,
        debug: bool = False,
        stop: NDArray[np.int64] | None = None,
        **parameters: Any,
    ) -> None:
        self.composition: Composition = as_composition(mechanism)
        seed = run_seed(seed, 0)
        self.model = self.composition.applied_to(as_model(model, parameters)).build(seed, debug)
        self.is_world = isinstance(self.model, World)
        self._stop = np.zeros(1, dtype=np.int64) if stop is None else stop
        mechanisms = [member.mechanism.suited_to(self.model) for member in self.composition.groups]
        counts = self.composition.counts(self.model, mechanisms)
        self._tasks = [
            Task(self.model, count, seed, index, explain) for index, count in enumerate(counts)
        ]
        lanes = lanes if self.is_world and not (explain or self.model.binding.interpreted) else 1
        self._groups = [
            Group(m, task, lanes) for m, task in zip(mechanisms, self._tasks, strict=True)
        ]
        recorder = Recorder(self.model, self._groups, count_visits)
        self._loop = Loop(self.model, self._groups, recorder, seed, self._stop)
        self._loop.pack(self.model.binding)
        self.history = History(self.model, self.composition.names(), self._groups)
        self._reserve(counts, 1)
        with self._explained():
            self._loop.found(np.array(counts, dtype=np.int64))
        self.history.collect(recorder)

    def __repr__(self) -> str:
        label = self.composition.label
        return f"<Simulation of {self.model.name} under {label}, at step {self.step:,}>"

    @property
    def step(self) -> int:
        """Ticks so far in a world; transitions so far in a single-agent model."""
        return self._loop.step

    @property
    def agent_steps(self) -> int:
        return self._loop.agent_steps

    @property
    def population(self) -> int:
        return self._loop.crowd.count

    @property
    def crowd(self) -> Crowd:
        """The living agents as the loop holds them. `agents` gives a snapshot."""
        return self._loop.crowd

    @property
    def mechanisms(self) -> list[Mechanism]:
        """Each group's running mechanism, with its memory."""
        return [group.mechanisms[0] for group in self._groups]

    def advance(self, steps: int = 1) -> None:
        """Make exactly `steps` more ticks."""
        loop, until = self._loop, self.step + steps
        with contextlib.ExitStack() as stack:
            pool = stack.enter_context(ThreadPoolExecutor(loop.lanes)) if loop.lanes > 1 else None
            while loop.step < until:
                counts = [group.count for group in self._groups]
                # With lanes, look often at whether a tick has become worth sharing.
                ticks = min(until - loop.step, 1 + loop.step // 8 if pool else until)
                ticks, transitions = self._reserve(counts, ticks)
                with self._explained():
                    if pool and self._last_effort() >= _EFFORT_WORTH_SHARING:
                        self._tick_on(pool)
                    else:
                        loop.advance(loop.step + ticks, transitions)
                if self._stop[0]:
                    raise Stopped("The run was stopped.")
                self.history.collect(loop.recorder)

    def _last_effort(self) -> int:
        return int(self._loop.crowd.agents["effort"][: self.population].sum())

    def _tick_on(self, pool: ThreadPoolExecutor) -> None:
        def decide(lane: int) -> None:
            with self._explained():
                self._loop.decide(lane, True)

        self._loop.open_tick()
        others = [pool.submit(decide, lane) for lane in range(1, self._loop.lanes)]
        self._loop.decide(0, True)
        for lane in others:
            lane.result()
        self._loop.close_tick()

    def _reserve(self, counts: list[int], ticks: int) -> tuple[int, int]:
        """Make room for some of the next `ticks`. Returns how many, and how many transitions."""
        total, growth = sum(counts), self._loop.growth
        if total > MAX_AGENTS:
            raise RunError(f"The population has passed the limit of {MAX_AGENTS:,} agents.")
        # Each return to Python takes the GIL from other runs. Room is dear only for learners.
        ample = 1 if any(group.learns for group in self._groups) else _AMPLE
        spare = ample * _SPARE_ROWS if growth > 1 else 0
        acting = growth * total + spare if self.is_world else 1
        transitions = max(total, min(ample * _TRANSITIONS_AT_A_TIME, ticks * acting))
        ticks = min(
            ticks, min(PAGE, transitions // max(1, total)) if self.is_world else transitions
        )
        self._loop.reserve(growth * total + spare)
        for group, count in zip(self._groups, counts, strict=True):
            group.reserve(growth * count + spare, ticks, transitions)
        return ticks, transitions

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            with explained(self._hook_named_in):
                yield
        except RunError as error:
            raise self._fault() or error from error.__cause__

    def _hook_named_in(self, message: str) -> CodeType:
        named = (hook for hook in ("observe", "appeal") if message.startswith(f"`{hook}`"))
        hook = next(named, "legal" if "no legal action" in message else "step")
        code: CodeType = getattr(type(self.model), hook).__code__
        return code

    def _fault(self) -> RunError | None:
        """The full story of a fault that the loop itself noticed."""
        loop, crowd = self._loop, self._loop.crowd
        if (row := loop.faulty_state) != NOBODY:
            hook = "step" if crowd.agents[row].age or self.step else "start"
            culprit, problem = (
                getattr(type(self.model), hook),
                self.model.space.fault(crowd.states[row]),
            )
        elif (row := loop.faulty_action) != NOBODY:
            mechanism = type(self.mechanisms[crowd.agents[row].group])
            culprit = getattr(mechanism, "source", None) or getattr(
                mechanism, "choose", mechanism.decide
            )
            state = self.model.space.state_class.from_buffer_copy(crowd.states[row])
            problem = (
                f"{mechanism.name} chose {crowd.actions[row]:g}, which is not legal in {state}"
            )
        else:
            return None
        code = culprit.__code__
        return RunError(
            at_line(code.co_filename, code.co_firstlineno, f"at step {self.step}, {problem}.")
        )

    def shift(self, changes: Mapping[str, Any]) -> None:
        """Change parameters of the model from the next step on."""
        self.model = self.model.shifted(changes)
        self._loop.run_on(self.model)
        self._tasks = [dataclasses.replace(task, model=self.model) for task in self._tasks]
        for group, task in zip(self._groups, self._tasks, strict=True):
            group.install([mechanism.shifted(task) for mechanism in group.mechanisms])

    def agent_columns(self) -> dict[str, NDArray[Any]]:
        """A snapshot of every living agent: who it is, its state, and its last action."""
        crowd, count = self._loop.crowd, self.population
        agents = crowd.agents[:count]
        states = crowd.states[:count].view(self.model.space.dtype)[:, 0]
        columns = {
            "agent": agents["id"],
            "group": np.array(self.composition.names())[agents["group"]],
        }
        columns |= {"parent": agents["parent"], "last_action": crowd.actions[:count]}
        columns |= {"last_reward": agents["reward"]}
        for index, group in enumerate(self._groups):
            members = agents["group"] == index
            for trait, name in enumerate(group.spreads):
                values = columns.setdefault(f"own_{name}", np.full(count, np.nan))
                values[members] = group.traits[agents["slot"][members], trait]
        for name in self.model.space.fields:
            columns[f"state_{name}" if name in {*columns, "step", "run", "mechanism"} else name] = (
                states[name]
            )
        columns |= self.model.readable(columns)
        by_id = np.argsort(agents["id"])
        return {name: values[by_id] for name, values in columns.items()}

    def agents(self) -> "pl.DataFrame":
        import polars as pl

        return pl.DataFrame(self.agent_columns())

    def layers(self) -> dict[str, NDArray[np.float64]]:
        """A snapshot of each layer's levels, with row 0 at the top."""
        return {name: layer.levels() for name, layer in self.model.layers().items()}

    def visits(self) -> NDArray[np.int64]:
        """How often each cell has held an agent, if `count_visits` was set."""
        return self._loop.recorder.visits.copy()

    def episode_totals(self) -> tuple[float, int, float]:
        """In a single-agent model: all rewards, episodes ended, and their discounted returns."""
        return self._groups[0].reward, self._loop.episodes, self._loop.returns

    def _row_of(self, agent: int) -> int:
        rows = np.flatnonzero(self._loop.crowd.agents["id"][: self.population] == agent)
        if len(rows) == 0:
            raise InputError(f"No living agent has the number {agent}.")
        return int(rows[0])

    def set_state(self, agent: int, /, **fields: float) -> None:
        """Overwrite some of an agent's state."""
        words = self._loop.crowd.states[self._row_of(agent)]
        words[:] = self.model.space.with_fields(words, fields)

    def why(self, agent: int) -> "pl.DataFrame":
        """The reasons for an agent's last decision: for a planner, visits and value by action."""
        import polars as pl

        if not self._tasks[0].explain:
            raise InputError("Reasons are kept only by Simulation(..., explain=True).")
        who = self._loop.crowd.agents[self._row_of(agent)]
        mechanism = self.mechanisms[who.group]
        if (reasons := mechanism.reasons(self.model, who.slot)) is None:
            raise InputError(f"{mechanism.name} keeps no reasons for its decisions.")
        return pl.DataFrame(reasons)
