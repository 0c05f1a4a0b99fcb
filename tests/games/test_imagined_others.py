"""Planners that imagine the others, and planners within their plans."""

import numpy as np
import polars as pl
import pytest

import decisim as ds
from tests.games.games import Table, played


class Contest(ds.World):
    """Guess two thirds of the mean guess."""

    agents: int = 40
    discount: float = 0.0

    def setup(self):
        self.state, self.actions = {"unused": ds.Integer(0, 0)}, ds.Interval(0, 100, 51)
        self.target = 0.0

    def aggregate(self, actions, chance):
        self.target = 2 / 3 * actions.mean()

    def step(self, state, action, chance):
        return -abs(action - self.target)


@pytest.mark.parametrize("level", [1, 2, 3])
def test_level_k_planners_guess_fifty_times_two_thirds_to_the_k(level):
    planner = ds.Random()
    for _ in range(level):
        planner = ds.UCT(others=planner)
    simulation = ds.Simulation(Contest, planner)
    simulation.advance()
    guesses = simulation.agent_columns()["last_action"]
    assert abs(guesses.mean() - 50 * (2 / 3) ** level) < 1 + 3 * guesses.std() / np.sqrt(40)


class Firm(ds.Kind):
    def setup(self):
        self.state, self.actions = {}, 9

    def rule(self, state, chance):
        return 0


class Leader(Firm):
    def step(self, state, action, chance):
        self.supply = action
        return 0


class Follower(Firm):
    def step(self, state, action, chance):
        price = 12 - self.supply - action
        for leader in self.everyone(Leader):
            self.reward(leader, price * self.supply)
        return price * action - 0.01 * action  # It breaks ties.


class Stackelberg(ds.World):
    turns = ds.Turns("sequential", by_kind=True)
    discount: float = 0.0

    def setup(self):
        self.supply, self.kinds = 0, [Leader(agents=1), Follower(agents=1)]


@pytest.mark.parametrize("others", ["(uct:width=9,others=none)", "greedy"])
def test_a_leader_foresees_that_the_follower_answers_its_move(others):
    firms = f"leader=uct:width=9,others={others}+follower=greedy"
    actions, rewards = played(ds.Simulation(Stackelberg, firms), 3)
    assert actions.tolist() == [[7, 2]] * 3  # 7 · (12 − 7 − 2) is more than 6 · 3 and 5 · 4.
    assert rewards[:, 0].tolist() == [21] * 3


def test_a_planner_cooperates_only_if_it_expects_tit_for_tat():
    class Repeated(ds.Game):
        discount: float = 0.9
        payoffs = ds.Payoffs([[3, 0], [4, 1]])

        def rule(self, state, chance):
            return max(self.opponents(state)[0].last_action, 0)

    def defection(others):
        mixed = f"rule*1+uct:horizon=3,width=300,others={others}*1"
        return played(ds.Simulation(Repeated, mixed), 10)[0].mean()

    assert defection("rule") == 0
    assert defection("none") > 0.9


class Line(ds.World):
    """A signal moves one link a tick. Agent 0 earns its level, which others raise."""

    turns = ds.Turns("synchronous")
    agents: int = 4
    discount: float = 1.0

    def setup(self):
        self.links = ds.Network([(0, 1), (1, 2), (2, 3)])
        self.state, self.actions = {"level": ds.Integer(0, 10**6)}, 1

    def start(self, state, chance):
        state.level = 10**state.id

    def rule(self, state, chance):
        return 0

    def step(self, state, action, chance):
        state.level = sum(other.level for other in self.links.near(state))
        return state.level


def test_in_synchronous_plans_all_step_on_the_old_states():
    simulation = ds.Simulation(Line, "uct:width=20,horizon=4,reach=3", explain=True)
    simulation.advance()
    imagined = simulation.why(0)["value"][0]
    real = simulation.agent_columns()["last_reward"][0] + played(simulation, 3)[1][:, 0].sum()
    assert imagined == real


def test_a_plan_costs_the_same_in_any_population():
    def cast(agents, side):
        crowd = f"rule*{agents - 1}+uct:width=2,horizon=1*1"
        simulation = ds.Simulation("schelling", crowd, size=(side, side))
        simulation.advance()
        return simulation.mechanisms[1].company.members.count

    assert cast(400, 20) == cast(40_000, 200) > 8


def test_nothing_imagined_reaches_the_world_with_any_number_of_threads():
    def run(lanes):
        planner = "uct:width=30,horizon=2,others=(uct:width=9,horizon=1,others=greedy)"
        simulation = ds.Simulation("forage", planner, agents=150, size=(40, 40), lanes=lanes)
        before = simulation.layers()["food"].sum()
        simulation.advance()
        harvest = simulation.agent_columns()["last_reward"].sum()
        assert simulation.layers()["food"].sum() == before - harvest
        simulation.advance(2)
        return simulation.agents()

    assert run(1).equals(run(2))


class Rain(ds.World):
    agents: int = 1
    discount: float = 1.0

    def setup(self):
        self.water = ds.Layer(np.full((1, 1), 100.0), start=0)
        self.state, self.actions = {"unused": ds.Integer(0, 0)}, 1

    def aggregate(self, actions, chance):
        self.water.add(0, 0, 2.0)

    def step(self, state, action, chance):
        return self.water.take(0, 0, 100.0)


def test_a_planner_foresees_rain_that_aggregate_adds():
    assert ds.why(Rain, "uct:width=3,horizon=5")["value"].to_list() == [10]


@pytest.mark.parametrize(
    ("model", "planner", "message"),
    [
        ("forage", "uct:others=uct", "over the limit"),
        ("forage", "uct:others=aco", "a rule or a planner"),
        ("forage", "uct:others=rule", "in `others`, rule cannot run"),
        ("mccall", "uct:others=random", "one agent"),
        ("dilemma", "uct:others=(" * 9 + "random" + ")" * 9, "up to 8 deep"),
    ],
)
def test_absurd_or_unsuitable_others_are_refused(model, planner, message):
    with pytest.raises(ds.InputError, match=message):
        ds.run(model, planner)


def test_in_a_game_it_imagines_every_opponent_and_each_new_partner():
    def values(table, horizon, **options):
        crowd = f"uct:others=greedy,width=40,horizon={horizon}*1+random*299"
        simulation = ds.Simulation(Table, crowd, tables=[table], explain=True, **options)
        simulation.advance()
        planner = simulation.agents().filter(pl.col("group") != "random")["agent"][0]
        return simulation.why(planner).sort("action")["value"].to_list()

    assert values([[1, 2], [3, 4]], 1) == [299 * 2, 299 * 4]
    assert values([[0, 1], [0.5, 1.001]], 3, sets=2, discount=1) == pytest.approx([3, 3], abs=0.01)
