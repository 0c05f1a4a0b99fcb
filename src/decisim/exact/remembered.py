"""Optima, remembered by everything that compiled code can see of a model, so never stale."""

import threading
from collections.abc import Callable
from typing import Any, TypeVar

from decisim.core.model import Model
from decisim.exact.optimum import MAX_ROUNDS, Optimum, optimise
from decisim.exact.tables import MAX_OUTCOMES, NotSolvable, tabulate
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
    if "_optimum" not in vars(model):
        vars(model)["_optimum"] = remembered(model, _solve if patient else _solve_soon, _size)
    optimum: Optimum = vars(model)["_optimum"]
    return optimum


def _solve(model: Model) -> Optimum:
    return optimise(tabulate(model))


def _solve_soon(model: Model) -> Optimum:
    tables = tabulate(model, most_outcomes=MAX_OUTCOMES // 20)
    rounds = min(max(_QUICK_ROUNDS, _QUICK_STATE_ROUNDS // tables.states), MAX_ROUNDS)
    return optimise(tables, most_rounds=rounds)


def _size(optimum: Optimum) -> int:
    return optimum.tables.nbytes + optimum.planned_values.nbytes + optimum.planned_pairs.nbytes


def remembered(model: M, work: Callable[[M], T], size: Callable[[T], int]) -> T:
    """`work(model)`, done once for equal models. It counts as start-up, not as a run's time."""
    if model.binding.interpreted:  # Plain Python can depend on anything.
        return work(model)
    key = work, model.name, model.horizon, Digests().of(model)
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
