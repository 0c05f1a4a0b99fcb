"""Code that Numba would accept, and that would not mean what it does in Python."""

import operator
from typing import Any

import numpy as np
from numba.core import ir
from numba.core import types as kinds

from decisim.errors import CompileError
from decisim.native import faults
from decisim.native.arrays import ListType, ReadOnlyRecord
from decisim.native.stack import holds_agents, is_agent_list
from decisim.native.state import State
from decisim.native.struct_type import ReadOnlyState, StructType, assignment_problem, without_none
from decisim.native.users.rewrites import (
    definition,
    index_of,
    operation,
    operator_of,
    read_names,
    statements,
)
from decisim.native.users.scalars import ScalarTypes, callee_of

_LIST = (
    "compiled code can only index this list, loop over it or pass it on. For anything else, make "
    "it a NumPy array."
)
_FRACTION = (
    "{} holds whole numbers, and this value may have a fraction. Use int(), round() or "
    "chance.round(), or declare it as a real number."
)
_STATES = State, ReadOnlyState
_IN_PLACE = (np.fill_diagonal, np.put, np.putmask, np.place, np.copyto, np.put_along_axis)


def is_update_in_place(func_ir: Any, assignment: Any) -> bool:
    """Whether this is the assignment that ends `self.array += 1`."""
    update = definition(func_ir, assignment.value)
    read = update.lhs if operation(update) == "inplace_binop" else None
    while read is not None and operation(read := definition(func_ir, read)) == "call":
        read = read.args[0] if read.args else None  # past the checks that were put around it
    return bool(read is not None and operation(read) == "getattr" and read.attr == assignment.attr)


def _is_list_of_numbers(kind: Any) -> bool:
    return isinstance(kind, ListType) and not is_agent_list(kind)


class Refusals:
    def __init__(self, func_ir: Any, typemap: Any) -> None:
        self._func_ir, self._typemap = func_ir, typemap
        self._scalars, self._read = ScalarTypes(func_ir, typemap), read_names(func_ir)

    def check(self) -> None:
        for statement in statements(self._func_ir):
            if problem := self._problem(statement):
                place = statement.loc
                raise CompileError(faults.at_line(place.filename, place.line, problem))

    def _type(self, variable: Any) -> Any:
        return without_none(kinds.unliteral(self._typemap[variable.name]))

    def _problem(self, statement: Any) -> str | None:
        if isinstance(statement, ir.SetAttr | ir.SetItem | ir.StaticSetItem):
            return self._assignment(statement)
        if isinstance(statement, ir.Print):
            whole = any(isinstance(self._type(item), StructType) for item in statement.args)
            return "compiled code can print only single fields. Use debug mode." if whole else None
        if not isinstance(statement, ir.Assign):
            return None
        value, made = statement.value, self._type(statement.target)
        is_kept = isinstance(made, kinds.MutableSequence | kinds.DictType) and holds_agents(made)
        if is_kept or (holds_agents(made) and self._func_ir.func_id.is_generator):
            return "a list of agents cannot be kept here. Keep the agents themselves, or their ids."
        match operation(value):
            case "binop" | "inplace_binop":
                return self._binary(value)
            case "unary":
                return self._unary(value)
            case "call":
                return self._call(value, statement.target)
            case "getattr":
                return self._attribute(value)
            case "getitem" | "static_getitem" if isinstance(self._type(value.value), ListType):
                index = index_of(value)
                return _LIST if index and isinstance(self._type(index), kinds.BaseTuple) else None
        return None

    def _assignment(self, assignment: Any) -> str | None:
        target, value = self._type(assignment.target), self._type(assignment.value)
        source = definition(self._func_ir, assignment.target)
        holder = self._type(source.value) if operation(source) == "getattr" else None
        if isinstance(target, ReadOnlyRecord) or isinstance(holder, ReadOnlyRecord):
            return f"{faults.READ_ONLY}."
        if isinstance(target, kinds.NumpyFlatType) and not target.array_type.mutable:
            return f"{faults.READ_ONLY}."
        if isinstance(target, ListType | kinds.List) and isinstance(value, kinds.Number):
            fits = isinstance(target.dtype, kinds.Float) or type(target.dtype) is type(value)
            return None if fits else _FRACTION.format("this list")
        if not (isinstance(target, StructType) and isinstance(assignment, ir.SetAttr)):
            return None
        name, field = assignment.attr, target.fields.get(assignment.attr)
        if isinstance(value, kinds.Array) and is_update_in_place(self._func_ir, assignment):
            return None
        if problem := assignment_problem(target, name):
            return f"{problem}."
        if hasattr(target.owner, "_memoryless"):
            return f"{faults.NO_MEMORY}."
        if field is None or not isinstance(field.kind, kinds.Number | kinds.Boolean):
            return "only numbers can be assigned. Change an array in place."
        if isinstance(value, kinds.Complex):
            return f"`{name}` cannot hold an outcome. Take its `real`."
        if field.kind == kinds.boolean and value != kinds.boolean:
            return f"`{name}` holds True or False. Use bool(), or start it as a number."
        fraction = isinstance(field.kind, kinds.Integer) and isinstance(value, kinds.Float)
        return _FRACTION.format(f"`{name}`") if fraction else None

    def _binary(self, value: Any) -> str | None:
        sides = [self._type(value.lhs), self._type(value.rhs)]
        items = [getattr(side, "dtype", side) for side in sides]
        if kinds.unicode_type in items and any(isinstance(side, kinds.Number) for side in sides):
            return "this compares a number with text. An action is its place in `self.actions`."
        are_states = all(isinstance(item, StructType) and item.owner in _STATES for item in items)
        if are_states and value.fn in (operator.is_, operator.is_not):
            return "`is` does not tell whether two agents are the same. Use `==`."
        if value.fn in (operator.contains, operator.is_, operator.is_not):
            return None
        in_place = value.op == "inplace_binop"
        if any(isinstance(side, ListType) for side in sides):
            with_array = type(sides[0]) is kinds.Array or (
                type(sides[1]) is kinds.Array and not in_place
            )
            if not with_array:
                return _LIST
        is_whole_power = operator_of(value) is operator.pow and all(
            isinstance(each, kinds.Integer) for each in items
        )
        if is_whole_power and isinstance(sides[1], kinds.Array) and items[1].signed:
            return "these powers of whole numbers may be fractions. Make the base a float."
        if operator_of(value) in (operator.add, operator.sub) and sides == [kinds.boolean] * 2:
            return self._logic(value)
        return None

    def _unary(self, value: Any) -> str | None:
        operand = self._type(value.value)
        if isinstance(operand, ListType):
            return _LIST
        if operand != kinds.boolean or value.fn is operator.not_:
            return None
        if value.fn is operator.invert:
            is_pythons = self._scalars[value.value] == {bool}
            return "`~True` is -2 in Python. Write `not`." if is_pythons else None
        return self._logic(value)

    def _logic(self, value: Any) -> str | None:
        if self._scalars.of_operation(value) <= {np.bool_}:
            return "NumPy does not count with its own True and False. Put int() around them."
        return None

    def _call(self, call: Any, result: Any) -> str | None:
        arguments = [self._type(each) for each in call.args]
        callee = callee_of(self._typemap, call)
        if callee is bool and any(_is_list_of_numbers(each) for each in arguments):
            return _LIST
        if (
            callee in _IN_PLACE
            and isinstance(arguments[0], kinds.Array)
            and not arguments[0].mutable
        ):
            return f"{faults.READ_ONLY}."
        frozen = getattr(getattr(self._type(call.func), "dispatcher", None), "frozen", None)
        if "must_use" in getattr(frozen, "marks", ()) and result.name not in self._read:
            return "this has no effect unless you `return` it."
        return None

    def _attribute(self, value: Any) -> str | None:
        owner = self._type(value.value)
        if _is_list_of_numbers(owner):
            return _LIST
        is_read_only = isinstance(owner, kinds.Array) and not owner.mutable
        return f"{faults.READ_ONLY}." if is_read_only and value.attr == "sort" else None
