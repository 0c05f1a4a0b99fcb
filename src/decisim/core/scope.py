"""`Scope`: how long the changes in a planner's private view last, and what it can sense."""

from typing import Any

from decisim.core.chance import Chance
from decisim.core.clock import Clock
from decisim.native import Compiled

UNLIMITED = -1


class Senses(Compiled):
    """How well a planner sees the cells around its own."""

    def __init__(self, limited: bool) -> None:
        self.limited = limited
        self.row = self.column = 0
        self.sight = UNLIMITED
        self.noise = 0.0
        self.noise_key = 0

    def sees(self, row: int, column: int) -> bool:
        distance = max(abs(row - self.row), abs(column - self.column))
        return self.sight == UNLIMITED or distance <= self.sight


class Scope(Compiled):
    """Numbers the decisions and the plans of one private view.

    An entry of the view counts only if it bears the current number, so nothing is ever cleared.
    Unless `regrows`, the cells that a plan has not touched stay as they were at the decision.
    """

    _state_keys = {"decision": "decision"}

    def __init__(self, limited_senses: bool = False, regrows: bool = True) -> None:
        self.clock, self.senses, self.regrows = Clock(), Senses(limited_senses), regrows
        self.decided_at = 0.0
        self.decision, self.plan = 0, 1
        self._views: dict[int, Any] = {}  # by the id of the real thing
        self._layers = 0

    def _digest_parts(self) -> Any:
        return self.senses.limited, self.regrows

    def start_decision(self, now: float, chance: Chance) -> None:
        self.decision += 1
        self.decided_at = now
        if self.senses.noise > 0:
            self.senses.noise_key = chance.integer(0, 2**62)
        self.start_plan()

    def start_plan(self) -> None:
        self.plan += 1
        self.clock.now = self.decided_at
