"""One step towards the nearest point, from fresh runs around the last, and that step's errors."""

import itertools
import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from decisim.exact.tables import Floats


@dataclass(frozen=True)
class Target:
    """The distance is √Σ `weights` · (simulated mean − `observed`)².

    Without `observed`, each run gives the user's own distance, and their mean counts.
    """

    observed: Floats | None
    weights: Floats = field(default_factory=lambda: np.ones(1))

    def distance(self, runs: Floats) -> Any:
        """Over the last two axes: runs and numbers. It is ∞ where no run gives some number."""
        means = known_mean(runs)
        found = (
            means[..., 0]
            if self.observed is None
            else np.sqrt((means - self.observed) ** 2 @ self.weights)
        )
        return np.where(np.isnan(found), np.inf, found)

    def own_distances(self, runs: Floats) -> Floats:
        """Of each run from the mean of the others, as if it were the data."""
        gaps = deviations(runs) * len(runs) / (len(runs) - 1)
        return np.asarray(np.sqrt(gaps**2 @ self.weights))


class Local(NamedTuple):
    """All in units of the arms along which the runs were made."""

    bend: Floats  # of the squared distance, or of the user's
    doubt: Floats  # the standard error of each number on that diagonal
    pull: Floats  # `bend` times the step
    spread: Floats  # the covariance of `pull`, over data sets and simulations


def by_moments(target: Target, slopes_by_run: Floats, runs: Floats) -> Local:
    """Gauss–Newton, with the sandwich of the simulated method of moments.

    `slopes_by_run` is by arm, run and number. `runs` are at the middle, on other seeds.
    """
    weights, count = target.weights, slopes_by_run.shape[1]
    slopes = slopes_by_run.mean(axis=1)
    scores, noise = slopes * weights, slopes_by_run - slopes[:, np.newaxis]
    raw = scores @ slopes.T
    # Noise in the slopes would pass for information, so its share is taken out.
    bend = raw - np.einsum("arm,brm->ab", noise * weights, noise) / count / (count - 1)
    doubt = np.einsum("arm,am->ar", noise, scores).std(axis=1, ddof=1) / math.sqrt(count)
    strays, residuals = (
        deviations(runs),
        np.nan_to_num(np.asarray(target.observed) - known_mean(runs)),
    )
    pull = scores @ residuals
    spread = np.atleast_2d(np.cov(scores @ strays.T)) * (1 + 1 / len(runs))
    left = (residuals - np.linalg.lstsq(raw, pull)[0] @ slopes) * np.sqrt(weights)
    if len(left) > len(pull) and left @ left > target.own_distances(runs).max() ** 2:
        # The data vary more than the model does, so the excess counts as error in them.
        excess = (left @ left - strays.var(axis=0) @ weights) / (len(left) - len(pull))
        likeness = max(left[1:] @ left[:-1] / (left @ left), 0)
        spread = spread + excess * min((1 + likeness) / (1 - likeness), len(left)) * raw
    return Local(bend, doubt, pull, spread)


def with_pairs(arms: Floats) -> Floats:
    """The arms, and half of the sum of each two."""
    return np.array([*arms, *((one + other) / 2 for one, other in itertools.combinations(arms, 2))])


def by_gradient(middle: Floats, up: Floats, down: Floats, count: int) -> Local:
    """Newton's method on the user's distance. The data are taken to vary as one run does.

    `up` and `down` have each run's distance at the ends of `with_pairs` of `count` arms.
    """
    rises, runs = up + down - 2 * middle, len(middle)
    bend = np.diag(rises[:count].mean(axis=1))
    pairs = itertools.combinations(range(count), 2)
    for (one, other), rise in zip(pairs, rises[count:].mean(axis=1), strict=True):
        bend[one, other] = bend[other, one] = (4 * rise - bend[one, one] - bend[other, other]) / 2
    pulls = (down - up)[:count] / 2
    doubt = rises[:count].std(axis=1, ddof=1) / math.sqrt(runs)
    return Local(bend, doubt, pulls.mean(axis=1), np.atleast_2d(np.cov(pulls)) * (1 + 1 / runs))


def known_mean(runs: Floats) -> Floats:
    """Over the runs that give each number, along the last axis but one."""
    known = np.isfinite(runs)
    with np.errstate(invalid="ignore"):
        return np.asarray(np.where(known, runs, 0).sum(axis=-2) / known.sum(axis=-2))


def deviations(runs: Floats) -> Floats:
    return np.asarray(np.nan_to_num(runs - known_mean(runs)))
