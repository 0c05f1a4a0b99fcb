import numpy as np
import psutil
from hypothesis import given
from hypothesis import strategies as st

import decisim as ds
from decisim.mechanisms.learners.growth import grown


@given(st.integers(0, 60), st.integers(0, 5000), st.integers(0, 80), st.integers(0, 9000))
def test_growing_keeps_every_value(rows, columns, more_rows, more_columns):
    array, rng = (
        ds.records((rows, columns), seen=np.int32, weight=float),
        np.random.default_rng(rows),
    )
    array["weight"] = rng.random(array.shape) < 0.001
    made = grown(array, more_rows, more_columns)
    assert made.shape >= (max(rows, more_rows), max(columns, more_columns))
    np.testing.assert_array_equal(made[:rows, :columns], array)
    assert made["weight"].sum() == array["weight"].sum()


def test_private_memories_take_little_more_than_what_the_living_remember():
    simulation = ds.Simulation("forage", "dyna-q:planning=1", size="15x15", consumption=2)
    simulation.advance(10)
    before = psutil.Process().memory_info().rss
    simulation.advance(15_000)
    memory = simulation.mechanisms[0].memory
    remembered = 32 * memory.sizes["places"].sum()
    assert memory.successors.nbytes + memory.columns.nbytes > 5 * remembered
    assert psutil.Process().memory_info().rss - before < 3 * remembered
