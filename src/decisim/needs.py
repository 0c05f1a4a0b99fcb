"""`ds.needs`: what a mechanism may declare that it needs from a model."""

from decisim.core.needs import *  # noqa: F403
from decisim.models.forage.needs import FORAGING as FORAGING
