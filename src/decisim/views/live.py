"""What a picture needs of a live run."""

from typing import Any

from decisim.core import needs
from decisim.core.presentation import Presentation
from decisim.errors import unknown
from decisim.simulation.simulation import Simulation
from decisim.views.area import NETWORK, area_of, links_of
from decisim.views.colouring import colour_choices
from decisim.views.network_layout import MOST_NODES, NetworkLayout
from decisim.views.scene import Subject


class Watcher:
    """Follows one run from step to step, and keeps the layout of its network."""

    def __init__(self) -> None:
        self._layout: NetworkLayout | None = None

    def subject(self, simulation: Simulation, layer: str) -> Subject:
        model, agents, links = simulation.model, simulation.agent_columns(), None
        area = area_of(model)
        assert area
        if area.space == NETWORK:
            links = self._links(simulation)
            self._layout = self._layout or NetworkLayout(agents["agent"], links)
        levels = model.layers()[layer].levels() if layer else None
        heading = Presentation.of(type(model)).heading
        return Subject(area, agents, levels, links, self._layout, heading)

    def _links(self, simulation: Simulation) -> dict[str, Any] | None:
        is_hopeless = self._layout and not self._layout.follows_links
        if is_hopeless or simulation.population > MOST_NODES:
            return None
        return links_of(simulation.model)

    def forget_layout(self) -> None:
        self._layout = None


def layers_of(simulation: Simulation) -> list[str]:
    """Those that can be drawn under the agents."""
    return list(simulation.model.layers()) if needs.MAP.met_by(simulation.model) else []


def colours_of(simulations: list[Simulation]) -> list[str]:
    """What the agents of these runs can be coloured by. The default comes first."""
    agents = {name: values for s in simulations for name, values in s.agent_columns().items()}
    declared = Presentation.of(type(simulations[0].model))
    for name in filter(None, (declared.colour, *declared.heading, *declared.categories)):
        if name not in {*agents, "kind"}:
            raise unknown("column in the model's Presentation,", name, agents)
    is_mix = any(group.count for each in simulations for group in each.composition.groups)
    return colour_choices(agents, declared, is_mix)
