"""`LayerUpdates`: what layers do at the start of each tick."""

from decisim.core.model import Model
from decisim.native import Compiled


class LayerUpdates(Compiled):
    """Has one type for every model, so that the loop is compiled once."""

    def __init__(self, model: Model) -> None:
        self.count = 0

    def advance(self) -> None:
        """Called once the clock shows the new tick."""
