"""Changes to a function before it is typed, where Numba's rules are not Python's."""

import enum
import operator
from collections.abc import Iterator
from typing import Any

from numba.core import analysis, cgutils, errors, imputils, ir, ir_utils
from numba.core import types as kinds
from numba.core.typing import templates
from numba.extending import intrinsic

from decisim.native import faults

NO_NEGATIVE_POWERS = "NumPy's whole numbers have no negative powers. Make the base a float"
_WHOLE = kinds.Integer | kinds.Boolean


class Powers(enum.Enum):
    """Which powers of whole numbers are typed as real numbers, in the order that they are tried."""

    REAL = enum.auto()  # all whose exponent may be negative
    NEGATED = enum.auto()  # those whose exponent has a minus sign
    WHOLE = enum.auto()


def statements(func_ir: Any) -> Iterator[Any]:
    return (statement for block in func_ir.blocks.values() for statement in block.body)


def operation(value: Any) -> str | None:
    return value.op if isinstance(value, ir.Expr) else None


def operator_of(value: Any) -> Any:
    """The function of a unary or binary operation: `add` for both `+` and `+=`."""
    if operation(value) == "inplace_binop":
        return value.immutable_fn
    return value.fn if operation(value) in ("binop", "unary") else None


def index_of(access: Any) -> Any:
    """The variable that holds the index in an item's read or assignment, if there is one."""
    is_static = isinstance(access, ir.StaticSetItem) or operation(access) == "static_getitem"
    return access.index_var if is_static else access.index


def definition(func_ir: Any, variable: Any) -> Any:
    """The expression that a variable stands for, if there is only one."""
    return ir_utils.guard(ir_utils.get_definition, func_ir, variable)


class _Editor:
    """Goes through a function's statements, and inserts others before or after each."""

    def __init__(self, func_ir: Any) -> None:
        self._func_ir = func_ir

    def __iter__(self) -> Iterator[Any]:
        for block in self._func_ir.blocks.values():
            self._scope, self._body = block.scope, []
            for statement in block.body:
                self._loc = statement.loc
                self.after: list[Any] = []
                yield statement
                self._body += [statement, *self.after]
            block.body = self._body
        self._func_ir._definitions = ir_utils.build_definitions(self._func_ir.blocks)

    def value(self, value: Any) -> Any:
        variable = self._scope.redefine("$decisim", self._loc)
        self._body.append(ir.Assign(value, variable, self._loc))
        return variable

    def function(self, function: Any) -> Any:
        return self.value(ir.Global(function.__name__, function, self._loc))

    def call(self, function: Any, *arguments: Any) -> Any:
        return self.value(ir.Expr.call(self.function(function), arguments, (), self._loc))


def _conversion(result: Any, *arguments: Any) -> Any:
    """The signature and code of an intrinsic that casts its first argument to `result`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = context.cast(builder, values[0], signature.args[0], signature.return_type)
        return imputils.impl_ret_borrowed(context, builder, signature.return_type, value)

    return templates.signature(result, *arguments), emit


@intrinsic  # type: ignore[untyped-decorator]
def widened(_context: Any, value: Any) -> Any:
    """Numba's `int` and `float` keep the type of a small NumPy number."""
    if isinstance(value, kinds.Integer):
        return _conversion(kinds.int64, value)
    return _conversion(kinds.float64 if isinstance(value, kinds.Float) else value, value)


@intrinsic  # type: ignore[untyped-decorator]
def real_base(_context: Any, base: Any, exponent: Any) -> Any:
    may_be_negative = isinstance(exponent, kinds.Integer) and exponent.signed
    real = isinstance(base, _WHOLE) and may_be_negative
    signature, convert = _conversion(kinds.float64 if real else base, base, exponent)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if may_be_negative and isinstance(base, kinds.Array) and isinstance(base.dtype, _WHOLE):
            with cgutils.if_unlikely(builder, cgutils.is_neg_int(builder, values[1])):
                context.call_conv.return_user_exc(builder, ValueError, (NO_NEGATIVE_POWERS,))
        return convert(context, builder, signature, values)

    return signature, emit


@intrinsic(prefer_literal=True)  # type: ignore[untyped-decorator]
def require_bound(_context: Any, is_bound: Any, name: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bound = context.cast(builder, values[0], signature.args[0], kinds.boolean)
        with cgutils.if_unlikely(builder, builder.not_(bound)):
            message = f"`{name.literal_value}` has no value here, since no branch has set it"
            context.call_conv.return_user_exc(builder, UnboundLocalError, (message,))
        return context.get_dummy_value()

    return kinds.none(is_bound, name), emit


@intrinsic  # type: ignore[untyped-decorator]
def writable(_context: Any, value: Any) -> Any:
    if type(value) is kinds.Array and not value.mutable:
        raise errors.TypingError(faults.refusal(faults.READ_ONLY))
    return _conversion(value, value)


def guard_updates(func_ir: Any) -> None:
    """Numba has no message for `array += 1` on a read-only array."""
    for statement in (editor := _Editor(func_ir)):
        if operation(getattr(statement, "value", None)) == "inplace_binop":
            statement.value.lhs = editor.call(writable, statement.value.lhs)


def guard_unbound(func_ir: Any) -> None:
    """Numba reads 0 from a variable that was never set. Give each such variable a flag."""
    blocks = func_ir.blocks
    entry = blocks[min(blocks)]
    flags = {
        name: entry.scope.redefine(f"is_bound_{name}", entry.loc)
        for name in sorted(_read_before_set(blocks))
        if name[0] != "$"
    }
    if not flags:
        return
    for statement in (editor := _Editor(func_ir)):
        target = statement.target if isinstance(statement, ir.Assign) else None
        for variable in read_by(statement):
            if variable.name in flags:
                name = editor.value(ir.Const(variable.unversioned_name, statement.loc))
                editor.call(require_bound, flags[variable.name], name)
        if target and target.name in flags:
            editor.after.append(
                ir.Assign(ir.Const(True, target.loc), flags[target.name], target.loc)
            )
    entry.body[:0] = [ir.Assign(ir.Const(False, entry.loc), f, entry.loc) for f in flags.values()]
    func_ir._definitions = ir_utils.build_definitions(blocks)


def _read_before_set(blocks: Any) -> set[str]:
    found = analysis.compute_use_defs(blocks)
    live, changed = {label: set(names) for label, names in found.usemap.items()}, True
    while changed:
        changed = False
        for label, block in blocks.items():
            later = set().union(*(live[target] for target in block.terminator.get_targets()))
            new = later - found.defmap[label] - live[label]
            live[label] |= new
            changed |= bool(new)
    return live[min(blocks)]


def read_by(statement: Any) -> list[Any]:
    if not isinstance(statement, ir.Assign):
        return list(statement.list_vars())
    value = statement.value
    return [value] if isinstance(value, ir.Var) else value.list_vars() if operation(value) else []


def read_names(func_ir: Any) -> set[str]:
    return {variable.name for each in statements(func_ir) for variable in read_by(each)}


def _callee(func_ir: Any, statement: Any) -> Any:
    if operation(getattr(statement, "value", None)) != "call" or statement.value.kws:
        return None
    found = definition(func_ir, statement.value.func)
    return found.value if isinstance(found, ir.Global | ir.FreeVar) else None


def widen_conversions(func_ir: Any) -> None:
    for statement in (editor := _Editor(func_ir)):
        callee = _callee(func_ir, statement)
        if callee is int or callee is float:
            statement.value = editor.call(widened, editor.value(statement.value))
        elif callee is range or callee is round:
            statement.value.args = [editor.call(widened, each) for each in statement.value.args]
        elif callee is pow and len(statement.value.args) == 2:
            statement.value = ir.Expr.binop(operator.pow, *statement.value.args, statement.loc)


def type_powers(func_ir: Any, which: Powers) -> bool:
    """Numba gives 0 for `2 ** -1`. Returns whether any power was made a real number instead."""
    changed = False
    for statement in (editor := _Editor(func_ir)):
        power = getattr(statement, "value", None)
        if power is None or operator_of(power) is not operator.pow or which is Powers.WHOLE:
            continue
        exponent = definition(func_ir, power.rhs)
        known = exponent.value if isinstance(exponent, ir.Const | ir.Global | ir.FreeVar) else None
        if known is not None:
            real = isinstance(known, int) and known < 0
        elif operator_of(exponent) is operator.neg:
            real = True
        else:
            real = which is Powers.REAL and not _is_divided(func_ir, statement.target.name)
        if real:
            power.lhs, changed = editor.call(real_base, power.lhs, power.rhs), True
    return changed


def _is_divided(func_ir: Any, name: str) -> bool:
    """Whether a value flows into `%` or `//`, which need all of its digits."""
    reached = [name]
    for each in reached:
        for statement in statements(func_ir):
            if isinstance(statement, ir.Assign) and each in [v.name for v in read_by(statement)]:
                kind = operation(statement.value)
                if operator_of(statement.value) in (operator.mod, operator.floordiv):
                    return True
                if kind != "call" and statement.target.name not in reached:
                    reached.append(statement.target.name)
    return False
