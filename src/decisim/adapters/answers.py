"""`Answers`: checks the actions that a Python policy returns."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisim.adapters.controls import ActionFilter, given_numbers
from decisim.core.action_space import real_actions_of
from decisim.core.model import Model
from decisim.errors import RunError
from decisim.native import Compiled, kernel, state_at
from decisim.native.faults import at_line

_ROUNDING = 1e-6  # of a range; networks work in 32 bits

Floats = NDArray[np.float64]


class _Replacer(Compiled):
    def __init__(self, model: Model) -> None:
        self.model, self.action_filter = model, ActionFilter(model, False)

    @kernel
    def replace_illegal(self, states: NDArray[np.int64], actions: Floats) -> None:
        for row in range(len(actions)):
            state = state_at(states, row)
            actions[row] = self.action_filter.legal_action(self.model, state, actions[row])


class Answers:
    """A wrong one raises a `RunError` that quotes `source`, the function that gave it."""

    def __init__(self, model: Model, strict: bool, source: Callable[..., Any] | None) -> None:
        self._model, self._strict, self._source = model, strict, source

    def numbers(self, actions: Any, legal: NDArray[np.bool_], ids: NDArray[np.int64]) -> Floats:
        """The number of each agent's action."""
        model, count = self._model, len(legal)
        axes = real_actions_of(model).axes
        if actions is None:
            raise self._fault("must return an action for each agent, not None")
        try:
            numbers = given_numbers(model, actions, count)
        except RuntimeError as error:  # as from a tensor that still has its gradient
            raise self._fault(f"returned what NumPy cannot read: {error}".rstrip(".")) from None
        except (TypeError, ValueError):
            wanted = (count, len(axes)) if len(axes) > 1 else (count,)
            is_array = hasattr(actions, "shape") and np.asarray(actions).dtype.kind in "biuf"
            got = f"the shape {tuple(actions.shape)}" if is_array else f"{actions!r:.60}"
            raise self._fault(
                f"must return numbers of the shape {wanted}, one action an agent, not {got}"
            ) from None
        given = np.asarray(actions, dtype=float).reshape(count, -1)
        wrong = np.isnan(numbers)
        if model.real_actions and self._strict:
            slack = _ROUNDING * (axes["high"] - axes["low"])
            wrong |= ((given < axes["low"] - slack) | (given > axes["high"] + slack)).any(axis=1)
        elif self._strict and not wrong.any():
            wrong = ~legal[np.arange(count), numbers.astype(np.int64)]
        if wrong.any():
            row = int(wrong.argmax())
            listed = ", ".join(map(str, np.flatnonzero(legal[row])))
            allowed = ", ".join(f"{each['low']:g} to {each['high']:g}" for each in axes)
            raise self._fault(
                f"chose {_shown(given[row])} for agent {ids[row]}, "
                f"whose legal actions are {allowed or listed:.80}"
            )
        return numbers

    def made_legal(self, numbers: Floats, states: NDArray[np.int64]) -> Floats:
        """No mask can say whether a real action is legal, so a single-agent model is asked."""
        model, found = self._model, numbers.copy()
        if model.defines("legal"):
            self._replacer.replace_illegal(states, found)
        if self._strict and len(wrong := np.flatnonzero(found != numbers)):
            action = real_actions_of(model).components(numbers)[wrong[0]]
            state = model.space.state_class.from_buffer_copy(states[wrong[0]])
            raise self._fault(f"chose {_shown(action)}, which is not legal in {state}")
        return found

    @cached_property
    def _replacer(self) -> _Replacer:
        return _Replacer(self._model).pack(self._model.binding)

    def _fault(self, problem: str) -> RunError:
        message, code = f"the policy {problem}.", getattr(self._source, "__code__", None)
        return RunError(
            at_line(code.co_filename, code.co_firstlineno, message) if code else message
        )


def _shown(components: Floats) -> str:
    return ", ".join(f"{each:g}" for each in components)
