"""The types that a function's numbers have in plain Python.

Numba has one type for `int` and `np.int64`, and widens small types. NumPy does neither: a cell of a
`uint8` array times an `int` is still a `uint8`. This follows such types through a function.
"""

import contextlib
import itertools
from collections import defaultdict
from typing import Any

import numpy as np
from numba.core import ir
from numba.core import types as kinds

from decisim.native.arrays import ListType
from decisim.native.users.rewrites import (
    operation,
    operator_of,
    real_base,
    statements,
    widened,
    writable,
)

Types = frozenset[type]
_PYTHONS: dict[Any, type] = {kinds.boolean: bool, kinds.int64: int, kinds.float64: float}


def callee_of(typemap: Any, call: Any) -> Any:
    """The function that is called, or None for a method or a function that we compile."""
    kind = typemap[call.func.name]
    return kind.typing_key if isinstance(kind, kinds.Function) else None


def is_call_of(typemap: Any, call: Any, rewrite: Any) -> bool:
    return callee_of(typemap, call) is rewrite._defn or callee_of(typemap, call) is rewrite


def is_numpy_call(typemap: Any, call: Any) -> bool:
    callee = callee_of(typemap, call)
    module = getattr(callee, "__module__", None) or type(callee).__module__
    is_method = isinstance(typemap[call.func.name], kinds.BoundFunction | kinds.NumberClass)
    return is_method or module.startswith("numpy")


def results(function: Any, *operands: Types) -> Types:
    """The types that `function` can return for such operands."""
    found = set()
    for classes in itertools.product(*operands):
        with contextlib.suppress(TypeError), np.errstate(all="ignore"):
            # Alone, a bool acts as an int, and Python has deprecated `~True`.
            alone = classes == (bool,)
            found.add(type(function(1) if alone else function(*(cls(1) for cls in classes))))
    return frozenset(found)


class ScalarTypes:
    """The possible types of each variable that holds a number."""

    def __init__(self, func_ir: Any, typemap: Any) -> None:
        self._typemap = typemap
        self._types: dict[str, Types] = defaultdict(frozenset)
        assignments = [
            each
            for each in statements(func_ir)
            if isinstance(each, ir.Assign)
            and isinstance(typemap[each.target.name], kinds.Integer | kinds.Float | kinds.Boolean)
        ]
        self._sources = {
            each.target.name: each.value
            for each in statements(func_ir)
            if isinstance(each, ir.Assign)
        }
        changed = True
        while changed:
            changed = False
            for each in assignments:
                name = each.target.name
                found = self._of_value(each.value, kinds.unliteral(typemap[name]))
                changed |= not found <= self._types[name]
                self._types[name] |= found

    def __getitem__(self, variable: Any) -> Types:
        return self._types[variable.name]

    def of_operation(self, expression: Any) -> Types:
        if expression.op == "unary":
            return results(expression.fn, self[expression.value])
        function = operator_of(expression)
        return results(function, self[expression.lhs], self[expression.rhs])

    def _of_value(self, value: Any, kind: Any) -> Types:
        numpys = frozenset({np.dtype(str(kind)).type})
        pythons = frozenset({_PYTHONS[kind]}) if kind in _PYTHONS else numpys
        if isinstance(value, ir.Var):
            return self[value]
        if isinstance(value, ir.Const | ir.Global | ir.FreeVar):
            return numpys if isinstance(value.value, np.generic) else pythons
        if isinstance(value, ir.Arg):
            return pythons if value.name == "action" else pythons | numpys
        match operation(value):
            case "phi":
                return frozenset().union(
                    *(self[v] for v in value.incoming_values if v is not ir.UNDEFINED)
                )
            case "unary" | "binop" | "inplace_binop":
                operands = [self._typemap[each.name] for each in value.list_vars()]
                plain = all(isinstance(each, kinds.Number | kinds.Boolean) for each in operands)
                is_real = not any(isinstance(each, kinds.Complex) for each in operands)
                return self.of_operation(value) if plain and is_real else pythons
            case "getitem" | "static_getitem" | "getattr" | "pair_first":
                return self._of_item(self._holder(value), pythons, numpys)
            case "call":
                return self._of_call(value, pythons, numpys)
        return pythons | numpys

    def _holder(self, value: Any) -> Any:
        """The type of what an item is taken from, or None if that holds Python's numbers."""
        if value.op == "pair_first":
            step = self._sources[value.value.name]
            return getattr(
                self._typemap[step.value.name], "array_type", self._typemap[step.value.name]
            )
        holder, source = self._typemap[value.value.name], self._sources.get(value.value.name)
        is_global = isinstance(source, ir.Global | ir.FreeVar) and isinstance(source.value, tuple)
        if is_global and not any(isinstance(item, np.generic) for item in source.value):  # type: ignore[union-attr]
            return None
        return None if value.op == "getattr" and not isinstance(holder, kinds.Record) else holder

    def _of_item(self, holder: Any, pythons: Types, numpys: Types) -> Types:
        if holder is None or isinstance(holder, ListType | kinds.RangeIteratorType):
            return pythons
        return numpys if isinstance(holder, kinds.Array | kinds.Record) else pythons | numpys

    def _of_call(self, call: Any, pythons: Types, numpys: Types) -> Types:
        callee = callee_of(self._typemap, call)
        arguments = [self[each] for each in call.args]
        if any(is_call_of(self._typemap, call, each) for each in (real_base, writable)):
            return arguments[0]
        if callee in (min, max, abs) and all(self._is_number(each) for each in call.args):
            return results(abs, *arguments) if callee is abs else frozenset().union(*arguments)
        if is_call_of(self._typemap, call, widened):
            source = self._sources[call.args[0].name]
            converted = operation(source) == "call" and callee_of(self._typemap, source) in (
                int,
                float,
            )
            return pythons if converted else arguments[0]
        if is_numpy_call(self._typemap, call):
            return numpys
        if callee in (bool, len) or getattr(callee, "__module__", None) == "math":
            return pythons
        if callee is round:
            return arguments[0] if len(arguments) > 1 else pythons
        kind = self._typemap[call.func.name]
        is_ours = hasattr(kind, "member") and kind.is_ours()
        return pythons if is_ours else pythons | numpys

    def _is_number(self, variable: Any) -> bool:
        return isinstance(self._typemap[variable.name], kinds.Number | kinds.Boolean)
