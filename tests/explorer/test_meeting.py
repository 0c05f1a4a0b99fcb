"""The explorer on worlds in which agents meet."""

import numpy as np
from explorer.tab import Tab

import decisim as ds
from decisim.explorer.export import study_file
from decisim.explorer.menu import Menu
from decisim.explorer.scenario import Scenario


def test_kinds_have_colours_curves_and_a_study_that_repeats_them(tmp_path):
    tab = Tab("wolf-sheep", {}, ["rule", "sheep=rule*9+rule*9+wolf=rule"])
    assert tab["agents"] is None
    tab.set("size", "20x15")
    tab.advance(3)
    tab.shift("regrowth_time", "5")
    tab.advance(4)
    tab.set("colour", "kind")
    is_wolf = tab.runs[1].simulation.agent_columns()["kind"] == "wolf"
    np.testing.assert_array_equal(tab.data("dots", 1)[0]["shade"], is_wolf)
    assert f"wolf <b>{is_wolf.sum()}</b>" in tab["headings"].text
    (tmp_path / "study.toml").write_text(tab.exported().replace("runs = 10", "runs = 1"))
    series = ds.Study.from_file(tmp_path / "study.toml").run().series
    drawn = [line.data_source.data["y"] for line in tab["chart"].children[1].renderers[:2]]
    np.testing.assert_array_equal(np.concatenate(drawn), series["population.wolf"])


def test_one_kinds_mechanism_is_offered_with_its_settings():
    scenario = Scenario.opening(Menu("wolf-sheep").offer("wolf-sheep"))
    scenario = scenario.with_mechanism(1, "wolf=uct").with_setting(1, "width", 7)
    assert '"rule",\n    "wolf=uct:width=7",' in study_file(scenario, 5)[0]


def test_measures_that_a_run_takes_only_at_its_end_are_shown_at_each_frame():
    tab = Tab("schelling", {"size": "10x10", "agents": 70}, ["rule", "rule"])
    tab.press("step", 2)
    steps, values = tab.runs[0].series("similarity")
    expected = ds.run("schelling", "rule", steps=2, size="10x10", agents=70).runs["similarity"][0]
    assert (steps.tolist(), values[-1]) == ([0, 1, 2], expected)
    assert f"similarity <b>{expected:#.4g}</b>" in tab["headings"].text


def test_the_clock_stops_when_the_runs_end():
    settings = {"agents": 60, "infected": 2, "recovery": 0.7}
    end = ds.run("epidemic", "rule", **settings).runs["steps"][0]
    tab = Tab("epidemic", settings, ["rule", "rule"])
    places = tab.data("dots")[0]["x"]
    for _ in range(end + 2):
        tab.session.advance(50)
        tab.settle()
    assert tab["clock"].text == f"Step {end}: every run has ended"
    np.testing.assert_array_equal(tab.data("dots")[0]["x"], places)
    assert len(tab.data("links")[0]["x0"]) == len(
        tab.runs[0].simulation.model.contacts.links()["source"]
    )
    tab.shift("recovery", "0.1")
    assert "Every run has ended" in tab["message"].text
    tab.press("reset")
    assert tab["clock"].text == "Step 0"
