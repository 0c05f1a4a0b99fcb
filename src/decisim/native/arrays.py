"""The arrays that compiled code sees, and the lists that it sees as arrays."""

from functools import cache
from typing import Any, NoReturn

import numpy as np
from numba.core import errors, imputils
from numba.core import types as kinds
from numba.extending import models, register_model, typeof_impl
from numba.np import numpy_support
from numpy.typing import ArrayLike, NDArray

from decisim.native.faults import READ_ONLY, refusal


class Shared(np.ndarray):
    """An array on a model that its steps may change. Planners change only a private view of it.

    Args:
        array: The first values, as numbers or `ds.records`. They are copied.
    """

    def __new__(cls, array: ArrayLike) -> "Shared":
        values = np.asarray(array)
        made = super().__new__(cls, values.shape or (1,), values.dtype)
        made[...] = values
        return made

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        """What is computed from it is an ordinary array."""
        if array is self:
            return array
        return array[()] if return_scalar else array.view(np.ndarray)


class _Record(np.record):  # type: ignore[misc]
    """Fields come before NumPy's own attributes, such as `mean`, as they do in compiled code."""

    def __getattribute__(self, name: str) -> Any:
        if name in np.void.__getattribute__(self, "dtype").names:
            return np.void.__getitem__(self, name)
        return super().__getattribute__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        np.void.__setitem__(self, name, value)


@cache
def _record_dtype(fields: tuple[tuple[str, Any], ...]) -> np.dtype[Any]:
    return np.dtype((_Record, np.dtype(list(fields), align=True)))


def records(shape: int | tuple[int, ...], **fields: Any) -> NDArray[Any]:
    """A zeroed array whose items have named fields, as in `cells[i].level`.

    Args:
        shape: The length or shape of the array.
        **fields: The type of each field, such as `int`, `float` or `bool`.
    """
    return np.zeros(shape, _record_dtype(tuple(fields.items())))


def resized(array: NDArray[Any], length: int, axis: int = 0) -> NDArray[Any]:
    """`array` itself if it is long enough, and otherwise a longer copy that ends in zeros.

    Args:
        array: The array to grow.
        length: The least length that it needs. It may get more, so that it seldom has to grow.
        axis: The axis to lengthen.
    """
    old = array.shape[axis]
    if length <= old:
        return array
    shape = list(array.shape)
    shape[axis] = max(length, old + old // 2)
    grown = np.zeros(shape, array.dtype)
    grown[(slice(None),) * axis + (slice(old),)] = array
    return grown


class ReadOnlyRecord(kinds.Record):  # type: ignore[misc]
    """Numba lets the records of a read-only array be written."""

    def __init__(self, record: Any) -> None:
        self.__dict__.update(vars(record), name=f"readonly {record.name}")


class ListType(kinds.Array):  # type: ignore[misc]
    """A list that is held as an array. It may be indexed, but it has no arithmetic."""

    def __init__(self, dtype: Any, ndim: int, layout: str, readonly: bool) -> None:
        name = f"{'readonly ' * readonly}list({dtype}, {ndim}d, {layout})"
        super().__init__(dtype, ndim, layout, readonly, name)

    def copy(
        self, dtype: Any = None, ndim: Any = None, layout: Any = None, readonly: Any = None
    ) -> "ListType":
        frozen = not self.mutable if readonly is None else readonly
        return type(self)(dtype or self.dtype, ndim or self.ndim, layout or self.layout, frozen)


register_model(ReadOnlyRecord)(models.RecordModel)
register_model(ListType)(models.ArrayModel)


@imputils.lower_setattr_generic(ReadOnlyRecord)  # type: ignore[untyped-decorator]
def _refuse_write(*_: Any) -> NoReturn:
    raise errors.TypingError(refusal(READ_ONLY))


@cache
def array_kind(dtype: np.dtype[Any], dimensions: int, writable: bool, is_list: bool = False) -> Any:
    kind = (ListType if is_list else kinds.Array)(
        numpy_support.from_dtype(dtype), dimensions, "C", False
    )
    return kind if writable else read_only(kind)


def read_only(kind: Any) -> Any:
    is_record = type(kind.dtype) is kinds.Record
    return kind.copy(dtype=ReadOnlyRecord(kind.dtype) if is_record else None, readonly=True)


def numbers_in(items: list[Any] | tuple[Any, ...]) -> NDArray[Any] | None:
    """A list of numbers, or of equally long lists of them, as an array."""
    first: Any = items
    while isinstance(first, list | tuple) and first:
        first = first[0]
    if not isinstance(first, int | float | np.number | np.bool_):
        return None
    try:
        array = np.array(items)
    except ValueError:
        return None
    return array if array.dtype.kind in "biuf" else None


class Constant(np.ndarray):
    """A copy of a global array or list, with the type that compiled code gives it."""

    _numba_type_: Any

    def __bool__(self) -> bool:
        """Numba asks this as it compiles `if PRICES:`."""
        is_list = isinstance(self._numba_type_, ListType)
        return len(self) > 0 if is_list else bool(np.asarray(self))


def constant(array: NDArray[Any], is_list: bool = False) -> NDArray[Any]:
    if array.dtype.kind not in "biufV":
        return array.copy()
    made = np.array(array, order="C").view(Constant)
    made._numba_type_ = array_kind(array.dtype, array.ndim, False, is_list)
    return made


typeof_impl.register(Constant)(lambda array, _context: array._numba_type_)


class ListView(list[Any]):
    """Python's side of a list that compiled code holds as an array. Items write through."""

    def __init__(self, array: NDArray[Any]) -> None:
        super().__init__(array.tolist() if array.ndim == 1 else map(ListView, array))
        self._array = array

    def __setitem__(self, index: Any, value: Any) -> None:
        np.copyto(self._array[index, ...], value, casting="same_kind")
        super().__setitem__(index, value)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self._array.tolist(),)

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("after `setup`, a list on `self` keeps its length. Use a NumPy array")

    append = extend = insert = pop = remove = clear = sort = reverse = _refuse
    __delitem__ = __iadd__ = __imul__ = _refuse
