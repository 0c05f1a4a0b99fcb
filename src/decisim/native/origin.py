"""Whose code something is: ours, a library's or the user's."""

import os
import sys
import sysconfig
import types
from pathlib import Path

PACKAGE = str(Path(__file__).parents[1]) + os.sep
_LIBRARIES = tuple(sysconfig.get_path(kind) for kind in ("stdlib", "purelib", "platlib"))
# Nobody keeps a model's constants or helpers in these.
_GENERAL = sys.stdlib_module_names | {"numpy", "numba", "llvmlite", "scipy", "pandas", "polars"}


def is_ours(item: types.FunctionType | type) -> bool:
    if isinstance(item, type):
        return item.__module__.startswith("decisim.") and "<locals>" not in item.__qualname__
    return item.__code__.co_filename.startswith(PACKAGE)


def is_library(file: str) -> bool:
    """Whether a file is installed, as against a user's file, script or notebook."""
    return file.startswith((PACKAGE, "<frozen", *_LIBRARIES)) or "site-packages" in file


def is_library_module(name: str | None) -> bool:
    found = sys.modules.get(name or "builtins")
    if found is None or name == "__main__":
        return False
    file = getattr(found, "__file__", None)
    return file is None or is_library(file)


def is_general(module: str | None) -> bool:
    """Whether a module belongs to Python or to one of the usual numerical libraries."""
    return (module or "builtins").partition(".")[0] in _GENERAL and is_library_module(module)
