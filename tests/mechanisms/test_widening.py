import math

import pytest

import decisim as ds


def test_it_finds_a_saving_rate_between_the_listed_ones():
    runs = ds.run("growth", ["uct", "uct:widening=0"], steps=1).runs
    (widened, listed), errors = runs["regret"], runs["value_se"]
    # The nearest listed rate, 0.402, would lose 0.027.
    assert widened + 4 * errors[0] < 0.027 < listed - 4 * errors[1]


def test_its_reasons_hold_the_action_that_it_took():
    simulation = ds.Simulation("growth", ds.UCT(width=100), explain=True)
    simulation.advance()
    reasons = simulation.why(0)
    assert reasons["visits"].sum() == 100
    assert len(reasons) == 2 * 100**0.5
    assert reasons.filter("chosen")["action"].to_list() == [simulation.agents()["last_action"][0]]


class Budget(ds.Model):
    """Two goods under one budget, with a gamble that is good on average and mostly bad."""

    discount = 0.0

    def setup(self):
        self.state = {"luck": ds.Real()}
        self.actions = [ds.Interval(0, 1, 3), ds.Interval(0, 1, 3)]

    def legal(self, state, action):
        return action[0] + action[1] <= 1

    def step(self, state, action, chance):
        state.luck = chance.uniform()
        return action[0] ** 0.5 + action[1] ** 0.5 * (10 if state.luck < 0.2 else 0)


def test_components_stay_legal_and_come_near_the_best():
    """The best is (0.2, 0.8), worth √5. The best listed one is worth 2.12."""
    reasons = ds.why(Budget, "uct:width=20000,horizon=1", luck=0.0)
    assert (reasons["action_0"] + reasons["action_1"]).max() <= 1
    first, second = reasons.filter("chosen").select("action_0", "action_1").row(0)
    assert first**0.5 + 2 * second**0.5 == pytest.approx(5**0.5, abs=0.06)


class Portfolio(ds.Model):
    """Luck dwarfs the differences between shares, and the safe share has one outcome only."""

    discount = 0.8

    def setup(self):
        self.state, self.actions = {"wealth": ds.Real(1e-4, 1e4, 41, "log")}, ds.Interval(0, 1)

    def start(self, state, chance):
        state.wealth = 1.0

    def step(self, state, action, chance):
        state.wealth *= 1 - action + action * math.exp(chance.normal(0.1, 0.7))
        return math.log(state.wealth)


def test_shared_luck_does_not_mislead_it_about_a_risk():
    runs = ds.run(Portfolio, ["uct", "uct:widening=0"], steps=1).runs
    assert runs["regret"][1] - runs["regret"][0] > 4 * math.hypot(*runs["value_se"])
