"""`Image`: the memory of some packed objects, which can be put back in a few microseconds."""

import ctypes
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisim.native.compiled import Compiled
from decisim.native.compiler import kernel
from decisim.native.layout import virtuals
from decisim.native.markers import unchecked
from decisim.native.primitives import move_bytes
from decisim.native.struct_type import WORD

_DICTS = "_held", "_served"


def parts_of(root: Compiled) -> list[Compiled]:
    """All that compiled code can reach from `root`."""
    found = {id(root): root}
    waiting = [root]
    for part in waiting:
        own = vars(part)
        for name in part._numba_type_.references:
            value = own.get(name, own["_served"].get(name))
            for each in value if isinstance(value, list | tuple) else (value,):
                if isinstance(each, Compiled) and id(each) not in found:
                    found[id(each)] = each
                    waiting.append(each)
    return waiting


def regions_of(part: Compiled) -> Iterator[tuple[int, int]]:
    """The address and length of all that compiled code can change in one object."""
    own, struct = vars(part), part._numba_type_
    start = ctypes.addressof(own["_memory"])
    table = WORD * len(virtuals(part._interface)) if part._interface else 0  # It only gets better.
    yield start, part._address - start
    yield part._address + table, struct.size - table
    for name in struct.references:
        value = own["_held"].get(name, own.get(name))
        if isinstance(value, ctypes.Structure):
            yield ctypes.addressof(value), ctypes.sizeof(value)
        elif isinstance(value, np.ndarray) and value.flags.writeable and name not in part._unkept:
            yield value.ctypes.data, value.nbytes


class Image:
    """Arrays that Python has replaced since, to grow them, come back too."""

    def __init__(self, parts: list[Compiled]) -> None:
        regions = sorted({each for part in parts for each in regions_of(part) if each[1] > 0})
        self._regions = np.array(regions, dtype=np.int64)
        self._bytes = np.empty(self._regions[:, 1].sum(), dtype=np.uint8)
        _copy(self._regions, self._bytes.ctypes.data, False)
        self._start, self._parts = self._bytes.ctypes.data, parts  # Their ids must stay theirs.
        self._changed: set[int] = set()
        self._attributes: dict[int, list[dict[str, Any]]] = {}
        for part in parts:
            own = vars(part)
            own["_change_log"] = self._changed
            own.setdefault("_callbacks", [])  # Virtual tables point into this very list.
            self._attributes[id(part)] = [own, dict(own), *(dict(own[name]) for name in _DICTS)]

    def put_back(self) -> None:
        _copy(self._regions, self._start, True)
        for key in self._changed & self._attributes.keys():
            own, attributes, *others = self._attributes[key]
            own.clear()
            own.update(attributes)
            own.update({name: dict(kept) for name, kept in zip(_DICTS, others, strict=True)})
        self._changed.clear()


@kernel
@unchecked
def _copy(regions: NDArray[np.int64], kept: int, back: bool) -> None:
    for region in range(len(regions)):
        address, length = regions[region, 0], regions[region, 1]
        move_bytes(address if back else kept, kept if back else address, length)
        kept += length
