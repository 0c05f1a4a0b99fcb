import shutil
from pathlib import Path

import numpy as np
import pytest

import decisim as ds


class Town(ds.World):
    """Everyone has wealth 100 and reward −5. In some runs all die at step 10."""

    tracked = ("wealth",)
    presentation: int = 3  # A released model may have a parameter of any name.

    def setup(self):
        self.state = {"age": ds.Integer(0, 99), "wealth": ds.Real()}
        self.actions = 1
        self.plague = bool(self.rng.random() < 0.5)

    def start(self, state, chance):
        state.wealth = 100.0

    def step(self, state, action, chance):
        state.age += 1
        return ds.finish(-5.0) if self.plague and state.age >= 10 else -5.0


class Judged(Town):
    anything = ds.Presentation(headline={"mean_wealth": "lower"})


def test_a_mean_over_nobody_is_missing_and_the_answer_counts_the_runs_that_died_out():
    result = ds.run(Town, "random", steps=11, runs=10, debug=True)
    dead = (result.runs["final_population"] == 0).sum()
    assert 0 < dead < 9
    table = result.summary(["mean_wealth", "mean_reward", "final_population"])
    expected = [(100, 10 - dead), (-5, 10), (pytest.approx(10 - dead), 10)]
    assert table.select("mean", "runs").rows() == expected
    assert set(result.series["mean_wealth"].drop_nans()) == {100}
    assert f"died out in {dead} of 10 runs of random" in result.answer()
    assert f"100 ± 0 ({10 - dead} runs)" in repr(result)


def test_a_declaration_under_any_name_is_stored_and_inherits_the_rest(tmp_path):
    ds.run(Judged, "random", steps=3, presentation=4, debug=True).save(tmp_path)
    result = ds.load(tmp_path)
    assert result.answer().startswith("On mean wealth (lower is better)")
    assert result.settings["presentation"]["series"] == ["population"]
    assert result.settings["set"]["presentation"] == 4


def test_a_world_of_fixed_size_is_judged_by_its_reward():
    result = ds.run("forage", "random", steps=3, runs=4, size=(4, 4))
    result.settings["presentation"] = vars(ds.Presentation.of(ds.World))
    assert result.answer().startswith("On mean reward")


@pytest.mark.parametrize("world", ["forage", "someone's own"])
def test_a_result_stored_without_a_declaration_still_plots_and_reports(tmp_path, world):
    stored = Path(__file__).parents[1] / "stored" / "format-1" / "study"
    result = ds.load(shutil.copytree(stored, tmp_path / "study"))
    result.settings["world"] = world
    assert "higher is better" in result.answer()
    assert result.plot().caption.startswith("Population")
    assert result.plot("wealth").caption.startswith("Stock")


@pytest.mark.parametrize("headline", ["mean_wealth", {"mean_wealth": "more"}])
def test_a_headline_needs_a_direction(headline):
    with pytest.raises(ds.InputError, match="higher"):
        ds.Presentation(headline=headline)


def test_a_single_agent_is_judged_by_regret_and_its_return_ignores_the_recording():
    result = ds.run("mccall", ["greedy", "rational"], steps=500)
    assert result.answer().startswith("On regret (lower is better), rational did best")
    assert "mechanism  regret" in repr(result)
    thinned = ds.run("mccall", ["greedy", "rational"], steps=500, record_every=100)
    last = thinned.series.filter(step=500)["episode_return"]
    np.testing.assert_allclose(result.runs["episode_return"], last)


def test_a_metric_whose_name_polars_reads_as_a_pattern_is_renamed():
    class Starred(Town):
        def metrics(self, series):
            return {"*": 1.0, "^a$": 2.0, "mean": 3.0}

    result = ds.run(Starred, ["random", "random*10"], steps=1, runs=2, debug=True)
    assert result.summary()["metric"].to_list()[:3] == ["*_recorded", "^a$_recorded", "mean"]
    stored = ds.Result(result.runs.rename({"*_recorded": "*"}), settings=result.settings)
    assert repr(stored) == repr(result)
