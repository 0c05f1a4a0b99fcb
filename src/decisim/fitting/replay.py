"""Takes a learner through each agent's own history, and notes what it would have chosen."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisim.core.chance import Chance
from decisim.core.mechanism import NO_PARENT, Mechanism, Task
from decisim.core.model import Model
from decisim.data.choices import Choices
from decisim.errors import InputError, counted
from decisim.exact.tables import Floats
from decisim.fitting.episodes import endings
from decisim.fitting.situations import distinct, mean_outcomes
from decisim.mechanisms.learners.learner import Learner
from decisim.native import Compiled, address_of, explained, kernel, records, state_at, unchecked
from decisim.native.origin import is_ours
from decisim.simulation.group import parts_with
from decisim.simulation.streams import Purpose


class _Kernel(Compiled):
    def __init__(self, model: Model, learner: Mechanism, seed: int) -> None:
        self.model, self.learner = model, learner
        self.chance, self.odds = Chance(seed, Purpose.LEARN), np.zeros((1, model.action_count))
        self.draws_in_learning = False

    @kernel
    @unchecked
    def run(self, turns: Any, states: NDArray[np.int64], payoffs: Floats, found: Floats) -> None:
        """`found` gets the chance of each row's action, or with more columns that of every one."""
        model, learner, chance, odds = self.model, self.learner, self.chance, self.odds[0]
        for turn in turns:
            state, agent = state_at(states, turn.row), int(np.int64(turn.slot))
            model.sim_clock.now = turn.tick
            chance.restart(turn.row, 0)
            if turn.is_first:
                learner.welcome(model, agent, NO_PARENT, chance)
            if turn.action < 0:
                continue
            for action in range(len(odds)):
                odds[action] = 0.0
            learner._spread(model, agent, state, address_of(state_at(self.odds, 0)), chance)
            if found.shape[1] > 1:
                for action in range(len(odds)):
                    found[turn.row, action] = odds[action]
            else:
                found[turn.row, 0] = odds[turn.action]
            paid = address_of(state_at(payoffs, turn.payoffs))
            learner._impose(model, agent, state, int(np.int64(turn.action)), paid)
            if turn.learns:
                after = state_at(states, turn.row + turn.has_next)
                counter = chance.counter
                learner.learn(model, agent, after, turn.reward, turn.ends, turn.stops, chance)
                self.draws_in_learning |= chance.counter != counter
            if turn.closes:
                learner.reflect(model, chance)
        model.sim_clock.now = 0


class Replay:
    """Private learners take the agents one by one. Those that share go step by step."""

    def __init__(self, model: Model, learner: Learner, choices: Choices, seed: int) -> None:
        if choices.rewards is None:
            raise InputError(f"{learner.name} learns from rewards, so give a column `reward`.")
        if model.real_actions and learner._uses_grids(model):
            raise InputError(
                f"{learner.name} cannot be replayed where both states and actions are real. List "
                "the actions, or give the model `observe`."
            )
        self._choices, self._seed, self._last = choices, seed, None
        self._firsts, self._numbers = distinct(model, choices.states, None)
        self._is_private = (
            learner.shared == "nothing" and type(learner).reflect is Mechanism.reflect
        )
        self._needs_payoffs = hasattr(learner, "forgone")
        self.notes: list[str] = []
        self._turns = self._in_order(model, learner.patience == 0)
        self._kernel: _Kernel
        self._payoffs: Floats

    def _in_order(self, model: Model, is_myopic: bool) -> NDArray[Any]:
        choices = self._choices
        count, lengths = len(choices.steps), np.diff(choices.first_row)
        flags = dict.fromkeys(("is_first", "has_next", "learns", "ends", "stops", "closes"), bool)
        turns = records(
            count,
            reward=float,
            **dict.fromkeys(("row", "tick", "slot", "action", "payoffs"), np.int32),
            **flags,
        )
        rows, firsts = np.arange(count), np.repeat(choices.first_row[:-1], lengths)
        turns["row"], turns["tick"], turns["is_first"] = rows, rows - firsts + 1, rows == firsts
        turns["reward"] = choices.rewards
        turns["action"] = np.where(choices.is_known, choices.actions, -1)
        turns["payoffs"] = self._numbers if choices.payoffs is None else rows
        turns["payoffs"] *= self._needs_payoffs
        is_last, restarts = np.roll(turns["is_first"], -1), np.roll(choices.starts, -1)
        follows = ~restarts & (np.roll(choices.steps, -1) == choices.steps + 1)
        turns["has_next"] = follows & np.roll(choices.is_known, -1)
        if not is_myopic:
            turns["ends"] = endings(model, choices)
        turns["stops"] = restarts & ~turns["ends"]
        can_learn = turns["has_next"] | turns["ends"] | is_myopic
        turns["learns"] = can_learn & np.isfinite(turns["reward"])
        if len(skipped := np.flatnonzero(choices.is_known & ~turns["learns"] & ~is_last)):
            self.notes.append(
                f"it learns nothing from {counted(len(skipped), 'choice')} whose reward or next "
                f"state is not in the table, such as {choices.where(skipped[0])}."
            )
        if not self._is_private:
            turns["slot"] = np.repeat(np.arange(len(lengths)), lengths)
            is_restarted = (np.diff(choices.steps) <= 0)[~is_last[:-1]].any()
            time = turns["tick"] if is_restarted else choices.steps
            turns = turns[order := np.argsort(time, kind="stable")]
            turns["closes"], turns["tick"] = np.diff(time[order], append=-1) != 0, rows + 1
        return turns

    def odds(
        self, model: Model, learner: Learner, is_new_model: bool, whole: bool = False
    ) -> Floats:
        """By row: one column with the chance of its action, or with `whole` one for each action."""
        choices = self._choices
        if is_new_model or self._last is None:
            self._last, self._payoffs = None, np.zeros((1, model.action_count))
            if self._needs_payoffs and choices.payoffs is not None:
                self._payoffs = choices.payoffs
            elif self._needs_payoffs:
                self._payoffs = mean_outcomes(model, choices.states[self._firsts])[0]
        if not self._retune(learner):
            agents = 1 if self._is_private else len(choices.agents)
            longest = int(np.diff(choices.first_row).max())
            built = learner.build(Task(model, agents, self._seed))
            built.reserve(agents, longest, longest * agents)
            self._kernel = _Kernel(model, built, self._seed).pack(model.binding)
        self._last = learner  # type: ignore[assignment]
        found = np.ones((len(choices.steps), model.action_count if whole else 1))
        with explained():
            self._kernel.run(self._turns, choices.states, self._payoffs, found)
        choose: Any = type(learner).choose
        if self._kernel.draws_in_learning and not is_ours(choose):
            raise InputError(
                f"{learner.name} draws at random as it learns, and has its own `choose`. It may "
                "settle on an action before its turn, as SARSA does, and then cannot be told what "
                "was really chosen. Draw only in `choose`, or fit it to series."
            )
        return found

    def _retune(self, learner: Learner) -> bool:
        """Building takes longer than many a replay, so settings change in place if they can."""
        last: Any = self._last
        if last is None or not (self._is_private and is_ours(type(learner))):
            return False
        before, now = last.settings(), learner.settings()
        changed = [name for name in now if now[name] != before[name]]
        personal = learner.personal + learner.personal_with_table
        if not all(
            n in personal and type(now[n]) is type(before[n]) and now[n] and before[n]
            for n in changed
        ):
            return False
        for name in changed:
            for part in parts_with(self._kernel.learner, name):
                setattr(part, name, now[name])
        return True
