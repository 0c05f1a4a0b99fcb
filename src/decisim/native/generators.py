"""Generator expressions, and `min` and `max` with a `key`, which Numba lacks, as plain loops."""

import dis
import inspect
import operator
from collections.abc import Callable, Iterable
from typing import Any

from numba.core import ir, ir_utils

from decisim.errors import CompileError
from decisim.native import faults
from decisim.native.digest import nested_code
from decisim.native.inlining import inline, translated

_ELSEWHERE = (
    "a generator expression can only be given straight to a function, such as `sum`, `any` or "
    "`max`. Use square brackets, or a loop."
)
_COMPREHENSIONS = "<genexpr>", "<listcomp>"
# These stop early, or look at the generator itself, so a list could not stand in for it.
_LAZY = next, iter, zip, enumerate, map, filter


def _any(items: Iterable[Any]) -> bool:
    for item in items:  # noqa: SIM110
        if item:
            return True
    return False


def _all(items: Iterable[Any]) -> bool:
    for item in items:  # noqa: SIM110
        if not item:
            return False
    return True


def _max_by(items: Iterable[Any], key: Callable[[Any], Any]) -> Any:
    is_first, highest = True, 0
    for item in items:
        value = key(item)
        if is_first or value > highest:
            best, highest, is_first = item, value, False
    if is_first:
        raise ValueError("max() needs at least one item")
    return best


def _min_by(items: Iterable[Any], key: Callable[[Any], Any]) -> Any:
    is_first, lowest = True, 0
    for item in items:
        value = key(item)
        if is_first or value < lowest:
            best, lowest, is_first = item, value, False
    if is_first:
        raise ValueError("min() needs at least one item")
    return best


def expand(func_ir: Any) -> None:
    """Inline each of them where it stands. One may hold another, as may a comprehension."""
    if not _has_any(func_ir.func_id.func.__code__):
        return
    while any(_expand_in(func_ir, block) for block in list(func_ir.blocks.values())):
        func_ir._definitions = ir_utils.build_definitions(func_ir.blocks)
    _drop_unused_functions(func_ir)
    func_ir.blocks = ir_utils.rename_labels(func_ir.blocks)


def _drop_unused_functions(func_ir: Any) -> None:
    """Numba would try to compile those that have been inlined."""
    body = [statement for block in func_ir.blocks.values() for statement in block.body]
    copies = [
        each for each in body if isinstance(each, ir.Assign) and isinstance(each.value, ir.Var)
    ]
    is_copy = set(map(id, copies))
    used = {
        variable.name
        for each in body
        if id(each) not in is_copy
        for variable in each.list_vars()
        if not (isinstance(each, ir.Assign) and variable is each.target)
    }
    while more := {each.value.name for each in copies if each.target.name in used} - used:
        used |= more
    for each in body:
        if isinstance(each, ir.Assign) and each.target.name not in used:
            is_global = isinstance(each.value, ir.Global) and each.value.name in ("any", "all")
            if is_global or _operation(each.value) == "make_function":
                each.value = ir.Const(None, each.loc)
    func_ir._definitions = ir_utils.build_definitions(func_ir.blocks)


def _has_any(code: Any) -> bool:
    return any(
        _is_generator(each) or {"any", "all"} & {*each.co_names} or ("key",) in each.co_consts
        for each in nested_code(code)
    )


def _is_generator(code: Any) -> bool:
    return bool(code.co_flags & inspect.CO_GENERATOR) and code.co_name == "<genexpr>"


def _operation(value: Any) -> str | None:
    return value.op if isinstance(value, ir.Expr) else None


def _definition(func_ir: Any, variable: Any) -> Any:
    return ir_utils.guard(ir_utils.get_definition, func_ir, variable)


def _calls(block: Any) -> Iterable[tuple[int, Any]]:
    for place, statement in enumerate(block.body):
        if isinstance(statement, ir.Assign) and _operation(statement.value) == "call":
            yield place, statement


def _callee(func_ir: Any, call: Any) -> Any:
    found = _definition(func_ir, call.func)
    return found.value if isinstance(found, ir.Global) else found


def _expand_in(func_ir: Any, block: Any) -> bool:
    for place, statement in _calls(block):
        call, callee = statement.value, _callee(func_ir, statement.value)
        cells: list[Any] = []
        loop = None
        if _operation(callee) == "make_function" and _can_inline(callee.code, call):
            body = translated(callee.code, func_ir.func_id.func.__globals__)
            if _is_generator(callee.code):
                _Reduction(func_ir, statement).rewrite(body)
            cells = _definition(func_ir, callee.closure).items if callee.closure else []
        elif (callee is any or callee is all) and len(call.args) == 1:
            loop = _any if callee is any else _all
        elif (callee is max or callee is min) and len(call.args) == 1 and _only_key(call):
            call.args, call.kws = [call.args[0], call.kws[0][1]], ()
            loop = _max_by if callee is max else _min_by  # type: ignore[assignment]
        else:
            continue
        if loop:
            body = _moved_to(translated(loop.__code__, globals()), statement.loc)
        inline(func_ir, block, place, body, cells)
        return True
    return False


def _can_inline(code: Any, call: Any) -> bool:
    steps = dis.get_instructions(code)
    writes_outside = any(s.opname == "STORE_DEREF" and s.argval in code.co_freevars for s in steps)
    is_plain = len(call.args) == code.co_argcount and not (call.kws or call.vararg)
    is_ours = code.co_name == "<lambda>" or (code.co_name in _COMPREHENSIONS and _has_any(code))
    return is_plain and is_ours and not writes_outside


def _only_key(call: Any) -> bool:
    return [name for name, _ in call.kws] == ["key"]


def _moved_to(body: Any, place: Any) -> Any:
    """Errors in our loop then name the user's line."""
    for block in body.blocks.values():
        for statement in block.body:
            statement.loc = place
            if isinstance(getattr(statement, "value", None), ir.Expr):
                statement.value.loc = place
    return body


class _Reduction:
    """Makes a generator compute what its caller would: a sum, `any`, `all`, or else a list."""

    def __init__(self, func_ir: Any, made: Any) -> None:
        name, self._loc = made.target.name, made.loc
        users = [
            each
            for block in func_ir.blocks.values()
            for each in block.body
            if each is not made and name in [variable.name for variable in each.list_vars()]
        ]
        call = users[0].value if len(users) == 1 and isinstance(users[0], ir.Assign) else None
        callee = _callee(func_ir, call) if _operation(call) == "call" else None
        if name[0] != "$" or callee is None or any(callee is each for each in _LAZY):
            raise CompileError(faults.at_line(made.loc.filename, made.loc.line, _ELSEWHERE))
        assert call
        is_alone = len(call.args) == 1 and not call.kws
        self._function = next((f for f in (sum, any, all) if f is callee and is_alone), list)
        if self._function is not list:
            users[0].value = made.target

    def rewrite(self, callee_ir: Any) -> None:
        blocks = callee_ir.blocks
        first = blocks[min(blocks)]
        self._scope = first.scope
        self._result = self._scope.redefine("result", self._loc)
        starts: dict[Any, int] = {sum: 0, any: False, all: True}
        start = starts.get(self._function)
        empty = ir.Expr.build_list([], self._loc) if start is None else ir.Const(start, self._loc)
        first.body.insert(0, ir.Assign(empty, self._result, self._loc))
        waiting = list(blocks.values())
        for block in waiting:
            for place, statement in enumerate(block.body):
                if isinstance(getattr(statement, "value", None), ir.Yield):
                    rest = ir.Block(self._scope, self._loc)
                    rest.body = [self._assign(None, statement.target), *block.body[place + 1 :]]
                    label = max(blocks) + 1
                    blocks[label] = rest
                    waiting.append(rest)
                    block.body[place:] = self._take(statement.value.value, label, blocks)
                    break
            if isinstance(block.terminator, ir.Return):
                block.body[-1:] = self._return()

    def _assign(self, value: Any, target: Any = None) -> Any:
        value = (
            value if isinstance(value, ir.Expr | ir.Var | ir.Global) else ir.Const(value, self._loc)
        )
        return ir.Assign(value, target or self._scope.make_temp(self._loc), self._loc)

    def _return(self) -> list[Any]:
        cast = self._assign(ir.Expr.cast(self._result, self._loc))
        return [cast, ir.Return(cast.target, self._loc)]

    def _take(self, item: Any, onward: int, blocks: Any) -> list[Any]:
        """The statements that replace `yield item`."""
        loc, result = self._loc, self._result
        if self._function is sum:
            total = self._assign(ir.Expr.binop(operator.add, result, item, loc))
            return [total, self._assign(total.target, result), ir.Jump(onward, loc)]
        if self._function is list:
            append = self._assign(ir.Expr.getattr(result, "append", loc))
            call = self._assign(ir.Expr.call(append.target, [item], (), loc))
            return [append, call, ir.Jump(onward, loc)]
        done = ir.Block(self._scope, loc)
        done.body = [self._assign(self._function is any, result), *self._return()]
        blocks[label := max(blocks) + 1] = done
        truth = self._assign(ir.Global("bool", bool, loc))
        test = self._assign(ir.Expr.call(truth.target, [item], (), loc))
        ways = (label, onward) if self._function is any else (onward, label)
        return [truth, test, ir.Branch(test.target, *ways, loc)]
