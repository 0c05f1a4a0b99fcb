import itertools

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import decisim as ds


def result_of(rows, *parameters):
    runs = pl.DataFrame(rows, infer_schema_length=None)
    return ds.Result(runs, keys=["mechanism", *parameters])


def replicates(**outcomes):
    return [
        {"mechanism": name, "run": run, "y": float(value)}
        for name, values in outcomes.items()
        for run, value in enumerate(values)
    ]


def shares_of(result):
    return dict(result.variance_shares("y").select("source", "share").iter_rows())


@given(st.lists(st.integers(-1000, 1000), min_size=2, max_size=30, unique=True))
def test_intervals_are_students(values):
    row = result_of(replicates(a=values)).summary().row(0, named=True)
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert (row["low"], row["high"]) == pytest.approx(expected, abs=1e-9)
    assert (row["sd"], row["runs"]) == (pytest.approx(np.std(values, ddof=1)), len(values))


def test_one_run_has_no_interval():
    assert result_of(replicates(a=[3])).summary().row(0) == ("a", "y", 3, None, None, None, 1)


def test_failed_runs_and_nan_are_left_out_and_infinity_is_not():
    rows = replicates(a=[1, 3, np.nan, 100], b=[1, np.inf])
    rows[3]["error"] = "boom"
    table = result_of(rows).summary()
    assert table.select("mean", "runs").rows() == [(2, 2), (np.inf, 2)]


def test_only_outcomes_are_summarised_and_a_parameter_may_be_called_sd():
    rows = [row | {"seed": 5, "seconds": 0.1, "sd": 7, "ok": True} for row in replicates(a=[1, 2])]
    table = result_of(rows, "sd").summary()
    assert table.select("varied_sd", "metric", "mean").rows() == [(7, "y", 1.5), (7, "ok", 1)]


def test_unknown_names_get_a_suggestion():
    result = result_of(replicates(greedy=[1, 2], lazy=[2, 4]))
    with pytest.raises(ds.InputError, match="Did you mean 'y'"):
        result.summary(["yy"])
    with pytest.raises(ds.InputError, match="Did you mean 'lazy'"):
        result.differences("y", "lazzy")
    with pytest.raises(ds.InputError, match="two mechanisms"):
        result_of(replicates(a=[1, 2])).differences("y")


def test_differences_pair_by_run_whatever_the_order_and_gaps():
    rng = np.random.default_rng(0)
    first = rng.normal(0, 100, 12)
    second = first + rng.normal(1, 1, 12)
    rows = replicates(a=first, b=second)
    del rows[4]
    rows = [rows[index] for index in rng.permutation(len(rows))]
    row = result_of(rows).differences("y", "a").row(0, named=True)
    expected = stats.ttest_rel(np.delete(second, 4), np.delete(first, 4))
    assert (row["mechanism"], row["baseline"], row["runs"]) == ("b", "a", 11)
    assert row["p_value"] == pytest.approx(expected.pvalue)
    assert (row["low"], row["high"]) == pytest.approx(expected.confidence_interval())


def test_a_mechanism_without_the_swept_setting_is_compared_at_each_value():
    rows = [row | {"uct.width": None} for row in replicates(greedy=[1, 2])]
    for width in (10, 20):
        rows += [row | {"uct.width": width} for row in replicates(uct=[1 + width, 2 + width])]
    result = result_of(rows, "uct.width")
    for baseline, sign in (("greedy", 1), ("uct", -1)):
        found = result.differences("y", baseline).select("uct.width", "mean", "runs")
        assert found.rows() == [(10, sign * 10, 2), (20, sign * 20, 2)]
    # The cell means are 1.5, 1.5, 11.5 and 21.5, and each pair of replicates has variance 0.25.
    parts = {"mechanism": 56.25, "uct.width": 6.25, "mechanism × uct.width": 6.25, "chance": 0.25}
    assert shares_of(result) == pytest.approx({name: part / 69 for name, part in parts.items()})


def test_a_grid_splits_into_the_effects_that_were_put_in():
    rows = [
        {"mechanism": f"m{m}", "p": p, "q": f"{q}.tif", "run": int(noise > 0)}
        | {"y": 100.0 + 5 * m + 4 * p + 3 * q + 2 * m * p + 1.5 * p * q + noise}
        for m, p, q, noise in itertools.product((-1, 1), repeat=4)
    ]
    parts = {"mechanism": 25, "p": 16, "q": 9, "mechanism × p": 4, "mechanism × q": 0}
    parts |= {"other interactions": 2.25, "chance": 1}
    expected = {name: part / 57.25 for name, part in parts.items()}
    assert shares_of(result_of(rows, "p", "q")) == pytest.approx(expected)


def test_shares_agree_with_the_analysis_of_variance():
    groups = np.random.default_rng(1).normal([[0], [1], [3]], 1, (3, 20))
    between = 2 * stats.f_oneway(*groups).statistic
    found = shares_of(result_of(replicates(**dict(zip("abc", groups, strict=True)))))
    assert found["mechanism"] == pytest.approx(between / (between + 57))


@pytest.mark.parametrize("sampler", [stats.qmc.Sobol, stats.qmc.LatinHypercube])
def test_a_sample_gives_the_known_indices_of_the_ishigami_function(sampler):
    a, b, c = (2 * np.pi * sampler(3, rng=0).random(4096) - np.pi).T
    y = np.sin(a) + 7 * np.sin(b) ** 2 + 0.1 * c**4 * np.sin(a)
    rows = {"mechanism": "m", "a": a, "b": b, "c": c, "run": 0, "y": y}
    exact = {"a": 0.3139, "b": 0.4424, "c": 0, "other interactions and chance": 0.2437}
    # A share's standard error is below 1 / sqrt(points).
    assert shares_of(result_of(rows, "a", "b", "c")) == pytest.approx(exact, abs=2 / 64)


def test_32_points_a_parameter_give_an_unbiased_share_and_intervals_that_cover():
    exact, tables = np.array([0.3139, 0.4424, 0, 0.2437]), []
    for seed in range(20):
        a, b, c = (2 * np.pi * stats.qmc.Sobol(3, rng=seed).random(128)[:96] - np.pi).T
        y = np.sin(a) + 7 * np.sin(b) ** 2 + 0.1 * c**4 * np.sin(a)
        rows = {"mechanism": "m", "a": a, "b": b, "c": c, "run": 0, "y": y}
        tables.append(result_of(rows, "a", "b", "c").variance_shares("y").drop("source"))
    share, low, high = np.array([table.to_numpy() for table in tables]).T
    assert share[1].mean() == pytest.approx(exact[1], abs=3 * stats.sem(share[1]))
    covered = (exact >= low.T) & (exact <= high.T)
    assert covered.mean() > 0.95 - 2 * np.sqrt(0.95 * 0.05 / covered.size)
    assert (high - low).mean() < 0.3


def test_a_sample_of_one_parameter_does_not_credit_it_with_noise():
    rng = np.random.default_rng(0)
    rows = {"mechanism": "m", "p": rng.random(1000), "run": 0, "y": rng.normal(size=1000)}
    # Eight terms explain 0.008 of noise, with a standard deviation of 0.004.
    assert shares_of(result_of(rows, "p"))["p"] < 0.024


@given(st.lists(st.integers(0, 50), min_size=24, max_size=24, unique=True), st.integers(0, 23))
def test_shares_sum_to_one_and_ignore_the_unit_also_with_a_run_missing(values, missing):
    cells = itertools.product("ab", (1, 2, 3), (1, 2), (0, 1))
    table = pl.DataFrame(list(cells), ["mechanism", "p", "q", "run"], orient="row")
    table = table.with_columns(y=pl.Series(values)).filter(pl.int_range(24) != missing)
    found = shares_of(result_of(table, "p", "q"))
    scaled = table.with_columns(y=7 - 1000 * pl.col("y"))
    assert sum(found.values()) == pytest.approx(1)
    assert found == pytest.approx(shares_of(result_of(scaled, "p", "q")), abs=1e-9)


def test_variance_is_refused_where_it_would_mean_nothing():
    with pytest.raises(ds.InputError, match="same in every run"):
        shares_of(result_of(replicates(a=[0.1] * 3, b=[0.1] * 3)))
    with pytest.raises(ds.InputError, match="infinite"):
        shares_of(result_of(replicates(a=[1, np.inf], b=[1, 2])))
    few = {"mechanism": "m", "p": [1, 2, 3], "q": [2.0, 1, 3], "run": 0, "y": [1.0, 5, 2]}
    with pytest.raises(ds.InputError, match="too few"):
        shares_of(result_of(few, "p", "q"))
