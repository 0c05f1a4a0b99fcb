"""Snapshots of what a run has changed in an object and its parts, to copy or to save.

Our classes list that in `_state_keys`, under names that stay the same from version to version.
In a model it is the shared arrays and the numbers that have been assigned. In any other class of
the user's it may be anything, so all is taken, under `own.` and the attribute's name.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from decisim.native import Compiled, Shared
from decisim.native.origin import is_library_module, is_ours

OWN = "own."
_DATA = int, float, str, np.generic, np.ndarray, list, dict, set, deque
_BOOKKEEPING = {"_values", "_given", "_built", "_spreads", "_initial_digests"}


@dataclass
class Snapshot:
    """The arrays are the object's own, and not copies."""

    values: dict[str, Any] = field(default_factory=dict)
    assigned: set[str] = field(default_factory=set)  # the numbers that the run has assigned
    in_python: set[str] = field(default_factory=set)  # what compiled code does not see


def parts_in(name: str, value: Any) -> list[tuple[str, Compiled]]:
    """The parts that an attribute holds, each with a name."""
    if isinstance(value, list | tuple) and value and isinstance(value[0], Compiled):
        return [(f"{name}.{place}", part) for place, part in enumerate(value)]
    return [(name, value)] if isinstance(value, Compiled) else []


def own_attributes(part: Compiled) -> dict[str, Any]:
    """Without the part that it borrows from."""
    found = part.attributes()
    found.pop(getattr(type(part), "_lender", ""), None)
    return found


def _is_data(value: Any) -> bool:
    is_users = not is_library_module(type(value).__module__) and hasattr(value, "__dict__")
    return isinstance(value, _DATA) or is_users


def _attributes(part: Compiled) -> dict[str, str]:
    """The attribute behind each key of one object."""
    keys = {
        k: n for c in type(part).__mro__[::-1] for k, n in vars(c).get("_state_keys", {}).items()
    }
    own = part._assigned_numbers()
    if part._sealed and not keys:
        found = own_attributes(part).items()
        return {n: n for n, value in found if isinstance(value, Shared) or parts_in(n, value)} | {
            OWN + name: name for name in own
        }
    if not (part._sealed or is_ours(type(part))):
        found = part.attributes().items()
        own = [
            n
            for n, value in found
            if n not in _BOOKKEEPING and (_is_data(value) or parts_in(n, value))
        ]
    return keys | {OWN + name: name for name in sorted(own) if name not in keys.values()}


def _owners(root: Compiled) -> Iterator[tuple[str, Compiled, dict[str, str]]]:
    """Each part once, by its shortest path, with its numbers and arrays. Other models are apart."""
    waiting, seen = deque([("", root)]), {id(root)}
    while waiting:
        prefix, part = waiting.popleft()
        leaves = {}
        for key, name in _attributes(part).items():
            if not (inner := parts_in(prefix + key, getattr(part, name))):
                leaves[prefix + key] = name
            for path, each in inner:
                if id(each) not in seen and each.is_packed() and (part._sealed or not each._sealed):
                    seen.add(id(each))
                    waiting.append((f"{path}.", each))
        yield prefix, part, leaves


def snapshot(root: Compiled) -> Snapshot:
    found = Snapshot()
    for _, part, leaves in _owners(root):
        assigned = part._assigned_numbers()
        found.values |= {key: getattr(part, name) for key, name in leaves.items()}
        found.assigned |= {key for key, name in leaves.items() if name in assigned}
        unseen = (key for key, name in leaves.items() if name not in part._numba_type_.fields)
        found.in_python |= set(filter(is_own, unseen))
    return found


def is_own(key: str) -> bool:
    return f".{key}".rpartition(".")[0].endswith(".own")


def restore(root: Compiled, saved: Snapshot) -> None:
    """Put a snapshot into a newly built object, which takes over its arrays.

    Raises `KeyError` or `ValueError` if it is the snapshot of something else.
    """
    own: dict[str, dict[str, str]] = {}
    for key in filter(is_own, saved.values):
        prefix, _, name = key.rpartition(OWN)
        own.setdefault(prefix, {})[key] = name
    for prefix, part, leaves in _owners(root):
        declared = {key: name for key, name in leaves.items() if not is_own(key)}
        for key, name in (declared | own.get(prefix, {})).items():
            _put(part, name, key, saved.values[key], key in saved.assigned)


def _put(part: Compiled, name: str, key: str, value: Any, assigned: bool) -> None:
    fresh = getattr(part, name, None)
    if isinstance(fresh, np.ndarray):
        value = np.asarray(value)
        if (value.ndim, value.dtype.names) != (fresh.ndim, fresh.dtype.names):
            raise ValueError(f"{key} has the wrong layout")
        if not fresh.flags.writeable:  # No run can have changed it.
            return
        if (part._sealed and not part._grows) or value.shape == fresh.shape:
            if value.shape != fresh.shape:
                raise ValueError(f"{key} has the wrong shape")
            fresh[...] = value  # In place, since two parts may share the array.
            return
        value = value.astype(fresh.dtype, copy=False).view(fresh.dtype)
    if name not in part._numba_type_.fields:
        vars(part)[name] = value
    else:
        part._store(name, value, assigned)
