import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import decisim as ds

mechanisms = st.sampled_from(["random", "greedy", "lazy", "uct:width=9,horizon=2"])
seeds = st.integers(0, 10**6)
ISLANDS = np.array([[4, np.nan, 9, 0, 2], [10, 1, np.nan, 7, np.nan], [np.nan, 6, 3, 8, 5]])


@pytest.fixture(scope="module")
def islands(tmp_path_factory):
    path = tmp_path_factory.mktemp("maps") / "islands.csv"
    np.savetxt(path, ISLANDS, delimiter=",")
    return path


def history(simulation, steps):
    """Pairs of consecutive snapshots, each of agents and food."""
    before = simulation.agents(), simulation.layers()["food"]
    for _ in range(steps):
        simulation.advance()
        after = simulation.agents(), simulation.layers()["food"]
        yield before, after
        before = after


@given(mechanisms, seeds, st.sampled_from([0.5, 1, 2.25]), st.sampled_from([0, 0.5, 1]))
def test_resources_are_conserved(islands, mechanism, seed, consumption, regrowth):
    world = ds.Forage(
        map=islands, consumption=consumption, regrowth=regrowth, endowment=100, reproduction=False
    )
    steps = history(ds.Simulation(world, mechanism, seed=seed), 12)
    for (agents, food), (next_agents, next_food) in steps:
        harvested = np.nansum(np.minimum(ISLANDS, food + regrowth) - next_food)
        gained = next_agents["stock"].sum() - agents["stock"].sum()
        assert harvested == gained + consumption * len(agents)
        assert np.nanmin(next_food) >= 0


@given(mechanisms, seeds)
def test_moves_are_legal_and_children_start_with_their_parent(islands, mechanism, seed):
    simulation = ds.Simulation(
        "forage", mechanism, map=islands, consumption=0.5, agents=3, seed=seed
    )
    for (agents, _), (next_agents, _) in history(simulation, 15):
        assert not np.isnan(ISLANDS[next_agents["row"], next_agents["column"]]).any()
        moved = agents.join(next_agents, on="agent")
        for axis in ("row", "column"):
            assert ((moved[axis] - moved[f"{axis}_right"]).abs() <= 1).all()
        born = next_agents.join(agents, on="agent", how="anti")
        families = born.join(next_agents, left_on="parent", right_on="agent")
        assert len(families) == len(born)
        for field in ("row", "column", "stock"):
            assert families[field].equals(families[f"{field}_right"], check_names=False)
        assert (born["stock"] == 2.5).all()
        assert next_agents["stock"].is_between(0, 10, closed="left").all()


@pytest.mark.parametrize("consumption", [3, 0.7, 2.2])
def test_without_food_an_agent_lives_on_its_five_meals(tmp_path, consumption):
    np.savetxt(tmp_path / "desert.csv", np.zeros((2, 2)), delimiter=",")
    result = ds.run(
        "forage", "random", map=tmp_path / "desert.csv", consumption=consumption, steps=8
    )
    assert result.series["population"].to_list() == [10] * 6 + [0] * 3
    assert result.runs["carrying_capacity"][0] == 0
    assert result.runs["mean_stock"].is_nan().all()


def test_thinking_is_paid_for_by_the_simulation():
    def stock(mechanism, cost):
        simulation = ds.Simulation("forage", mechanism, thinking_cost=cost, agents=1)
        simulation.advance()
        return simulation.agents()["stock"][0]

    planner = "uct:width=20,horizon=1"
    assert stock(planner, 0) - stock(planner, 0.125) == 2.5
    assert stock("greedy", 0) == stock("greedy", 0.125)


def test_the_rules_agree_with_the_authors_program(shared):
    reference = pl.read_csv(shared / "reference" / "forage_rules.csv")
    chances = []
    for row in reference.iter_rows(named=True):
        path = shared / "maps" / f"r{row['autocorrelation']}_i{row['map']}.tif"
        result = ds.run(
            "forage", row["mechanism"], map=path, consumption=row["consumption"], runs=10
        )
        ours = result.runs["carrying_capacity"]
        theirs = row["carrying_capacity"], row["sd"], row["runs"]
        test = stats.ttest_ind_from_stats(ours.mean(), ours.std(), 10, *theirs, equal_var=False)
        chances.append(1 if abs(ours.mean() - theirs[0]) < 1 else test.pvalue)
    # Holm's procedure rejects nothing exactly when its first comparison fails.
    assert min(chances) > 0.01 / len(reference)
