import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import decisim as ds
from decisim.core.scope import Scope

CAPACITY = np.array([[0.0, 3.0, 10.0], [7.0, np.nan, 1.0]])
OPEN = [(0, 0), (0, 1), (0, 2), (1, 0), (1, 2)]
ticks = st.lists(st.tuples(st.sampled_from(OPEN), st.integers(0, 12)), max_size=30)


def overlay_of(layer, **senses):
    scope = Scope(limited_senses=bool(senses))
    vars(scope.senses).update(senses)
    overlay = layer.private_view(scope).pack()
    scope.start_decision(layer.clock.now, ds.Chance().pack())
    return overlay


@given(ticks, st.sampled_from([0, 0.25, 1, 2.5]))
def test_lazy_regrowth_equals_regrowing_every_cell(ticks, regrowth):
    layer, eager = ds.Layer(CAPACITY, regrowth), CAPACITY.copy()
    for cell, wanted in ticks:
        layer.clock.now += 1
        eager = np.minimum(CAPACITY, eager + regrowth)
        assert layer.take(*cell, wanted) == min(wanted, eager[cell])
        eager[cell] -= min(wanted, eager[cell])
        np.testing.assert_array_equal(layer.levels(), eager)


def test_ten_tenths_regrow_a_whole_unit_however_late():
    layer = ds.Layer(CAPACITY, 0.1)
    layer.clock.now = 987_654
    layer.take(0, 2, 10)
    layer.clock.now += 10
    assert int(layer.level(0, 2)) == 1


@pytest.mark.parametrize("cell", [(-1, 0), (0, -1), (2, 0), (0, 3), (1, 1)])
def test_nothing_lies_off_the_map_or_in_a_gap(cell):
    layer = ds.Layer(CAPACITY)
    assert not layer.passable(*cell)
    assert layer.level(*cell) == 0
    with pytest.raises(IndexError):
        layer.take(*cell, 1)


@given(ticks)
def test_a_plan_changes_only_its_overlay_and_only_until_the_next_plan(ticks):
    layer, twin = ds.Layer(CAPACITY, 1).pack(), ds.Layer(CAPACITY, 1)
    overlay = overlay_of(layer)
    for cell, wanted in ticks:
        assert overlay.take(*cell, wanted) == twin.take(*cell, wanted)
        twin.clock.now = overlay.clock.now = twin.clock.now + 1
    np.testing.assert_array_equal(layer.levels(), CAPACITY)
    overlay.scope.start_plan()
    assert [overlay.level(*cell) for cell in OPEN] == [CAPACITY[cell] for cell in OPEN]


def test_beyond_sight_lies_the_average_of_what_is_in_sight():
    overlay = overlay_of(ds.Layer([[2, 4, 9, 9]]).pack(), sight=1)
    assert [overlay.level(0, column) for column in range(4)] == [2, 4, 3, 3]


def test_noise_has_its_stated_size_and_stays_put_within_a_decision():
    overlay = overlay_of(ds.Layer(np.full((1, 900), 50)).pack(), noise=2.0)
    seen = np.array([overlay.level(0, column) for column in range(900)])
    assert seen.mean() == pytest.approx(50, abs=4 * 2 / np.sqrt(900))
    assert seen.std() == pytest.approx(2, abs=4 * 2 / np.sqrt(2 * 900))
    overlay.scope.start_plan()
    assert overlay.level(0, 5) == seen[5]
