"""`Panels`: the interface of a row of panels, one for each run."""

from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar

from bokeh.models import UIElement

from decisim.core.model import Model
from decisim.explorer.charts import Updates
from decisim.explorer.run import Run
from decisim.explorer.templating import html
from decisim.simulation.simulation import Simulation
from decisim.views.style import Style


class Panels:
    """One object draws all the runs, so that they share their axes and colours.

    It is made and read on the worker's thread. Its event handlers run on the event loop, so they
    use only what the last frame showed, and call `redraw`.
    """

    option_title: ClassVar[str] = ""
    numbers: ClassVar[tuple[str, ...]] = ()  # series whose current values head each panel
    height_per_width = 0.0  # the most that one panel can use

    @staticmethod
    def suits(model: Model) -> bool:
        return True

    @staticmethod
    def options(simulation: Simulation) -> list[str]:
        """What the user may choose to see, such as a layer. The first is the default."""
        return []

    @staticmethod
    def colours(runs: Sequence[Run]) -> list[str]:
        """What the user may colour agents by. The first is the default."""
        return []

    def __init__(
        self,
        runs: Sequence[Run],
        styles: Sequence[Style],
        group_styles: Mapping[str, Style],
        option: str,
        redraw: Callable[[], None],
    ) -> None:
        self.styles, self.group_styles = styles, group_styles
        self.option, self.redraw = option, redraw
        self.colour = ""  # one of `colours`, which may change between frames
        self.followed: tuple[int, int] | None = None  # run, agent
        self.key = html("key", [], "This model has no solution to draw a policy against.")
        self.tools: list[UIElement] = []
        self.plots: list[list[UIElement]] = self.build(runs)

    def build(self, runs: Sequence[Run]) -> list[list[UIElement]]:
        """Each run's plots, from the top down. It may also set `key` and `tools`."""
        return [[] for _ in runs]

    def read(self, runs: Sequence[Run]) -> Updates:
        return []

    def follow(self, run: int, agent: int | None) -> None:
        self.followed = None if agent is None else (run, agent)
        self.redraw()
