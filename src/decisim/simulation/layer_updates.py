"""`LayerUpdates`: what layers do at the start of each tick."""

import math
from functools import cache

from decisim.core.changing_layer import EagerLayer
from decisim.core.clock import Clock
from decisim.core.model import Model
from decisim.core.series import NumberSeries
from decisim.errors import InputError, RunError
from decisim.native import Binding, Compiled, optional


def _first_ending(model: Model) -> tuple[float, str]:
    """The last step that all of the model's series cover, and the message for going past it."""
    endings = [
        (*end, f"the layer `{n}`") for n, each in model.layers().items() for end in each._endings
    ]
    endings += [
        (last, f"it follows {source}", f"`{name}`")
        for owner in dict.fromkeys((model, *model._kind_models()))
        for name, part in vars(owner).items()
        if isinstance(part, NumberSeries)
        for last, source in part._endings
    ]
    if not endings:
        return math.inf, ""
    last, series, name = min(endings)
    return last, (
        f"{model.name}: {name} cannot go past step {last:,}, because {series}, which "
        "ends there. Give it more values, use ds.Series with `every` or repeat=True, or run "
        "fewer steps."
    )


def check_series(model: Model, steps: int) -> None:
    """Raise `InputError` if a series of one of the layers ends before step `steps`."""
    last, message = _first_ending(model)
    if steps > last:
        raise InputError(f"The run needs values up to step {steps:,}. {message}")


class _Update(Compiled, interface=True):
    """A link in a chain. The loop calls it through a pointer, and so compiles no layer's code."""

    @optional("run")
    def run(self) -> None:
        pass


class _Sweep(_Update):
    generic = True

    def __init__(self, layer: EagerLayer, rest: _Update) -> None:
        self.layer, self.rest = layer, rest

    def run(self) -> None:
        self.layer.advance()
        self.rest.run()


class _Ending(_Update):
    generic = True

    def __init__(self, clock: Clock, last_step: float, message: str, rest: _Update) -> None:
        self.clock, self.last_step, self.rest = clock, float(last_step), rest
        self.failure = _Failure(message).pack(Binding(interpreted=True))

    def run(self) -> None:
        if self.clock.now > self.last_step:
            self.failure.run()
        self.rest.run()


class _Failure(_Update):
    """Runs as plain Python, since compiled code could not name the series."""

    def __init__(self, message: str) -> None:
        self._message = message

    def run(self) -> None:
        raise RunError(self._message)


@cache
def _no_update() -> _Update:
    return _Update().pack()


class LayerUpdates(Compiled):
    """Has one type for every model, so that the loop is compiled once."""

    def __init__(self, model: Model) -> None:
        self.first = _no_update()
        for layer in model.layers().values():
            if isinstance(layer, EagerLayer):
                self.first = _Sweep(layer, self.first).pack()
        last_step, message = _first_ending(model)
        if message:
            self.first = _Ending(model.sim_clock, last_step, message, self.first).pack()

    def advance(self) -> None:
        """Called once the clock shows the new tick."""
        self.first.run()
