"""Games pay what their tables say, among any number of players."""

import copy
import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chisquare

import decisim as ds
from tests.games.games import CHICKEN, PENNIES, Table, played


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.lists(st.integers(1, 3), min_size=2, max_size=4), st.integers(0, 99))
def test_each_role_is_paid_by_its_own_table(shape, seed):
    tables = np.random.default_rng(seed).normal(size=(len(shape), *shape))
    simulation = ds.Simulation(
        Table, "random", tables=tables.tolist(), agents=len(shape), seed=seed
    )
    for actions, rewards in zip(*played(simulation, 8), strict=True):
        assert rewards.tolist() == tables[:, *actions].tolist()


def test_all_together_each_plays_every_other_in_short_and_long_runs():
    actions, rewards = played(ds.Simulation(Table, "random", agents=5), 120)
    paid = np.array(CHICKEN)[actions[:, :, None], actions[:, None, :]]
    assert np.allclose(rewards, paid.sum(axis=2) - paid.diagonal(axis1=1, axis2=2))


def partners(simulation):
    model = simulation.model
    return {
        each.id: tuple(other.id for other in model.opponents(each)) for each in model.everyone()
    }


def test_all_matchings_are_equally_likely_and_the_odd_one_out_earns_nothing():
    simulation, seen = ds.Simulation(Table, "random", agents=5, sets=2), Counter()
    for _ in range(900):
        (actions,), (rewards,) = played(simulation, 1)
        pairs = partners(simulation)
        expected = [sum(CHICKEN[actions[n]][actions[o]] for o in pairs[n]) for n in range(5)]
        assert rewards.tolist() == expected
        seen[tuple(sorted(pairs.items()))] += 1
    assert len(seen) == 15
    assert chisquare(list(seen.values())).pvalue > 0.001


def test_a_matching_with_roles_pairs_unlike_agents_and_survives_a_copy():
    simulation = ds.Simulation(Table, "random", tables=list(PENNIES), agents=7, sets=2)
    simulation.advance(3)
    twin = copy.deepcopy(simulation)
    assert partners(twin) == partners(simulation)
    assert np.array_equal(played(twin, 5)[1], played(simulation, 5)[1])
    pairs = [(own, *others) for own, others in partners(simulation).items() if others]
    assert len(pairs) == 6
    assert all((one + other) % 2 == 1 for one, other in pairs)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tables": [[[1, 2, 3], [4, 5, 6]]]}, "one table for each player"),
        ({"tables": [[[1, 2], [3]]]}, "full tables"),
        ({"tables": [[1, 2]]}, "an axis for each player"),
        ({"tables": [np.zeros((2, 2, 2)).tolist()]}, "is for 3 players, but it has 2 agents"),
        ({"tables": list(PENNIES), "sets": 3}, r"need ds.Matching\(2, roles=True\)"),
    ],
)
def test_a_wrong_table_is_refused_with_the_cause(options, message):
    with pytest.raises(ds.InputError, match=message):
        Table(**options).prepare()


def test_bertrand_has_the_published_prices_and_profits():
    market = ds.Bertrand().prepare()
    found = market.nash_price, market.nash_profit, market.monopoly_price, market.monopoly_profit
    assert found == pytest.approx((1.4729, 0.22293, 1.9250, 0.33749), abs=5e-5)


def test_three_bertrand_firms_earn_by_logit_demand():
    simulation = ds.Simulation("bertrand", "random", agents=3)
    actions, rewards = played(simulation, 200)
    prices = simulation.model.grid[actions]
    pull = np.exp((2 - prices) / 0.25)
    assert np.allclose(rewards, (prices - 1) * pull / (1 + pull.sum(axis=1, keepdims=True)))


@pytest.mark.parametrize(
    ("parameters", "reference", "sd", "runs"),
    [({}, 0.794, 0.096, 60), ({"memory": 0, "discount": 0}, 0.20, 0.17, 30)],
)
def test_q_learning_firms_reach_the_reference_profits(parameters, reference, sd, runs):
    learner = "q-learning-2020:exploration_decay=2e-5"
    gains = ds.run("bertrand", learner, steps=10**6, runs=8, **parameters).runs["profit_gain"]
    assert abs(gains.mean() - reference) < 3 * sd * np.sqrt(1 / 8 + 1 / runs)


def test_imitators_in_the_dilemma_follow_nowak_and_may_cell_by_cell():
    simulation = ds.Simulation("dilemma", "imitate", size="20x20", defectors=0.15)
    actions, _ = played(simulation, 30)
    agents = simulation.agent_columns()
    grids = np.zeros((30, 20, 20), int)
    grids[:, agents["row"], agents["column"]] = actions
    shifts = [(0, 0), *itertools.product((-1, 0, 1), repeat=2)]  # Its own comes first.
    for defects, following in itertools.pairwise(grids):
        around = np.array([np.roll(defects, each, (0, 1)) for each in shifts])
        paid = (1 - around[1:]).sum(axis=0) * np.where(defects, 1.85, 1)
        best = np.array([np.roll(paid, each, (0, 1)) for each in shifts]).argmax(axis=0)
        assert np.array_equal(following, np.take_along_axis(around, best[None], 0)[0])
    assert 0 < grids[-1].mean() < 1


def test_cooperation_in_the_dilemma_matches_the_reference():
    found = ds.run("dilemma", "imitate", steps=200, runs=4).runs["cooperation"].mean()
    assert abs(found - 0.3162) < 3 * 0.0035 * np.sqrt(1 / 4 + 1 / 60)


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"kinds": [ds.Wolf()]}, "has no kinds"),
        ({"sky": ds.Plane(3)}, "no `radius`"),
        ({"pairs": ds.Matching(2), "grid": ds.Grid(3, 3)}, "several spaces"),
    ],
)
def test_a_game_whose_opponents_are_unclear_is_refused(parts, message):
    class Unclear(Table):
        def setup(self):
            Table.setup(self)
            vars(self).update(parts)

    with pytest.raises(ds.InputError, match=message):
        Unclear().prepare()
