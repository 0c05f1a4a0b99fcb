"""`Clock`: the time in a model."""

from decisim.native import Compiled


class Clock(Compiled):
    """The current step. All parts of a model share one, and a planner's view has its own."""

    _state_keys = {"now": "now"}

    def __init__(self) -> None:
        self.now = 0.0

    def _digest_parts(self) -> None:
        return None
