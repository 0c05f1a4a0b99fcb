"""The passes that all our compiled code goes through: Numba's own, with a few repairs."""

from typing import Any

from numba.core import compiler, typed_passes, untyped_passes
from numba.core import types as kinds
from numba.core.compiler_machinery import register_pass
from numba.core.typing import templates

from decisim.native import generators
from decisim.native.inlining import Interpreter
from decisim.native.libraries import InnerLibrary, OuterLibrary
from decisim.native.stack import StackLower


@templates.infer_global(float)
class _FloatOfBool(templates.AbstractTemplate):  # type: ignore[misc]
    def generic(self, arguments: Any, _keywords: Any) -> Any:
        is_bool = arguments and isinstance(arguments[0], kinds.Boolean)
        return kinds.float64(kinds.boolean) if is_bool else None


@register_pass(mutates_CFG=True, analysis_only=False)
class _Translate(untyped_passes.TranslateByteCode):  # type: ignore[misc]
    _name = "decisim_translate"

    def run_pass(self, state: Any) -> bool:
        state["func_ir"] = Interpreter(state["func_id"]).interpret(state["bc"])
        return True


@register_pass(mutates_CFG=True, analysis_only=False)
class InlineClosures(untyped_passes.InlineClosureLikes):  # type: ignore[misc]
    _name = "decisim_inline_closures"

    def run_pass(self, state: Any) -> bool:
        generators.expand(state.func_ir)
        return bool(super().run_pass(state))


class LoweringPass(typed_passes.NativeLowering):  # type: ignore[misc]
    def run_pass(self, state: Any) -> bool:
        cls = InnerLibrary if vars(state.func_id.func)["_is_inner"] else OuterLibrary
        state.library = cls(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        return bool(super().run_pass(state))


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(LoweringPass):
    _name = "decisim_stack_lowering"
    lowering_class = StackLower


def passes_lowering_with(state: Any, lowering_pass: type) -> Any:
    """Numba's usual passes, not finalised."""
    manager = compiler.DefaultPassBuilder.define_nopython_pipeline(state)
    ours = {
        untyped_passes.TranslateByteCode: _Translate,
        untyped_passes.InlineClosureLikes: InlineClosures,
        typed_passes.NativeLowering: lowering_pass,
    }
    manager.passes = [(ours.get(step, step), about) for step, about in manager.passes]
    return manager


class OurPipeline(compiler.CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        manager = passes_lowering_with(self.state, _Lowering)
        manager.finalize()
        return [manager]
