"""`Settings`: annotated class attributes that are validated once and then frozen."""

import ast
import copy
import inspect
import sys
import typing
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, ClassVar, Self, cast, dataclass_transform

import numpy as np
import pydantic
from pydantic.fields import FieldInfo

from decisim.errors import InputError, unknown
from decisim.native import python_only
from decisim.native.markers import marks

_CONFIG = pydantic.ConfigDict(
    allow_inf_nan=False,
    arbitrary_types_allowed=True,
    validate_default=True,
    protected_namespaces=(),
)
_OPTIONS = {*inspect.signature(pydantic.Field).parameters} - {"extra", "description"}
_ABSENT = object()


def setting(default: Any, about: str = "", **limits: Any) -> Any:
    """Declare a parameter of a model, or a setting of a mechanism.

    Args:
        default: Its value unless another is given.
        about: What it means, for `decisim list` and the explorer.
        **limits: `ge`, `gt`, `le` and `lt`, for ≥, >, ≤ and <, or another of Pydantic's options.
            `alias` is the name that users give, where the attribute must have another.
    """
    for key in limits.keys() - _OPTIONS:
        raise InputError(f"ds.setting has no `{key}`. Its limits are ge, gt, le and lt.")
    return pydantic.Field(default, description=about or None, **limits)


@dataclass_transform(kw_only_default=True)
class Settings:
    """Each annotated class attribute is a setting, given to the constructor by keyword."""

    # The name on the command line and in results; by default the class's own.
    name: ClassVar[str] = ""
    _defaults: ClassVar[dict[str, FieldInfo]] = {}
    _own_defaults: ClassVar[dict[str, Any]] = {}  # those that this very class gives
    _hidden: ClassVar[dict[str, Any]] = {}  # attributes of other bases that have a setting's name

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        known = {name for base in cls.__mro__[1:] for name in getattr(base, "_defaults", ())}
        annotations = inspect.get_annotations(cls)
        for name, value in vars(cls).items():
            if isinstance(value, FieldInfo) and name not in {*annotations, *known}:
                example = f"{name}: {type(value.default).__name__} = ds.setting(…)"
                raise InputError(f"{cls.__name__}: give the setting a type, as in `{example}`.")
        cls._own_defaults = _declared_on(cls, known)
        for name in (name for name, value in cls._own_defaults.items() if value is not _ABSENT):
            inherited = (getattr(base, name, None) for base in cls.__bases__)
            if any(callable(each) and "offered" not in marks(each) for each in inherited):
                raise InputError(f"{cls.__name__}: `{name}` is a method. Rename the setting.")
            delattr(cls, name)
        defaults: dict[str, FieldInfo] = {}
        for base in reversed(cls.__mro__):
            for name, value in (
                _declared_on(base, known) | vars(base).get("_own_defaults", {})
            ).items():
                if value is _ABSENT:
                    defaults.pop(name, None)
                else:
                    defaults[name] = _declared(value, defaults.get(name))
        cls._defaults = defaults
        cls._hidden = {name: getattr(cls, name) for name in defaults if hasattr(cls, name)}
        cls.name = vars(cls).get("name", cls.__name__)
        if cls.__doc__ and defaults:  # for `help`
            cls.__doc__ = _with_settings(cls.__doc__, defaults)

    def __init__(self, **values: Any) -> None:
        for name in self._defaults:  # Defaults leave the class as it is defined.
            if getattr(type(self), name, _ABSENT) is not self._hidden.get(name, _ABSENT):
                raise InputError(
                    f"{self.name}.{name} was set on the class, which has no effect. Delete it, and "
                    f"pass {name}=… to the constructor or to ds.run."
                )
        attributes = {field.alias or name: name for name, field in self._defaults.items()}
        for key in values:
            if key not in attributes:
                raise unknown(f"{self.name} setting", key, attributes)
        plain = {k: v.item() if isinstance(v, np.generic) else v for k, v in values.items()}
        try:
            checked = _schema(cast(type, type(self)))(**plain)
        except pydantic.ValidationError as error:
            raise InputError(self._explain(error)) from None
        by_key = {key: getattr(checked, name) for key, name in attributes.items()}
        vars(self).update(vars(checked), _values=by_key, _given=tuple(values))
        self.check()

    @python_only
    def _explain(self, error: pydantic.ValidationError) -> str:
        problem = error.errors()[0]
        key, shown = problem["loc"][0], repr(problem["input"])[:60]
        reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        if problem["type"] == "int_parsing":
            reason = "it should be a whole number, written in digits"
        return f"{self.name}: {key}={shown} is not allowed: {reason.rstrip('.')}."

    @python_only
    def check(self) -> None:
        """Override to raise `InputError` for settings that do not go together."""

    @classmethod
    @python_only
    def declared(cls) -> dict[str, FieldInfo]:
        """Each setting's type, default, description and limits."""
        return {
            field.alias or name: field
            for name, field in _schema(cast(type, cls)).model_fields.items()
        }

    @python_only
    def settings(self) -> dict[str, Any]:
        """The value of every setting."""
        if "_values" not in vars(self):
            raise InputError(
                f"{self.name}: write `setup` in place of `__init__`, and declare each parameter "
                "on the class, as in `size: int = 3`."
            )
        return dict(vars(self)["_values"])

    @python_only
    def given(self) -> dict[str, Any]:
        """The settings that were passed to the constructor."""
        values = self.settings()
        return {name: values[name] for name in vars(self)["_given"]}

    @python_only
    def replace(self, changes: Mapping[str, Any]) -> Self:
        """A new object with some settings changed.

        Args:
            changes: The new value of each, by name.
        """
        return type(self)(**{**self.given(), **changes})

    @python_only
    def _thawed(self, **attributes: Any) -> Self:
        """A copy to run, whose attributes may change."""
        twin = object.__new__(type(self))
        values = self.settings()
        for name, field in self._defaults.items():
            value = values[field.alias or name]
            is_mutable = isinstance(value, list | dict | np.ndarray)  # `setup` may write to it.
            vars(twin)[name] = copy.deepcopy(value) if is_mutable else value
        vars(twin).update(attributes, _values=values, _given=vars(self)["_given"], _built=True)
        return twin

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._defaults and "_built" not in vars(self):
            raise AttributeError(f"Settings are frozen. Use .replace({{'{name}': ...}}).")
        super().__setattr__(name, value)

    @python_only
    def _digest_parts(self) -> Any:
        if "_built" in vars(self):
            return super()._digest_parts()  # type: ignore[misc]
        return type(self), self.settings(), self.given()

    @python_only
    def _blank(self) -> tuple[Any, ...]:
        """How `pickle` makes an empty object of this class."""
        return _blank, (loader_of(type(self)), type(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return *self._blank(), self.__getstate__()

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={value!r}" for name, value in self.given().items())
        return f"{type(self).__name__}({shown})"


def _with_settings(text: str, defaults: Mapping[str, FieldInfo]) -> str:
    lines = [
        f"    {field.alias or name}: {field.description or 'A setting'} (default {field.default!r})"
        for name, field in defaults.items()
    ]
    return "\n".join([inspect.cleandoc(text).partition("\n\nArgs:")[0], "", "Args:", *lines])


def loader_of(item: Any) -> object:
    """Pickled before a class or function from a user's file, it loads that file again."""
    return getattr(sys.modules.get(item.__module__), "__decisim_loader__", None)


def _blank(_loader: object, cls: type[Settings]) -> Settings:
    return object.__new__(cls)


def _declared_on(cls: type, known: set[str]) -> dict[str, Any]:
    """The defaults in one class's body, which may be a plain mixin. `ClassVar` ends a setting."""
    annotations, found = inspect.get_annotations(cls), {}
    for name in (*annotations, *(name for name in vars(cls) if name in known)):
        if "ClassVar" in str(annotations.get(name)):
            found[name] = _ABSENT
        elif name in vars(cls) and name[0] != "_" and "offered" not in marks(vars(cls)[name]):
            found[name] = vars(cls)[name]
    return found


def _declared(value: Any, inherited: FieldInfo | None) -> FieldInfo:
    """A bare default keeps the description and the limits of the setting that it overrides."""
    if isinstance(value, FieldInfo):
        return value
    field: FieldInfo = setting(value, alias=inherited and inherited.alias)
    if inherited:
        field.description, field.metadata = inherited.description, list(inherited.metadata)
    return field


@cache
def _schema(cls: type[Settings]) -> type[pydantic.BaseModel]:
    hints = typing.get_type_hints(cls, include_extras=True)
    for base in cls.__mro__[1:]:  # Repeating a setting's bare type keeps the way it is read.
        for name, hint in inspect.get_annotations(base).items():
            if hasattr(hint, "__metadata__") and typing.get_args(hint)[0] == hints[name]:
                hints[name] = hint
    fields: dict[str, Any] = {name: (hints[name], field) for name, field in cls._defaults.items()}
    from_text: Any = {"from_text": pydantic.field_validator("*", mode="wrap")(_read_text)}
    return pydantic.create_model(
        cls.__name__, __config__=_CONFIG, __validators__=from_text, **fields
    )


def _read_text(value: Any, validate: Callable[[Any], Any]) -> Any:
    """The command line gives text, and Pydantic reads no choice of numbers or tuple from that."""
    try:
        return validate(value)
    except pydantic.ValidationError as error:
        try:
            spelt = ast.literal_eval(value)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            raise error from None
        wrong_kind = error.errors()[0]["type"].endswith(("_type", "literal_error", "enum"))
        if not (isinstance(value, str) and wrong_kind):
            raise
        return validate(spelt)
