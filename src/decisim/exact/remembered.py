"""Optima, remembered by everything that compiled code can see of a model, so never stale."""

import threading
from collections.abc import Callable
from typing import Any, TypeVar

from decisim.core.action_space import intervals_of
from decisim.core.model import Model
from decisim.exact.approximation import Approximation
from decisim.exact.optimum import MAX_ROUNDS, Optimum, optimise
from decisim.exact.refinement import approximate
from decisim.exact.tables import MAX_OUTCOMES, IsContinuous, NotSolvable, has_real_fields, tabulate
from decisim.memo import Memo
from decisim.native.compiler import compile_clock
from decisim.native.digest import Digests

T = TypeVar("T")
M = TypeVar("M", bound=Model)
_QUICK_ROUNDS, _QUICK_STATE_ROUNDS = 40, 5_000_000
_answers: Memo[Any] = Memo(256_000_000, 256)
_lock = threading.RLock()


def optimum_of(model: Model, patient: bool = True) -> Optimum:
    """The optimum of a built model. Raises `NotSolvable` with the reason if it has none.

    Unless `patient`, it also refuses a model that takes more than seconds to list or to solve.
    """
    if has_real_fields(model) or isinstance(found := best_of(model, patient, False), Approximation):
        raise IsContinuous(f"{model.name} is continuous, so its optimum is only approximate.")
    return found


def best_of(
    model: Model, patient: bool = True, approximates: bool = True
) -> Optimum | Approximation:
    """As `optimum_of`, but a continuous model gets an approximation."""
    if "_optimum" not in vars(model):
        try:
            vars(model)["_optimum"] = remembered(model, _solve if patient else _solve_soon, _size)
        except IsContinuous:
            if not approximates:
                raise
            work = _approximate if patient else _approximate_soon
            vars(model)["_optimum"] = remembered(model, work, _size_of_plans)
    found: Optimum | Approximation = vars(model)["_optimum"]
    return found


def is_continuous(model: Model) -> bool:
    """Whether it has real fields, or once it is built, turns out to make continuous draws."""
    if has_real_fields(model) or not model.is_packed():
        return has_real_fields(model)
    return isinstance(best_of(model), Approximation)


def _approximate(model: Model) -> Approximation:
    return approximate(model)


def _approximate_soon(model: Model) -> Approximation:
    return approximate(model, patient=False)


def _size_of_plans(found: Approximation) -> int:
    return 4 * found.planned_values.nbytes


def _solve(model: Model) -> Optimum:
    return optimise(tabulate(model))


def _solve_soon(model: Model) -> Optimum:
    tables = tabulate(model, most_outcomes=MAX_OUTCOMES // 20)
    rounds = min(max(_QUICK_ROUNDS, _QUICK_STATE_ROUNDS // tables.states), MAX_ROUNDS)
    return optimise(tables, most_rounds=rounds)


def _size(optimum: Optimum) -> int:
    return optimum.tables.nbytes + optimum.planned_values.nbytes + optimum.planned_pairs.nbytes


def remembered(model: M, work: Callable[[M], T], size: Callable[[T], int], also: Any = None) -> T:
    """`work(model)`, done once for equal models. It counts as start-up, not as a run's time."""
    if model.binding.interpreted:  # Plain Python can depend on anything.
        return work(model)
    declared = repr((model.space.fields, intervals_of(model.actions)))  # Ranges are not compiled.
    key = (
        work,
        model.name,
        model.horizon,
        declared,
        Digests().of(model),
        also and Digests().of(also),
    )
    with compile_clock.running(), _lock:
        if (answer := _answers.get(key)) is None:
            try:
                answer = work(model)
                _answers.put(key, answer, size(answer))
            except NotSolvable as error:
                _answers.put(key, answer := type(error)(str(error)), 0)
    if isinstance(answer, NotSolvable):
        raise type(answer)(str(answer))
    found: T = answer
    return found
