"""The page's logic, without a browser: widgets are set as the browser would set them."""

import tomllib
from typing import Annotated

import numpy as np
import pytest
from bokeh.document import Document
from bokeh.events import ButtonClick, DocumentReady
from bokeh.models import NumericInput, Select
from pydantic import TypeAdapter

import decisim as ds
from decisim.catalog import builtin
from decisim.catalog.names import as_mechanism, as_model
from decisim.explorer.controls import Knobs
from decisim.explorer.menu import Menu, relabelled
from decisim.explorer.page import Page

OWN_WORLD = """
import decisim as ds

class Walk(ds.World):
    interpreted = True
    tracked = ("place",)
    stride: float = ds.setting(1.0, "How far it steps", gt=0, le=5)
    note: str = "not for the page"

    def setup(self):
        self.state, self.actions = {"place": ds.Real()}, 1

    def step(self, state, action, chance):
        state.place += self.stride
        if state.place > 4:
            raise ValueError("fell off the <edge>")
        return 0.0

def onward(model, state, chance):
    return 0
"""


class Session:
    def __init__(self, *menu):
        self.document = Document()
        self.page = Page(Menu(*menu), self.document)
        self.document.callbacks.trigger_event(DocumentReady())
        self.settle()

    def __getitem__(self, name):
        return self.document.select_one({"name": name})

    def settle(self):
        for waiting in self.document.session_callbacks:
            waiting.callback()

    def set(self, name, value):
        self[name].value = value
        self.settle()

    def press(self, name, times=1):
        for _ in range(times):
            self.document.callbacks.trigger_event(ButtonClick(self[name]))
        self.settle()

    def exported(self):
        self.press("export")
        return self["export"].tags[0]


@pytest.fixture
def foraging():
    return Session("forage", {"size": "9x6"}, ["greedy", "lazy:slack=0.5"])


def test_the_exported_study_replays_what_was_watched(foraging, tmp_path):
    foraging.set("seed", 7)
    foraging.set("consumption", 1.5)
    foraging["pane"].active = 2
    foraging.set("slack", 0.7)
    foraging["pane"].active = 0
    foraging.press("step", 6)
    foraging["mid-run"].active = True
    foraging.set("regrowth", 0.25)
    foraging.press("step", 6)
    (tmp_path / "study.toml").write_text(foraging.exported())
    result = ds.Study.from_file(tmp_path / "study.toml").run()

    assert result.settings["shifts"] == {"6": {"regrowth": 0.25}}
    assert (result.settings["seed"], result.settings["set"]["consumption"]) == (7, 1.5)
    contenders = foraging.page.comparison.contenders
    for label, contender in zip(["greedy", "lazy:slack=0.7"], contenders, strict=True):
        replayed = result.series.filter(mechanism=label, run=0)["mean_stock"]
        np.testing.assert_array_equal(replayed, contender.track("mean_stock")[1])


def test_a_bad_value_gets_a_message_and_keeps_the_runs(foraging):
    foraging.press("step", 2)
    foraging.set("consumption", -1)
    assert "consumption=-1 is not allowed" in foraging["message"].text
    assert foraging["clock"].text == "Step 2"
    foraging.set("consumption", 2)
    assert (foraging["message"].text, foraging["clock"].text) == ("", "Step 0")


def test_a_shift_that_needs_a_new_run_is_refused(foraging):
    foraging.press("step")
    foraging["mid-run"].active = True
    foraging.set("agents", 5)
    assert "cannot be shifted" in foraging["message"].text
    assert "shifts" not in foraging.exported()


@pytest.mark.parametrize("widget", ["world", "mechanism 1", "size"])
def test_the_page_cannot_name_a_file(foraging, tmp_path, widget):
    (tmp_path / "other.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    name = f"{tmp_path}/other.py:thing"
    if isinstance(foraging[widget], Select):
        foraging[widget].options = [name]
    foraging.set(widget, name)
    assert foraging["message"].text
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", [*builtin.MODELS, *builtin.MECHANISMS])
def test_sliders_stay_within_the_declared_limits_and_no_widget_takes_a_path(name):
    owner = as_model(name) if name in builtin.MODELS else as_mechanism(name)
    knobs = Knobs(owner, lambda key: None)
    assert knobs.changes() == {}
    for first, *rest in (row.children for row in knobs.rows):
        for box in rest:
            assert isinstance(box, NumericInput | Select) or box.name in ("size", "start")
        if hasattr(first, "step"):
            field = owner.declared()[first.title]
            for value in (first.start, first.end):
                TypeAdapter(Annotated[field.annotation, field]).validate_python(value)
            assert first.start <= first.value <= first.end


def test_settings_join_those_that_were_typed():
    label = "my.py:rule:rollout=(lazy:slack=1),width=5"
    changed = relabelled(label, {"width": 9, "sight": None, "inherit": False})
    assert changed == "my.py:rule:rollout=(lazy:slack=1),width=9,sight=none,inherit=false"


def test_a_users_world_opens_and_its_failure_shows(tmp_path, monkeypatch):
    (tmp_path / "walk.py").write_text(OWN_WORLD)
    monkeypatch.chdir(tmp_path)
    session = Session("walk.py:Walk", {}, ["walk.py:onward"])
    assert (session["stride slider"].end, session["note"]) == (5, None)
    session.set("stride", 3)
    study = tomllib.loads(session.exported())
    assert study["world"] == f"{tmp_path.as_posix()}/walk.py:Walk"
    assert study["mechanisms"] == [f"{tmp_path.as_posix()}/walk.py:onward", "random"]
    session.press("step", 3)
    assert "fell off the <edge>" in session["message"].text
    assert session["message"].render_as_text
    assert session["clock"].text == "Step 1"


def test_a_learner_shows_its_policy_and_beliefs():
    session = Session("mccall", {}, ["q-learning", "greedy"])
    session.press("step", 20)
    learner = session.page.comparison.contenders[0].simulation.mechanisms[0]
    policy, beliefs = session["panels"].children[0].children[1:]
    optimal, believed = policy.renderers[0].data_source.data, beliefs.renderers[1].data_source.data
    assert optimal["x"][optimal["y"] == 0].min() == 40
    np.testing.assert_array_equal(believed["y"], np.asarray(learner.q_table()).max(axis=1))
    assert believed["y"].max() > 0
    assert session["series"].value == "regret"


def test_a_mix_gets_a_key_and_no_sliders():
    session = Session("forage", {}, ["greedy*2+lazy*3"])
    session["pane"].active = 1
    _, plot, key = session["panels"].children[0].children
    assert [len(dots.data_source.data["x"]) for dots in plot.renderers[1:3]] == [2, 3]
    assert [entry.text for entry in key.children] == ["● greedy", "● lazy"]
    assert session["slack"] is None


def test_a_market_shows_its_prices():
    session = Session("cobweb", {}, ["adaptive:gain=1", "rational"])
    session.press("step", 3)
    prices = session["panels"].children[1].children[1].renderers[0].data_source.data
    assert prices["price"][1:] == pytest.approx([1.12] * 3)
    assert prices["rational_price"] == pytest.approx([1.12] * 4)


def test_the_command_line_is_checked_before_the_server_starts():
    with pytest.raises(ds.InputError, match="cannot run on mccall"):
        Menu("mccall", {}, ["lazy"])
    with pytest.raises(ds.InputError, match="room for 4"):
        Menu("forage", {}, ["greedy"] * 5)
