"""The passes that a user's function goes through."""

import dis
from typing import Any

from numba.core import compiler, errors, typed_passes
from numba.core.compiler_machinery import FunctionPass, register_pass

from decisim.errors import CompileError
from decisim.native import faults
from decisim.native.digest import nested_code
from decisim.native.passes import InlineClosures, LoweringPass, passes_lowering_with
from decisim.native.users import rewrites
from decisim.native.users.lowering import Lower
from decisim.native.users.refusals import Refusals

_REFUSED_OPCODES = {
    "PUSH_EXC_INFO": "compiled code cannot catch errors. Test for the case with `if`.",
    "DELETE_FAST": "compiled code cannot delete a variable. Leave `del` out.",
}


class _Pass(FunctionPass):  # type: ignore[misc]
    def __init__(self) -> None:
        FunctionPass.__init__(self)


@register_pass(mutates_CFG=False, analysis_only=False)
class _Rewrite(_Pass):
    _name = "decisim_rewrite"

    def run_pass(self, state: Any) -> bool:
        rewrites.guard_unbound(state.func_ir)
        rewrites.guard_updates(state.func_ir)
        rewrites.widen_conversions(state.func_ir)
        state.pipeline.has_powers = rewrites.type_powers(state.func_ir, state.pipeline.powers)
        return True


@register_pass(mutates_CFG=False, analysis_only=True)
class _Refuse(_Pass):
    _name = "decisim_refuse"

    def run_pass(self, state: Any) -> bool:
        Refusals(state.func_ir, state.typemap).check()
        return False


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(LoweringPass):
    _name = "decisim_lowering"
    lowering_class = Lower


class UsersPipeline(compiler.CompilerBase):  # type: ignore[misc]
    powers = rewrites.Powers.REAL
    has_powers = False

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._arguments = arguments

    def define_pipelines(self) -> list[Any]:
        manager = passes_lowering_with(self.state, _Lowering)
        manager.add_pass_after(_Rewrite, InlineClosures)
        manager.add_pass_after(_Refuse, typed_passes.NopythonTypeInference)
        manager.finalize()
        return [manager]

    def compile_extra(self, function: Any) -> Any:
        """A power of whole numbers may be a fraction. Where one will not do, try a whole number."""
        _refuse_statements(function.__code__)
        failures = []
        for powers in rewrites.Powers:
            attempt = UsersPipeline(*self._arguments)
            attempt.powers = powers
            try:
                return compiler.CompilerBase.compile_extra(attempt, function)
            except (errors.TypingError, CompileError) as error:
                failures.append(error)
                if not attempt.has_powers:
                    break
        raise failures[-1]


def _refuse_statements(code: Any) -> None:
    for each in nested_code(code):
        line = each.co_firstlineno
        for step in dis.get_instructions(each):
            line = (step.positions and step.positions.lineno) or line
            if problem := _REFUSED_OPCODES.get(step.opname):
                raise CompileError(faults.at_line(each.co_filename, line, problem))
