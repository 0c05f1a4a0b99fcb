import itertools
import warnings
from pathlib import Path

import matplotlib as mpl
import numpy as np
import polars as pl
import pytest
from scipy import stats

import decisim as ds
from decisim.views import fonts
from decisim.views.facets import split_parameters
from decisim.views.plots import plot_names
from decisim.views.style import BUILT_IN

MIX = "greedy*3+lazy:slack=uniform(0.5,1)*4"


@pytest.fixture(scope="module")
def foraging():
    return ds.run("forage", ["greedy", MIX], steps=30, runs=3, size=(9, 6), consumption=1.5)


def made_up(series, *parameters, **settings):
    """A result whose metrics are the last values of its series."""
    series, keys = pl.DataFrame(series), ["mechanism", *parameters]
    runs = series.filter(pl.col("step") == pl.col("step").max()).drop("step")
    return ds.Result(runs, series, keys=keys, settings=settings)


def test_the_default_plot_is_the_mean_population_with_its_band(foraging):
    (axes,) = foraging.plot().axes
    runs = foraging.series.filter(mechanism="greedy")["population"].to_numpy().reshape(3, 31)
    assert axes.lines[0].get_ydata() == pytest.approx(runs.mean(axis=0))
    assert axes.lines[0].get_color() == BUILT_IN["greedy"][0]
    corners = axes.collections[0].get_paths()[0].vertices
    band = corners[corners[:, 0] == 30, 1]
    expected = stats.ttest_1samp(runs[:, -1], 0).confidence_interval()
    assert band.min() < band.max()
    assert (band.min(), band.max()) == pytest.approx(expected)


def test_groups_add_up_to_the_population(foraging):
    (axes,) = foraging.plot("groups").axes
    whole = foraging.plot("population").axes[0].lines[1].get_ydata()
    assert sum(line.get_ydata() for line in axes.lines) == pytest.approx(whole)


def test_drawn_settings_are_counted_over_the_agents_that_have_them(foraging):
    (bars,) = foraging.plot("agents:own_slack").axes[0].patches
    assert bars.get_data().values.sum() == foraging.agents["own_slack"].is_finite().sum() > 0


def test_a_figure_shows_in_jupyter_and_leaves_matplotlibs_settings_alone(foraging):
    before = dict(mpl.rcParams.copy().items()) | {"backend": None}
    assert foraging.plot("carrying_capacity")._repr_png_().startswith(b"\x89PNG")
    assert dict(mpl.rcParams.copy().items()) | {"backend": None} == before


def test_every_listed_name_plots_and_a_wrong_one_gets_a_suggestion(foraging):
    for name in plot_names(foraging):
        assert foraging.plot(name).caption
    with pytest.raises(ds.InputError, match="Did you mean 'population'"):
        foraging.plot("populaton")


def test_a_map_keeps_its_orientation_and_its_agents_stand_on_their_cells(tmp_path):
    values = np.array([[9, 0, 0, 0, np.nan], [0, 0, 0, 0, 0], [0, 0, 0, 0, 2]])
    ds.write_map(values, tmp_path / "map.tif")
    result = ds.run("forage", "greedy", steps=0, map=tmp_path / "map.tif", start="3,1", agents=1)
    axes = result.plot("map").axes[0]
    np.testing.assert_array_equal(axes.images[0].get_array().filled(np.nan), values)
    assert (axes.get_xlim(), axes.get_ylim()) == ((-0.5, 4.5), (2.5, -0.5))
    assert axes.collections[-1].get_offsets().tolist() == [[3, 1]]


def test_the_policy_is_drawn_over_the_optimal_one():
    (axes,) = ds.run("mccall", "greedy", steps=5).plot("policy").axes
    assert [label.get_text() for label in axes.get_yticklabels()] == ["accept", "reject"]
    optimal, chosen = (marks.get_offsets() for marks in axes.collections)
    assert optimal[optimal[:, 1] == 0, 0].min() == 40
    assert chosen[chosen[:, 1] == 0, 0].min() == 3  # 3 / (1 − 0.9) beats a benefit of 25


def test_with_two_state_fields_the_plot_shows_where_the_policy_is_right():
    lines = [
        ("m", 0, row, column, action, float(action == (row == 0 and column == 2)), action == 1)
        for row in range(2)
        for column in range(3)
        for action in range(2)
    ]
    names = ["mechanism", "run", "row", "column", "action", "probability", "optimal"]
    policies = pl.DataFrame(lines, names, orient="row")
    result = ds.Result(pl.DataFrame({"mechanism": "m", "run": [0]}), policies=policies)
    assert result.plot("policy").axes[0].images[0].get_array().tolist() == [[0, 0, 1], [0, 0, 0]]


def test_a_price_path_keeps_every_swing_and_marks_a_shift():
    steps = np.arange(101)
    prices = {"price": 1.0 + (-1) ** steps, "rational_price": 1.0}
    result = made_up({"mechanism": "adaptive", "run": 0, "step": steps} | prices, shifts={"7": {}})
    price, rational, shift = result.plot().axes[0].lines
    assert list(price.get_ydata()) == list(prices["price"][1:])
    assert set(rational.get_ydata()) == {1}
    assert shift.get_xdata()[0] == 7


def test_a_regret_of_zero_shows_and_an_infinite_one_is_mentioned():
    regrets = {"rational": [0.0, 0, 0], "aco": [np.inf, 100, 0.01]}
    rows = [
        {"mechanism": name, "run": 0, "step": step, "regret": float(value)}
        for name, values in regrets.items()
        for step, value in enumerate(values)
    ]
    figure = made_up(rows).plot()
    low, high = figure.axes[0].get_ylim()
    assert low < 0 < 100 < high
    assert figure.axes[0].get_yscale() == "symlog"
    assert "Infinite" in figure.caption


def test_a_sweep_gets_panels_and_averages_over_what_does_not_fit():
    rows = [
        {"mechanism": "m", "p": p, "q": q, "run": run, "step": step, "y": 1.0 * p + q + run}
        for p in (10, 20)
        for q in range(21)
        for run in range(2)
        for step in range(2)
    ]
    result = made_up(rows, "p", "q")
    curves, outcome = result.plot("y"), result.plot("outcome:y")
    assert [axes.get_title() for axes in curves.axes] == ["p = 10", "p = 20"]
    assert [axes.lines[0].get_ydata()[0] for axes in curves.axes] == [20.5, 30.5]
    assert "Mean of 2 runs, averaged over q" in curves.caption
    assert outcome.axes[0].lines[-1].get_xydata().tolist() == [[10, 20.5], [20, 30.5]]
    assert outcome.axes[0].get_xlim()[0] < 10 < 20 < outcome.axes[0].get_xlim()[1]


def test_none_is_a_swept_value_but_a_setting_that_a_mechanism_lacks_is_not():
    points = [("greedy", None), ("uct", 1), ("uct", 2)]
    rows = [
        {"mechanism": name, "p": p, "uct.width": width, "run": 0, "step": 0, "y": 1.0}
        for name, width in points
        for p in (None, 5)
    ]
    figure = made_up(rows, "p", "uct.width").plot("y")
    titles = [f"p = {p}\nuct.width = {width}" for p in ("none", 5) for width in (1, 2)]
    assert [axes.get_title() for axes in figure.axes] == titles
    assert [len(axes.lines) for axes in figure.axes] == [2] * 4


def test_each_panel_of_a_small_sample_names_all_its_values():
    points = pl.DataFrame({"mechanism": "a", "x": range(8), "y": range(8, 16)})
    assert split_parameters(points, ["x", "y"]) == (["x", "y"], [])


@pytest.mark.parametrize(
    ("values", "ticks"),
    [
        (["1/2", "maps/coast.tif"], ["1/2", "coast.tif"]),
        (["dry/valley.tif", "wet/valley.tif"], ["dry/valley.tif", "wet/valley.tif"]),
    ],
)
def test_shortened_values_keep_their_meaning(values, ticks):
    runs = pl.DataFrame({"mechanism": "a", "kind": values, "run": 0, "y": [1.0, 2.0]})
    figure = ds.Result(runs, keys=["mechanism", "kind"]).plot("outcome:y")
    assert [label.get_text() for label in figure.axes[0].get_xticklabels()] == ticks


@pytest.mark.parametrize("values", [[0.5, 0.9, 0.95, 0.99], [1.0, 2, 3, 4], [1.0, 1.001, 900]])
def test_tick_labels_never_overprint(values):
    runs = pl.DataFrame({"p": values}).join(pl.DataFrame({"q": [1, 2]}), how="cross")
    runs = runs.with_columns(mechanism=pl.lit("a"), run=0, y=pl.col("p") + pl.col("q"))
    figure = ds.Result(runs, keys=["mechanism", "p", "q"]).plot("outcome:y")
    figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in figure.axes[0].get_xticklabels()]
    assert len(boxes) > 1
    assert all(left.x1 < right.x0 for left, right in itertools.pairwise(boxes))


def test_a_character_that_the_font_lacks_comes_from_another(monkeypatch):
    stix = str(Path(mpl.get_data_path(), "fonts/ttf/STIXGeneral.ttf"))  # It has this one kana.
    monkeypatch.setattr(fonts, "_installed", lambda: [stix])
    figure = ds.Result(pl.DataFrame({"mechanism": "の", "run": [0], "y": 1.0})).plot()
    with warnings.catch_warnings(action="error"):
        figure._repr_png_()
    assert figure.axes[0].get_yticklabels()[0].get_fontfamily()[-1] == "STIXGeneral"


def test_a_real_policy_is_drawn_over_the_optimal_one():
    figure = ds.run("growth", ["rational", "greedy"], steps=1).plot("policy")
    for axes, rate in zip(figure.axes, (0.384, 0.01), strict=True):
        assert axes.lines[0].get_ydata() == pytest.approx(0.384, abs=1e-5)
        assert axes.collections[0].get_offsets()[:, 1].data == pytest.approx(rate, abs=1e-5)
