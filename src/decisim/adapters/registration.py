"""Registers our environments as soon as both decisim and Gymnasium are imported, in either order.

Gymnasium 1.x loads no plugins, and importing it from here would slow every command.
"""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

_ENTRY_POINT = "decisim.adapters.gym_env:ModelEnv"
_TIME_LIMIT = "decisim.adapters.gym_env:OuterTimeLimit"
ENVIRONMENTS = {f"decisim/{name}-v0": name.lower() for name in ("McCall", "Huggett", "Growth")}


def register_with_gymnasium() -> None:
    if gymnasium := sys.modules.get("gymnasium"):
        _register(gymnasium)
    else:
        sys.meta_path.insert(0, _AfterImport())


def spec_options() -> dict[str, Any]:
    """What the `EnvSpec` of each of our environments holds, besides its id and keywords."""
    wrapper = sys.modules["gymnasium.envs.registration"].WrapperSpec
    wrappers = (wrapper("OuterTimeLimit", _TIME_LIMIT, {}),)
    return {"entry_point": _ENTRY_POINT, "additional_wrappers": wrappers}


def _register(gymnasium: ModuleType) -> None:
    for name, model in ENVIRONMENTS.items():
        if name not in gymnasium.registry:
            gymnasium.register(name, kwargs={"model": model}, **spec_options())


class _AfterImport:
    """An import hook that finds Gymnasium as usual, and registers once it has loaded."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target) if name == "gymnasium" else None
        if spec and spec.loader:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_register(module: ModuleType) -> None:
                execute(module)
                if module.__name__ == name:  # A zip file has one loader for all its modules.
                    _register(module)

            loader.exec_module = execute_and_register
        return spec
