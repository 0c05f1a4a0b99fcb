"""`Simulation`: one run that can be stepped, inspected and changed as it goes."""

import copy
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from decisim.catalog.composition import Composition, CompositionLike, as_composition
from decisim.catalog.names import ModelLike, as_model, takes_parameters
from decisim.core.crowd import Crowd
from decisim.core.mechanism import Mechanism, Task, decides_in_python
from decisim.core.model import Model, building
from decisim.core.needs import kinds_of
from decisim.core.snapshot import Snapshot, restore, snapshot
from decisim.core.ticks import is_due
from decisim.core.world import World
from decisim.errors import InputError, RunError
from decisim.native import explained
from decisim.native.callbacks import reading
from decisim.simulation.agent_table import agent_columns
from decisim.simulation.episode_loop import EpisodeLoop
from decisim.simulation.faults import Faults, model_of
from decisim.simulation.group import Group
from decisim.simulation.history import History
from decisim.simulation.meeting_loop import MeetingLoop
from decisim.simulation.recorder import HIDDEN, Recorder, measures_of
from decisim.simulation.streams import run_seed
from decisim.simulation.world_loop import WorldLoop

if TYPE_CHECKING:
    import polars as pl

HISTORY_TABLES = ("totals", "field_sums", "trait_sums", "indicators")
_EFFORT_WORTH_SHARING = 4000  # simulations a tick; less takes no longer than waking a thread


class Stopped(RunError):
    """The run was told to stop."""


class Selection(NamedTuple):
    name: str
    groups: list[int]
    lacking: set[str]  # the series that are not its own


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
            self._assemble(chosen.build(run_seed(seed, 0), debug), stop)
        self._loop.reserve(self._founders.tolist(), 1)
        self._found()

    @classmethod
    def _unfounded(
        cls,
        model: Model,
        composition: Composition,
        lanes: int,
        stop: NDArray[np.int64] | None,
        steps: int,
        rows: int,
    ) -> Self:
        """A run of a prepared model, with memory for its first `steps`, that awaits `_found`."""
        made = object.__new__(cls)
        made.composition, made._options = composition, (lanes, False, False)
        made._assemble(model._compile(model.interpreted), stop)
        if rows and made.is_world:
            made._loop._reserve_rows(rows)
        made._budget = made._loop.reserve(made._founders.tolist(), max(1, steps))
        return made

    def _found(self) -> None:
        with self._explained():
            self._loop.found(self._founders)
        if self._loop.is_mid_tick:
            self.advance(0)
        elif self._in_python or not self._budget:
            self._collect()

    def _assemble(self, model: Model, stop: NDArray[np.int64] | None = None) -> None:
        """Build all but the agents."""
        self.model, self.is_world = model, isinstance(model, World)
        self.stop = np.zeros(1, dtype=np.int64) if stop is None else stop
        lanes, explain, count_visits = self._options
        meets = model.space.header is not None
        loop = MeetingLoop if meets else WorldLoop if self.is_world else EpisodeLoop
        if loop is not WorldLoop or explain or model.binding.interpreted:
            lanes = 1
        self.composition = self.composition.resolved(model)
        self.composition.check_founders(model)
        counts, kinds = self.composition.counts(model), list(model._kind_models())
        groups = zip(self.composition.groups, self.composition.models(model), counts, strict=True)
        crowd = Crowd(model.state_words)
        self._groups = [
            Group(
                group.mechanism.suited_to(own),
                Task(own, count, model._seed, index, explain, crowd),
                lanes,
                kinds.index(own),
            )
            for index, (group, own, count) in enumerate(groups)
        ]
        self._called_back = [
            index for index, each in enumerate(self.mechanisms) if decides_in_python(each)
        ]
        self._measures = measures_of(model)
        self._in_python = {name: each for name, each in self._measures.items() if each.in_python}
        self._may_end = any(each.role == "stop" for each in self._measures.values())
        recorder = Recorder(model, self._groups, count_visits)
        self._loop = loop(model, self._groups, crowd, recorder, self.stop).pack(model.binding)
        self._faults = Faults(self._loop)
        self.history = History(model, self.composition.names(), self._groups)
        self._founders = np.array(counts, dtype=np.int64)
        self._budget: tuple[int, int] | None = None  # ticks and transitions, reserved already

    def snapshots(self) -> dict[str, Snapshot]:
        """All that the run has changed. Random streams follow from the seed and the step."""
        pages = [np.concatenate(each) for each in zip(*self.history._pages, strict=True)]
        return {
            "run": snapshot(self._loop),
            "model": snapshot(self.model),
            "history": Snapshot(dict(zip(HISTORY_TABLES, pages, strict=False))),
            **{f"kind.{name}": snapshot(kind) for name, kind in kinds_of(self.model).items()},
        } | {f"mechanism{n}": each._snapshot() for n, each in enumerate(self.mechanisms)}

    def _restore(self, snapshots: Mapping[str, Snapshot]) -> None:
        restore(self._loop, snapshots["run"])
        restore(self.model, snapshots["model"])
        for name, kind in kinds_of(self.model).items():
            restore(kind, snapshots[f"kind.{name}"])
        for number, mechanism in enumerate(self.mechanisms):
            restore(mechanism, snapshots[f"mechanism{number}"])
        if tables := snapshots["history"].values:
            self.history._pages = [[tables[name] for name in HISTORY_TABLES]]
            stops = (n for n, each in self._measures.items() if each.role == "stop")
            self._loop.recorder.has_ended = any(
                abs(self.history.last_reading(n)) > 0 for n in stops
            )
        self._loop.share_agents()

    def __getstate__(self) -> tuple[Any, ...]:
        if not self.model.replayable:
            raise InputError(f"{self.model.name} runs outside decisim, so it cannot be copied.")
        snapshots = self.snapshots() | {"model": None}  # The model travels whole.
        return self.composition, self._options, self.model, snapshots

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.composition, self._options, model, snapshots = state
        own = snapshot(model)
        self._assemble(model)
        self._loop.reserve(self._founders.tolist(), 1)
        self._restore(snapshots | {"model": own})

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
    def has_ended(self) -> bool:
        """Whether one of the world's `stop_when` conditions has been met."""
        return self._may_end and self._loop.recorder.has_ended

    @property
    def crowd(self) -> Crowd:
        """The living agents as the loop holds them. `agents` gives a snapshot."""
        return self._loop.crowd

    @property
    def mechanisms(self) -> list[Mechanism]:
        """Each group's running mechanism, with its memory."""
        return [group.mechanisms[0] for group in self._groups]

    def advance(self, steps: int = 1) -> None:
        """Make `steps` more ticks, or fewer if the run ends.

        Args:
            steps: How many.
        """
        loop = self._loop
        until = loop.step + steps
        if loop.lanes > 1:
            with ThreadPoolExecutor(loop.lanes) as pool:
                self._advance_to(until, pool)
        else:
            self._advance_to(until, None)

    def _advance_to(self, until: int, pool: ThreadPoolExecutor | None) -> None:
        loop, step = self._loop, self._loop.step
        while (step < until and not self.has_ended) or loop.is_mid_tick:
            # With lanes, look often at whether a tick has become worth sharing.
            ticks = min(until - step, 1 + step // 8 if pool else until)
            for each in self._in_python.values():
                if each.every:
                    ticks = min(ticks, -step % each.every or each.every * (not loop.is_mid_tick))
            for index in self._called_back if not loop.is_mid_tick else ():
                with self._explained():
                    mechanism = self._groups[index].mechanisms[0]
                    ticks = min(ticks, mechanism._between_ticks(self, index) or ticks)
            ticks *= not (self._called_back and loop.is_mid_tick)
            budget, self._budget = self._budget, None
            most, transitions = budget or loop.reserve([g.count for g in self._groups], ticks)
            with self._explained():
                if pool and self._last_effort() >= _EFFORT_WORTH_SHARING:
                    self._tick_on(pool)
                else:
                    loop.advance(step + min(ticks, most), transitions)
            if self.stop[0]:
                raise Stopped("The run was stopped.")
            step = loop.step
            self._collect()
        if self._budget:  # No step was asked for.
            self._collect()

    def _collect(self) -> None:
        """Take what the loop has recorded, and add the measures that are plain Python."""
        recorder = self._loop.recorder
        for name, each in self._in_python.items() if self.history.collect(recorder) else ():
            if not self._loop.is_mid_tick and is_due(self.step, each.first, each.every):
                self.history.amend({name: (value := self._measure(name))})
                recorder.has_ended |= each.role == "stop" and value != 0

    def measures(self) -> dict[str, float]:
        """The present value of each of the world's measures."""
        declared = self._measures.items()
        return {name: self._measure(name) for name, each in declared if each.role == "measure"}

    def _measure(self, name: str) -> float:
        recorder = self._loop.recorder
        with self._explained():
            if name not in self._in_python:
                return recorder.measure(list(self._measures).index(name), self.population)
            recorder.show_agents(self.population)
            try:
                with reading():
                    return float(getattr(self.model, name)())
            finally:
                recorder.show_agents(HIDDEN)

    @cached_property
    def selections(self) -> list[Selection]:
        """The kinds and the groups that have metrics of their own."""
        specs, names = self.composition.groups, self.composition.names()
        parts = {
            kind: [index for index, spec in enumerate(specs) if spec.kind == kind]
            for kind in kinds_of(self.model)
        }
        if len(specs) > max(1, len(parts)) or len({spec.label for spec in specs}) > 1:
            parts |= {name: [index] for index, name in enumerate(names)}
        return [Selection(name, each, self.history.lacking(each)) for name, each in parts.items()]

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

    def _explained(self) -> explained:
        return explained(self._faults.hook_named_in, self._faults.noticed)

    def shift(self, changes: Mapping[str, Any]) -> None:
        """Change parameters of the model from the next step on. If it is refused, nothing changes.

        Args:
            changes: The new value of each parameter, by name.
        """
        with building(self.model, *self.mechanisms):
            model = self.model.prepare_shift(changes)._compile(self.model.binding.interpreted)
            kinds = model._kind_models()
            if "sim_agents" in vars(model):  # Planners size their views by it.
                vars(model)["sim_agents"].attach(self.crowd.states)
            shifted = [group.shifted_mechanisms(kinds[group.kind]) for group in self._groups]
        self.model = model
        self._loop.run_on(model)
        for group, mechanisms in zip(self._groups, shifted, strict=True):
            group.install(kinds[group.kind], mechanisms)

    def agent_columns(self) -> dict[str, NDArray[Any]]:
        """A snapshot of every living agent: who it is, its state, and its last action."""
        return agent_columns(self.model, self.crowd, self._groups, self.composition.names())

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
        row = self._row_of(agent)
        words, space = self.crowd.states[row], model_of(self._loop, row).space
        changed = space.with_fields(words, fields)
        if space.header and (place := space.header.places):
            population = vars(self.model)["sim_agents"]
            where = next(each for each in population.all_spaces() if each._fields())
            try:
                where.move_to(
                    population.roster.at(row), *changed.view(space.dtype)[0][list(place)].item()
                )
            except (IndexError, ValueError) as error:
                raise InputError(f"Cannot move agent {agent}: {error}.") from None
        words[space.first_own_word :] = changed[space.first_own_word :]
        self._loop.share_agents()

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
        if (reasons := mechanism.reasons(self._groups[who.group].model, who.slot)) is None:
            raise InputError(f"{mechanism.name} keeps no reasons for its decisions.")
        return pl.DataFrame(reasons)
