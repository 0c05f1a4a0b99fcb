"""What a step changes is shared state, which no planner, solver or scorer changes for real."""

import collections
import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import decisim as ds
from decisim.core.scope import Scope
from decisim.native import Binding, kernel


class Till(ds.Compiled):
    def __init__(self):
        self.sold = 0


class Shops(ds.World):
    """Counts each sale in every kind of shared state. Buying twice from one shop pays less."""

    agents = 2
    unused: float = 0.0

    def setup(self):
        self.state, self.actions = {"x": ds.Integer(0, 0)}, 2
        self.sold, self.till, self.tills = 0, Till(), [Till(), Till()]
        self.counts, self.shops = ds.Shared([0, 0]), ds.Shared(ds.records(2, sold=int))
        self.shelves = [ds.Layer([[1000.0]]), ds.Layer([[1000.0]])]

    def step(self, state, action, chance):
        self.sold += 1
        self.till.sold += 1
        self.tills[action].sold += 1
        self.counts[action] += 1
        self.shops[action].sold += 1
        self.shelves[action].take(0, 0, 1)
        return -self.counts[action] / self.counts.sum()


def sales(model):
    return [
        model.sold,
        model.till.sold,
        sum(till.sold for till in model.tills),
        model.counts.sum(),
        model.shops["sold"].sum(),
        sum(1000 - shelf.level(0, 0) for shelf in model.shelves),
    ]


@pytest.mark.parametrize("debug", [False, True])
@pytest.mark.parametrize("mechanism", ["random", "greedy", "uct:width=6,horizon=3"])
def test_only_real_sales_count_also_after_a_shift(mechanism, debug):
    simulation = ds.Simulation(Shops, mechanism, debug=debug)
    simulation.advance(2)
    simulation.shift({"unused": 1})
    simulation.advance(3)
    assert sales(simulation.model) == [10] * 6


def test_planners_see_the_real_values_on_any_number_of_threads():
    runs = [ds.Simulation(Shops, "uct:horizon=1", agents=5, lanes=lanes) for lanes in (1, 2)]
    for simulation in runs:
        simulation.model.counts[0] = 50
        simulation.advance(4)
        assert simulation.model.counts.tolist() == [50, 20]


class Cells(ds.Model):
    def setup(self):
        self.state, self.actions = {"x": ds.Integer(0, 0)}, 1
        self.cells = ds.Shared(np.arange(12).reshape(3, 4))

    def step(self, state, action, chance):
        return 0

    def add(self, row, column):
        self.cells[row, column] += 100
        return self.cells[-1][0]

    def total(self):
        return self.cells.sum()


@kernel
def add(model, row, column):
    return model.add(row, column)


@kernel
def total(model):
    return model.total()


@given(
    st.lists(st.lists(st.tuples(st.integers(-3, 2), st.integers(-4, 3)), max_size=4), max_size=4)
)
def test_a_plan_equals_a_copy_and_pays_only_for_what_it_touches(plans):
    real, scope = Cells().build(), Scope()
    view = real.private_view(scope)
    view._lay_out(Binding())
    for plan in plans:
        real.cells[0, 0] += 1
        scope.start_plan()
        before, copy = np.array(real.cells), np.array(real.cells)
        for cell in plan:
            copy[cell] += 100
            assert add(view, *cell) == copy[-1, 0]
        assert (view._served["cells"].copied_in == scope.plan).sum() <= len(plan) + 4 * bool(plan)
        assert total(view) == copy.sum()
        np.testing.assert_array_equal(real.cells, before)


@dataclasses.dataclass
class Ledger:
    sold: int = 0


def changing(change):
    class Interpreted(ds.World):
        interpreted = True
        on_the_class = {"a": 0}

        def setup(self):
            self.state, self.actions = {"x": ds.Integer(0, 0)}, 2
            self.counts, self.listed, self.names = np.zeros(1), [0], {"a": [{}]}
            self.ledger, self._tally = Ledger(), collections.Counter()

        def step(self, state, action, chance):
            exec(change)
            return 0

    return Interpreted


@pytest.mark.parametrize(
    "change",
    [
        "self.counts[0] += 1",
        "self.listed[0] += 1",
        "self.listed.append(1)",
        "self.names['a'][0]['b'] = 1",
        "self.ledger.sold += 1",
        "self._tally[action] += 1",
        "self.last = action",
        "self.on_the_class['a'] += 1",
    ],
)
def test_all_else_is_read_only_in_plain_python_too(change):
    with pytest.raises(ds.RunError, match=r"read-only|keeps its length|cannot be assigned"):
        ds.Simulation(changing(change), "random").advance()


def stealing(model, state, chance):
    return int(model.shelves[0].take(0, 0, 1) > 5)


def counting(model, state, chance):
    model.counts[0] += 1
    return 0


class Peeking(Shops):
    def legal(self, state, action):
        self.till.sold += 1
        return True


@pytest.mark.parametrize("debug", [False, True])
@pytest.mark.parametrize(
    ("model", "rule"), [(Shops, stealing), (Shops, counting), (Peeking, "random")]
)
def test_what_only_looks_cannot_write(model, rule, debug):
    with pytest.raises(ds.DecisimError, match=r"test_shared.py:\d+: .*read-only"):
        ds.Simulation(model, rule, debug=debug).advance()


class Tally(ds.Rule):
    def setup(self, task):
        self.asked = np.zeros(1, dtype=int)

    def choose(self, model, state, chance):
        self.asked[0] += 1
        return self.asked[0] % 2


def test_scoring_leaves_no_trace_in_a_mechanism():
    alone = ds.Simulation("mccall", Tally)
    alone.advance(100)
    scored = ds.run("mccall", Tally, steps=100).runs
    assert scored["mean_reward"][0] == alone.episode_totals()[0] / 100


WAGES = np.zeros(1)


class Wages(ds.World):
    wage: float = 1.0
    on_the_class = np.zeros(1)

    def setup(self):
        self.state, self.actions = {"x": ds.Integer(0, 0)}, 1
        self.on_the_class[0] = WAGES[0] = self.wage

    def step(self, state, action, chance):
        return self.on_the_class[0] + WAGES[0]


def test_runs_do_not_share_what_setup_fills():
    runs = [ds.Simulation(Wages, "random", wage=wage) for wage in (1, 2)]
    for simulation in runs:
        simulation.advance()
    assert [simulation.agents()["last_reward"][0] for simulation in runs] == [2, 4]
    study = ds.Study(Wages, "random", steps=500, runs=3, vary={"wage": [1, 2]})
    assert study.run(jobs=2).runs["mean_reward"].to_list() == [2, 2, 2, 4, 4, 4]


def test_what_would_have_no_effect_cannot_be_assigned():
    simulation = ds.Simulation("forage", "greedy", size="5x5")
    for owner, name in [(simulation.model, "regrowth"), (simulation.model.food, "regrowth")]:
        with pytest.raises(ds.InputError, match="use a shift"):
            setattr(owner, name, 0.0)

    class Seasons(Shops):
        def aggregate(self, actions, chance):
            self.shelves[0].regrowth = 2.0

    for debug in (False, True):
        with pytest.raises(ds.DecisimError, match=r"test_shared.py:\d+: .*use a shift"):
            ds.Simulation(Seasons, "random", debug=debug).advance()


class Pond(ds.World):
    agents = 1
    capacity: float = 10.0
    indicators = ("stock",)

    def setup(self):
        self.state, self.actions = {"x": ds.Integer(0, 0)}, 20
        self.stock, self.limit = self.capacity, self.capacity

    def aggregate(self, actions, chance):
        self.stock = min(self.limit, self.stock)

    def step(self, state, action, chance):
        return action


class Counter(ds.Mechanism):
    def setup(self, task):
        self.memory, self.turns = ds.records(0, n=int), 0
        self.bonus = np.array([task.model.capacity // 100])

    def reserve(self, agents, ticks, transitions):
        self.memory = ds.resized(self.memory, agents)

    def decide(self, model, agent, state, chance):
        self.memory[agent].n += 1
        self.turns += 1
        return self.memory[agent].n + self.turns + self.bonus[0]


def test_a_shift_keeps_what_the_run_has_made_and_renews_what_setup_derives():
    series = ds.run(Pond, Counter, steps=4, shifts={2: {"capacity": 100}}).series
    assert series["stock"].to_list() == [10] * 5  # It was assigned, though its value never moved.
    assert series["reward"].to_list()[1:] == [2, 4, 6 + 1, 8 + 1]


def test_a_planner_keeps_its_reasons_through_a_shift():
    simulation = ds.Simulation("forage", "uct:width=20", size="5x5", explain=True)
    simulation.advance()
    before = simulation.why(0)
    simulation.shift({"consumption": 2})
    assert simulation.why(0).equals(before)


def test_the_solver_refuses_a_number_that_comes_back_to_its_start():
    class Toggle(ds.Model):
        def setup(self):
            self.state, self.actions, self.till = {"x": ds.Integer(0, 0)}, 2, Till()

        def step(self, state, action, chance):
            self.till.sold = 1 - self.till.sold
            return self.till.sold

    with pytest.raises(ds.InputError, match=r"changes `self\.till\.sold`"):
        ds.solve(Toggle)
    assert not any(
        "rational" in each.text for each in ds.check(Toggle) if "runs under" in each.text
    )
