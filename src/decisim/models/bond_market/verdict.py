"""Whether a run's prices came to rest where the market clears, and how surely."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

PERIODS_A_YEAR = 6
FEWEST_PRICES = 100
LARGEST_EXCESS = 0.02  # mean bonds a saver, where a high income is 1
LARGEST_SWING = 0.002  # standard deviation of the price
LARGEST_DRIFT = 0.001  # between the means of the two halves
_BATCHES = 20
# Savers do not answer a rise and a fall of the price alike, so its noise shifts its mean, however
# long the run. On the default grid the shift is up to about a fifth of its standard deviation.
_SHIFT_A_DEVIATION = 0.15


def annual_rate(price: float) -> float:
    return float(price**-PERIODS_A_YEAR - 1)


def judge(
    late: Mapping[str, NDArray[np.float64]], limits: tuple[float, float], floats: bool
) -> dict[str, float]:
    """`price`, `price_se` and `annual_rate` are NaN unless the market has `converged`."""
    prices, excess = late["price"], late["excess_demand"].mean()
    at_limit = not limits[0] < prices.min() <= prices.max() < limits[1]
    converged = (
        floats
        and len(prices) >= FEWEST_PRICES
        and not at_limit
        and abs(excess) <= LARGEST_EXCESS
        and prices.std() <= LARGEST_SWING
        and np.ptp(_batch_means(prices, 2)) <= LARGEST_DRIFT
    )
    price, price_se = (prices.mean(), _standard_error(prices)) if converged else (math.nan,) * 2
    return {
        "price": price,
        "price_se": price_se,
        "annual_rate": annual_rate(price),
        "converged": float(converged),
        "price_at_limit": float(at_limit),
        "cap_binds": float(late["share_at_cap"].any()),
        "excess_demand": excess,
        "mean_price": prices.mean(),
        "price_sd": prices.std(),
    }


def _standard_error(prices: NDArray[np.float64]) -> float:
    """An error such that the mean ± twice it is a 95% interval.

    It comes from the means of batches, which count as fewer where they are autocorrelated.
    """
    from scipy.special import stdtrit

    gaps = _batch_means(prices, _BATCHES)
    gaps -= gaps.mean()
    correlation = float(gaps[1:] @ gaps[:-1] / (gaps @ gaps or 1.0))
    correlation += (1 + 3 * correlation) / _BATCHES  # A short series understates it by about this.
    independent = min(max(_BATCHES * (1 - correlation) / (1 + correlation), 1), _BATCHES)
    student = stdtrit(max(independent - 1, 2), 0.975) / 2
    sampling = student * gaps.std(ddof=1) / math.sqrt(independent)
    return math.hypot(sampling, _SHIFT_A_DEVIATION * prices.std())


def _batch_means(values: NDArray[np.float64], batches: int) -> NDArray[np.float64]:
    return np.array([batch.mean() for batch in np.array_split(values, batches)])
