"""Widgets made from the declarations of a model's or a mechanism's settings.

A control holds no value of its own: it reports what the user enters, and shows what it is told.
"""

import math
import re
import types
import typing
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from bokeh.layouts import row
from bokeh.models import CheckboxGroup, Div, Select, Slider, TextInput, UIElement
from pydantic.fields import FieldInfo

from decisim.core.settings import Settings
from decisim.errors import InputError
from decisim.explorer.labels import shortened, value_text
from decisim.explorer.menu import one_of
from decisim.spaces.grid import Size

WIDTH, BOX_WIDTH, _MENU_WIDTH = 250, 78, 110  # pixels
_END_MULTIPLE = 4  # Where no limit is near, a slider goes to this many times the value.
_NEAR_MULTIPLE = 20
# It gets a function that returns the entered value, or raises `InputError` if it is unreadable.
Entered = Callable[[Callable[[], Any]], None]


class Control:
    def __init__(self, entered: Entered) -> None:
        self.widgets: list[UIElement] = []
        self._entered, self._is_showing = entered, False

    def _watch(self, widget: UIElement, attribute: str, read: Callable[[Any], Any]) -> None:
        def changed(attr: str, old: Any, new: Any) -> None:
            if not self._is_showing:
                self._entered(partial(read, new))

        widget.on_change(attribute, changed)

    def show(self, *values: Any) -> None:
        """Show the value that each run has."""
        self._is_showing = True
        try:
            self._show(values[0], any(value != values[0] for value in values))
        finally:
            self._is_showing = False

    def _show(self, value: Any, varies: bool) -> None:
        raise NotImplementedError


class Switch(Control):
    def __init__(self, name: str, entered: Entered) -> None:
        super().__init__(entered)
        self._box = checkbox(name, name)
        self.widgets = [self._box]
        self._watch(self._box, "active", bool)

    def _show(self, value: Any, varies: bool) -> None:
        self._box.active = [0] if value else []


class Choice(Control):
    def __init__(self, name: str, choices: Iterable[Any], entered: Entered, **look: Any) -> None:
        super().__init__(entered)
        self._choices = {value_text(choice): choice for choice in choices}
        self.menu = Select(name=name, **look)
        self.name_choices({})
        self.widgets = [self.menu]
        self._watch(self.menu, "value", lambda text: self._choices[one_of([*self._choices], text)])

    def name_choices(self, names: Mapping[str, str]) -> None:
        texts = shortened([names.get(choice, choice) for choice in self._choices])
        self.menu.options = list(zip(self._choices, texts, strict=True))

    def _show(self, value: Any, varies: bool) -> None:
        self.menu.value = value_text(value)


class Box(Control):
    """A text box, since Bokeh's numeric one drops the characters that it does not expect."""

    def __init__(
        self, name: str, read: Callable[[str, str], Any], entered: Entered, **look: Any
    ) -> None:
        super().__init__(entered)
        self._box = TextInput(width=BOX_WIDTH, align="end", name=name, **look)
        self.widgets = [self._box]
        self._watch(
            self._box,
            "value",
            lambda text: None if text.strip().lower() in ("", "none") else read(name, text),
        )

    def _show(self, value: Any, varies: bool) -> None:
        text = "" if varies or value is None else value_text(value)
        self._box.update(value=text, placeholder="varies" if varies else "none")


class SliderWithBox(Box):
    def __init__(self, name: str, field: FieldInfo, value: float, entered: Entered) -> None:
        super().__init__(name, read_number, entered)
        self._range = partial(slider_range, field, whole=_without_none(field.annotation) is int)
        start, end, step = self._usual_range = self._range(value)
        self._slider = Slider(
            title=name,
            start=start,
            end=end,
            step=step,
            value=value,
            show_value=False,
            format="0[.][000000]",
            width=WIDTH - BOX_WIDTH,
            name=f"{name} slider",
        )
        self.widgets.insert(0, self._slider)
        self._watch(self._slider, "value_throttled", lambda new: read_number(name, f"{new:.12g}"))

    def _show(self, value: Any, varies: bool) -> None:
        super()._show(value, varies)
        slider = self._slider
        slider.disabled = value is None
        if value is None or value == slider.value_throttled:
            return
        ranges = self._usual_range, (slider.start, slider.end, slider.step), self._range(value)
        start, end, step = next(each for each in ranges if each[0] <= value <= each[1])
        slider.update(start=start, end=end, step=step, value=value)
        # Otherwise a drag back to where the last one ended would not count as a change.
        slider.set_from_json("value_throttled", value)


class SettingsForm:
    """Only numbers, switches and fixed choices get a control. Text could name a file or code."""

    def __init__(
        self,
        owner: Settings,
        entered: Callable[[str, Callable[[], Any]], None],
        without: Iterable[str] = (),
    ) -> None:
        values = owner.settings()
        fields = {key: field for key, field in owner.declared().items() if key not in without}
        inherited = Counter(
            key for base in type(owner).__mro__[1:] for key in getattr(base, "declared", dict)()
        )
        self._controls: dict[str, Control] = {}
        self.rows: list[UIElement] = []
        # The class's own settings come first, and those that are off by default last.
        for key in sorted(fields, key=lambda key: (values[key] is None, inherited[key])):
            if control := _control(key, fields[key], values[key], partial(entered, key)):
                self._controls[key] = control
                hint = {"title": fields[key].description or key}
                self.rows.append(row(*_captioned(key, control), html_attributes=hint))

    def show(self, runs: Sequence[Mapping[str, Any]]) -> None:
        for key, control in self._controls.items():
            control.show(*(values[key] for values in runs))


def checkbox(label: str, name: str, **look: Any) -> CheckboxGroup:
    """Bokeh's `Checkbox` ignores clicks on its label, and a group of one does not."""
    return CheckboxGroup(labels=[label], name=name, **look)


def _control(key: str, field: FieldInfo, value: Any, entered: Entered) -> Control | None:
    kind = _without_none(field.annotation)
    if kind is bool and value is not None:
        return Switch(key, entered)
    if kind in (int, float):
        if value is None or len({*slider_range(field, value, kind is int)[:2]}) == 1:
            return Box(key, read_number, entered)
        return SliderWithBox(key, field, value, entered)
    if typing.get_origin(kind) is typing.Literal:
        return Choice(key, (value, *typing.get_args(kind)), entered, width=_MENU_WIDTH)
    is_pair = kind in (tuple[int, int], typing.get_args(Size)[0])
    return Box(key, _read_pair, entered) if is_pair else None


def _captioned(key: str, control: Control) -> list[UIElement]:
    if isinstance(control, Switch | SliderWithBox):
        return control.widgets
    width, wrap = WIDTH - control.widgets[0].width, {"overflow-wrap": "anywhere"}
    caption = Div(text=key, render_as_text=True, width=width, align="center", styles=wrap)
    return [caption, *control.widgets]


def read_number(key: str, text: str) -> float:
    """The setting's own declaration then says whether it must be whole, and within what limits."""
    try:
        number = float(text)
    except ValueError:
        raise InputError(
            f"Cannot read '{text}' as a number for {key}. Write it as in 1000 or 0.5."
        ) from None
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def _read_pair(key: str, text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"\s*(\d{1,9})\s*[x×,]\s*(\d{1,9})\s*", text)):
        raise InputError(f"Write {key} as two whole numbers, such as 40,30.")
    return int(match[1]), int(match[2])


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
    end = high if high <= max(_NEAR_MULTIPLE * scale, 2) else max(_END_MULTIPLE * scale, 10 * whole)
    start = low if low >= -_NEAR_MULTIPLE * scale else min(0, _END_MULTIPLE * value)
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
