"""From bytecode to Numba's IR, and from a call to the callee's own statements."""

import types
from collections import Counter
from collections.abc import Sequence
from typing import Any

from numba.core import bytecode, interpreter, ir, ir_utils


class Interpreter(interpreter.Interpreter):  # type: ignore[misc]
    def _remove_unused_temporaries(self) -> None:
        """Numba merges `$1 = f(); a = $1`, even if `$1` is read again, as after `a := f()`."""
        block, body = self.current_block, []
        mentions = Counter(variable.name for each in block.body for variable in each.list_vars())
        for statement in block.body:
            value = statement.value if isinstance(statement, ir.Assign) else None
            if isinstance(value, ir.Var) and value.is_temp and mentions[value.name] > 2:
                spacer = ir.Assign(
                    ir.Const(None, value.loc), block.scope.make_temp(value.loc), value.loc
                )
                self.definitions[spacer.target.name].append(spacer.value)
                body.append(spacer)
            body.append(statement)
        block.body = body
        super()._remove_unused_temporaries()


def translated(code: types.CodeType, scope: dict[str, Any]) -> Any:
    """The IR of some code. Its free variables hold nothing yet."""
    cells = tuple(types.CellType(None) for _ in code.co_freevars)
    identity = bytecode.FunctionIdentity.from_function(
        types.FunctionType(code, scope, closure=cells)
    )
    return Interpreter(identity).interpret(bytecode.ByteCode(identity))


def inline(func_ir: Any, block: Any, place: int, callee: Any, cells: Sequence[Any]) -> None:
    """Replace the call at `block.body[place]` with the blocks of `callee`."""
    call, scope = block.body[place], block.scope
    after = max(ir_utils.next_label(), *func_ir.blocks) + 1
    blocks = ir_utils.add_offset_to_labels(callee.blocks, after + 1)
    ir_utils._the_max_label.update(max(blocks))
    names = {var.name for each in blocks.values() for line in each.body for var in line.list_vars()}
    # The marks keep them apart from the caller's own variables.
    renamed = {n: scope.redefine(f"{n.replace('.', '_')}${after}", call.loc) for n in sorted(names)}
    ir_utils.replace_vars(blocks, renamed)
    for each in blocks.values():
        each.scope = scope
        for statement in each.body:
            if isinstance(statement, ir.Assign) and isinstance(statement.value, ir.Arg):
                statement.value = call.value.args[statement.value.index]
            elif isinstance(statement, ir.Assign) and isinstance(statement.value, ir.FreeVar):
                statement.value = cells[statement.value.index]
        if isinstance(end := each.terminator, ir.Return):
            each.body[-1:] = ir.Assign(end.value, call.target, end.loc), ir.Jump(after, end.loc)
        for statement in each.body:  # A cast is to the type that the whole function returns.
            if (
                isinstance(value := getattr(statement, "value", None), ir.Expr)
                and value.op == "cast"
            ):
                statement.value = value.value
    rest = ir.Block(scope, block.loc)
    rest.body, block.body[place:] = block.body[place + 1 :], [ir.Jump(min(blocks), call.loc)]
    func_ir.blocks.update({after: rest} | blocks)
