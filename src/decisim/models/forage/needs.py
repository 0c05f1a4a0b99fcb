"""What the mechanisms that are made for foragers need from a model."""

from decisim.core.needs import APPEAL, PLACES, Need

FORAGING = Need(
    "foragers with a `stock`, a `consumption` and a `food` layer, as in forage",
    lambda model: (
        "food" in model.layers()
        and "stock" in model.space.fields
        and hasattr(model, "consumption")
        and APPEAL.met_by(model)
        and PLACES.met_by(model)
    ),
)
