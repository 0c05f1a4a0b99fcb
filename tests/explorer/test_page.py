"""The controls, the changes and the export, without a browser."""

import numpy as np
import pytest
from explorer.tab import Tab

import decisim as ds
from decisim.explorer.menu import Menu

OWN_WORLD = """
import threading
import decisim as ds

class Walk(ds.World):
    interpreted = True
    tracked = ("place",)
    stride: float = ds.setting(1.0, "How far it steps", gt=0, le=5)
    note: str = "not for the page"

    def setup(self):
        self.state, self.actions = {"place": ds.Real()}, 1
        self.lock = threading.Lock()  # so that it cannot be copied

    def step(self, state, action, chance):
        state.place += self.stride
        if state.place > 4:
            raise ValueError("fell off the <edge>")
        return 0.0

def onward(model, state, chance):
    return 0
"""


@pytest.fixture
def foraging():
    return Tab("forage", {"size": "9x6"}, ["greedy", "lazy:slack=0.5"])


def stocks(tab):
    return [run.series("mean_stock")[1].tolist() for run in tab.runs]


def test_the_exported_study_replays_what_was_watched(foraging, tmp_path):
    foraging.set("seed", "7")
    foraging.set("consumption", "1.5")
    foraging["tabs"].active = 2
    foraging.set("slack", "0.7")
    foraging["tabs"].active = 0
    foraging.advance(6)
    foraging.shift("regrowth", "0.25")
    foraging.shift("map_max", "1")  # This would empty the cells, but it is taken back in time.
    foraging.shift("map_max", "")
    foraging.advance(6)
    (tmp_path / "study.toml").write_text(foraging.exported())
    result = ds.Study.from_file(tmp_path / "study.toml").run()

    assert result.settings["shifts"] == {"6": {"regrowth": 0.25}}
    assert (result.settings["seed"], result.settings["set"]["consumption"]) == (7, 1.5)
    for label, watched in zip(["greedy", "lazy:slack=0.7"], stocks(foraging), strict=True):
        replayed = result.series.filter(mechanism=label, run=0)["mean_stock"]
        np.testing.assert_array_equal(replayed, watched)


def test_reset_replays_the_changes_until_they_are_cleared(foraging):
    foraging.advance(4)
    foraging.shift("consumption", "1")
    foraging.advance(5)
    watched = stocks(foraging)

    foraging.press("reset")
    assert foraging["consumption"].value == "3"
    assert "Step 4: consumption 3 → 1 (to come)" in foraging["shifts"].text
    assert foraging.study()["shifts"] == {"4": {"consumption": 1}}
    foraging.advance(9)
    assert (stocks(foraging), foraging["consumption"].value) == (watched, "1")

    foraging.press("clear")
    foraging.advance(9)
    assert (foraging["consumption"].value, foraging["shifts"].text) == ("3", "")
    unchanged = ds.Simulation("forage", "greedy", size="9x6")
    unchanged.advance(9)
    assert stocks(foraging)[0] == unchanged.history.series()["mean_stock"].tolist() != watched[0]


@pytest.mark.parametrize(
    ("name", "typed", "reason"),
    [
        ("consumption", "-1", "consumption=-1 is not allowed"),
        ("consumption", "0,5", "Cannot read '0,5'"),
        ("consumption", "nan", "consumption=nan is not allowed"),
        ("consumption", "", "consumption=None is not allowed"),
        ("agents", "2.5", "agents=2.5 is not allowed"),
        ("agents", "1,000", "Cannot read '1,000'"),
        ("endowment", "500", "Raise birth_threshold"),
        ("size", "9", "two whole numbers"),
        ("seed", "-1", "seed must be a whole number"),
        ("seed", "0.5", "seed must be a whole number"),
        ("seed", "", "seed must be a whole number"),
    ],
)
def test_a_refused_value_is_put_back_with_the_reason(stepped, name, typed, reason):
    before, runs = stepped[name].value, stepped.runs
    for enter in (stepped.set, stepped.shift):
        enter(name, typed)
        assert (stepped[name].value, stepped["clock"].text) == (before, "Step 2")
        assert stepped.runs is runs
        assert reason in stepped["message"].text


@pytest.fixture(scope="module")
def stepped():
    tab = Tab("forage", {"size": "9x6"}, ["greedy", "lazy"])
    tab.press("step", 2)
    return tab


def test_a_refused_shift_leaves_no_trace(foraging):
    foraging.press("step")
    foraging.shift("agents", "5")
    assert "cannot be shifted" in foraging["message"].text
    foraging.shift("consumption", "3.0")
    assert (foraging["agents"].value, foraging["consumption"].value) == ("10", "3")
    assert (foraging["message"].text, foraging.session.scenario.shifts) == ("", {})


def test_a_new_start_must_suit_the_listed_changes(foraging):
    foraging.press("step")
    foraging.shift("endowment", "30")
    foraging.set("consumption", "2")
    assert "One of the changes mid-run would then fail" in foraging["message"].text
    assert foraging["consumption"].value == "3"


def test_a_slider_reaches_a_value_typed_beyond_its_end(foraging):
    foraging.set("regrowth", "500")
    slider = foraging["regrowth slider"]
    assert slider.value == slider.value_throttled == 500 < slider.end
    foraging.set("regrowth", "2")
    assert (slider.value, slider.end) == (2, 4)


def test_a_mechanism_goes_back_to_its_label_with_its_settings(foraging):
    foraging["tabs"].active = 2
    for typed, label in [("0.25", "lazy:slack=0.25"), ("-1", "lazy:slack=0.25"), ("0.5", None)]:
        foraging.set("slack", typed)
        running = foraging.runs[1].simulation.composition.label
        assert running == (label or "lazy:slack=0.5")
        assert dict(foraging["mechanism 2"].options)["lazy:slack=0.5"] == running
        assert float(foraging["slack"].value) == foraging.runs[1].simulation.mechanisms[0].slack


def test_a_mix_follows_agents():
    tab = Tab("forage", {}, ["greedy*2+lazy*3", "lazy"])
    assert (tab["agents"].value, tab["agents"].placeholder) == ("", "varies")
    tab.set("agents", "20")
    shades = [list(tab.data("dots", panel)[0]["shade"]) for panel in (0, 1)]
    assert [(each.count(0), each.count(1)) for each in shades] == [(8, 12), (0, 20)]
    assert tab.study()["mechanisms"] == ["greedy*8+lazy*12", "lazy"]
    assert all(f"</span>{name}</span>" in tab["key"].text for name in ("greedy", "lazy"))
    tab.set("agents", "1")
    assert "at least 2 agents" in tab["message"].text
    assert tab["agents"].value == "20"


@pytest.mark.parametrize("widget", ["world", "mechanism 1", "size", "slack"])
def test_the_page_cannot_name_a_file(stepped, tmp_path, widget):
    (tmp_path / "other.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    name = f"{tmp_path}/other.py:thing"
    stepped["tabs"].active = 2 * (widget == "slack")
    stepped.set(widget, name)
    stepped["tabs"].active = 0
    assert stepped["message"].text
    assert not (tmp_path / "ran").exists()


def test_a_users_world_opens_and_its_failure_shows(tmp_path, monkeypatch):
    (tmp_path / "walk.py").write_text(OWN_WORLD)
    monkeypatch.chdir(tmp_path)
    tab = Tab("walk.py:Walk", {}, ["walk.py:onward"])
    assert (tab["stride slider"].end, tab["note"]) == (5, None)
    tab.set("stride", "3")
    assert tab.study()["world"] == f"{tmp_path.as_posix()}/walk.py:Walk"
    assert tab.study()["mechanisms"] == [f"{tmp_path.as_posix()}/walk.py:onward", "random"]
    tab.press("step", 3)
    assert "fell off the <edge>" in tab["message"].text
    assert tab["message"].render_as_text
    assert tab["clock"].text == "Step 1"
    tab.press("reset")
    assert (tab["message"].text, tab["clock"].text) == ("", "Step 0")


def test_an_outside_simulator_is_stepped_and_shifted_without_copies():
    tab = Tab("gym:Blackjack-v1", {}, ["random", "random"])
    tab.advance(5)
    for discount in ("0.5", "0.25", "0.25"):
        tab.shift("discount", discount)
    assert (tab["message"].text, tab.session.scenario.shifts) == ("", {5: {"discount": 0.25}})
    assert [run.simulation.model.discount for run in tab.runs] == [0.25, 0.25]


def test_the_command_line_is_checked_before_the_server_starts():
    with pytest.raises(ds.InputError, match="cannot run on mccall"):
        Menu("mccall", {}, ["lazy"])
    with pytest.raises(ds.InputError, match="room for 4"):
        Menu("forage", {}, ["greedy"] * 5)
