import tracemalloc

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import decisim as ds
from decisim.maps import field


class OneDraw:
    """A generator whose draws are all 0 but one, which picks out a column of a linear map."""

    def __init__(self, chosen):
        self.chosen, self.drawn = chosen, 0

    def standard_normal(self, count):
        self.drawn += count
        return (np.arange(self.drawn - count, self.drawn) == self.chosen).astype(float)


@given(st.integers(1, 6), st.integers(1, 6), st.floats(-2, 6))
@example(2, 12, -1.0)  # The covariance dies out within the map.
def test_differences_between_cells_have_exactly_the_stated_variance(rows, columns, exponent):
    autocorrelation = 10.0**exponent
    field.gaussian_field(rows, columns, autocorrelation, counter := OneDraw(-1))
    responses = np.array(
        [
            field.gaussian_field(rows, columns, autocorrelation, OneDraw(draw)).ravel()
            for draw in range(counter.drawn)
        ]
    )
    variogram = ((responses[:, :, None] - responses[:, None, :]) ** 2).sum(axis=0) / 2
    down, across = np.indices((rows, columns)).reshape(2, -1)
    distance = np.hypot(down[:, None] - down, across[:, None] - across)
    np.testing.assert_allclose(variogram, -np.expm1(-distance / autocorrelation), rtol=1e-8)


def test_working_in_blocks_changes_nothing(monkeypatch):
    whole = field.gaussian_field(30, 41, 25.0, np.random.default_rng(1))
    monkeypatch.setattr(field, "_BLOCK", 200)
    pieces = field.gaussian_field(30, 41, 25.0, np.random.default_rng(1))
    np.testing.assert_allclose(pieces, whole, atol=1e-10)


def neighbour_correlation(values):
    pairs = (values[:, 1:], values[:, :-1]), (values[1:], values[:-1])
    return np.mean([np.corrcoef(a.ravel(), b.ravel())[0, 1] for a, b in pairs])


def correlations(autocorrelation):
    maps = (ds.generate_map(autocorrelation=autocorrelation, seed=seed) for seed in range(100))
    return np.array([neighbour_correlation(each.values) for each in maps])


@pytest.mark.parametrize(("autocorrelation", "authors"), [(1, 0.35), (10, 0.83), (25, 0.89)])
def test_neighbours_correlate_as_in_the_authors_maps(autocorrelation, authors):
    ours = correlations(autocorrelation)
    error_of_their_five_maps = ours.std(ddof=1) * np.sqrt(1 / 5 + 1 / len(ours))
    assert abs(ours.mean() - authors) < 3 * error_of_their_five_maps


@given(st.integers(2, 30), st.integers(1, 30), st.integers(1, 1000), st.integers(0, 2**53))
def test_a_map_holds_whole_numbers_from_zero_to_its_maximum(columns, rows, map_max, seed):
    values = ds.generate_map((columns, rows), map_max=map_max, seed=seed).values
    assert values.shape == (rows, columns)
    assert (values.min(), values.max()) == (0, map_max)
    assert (values == values.round()).all()


def test_a_single_cell_is_full():
    assert ds.generate_map("1x1").values.tolist() == [[10]]


def test_a_seed_gives_one_shared_map_that_nobody_can_change():
    first = ds.generate_map(seed=1)
    assert ds.generate_map("50x50", seed=1) is first
    assert not np.array_equal(first, ds.generate_map(seed=2))
    with pytest.raises(ValueError, match="read-only"):
        first.values[0, 0] = 1


def test_a_generator_gives_a_new_map_each_time():
    rng = np.random.default_rng(1)
    assert not np.array_equal(ds.generate_map(seed=rng), ds.generate_map(seed=rng))


def test_memory_is_a_small_multiple_of_the_map_even_at_the_longest_range():
    tracemalloc.start()
    values = ds.generate_map((1000, 1000), autocorrelation=1e6).values
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 7 * values.nbytes


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"size": "50"}, "COLUMNSxROWS"),
        ({"size": (5.5, 5)}, "COLUMNSxROWS"),
        ({"size": "0x5"}, "needs a column and a row"),
        ({"size": "100000x100000"}, "limit of 100,000,000 cells"),
        ({"size": "1000000x1", "autocorrelation": 1e5}, "lower autocorrelation"),
        ({"autocorrelation": float("nan")}, "above 0"),
        ({"map_max": 2.5}, "whole number"),
        ({"seed": -1}, "0 or more"),
    ],
)
def test_impossible_settings_are_refused(settings, message):
    with pytest.raises(ds.InputError, match=message):
        ds.generate_map(**settings)
