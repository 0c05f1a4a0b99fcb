"""What agents do to each other: turns, rewards, births, deaths, events and measures."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import decisim as ds


class Bazaar(ds.World):
    """Every step does all that one can do to others, and counts itself."""

    turns = ds.Turns("sequential")
    indicators = ("steps", "births", "deaths", "links")
    agents: int = 12
    litter: int = 1

    def setup(self):
        self.town, self.friends = ds.Plane(6, wrap=True), ds.Network(self.agents)
        self.state = {"coins": ds.Integer(0, 10**6), "partner": ds.Id(), "moves": ds.Real()}
        self.actions = 2
        self.steps = self.births = self.deaths = self.links = 0

    def start(self, state, chance):
        state.coins = 100

    def rule(self, state, chance):
        return 1

    def step(self, state, action, chance):
        self.steps += 1
        self.town.move_by(state, chance.normal(), action)
        state.moves += 1
        if near := self.town.near(state, 2.0):
            other = max(near, key=lambda each: each.coins)
            price = chance.integer(0, other.coins)
            state.coins, other.coins, state.partner = (
                state.coins + price,
                other.coins - price,
                other.id,
            )
            self.reward(other, -price)
            self.links += not self.friends.linked(state, other)
            self.friends.link(state, other)
            if action and chance.flip(0.1):
                self.deaths, self.links = self.deaths + 1, self.links - self.friends.degree(other)
                state.coins += other.coins
                self.remove(other)
                if self.agent(state.partner) is not None:
                    raise ValueError("the dead can be found")
            return price
        for _ in range(self.litter):
            child = self.create(state)
            child.coins, child.moves, self.births = 0, 0.0, self.births + 1
            if self.agent(child.id) != child:
                raise ValueError("the newborn cannot be found")
        return 0

    @ds.measure
    def coins(self):
        return sum(each.coins for each in self.everyone())


@pytest.mark.parametrize("mechanism", ["rule", "rule*6+uct:width=8,horizon=3*6"])
@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 10**6))
def test_goods_are_conserved_and_only_real_steps_count(mechanism, seed):
    run = ds.Simulation(Bazaar, mechanism, seed=seed)
    run.advance(15)
    model, series, agents = run.model, run.history.series(), run.agents()
    assert set(series["coins"]) == {1200}
    assert model.steps == run.agent_steps
    assert run.population == 12 + model.births - model.deaths == model.count()
    assert len(model.friends.links()["source"]) == model.links
    assert np.allclose(series["reward"][1:], 0)  # Each price is someone's loss.
    founders = agents.filter(pl.col("parent") == -1)
    assert set(founders["moves"]) <= {15}
    assert agents["agent"].n_unique() == run.population


def test_compiled_code_and_plain_python_give_the_same_run():
    compiled, plain = (ds.Simulation(Bazaar, "rule", debug=debug) for debug in (False, True))
    compiled.advance(10)
    plain.advance(10)
    assert compiled.agents().equals(plain.agents())


def test_births_beyond_the_memory_at_hand_do_not_change_a_run():
    """The loop returns for more rows in the middle of a tick, unless it starts with enough."""
    lonely = {"agents": 3, "litter": 900}
    seed = next(
        s
        for s in range(99)
        if ds.run(Bazaar, "rule", steps=1, seed=s, **lonely).runs["mean_births"][0] > 1000
    )
    grown, roomy = (ds.Simulation(Bazaar, "rule", seed=seed, **lonely) for _ in range(2))
    roomy._loop._reserve_rows(50_000)
    for each in (grown, roomy):
        each.advance(2)
    assert grown.population > 1000
    assert grown.agents().equals(roomy.agents())


def test_too_many_births_in_one_step_are_refused():
    with pytest.raises(ds.RunError, match="may create 1,000 agents"):
        ds.run(Bazaar, "rule", steps=1, agents=1, litter=100_000)


class Plain(ds.World):
    """The rest run as plain Python, to save compiling."""

    interpreted = True
    mode: str = "sequential"
    agents: int = 8

    def setup(self):
        self.turns, self.grid = ds.Turns(self.mode), ds.Grid(4, 5)
        self.state, self.actions = {"value": ds.Integer(0, 10**6)}, 2

    def rule(self, state, chance):
        return 0


class Counter(Plain):
    def rule(self, state, chance):
        return sum(each.value for each in self.everyone()) % 2

    def step(self, state, action, chance):
        state.value = 1 + sum(each.value > 0 for each in self.everyone())
        return 0


@pytest.mark.parametrize(
    ("mode", "values", "actions"),
    [
        ("sequential", range(1, 9), {0, 1}),
        ("simultaneous", range(1, 9), {0}),
        ("synchronous", [1] * 8, {0}),
    ],
)
def test_turns_say_what_a_choice_and_a_step_see(mode, values, actions):
    run = ds.Simulation(Counter, "rule", mode=mode)
    run.advance()
    assert sorted(run.agents()["value"]) == list(values)
    assert set(run.agents()["last_action"]) == actions


class Leaver(Plain):
    def step(self, state, action, chance):
        state.value = len(self.everyone()) + len(self.grid.near(state, 9)) + self.count()
        return ds.finish(0) if state.id % 2 else 0


def test_a_synchronous_death_shows_only_in_the_next_tick():
    run = ds.Simulation(Leaver, "rule", mode="synchronous")
    run.advance()
    assert run.agents()["value"].to_list() == [8 + 7 + 8] * 4
    run.advance()
    assert run.agents()["value"].to_list() == [4 + 3 + 4] * 4


class Duel(Plain):
    def step(self, state, action, chance):
        if other := self.random_other(state, chance):
            if chance.flip(0.2):
                self.remove(other, reward=-100)
            else:
                self.reward(other, -1)
            PAID[other.id] = PAID.get(other.id, 0) + (-1 if other.alive else -100)
        PAID[state.id], STEPPED[state.id] = PAID.get(state.id, 0) + 10, True
        return 10


class Ledger(ds.Mechanism):
    def decide(self, model, agent, state, chance):
        CHOSE.add(state.id)
        return 0

    def learn(self, model, agent, state, reward, finished, cut_short, chance):
        LEARNED.setdefault(state.id, []).append((reward, finished))


PAID, STEPPED, LEARNED, CHOSE = {}, {}, {}, set()


@pytest.mark.parametrize("mode", ["sequential", "simultaneous", "synchronous"])
def test_learners_are_credited_with_what_others_did_and_with_their_death(mode):
    for record in (PAID, STEPPED, LEARNED, CHOSE):
        record.clear()
    run = ds.Simulation(Duel, Ledger, mode=mode, agents=20)
    run.advance()
    before = {agent: PAID[agent] for agent in run.agents()["agent"]}
    assert dict(run.agents()["agent", "last_reward"].rows()) == before
    run.advance(30)
    dead = CHOSE - set(run.agents()["agent"])
    assert len(dead) > 10
    for agent in dead:
        rewards, endings = zip(*LEARNED[agent], strict=True)
        assert endings == (False,) * (len(endings) - 1) + (True,)
        assert rewards[-1] <= -90
        # In sequential turns, a loss before its very first choice follows from no action.
        assert 0 <= sum(rewards) - PAID[agent] <= (19 if mode == "sequential" else 0)


def failing(body, mode="sequential"):
    class Failing(Plain):
        def step(self, state, action, chance):
            body(self, state, self.random_other(state, chance))
            return 0

    return Failing(mode=mode)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (lambda w, me, other: (w.remove(other), w.remove(other)), "has been removed"),
        (lambda w, me, other: (w.remove(other), w.grid.move(other, 8)), "has been removed"),
        (lambda w, me, other: (w.remove(other), setattr(other, "value", 1)), "has been removed"),
        (lambda w, me, other: w.grid.move_to(me, 4, 0), "outside the grid"),
        (lambda w, me, other: setattr(me, "row", 1), "only the space may change `row`"),
        (lambda w, me, other: setattr(other, "value", -1), "outside its declared range"),
        (lambda w, me, other: w.grid.near(me, 1, ds.Wolf), "has no kind Wolf"),
        (lambda w, me, other: w.reward(other, np.nan), "NaN"),
    ],
)
def test_a_misuse_names_its_cause(body, reason):
    with pytest.raises(ds.RunError, match=reason):
        ds.run(failing(body), "rule", steps=1)


def test_synchronous_steps_cannot_write_to_others():
    with pytest.raises(ds.RunError, match="cannot be changed"):
        ds.run(failing(lambda w, me, other: setattr(other, "value", 1), "synchronous"), "rule")


class Seasons(Plain):
    """Waiting pays only for one who knows that the harvest comes at tick 3."""

    agents: int = 1
    discount: float = 1.0

    def setup(self):
        super().setup()
        self.harvest, self.rain = 0, ds.Series([1.0, 2.0], every=2, repeat=True)

    @ds.event(at=3)
    def ripen(self, chance):
        self.harvest = 50

    @ds.event(at=0, every=4)
    def arrive(self, chance):
        self.introduce(2)

    def step(self, state, action, chance):
        state.value = int(10 * self.rain.at(self.tick)) + self.tick
        return ds.finish(5) if action else self.harvest

    @ds.measure(every=2)
    @ds.python_only
    def top(self):
        return np.quantile(self.everyone().value, 1)

    @ds.stop_when
    def is_crowded(self):
        return self.count() > 6


def test_events_measures_and_endings_keep_their_times():
    result = ds.run(Seasons, "rule", steps=50)
    assert result.series["population"].to_list() == [3] * 4 + [5] * 4 + [7]
    np.testing.assert_equal(result.series["top"].to_numpy()[::2], [0, 12, 24, 16, 28])
    assert result.series["top"][1::2].is_nan().all()
    assert result.runs.select("final_step", "stopped", "top").row(0) == (8, 1, 28)


def test_planners_foresee_events():
    for horizon, survivors in ((2, 0), (3, 3)):
        run = ds.Simulation(Seasons, f"uct:width=30,horizon={horizon}")
        run.advance()
        assert (run.population, run.model.harvest) == (survivors, 0)


def test_a_series_that_ends_too_soon_is_refused():
    class Short(Seasons):
        def setup(self):
            super().setup()
            self.rain = ds.Series([1.0, 2.0], every=2)

    with pytest.raises(ds.InputError, match="`rain` cannot go past step 4"):
        ds.run(Short, "rule", steps=5)


def test_a_measure_never_changes_a_plain_world():
    class Measured(ds.Forage):
        @ds.measure
        def gini(self):
            return ds.gini(self.everyone().stock)

    plain, measured = (ds.run(each, "greedy", steps=40) for each in (ds.Forage, Measured))
    assert measured.series.drop("gini").equals(plain.series)
    stocks = measured.agents["stock"].to_numpy()
    expected = np.abs(stocks[:, None] - stocks).mean() / (2 * stocks.mean())
    assert measured.runs["gini"][0] == pytest.approx(expected)


def test_an_older_world_keeps_its_own_names():
    class Older(ds.World):
        reward: float = 2.0
        turns = "none"

        def setup(self):
            self.state, self.actions, self.tick, self.count = {"x": ds.Real()}, 1, 7, 3

        def perceive(self, first, second, third):
            return first * second * third

        def rule(self, amount):
            return amount, self.tick

        def step(self, state, action, chance):
            return self.perceive(self.reward, self.count, self.rule(1)[1])

    assert ds.run(Older, "random", steps=2).runs["mean_reward"][0] == 42


class Searcher(ds.World):
    agents: int = 30

    def setup(self):
        self.grid, self.state, self.actions = ds.Grid(6, 6), {"found": ds.Integer(0, 10**12)}, 1

    def rule(self, state, chance):
        return 0

    def has_company(self, state):
        for _ in self.grid.near(state, 9):
            return True
        return False

    def longer(self, first, second):
        self.grid.near(first[0], 9)
        return first if len(first) > len(second) else second

    def step(self, state, action, chance):
        kept, best = self.everyone(), self.grid.near(state, 0)
        for _ in range(500):  # far more lists than the stack holds
            state.found += self.has_company(state)
        for other in kept:
            best = self.longer(self.everyone()[: other.id + 1], best)
            state.found += sum(each.id for each in self.grid.near(other, 1) if each in best)
        state.found += sum(each.id for each in kept) + 1000 * sum(each.id for each in best)
        return 0


def test_lists_are_freed_after_their_last_use_and_no_sooner():
    compiled, plain = (ds.Simulation(Searcher, "rule", debug=debug) for debug in (False, True))
    compiled.advance()
    plain.advance()
    assert compiled.agents().equals(plain.agents())
