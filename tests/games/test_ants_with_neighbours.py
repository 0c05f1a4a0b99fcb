"""Ants hear only those near them, liars included."""

import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import polars as pl
import pytest

import decisim as ds


class Chain(ds.World):
    def setup(self):
        self.links = ds.Network([(n, n + 1) for n in range(5)], directed=False)
        self.state, self.actions = {}, 1

    def step(self, state, action, chance):
        return 1


@pytest.mark.parametrize("hearsay", [0, 0.6])
def test_beliefs_settle_where_a_linear_system_says(hearsay):
    colony = ds.ACO(among="neighbours", liars=0.1, exaggeration=3, hearsay=hearsay, evaporation=0.2)
    simulation = ds.Simulation(Chain, colony)
    simulation.advance(1500)
    ants = simulation.mechanisms[0]
    lies = np.array([4.0 if ants.is_liar(n) else 1.0 for n in range(6)])
    links = np.eye(6, k=1) + np.eye(6, k=-1)
    heard = links * lies / (1 + links.sum(axis=1, keepdims=True))
    own = 1 / (1 + links.sum(axis=1))
    expected = np.linalg.solve(np.eye(6) - hearsay * heard, own + (1 - hearsay) * heard.sum(axis=1))
    assert [ants.belief(agent=n).values.item() for n in range(6)] == pytest.approx(expected)
    assert (expected > 1 + 1e-9).sum() == (6 if hearsay else 2)


@pytest.mark.parametrize(
    ("model", "colony", "message"),
    [
        ("cobweb", "aco:among=neighbours", "cannot find neighbours"),
        ("forage", "aco:among=neighbours,shared=all", "no `shared`"),
        ("forage", "aco:hearsay=0.5", "need among=neighbours"),
    ],
)
def test_settings_that_do_not_go_together_are_refused(model, colony, message):
    with pytest.raises(ds.InputError, match=message):
        ds.run(model, colony)


def test_in_the_example_a_lie_passes_the_liars_neighbours_only_by_hearsay():
    script = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "rumour.py"))
    table = script["measure"](runs=1, steps=150)
    plt.close(script["draw"](table))
    farther = table.filter(pl.col("links") > 1).group_by("hearsay").agg(pl.max("believed"))
    first_hand, retold = farther.sort("hearsay")["believed"]
    assert first_hand == pytest.approx(0.5)
    assert retold > 0.6
