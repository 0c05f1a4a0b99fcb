import csv
import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import decisim as ds

EXAMPLES = Path(__file__).parents[2] / "examples"
VALUE_LEARNERS = ["q-learning", "dyna-q", "dyna-q-plus:curiosity=0", "aco"]


def trained(model, mechanism, steps, seed=0, **parameters):
    simulation = ds.Simulation(model, mechanism, seed=seed, **parameters)
    simulation.advance(steps)
    return simulation.mechanisms[0]


def regrets(model, mechanism, steps, runs, **parameters):
    solution = ds.solve(model, **parameters)
    learners = (trained(model, mechanism, steps, seed, **parameters) for seed in range(runs))
    return np.array([solution.value - solution.evaluate(x.policy(x._model)) for x in learners])


def error(values):
    return np.std(values, ddof=1) / len(values) ** 0.5


class Chores(ds.Model):
    """Each chore pays `wage`. Only those from `first` on are legal, and the last pays 1 less."""

    discount = 0.8
    episode_length = 3
    wage: float = 2.0
    final: bool = False
    first: int = 1

    def setup(self):
        self.state, self.actions = {"day": ds.Integer(0, 0)}, 3

    def legal(self, state, action):
        return action >= self.first

    def step(self, state, action, chance):
        reward = self.wage - (action == 2)
        return ds.finish(reward) if self.final else reward

    def appeal(self, state, action):
        return 1.0 + action


@pytest.mark.parametrize("name", VALUE_LEARNERS)
@pytest.mark.parametrize("pay", [2.0, -2.0])
def test_a_time_limit_is_no_ending_and_illegal_actions_never_count(name, pay):
    # With a negative pay, the illegal action's untouched 0 would win any maximum that saw it.
    for final, value in ((False, pay / 0.2), (True, pay)):
        table = trained(Chores, name, 6000, wage=pay, final=final).q_table().values[0]
        assert table == pytest.approx([np.nan, value, value - 1], abs=1e-6, nan_ok=True)


def test_legal_actions_are_looked_at_again_after_a_shift():
    simulation = ds.Simulation(Chores, "dyna-q")
    simulation.advance(1000)
    simulation.shift({"first": 2, "discount": 0.5})
    simulation.advance(1000)
    assert simulation.mechanisms[0].q_table().sel(day=0, action=2) == pytest.approx(2)
    simulation.shift({"first": 3})
    with pytest.raises(ds.RunError, match="no legal action"):
        simulation.advance()


def share_of_best(mechanism, steps=20_000):
    simulation = ds.Simulation(Chores, mechanism, final=True)
    simulation.advance(1000)
    before = simulation.episode_totals()[0]
    simulation.advance(steps)
    return (simulation.episode_totals()[0] - before) / steps - 1


@pytest.mark.parametrize(
    ("mechanism", "share"),
    [
        ("q-learning", 0.85),
        ("q-learning:temperature=2", 1 / (1 + np.exp(-0.5))),
        ("ant-system:trail_weight=0,heuristic_weight=2", 4 / (4 + 9)),
    ],
)
def test_odds_of_exploring(mechanism, share):
    assert share_of_best(mechanism) == pytest.approx(share, abs=4 * (0.25 / 20_000) ** 0.5)


def test_ant_system_lays_scaled_returns_on_evaporated_trails():
    simulation = ds.Simulation(Chores, "ant-system:ants=20", final=True)
    simulation.advance(20)
    good_ants = simulation.episode_totals()[0] - 20
    trails = simulation.mechanisms[0].pheromone().values[0]
    assert 0 < good_ants < 20
    assert trails == pytest.approx([0.9, 0.9 + good_ants, 0.9])
    assert regrets("mccall", "ant-system", 10_000, 5).mean() < 3  # Accepting everything loses 15.


@pytest.mark.parametrize(
    ("name", "mechanism", "steps", "runs"),
    [
        ("q-learning", "q-learning", 1000, 100),
        ("q-learning", "q-learning", 10_000, 100),
        ("dyna-q", "dyna-q", 1000, 100),
        ("dyna-q-plus", "dyna-q-plus:keep_placeholder=true", 1000, 100),
        ("aco-2023", "aco-2023", 1000, 100),
        ("aco-2023", "aco-2023", 100_000, 40),
        ("dyna-q with expected backups", "dyna-q:backup=expected", 1000, 100),
    ],
)
def test_regret_agrees_with_the_reference(shared, name, mechanism, steps, runs):
    with (shared / "reference" / "learning_regret.csv").open() as file:
        rows = {(r["model"], r["mechanism"], int(r["steps"])): r for r in csv.DictReader(file)}
    row, found = rows["mccall", name, steps], regrets("mccall", mechanism, steps, runs)
    allowed = 3.5 * np.hypot(error(found), float(row["regret_se"]))
    assert found.mean() == pytest.approx(float(row["regret_mean"]), abs=allowed)


@pytest.mark.parametrize(
    ("model", "steps", "runs", "best_of_paper"),
    [
        ("mccall", 1000, 30, 6.26),
        ("mccall", 10_000, 30, 0.78),
        ("mccall", 100_000, 20, 0.169),
        ("huggett", 1000, 100, 11.4),
        ("huggett", 10_000, 30, 0.146),
        ("huggett", 100_000, 20, 0.059),
    ],
)
def test_aco_halves_the_regret_of_the_papers_best_learner(model, steps, runs, best_of_paper):
    assert regrets(model, "aco", steps, runs).mean() < best_of_paper / 2


def test_aco_recovers_from_a_higher_benefit_and_needs_evaporation_for_it():
    shifts = {20_000: {"benefit": 40}}
    colonies = ["aco", "aco:evaporation=0"]
    runs = ds.run("mccall", colonies, steps=24_000, runs=9, shifts=shifts, record_every=24_000).runs
    fading, lasting = (runs.filter(mechanism=name)["regret"].median() for name in colonies)
    assert fading < 1.3 < lasting


class Maze(ds.Model):
    """Example 8.1 of Sutton and Barto. Its shortest path has 14 steps."""

    discount = 0.95
    episode_length = 10**6

    def setup(self):
        self.state, self.actions = {"row": ds.Integer(0, 5), "column": ds.Integer(0, 8)}, 4
        self.walls = np.zeros((6, 9), dtype=bool)
        self.walls[1:4, 2] = self.walls[4, 5] = self.walls[0:3, 7] = True

    def start(self, state, chance):
        state.row = 2

    def step(self, state, action, chance):
        row = min(max(state.row + (action == 1) - (action == 0), 0), 5)
        column = min(max(state.column + (action == 3) - (action == 2), 0), 8)
        if not self.walls[row, column]:
            state.row, state.column = row, column
        return ds.finish(1.0) if (state.row, state.column) == (0, 8) else 0.0


def episode_lengths(planning, seed, episodes):
    simulation, ends = ds.Simulation(Maze, f"dyna-q:planning={planning}", seed=seed), [0]
    while len(ends) <= episodes:
        # No episode can end before the agent has walked to the goal, so stride that far.
        row, column = simulation.crowd.states[0]
        simulation.advance(int(row + 8 - column))
        if simulation.episode_totals()[1] == len(ends):
            ends.append(simulation.step)
    return np.diff(ends)


@pytest.mark.parametrize(("planning", "fewest", "most"), [(0, 18, 35), (5, 4, 8), (50, 2, 4)])
def test_dyna_maze(planning, fewest, most):
    """The book needs about 25, 5 and 3 episodes."""
    lengths = np.median([episode_lengths(planning, seed, most) for seed in range(11)], axis=0)
    assert fewest <= np.argmax(lengths <= 22) + 1 <= most


def test_aco_seeks_novelty_until_something_pays_and_then_forgets_it():
    def steps_to_goal(seek, seed):
        simulation = ds.Simulation(Maze, ds.ACO(ants=1, seek_novelty=seek), seed=seed)
        while simulation.episode_totals()[1] == 0:
            simulation.advance(50)
        return simulation.step

    seeking, blind = ([steps_to_goal(seek, seed) for seed in range(30)] for seek in (True, False))
    assert np.mean(seeking) < np.mean(blind) - 2 * np.hypot(error(seeking), error(blind))
    start = trained(Maze, "aco", 50_000).q_table().sel(row=2, column=0)
    assert start.values.max() == pytest.approx(0.95**13)


@pytest.mark.parametrize("name", ["q-learning:degree=1", "dyna-q:degree=1,planning=5"])
def test_least_squares_stands_in_for_the_table(name):
    learner = trained("mccall", name, 30_000)
    accepting = learner.q_table().sel(action="accept").values
    assert accepting == pytest.approx(np.arange(61) * 10, abs=0.01)  # also for wages never seen
    assert [learner.act(wage=wage) for wage in (0, 38, 42, 60)] == 2 * ["reject"] + 2 * ["accept"]


def test_one_part_can_be_swapped():
    class LastOutcome(ds.learners.Counts):
        def add(self, owner, seen, action, reward, after, weight, now):
            self.fade(owner, seen, action, 0.0)
            self.add_successor(owner, seen, action, after, weight)
            pair = self.pair(owner, seen, action)
            pair.visits, pair.rewards = weight, weight * reward

    class Forgetful(ds.DynaQ):
        def make_memory(self, model):
            return LastOutcome(model.observations, model.action_count)

    odds = trained("mccall", Forgetful, 3000).belief("successors").sel(wage=38, action="reject")
    assert np.sort(odds.values)[-2:].tolist() == [0, 1]


def test_the_sarsa_example_values_its_own_exploration():
    sarsa = runpy.run_path(str(EXAMPLES / "sarsa.py"))["Sarsa"]
    table = trained(Chores, sarsa(exploration=0.4, learning_rate=0.002), 200_000).q_table()
    # It takes the worse chore a fifth of the time. Q-learning would give 10.
    assert table.sel(day=0, action=1) == pytest.approx(2 + 0.8 * 1.8 / 0.2, abs=0.1)


@given(st.lists(st.tuples(*[st.integers(0, n) for n in (2, 1, 8)], st.floats(0.1, 9)), min_size=1))
def test_counts_and_their_alias_tables_hold_exactly_what_was_added(steps):
    counts, expected = ds.learners.DrawnCounts(8, 2), np.zeros((8, 2, 9))
    for seen, action, after, weight in steps:
        counts.reserve(2, 1)
        counts.add(0, seen, action, 1.0, after, weight, 0)
        expected[seen, action, after] += weight
    counts.copy(0, 1)
    for owner in (0, 1):
        found, drawn = np.zeros_like(expected), np.zeros_like(expected)
        *places, weights = counts.successor_counts(owner)
        found[tuple(places)] = weights
        for seen, action in zip(*np.nonzero(expected.sum(axis=2)), strict=True):
            pair = counts.pair(owner, seen, action)
            for share, own, other in counts.columns[owner, counts.places(owner, seen, action)]:
                drawn[seen, action, own] += min(share, 1) * pair.visits / pair.count
                drawn[seen, action, other] += (1 - min(share, 1)) * pair.visits / pair.count
        assert found == pytest.approx(expected)
        assert drawn == pytest.approx(expected, abs=1e-9)


def test_memory_grows_with_the_transitions_seen_and_not_with_states_squared():
    memory = trained("mccall", "dyna-q:planning=1", 5000, max_wage=100_000).memory
    assert memory.sizes["places"][0] <= 4 * 5000
    assert sum(a.nbytes for a in vars(memory).values() if isinstance(a, np.ndarray)) < 20e6


def test_labelled_arrays():
    learner = trained("huggett", "aco", 5000)
    table = learner.q_table()
    assert list(table.coords) == ["cash", "action"]
    assert np.isnan(table.sel(cash=-5, action=1))
    assert learner.belief("reward").sel(cash=0, action=1) == pytest.approx(-2)
    assert learner.pheromone("visits").values.sum() == 50
    odds = learner.belief("successors").sel(cash=0, action=2)
    assert odds.values.sum() == pytest.approx(1)
    assert odds.sel(successor=5) == 0 < odds.sel(successor=-1)
    frame = table.to_frame().filter(cash=0, action=2)
    assert frame["value"].item() == table.sel(cash=0, action=2)
    published = trained("mccall", "aco-2023", 500).belief("successors")
    assert published.sel(wage=40, action="accept").values.sum() == pytest.approx(1)
    with pytest.raises(ds.InputError, match="Did you mean 'cash'"):
        table.sel(cahs=0)
    with pytest.raises(ds.InputError, match="Missing: cash"):
        learner.act()


@pytest.mark.parametrize(
    ("model", "mechanism", "message"),
    [
        ("forage", "ant-system", "episodes"),
        ("forage", "aco-2023", "episodes"),
        ("forage", "q-learning:degree=2", "your own features"),
        ("mccall", "q-learning:degree=2,initial_value=5", "needs a table"),
        ("mccall", "dyna-q:learning_rate=0", "greater than 0"),
        ("mccall", ds.Learner, "needs `update"),
    ],
)
def test_bad_input(model, mechanism, message):
    with pytest.raises(ds.InputError, match=message):
        ds.run(model, mechanism)


def test_an_undiscounted_horizon_does_not_make_a_learner_dawdle():
    """With a patience of 1, it walks the safe top row for ever, which is worth 0."""
    pytest.importorskip("gymnasium")
    found = regrets("gym:FrozenLake-v1", "aco", 50_000, 4, discount=1, horizon=100)
    assert found.max() < 0.744190 / 2


class Two(ds.World):
    agents = 2

    def setup(self):
        self.state, self.actions = {"place": ds.Integer(0, 1)}, 2

    def step(self, state, action, chance):
        state.place = 1
        return 1.0


class Foresighted(ds.QLearning):
    def admit(self, agent, parent):
        self.values.move(agent.table, 0, 1, 7.0, 1.0)

    def choose(self, agent, seen, chance):
        if seen == 0:  # Nobody has been in place 1 yet.
            self.values.move(agent.table, 1, 0, 5.0, 1.0)
        return 0


def test_a_learners_own_writes_stay_and_touch_nobody_else():
    simulation = ds.Simulation(Two, Foresighted)
    simulation.advance(2)
    for agent in (0, 1):
        table = simulation.mechanisms[0].q_table(agent).values
        np.testing.assert_allclose(table, [[0.1 * (1 + 0.95 * 5), 7], [5, 0]])
