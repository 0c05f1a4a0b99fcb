import math

import numpy as np
import polars as pl
import pytest
from scipy import stats

import decisim as ds
from decisim.analysis import indices
from decisim.analysis.sensitivity import IncompleteIndices
from decisim.studies import samples

UNIT, CIRCLE = {"low": 0, "high": 1}, {"low": -math.pi, "high": math.pi}
# Ishigami's function with a = 7 and b = 0.1: the variances from x, from y, and from x with z.
_X, _Y, _XZ = (1 + 0.1 * math.pi**4 / 5) ** 2 / 2, 49 / 8, 0.08 * math.pi**8 / 225
ISHIGAMI = {
    "first_order": np.array([_X, _Y, 0]) / (_X + _Y + _XZ),
    "total": np.array([_X + _XZ, _Y, _XZ]) / (_X + _Y + _XZ),
}


def ishigami(x, y, z):
    return np.sin(x) + 7 * np.sin(y) ** 2 + 0.1 * z**4 * np.sin(x)


class Formulas(ds.Forage):
    """Its metrics are known functions of its parameters."""

    presentation = ds.Presentation(headline={"linear": "higher"})
    size = (3, 3)
    agents = 1
    x: float = 0.0
    y: float = 0.0
    z: float = 0.0
    count: int = ds.setting(1, ge=1)
    rate: float = 1.0
    sigma: float = 1.0
    fails_above: float = 9.0

    def metrics(self, series):
        if self.x > self.fails_above:
            raise ValueError("x is too large")
        return {
            "ishigami": ishigami(self.x, self.y, self.z),
            "linear": self.sigma * self.x - 2 * self.y + self.count + math.log2(self.rate),
            "product": self.x * self.y,
            "patchy": self.x if self.y < 0.9 else math.nan,
            "constant": 3.0,
        }


def study(vary, sample, points, mechanisms="random", **more):
    return ds.Study(Formulas, mechanisms, steps=0, vary=vary, sample=sample, points=points, **more)


def covers(table, name, truth):
    low, high = np.asarray(table[f"{name}_low"]), np.asarray(table[f"{name}_high"])
    return (low <= truth) & (truth <= high)


def test_ishigamis_indices_lie_within_their_intervals():
    result = study(dict.fromkeys("xyz", CIRCLE), "saltelli", 256, seed=1).run(jobs=1)
    table = result.sensitivity("ishigami")
    assert table["parameter"].to_list() == ["x", "y", "z"]
    for name, truth in ISHIGAMI.items():
        assert covers(table, name, truth).all()
    # The intervals are narrow enough to show that z acts only through an interaction.
    assert table["first_order_high"][2] < table["first_order_low"][1]
    assert table["total_low"][2] > 0
