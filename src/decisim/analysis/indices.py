"""Sobol indices and Morris's statistics from a design's outcomes, with 95% intervals.

The outcomes of a design are an array by block, point within the block, and run.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from decisim.analysis.estimates import CONFIDENCE

Array = NDArray[np.float64]

_JACKKNIFE_GROUPS = 64


def sobol(outcomes: Array) -> dict[str, Array]:
    """Each parameter's first-order and total index in the expected outcome of a Saltelli design."""
    found, margins = _with_margins(_sobol_indices, outcomes)
    columns: dict[str, Array] = {}
    for name, index, margin in zip(("first_order", "total"), found, margins, strict=True):
        columns |= {name: index, f"{name}_low": index - margin, f"{name}_high": index + margin}
    return columns


def morris(outcomes: Array, moves: NDArray[np.int64], steps: Array) -> dict[str, Array]:
    """The statistics of each parameter's elementary effects on the mean over the runs.

    `moves` and `steps` are by block and parameter: when it changes, and by what share of its range.
    """
    changes = np.take_along_axis(np.diff(outcomes, axis=1), moves[:, :, None], axis=1)
    by_run = changes / steps[:, :, None]
    size, margin = _with_margins(lambda kept: np.abs(kept.mean(axis=2)).mean(axis=0), by_run)
    effects = by_run.mean(axis=2)
    return {
        "mu_star": size,
        "mu_star_low": (size - margin).clip(0),
        "mu_star_high": size + margin,
        "mu": effects.mean(axis=0),
        "sigma": effects.std(axis=0, ddof=1),
    }


def _sobol_indices(outcomes: Array) -> Array:
    """By order and parameter. They are NaN if the expected outcome shows no variance."""
    from scipy.stats import sobol_indices

    blocks, size, runs = outcomes.shape
    values = np.dstack([outcomes.mean(axis=2), outcomes]).transpose(1, 2, 0)
    values = values - values[:2].mean(axis=(0, 2))[:, None]
    # SciPy takes only a power of two. Blocks of zeros scale both sides of each ratio alike.
    padded = np.zeros((size, runs + 1, 1 << (blocks - 1).bit_length()))
    padded[:, :, :blocks] = values
    found = sobol_indices(
        func={"f_A": padded[0], "f_B": padded[1], "f_AB": padded[2:]}, n=padded.shape[2]
    )
    indices = np.reshape([found.first_order, found.total_order], (2, runs + 1, size - 2))
    # Squares of the runs' mean include each run's square, and with it that run's noise. These
    # weights leave only the products of different runs, whose noise is independent.
    weights = np.array([runs, *[-1 / runs] * runs] if runs > 1 else [1, 0])
    variances = weights * values[:2].var(axis=(0, 2))
    if variances.sum() <= 1e-12 * variances[0]:
        return np.full((2, size - 2), np.nan)
    return np.asarray(variances @ indices / variances.sum())


def _with_margins(statistic: Callable[[Array], Array], values: Array) -> tuple[Array, Array]:
    """A statistic and half its interval, from a jackknife over blocks and one over runs.

    A run has one seed in all blocks, so its luck does not average out over them.
    """
    from scipy.special import stdtrit

    found = statistic(values)
    variance, spread = np.zeros_like(found), np.zeros_like(found)
    for axis in (0, 2):
        count = min(_JACKKNIFE_GROUPS, values.shape[axis])
        if count > 1:
            groups = np.random.default_rng(0).permutation(values.shape[axis]) % count
            partial = [statistic(values.compress(groups != each, axis)) for each in range(count)]
            part = (count - 1) * np.var(partial, axis=0)
            variance, spread = variance + part, spread + part**2 / (count - 1)
    # Welch and Satterthwaite's degrees of freedom for a sum of variances.
    freedom = np.divide(variance**2, spread, out=np.ones_like(found), where=spread > 0)
    return found, np.asarray(stdtrit(freedom, (1 + CONFIDENCE) / 2) * np.sqrt(variance), float)
