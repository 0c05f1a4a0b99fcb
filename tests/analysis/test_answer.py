import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import decisim as ds
from decisim.analysis.digits import with_margin

NOISE = np.array([0.0, 1, -1, 2, -2])


def result_of(better="higher", more=None, **outcomes):
    rows = [
        {"mechanism": name, "run": run, "seed": 0, "y": float(value), "level": 1.0}
        for name, values in outcomes.items()
        for run, value in enumerate(values)
    ]
    declared = {"headline": {"y": better}} | (more or {})
    return ds.Result(pl.DataFrame(rows), settings={"presentation": declared})


@pytest.mark.parametrize(("better", "best", "lead"), [("higher", "c", 30), ("lower", "b", 10)])
def test_the_answer_names_the_best_and_its_lead_over_the_runner_up(better, best, lead):
    text = result_of(better, a=20 + NOISE, b=10 + 2 * NOISE, c=50 + 0 * NOISE).answer()
    margin = stats.t.ppf(1 - 0.025 / 3, 4) * stats.sem(NOISE)
    assert f"({better} is better), {best} did best" in text
    assert f"runner-up, a, is {lead}.0 ± {margin:.1f}" in text
    assert "corrected for 3 pairs" in text


def test_the_answer_says_when_the_runs_cannot_tell():
    text = result_of(a=20 + NOISE, b=20.5 - NOISE, c=0 * NOISE).answer()
    assert "cannot tell b apart from a" in text
    assert "clearly ahead of c" in text
    assert "did best" not in text


def test_one_run_speaks_of_no_test(tmp_path):
    result = result_of(a=[1], b=[3])
    assert "b did best in this one run" in result.answer()
    assert "t test" not in result.report(tmp_path).read_text(encoding="utf-8")


def test_gaps_of_rounding_are_a_tie_with_no_p_value_no_variance_and_no_magnified_axis():
    result = result_of("lower", {"scales": {"y": "level"}}, a=[0, 0, 0], b=[5e-8, 5e-8, 4e-8])
    assert "a and b tie" in result.answer()
    assert result.differences("y")["p_value"].to_list() == [None]
    with pytest.raises(ds.InputError, match="but for rounding"):
        result.variance_shares("y")
    assert np.ptp(result.plot("outcome").axes[0].get_xlim()) > 0.01
    assert "a did best" in result_of("lower", a=[0, 0, 0], b=[5e-8, 5.1e-8, 4.9e-8]).answer()


def test_an_infinite_or_missing_value_gets_words():
    assert "infinite" in result_of("lower", a=[1, 2], b=[3, np.inf]).answer()
    assert "No run of b has a value" in result_of(a=[1, 2], b=[np.nan] * 2).answer()


def test_all_pairs_are_tested_with_bonferronis_correction():
    values = dict(zip("abcd", np.random.default_rng(0).normal(size=(4, 8)), strict=True))
    values["c"] += 3
    table = result_of(**values).pairs()
    assert len(table) == 6
    assert table["mechanism"][0] == "c"
    for row in table.to_dicts():
        test = stats.ttest_rel(values[row["mechanism"]], values[row["baseline"]])
        assert row["mean"] > 0
        assert row["p_corrected"] == pytest.approx(min(1, 6 * test.pvalue))
        assert (row["low"], row["high"]) == pytest.approx(test.confidence_interval(1 - 0.05 / 6))
        assert (row["verdict"] == "differ") == (row["low"] > 0)


def test_mechanisms_that_are_alike_seldom_get_a_difference():
    points = 2000
    cells = pl.DataFrame({"mechanism": list("abcde")}).join(
        pl.DataFrame({"p": range(points)}).join(pl.DataFrame({"run": range(6)}), how="cross"),
        how="cross",
    )
    runs = cells.with_columns(y=np.random.default_rng(0).normal(size=len(cells)))
    table = ds.Result(runs, keys=["mechanism", "p"], settings={"presentation": {}}).pairs("y")
    share = table.filter(verdict="differ")["p"].n_unique() / points
    assert 0 < share < 0.05 + 2 * np.sqrt(0.05 * 0.95 / points)


def test_a_sweep_is_judged_by_replicate_and_names_the_leader_at_each_value():
    rows = [
        {"mechanism": name, "p": p, "run": run, "y": 5.0 if name == "a" else 4.0 * p + noise}
        for name in "ab"
        for p in (1, 2, 3)
        for run, noise in enumerate(NOISE)
    ]
    settings = {"presentation": {"headline": {"y": "higher"}}}
    text = ds.Result(pl.DataFrame(rows), keys=["mechanism", "p"], settings=settings).answer()
    assert "is 3.0 ± 2.0" in text
    assert "5 paired runs" in text
    assert "a at p = 1; b at p = 2 and 3" in text


@given(st.floats(-1e3, 1e3), st.integers(-6, 3))
def test_the_ends_of_an_interval_never_look_alike(mean, power):
    margin = 3 * 10.0**power
    shown, half = (float(x.replace(",", "")) for x in with_margin(mean, mean + margin).split("±"))
    assert half == pytest.approx(margin, rel=0.02)
    assert shown == pytest.approx(mean, abs=0.02 * margin)
