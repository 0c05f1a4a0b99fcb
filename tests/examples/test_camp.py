import runpy
from pathlib import Path

import numpy as np
import pytest

import decisim as ds

EXAMPLE = Path(__file__).parents[2] / "examples" / "camp.py"


@pytest.fixture(scope="module")
def camp():
    return runpy.run_path(str(EXAMPLE))["Camp"]


@pytest.mark.parametrize("mechanism", ["rule", "q-learning"])
def test_all_that_the_rain_grows_is_standing_stored_or_eaten(camp, mechanism):
    rain = np.loadtxt(EXAMPLE.with_name("climate.csv"), delimiter=",", skiprows=2)[:, 1]
    run = ds.Simulation(camp, mechanism, sharing=1, spoilage=0, growth=0.002)
    for millimetres in rain:
        grown = np.minimum(run.layers()["plants"] + 0.002 * millimetres, 8).sum()
        store, before = run.model.store, run.agents()
        run.advance()
        living = run.agents().join(before, on="agent", suffix="_before")
        eaten = (living["fat"] - living["fat_before"] + 1).sum()
        standing, stored = run.layers()["plants"].sum(), run.model.store - store
        assert standing + stored + eaten == pytest.approx(grown)
    assert run.population < 30  # so the books also balance across deaths


def test_sharing_saves_lives_in_ordinary_years(camp):
    alone, together = (
        ds.run(camp, "rule", steps=60, runs=10, sharing=sharing).runs["final_population"]
        for sharing in (0, 0.5)
    )
    saved = together - alone
    assert saved.mean() > 3 * saved.std() / np.sqrt(len(saved))
