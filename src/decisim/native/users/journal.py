"""`Journal`: all that a hook can change, kept so that its changes can be read and undone."""

import ctypes
import time
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray

from decisim.native.callbacks import running
from decisim.native.state import State
from decisim.native.struct_type import WORD

_COPIED_BYTES = 250_000  # Larger arrays are followed item by item.
_MOST_BYTES = 30_000_000
Values = list[NDArray[Any]]


class GaveUp(BaseException):
    """Plain Python needs too much time or memory. No `except` of the user's catches this."""


class Journal:
    """Regions of memory, each with its name and the values that it had when it was first seen."""

    def __init__(
        self, roots: Iterable[tuple[str, Any]], with_real_model: bool, deadline: float
    ) -> None:
        self._deadline = deadline  # in this thread's processor time
        self.regions: list[tuple[str | None, NDArray[Any]]] = []  # unnamed if never compared
        self._earlier: Values = []
        self._large: list[tuple[Any, str, str | None]] = []
        self.types: list[Any] = []
        self._with_real_model, self._seen = with_real_model, set[int]()
        for name, root in roots:
            self._add(name, root)

    @property
    def is_complete(self) -> bool:
        """Whether it also holds whatever compiled code may change and plain Python did not."""
        return not self._large

    def keep(self, name: str | None, region: NDArray[Any]) -> None:
        if region.nbytes > _MOST_BYTES:
            raise GaveUp
        self.regions.append((name, region))
        self._earlier.append(region.copy())

    def keep_agent(self, state: State) -> None:
        """Agents are kept as plain Python reaches them, since a world may have millions."""
        if (key := hash((state._address, type(state)))) not in self._seen:
            self._seen.add(key)
            self._keep_state(f"agent {getattr(state, 'id', '')}".strip(), state)

    def _keep_state(self, path: str, state: State) -> None:
        self.keep(path, np.frombuffer(memoryview(state).cast("B"), _numbers(state._numba_type_)))

    def _add(self, path: str, part: Any) -> None:
        if id(part) in self._seen:
            return
        self._seen.add(id(part))
        if len(self._seen) % 64 == 0 and time.thread_time() > self._deadline:
            raise GaveUp
        self.types.append(struct := part._numba_type_)
        if isinstance(part, State):
            self._keep_state(path, part)
            return
        if part._sealed and not (part._private or self._with_real_model):
            return
        memory, scratch = vars(part)["_memory"], getattr(part, "_scratch", ())
        self.keep(None, np.ctypeslib.as_array(memory._marks))
        if struct.numbers:
            raw = (ctypes.c_char * struct.size).from_address(part._address)
            numbers = np.frombuffer(raw, _numbers(struct))
            self.keep(None, numbers)
            self.keep(path, numbers[[name for name in struct.numbers if name not in scratch]])
        for name in sorted(struct.references.difference(part._transient)):
            held, label = part._held.get(name), None if name in scratch else f"{path}.{name}"
            if not isinstance(held, np.ndarray):
                inner = vars(part).get(name) or part._served[name]
                for each in inner if isinstance(inner, list | tuple) else [inner]:
                    self._add(f"{path}.{name}", each)
            elif held.flags.writeable and held.nbytes > _COPIED_BYTES:
                self._large.append((part, name, label))
            elif held.flags.writeable:
                self.keep(label, held)

    def __enter__(self) -> None:
        """Let plain Python reach the large arrays only through this journal."""
        self._replaced = [vars(part).get(name) for part, name, _ in self._large]
        for part, name, label in self._large:
            vars(part)[name] = _Followed(self, label, part._held[name])
        running.journal = self

    def __exit__(self, *_: object) -> None:
        running.journal = None
        for (part, name, _label), array in zip(self._large, self._replaced, strict=True):
            del vars(part)[name]
            vars(part).update({} if array is None else {name: array})

    def values(self) -> Values:
        return [region.copy() for _, region in self.regions]

    def restore(self, values: Values | None = None) -> None:
        """By default, undo everything. Regions may overlap, so the earliest is written last."""
        for (_, region), value in zip(
            self.regions[::-1], (values or self._earlier)[::-1], strict=True
        ):
            region[...] = value

    def differences(self, first: Values, second: Values) -> Iterator[tuple[str, Any, Any]]:
        for (name, _), one, other in zip(self.regions, first, second, strict=True):
            if name is not None and one.tobytes() != other.tobytes():
                yield from differences(name, one, other)


def differences(name: str, first: NDArray[Any], second: NDArray[Any]) -> Iterator[Any]:
    """The first name and pair of values in each field that differ by more than rounding."""
    if first.dtype.names:
        for field in first.dtype.names:
            yield from differences(f"{name}.{field}", first[field], second[field])
        return
    same = first == second
    if first.dtype.kind == "f":
        same = np.isclose(first, second, rtol=1e-5, atol=1e-9, equal_nan=True)
    for place in np.argwhere(~np.atleast_1d(same))[:1]:
        index = place.tolist() if first.size > 1 else ""
        yield f"{name}{index}", *(np.atleast_1d(each)[*place].item() for each in (first, second))


def _numbers(struct: Any) -> np.dtype[Any]:
    """A struct's numbers as the fields of a NumPy record."""
    if "_dtype" not in vars(struct):
        fields = [struct.fields[name] for name in struct.numbers]
        struct._dtype = np.dtype(
            {
                "names": list(struct.numbers),
                "formats": [str(field.kind) for field in fields],
                "offsets": [field.offset for field in fields],
                "itemsize": max(struct.size, WORD),
            }
        )
    return struct._dtype  # type: ignore[no-any-return]


class _Followed(NDArrayOperatorsMixin):
    """A large array that keeps each part of itself in a journal before it hands that part out."""

    def __init__(self, journal: Journal, name: str | None, array: NDArray[Any]) -> None:
        self._journal, self._name, self._array = journal, name, array
        self.shape, self.size, self.ndim, self.dtype = (
            array.shape,
            array.size,
            array.ndim,
            array.dtype,
        )

    def _reach(self, index: Any = ()) -> NDArray[Any]:
        items = index if isinstance(index, tuple) else (index,)
        if not all(isinstance(item, int | np.integer | slice) for item in items):
            items = ()
        shown = f"[{', '.join(map(str, items))}]" if items else ""
        self._journal.keep(self._name and self._name + shown, self._array[*items, ...])
        return self._array

    def __len__(self) -> int:
        return len(self._array)

    def __getitem__(self, index: Any) -> Any:
        return self._reach(index)[index]

    def __setitem__(self, index: Any, value: Any) -> None:
        self._reach(index)[index] = value

    def __getattr__(self, name: str) -> Any:
        return getattr(self._reach(), name)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self._reach(), dtype, copy=copy)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        def plain(values: Any) -> Any:
            return tuple(each._reach() if isinstance(each, _Followed) else each for each in values)

        outputs = {"out": plain(options["out"])} if "out" in options else {}
        return getattr(ufunc, method)(*plain(inputs), **options | outputs)
