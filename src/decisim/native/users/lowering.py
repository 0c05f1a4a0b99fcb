"""Lowers a user's function: Python's arithmetic, and the line of every error."""

import math
import operator
from functools import cached_property
from typing import Any

import numpy as np
from llvmlite import ir as llvm
from numba.core import cgutils, ir
from numba.core import types as kinds

from decisim.native import faults
from decisim.native.stack import StackLower
from decisim.native.state import State
from decisim.native.struct_type import SCALARS, StructType, mark_assigned, without_none
from decisim.native.users.arithmetic import WHOLE_OPERATORS, Arithmetic, numpy_integer
from decisim.native.users.refusals import is_update_in_place
from decisim.native.users.rewrites import (
    NO_NEGATIVE_POWERS,
    definition,
    operation,
    operator_of,
    real_base,
    widened,
)
from decisim.native.users.rounding import emit_inexact
from decisim.native.users.scalars import (
    ScalarTypes,
    Types,
    callee_of,
    is_call_of,
    is_numpy_call,
    results,
)
from decisim.native.users.touching import Touching

_WHOLE = kinds.Integer | kinds.Boolean
_NUMBER = _WHOLE | kinds.Float
_TO_WHOLE = (int, round, math.floor, math.ceil, math.trunc)
# CPython has its own code for these, and Numba another.
_INEXACT = (sum, math.hypot, math.gamma, math.lgamma, math.degrees, math.radians, math.log2)


class Lower(StackLower):
    @cached_property
    def _scalars(self) -> ScalarTypes:
        return ScalarTypes(self.func_ir, self.fndesc.typemap)

    @cached_property
    def _touching(self) -> Touching:
        return Touching(self)

    @property
    def _emit(self) -> Arithmetic:
        return Arithmetic(self.context, self.builder)

    def _type(self, variable: Any) -> Any:
        return kinds.unliteral(self.typeof(variable.name))

    def _load(self, variable: Any, kind: Any) -> Any:
        value = self.loadvar(variable.name)
        return self.context.cast(self.builder, value, self.typeof(variable.name), kind)

    def _exact(self, variable: Any) -> Any:
        kind = self._type(variable)
        return self._emit.exact(self._load(variable, kind), kind)

    def _require_fit(self, exact: Any, types: Types) -> None:
        """Where the type depends on the path that was taken, the number must fit them all."""
        for cls in sorted(types, key=str):
            if issubclass(cls, np.integer):
                self._emit.fit(exact, cls)

    def _fitted(self, exact: Any, types: Types, kind: Any) -> Any:
        """An exact whole number as Numba's type `kind`, if it fits that and Python's `types`."""
        self._require_fit(exact, types)
        wide = kinds.uint64 if kind == kinds.uint64 else kinds.int64
        value = self._emit.fit(exact, np.dtype(str(wide)).type)
        return self.context.cast(self.builder, value, wide, kind)

    # Statements.

    def lower_inst(self, instruction: Any) -> None:
        first, known = self.builder.block, len(self.function.blocks)
        if not self._touching.lower(instruction):
            self._lower_statement(instruction)
        if not isinstance(instruction, ir.Return):  # Any other way out is an error.
            for block in [first, *self.function.blocks[known:]]:
                if isinstance(block.terminator, llvm.Ret):
                    self._note_line(block, instruction.loc)

    def _lower_statement(self, statement: Any) -> None:
        if isinstance(statement, ir.SetAttr | ir.SetItem | ir.StaticSetItem):
            target = without_none(self._type(statement.target))
            if isinstance(target, StructType) and isinstance(statement, ir.SetAttr):
                is_number = target.fields[statement.attr].kind in SCALARS
                if not is_number and is_update_in_place(self.func_ir, statement):
                    return
                if target.owner is not State:
                    struct = self.loadvar(statement.target.name)
                    mark_assigned(self.builder, struct, target, statement.attr)
            self._check_fits(statement.value, _item_type(target, statement))
        super().lower_inst(statement)

    def _check_fits(self, variable: Any, kind: Any) -> None:
        if isinstance(kind, kinds.Integer):
            cls = np.dtype(str(kind)).type
            if isinstance(self._type(variable), kinds.Float):
                self._emit.check_whole(self._load(variable, kinds.float64), cls)
            elif isinstance(self._type(variable), kinds.Integer):
                self._emit.fit(self._exact(variable), cls, is_stored=True)

    def _note_line(self, block: Any, place: Any) -> None:
        signature = llvm.FunctionType(llvm.VoidType(), [cgutils.voidptr_t, cgutils.intp_t])
        note = cgutils.get_or_insert_function(self.module, signature, faults.NOTE_LINE)
        note.attributes.add("cold")
        with self.builder.goto_block(block):
            name = self.context.insert_const_string(self.module, place.filename)
            self.builder.call(note, [name, cgutils.intp_t(place.line)])

    # Expressions.

    def lower_expr(self, kind: Any, expression: Any) -> Any:
        operands = [self._type(each) for each in expression.list_vars()]
        plain, value = all(isinstance(each, _NUMBER) for each in operands), None
        if plain and expression.op in ("binop", "inplace_binop"):
            value = self._binary(kinds.unliteral(kind), expression)
        elif plain and expression.op == "unary" and isinstance(operands[0], kinds.Integer):
            value = self._unary(kinds.unliteral(kind), expression)
        elif expression.op == "call" and isinstance(kind, _NUMBER):
            value = self._call(kinds.unliteral(kind), expression)
        if value is None:
            value = super().lower_expr(kind, expression)
        is_inexact = isinstance(kind, kinds.Float) and self._is_inexact(kind, expression)
        return emit_inexact(self.builder, value) if is_inexact else value

    def _is_inexact(self, kind: Any, expression: Any) -> bool:
        if kind == kinds.float32:
            return True
        if expression.op == "call":
            typemap = self.fndesc.typemap
            return is_numpy_call(typemap, expression) or callee_of(typemap, expression) in _INEXACT
        if expression.op in ("getitem", "static_getitem"):  # from an array that NumPy computed
            source = operation(definition(self.func_ir, expression.value))
            is_array = isinstance(self._type(expression.value), kinds.Array)
            return is_array and source in ("call", "binop", "arrayexpr")
        return operator_of(expression) is operator.pow

    def _unary(self, kind: Any, expression: Any) -> Any:
        types = self._scalars.of_operation(expression)
        if expression.fn is operator.neg:
            return self._fitted(self._emit.negative(self._exact(expression.value)), types, kind)
        if expression.fn is operator.invert and types != {int}:
            inverted = self.builder.not_(self._exact(expression.value))
            cls = numpy_integer(types)
            return self._fitted(self._emit.wrap(inverted, cls) if cls else inverted, types, kind)
        return None

    def _binary(self, kind: Any, expression: Any) -> Any:
        function = operator_of(expression)
        sides = expression.lhs, expression.rhs
        types = self._scalars.of_operation(expression)
        cls = numpy_integer(types)
        if isinstance(kind, kinds.Integer):
            first, second = map(self._exact, sides)
            for side in (first, second):  # NumPy first converts an `int` to the other's type.
                self._require_fit(side, types)
            known = function in WHOLE_OPERATORS
            exact = self._emit.whole(function, first, second, cls) if known else None
            return exact and self._fitted(exact, types, kind)
        if results(operator.add, *(self._scalars[side] for side in sides)) == {np.float32}:
            value = self._apply(function, sides, kinds.float32, kind)
        else:
            value = super().lower_expr(kind, expression)
        if function is operator.pow:
            self._check_power(self._emit.real(value, kind), expression, cls)
        return value

    def _apply(self, function: Any, operands: Any, precision: Any, kind: Any) -> Any:
        typing = self.context.typing_context
        callee = typing.resolve_value_type(function)
        signature = typing.resolve_function_type(callee, (precision,) * len(operands), {})
        values = [self._load(each, precision) for each in operands]
        value = self.context.get_function(callee, signature)(self.builder, values)
        return self.context.cast(self.builder, value, signature.return_type, kind)

    def _check_power(self, power: Any, expression: Any, cls: Any) -> None:
        emit = self._emit
        base, exponent = (self._load(v, kinds.float64) for v in (expression.lhs, expression.rhs))
        emit.check_result(power, [base, exponent], "**")
        if cls:
            is_negative = self.builder.fcmp_ordered("<", exponent, exponent.type(0))
            emit.raise_if(is_negative, ValueError, NO_NEGATIVE_POWERS)
            emit.check_whole(power, cls)
        source = definition(self.func_ir, expression.lhs)
        typemap = self.fndesc.typemap
        converted = operation(source) == "call" and is_call_of(typemap, source, real_base)
        if converted and isinstance(self._type(source.args[0]), _WHOLE):
            emit.check_exact(power)

    def _call(self, kind: Any, call: Any) -> Any:
        typemap, emit, arguments = self.fndesc.typemap, self._emit, call.args
        callee, types = callee_of(typemap, call), [self._type(each) for each in arguments]
        if call.kws or call.vararg or not (types and all(isinstance(t, _NUMBER) for t in types)):
            return None
        is_real = isinstance(types[0], kinds.Float)
        if isinstance(typemap[call.func.name], kinds.NumberClass):
            if is_real or self._scalars[arguments[0]] == {int}:
                self._check_fits(arguments[0], kind)
        elif callee in _TO_WHOLE or is_call_of(typemap, call, widened):
            self._check_fits(arguments[0], kind if is_real or callee is not int else None)
        if callee is abs and isinstance(types[0], kinds.Integer):
            exact = emit.absolute(self._exact(arguments[0]))
            return self._fitted(exact, self._scalars[arguments[0]], kind)
        if not isinstance(kind, kinds.Float):
            return None
        if callee in (min, max):
            values = [self._load(each, kind) for each in arguments]
            return emit.extreme("<" if callee is min else ">", values)
        if callee is round and len(types) == 2 and float in self._scalars[arguments[0]]:
            return emit.rounded(
                self._load(arguments[0], kind), self._load(arguments[1], kinds.int64)
            )
        if getattr(callee, "__module__", None) == "math":
            value = super().lower_expr(kind, call)
            reals = [self._load(each, kinds.float64) for each in arguments]
            emit.check_result(emit.real(value, kind), reals, callee.__name__)
            return value
        return None


def _item_type(target: Any, assignment: Any) -> Any:
    """The type of what an assignment overwrites."""
    name = getattr(assignment, "attr", None) or assignment.index
    if isinstance(target, StructType):
        return target.fields[name].kind
    if isinstance(target, kinds.Record):
        return target.typeof(name) if isinstance(name, str) else None
    return target.dtype if isinstance(target, kinds.Array) else None
