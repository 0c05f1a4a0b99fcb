import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from study_help import SMALL, assert_same_tables, small_study

import decisim as ds
from decisim.studies.design import Design


def test_each_point_equals_a_run_with_those_settings():
    shifts = {5: {"regrowth": 0}}
    vary = {"consumption": np.array([2, 3]), "lazy.slack": [0.2, 1]}
    study = small_study(["lazy", {"greedy": 1, "lazy": 2}], vary=vary, shifts=shifts)
    found = study.run().runs.filter(pl.col("lazy.slack") == 0.2, consumption=2)
    typed = ["lazy:slack=0.2", "greedy*1+lazy:slack=0.2*2"]
    alone = ds.run("forage", typed, steps=12, runs=2, seed=4, shifts=shifts, consumption=2, **SMALL)
    columns = ["seed", "agent_steps", "mean_stock"]
    assert found.select(columns).equals(alone.runs.select(columns))


def test_a_setting_that_does_not_apply_is_null_and_runs_once():
    study = small_study(
        ["greedy", {"lazy": 2}], set={}, vary={"lazy.slack": [0.5, 1], "agents": [4]}
    )
    assert study.combinations().rows() == [
        ("greedy", None, 4),
        ("lazy*2", 0.5, None),
        ("lazy*2", 1.0, None),
    ]
    assert len(study) == 6


def test_extending_and_reordering_computes_only_the_new_runs(tmp_path):
    first = small_study("greedy").run(tmp_path)
    vary = {"lazy.slack": [0.5, "uniform(0.2,0.9)"], "consumption": [4, 3.0, 2]}
    larger = small_study(["lazy", "greedy"], runs=3, vary=vary)
    second = larger.run(tmp_path)
    assert second.reused == 4
    assert_same_tables(second, larger.run())
    # Wall times would differ if these had been run again.
    assert len(second.runs.join(first.runs, first.runs.columns)) == 4
    assert larger.run(tmp_path).runs.equals(second.runs)


def test_a_changed_mechanism_setting_is_refused(tmp_path):
    small_study().run(tmp_path)
    with pytest.raises(ds.InputError, match=r"`slack` of lazy was 0\.8, and is now 0\.5"):
        small_study(set=SMALL | {"lazy.slack": 0.5}).run(tmp_path)


def test_a_metric_never_replaces_a_column_or_goes_missing():
    class Forecast(ds.Forage):
        def metrics(self, series):
            return {"error": 0.5, "seed": 0.25, "consumption": 2.0}

    study = ds.Study(Forecast, "random", steps=1, seed=7, set=SMALL, vary={"consumption": [2, 3]})
    runs = study.run().runs
    found = runs.select("seed", "error_recorded", "seed_recorded", "consumption_recorded")
    assert found.rows() == [(7, 0.5, 0.25, 2.0)] * 2


def test_a_varied_parameter_keeps_its_column_when_a_record_has_its_name():
    class Tagged(ds.Forage):
        stock: int = 0
        mean_stock: int = 0

    vary = {"stock": [-1], "mean_stock": [-2]}
    result = ds.Study(Tagged, "random", steps=1, set=SMALL, vary=vary).run()
    assert (result.agents["stock"] == -1).all()
    assert (result.agents["stock_recorded"] > 0).all()
    assert result.runs["mean_stock"][0] == -2 < 0 < result.runs["mean_stock_recorded"][0]


@given(st.sampled_from(["sobol", "latin-hypercube"]), st.integers(0, 6), st.integers(0, 2**53 - 1))
def test_samples_put_one_point_in_each_stretch_of_a_range(sample, power, seed):
    points = 2**power
    vary = {
        "plain": {"low": 10, "high": 10 + points},
        "log": {"low": 1, "high": 2.0**points, "log": True},
        "whole": {"low": 0, "high": 2 * points - 1},
    }
    found = pl.DataFrame(Design(vary, sample, points).each_point(seed, "whole".__eq__))
    for stretches in (found["plain"] - 10, found["log"].log(2), found["whole"] / 2):
        assert sorted(stretches.floor()) == list(range(points))
    assert found["whole"].dtype == pl.Int64


def test_more_sobol_points_extend_a_study_and_lists_are_crossed_with_them(tmp_path):
    vary = {
        "consumption": {"low": 2, "high": 4},
        "agents": {"low": 1, "high": 5},
        "regrowth": [1, 2],
    }
    arguments = {"set": {"size": "8x8"}, "runs": 1, "sample": "sobol"}
    small_study("greedy", vary=vary, points=3, **arguments).run(tmp_path)
    reordered = dict(reversed(vary.items()))
    result = small_study("greedy", vary=reordered, points=8, **arguments).run(tmp_path)
    assert (result.reused, len(result.runs)) == (6, 16)
    assert result.series.filter(step=0)["population"].to_list() == result.runs["agents"].to_list()


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"vary": {"consumtion": [2]}}, "Did you mean 'consumption'"),
        ({"vary": {"lazy.slak": [1]}}, "Did you mean 'lazy.slack'"),
        ({"vary": {"slack": [1]}}, 'Write it as "lazy.slack"'),
        ({"vary": {"uct.horizon": [1]}}, "none of the mechanisms is uct"),
        ({"vary": {"steps": [1]}}, "belongs at the top"),
        ({"vary": {"consumption": [2, -1]}}, "consumption=-1"),
        ({"vary": {"consumption": [2, 2.0]}}, "consumption lists 2.0 twice"),
        ({"vary": {"consumption": []}}, "empty"),
        ({"vary": {"consumption": 2}}, "give a list"),
        ({"vary": {"agents": [2]}}, "both `set` and `vary`"),
        ({"vary": {"map": ["absent.tif"]}}, "absent.tif"),
        ({"vary": {"start": ["1,1", "9,9"]}}, "outside the map"),
        ({"vary": {"lazy.slack": [1]}, "mechanisms": "lazy:slack=0.5"}, "also given"),
        ({"vary": {"consumption": {"low": 1, "high": 2}}}, "how to sample"),
        ({"vary": {"consumption": {"low": 2, "high": 1}}}, "low < high"),
        ({"vary": {"consumption": {"low": 1}}}, "`high` is missing in the range of consumption"),
        ({"vary": {"consumption": {"low": True, "high": 2}}}, "Cannot read `low`"),
        ({"vary": {"consumption": {"low": 1, "high": np.inf}}}, "Cannot read `high`"),
        ({"vary": {"consumption": {"low": 0, "high": 2, "log": True}}}, "low is above 0"),
        ({"vary": {"consumption": [lambda: 1, lambda: 2]}}, "its own name"),
        ({"vary": ["consumption"]}, 'Write vary={"consumption": '),
        ({"vary": {3: [1]}}, "Cannot read `vary`"),
        ({"set": "agents=3"}, "Cannot read `set`"),
        ({"shifts": {3: 4}}, "Cannot read `shifts`"),
        ({"sample": "sobol", "points": 4}, "need a range"),
        ({"sample": "sobel"}, "Did you mean 'sobol'"),
        ({"shifts": {99: {"regrowth": 2}}}, "not within"),
        ({"vary": {"consumption": range(1, 9999), "regrowth": range(9999)}}, "over the limit"),
        ({"vary": {"consumption": range(1, 10**12)}, "runs": 1}, "over the limit"),
    ],
)
def test_a_study_is_checked_in_full_when_it_is_made(changes, reason):
    with pytest.raises(ds.InputError, match=reason):
        small_study(**changes)


def test_a_rule_that_cannot_compile_is_found_before_any_run(tmp_path):
    def broken(model, state, chance):
        return state.absent

    with pytest.raises(ds.CompileError, match=r"test_study\.py"):
        small_study(["greedy", broken]).run(tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_study_can_stop_at_its_first_failure_and_go_on_later(tmp_path):
    class Brittle(ds.Forage):
        def metrics(self, series):
            return {"share": 1 / (self.consumption - 3)}

    study = ds.Study(Brittle, "random", steps=1, runs=20, set=SMALL, vary={"consumption": [2, 3]})
    with pytest.raises(ds.RunError, match=r"(?s)first .*consumption=3.0, run=0, seed=0.*by zero"):
        study.run(tmp_path, jobs=1, fail_fast=True)
    with pytest.warns(UserWarning, match="unfinished"):
        assert len(ds.load(tmp_path).failed) == 1
    with pytest.warns(UserWarning, match="20 of 40 runs failed"):
        assert study.run(tmp_path).reused == 20
