"""`Compiled`: a Python object whose attributes live in a C struct."""

import ctypes
import types
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numba.core import types as kinds

import decisim.native.members  # noqa: F401  (registers the struct's members with Numba)
from decisim.errors import InputError
from decisim.native import faults
from decisim.native.arrays import ListView, Shared, array_kind, numbers_in
from decisim.native.callbacks import Access, by_address, running
from decisim.native.frozen import is_kind
from decisim.native.layout import (
    PLAIN_KINDS,
    cached_if_ours,
    concrete_type,
    header_fields,
    kind_of,
    virtuals,
)
from decisim.native.markers import python_only
from decisim.native.origin import is_ours
from decisim.native.state import store_number
from decisim.native.struct_type import SCALARS, WORD, StructType
from decisim.native.table import Binding, fill_table

# Keeps structs that different threads write on different cache lines.
_PADDING = 128
_INTERNAL = {"_memory", "_address", "_numba_type_", "_held", "_served", "_callbacks", "_methods"}
_INTERNAL.add("_change_log")


class Compiled:
    """A part with numbers, arrays and compiled methods, to store on a model or a mechanism.

    Compiled code sees each attribute that is a number, an array, a list of numbers, a `State`,
    another `Compiled` or a list of them, unless its name starts with an underscore. Numbers can
    change on either side. Between calls, Python may also replace a mechanism's array with another
    of the same type.

    A class declared with `interface=True` is one that kernels use without knowing the subclass,
    through its `virtual` methods and the fields in its `_header`.
    """

    _is_compiled_class: ClassVar[bool] = True
    _interface: ClassVar[type | None] = None
    # The virtual methods that may change the states they are given, and this object's own.
    _changing_hooks: ClassVar[tuple[str, ...]] = ()
    # Whole and real numbers that compiled code never changes, and so need read only once.
    _fixed: ClassVar[tuple[str, ...]] = ()
    # Attributes that hold an implementation of an interface, yet are to be inlined.
    _inlined: ClassVar[tuple[str, ...]] = ()
    # It is sealed, yet its arrays grow with the population.
    _grows: ClassVar[bool] = False
    # Attributes that Python need not undo or compare in a cross-check, since nothing lasts in them.
    _transient: ClassVar[tuple[str, ...]] = ()
    # Arrays that a new run writes before it reads them, so that an `Image` leaves them out.
    _unkept: ClassVar[tuple[str, ...]] = ()
    # What a run changes in it: the attribute behind each name in snapshots and saved files.
    _state_keys: ClassVar[dict[str, str]] = {}
    # True if the virtual methods use only interfaces, so that one compilation serves all models.
    generic: ClassVar[bool] = False

    # It is a model or a part of one, so only its numbers and its `Shared` arrays can change.
    _sealed = False
    # It belongs to a planner's private view of a model.
    _private = False
    # Each virtual method is compiled at its first call, as those with private names always are.
    _compiles_lazily = False
    _numba_type_: StructType
    _address: int
    _held: dict[str, Any]  # the memory that the struct points to
    _served: dict[str, Any]  # attributes that `__getattr__` prepares at each access

    def __init_subclass__(cls, interface: bool = False, **options: Any) -> None:
        super().__init_subclass__(**options)
        if interface:
            cls._interface = cls
        if not is_ours(cls):
            cls.__getattribute__ = _fields_first  # type: ignore[method-assign,assignment]

    @classmethod
    @python_only
    def _header(cls) -> dict[str, Any]:
        """An example value for each field that all implementations of this interface share."""
        return {}

    @python_only
    def _constants(self) -> dict[str, int]:
        """Whole-number attributes that never change, and are worth compiling in."""
        return {}

    @python_only
    def pack(self, binding: Binding | None = None) -> Self:
        """Move the attributes into a struct, and compile the virtual methods.

        Args:
            binding: That of the run's model, if there are virtual methods.
        """
        self._lay_out(binding or Binding())
        if self._interface:
            table = fill_table(self, binding or Binding())
            for name, address in zip(virtuals(self._interface), table, strict=True):
                setattr(vars(self)["_memory"], f"_call_{name}", address)
        return self

    @python_only
    def _lay_out(self, binding: Binding) -> None:
        attributes = vars(self)
        for name, value in class_constants(type(self)).items():
            if name not in attributes:  # Runs must not write to one array.
                attributes[name] = value.copy() if isinstance(value, np.ndarray) else value
        values = dict(attributes)
        fields = dict(header_fields(self._interface)) if self._interface else {}
        for name in sorted(values):  # Sorted, so that equal objects get one type.
            if name[0] != "_":
                kind = PLAIN_KINDS.get(type(values[name])) or self._ready(name, values, binding)
                if kind is not None and (name not in fields or self._private):
                    fields[name] = kind  # The parts of a private view have types of their own.
        struct = concrete_type(self, fields)
        memory = _memory_class(struct)()
        address = ctypes.addressof(memory) + len(memory._marks)
        attributes.update(_memory=memory, _address=address, _numba_type_=struct)
        attributes.update(_held={}, _served={})
        by_address[address] = self
        for name in struct.numbers:
            if type(value := attributes.pop(name)) is int and value.bit_length() > 63:
                store_number(memory, name, value)
            setattr(memory, name, value)
        for name in struct.references:
            self._refer(name, values[name])
        for name in attributes.pop("_assigned", ()):
            memory._marks[struct.mark_offset(name)] = True

    @python_only
    def _ready(self, name: str, values: dict[str, Any], binding: Binding) -> Any:
        """Pack the parts in an attribute, and return its type."""
        value, inlined = values[name], name in self._inlined
        is_sequence = isinstance(value, list | tuple)
        if is_sequence and (numbers := numbers_in(value)) is not None:
            values[name] = numbers
            numbers.flags.writeable = isinstance(value, list) and not self._sealed
            return array_kind(numbers.dtype, numbers.ndim, numbers.flags.writeable, True)
        for part in value if is_sequence else (value,):
            if isinstance(part, Compiled) and not part.is_packed():
                part._lay_out(binding) if inlined else part.pack(binding)
        kind = kind_of(value, concrete=inlined)
        is_real_model = inlined and not (value._private or self._sealed)
        return kind.read_only if is_real_model else kind

    @python_only
    def _refer(self, name: str, value: Any) -> None:
        memory, attributes = vars(self)["_memory"], vars(self)
        given = attributes[name]
        attributes.get("_change_log", set()).add(id(self))
        if isinstance(value, np.ndarray):
            array = self._held[name] = value if value.flags.c_contiguous else value.copy()
            setattr(memory, name, (array.ctypes.data, *array.shape))
            if given is value:
                attributes[name] = array
            is_served = isinstance(given, Shared) or (isinstance(given, list) and not self._sealed)
        elif isinstance(value, list | tuple):
            addresses = (ctypes.c_void_p * len(value))(*(part._address for part in value))
            self._held[name], is_served = addresses, False
            setattr(memory, name, (ctypes.addressof(addresses), len(value)))
        else:
            setattr(memory, name, (value._address,))
            is_served = hasattr(type(value), "as_array")
        if is_served:
            self._served[name] = attributes.pop(name)

    @python_only
    def _serve(self, name: str) -> Any:
        value = self._served[name]
        if isinstance(value, list):
            return ListView(self._held[name])
        if not isinstance(value, np.ndarray):
            return value.as_array()
        array = self._held[name].view()
        if running.access is Access.READ:
            array.flags.writeable = False
        return array

    @python_only
    def is_packed(self) -> bool:
        """Whether `pack` has been called."""
        return "_memory" in vars(self)

    @python_only
    def _store(self, name: str, value: Any, assigned: bool = True) -> None:
        struct, memory = self._numba_type_, vars(self)["_memory"]
        if name not in struct.references:
            store_number(memory, name, value)
            memory._marks[struct.mark_offset(name)] = assigned
            return
        is_list = isinstance(value, list) and (numbers := numbers_in(value)) is not None
        kind = (
            array_kind(numbers.dtype, numbers.ndim, True, True)
            if is_list and numbers is not None
            else kind_of(value, concrete=name in self._inlined)
        )
        if kind != struct.fields[name].kind:
            raise TypeError(f"`{name}` must keep its type once it is compiled")
        vars(self)[name] = value
        self._refer(name, numbers if is_list else value)

    @python_only
    def _check_assignment(self, name: str, value: Any) -> None:
        """Hold plain Python to the rules of compiled code."""
        struct, access = self._numba_type_, running.access
        if access and hasattr(type(self), "_memoryless"):
            raise TypeError(faults.NO_MEMORY)
        if not self._sealed:
            return
        is_parameter = name in getattr(type(self), "_defaults", ())
        if name in struct.fixed or (not access and (is_parameter or name in struct.references)):
            raise (TypeError if access else InputError)(f"{faults.fixed(name)}.")
        if access and name not in struct.numbers:
            raise TypeError(f"`{name}` cannot be assigned here. Make it a number in `setup`")
        if access is Access.READ and not self._private:
            raise TypeError(faults.READ_ONLY)

    @python_only
    def _assigned_numbers(self) -> list[str]:
        """The numbers that have been assigned since `setup`, whatever their values."""
        if not self.is_packed():
            return list(vars(self).get("_assigned", ()))
        struct, marks = self._numba_type_, vars(self)["_memory"]._marks
        return [name for name in struct.numbers if marks[struct.mark_offset(name)]]

    @python_only
    def unpacked(self) -> Self:
        """A shallow copy that is not packed yet. It shares arrays and parts with this object."""
        twin = object.__new__(type(self))
        for name, value in self.attributes().items():
            is_own_method = isinstance(value, types.MethodType) and value.__self__ is self
            vars(twin)[name] = types.MethodType(value.__func__, twin) if is_own_method else value
        return twin

    @python_only
    def attributes(self) -> dict[str, Any]:
        """Every attribute by name, with its current value."""
        own = vars(self)
        found = {name: value for name, value in own.items() if name not in _INTERNAL}
        if "_memory" in own:
            found |= {name: getattr(own["_memory"], name) for name in self._numba_type_.numbers}
            for name, value in self._served.items():
                found[name] = self._held[name].tolist() if isinstance(value, list) else value
        return found

    @python_only
    def address_of(self, name: str) -> int:
        """Where a number lives, for `word_at`.

        Args:
            name: The attribute that holds it.
        """
        return self._address + int(self._numba_type_.fields[name].offset)

    @python_only
    def _digest_parts(self) -> Any:
        """A struct's type stands for the code of its methods, and of all that they call."""
        found = self.attributes()
        if self.is_packed():
            struct = self._numba_type_
            return str(struct), [found.get(name) for name in struct.own_fields if name[0] != "_"]
        return type(self), sorted(
            (n, v) for n, v in found.items() if n not in ("_assigned", "_methods")
        )

    def __getstate__(self) -> dict[str, Any]:
        return self.attributes() | {"_assigned": self._assigned_numbers()}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            own = object.__getattribute__(self, "__dict__")
            if "_memory" in own:
                if name in own["_served"]:
                    return self._serve(name)
                if name[0] != "_" and name in own["_numba_type_"].own_fields:
                    return getattr(own["_memory"], name)
            if name[0] != "_" and (lender := own.get(getattr(type(self), "_lender", None))):
                return getattr(lender, name)
            raise AttributeError(f"{type(self).__name__} has no attribute '{name}'")

        def __setattr__(self, name, value):
            own = self.__dict__
            if "_memory" not in own:
                object.__setattr__(self, name, value)
            elif getattr(own["_numba_type_"].fields.get(name), "via", None) is not None:
                setattr(own[self._lender], name, value)
            elif own["_held"].get(name, self) is value:
                pass  # as after `resized`, when the array was long enough
            elif name in own["_served"] and np.may_share_memory(value, getattr(self, name)):
                pass  # The end of `self.stock += 1`, which has already changed the array.
            else:
                self._check_assignment(name, value)
                if name in own["_numba_type_"].fields:
                    self._store(name, value)
                else:
                    own.get("_change_log", set()).add(id(self))
                    object.__setattr__(self, name, value)


def _fields_first(self: Compiled, name: str) -> Any:
    """A user's class may have an attribute with a field's name, which must not hide the field."""
    own = object.__getattribute__(self, "__dict__")
    if name not in own and "_memory" in own and name in own["_numba_type_"].fields:
        raise AttributeError(name)  # Python then asks `__getattr__`.
    return object.__getattribute__(self, name)


@cached_if_ours
def class_constants(cls: type) -> dict[str, Any]:
    """The numbers, containers and parts on a class, which its instances see too."""
    found: dict[str, Any] = {}
    for base in cls.__mro__[-2::-1]:
        found |= _constants_on(base)
    return {name: value for name, value in found.items() if value is not None}


@cached_if_ours
def _constants_on(cls: type) -> dict[str, Any]:
    """None stands for anything else, which hides a base's constant."""
    kept = int, float, np.generic, np.ndarray, tuple, list, dict, set, Compiled
    own = vars(cls).items()
    return {
        name: value if isinstance(value, kept) or is_kind(value) else None
        for name, value in own
        if name[0] != "_"
    }


@cache
def _memory_class(struct: StructType) -> type[ctypes.Structure]:
    marks = WORD * (1 + struct.size // WORD // WORD)
    members: list[tuple[str, Any]] = [("_marks", ctypes.c_bool * marks)]
    for name, field in struct.own_fields.items():
        if field.kind == kinds.boolean:
            members += [(name, ctypes.c_bool), (f"_after_{name}", ctypes.c_char * (WORD - 1))]
        else:
            length = 1 + field.kind.ndim if isinstance(field.kind, kinds.Array) else 1
            members.append((name, SCALARS.get(field.kind, ctypes.c_uint64 * length)))
    members.append(("_padding", ctypes.c_char * _PADDING))
    return type(struct.owner.__name__, (ctypes.Structure,), {"_fields_": members})
