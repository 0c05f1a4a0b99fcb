"""Random maps."""

import numpy as np

from decisim.errors import InputError
from decisim.maps.field import gaussian_field
from decisim.maps.grid import Map, check_map_max, check_size, read_pair, rescale
from decisim.memo import Memo

SIZE, AUTOCORRELATION, MAP_MAX = (50, 50), 25.0, 10
SIZE_FORM = "COLUMNSxROWS, such as 50x50"
MAX_AUTOCORRELATION = 1e6
_STREAM = (1,)  # apart from whatever else draws from the same seed

_generated: Memo[Map] = Memo(64_000_000, 3200)  # A study builds thousands of runs from a few.


def generate_map(
    size: tuple[int, int] | str = SIZE,
    *,
    autocorrelation: float = AUTOCORRELATION,
    map_max: int = MAP_MAX,
    seed: int | np.random.Generator = 0,
) -> Map:
    """A random map of whole numbers from 0 to `map_max`.

    It is a Gaussian field with covariance exp(−distance / autocorrelation), rescaled and rounded.

    Args:
        size: Columns and rows, as a pair or as text such as "50x50".
        autocorrelation: The size of a patch, in cells.
        map_max: The value of the fullest cell.
        seed: A run's recorded seed gives that run's map. In a model's `setup`, pass `self.rng`.
    """
    try:
        columns, rows = read_pair(size, SIZE_FORM)
    except ValueError as error:
        raise InputError(f"size={size!r} is not allowed: {error}.") from None
    if min(columns, rows) < 1:
        raise InputError(f"size={columns}x{rows} is not allowed: a map needs a column and a row.")
    check_size(columns, rows)
    check_map_max(map_max)
    if not 0 < autocorrelation <= MAX_AUTOCORRELATION:
        raise InputError(
            f"autocorrelation must be above 0 and at most {MAX_AUTOCORRELATION:,.0f} cells, "
            f"not {autocorrelation}."
        )
    if isinstance(seed, np.random.Generator):
        seed = int(seed.integers(2**53))
    if not (isinstance(seed, int | np.integer) and seed >= 0):
        raise InputError(f"seed must be a whole number, 0 or more, not {seed}.")

    key = columns, rows, autocorrelation, map_max, seed
    if (made := _generated.get(key)) is None:
        rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=_STREAM))
        values = gaussian_field(rows, columns, autocorrelation, rng)
        rescale(values, map_max)
        _generated.put(key, made := Map(values), values.nbytes)
    return made
