import itertools
import runpy
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import decisim as ds
from decisim.exact import linear, optimum, paths
from decisim.exact.tables import tabulate

seeds = st.integers(0, 2**32)


class Tabular(ds.Model):
    """Any small problem. The column after the last state is the end."""

    rewards: np.ndarray = ds.setting(np.zeros((1, 1)))  # −∞ marks an illegal action
    odds: np.ndarray = ds.setting(np.array([[[1.0, 0.0]]]))
    horizon: int | None = None

    def setup(self):
        self.count, self.actions = self.rewards.shape
        self.state = {"place": ds.Integer(0, self.count - 1)}

    def legal(self, state, action):
        return self.rewards[state.place, action] > -np.inf

    def step(self, state, action, chance):
        reward = self.rewards[state.place, action]
        state.place = chance.pick(self.odds[state.place, action])
        return ds.finish(reward) if state.place == self.count else reward


class Ring(ds.Model):
    """A large, sparse problem: walk round a ring, or with `jump` leap across it."""

    size: int = 3000
    jump: float = 0.0

    def setup(self):
        self.state = {"place": ds.Integer(0, self.size - 1)}
        self.actions = 2
        self.targets = self.rng.integers(self.size, size=(self.size, 2))

    def step(self, state, action, chance):
        reward = 1.0 if state.place == self.size // 2 else 0.0
        if chance.flip(self.jump):
            state.place = self.targets[state.place, action]
        else:
            state.place = (state.place + (2 * action - 1) * (1 - 2 * chance.flip(0.1))) % self.size
        return reward


class Corridor(ds.Model):
    """A reward of 1 at the far end, and of `near` for leaving at the near one."""

    length: int = 100_000
    near: float = 0.0
    discount: float = 0.9999

    def setup(self):
        self.state = {"place": ds.Integer(0, self.length - 1)}
        self.actions = 2

    def step(self, state, action, chance):
        if state.place == self.length - 1:
            return ds.finish(1.0)
        if state.place == action == 0:
            return ds.finish(self.near)
        state.place += 2 * action - 1
        return 0.0


def random_problem(seed, ending=0.0, states=None, actions=None):
    rng = np.random.default_rng(seed)
    states, actions = states or rng.integers(1, 8), actions or rng.integers(1, 5)
    rewards = rng.normal(size=(states, actions)) * 10.0 ** rng.integers(-3, 4)
    rewards[:, 1:][rng.random((states, actions - 1)) < 0.3] = -np.inf
    odds = rng.random((states, actions, states + 1)) * (rng.random((states, actions, 1)) < 0.7)
    odds *= rng.random(odds.shape) < 0.6
    odds[..., -1] = 0
    odds[..., rng.integers(states)] += 0.1  # Pairs with nothing else share one row.
    odds *= (1 - ending) / odds.sum(axis=2, keepdims=True)
    odds[..., -1] = ending
    return {"rewards": rewards, "odds": odds}


def problem(*states):
    """Each state is a list of (reward, successor); the successor after the last is the end."""
    rewards = np.array([[reward for reward, _ in actions] for actions in states], dtype=float)
    successors = [[successor for _, successor in actions] for actions in states]
    return {"rewards": rewards, "odds": np.eye(len(states) + 1)[np.array(successors)]}


def peer(rewards, odds, discount):
    markov = pytest.importorskip("quantecon.markov")
    return markov.DiscreteDP(rewards, odds[..., :-1], discount)


@given(seeds, st.sampled_from([0.0, 0.5, 0.95, 0.99322]))
def test_agrees_with_quantecon(seed, discount):
    arrays = random_problem(seed)
    solution = ds.solve(Tabular, discount=discount, **arrays)
    theirs = peer(**arrays, discount=discount).solve("policy_iteration")
    np.testing.assert_allclose(solution.values, theirs.v, rtol=1e-9, atol=solution.error_bound)
    assert solution.evaluate(theirs.sigma) == pytest.approx(solution.value)


@given(seeds, st.integers(1, 12))
def test_a_horizon_agrees_with_quantecon(seed, horizon):
    markov, arrays = pytest.importorskip("quantecon.markov"), random_problem(seed)
    solution = ds.solve(Tabular, discount=0.9, horizon=horizon, **arrays)
    values, plan = markov.backward_induction(peer(**arrays, discount=0.9), horizon)
    np.testing.assert_allclose(solution.values, values[0], rtol=1e-9)
    assert np.array_equal(solution.plan(), plan)
    np.testing.assert_allclose(solution.action_values().max(axis=1), values[0], rtol=1e-9)


@pytest.mark.parametrize(("states", "actions"), [(150, 3), (4, 600)])
def test_sparse_systems_and_many_actions_agree_with_quantecon(states, actions):
    arrays = random_problem(1, states=states, actions=actions)
    theirs = peer(**arrays, discount=0.99).solve("policy_iteration")
    np.testing.assert_allclose(ds.solve(Tabular, discount=0.99, **arrays).values, theirs.v)


@given(seeds)
def test_undiscounted_optimum_is_the_best_of_all_policies(seed):
    arrays = random_problem(seed, ending=0.1, states=3, actions=2)
    rewards, odds, each = arrays["rewards"], arrays["odds"][..., :-1], np.arange(3)
    values = [
        np.linalg.solve(np.eye(3) - odds[each, actions], rewards[each, actions])
        for actions in itertools.product(range(2), repeat=3)
        if np.isfinite(rewards[each, actions]).all()
    ]
    np.testing.assert_allclose(ds.solve(Tabular, discount=1, **arrays).values, np.max(values, 0))


@given(seeds, st.sampled_from([None, 150]), st.sampled_from([None, 7]))
def test_evaluates_any_random_policy(seed, states, horizon):
    arrays = random_problem(seed, ending=0.05, states=states)
    legal = np.isfinite(arrays["rewards"])
    policy = np.random.default_rng(seed).random(legal.shape) * legal
    policy /= policy.sum(axis=1, keepdims=True)
    reward = (policy * np.where(legal, arrays["rewards"], 0)).sum(axis=1)
    step = np.einsum("sa,sat->st", policy, arrays["odds"])
    values = np.zeros(len(reward))
    for _ in range(horizon or 300):
        values = reward + 0.9 * step[:, :-1] @ values
    solution = ds.solve(Tabular, discount=0.9, horizon=horizon, **arrays)
    assert solution.evaluate(policy) == pytest.approx(values[0])
    shares = solution.stationary(policy)
    step[:, 0] += step[:, -1]  # An ending starts anew.
    np.testing.assert_allclose(shares @ step[:, :-1], shares, atol=1e-10)
    assert shares.sum() == pytest.approx(1)


@pytest.mark.parametrize("discount", [0.5, 0.99322, 0.999999])
def test_the_error_bound_holds(discount):
    solution = ds.solve(Tabular, discount=discount, **problem([(1, 1)], [(3, 0)]))
    exact = (1 + 3 * Fraction(discount)) / (1 - Fraction(discount) ** 2)
    assert abs(Fraction(solution.value) - exact) <= solution.error_bound <= 1e-7 * exact


def test_raises_rather_than_miss_the_bound():
    with pytest.raises(ds.InputError, match="could be wrong by"):
        ds.solve(Tabular, discount=1 - 1e-14, **problem([(1, 1)], [(3, 0)]))
    solved = ds.solve(Tabular, discount=0.99322, **problem([(1, 0), (0, 1)], [(9, 1), (9, 1)]))
    with pytest.raises(ds.InputError, match="could be wrong by"):
        optimum.optimise(solved.optimum.tables, most_rounds=1)


@pytest.mark.parametrize(("jump", "discount"), [(0.0, 0.99), (0.5, 0.99), (0.0, 0.99999)])
def test_large_chains_that_mix_slowly_or_quickly(jump, discount):
    solution = ds.solve(Ring, jump=jump, discount=discount)
    size, values, places = 3000, solution.values, np.arange(3000)
    left, right = np.roll(values, 1), np.roll(values, -1)
    walks = np.column_stack([0.9 * left + 0.1 * right, 0.1 * left + 0.9 * right])
    ahead = (1 - jump) * walks + jump * values[solution.model.targets]
    best = (places == size // 2) + discount * ahead.max(axis=1)
    np.testing.assert_allclose(values, best, rtol=1e-10, atol=1e-12)
    shares = solution.stationary()
    assert shares[size // 2] == pytest.approx(shares @ values * (1 - discount), rel=1e-6)


@pytest.mark.parametrize("near", [0.0, 0.5])
def test_news_of_a_reward_crosses_a_long_corridor_in_a_few_rounds(near):
    tables = tabulate(Corridor(near=near).build())
    discounts = 0.9999 ** np.arange(100_000)
    expected = np.maximum(near * discounts, discounts[::-1])
    np.testing.assert_allclose(optimum.optimise(tables, most_rounds=12).values, expected, rtol=1e-9)


@given(seeds)
def test_looping_pairs_are_those_that_some_policy_repeats_for_ever(seed):
    rng = np.random.default_rng(seed)
    odds = (rng.random((5, 2, 6)) < 0.12) + np.eye(6)[rng.integers(6, size=(5, 2))]
    odds /= odds.sum(axis=2, keepdims=True)
    tables = tabulate(Tabular(rewards=np.zeros((5, 2)), odds=odds).build())
    allowed, expected = rng.random((5, 2)) < 0.8, np.zeros((5, 2), dtype=bool)
    for actions in itertools.product(range(2), repeat=5):
        step = np.eye(6)
        step[:5] += np.where(allowed[range(5), actions, None], odds[range(5), actions], step[5])
        reaches = np.linalg.matrix_power(step, 6) > 0
        expected[range(5), actions] |= (reaches <= reaches.T).all(axis=1)[:5]
    assert np.array_equal(paths.looping_pairs(tables, allowed.ravel()), expected.ravel())


def test_a_long_undiscounted_corridor_is_solved():
    assert ds.solve(Corridor, discount=1).value == 1


def test_factors_when_sweeps_do_not_settle(monkeypatch):
    swept = ds.solve(Ring, size=200, jump=0.1)
    monkeypatch.setattr(linear, "_MOST_SWEEPS", 0)
    assert swept.evaluate(swept.policy) == pytest.approx(swept.value, rel=1e-12)


def test_the_long_run_weighs_traps_by_the_chance_of_entering_them():
    arrays = problem([(0, 1)], [(0, 1)], [(0, 3)], [(0, 2)])
    arrays["odds"][0, 0] = [0, 0.25, 0.75, 0, 0]
    shares = ds.solve(Tabular, **arrays).stationary()
    np.testing.assert_allclose(shares, [0, 0.25, 0.375, 0.375], atol=1e-6)


def test_the_first_undiscounted_policy_heads_for_the_end():
    """Both actions may lead there, but the first would take about 9^40 steps."""
    odds, place = np.zeros((40, 2, 41)), np.arange(40)
    odds[place, :, place + 1] = [0.1, 0.9]
    odds[place, :, np.maximum(place - 1, 0)] = [0.9, 0.1]
    solution = ds.solve(Tabular, discount=1, rewards=-np.ones((40, 2)), odds=odds)
    assert solution.value == pytest.approx(-40 / 0.8, abs=0.2)


def test_undiscounted_policies_that_never_end():
    arrays = problem([(-1, 0), (2, 1)], [(0, 1), (1, 2)])
    solution = ds.solve(Tabular, discount=1, **arrays)
    assert (solution.value, solution.policy.tolist()) == (3, [1, 1])
    assert solution.evaluate([1, 0]) == 2
    assert solution.evaluate([0, 1]) == -np.inf


@pytest.mark.parametrize(
    ("states", "message"),
    [
        ([[(1, 0)]], "no way to end an episode"),
        ([[(1, 0), (5, 1)]], "go on gaining for ever"),
        ([[(0, 0), (-5, 1)]], "put off the end"),
        ([[(0, 1)], [(-np.inf, 0)]], r"State\(place=1\) has no legal action"),
        ([[(np.inf, 1)]], "NaN or infinite"),
    ],
)
def test_refuses_problems_without_an_answer(states, message):
    with pytest.raises(ds.InputError, match=message):
        ds.solve(Tabular, discount=1, **problem(*states))


def test_refuses_probabilities_that_do_not_sum_to_one():
    with pytest.raises(ds.InputError, match=r"place=0\) with action 0.*sum to 1"):
        ds.solve(Tabular, odds=np.array([[[0.5, 0.4]]]))


class Faulty(ds.Model):
    fault: str = ""
    top: int = 3

    def setup(self):
        self.state, self.actions, self.calls = {"level": ds.Integer(0, self.top)}, 1, 0
        if self.fault == "real":
            self.state["level"] = ds.Real()

    def step(self, state, action, chance):
        state.level += self.fault == "range"
        self.calls += self.fault == "memory"
        return 0.0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"fault": "range"}, "state.level became 4, outside its declared range 0 to 3"),
        ({"fault": "real"}, "`level` is a real number"),
        ({"fault": "memory"}, "a step changes `self.calls`"),
        ({"top": 10**12}, "1,000,000,000,001 states"),
        ({"top": 200, "horizon": 10**6}, "horizon of 1,000,000 is too long"),
    ],
)
def test_refuses_models_that_cannot_be_listed(settings, message):
    with pytest.raises(ds.InputError, match=message):
        ds.solve(Faulty, debug=True, **settings)


def test_refuses_a_map_and_too_many_outcomes():
    with pytest.raises(ds.InputError, match="map"):
        ds.solve("forage")
    with pytest.raises(ds.InputError, match="outcomes in all"):
        ds.solve("mccall", max_wage=200_000)


@pytest.mark.parametrize("policy", [np.ones((26, 26)) / 26, np.zeros(3), np.full(26, 25)])
def test_refuses_a_policy_that_does_not_fit(policy):
    with pytest.raises(ds.InputError, match="policy"):
        ds.solve("huggett").evaluate(policy)


def test_pairs_share_rows():
    assert ds.solve("mccall").optimum.tables.rows == 2


def test_plain_python_gives_the_same_answer():
    assert ds.solve("huggett", debug=True).metrics == ds.solve("huggett").metrics


PAY = 1.0


class Paid(ds.Model):
    def setup(self):
        self.state, self.actions = {"place": ds.Integer(0, 0)}, 1

    def step(self, state, action, chance):
        return ds.finish(PAY)


def test_optima_are_remembered_and_never_stale(monkeypatch):
    assert ds.solve("mccall").optimum is ds.solve("mccall").optimum
    assert ds.solve(Paid).value == 1
    monkeypatch.setitem(globals(), "PAY", 2.0)
    assert ds.solve(Paid).value == 2
    rewards = np.ones((1, 1))
    assert ds.solve(Tabular, rewards=rewards, discount=0.5).value == 2
    rewards[:] = 2
    assert ds.solve(Tabular, rewards=rewards, discount=0.5).value == 4


def test_the_inventory_example_is_solved_and_learned():
    model = runpy.run_path(str(Path(__file__).parents[2] / "examples/inventory.py"))["Inventory"]
    solution = ds.solve(model)
    ordering = np.flatnonzero(solution.policy)
    assert len(set(ordering + solution.policy[ordering])) == 1  # Scarf's (s, S) rule
    runs = ds.run(model, ["aco", "random"], steps=20_000).runs
    assert runs["regret"][0] < runs["regret"][1] / 10
