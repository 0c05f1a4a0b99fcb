"""Models with real fields or continuous draws, against closed forms."""

import contextlib
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import solve_discrete_are
from scipy.optimize import brentq
from scipy.stats import norm

import decisim as ds
from decisim.exact.lattice import Lattice


def growth_value(alpha, beta, output=1.0):
    ab = alpha * beta
    level = math.log(1 - ab) / (1 - beta)
    level += alpha * math.log(ab) / (1 - alpha) * (1 / (1 - beta) - 1 / (1 - ab))
    return level + np.log(output) / (1 - ab)


def covers(solution, truth):
    return abs(solution.value - truth) <= solution.approximation_error + solution.error_bound


@pytest.mark.parametrize(
    ("alpha", "beta", "sd"),
    [(0.4, 0.96, 0.1), (0.1, 0.5, 0.0), (0.65, 0.95, 0.5), (0.9, 0.99, 0.3), (0.3, 0.999, 1.0)],
)
def test_growth(alpha, beta, sd):
    solution = ds.solve("growth", capital_share=alpha, discount=beta, shock_sd=sd)
    assert solution.approximation_error < 1e-3
    assert covers(solution, growth_value(alpha, beta))
    assert solution.metrics["saving_rate"] == pytest.approx(alpha * beta, abs=1e-5)
    table = solution.table()
    errors = np.abs(table["value"] - growth_value(alpha, beta, table["output"].to_numpy()))
    assert (errors <= table["error"].to_numpy() + solution.error_bound).all()
    assert solution.action(output=[0.9, 1.3]) == pytest.approx([alpha * beta] * 2, abs=1e-5)
    assert solution.value_at(output=1.3) == pytest.approx(growth_value(alpha, beta, 1.3))


def test_growth_with_a_horizon_saves_less_towards_the_end():
    plan = ds.solve("growth", horizon=4).plan()[:, 100]
    ab = 0.4 * 0.96
    # The last step would save nothing, but must save 0.01.
    assert plan == pytest.approx([*(1 - (1 - ab) / (1 - ab**n) for n in (4, 3, 2)), 0.01], abs=1e-5)


def test_a_constant_saving_rate_has_its_closed_form_value_on_the_grid_and_in_a_run():
    def thrifty(model, state, chance):
        return 0.7

    ab = 0.4 * 0.96
    loss = (math.log((1 - ab) / 0.3) + ab / (1 - ab) * math.log(ab / 0.7)) / 0.04
    solution = ds.solve("growth")
    assert solution.value - solution.evaluate(np.full(201, 0.7)) == pytest.approx(loss, rel=1e-6)
    runs = ds.run("growth", [thrifty, "rational", "greedy"], steps=10).runs
    assert abs(runs["regret"][0] - loss) < 4 * runs["value_se"][0] < 0.05 * loss
    assert runs["regret"][1] < 1e-6
    # `greedy` saves 0.01, and so falls out of the range. It is scored where it really goes.
    loss = (math.log((1 - ab) / 0.99) + ab / (1 - ab) * math.log(ab / 0.01)) / 0.04
    assert abs(runs["regret"][2] - loss) < 4 * runs["value_se"][2] < 0.05 * loss


def test_logit_on_growth_draws_from_the_soft_values():
    """Its values are also A + ln y / (1 − αβ), so its odds are the same in every state."""
    ab, shares = 0.4 * 0.96, np.linspace(0.01, 0.99, 21)
    worth = np.log(1 - shares) + ab / (1 - ab) * np.log(shares)
    odds = np.exp(worth / 0.5) / np.exp(worth / 0.5).sum()
    loss = (math.log(1 - ab) + ab / (1 - ab) * math.log(ab) - odds @ worth) / 0.04
    run = ds.run("growth", "logit:temperature=0.5", steps=10).runs.row(0, named=True)
    assert abs(run["regret"] - loss) < 4 * run["value_se"] < 0.08 * loss


def test_a_distribution_is_pushed_to_its_known_long_run():
    solution = ds.solve("growth")
    logs, matrix = np.log(solution.table()["output"].to_numpy()), solution.transition_matrix()
    assert matrix.sum(axis=1) == pytest.approx(1)
    assert solution.push(steps=3) == pytest.approx(solution.push(steps=2) @ matrix)
    assert solution.push(steps=40) == pytest.approx(shares := solution.stationary(), abs=1e-9)
    assert shares @ logs == pytest.approx(0.4 / 0.6 * math.log(0.384), abs=1e-6)
    assert shares @ (logs - shares @ logs) ** 2 == pytest.approx(0.01 / 0.84, rel=0.02)


A, B = np.array([[0.9, 0.2], [0.0, 0.7]]), np.array([[0.3, 0.0], [1.0, 0.5]])


class Regulator(ds.Model):
    """Linear and quadratic, with two real fields and an action of two components."""

    discount = 0.9
    reach: float = 4.0
    points: int = 13

    def setup(self):
        self.state = {name: ds.Real(-self.reach, self.reach, self.points) for name in "xy"}
        self.actions = [ds.Interval(-6, 6, 5), ds.Interval(-6, 6, 5)]

    def start(self, state, chance):
        state.x, state.y = 1.0, chance.normal(-0.5, 0.1)

    def step(self, state, action, chance):
        push, pull = action
        cost = state.x**2 + state.y**2 + push**2 + pull**2
        state.x = 0.9 * state.x + 0.2 * state.y + 0.3 * push
        state.y = 0.7 * state.y + push + 0.5 * pull + chance.normal(0, 0.3)
        return -cost


def test_a_linear_quadratic_model_agrees_with_riccati():
    p = solve_discrete_are(0.9**0.5 * A, 0.9**0.5 * B, np.eye(2), np.eye(2))
    gain = np.linalg.solve(np.eye(2) + 0.9 * B.T @ p @ B, 0.9 * B.T @ p @ A)
    start, solution = np.array([1.0, -0.5]), ds.solve(Regulator)
    truth = -(start @ p @ start) - p[1, 1] * (0.01 + 9 * 0.09)
    assert solution.value == pytest.approx(truth, abs=1e-3)
    assert covers(solution, truth)
    assert solution.action(x=0.4, y=1.1) == pytest.approx(-gain @ [0.4, 1.1], abs=1e-3)
    assert {"action_0", "action_1"} < set(solution.table().columns)
    assert ds.run(Regulator, "rational", steps=10).runs["regret"][0] < 1e-3


def test_a_range_that_moves_the_answer_is_refused():
    with pytest.raises(ds.InputError, match=r"% of its steps leave the range of `output`.*Widen"):
        ds.solve("growth", spread=0.5)
    with pytest.raises(ds.InputError, match=r"100% of its starts lie outside the range of `x`"):
        ds.solve(Regulator, reach=0.8, points=5)


class Search(ds.Model):
    """McCall's problem with normal offers, whose value has a kink."""

    discount = 0.9

    def setup(self):
        self.state, self.actions = {"offer": ds.Real(-8, 12)}, ("wait", "take")

    def start(self, state, chance):
        state.offer = chance.normal(2, 1.5)

    def step(self, state, action, chance):
        if action == 1:
            return ds.finish(state.offer * 10 if self.discount < 1 else state.offer)
        state.offer = chance.normal(2, 1.5)
        return 1.0 if self.discount < 1 else -0.1


def mean_of_larger(wage):
    z = (wage - 2) / 1.5
    return wage + 1.5 * (norm.pdf(z) - z * norm.sf(z))


def test_a_kink_gets_more_nodes_and_an_honest_error():
    wage = brentq(lambda w: 0.1 + 0.9 * mean_of_larger(w) - w, 0, 9)
    solution = ds.solve(Search)
    assert covers(solution, 10 * mean_of_larger(wage))
    assert solution.approximation_error < 2e-3 * solution.value
    assert list(solution.action(offer=[wage - 0.01, wage + 0.01])) == ["wait", "take"]
    assert ds.run(Search, "rational", steps=10).runs["regret"][0] < solution.approximation_error


def test_with_no_discount():
    wage = brentq(lambda w: mean_of_larger(w) - 0.1 - w, 0, 9)
    solution = ds.solve(Search, discount=1)
    assert covers(solution, mean_of_larger(wage))
    assert solution.approximation_error < 0.01 * solution.value


class Odd(ds.Model):
    kind: str = "whole"

    def setup(self):
        fields = {
            "whole": ds.Integer(0, 1),
            "free": ds.Real(),
            "fine": ds.Real(0, 1, 2_000_000),
            "grows": ds.Real(0, 100),
        }
        self.state, self.actions = {"x": fields[self.kind]}, 2
        self.rate = 2 if self.kind == "grows" else 0

    def step(self, state, action, chance):
        state.x = self.rate * state.x + action
        return state.x * chance.uniform(0, 3) ** 2


def test_whole_states_with_a_continuous_draw():
    assert ds.solve(Odd).value == pytest.approx(3 / 0.05)
    runs = ds.run(Odd, ["rational", "greedy"], steps=10).runs
    assert runs["value"].to_list() == pytest.approx([60, 60])


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        ("free", r"`x` is a real number with no range. Write ds.Real\(low, high\)"),
        ("fine", "2,000,000 points, and the limit is 1,000,000"),
        ("grows", "leave the range of `x`.*drift off for ever"),
    ],
)
def test_refusals(kind, message):
    with pytest.raises(ds.InputError, match=message):
        ds.solve(Odd, kind=kind)


@pytest.mark.parametrize(
    "arguments", [(1,), (1, 0), (0, math.inf), (0, 1, 2), (0, 1, 5, "cubic"), (None, None, 9)]
)
def test_a_malformed_range(arguments):
    with pytest.raises(ds.InputError, match="needs"):
        ds.Real(*arguments)


class Ruin(ds.Model):
    scale: str = "even"
    compares: bool = False

    def setup(self):
        self.state, self.actions = {"x": ds.Real(0, 1, 9, self.scale)}, 1

    def start(self, state, chance):
        state.x = 1.0

    def step(self, state, action, chance):
        state.x *= 0.8
        ends = chance.uniform() < 0.0007 if self.compares else chance.flip(0.0007)
        return ds.finish(-1000.0) if ends else math.sqrt(state.x)


def test_another_grid_is_another_answer_and_each_is_within_its_error():
    going = 0.95 * (1 - 0.0007)
    truth = -0.7 / (1 - going) + (1 - 0.0007) * 0.8**0.5 / (1 - going * 0.8**0.5)
    even, log = ds.solve(Ruin), ds.solve(Ruin, scale="log")
    assert covers(even, truth)
    assert covers(log, truth)
    assert abs(log.value - truth) < abs(even.value - truth) / 2


def test_a_rare_event_hidden_in_a_uniform_draw_is_refused():
    with pytest.raises(ds.InputError, match=r"write `chance.flip\(p\)`"):
        ds.solve(Ruin, compares=True)


@given(st.floats(-1, 2), st.floats(0.5, 4), st.lists(st.floats(-3, 3), min_size=4, max_size=4))
def test_interpolation_is_exact_on_parabolas_and_its_lottery_keeps_the_mean(x, y, c):
    def parabola(x, y):
        return c[0] * x**2 + c[1] * x * np.log(y) + c[2] * np.log(y) ** 2 + c[3] * x

    class Box(ds.Model):
        def setup(self):
            self.state, self.actions = {"x": ds.Real(-1, 2), "y": ds.Real(0.5, 4, scale="log")}, 1

        def step(self, state, action, chance):
            return 0.0

    model = Box().prepare()
    grid, state = Lattice(model, {"x": 5, "y": 6}), model.new_state(x=x, y=y)
    points = grid.columns()
    table = grid.with_curvature(parabola(**points))
    assert grid.interpolate(table, state, True) == pytest.approx(parabola(x, y), abs=1e-9)
    corners = [grid.corner(n) for n in range(grid.spread(model, state))]
    assert sum(weight * points["x"][point] for point, weight in corners) == pytest.approx(
        x, abs=1e-9
    )
    assert min(weight for _, weight in corners) >= -1e-15


class Flood(ds.Model):
    discount = 0.9
    risk: float = 0.1

    def setup(self):
        self.state, self.actions = {"x": ds.Real(0, 1, points=5)}, 1

    def step(self, state, action, chance):
        return ds.finish(-100.0) if chance.uniform() < self.risk else 1.0


def test_the_error_of_a_jump_in_a_draw_is_covered_or_the_model_refused():
    solved = 0
    for risk in np.arange(0.02, 0.7, 0.02).tolist():
        with contextlib.suppress(ds.InputError):
            solution, solved = ds.solve(Flood, risk=risk), solved + 1
            true = (1 - 101 * risk) / (1 - 0.9 * (1 - risk))
            assert abs(solution.value - true) <= solution.approximation_error
    assert solved > 20


def test_a_pole_is_no_equilibrium():
    def condition(solution):
        return 1 / (solution.model.capital_share - 0.4123)

    with pytest.raises(ds.InputError, match="by way of infinity"):
        ds.find_equilibrium("growth", "capital_share", condition, between=(0.3, 0.6))
