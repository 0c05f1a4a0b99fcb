"""Machine code is made only for the functions that Python or a virtual table calls.

Numba would optimise and compile each function for itself, and then again inside each caller. All
others therefore stay LLVM IR, until the outermost caller links them in.
"""

from typing import Any

import llvmlite.binding
from numba.core import codegen, environment


class _WithoutEngine:
    def __init__(self, real: Any) -> None:
        self._real = real

    def set_env(self, _name: str, _environment: Any) -> None:
        """The caller that gets machine code does this."""

    def unserialize_library(self, stored: tuple[str, bytes]) -> "InnerLibrary":
        library = InnerLibrary(self._real, stored[0])
        library._final_module = llvmlite.binding.parse_bitcode(stored[1])
        library.finalize()
        return library

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)


def _callers_first(libraries: list[Any]) -> list[Any]:
    """With all that they call. Linking drops a function that nothing linked so far refers to."""
    found: dict[Any, None] = {}

    def visit(library: Any) -> None:
        if library not in found:
            for callee in library._linking_libraries if isinstance(library, InnerLibrary) else ():
                visit(callee)
            found[library] = None

    for library in libraries:
        visit(library)
    return list(found)[::-1]


class OuterLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    def finalize(self) -> None:
        self._linking_libraries: list[Any] = _callers_first(self._linking_libraries)
        super().finalize()
        for variable in self._final_module.global_variables:  # Inner ones need theirs too.
            if (found := environment.lookup_environment(variable.name)) is not None:
                self.codegen.set_env(variable.name, found)


class InnerLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    _linking_libraries: list[Any]

    @property
    def codegen(self) -> Any:
        return _WithoutEngine(self._codegen)

    def finalize(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, _name: str) -> int:
        return 0

    def absorb_callees(self) -> None:
        """Before it is stored, since it must then stand alone."""
        for library in _callers_first(self._linking_libraries):
            self._final_module.link_in(library._get_module_for_linking(), preserve=True)
        self._linking_libraries, self._shared_module = [], None
        self._finalize_dynamic_globals()

    def serialize_using_object_code(self) -> tuple[str, bytes]:
        return self.name, self._final_module.as_bitcode()


class InnerContext:
    """Stands in for Numba's context while an inner function is loaded from the cache."""

    def __init__(self, real: Any) -> None:
        self._real = real

    def codegen(self) -> Any:
        return _WithoutEngine(self._real.codegen())

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)
