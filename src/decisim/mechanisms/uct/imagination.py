"""`Imagination`: a planner's private copy of the model, on which it plays out its plans."""

from typing import Any, ClassVar

import numpy as np

from decisim.core.chance import Chance
from decisim.core.crowd import Crowd
from decisim.core.mechanism import Task
from decisim.core.needs import agents_meet
from decisim.core.outcome import Fate, Outcome, StepResult, checked
from decisim.core.plans import plan_steps
from decisim.core.scope import UNLIMITED, Scope
from decisim.core.shared import view_of
from decisim.mechanisms.others.plans import InCompany
from decisim.mechanisms.uct.others import company_for
from decisim.mechanisms.uct.outcomes import outcomes_for
from decisim.native import (
    Compiled,
    State,
    copy_numbers,
    optional,
    raw_fields,
    unchecked,
    virtual,
)
from decisim.native.outcome import as_outcome


class Imagination(Compiled, interface=True):
    """The tree search sees the model only through this, which is compiled for each model.

    A subclass gives the planner its own reward or its own picture of the world, by overriding
    `imagine`, `prepare_plan`, `notice` or `commit`.

    Args:
        task: The model and the group.
        planner: The planner, with its settings.
    """

    untouched_cells_regrow: ClassVar[bool] = True
    _inlined = ("real", "model", "policy")
    _state_keys = {"scope": "scope"}
    _scratch = ("key",)  # It changes with the last digit of a real field.

    def __init__(self, task: Task, planner: Any) -> None:
        self.real: Any = task.model
        limited = planner.sight != UNLIMITED or planner.noise > 0
        self.scope = Scope(limited, self.untouched_cells_regrow)
        self.model: Any = view_of(task.model, self.scope)
        self.root, self.state = task.model.new_state(), task.model.new_state()
        self.policy = planner.rollout.prepare(task)
        self.outcomes: Any = outcomes_for(task.model, planner.resolution, planner.group)
        company, meets = company_for(planner, task, self.scope), agents_meet(task.model)
        self.steps = plan_steps(task.model) if company is None else InCompany(company, meets)
        self.discount = float(task.model.plan_discount)
        self.legal = np.zeros(task.model.action_count + 1, dtype=np.int64)
        self.key = np.uint64(0)  # of the state after `advance`
        self.depth = 0  # steps imagined so far in this plan
        self.row_word, self.column_word = task.model.space.place_words()

    @classmethod
    def _header(cls) -> dict[str, Any]:
        return {"discount": 0.0, "legal": np.zeros(0, dtype=np.int64), "key": np.uint64(0)}

    def imagine(self, action: Any, chance: Chance) -> Outcome:
        """Take one step from `self.state` in `self.model`, and value it.

        Args:
            action: Its place in `self.actions`, or its value in a `ds.Interval`.
            chance: The source of all random draws.
        """
        return self.model.imagine(self.state, action, chance)  # type: ignore[no-any-return]

    def prepare_plan(self) -> None:
        """Called once before each decision, with `self.root` set."""

    @optional("notice")
    def notice(self, crowd: Crowd) -> None:
        """Look at the whole population, once a tick.

        Args:
            crowd: All living agents, of every group.
        """

    @optional("commit")
    def commit(self, action: float) -> None:
        """Hear which action was chosen from `self.root`.

        Args:
            action: Its place in `self.actions`, or its value in a `ds.Interval`.
        """

    @virtual
    def look(self, state: State, sight: int, noise: float, chance: Chance) -> None:
        """Begin a decision."""
        copy_numbers(state, self.root)
        senses, fields = self.scope.senses, raw_fields(state)
        senses.sight, senses.noise = sight, noise
        senses.row, senses.column = fields[self.row_word], fields[self.column_word]
        self.scope.start_decision(self.real.sim_clock.now, chance)
        self.restart()
        self.prepare_plan()

    @virtual
    def restart(self) -> None:
        """Begin a simulation, forgetting all that the last one changed."""
        copy_numbers(self.root, self.state)
        copy_numbers(self.real, self.model)
        self.scope.start_plan()
        self.steps.begin(self.model, self.state)
        self.depth = 0

    @virtual
    @unchecked
    def list_legal(self) -> int:
        """Put the indices of the legal actions in `self.legal`, and return their number."""
        count = 0
        for index in range(self.model.action_count):
            self.legal[np.uint64(count)] = index
            count += bool(self.model.legal(self.state, self.model.option(index)))
        if count == 0:
            raise ValueError("a plan reached a state with no legal action")
        return count

    @virtual
    def advance(self, index: int, chance: Chance) -> StepResult:
        """A step inside the tree."""
        return self._advance(self.model.option(index), chance)

    @virtual
    def _advance_by(self, action: float, chance: Chance) -> StepResult:
        """As `advance`, for an action that need not be listed."""
        return self._advance(self.model.as_action(action), chance)

    @virtual
    def _allows(self, action: float) -> bool:
        return bool(self.model.allows(self.state, action))

    def _advance(self, action: Any, chance: Chance) -> StepResult:
        if not self.model.legal(self.state, action):  # Shared state differs from the first visit.
            return StepResult(0.0, Fate.ILLEGAL.value)
        outcome = checked(self._step(action, chance))
        if outcome.imag != 0:
            return StepResult(outcome.real, Fate.FINISHED.value)
        self.key = self.outcomes.key(self.model, self.state)
        return StepResult(outcome.real, Fate.GOES_ON.value)

    @virtual
    def roll_out(self, steps: int, chance: Chance) -> float:
        """The discounted reward of following the rollout policy."""
        total, weight = 0.0, 1.0
        self.steps.leave_tree()
        for _ in range(steps):
            chosen = self.policy.choose(self.model, self.state, chance)
            number = self.model._number_like(self.model.example_action, chosen)
            action = self.model.as_action(number)
            if not (self.policy.always_legal or self.model.allows(self.state, number)):
                raise ValueError("the rollout policy chose an action that is not legal")
            outcome = self._step(action, chance)
            total += weight * outcome.real
            if outcome.imag != 0:
                break
            weight *= self.discount
        return checked(total).real

    def _step(self, action: Any, chance: Chance) -> complex:
        outcome = complex(0.0)
        if self.steps.before(self.model, self.state, action, chance):
            outcome = as_outcome(self.imagine(action, chance))
        self.depth += 1
        return self.steps.after(self.model, self.state, outcome, chance)
