"""Controls and labels, apart from any page."""

from typing import Annotated

import pytest
from bokeh.models import Slider, TextInput
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from decisim.catalog import builtin
from decisim.catalog.names import as_mechanism, as_model
from decisim.explorer.controls import SettingsForm, read_number
from decisim.explorer.labels import relabelled, shortened, value_text, with_agents


@pytest.mark.parametrize("name", [*builtin.MODELS, *builtin.MECHANISMS])
def test_sliders_stay_within_the_declared_limits_and_no_box_takes_a_path(name):
    owner, entered = as_model(name) if name in builtin.MODELS else as_mechanism(name), []
    form = SettingsForm(owner, lambda key, read: entered.append(read))
    form.show([owner.settings()])
    assert entered == []
    for widget in (widget for row in form.rows for widget in row.children):
        if isinstance(widget, TextInput):
            widget.value = "other.py:thing"
            with pytest.raises(ValueError, match=widget.name):
                entered.pop()()
        if isinstance(widget, Slider):
            field = owner.declared()[widget.title]
            for value in (widget.start, widget.end):
                TypeAdapter(Annotated[field.annotation, field]).validate_python(value)
            assert widget.start <= widget.value <= widget.end


@given(st.floats(allow_nan=False, allow_infinity=False) | st.integers(-(2**53), 2**53))
def test_a_box_shows_a_number_exactly(number):
    assert read_number("x", value_text(number)) == number


def test_labels_lose_their_files_unless_they_are_then_alike():
    labels = ["aco*2+my/a.py:go*2", "uct:rollout=(a.py:go:x=1)", "C:/my/a.py:go"]
    assert shortened(labels) == ["aco*2+go*2", "uct:rollout=(go:x=1)", "go"]
    assert shortened(["a.py:go", "b.py:go"]) == ["a.py:go", "b.py:go"]


def test_settings_join_those_that_were_typed():
    label = "my.py:rule:rollout=(lazy:slack=1),width=5"
    changed = relabelled(label, {"width": 9, "sight": None, "inherit": False})
    assert changed == "my.py:rule:rollout=(lazy:slack=1),width=9,sight=none,inherit=false"


@given(st.lists(st.integers(1, 1000), min_size=1, max_size=5), st.integers(5, 10**6))
def test_a_mix_keeps_its_groups_and_its_shares_at_any_size(counts, agents):
    label = "+".join(f"greedy*{count}" for count in counts)
    scaled = [group.count for group in with_agents(label, agents).groups]
    exact = [agents * count / sum(counts) for count in counts]
    assert sum(scaled) == agents
    assert min(scaled) >= 1
    assert scaled == pytest.approx(exact, abs=1 + sum(each < 1 for each in exact))
    assert with_agents(label, sum(counts)).label == label
