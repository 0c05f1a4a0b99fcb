"""What is shown of each run. The kind of panel for a model is chosen here, and only here."""

from decisim.core.model import Model
from decisim.explorer.panels.base import Panels
from decisim.explorer.panels.policy import PolicyPanels
from decisim.explorer.panels.population import MarketPanels, PopulationPanels
from decisim.explorer.panels.real_policy import RealPolicyPanels
from decisim.explorer.panels.space import SpacePanels

# The first that suits a model is used. The last suits any, and has no plots.
_KINDS: tuple[type[Panels], ...] = (
    SpacePanels,
    MarketPanels,
    PopulationPanels,
    PolicyPanels,
    RealPolicyPanels,
    Panels,
)


def panels_for(model: Model) -> type[Panels]:
    return next(kind for kind in _KINDS if kind.suits(model))
