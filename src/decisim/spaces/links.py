"""`Links`: links as a source lists them, with any repeats and loops."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisim.errors import InputError
from decisim.spaces.graph import Graph, check_size


@dataclass(frozen=True)
class Links:
    """Link k leads from `names[sources[k]]` to `names[targets[k]]`."""

    names: Sequence[Any]
    sources: NDArray[np.integer[Any]]
    targets: NDArray[np.integer[Any]]
    weights: NDArray[np.float64] | None = None
    directed: bool | None = None  # None if the source does not say
    attributes: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    place: Callable[[int], str] = "link {}".format  # where link k stands, for messages

    def graph(self, directed: bool | None, nodes: int | None) -> Graph:
        """The graph, with each link once, in the order of their nodes' numbers."""
        names, shift = self._filled_to(nodes)
        check_size(len(names), len(self.sources))
        if not len(names):
            raise InputError("The graph has no nodes.")
        is_directed = bool(self.directed if directed is None else directed)
        kept = np.flatnonzero(self.sources != self.targets)
        first, second = (shift[ends[kept]] for ends in (self.sources, self.targets))
        if not is_directed:
            first, second = np.minimum(first, second), np.maximum(first, second)
        elif self.directed is False:  # Each of its links leads both ways.
            first, second, kept = np.r_[first, second], np.r_[second, first], np.r_[kept, kept]
        keys = first * len(names) + second
        weights = None
        if self.weights is None:
            keys.sort()
        else:
            order = keys.argsort()
            keys, kept = keys[order], kept[order]
            self._check_weights(keys, kept, self.weights)
        is_new = np.diff(keys, prepend=-1) != 0
        check_size(len(names), int(is_new.sum()))
        if self.weights is not None:
            weights = self.weights[kept[is_new]]
        sources, targets = (ends.astype(np.int32) for ends in divmod(keys[is_new], len(names)))
        for array in (sources, targets, weights, *self.attributes.values()):  # Runs share them.
            if array is not None:
                array.flags.writeable = False
        return Graph(names, sources, targets, weights, is_directed, self.attributes)

    def _filled_to(self, nodes: int | None) -> tuple[Sequence[Any], NDArray[np.int64]]:
        """The names with those of unlinked nodes, and the new number of each node."""
        count = len(self.names)
        if nodes is None or nodes == count:
            return self.names, np.arange(count)
        if nodes < count or self.attributes or not all(type(name) is int for name in self.names):
            raise InputError(f"The graph has {count:,} nodes, not {nodes:,}.")
        lowest, highest = min(self.names, default=0), max(self.names, default=0)
        first = int(highest == nodes)
        if lowest < first or highest > nodes:
            raise InputError(
                f"With {nodes:,} nodes, their numbers must run from 0 to {nodes - 1:,} or from 1 "
                f"to {nodes:,}, but they run from {lowest:,} to {highest:,}."
            )
        return range(first, first + nodes), np.array(self.names, dtype=np.int64) - first

    def _check_weights(
        self, keys: NDArray[np.int64], links: NDArray[np.intp], weights: NDArray[np.float64]
    ) -> None:
        for link in np.flatnonzero(~np.isfinite(weights))[:1]:
            raise InputError(f"{self.place(link)} has the weight {weights[link]}. Give a number.")
        repeats = np.flatnonzero(keys[1:] == keys[:-1])
        for repeat in repeats[weights[links[repeats]] != weights[links[repeats + 1]]][:1]:
            one, other = sorted(links[repeat : repeat + 2])
            is_reversed = self.sources[one] != self.sources[other]
            raise InputError(
                f"{self.place(one)} and {self.place(other)} both link "
                f"{self.names[self.sources[one]]!r} and {self.names[self.targets[one]]!r}, with "
                f"the weights {weights[one]:.12g} and {weights[other]:.12g}. Give the link one "
                f"weight, or pass {'directed=True or ' * int(is_reversed)}weight=False."
            )


def numbered(ends: NDArray[np.int64]) -> tuple[Sequence[int], NDArray[np.int64]]:
    """The whole numbers that occur, from the lowest, and the place of each end among them."""
    if not ends.size:
        return (), ends
    lowest, highest = int(ends.min()), int(ends.max())
    if highest - lowest < 4 * ends.size:  # A table is several times as quick as sorting.
        occurs = np.zeros(highest - lowest + 1, dtype=bool)
        occurs[ends - lowest] = True
        names, places = np.flatnonzero(occurs) + lowest, (np.cumsum(occurs) - 1)[ends - lowest]
    else:
        names, places = np.unique(ends, return_inverse=True)
    check_size(len(names), 0)
    is_range = len(names) == highest - lowest + 1
    return range(lowest, highest + 1) if is_range else tuple(names.tolist()), places
