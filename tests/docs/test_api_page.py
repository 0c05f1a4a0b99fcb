"""docs/api.md agrees with the package."""

import inspect
import re
from pathlib import Path

import decisim as ds

PAGE = (Path(__file__).parents[2] / "docs" / "api.md").read_text(encoding="utf-8")


def test_it_has_every_public_name_and_no_other():
    assert set(re.findall(r"`ds\.(\w+)", PAGE)) == set(ds.__all__)


def test_it_has_every_need():
    needs = [name for name, value in vars(ds.needs).items() if isinstance(value, ds.needs.Need)]
    assert set(re.findall(r"^\| `([A-Z_]+)` \|", PAGE, re.MULTILINE)) == set(needs)


def test_hooks_and_methods_have_their_real_arguments():
    shown = re.findall(r"`(\w+)\.(\w+)\((self[^)]*)\)`", PAGE)
    assert shown
    for owner, name, arguments in shown:
        real = inspect.signature(getattr(getattr(ds, owner), name))
        assert arguments.split(", ") == list(real.parameters), f"{owner}.{name}"


def test_functions_have_their_real_arguments_and_defaults():
    shown = re.findall(r"`ds\.(\w+)\(([^`]+)\)`", PAGE)
    assert shown
    for function, arguments in shown:
        real = inspect.signature(getattr(ds, function)).parameters
        for argument in arguments.split(", "):
            name, _, default = argument.lstrip("*").partition("=")
            assert name in real, f"{function}: {name}"
            assert default.replace('"', "'") in ("", repr(real[name].default)), (
                f"{function}: {name}"
            )


def test_help_describes_every_parameter():
    hooks = re.findall(r"`(\w+)\.(\w+)\(self", PAGE)
    public = [getattr(ds, name) for name in ds.__all__]
    public += [getattr(ds.learners, name) for name in dir(ds.learners) if name[0].isupper()]
    public += [getattr(getattr(ds, owner), name) for owner, name in hooks if name != "__init__"]
    for each in public:
        if hasattr(each, "declared"):
            names = list(each.declared())
        elif hasattr(each, "__metadata__"):  # the type of a parameter
            continue
        elif callable(each) and each.__module__.startswith("decisim") and each is not ds.State:
            is_error = isinstance(each, type) and issubclass(each, Exception)
            names = [] if is_error else list(inspect.signature(each).parameters)
        else:
            continue
        described = re.findall(r"^ +\**(\w+): ", inspect.getdoc(each), re.MULTILINE)
        assert set(names) - {"self"} <= set(described), each
