"""How a planner's setting `others` becomes the agents that it imagines, and what they cost."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

from decisim.core import needs
from decisim.core.assignments import changes_layers
from decisim.core.mechanism import Rule, Task
from decisim.core.model import Model
from decisim.core.scope import UNLIMITED, Scope
from decisim.core.shared import has_shared_arrays
from decisim.mechanisms.others.actor import actor_for
from decisim.mechanisms.others.cast import Company
from decisim.mechanisms.others.neighbourhood import (
    REACH_OF_A_STEP,
    neighbourhood,
    usual_company,
    usual_count,
)
from decisim.mechanisms.others.plans import Rehearsal
from decisim.mechanisms.rules import Greedy

if TYPE_CHECKING:
    from decisim.mechanisms.uct.planner import UCT

MAX_LEVELS, MAX_PLANNERS = 8, 100
MAX_STEPS_IN_ALL = 1_000_000_000  # imagined for one decision, which takes about a minute
_TRIES_OF_EACH_ACTION = 4


@dataclass(frozen=True)
class _WithinPlan(Task):
    ticks_around: int = 0  # the most that the plans around it last


def _plans(mechanism: Any) -> bool:
    return hasattr(mechanism, "plans_rollouts")


def imagined_as(planner: "UCT", kind: Model) -> Any:
    """The rule or planner that agents of this kind are taken to follow; None to stand still."""
    others = planner.others
    is_default = "others" not in planner.given()
    if others is None or needs.EPISODES.met_by(kind) or (is_default and others.refusal(kind)):
        return None
    others = others.suited_to(kind)
    reads_shared_state = needs.agents_meet(kind) or has_shared_arrays(kind)
    if type(others) is Greedy and reads_shared_state and not kind.defines("appeal"):
        from decisim.mechanisms.uct.planner import OneStep

        return OneStep(width=_TRIES_OF_EACH_ACTION * kind.action_count)
    return others


def _each_kind(planner: "UCT", model: Model) -> list[tuple[Model, Any]]:
    return [(kind, imagined_as(planner, kind)) for kind in needs.world_of(model)._kind_models()]


def is_accompanied(planner: "UCT", model: Model) -> bool:
    return any(mechanism is not None for _, mechanism in _each_kind(planner, model))


def horizon_of(planner: "UCT", model: Model) -> int:
    """Later steps cost much in company, and count for nothing at a discount of 0."""
    return 1 if model.plan_discount == 0 and is_accompanied(planner, model) else planner.horizon


def _most(planner: "UCT", model: Model) -> int:
    return usual_company(model) if planner.neighbours is None else planner.neighbours


def problem(planner: "UCT", model: Model) -> str | None:
    if needs.EPISODES.met_by(model):
        is_given = planner.given().get("others") is not None
        return f"{model.name} has one agent, and so no `others`" if is_given else None
    for kind, mechanism in _each_kind(planner, model):
        if mechanism is not None and not (isinstance(mechanism, Rule) or _plans(mechanism)):
            return (
                f"`others` must be a rule or a planner, since imagined agents have no memory. In "
                f"{kind.name}, {mechanism.name} is neither"
            )
    if len(needs.world_of(model)._kind_models()) ** (planner.levels() - 1) > MAX_PLANNERS:
        return "its `others` are nested too deeply for this many kinds"
    for kind, mechanism in _each_kind(planner, model):
        if mechanism is not None and (reason := mechanism.refusal(kind)):
            return f"in `others`, {reason.rstrip('.')}"
    if (steps := _steps(planner, model, False)) > MAX_STEPS_IN_ALL:
        return (
            f"with these `others` a decision may imagine {steps:.1e} steps, over the limit of "
            f"{MAX_STEPS_IN_ALL:.0e}. Lower a `width`, a `horizon` or `neighbours`"
        )
    return None


def _steps(planner: "UCT", model: Model, is_inner: bool, before: int = 0) -> float:
    """At most, for one decision that comes `before` ticks into another's plan."""
    others = min(_most(planner, model), usual_count(model))
    horizon = horizon_of(planner, model)
    inner = [each for each in _each_kind(planner, model) if _plans(each[1])]
    own = (
        planner.width
        * (before + horizon)
        * (1 + others * (is_inner or is_accompanied(planner, model)))
    )
    if not inner:
        return float(own)
    is_sequential = needs.turns_of(model).mode == "sequential"
    # Where all choose at once, each first choice is made once a tick for all who ask.
    is_shared = not (is_sequential or before or inner[0][1].plans_rollouts)
    depth = horizon if inner[0][1].plans_rollouts else min(horizon, 3)  # that of the tree
    later = planner.width * others * (depth - is_shared)
    first = is_shared * max(_steps(each, kind, False) for kind, each in inner)
    return (
        own + first + later * max(_steps(each, kind, True, before + depth) for kind, each in inner)
    )


def company_for(planner: "UCT", task: Task, scope: Scope) -> Company | None:
    """None if it plans alone. `aggregate` alone needs one if it changes a layer, as rain does."""
    model, around = task.model, getattr(task, "ticks_around", None)
    if around is None and not (is_accompanied(planner, model) or changes_layers(model)):
        return None
    ticks, actors = (around or 0) + horizon_of(planner, model), []
    kinds = _each_kind(planner, model)
    for kind, mechanism in kinds:
        own, inner = task.of(kind), None
        if _plans(mechanism):
            inner = mechanism.prepare(_WithinPlan(**vars(own), ticks_around=ticks))
        actors.append(actor_for(own, scope, mechanism.rollout if inner else mechanism, inner))
    sight = math.inf if planner.sight == UNLIMITED else cast(int, planner.sight)
    reach = None if planner.reach is None else min(planner.reach, sight)
    near = neighbourhood(task, reach, _most(planner, model), int(min(REACH_OF_A_STEP, sight)))
    take_part = [mechanism is not None for _, mechanism in kinds]
    always = any(getattr(mechanism, "plans_rollouts", False) for _, mechanism in kinds)
    return Rehearsal(task, scope, actors, take_part, near, ticks, always)
