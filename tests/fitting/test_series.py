"""Fits to series and targets, on a world whose mean and variance are known."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import binomtest

import decisim as ds


class Trend(ds.World):
    """Its level is `base` + `slope` × the step, with independent noise."""

    agents = 1
    base: float = 1.0
    slope: float = 0.5
    noise: float = 1.0
    extra: float = 0.0
    indicators = ("level",)

    def setup(self):
        self.state, self.actions, self.level = {"x": ds.Integer(0, 0)}, 2, 0.0

    def aggregate(self, actions, chance):
        self.level = abs(self.base) + self.extra + self.slope * self.tick + 3 * actions[0]
        self.level += chance.normal(0, self.noise)

    def step(self, state, action, chance):
        return 0.0

    def rule(self, state, chance):
        return 0

    def metrics(self, series):
        return {"last": series["level"][-1]}


STEPS = np.arange(1, 13)


def observed(seed, noise=1.0):
    levels = 2 + 0.4 * STEPS + np.random.default_rng(seed).normal(0, noise, len(STEPS))
    return pl.DataFrame({"step": STEPS, "level": levels})


def test_without_noise_of_its_own_it_is_least_squares():
    data = observed(0).with_columns(pl.when(pl.col("step") != 5).then("level"))
    free = {"base": (0, 5), "slope": (0, 1)}
    row = ds.fit(Trend, data, "rule", free=free, noise=0, runs=5).table.row(0, named=True)
    known = data.drop_nulls()
    (slope, base), covariance = np.polyfit(known["step"], known["level"], 1, cov=True)
    assert (row["slope"], row["base"]) == pytest.approx((slope, base), abs=1e-4)
    # It is widened for any likeness between neighbouring residuals, and never narrowed.
    assert 0.999 < row["slope_se"] / covariance[0, 0] ** 0.5 < 2


@pytest.mark.sweep
def test_intervals_cover_the_truth_as_often_as_they_claim():
    fits = [
        ds.fit(Trend, observed(n), "rule", free="slope=0:1", base=2, seed=n, jobs=1)
        for n in range(200)
    ]
    table = pl.concat([fit.table for fit in fits])
    covered = ((table["slope_low"] <= 0.4) & (table["slope_high"] >= 0.4)).sum()
    assert binomtest(covered, 200, 0.95).pvalue > 0.001


def test_the_error_is_that_of_the_data_and_of_the_simulation():
    row = ds.fit(Trend, observed(1), "rule", free="slope=0:1", base=2, runs=200).table.row(
        0, named=True
    )
    exact = (STEPS @ STEPS) ** -0.5
    assert row["slope_se"] == pytest.approx(exact, rel=4 / 400**0.5)
    least_squares = STEPS @ (observed(1)["level"].to_numpy() - 2) * exact**2
    assert abs(row["slope"] - least_squares) < 4 * exact / 200**0.5


def test_a_far_value_that_fits_as_well_lies_within_the_interval():
    fit = ds.fit(Trend, observed(2), "rule", free="base=-3:3", slope=0.4)
    assert fit.table["base_low"][0] < -1.5 < 1.5 < fit.table["base_high"][0]
    assert "the data also fit base=" in " ".join(fit.notes)


@pytest.mark.parametrize(
    ("free", "status"),
    [({"base": (0, 4), "extra": (-2, 2)}, "not identified"), ({"slope": (0.7, 1)}, "on a bound")],
)
def test_a_doubtful_fit_says_so_and_has_no_standard_errors(free, status):
    table = ds.fit(Trend, observed(3), "rule", free=free, runs=10).table
    assert table["status"][0] == status
    assert table.select(pl.col("^.*_se$").is_null().all()).row(0) == (True,) * len(free)


def test_targets_and_a_distance_of_ones_own_agree():
    def distance(series):
        return (series["level"][-1] - 7) ** 2

    for data in ({"last": 7}, distance):
        row = ds.fit(Trend, data, "rule", free="slope=0:2", steps=10).table.row(0, named=True)
        assert abs(row["slope"] - 0.6) < 4 * 0.1 / 30**0.5
        assert row["slope_se"] == pytest.approx(0.1, rel=4 / 60**0.5)


def test_it_ranks_resumes_and_reports(tmp_path):
    options = {"free": "slope=0:1", "base": 2, "noise": 0.2, "runs": 10, "recover": 1}
    fit = ds.fit(Trend, observed(4, 0.2), ["random", "rule"], out=tmp_path, **options)
    assert fit.table["mechanism"].to_list() == ["rule", "random"]
    assert fit.table["share_best"][0] > 0.95
    assert fit.confusion["rule"][0] == 1
    assert fit.table.equals(
        ds.fit(Trend, observed(4, 0.2), ["random", "rule"], jobs=1, **options).table
    )
    assert "Data against fit" in fit.report().read_text(encoding="utf-8")
    assert fit.plot().axes[0].lines[-1].get_ydata() == pytest.approx(observed(4, 0.2)["level"])


@pytest.mark.parametrize(
    ("data", "free", "message"),
    [
        (observed(0), "slope", "needs a range for slope"),
        ({"lest": 1}, "slope=0:1", "Did you mean 'last'"),
        (observed(0).rename({"level": "height"}), "slope=0:1", "level"),
    ],
)
def test_refusals(data, free, message):
    with pytest.raises(ds.InputError, match=message):
        ds.fit(Trend, data, "rule", free=free, steps=3)


class Clock(ds.Model):
    """Its reward is `rate` × the step, and `bonus` more."""

    discount, episode_length = 0.9, 1000
    rate: float = 1.0
    bonus: int = 0

    def setup(self):
        if self.rate > 4:
            raise ValueError("too fast")
        self.state, self.actions = {"time": ds.Real()}, 1

    def step(self, state, action, chance):
        state.time += 1
        return self.rate * state.time + self.bonus


@pytest.mark.parametrize("is_saved", [False, True])
def test_rewards_with_gaps_give_the_exact_values_though_some_setups_fail(is_saved, tmp_path):
    data = {"step": [10, 20, 40], "reward": [57.0, 77.0, 117.0]}
    free, out = ["rate=0.5:5", "bonus=0:300"], tmp_path / "fit" if is_saved else None
    fit = ds.fit(Clock, data, "random", free=free, runs=5, out=out)
    assert fit.table.select("rate", "bonus").row(0) == pytest.approx((2, 37), abs=1e-3)
    assert any("too fast" in note for note in fit.notes)
