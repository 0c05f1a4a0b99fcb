"""`Simulation`: one run that can be stepped, inspected and changed as it goes."""

import contextlib
import copy
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from types import CodeType
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from decisim.catalog.composition import Composition, CompositionLike, as_composition
from decisim.catalog.names import ModelLike, as_model, takes_parameters
from decisim.core.crowd import Crowd
from decisim.core.mechanism import Mechanism, Task
from decisim.core.model import Model, building
from decisim.core.snapshot import Snapshot, restore, snapshot
from decisim.core.world import World
from decisim.errors import InputError, RunError
from decisim.native import explained
from decisim.native.faults import at_line
from decisim.simulation.episode_loop import EpisodeLoop
from decisim.simulation.group import Group
from decisim.simulation.history import History
from decisim.simulation.loop import NOBODY
from decisim.simulation.recorder import Recorder
from decisim.simulation.streams import run_seed
from decisim.simulation.world_loop import WorldLoop

if TYPE_CHECKING:
    import polars as pl

HISTORY_TABLES = ("totals", "field_sums", "trait_sums", "indicators")
_EFFORT_WORTH_SHARING = 4000  # simulations a tick; less takes no longer than waking a thread


class Stopped(RunError):
    """The run was told to stop."""


class Simulation:
    """One live run, at step 0. It can be copied with `copy.deepcopy`, and pickled.

    Args:
        model: A built-in name, "file.py:Name", a class or an instance.
        mechanism: Likewise, or a function, or a mixed population.
        seed: Decides all random draws.
        lanes: How many threads may share a tick's planning. It never changes results.
        explain: Whether planners keep the reasons for their last decisions, for `why`.
        count_visits: Whether to count how often each cell holds an agent, for `visits`.
        debug: Whether to run the model and the rules as plain Python.
        stop: An array of one number. Another thread sets it to 1 to make `advance` raise. It is
            kept as `self.stop`, and a copy of the run has its own.
        **parameters: Parameters of the model.
    """

    @takes_parameters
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
        self._options = lanes, explain, count_visits
        chosen = self.composition.applied_to(as_model(model, parameters))
        with building(chosen, *(group.mechanism for group in self.composition.groups)):
            counts = self._assemble(chosen.build(run_seed(seed, 0), debug), stop)
        with self._explained():
            self._loop.found(np.array(counts, dtype=np.int64))
        self.history.collect(self._loop.recorder)

    def _assemble(self, model: Model, stop: NDArray[np.int64] | None = None) -> list[int]:
        """Build all but the agents, and return how many founders each group has."""
        self.model, self.is_world = model, isinstance(model, World)
        self.stop = np.zeros(1, dtype=np.int64) if stop is None else stop
        lanes, explain, count_visits = self._options
        loop, lanes = (WorldLoop, lanes) if self.is_world else (EpisodeLoop, 1)
        lanes = 1 if explain or model.binding.interpreted else lanes
        mechanisms = [group.mechanism.suited_to(model) for group in self.composition.groups]
        counts = self.composition.counts(model, mechanisms)
        self._groups = [
            Group(mechanism, Task(model, count, model._seed, index, explain), lanes)
            for index, (mechanism, count) in enumerate(zip(mechanisms, counts, strict=True))
        ]
        recorder = Recorder(model, self._groups, count_visits)
        self._loop = loop(model, self._groups, recorder, model._seed, self.stop).pack(model.binding)
        self.history = History(model, self.composition.names(), self._groups)
        self._loop.reserve(counts, 1)
        return counts

    def snapshots(self) -> dict[str, Snapshot]:
        """All that the run has changed. Random streams follow from the seed and the step."""
        pages = [np.concatenate(each) for each in zip(*self.history._pages, strict=True)]
        return {
            "run": snapshot(self._loop),
            "model": snapshot(self.model),
            "history": Snapshot(dict(zip(HISTORY_TABLES, pages, strict=False))),
        } | {f"mechanism{n}": each._snapshot() for n, each in enumerate(self.mechanisms)}

    def _restore(self, snapshots: Mapping[str, Snapshot]) -> None:
        restore(self._loop, snapshots["run"])
        restore(self.model, snapshots["model"])
        for number, mechanism in enumerate(self.mechanisms):
            restore(mechanism, snapshots[f"mechanism{number}"])
        if tables := snapshots["history"].values:
            self.history._pages = [[tables[name] for name in HISTORY_TABLES]]

    def __getstate__(self) -> tuple[Any, ...]:
        if not self.model.replayable:
            raise InputError(f"{self.model.name} runs outside decisim, so it cannot be copied.")
        snapshots = self.snapshots() | {"model": None}  # The model travels whole.
        return self.composition, self._options, self.model, snapshots

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.composition, self._options, model, snapshots = state
        self._assemble(model)
        self._restore(snapshots | {"model": snapshot(model)})

    def __copy__(self) -> Self:
        return copy.deepcopy(self)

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
        """Make exactly `steps` more ticks.

        Args:
            steps: How many.
        """
        loop, until = self._loop, self.step + steps
        with contextlib.ExitStack() as stack:
            pool = stack.enter_context(ThreadPoolExecutor(loop.lanes)) if loop.lanes > 1 else None
            while loop.step < until:
                counts = [group.count for group in self._groups]
                # With lanes, look often at whether a tick has become worth sharing.
                ticks = min(until - loop.step, 1 + loop.step // 8 if pool else until)
                ticks, transitions = loop.reserve(counts, ticks)
                with self._explained():
                    if pool and self._last_effort() >= _EFFORT_WORTH_SHARING:
                        self._tick_on(pool)
                    else:
                        loop.advance(loop.step + ticks, transitions)
                if self.stop[0]:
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
        """The message for a fault that the loop itself noticed."""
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
        code = getattr(culprit, "__func__", culprit).__code__
        return RunError(
            at_line(code.co_filename, code.co_firstlineno, f"at step {self.step}, {problem}.")
        )

    def shift(self, changes: Mapping[str, Any]) -> None:
        """Change parameters of the model from the next step on. If it is refused, nothing changes.

        Args:
            changes: The new value of each parameter, by name.
        """
        with building(self.model, *self.mechanisms):
            model = self.model.prepare_shift(changes)._compile(self.model.binding.interpreted)
            shifted = [group.shifted_mechanisms(model) for group in self._groups]
        self.model = model
        self._loop.run_on(model)
        for group, mechanisms in zip(self._groups, shifted, strict=True):
            group.install(model, mechanisms)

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
        """A table of the living agents."""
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
        """Overwrite some of an agent's state.

        Args:
            agent: Its number in `agents()`.
            **fields: The new value of each field.
        """
        words = self._loop.crowd.states[self._row_of(agent)]
        words[:] = self.model.space.with_fields(words, fields)

    def why(self, agent: int) -> "pl.DataFrame":
        """The reasons for an agent's last decision: for a planner, visits and value by action.

        Args:
            agent: Its number in `agents()`.
        """
        import polars as pl

        if not self._options[1]:
            raise InputError("Reasons are kept only by Simulation(..., explain=True).")
        who = self._loop.crowd.agents[self._row_of(agent)]
        mechanism = self.mechanisms[who.group]
        if (reasons := mechanism.reasons(self.model, who.slot)) is None:
            raise InputError(f"{mechanism.name} keeps no reasons for its decisions.")
        return pl.DataFrame(reasons)
