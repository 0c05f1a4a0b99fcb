"""`Replicates`: starts run after run of one model, each in the memory of the last.

Building a run takes about a millisecond, which is more than many runs do. Whatever cannot be shown
to give the same numbers this way is built anew.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisim.catalog.composition import Composition
from decisim.core.mechanism import Mechanism, decides_in_python
from decisim.core.model import Model, building
from decisim.core.seeding import seed_key
from decisim.core.world import World
from decisim.native import kernel, unchecked, word_at
from decisim.native.image import Image, parts_of, regions_of
from decisim.native.origin import is_ours
from decisim.simulation.sameness import Globals, Outline, has_memos, part_at
from decisim.simulation.simulation import Simulation

_MOST_BYTES = 20_000_000  # Larger runs gain nothing.
_MOST_MISSES = 3  # in a row, after which it stops trying


def is_repeatable(model: Model, composition: Composition) -> bool:
    def holds_only_arrays(mechanism: Mechanism) -> bool:
        is_known = is_ours(type(mechanism)) or hasattr(mechanism, "source")
        inner = (each for each in mechanism.settings().values() if isinstance(each, Mechanism))
        is_compiled = not decides_in_python(mechanism)
        is_plain = is_known and is_compiled and not mechanism.spreads()
        return is_plain and all(map(holds_only_arrays, inner))

    is_compiled = model.replayable and not model.interpreted
    return is_compiled and all(holds_only_arrays(group.mechanism) for group in composition.groups)


class Replicates:
    """One thread's. A run that it has given out is over when the next is asked for."""

    def __init__(
        self,
        model: Model,
        composition: Composition,
        steps: int,
        lanes: int,
        stop: NDArray[np.int64] | None,
    ) -> None:
        self._model, self._options = composition.applied_to(model), (composition, lanes, stop)
        self._steps = steps
        self._lock = building(self._model, *(group.mechanism for group in composition.groups))
        self._template: _Template | None = None
        self._misses = self._regrowths = self._rows = 0

    def start(self, seed: int) -> Simulation:
        template = self._template
        if template and template.has_grown() and self._regrowths < _MOST_MISSES:
            # Growing again in each run would cost more than building it larger.
            self._rows, self._regrowths = len(template.simulation.crowd.agents), self._regrowths + 1
            template = None
        if template and template.is_constant:
            return template.start(seed, None)
        with self._lock:
            model = self._model._set_up(seed)
            outline = Outline(model) if self._misses < _MOST_MISSES else None
            if not (template and outline and template.fits(outline)):
                self._misses += 1
                template = self._template = _Template(
                    model, outline, self._steps, self._rows, *self._options
                )
                outline = None
            else:
                self._misses = 0
        return template.start(seed, outline)


class _Template:
    def __init__(
        self,
        model: Model,
        outline: Outline | None,
        steps: int,
        rows: int,
        composition: Composition,
        lanes: int,
        stop: NDArray[np.int64] | None,
    ) -> None:
        own = vars(model)
        is_seeded = "rng" in own or own.get("_reads_seed", False)
        kept = {place: array.copy() for place, array in outline.arrays.items()} if outline else {}
        model._declare()
        self.simulation = simulation = Simulation._unfounded(
            model, composition, lanes, stop, steps, rows
        )
        self._budget, self._is_new = simulation._budget, True
        self._rows = len(simulation.crowd.agents)
        self._image: Image | None = None
        self.is_constant = False
        parts = parts_of(simulation._loop) if outline else []
        size = sum(n for part in parts for _, n in regions_of(part))
        if not outline or size > _MOST_BYTES or any(map(has_memos, parts)):
            return
        self._facts, self._globals = outline.facts, Globals(parts)
        self._image = Image(parts)
        self.is_constant = not is_seeded and all(is_ours(type(part)) for part in parts)
        chances = simulation._loop.streams()
        self._keys = np.array([(each.address_of("key"), each._purpose) for each in chances])
        self._roots = [model, *model._kind_models()]
        # Planners and solvers work things out from a model's arrays as they are set up.
        is_open = isinstance(model, World) and not any(part._private for part in parts)
        is_open &= not any(each._solves for each in simulation.mechanisms)
        self._targets: dict[Any, NDArray[Any]] = {}
        self._fixed: dict[Any, bytes] = {}
        for (path, name), array in outline.arrays.items():
            target = part_at(model, path)._held.get(name)
            is_own = target is not None and (target is not array or array.flags.writeable)
            if is_open and is_own and target.shape == array.shape:
                self._targets[path, name] = _writable(target)
            else:
                self._fixed[path, name] = kept[path, name].tobytes()
        self._owners = {
            (path, name): own
            for (path, name), value in outline.objects.items()
            if name not in (part := part_at(model, path))._numba_type_.fields
            and (own := vars(part)).get(name) is not None
            and (own[name] is value or type(value) in (list, tuple))
        }

    def has_grown(self) -> bool:
        return self._image is not None and len(self.simulation.crowd.agents) > self._rows

    def fits(self, outline: Outline) -> bool:
        return (
            self._image is not None
            and outline.facts == self._facts
            and all(outline.arrays[place].tobytes() == kept for place, kept in self._fixed.items())
            and self._globals.are_as_they_were()
        )

    def start(self, seed: int, outline: Outline | None) -> Simulation:
        simulation = self.simulation
        if self._image and not self._is_new:
            self._image.put_back()
            _reseed(self._keys, seed)
            for root in self._roots:
                vars(root)["_seed"] = seed
                vars(root).pop("rng", None)
            if outline:
                for place, target in self._targets.items():
                    target[...] = outline.arrays[place]
                for place, own in self._owners.items():
                    own[place[1]] = outline.objects[place]
                if self._targets:
                    vars(simulation.model).pop("_optimum", None)
            simulation.history.clear()
            simulation._budget = self._budget
        self._is_new = False
        simulation._found()
        return simulation


def _writable(array: NDArray[Any]) -> NDArray[Any]:
    """A second view of an array that only this run has, and that its model may not write to."""
    was = array.flags.writeable
    array.flags.writeable = True
    view = array.view(np.ndarray)
    array.flags.writeable = was
    return view


@kernel
@unchecked
def _reseed(keys: NDArray[np.int64], seed: int) -> None:
    for place in range(len(keys)):
        word_at(keys[place, 0])[0] = np.int64(seed_key(seed, keys[place, 1]))
