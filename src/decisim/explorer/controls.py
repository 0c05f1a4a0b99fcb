"""Widgets made from the declarations of a model's or a mechanism's settings."""

import math
import re
import types
import typing
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from bokeh.layouts import row
from bokeh.models import Checkbox, Div, NumericInput, Select, Slider, TextInput, UIElement
from pydantic.fields import FieldInfo

from decisim.core.settings import Settings
from decisim.errors import InputError
from decisim.explorer.menu import one_of

WIDTH, _BOX = 280, 84  # pixels
_REACH = 4  # Where there is no near limit, a slider goes to this many times the default.
_NEAR = 20
Reader = Callable[[], Any]


class Knobs:
    """Only numbers, switches and fixed choices get a widget. Text could name a file or code."""

    def __init__(
        self, owner: Settings, changed: Callable[[str], None], without: Iterable[str] = ()
    ) -> None:
        self._initial, self._changed = owner.settings(), changed
        self._readers: dict[str, Reader] = {}
        self.rows: list[UIElement] = []
        fields = {key: field for key, field in owner.declared().items() if key not in without}
        inherited = Counter(
            key for base in type(owner).__mro__[1:] for key in getattr(base, "declared", dict)()
        )
        # The class's own settings come first, and those that are off by default last.
        for key in sorted(fields, key=lambda key: (self._initial[key] is None, inherited[key])):
            if widgets := self._widgets(key, fields[key]):
                hint = {"title": fields[key].description or key}
                self.rows.append(row(*widgets, width=WIDTH + 20, html_attributes=hint))

    def value(self, key: str) -> Any:
        return self._readers[key]()

    def changes(self) -> dict[str, Any]:
        """The settings that are no longer as they started."""
        values = {key: read() for key, read in self._readers.items()}
        return {key: value for key, value in values.items() if value != self._initial[key]}

    def _widgets(self, key: str, field: FieldInfo) -> list[UIElement]:
        kind, value = _without_none(field.annotation), self._initial[key]
        if kind is bool and value is not None:
            switch = Checkbox(label=key, active=value, name=key)
            return [self._watched(key, switch, "active", lambda: bool(switch.active))]
        if kind in (int, float):
            return self._number(key, field, kind is int)
        if typing.get_origin(kind) is typing.Literal:
            choices = {str(each).lower(): each for each in (value, *typing.get_args(kind))}
            menu = Select(value=str(value).lower(), options=list(choices), width=110, name=key)
            self._watched(key, menu, "value", lambda: choices[one_of(list(choices), menu.value)])
            return [_caption(key, WIDTH - 110), menu]
        if kind == tuple[int, int]:
            text = ",".join(map(str, value or ()))
            box = TextInput(value=text, placeholder="none", width=_BOX, name=key)
            return [_caption(key), self._watched(key, box, "value", lambda: _pair(key, box.value))]
        return []

    def _number(self, key: str, field: FieldInfo, whole: bool) -> list[UIElement]:
        value = self._initial[key]
        mode: Any = "int" if whole else "float"
        box = NumericInput(
            value=value, mode=mode, placeholder="none", width=_BOX, align="end", name=key
        )
        self._watched(key, box, "value", lambda: box.value)
        if value is None:
            return [_caption(key), box]
        start, end, step = slider_range(field, value, whole)
        if start == end:
            return [_caption(key), box]
        slider = Slider(
            title=key,
            start=start,
            end=end,
            step=step,
            value=value,
            show_value=False,
            format="0[.][000000]",
            width=WIDTH - _BOX,
            name=f"{key} slider",
        )

        def dragged(attr: str, old: Any, new: Any) -> None:
            box.value = round(new) if whole else float(f"{new:.12g}")

        def typed(attr: str, old: Any, new: Any) -> None:
            slider.value = min(max(value if new is None else new, start), end)

        slider.on_change("value_throttled", dragged)
        box.on_change("value", typed)
        return [slider, box]

    def _watched(self, key: str, widget: UIElement, attribute: str, read: Reader) -> UIElement:
        self._readers[key] = read
        widget.on_change(attribute, lambda attr, old, new: self._changed(key))
        return widget


def slider_range(field: FieldInfo, value: float, whole: bool) -> tuple[float, float, float]:
    """Start, end and step: within the declared limits, and on the scale of `value`."""
    limits = {
        kind: getattr(limit, kind)
        for limit in field.metadata
        for kind in ("ge", "gt", "le", "lt")
        if hasattr(limit, kind)
    }
    low = limits.get("ge", limits.get("gt", -math.inf))
    high = limits.get("le", limits.get("lt", math.inf))
    scale = abs(value) or (5 if whole else 0.25)
    end = high if high <= max(_NEAR * scale, 2) else max(_REACH * scale, 10 * whole)
    start = low if low >= -_NEAR * scale else min(0, _REACH * value)
    step = 1 if whole else 10 ** math.floor(math.log10((end - start or 1) / 50))
    # Ends on multiples of the step make every stop a round number.
    first, last = math.ceil(start / step - 1e-9), math.floor(end / step + 1e-9)
    first += first * step < low or ("gt" in limits and math.isclose(first * step, low))
    last -= "lt" in limits and math.isclose(last * step, high)
    return min(round(first * step, 12), value), max(round(last * step, 12), value), step


def _without_none(annotation: Any) -> Any:
    if typing.get_origin(annotation) in (typing.Union, types.UnionType):
        kinds = [kind for kind in typing.get_args(annotation) if kind is not type(None)]
        return kinds[0] if len(kinds) == 1 else float if set(kinds) == {int, float} else None
    return annotation


def _caption(key: str, width: int = WIDTH - _BOX) -> Div:
    return Div(text=key, render_as_text=True, width=width, align="center")


def _pair(key: str, text: str) -> tuple[int, int] | None:
    if not text.strip():
        return None
    if not (match := re.fullmatch(r"\s*(\d{1,9})\s*[x×,]\s*(\d{1,9})\s*", text)):
        raise InputError(f"Write {key} as two whole numbers, such as 40,30.")
    return int(match[1]), int(match[2])
