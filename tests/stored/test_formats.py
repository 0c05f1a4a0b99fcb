"""Files that were stored in each format must open whole for ever. Never write them anew."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import decisim as ds

FORMAT_1 = Path(__file__).parent / "format-1"


def test_a_study_in_format_1(tmp_path):
    result = ds.load(shutil.copytree(FORMAT_1 / "study", tmp_path / "study"))
    assert result.keys == ["mechanism", "consumption"]
    assert result.runs["mean_stock"].to_list() == [11.5, 10.2, 11.25, 15.75]
    assert [len(table) for table in (result.series, result.agents, result.maps)] == [24, 8, 24]
    assert result.settings["steps"] == 5


@pytest.mark.parametrize(
    ("name", "value"), [("dyna-q", 393.960685276293), ("aco", 398.7059323290164)]
)
def test_a_learner_in_format_1(name, value):
    simulation = ds.load_learner(FORMAT_1 / f"{name}.npz")
    assert simulation.mechanisms[0].q_table().sel(wage=38, action="reject") == value
    simulation.advance(100)
    assert simulation.step == 2100


# The sum of the action values after 133 more steps, in the version that wrote format 1.
CONTINUED = {
    "least-squares": 4833.006218962799,
    "aco-2023": 947.192295462194,
    "ant-system": 137.97357956108684,
    "society": -13606.21113919327,
    "foragers": 116.80229804949226,
    "savers": -102.19333942291534,
}


def continued(path, **given):
    simulation = ds.load_learner(path, **given)
    simulation.advance(133)
    return np.nansum(simulation.mechanisms[0].q_table())


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("name", CONTINUED)
def test_a_saved_learner_goes_on_as_it_would_have(name, version):
    path = FORMAT_1.with_name(f"format-{version}") / f"{name}.npz"
    assert continued(path) == pytest.approx(CONTINUED[name], rel=1e-9)


def test_a_users_learner_in_format_1():
    sarsa = f"{Path(__file__).parents[2]}/examples/sarsa.py:Sarsa"
    assert continued(FORMAT_1 / "sarsa.npz", mechanism=sarsa) == pytest.approx(3669.5236884801197)


def test_a_mixed_population_in_format_2():
    simulation = ds.load_learner(FORMAT_1.with_name("format-2") / "firms.npz")
    simulation.advance(20)
    assert simulation.model.price == pytest.approx(1.1469905444035329)
