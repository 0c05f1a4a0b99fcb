"""`Game`: a world in which all choose at once, and are paid by who did what."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from decisim.core.agents.header import row_of, set_last_action, take_income
from decisim.core.agents.space import Space
from decisim.core.chance import Chance
from decisim.core.model import Model
from decisim.core.needs import has_events, spaces_of, turns_of, world_of
from decisim.core.outcome import Outcome, checked
from decisim.core.presentation import Presentation
from decisim.core.ticks import measure
from decisim.core.world import World, known_mean, last_fifth
from decisim.errors import InputError
from decisim.native import (
    Compiled,
    State,
    kind_mask,
    python_only,
    raw_fields,
    raw_reals,
    read_only,
    tag,
    takes_lists,
)
from decisim.native.compiled import class_constants
from decisim.spaces.matching import Matching


class Payoffs(Compiled):
    """The table of a game in normal form, with an axis for each player's action.

    One table makes a symmetric game: its first axis is the agent's own action. Otherwise give one
    for each role, all with the axes in the order of the roles. An agent's role is its `id` % that.

    Args:
        *tables: One table, or as many as each has axes.
    """

    def __init__(self, *tables: ArrayLike) -> None:
        try:
            stack = np.array(tables, dtype=float)
        except (ValueError, TypeError):
            raise InputError(
                "Payoff tables must be full tables of numbers, of one shape."
            ) from None
        self.roles, self.players = len(stack), stack.ndim - 1
        if self.players < 2 or self.roles not in (1, self.players) or stack.size == 0:
            raise InputError(
                "Give ds.Payoffs one table for a symmetric game, or one for each player. A table "
                f"has an axis for each player, but these are {self.roles} with {self.players} axes."
            )
        if self.roles == 1 and len(set(stack.shape[1:])) > 1:
            raise InputError(
                f"One payoff table makes a symmetric game, so it cannot be {stack.shape[1:]}. Give "
                "one table for each player, as in ds.Payoffs(first, second)."
            )
        if not np.isfinite(stack).all():
            raise InputError("A payoff cannot be NaN or infinite.")
        self.values = stack.reshape(self.roles, -1)
        self.choices = np.array(stack.shape[1:])  # how many actions each axis has
        self.strides = np.array(stack.strides[1:]) // stack.itemsize

    def role(self, state: State) -> int:
        """The number of the agent's table.

        Args:
            state: The agent.
        """
        return int(state.id % self.roles) if self.roles > 1 else 0

    def of(self, state: State, action: int, others: Any) -> float:
        """What an action pays against the others' last ones. In a game of two, against each.

        Args:
            state: The agent.
            action: Its action.
            others: A list of its opponents. Those of its own role do not count.
        """
        role, total, met = self.role(state), 0.0, 0
        own = cell = action * self.strides[role]
        for other in others:
            if self.roles == 1 or self.role(other) != role:
                met += 1
                axis = self.role(other) if self.roles > 1 else min(met, self.players - 1)
                cell += max(other.last_action, 0) * self.strides[axis]
                if self.players == 2:
                    total, cell = total + self.values[role, cell], own
                elif met >= self.players:
                    raise ValueError("an agent has more opponents than its payoff table has axes")
        is_whole = self.players > 2 and met == self.players - 1
        return float(self.values[role, cell] if is_whole else total)


class _Everyone(Space):
    """All play together."""

    _has_neighbours = False

    @takes_lists
    def near(self, state: State, radius: int = 1, kind: Any = None) -> Any:
        roster, own = self.roster, row_of(state)
        found, count, all_live = roster.open_list(), 0, roster.count(kind) == roster.counts.rows
        for row in range(roster.rows.listed(roster.counts.rows)):
            found[count] = roster.rows.candidate(row)
            count += (row != own) & (all_live or roster.is_of(row, kind_mask(roster, kind)))
        return roster.listed(roster.close_list(count), kind)


class Game(World):
    """Set `self.payoffs` to a `ds.Payoffs` in `setup`, or set `self.actions` and write `payoff`.

    All play together, unless it has a space: a `ds.Matching` for random pairs or sets, and a grid
    or a network for neighbours.
    """

    agents: int = 2
    discount: float = 0.0

    _presentation: ClassVar[Presentation] = Presentation(
        headline={"mean_reward": "higher"},
        series=("mean_action", "reward"),
        minor=("population",),
        mechanisms=("rule", "random", "greedy", "ewa", "q-learning"),
    )
    payoffs: ClassVar[Payoffs]

    @takes_lists
    def opponents(self, state: State) -> Any:
        """A list of those that an agent plays with: by default, its neighbours in the game's space.

        Args:
            state: The agent.
        """
        return self.sim_opponents.near(state, self.sim_reach)

    def payoff(self, state: State, action: Any, others: Any) -> float:
        """What an agent earns. It may change nothing, and by default reads `self.payoffs`.

        Args:
            state: The agent.
            action: Its action.
            others: A list of its opponents. Their choices are their `last_action`.
        """
        return self.payoffs.of(state, action, others)

    def step(self, state: State, action: Any, chance: Chance) -> Outcome:
        reward = read_only(self)._paid(read_only(state), action)
        is_imagined = self.sim_agents.roster.rows.is_private()
        return 0.0 if is_imagined and self._awaits_first_actions(reward) else reward

    def _awaits_first_actions(self, reward: float) -> bool:
        """Real actions are NaN until they are first taken, and so is a payoff against them."""
        if reward != reward:
            for agent in self.everyone():
                if agent.last_action != agent.last_action:
                    return True
        return False

    def _paid(self, state: State, action: Any) -> float:
        return self.payoff(state, action, self.opponents(state))

    def _pay_all(self) -> None:
        """Each reward waits as income, since a payoff may read the last ones."""
        roster = self.sim_agents.roster
        for row in range(roster.counts.rows):
            state = read_only(roster.at(row))
            reward = checked(read_only(self)._paid(state, state.last_action)).real
            raw_reals(state)[tag.INCOME] = reward
        for row in range(roster.counts.rows):
            raw_reals(roster.at(row))[tag.LAST_REWARD] = take_income(roster.at(row))

    def legal(self, state: State, action: Any) -> bool:
        return bool(self.sim_roles == 1 or action < self.sim_choices[self._role(state)])

    def observe(self, state: State) -> int:
        """Unless this is overridden, a learner sees only its role."""
        return self._role(state)

    def _role(self, state: State) -> int:
        return int(state.id % self.sim_roles) if self.sim_roles > 1 else 0

    def appeal(self, state: State, action: Any) -> float:
        """The payoff if the opponents do as they last did."""
        last = raw_fields(state)[tag.LAST_ACTION]
        set_last_action(state, action, self.real_actions)  # `payoff` may read it from there.
        reward = self._paid(state, action)
        raw_fields(state)[tag.LAST_ACTION] = last
        return 0.0 if self._awaits_first_actions(reward) else reward

    @measure
    def mean_action(self) -> float:
        """The mean of the last choices. With two actions, it is the share that took the second."""
        total, count = 0.0, 0
        for agent in self.everyone():
            has_chosen = agent.last_action >= self.lowest
            total, count = total + (agent.last_action if has_chosen else 0), count + has_chosen
        return total / count if count else np.nan

    def metrics(self, series: Mapping[str, NDArray[np.float64]]) -> dict[str, float]:
        late = {n: known_mean(last_fifth(series[n])) for n in series.keys() & {"mean_action"}}
        found = super().metrics(series) | late
        if is_one_shot(self) and not (self.defines("fertile") or has_events(self)):
            del found["final_population"], found["carrying_capacity"]
        return found

    def defines(self, hook: str) -> bool:
        if hook == "legal" and type(self).legal is Game.legal:
            return len(set(self.sim_choices.tolist())) > 1
        return super().defines(hook)

    def _check_kinds(self, kinds: Sequence[Any]) -> None:
        raise InputError(
            f"{self.name}: a ds.Game has no kinds. Give ds.Payoffs a table for each role, or "
            "subclass ds.World."
        )

    def _declare(self) -> None:
        own = vars(self)
        found = class_constants(type(self)) | own
        table: Any = found.get("payoffs")
        has_table = isinstance(table, Payoffs)
        if not has_table and type(self).payoff is Game.payoff and type(self).step is Game.step:
            raise InputError(
                f"{self.name} needs `self.payoffs = ds.Payoffs(table)`, or a method "
                "`payoff(self, state, action, others)`."
            )
        own.setdefault("state", {})
        if "actions" in found or has_table:
            own["actions"] = found["actions"] if "actions" in found else max(table.choices)
        spaces = [part for part in found.values() if isinstance(part, Space)]
        self.sim_roles = int(table.roles) if has_table else 1
        self.sim_choices = table.choices if has_table and table.roles > 1 else np.full(1, 2**62)
        if type(self).observe is Game.observe:
            self.observations = self.sim_roles
        self.sim_opponents: Any = spaces[0] if spaces else _Everyone()
        self.sim_reach = getattr(self.sim_opponents, "_radius", 1)
        if type(self).opponents is Game.opponents and (
            len({*map(id, spaces)}) > 1 or not self.sim_reach
        ):
            problem = "several spaces" if self.sim_reach else "a plane with no `radius`"
            raise InputError(f"{self.name} has {problem}, so it needs `opponents(self, state)`.")
        super()._declare()
        if has_table:
            self._check_table(table, self.sim_opponents)

    @python_only
    def _check_table(self, table: Payoffs, space: Space) -> None:
        if self.real_actions:
            raise InputError(f"{self.name}: a ds.Interval of actions needs `payoff`, not a table.")
        if self.action_count != max(table.choices):
            raise InputError(
                f"{self.name} has {self.action_count} actions, but its payoff table has "
                f"{max(table.choices)}."
            )
        if isinstance(space, Matching):
            is_fit = space.size == table.players or (table.players == 2 and table.roles == 1)
            if not is_fit or space.roles != table.roles:
                roles = ", roles=True" * (table.roles > 1)
                raise InputError(
                    f"{self.name}: these payoffs need ds.Matching({table.players}{roles})."
                )
        elif table.players > 2 and not isinstance(space, _Everyone):
            raise InputError(f"{self.name}: games with neighbours take a table for two players.")
        elif table.players > 2 and self.agents != table.players:
            raise InputError(
                f"{self.name}: its payoff table is for {table.players} players, but it has "
                f"{self.agents:,} agents. Change `agents`, or add ds.Matching({table.players}). "
                "For two players with a table each, write ds.Payoffs(first, second)."
            )


def roles_of(model: Model) -> int:
    """An agent's role is its `id` % this."""
    matchings = [space.roles for space in spaces_of(world_of(model)) if isinstance(space, Matching)]
    return max([model.sim_roles if isinstance(model, Game) else 1, *matchings])


def is_one_shot(model: Model) -> bool:
    """Whether `payoff` alone says what a tick pays."""
    plain = isinstance(model, Game) and type(model).step is Game.step
    return plain and turns_of(model).mode != "sequential" and not model.defines("aggregate")
