"""Finds the user's line for a fault that the loop itself has noticed."""

from types import CodeType

from decisim.core.action_space import has_components
from decisim.core.agents.header import kind_of
from decisim.core.model import Model
from decisim.core.needs import kinds_of
from decisim.errors import RunError
from decisim.mechanisms.rules import OwnRule
from decisim.native import state_at
from decisim.native.faults import at_line
from decisim.simulation.loop import NOBODY, Loop


def model_of(loop: Loop, row: int) -> Model:
    """The model or kind that the agent in a row follows, even before it has a slot."""
    if row == NOBODY or not kinds_of(loop.model):
        return loop.model
    return loop.model._kind_models()[kind_of(state_at(loop.crowd.states, row))]


class Faults:
    def __init__(self, loop: Loop) -> None:
        self._loop = loop

    def hook_named_in(self, message: str) -> CodeType:
        named = (hook for hook in ("observe", "appeal") if message.startswith(f"`{hook}`"))
        hook = next(named, "legal" if "no legal action" in message else "step")
        code: CodeType = getattr(
            type(model_of(self._loop, getattr(self._loop, "acting", NOBODY))), hook
        ).__code__
        return code

    def noticed(self) -> RunError | None:
        loop, crowd = self._loop, self._loop.crowd
        if (row := loop.faulty_state) != NOBODY:
            model = model_of(self._loop, row)
            hook = "step" if loop.step else "start"
            culprit, problem = getattr(type(model), hook), model.space.fault(crowd.states[row])
        elif (row := loop.faulty_action) != NOBODY:
            model, mechanism = (
                model_of(self._loop, row),
                type(loop.groups[crowd.agents[row].group].mechanisms[0]),
            )
            culprit = getattr(mechanism, "source", None) or getattr(
                mechanism, "choose", mechanism.decide
            )
            culprit = type(model).rule if mechanism is OwnRule else culprit
            state = model.space.state_class.from_buffer_copy(crowd.states[row])
            action = f"{crowd.actions[row]:g}"
            if has_components(model.actions):  # A component out of its range makes it NaN.
                action = "an action" if action == "nan" else model.as_action(crowd.actions[row])
            problem = f"{mechanism.name} chose {action}, which is not legal in {state}"
        else:
            return None
        code = getattr(culprit, "__func__", culprit).__code__
        return RunError(
            at_line(code.co_filename, code.co_firstlineno, f"at step {loop.step}, {problem}.")
        )
