"""`uct`: the planner's settings, and how they become a tree and an imagination."""

import inspect
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from decisim.core import needs
from decisim.core.action_space import action_columns
from decisim.core.chance import Chance
from decisim.core.crowd import Crowd
from decisim.core.mechanism import Mechanism, Rule, Task, rule_from
from decisim.core.model import Model
from decisim.core.needs import Need
from decisim.core.scope import UNLIMITED
from decisim.core.settings import setting
from decisim.errors import InputError
from decisim.exact.tables import has_real_fields
from decisim.mechanisms.others.cast import Company
from decisim.mechanisms.rules import OwnRule, Random
from decisim.mechanisms.uct import others
from decisim.mechanisms.uct.imagination import Imagination
from decisim.mechanisms.uct.tree import Tree
from decisim.mechanisms.uct.widening import WideningTree
from decisim.native import State, python_only, records, resized

# These keep one decision under about a second, and its tree under about a gigabyte.
MAX_IMAGINED_STEPS = 20_000_000
MAX_EDGES = 40_000_000
_USUAL_WIDENING = 0.5


class UCT(Mechanism):
    """Plans by simulating its own future, and that of the agents near it."""

    name = "uct"
    needs: ClassVar[tuple[Need, ...]] = (needs.REPLAY,)
    generic = True
    splits = True
    _state_keys = {"reasons": "roots", "imagination": "simulator"}
    # A subclass names another to give the planner its own reward or picture of the world.
    imagination: ClassVar[type[Imagination]] = Imagination
    # As one of another planner's `others`, it plans in rollouts too.
    plans_rollouts: ClassVar[bool] = False

    horizon: int = setting(8, "Steps that it looks ahead", ge=1, le=10_000)
    width: int = setting(1000, "Simulations for each decision", ge=1, le=1_000_000)
    exploration: float = setting(0.3, "Exploration, as a share of the range of returns", ge=0)
    rollout: Rule = setting(Random(), "The rule that finishes each simulation")
    resolution: float | None = setting(None, "Real state fields this close share a node", gt=0)
    group: Callable[[Any, State], int] | None = setting(
        None, "A function of (model, state); states with one value share a node"
    )
    widening: float | None = setting(
        None, "How fast it adds real actions and outcomes; 0 keeps to the list", ge=0, le=0.9
    )
    sight: int | None = setting(
        None, "How many cells away it sees; no limit if none", ge=0, le=1000
    )
    noise: float = setting(0.0, "Standard deviation of its error about a cell's level", ge=0)
    others: Mechanism | None = setting(
        OwnRule(), "The rule or planner that it imagines others following; they stand still if none"
    )
    reach: float | None = setting(None, "How far away those others may be", ge=0, le=1e9)
    neighbours: int | None = setting(
        None,
        "The most others that it imagines; by default 12 on a grid, a map or a plane",
        ge=0,
        le=10_000,
    )

    def __init__(self, **values: Any) -> None:
        for name in ("rollout", "others"):
            if inspect.isfunction(values.get(name)):
                values[name] = rule_from(values[name])
        super().__init__(**values)
        inner = self.others.spreads() if self.others else {}
        for name in (*self.spreads().keys() & {"reach", "neighbours"}, *inner):
            raise InputError(f"{self.name}: `{name}` cannot differ between imagined agents.")

    @python_only
    def levels(self) -> int:
        """How many planners deep it thinks, itself included."""
        return 1 + (self.others.levels() if isinstance(self.others, UCT) else 0)

    def check(self) -> None:
        if self.levels() > others.MAX_LEVELS:
            raise InputError(f"{self.name}: planners may nest up to {others.MAX_LEVELS} deep.")
        if self.width * self.horizon > MAX_IMAGINED_STEPS:
            raise InputError(
                f"{self.name}: width × horizon is {self.width * self.horizon:,}, over the limit "
                f"of {MAX_IMAGINED_STEPS:,}. Lower one of them."
            )
        if self.resolution is not None and self.group is not None:
            raise InputError(f"{self.name}: give `resolution` or `group`, not both.")

    def refusal(self, model: Model) -> str | None:
        if (self.sight is not None or self.noise > 0) and not needs.PLACES.met_by(model):
            return f"{self.name}: `sight` and `noise` need {needs.PLACES.what}."
        if self.width * model.action_count > MAX_EDGES:
            return (
                f"{self.name}: width × actions is {self.width * model.action_count:,}, over the "
                f"limit of {MAX_EDGES:,}. Lower the width."
            )
        if reason := Mechanism.refusal(self, model) or self.rollout.refusal(model):
            return reason
        reason = others.problem(self, model)
        return reason and f"{self.name}: {reason}."

    def setup(self, task: Task) -> None:
        self.tree = self._tree(task.model)
        self.farthest = others.horizon_of(self, task.model)
        self.sight = UNLIMITED if self.sight is None else self.sight
        self.simulator = self.imagination(task, self)
        self.company: Company = getattr(self.simulator.steps, "company", None) or Company()
        self.explains = task.explain
        self.roots = records(
            (0, self.tree.most_at_root), action=float, visits=int, value=float, chosen=bool
        )
        del self.rollout, self.group, self.others  # The imagination has them.
        # Their types vary, and each would be compiled anew.
        self.reach = self.neighbours = self.widening = None

    @python_only
    def _tree(self, model: Model) -> Any:
        """A world's real fields alone do not make it widen: most are stocks with few outcomes."""
        is_grouped = self.resolution is not None or self.group is not None
        has_real_outcomes = has_real_fields(model) and not is_grouped
        widening = self.widening
        if widening is None:
            is_real = model.real_actions or (has_real_outcomes and needs.EPISODES.met_by(model))
            widening = _USUAL_WIDENING * is_real
        if widening == 0:
            return Tree(self.width, self.horizon, model.options)
        return WideningTree(self.width, self.horizon, model, widening, has_real_outcomes)

    def reserve(self, agents: int, ticks: int, transitions: int) -> None:
        self.company.reserve()
        if self.explains:
            self.roots = resized(self.roots, agents)

    def survey(self, model: Model, crowd: Crowd, chance: Chance) -> None:
        self.simulator.notice(crowd)
        self.company.survey(chance)

    def welcome(self, model: Model, agent: int, parent: int, chance: Chance) -> None:
        if self.explains:
            self._forget_reasons(agent)

    def decide(self, model: Model, agent: int, state: State, chance: Chance) -> float:
        self.company.gather(state, chance)
        self.simulator.look(state, self.sight, self.noise, chance)  # type: ignore[arg-type]
        horizon = min(self.horizon, self.farthest)
        best = self.tree.search(self.simulator, self.width, horizon, self.exploration, chance)
        self.simulator.commit(best)
        self.effort = self.width
        if self.explains:
            self._keep_reasons(agent, best)
        return float(best)

    def _forget_reasons(self, agent: int) -> None:
        for action in range(self.roots.shape[1]):
            self.roots[agent, action].visits = 0

    def _keep_reasons(self, agent: int, best: float) -> None:
        self._forget_reasons(agent)
        for place in range(self.tree.tried_at_root()):
            kept = self.roots[agent, place]
            self.tree.report(place, kept)
            kept.chosen = kept.action == best

    def reasons(self, model: Model, agent: int) -> dict[str, Any] | None:
        root = self.roots[agent]
        tried = np.sort(root[root["visits"] > 0], order="action")
        columns = {name: tried[name].copy() for name in ("visits", "value", "chosen")}
        return action_columns(model, tried["action"].copy()) | columns


class OneStep(UCT):
    """`greedy` within a plan, where only a replay of that plan can show what an action pays."""

    name = "greedy"
    plans_rollouts = True

    horizon: int = 1
    exploration: float = 10.0
    widening: float | None = 0.0
    others: Mechanism | None = None
