from typing import Literal

import pytest

import decisim as ds


class Base(ds.Model):
    price: float = ds.setting(20.0, ge=0)
    wage: float = 1.0
    jobs: int = 2
    neighbours: Literal[4, 8] = 4
    corner: tuple[int, int] = (0, 0)

    def setup(self):
        self.state, self.actions = {"x": ds.Integer(0, 0)}, 1

    def step(self, state, action, chance):
        return self.jobs


class HighWage(Base):
    wage = 2.0


class Cheap(Base):
    price = 5.0


class Free:
    price = 0.0
    tip: float = 0.5


@pytest.mark.parametrize(
    ("bases", "price"),
    [
        ((HighWage, Cheap), 5),
        ((Cheap, HighWage), 5),
        ((Free, Cheap, HighWage), 0),
        ((HighWage, Free), 20),
    ],
)
def test_defaults_follow_the_method_resolution_order(bases, price):
    both = type("Both", bases, {})
    assert (both().price, both().wage, both(price=3).prepare().price) == (price, 2, 3)
    assert ("tip" in both.declared()) == (Free in bases)
    with pytest.raises(ds.InputError, match="greater than or equal to 0"):
        both(price=-1)


def test_a_limit_that_does_not_exist_is_refused():
    with pytest.raises(ds.InputError, match="limits are ge, gt, le and lt"):
        ds.setting(0.5, min=0, max=1)


def test_a_parameter_with_an_options_name_is_used_or_refused():
    with pytest.raises(ds.InputError, match=r"such as Base\(jobs="):
        ds.run(Base, "random", steps=1, jobs=7)
    assert ds.run(Base(jobs=7), "random", steps=1, jobs=1).runs["mean_reward"][0] == 7


def test_text_from_the_command_line_fills_choices_and_tuples():
    for corner in ("1,2", "(1, 2)", "[1,2]"):
        model = Base(neighbours="8", corner=corner)
        assert (model.neighbours, model.corner) == (8, (1, 2))
    with pytest.raises(ds.InputError, match="should be 4 or 8"):
        Base(neighbours="6")


def test_a_market_may_use_the_name_of_an_optional_hook_for_a_number():
    class Stall(ds.Market):
        supply: float = 4.0
        indicators = ("price", "profit")

        def setup(self):
            self.state, self.actions = {"x": ds.Integer(0, 0)}, 1
            self.price = self.profit = self.equilibrium = 0.0

        def step(self, state, action, chance):
            self.profit = self.supply
            return 0

    assert ds.run(Stall, "random", steps=2, supply=3).series["profit"].to_list() == [0, 3, 3]
    with pytest.raises(ds.InputError, match=r"needs a ds\.Market that says what to make"):
        ds.Simulation(Stall, "adaptive")


def test_a_model_is_no_market_for_having_a_markets_names():
    class Shop(Base):
        def setup(self):
            super().setup()
            self.price_grid, self.rational_price = [1.0, 2.0], 1.5

    assert ds.run(Shop, "rational", steps=5).runs["regret"][0] == 0
