import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import decisim as ds
from decisim.views.thinning import extreme_steps, thinned

UNSTABLE = {"intercept": 2.296, "slope": 0.0168}


def naive(**options):
    return ds.run("cobweb", "adaptive:gain=1", **UNSTABLE, **options)


def test_a_thinned_series_keeps_each_intervals_mean_and_extremes():
    whole, thin = naive(steps=205).series["price"], naive(steps=205, record_every=10).series
    assert thin["price"].to_list() == whole.gather(thin["step"]).to_list()
    parts = np.split(whole.to_numpy(), thin["step"][:-1] + 1)
    for name in ("mean", "min", "max"):
        expected = [getattr(part, name)() for part in parts]
        assert thin[f"interval_{name}_price"].to_list() == pytest.approx(expected)


@pytest.mark.parametrize("every", [1, 10])
def test_a_cycle_is_drawn_as_an_envelope_around_its_mean(every):
    result = naive(steps=1200, record_every=every)
    axes = result.plot("price").axes[0]
    high, _, low = axes.patches[0].get_data()
    assert (low[-1], high[-1]) == pytest.approx((-0.115, 2.296), abs=1e-3)
    assert axes.lines[0].get_ydata()[-1] == pytest.approx((2.296 - 0.115) / 2, abs=1e-3)
    low, high = result.plot("mean_quantity").axes[0].collections[-1].get_segments()
    assert (low[-1, 1], high[-1, 1]) == pytest.approx((0, 2.296 / 0.48))


def test_a_long_path_has_a_close_up_and_a_trend_has_no_envelope():
    close_up = naive(steps=1200).plot("price").axes[1].lines[0]
    assert close_up.get_xdata().tolist() == list(range(1171, 1201))
    series = pl.DataFrame({"mechanism": "m", "run": 0, "step": range(1001), "y": range(1001)})
    figure = ds.Result(series.tail(1).drop("step"), series).plot("y")
    (line,) = figure.axes[0].lines
    assert line.get_xdata() == pytest.approx(line.get_ydata())
    assert not figure.axes[0].collections


@settings(max_examples=25)
@given(st.lists(st.integers(-99, 99), min_size=2, max_size=40), st.integers(1, 12))
def test_thinning_loses_no_extreme(values, most):
    series = pl.LazyFrame({"step": range(len(values)), "y": values})
    found = thinned(series, [], "y", most).collect()
    assert len(found) <= most + 1
    assert (found["_min"].min(), found["_max"].max()) == (min(values), max(values))
    kept = np.take(values, extreme_steps(np.array(values), most))
    assert (kept.min(), kept.max()) == (min(values), max(values))
