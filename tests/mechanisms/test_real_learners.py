"""Learners on real-valued states. Most models have one feature and 21 to 24 listed actions, so that
they share compiled code."""

import copy
import math
import pickle

import numpy as np
import pytest

import decisim as ds
from decisim.errors import InputError, RunError
from decisim.mechanisms.learners.grids import CELLS, Grids

OUTPUTS = np.exp(np.linspace(-1.0, -0.3, 8))  # where `growth` mostly is


def rows(values):
    return np.array(values, dtype=float)[:, None].view(np.int64)


def trained(model, mechanism, steps, **options):
    simulation = ds.Simulation(model, mechanism, **options)
    simulation.advance(steps)
    return simulation


def greedy(simulation, values=OUTPUTS):
    return simulation.mechanisms[0].greedy_actions(simulation.model, rows(values))


def believed(simulation, values=OUTPUTS):
    return simulation.mechanisms[0].state_values(simulation.model, rows(values))


class Aim(ds.Model):
    """One step. The best action is (x, −0.37), where the feature x is a tenth of the state."""

    def setup(self):
        self.state, self.feature_ranges = {"place": ds.Real()}, {"x": ds.Real(0, 1)}
        self.actions = [ds.Interval(0, 1, 6), ds.Interval(-1, 1, 4)]

    def features(self, state):
        return (state.place / 10,)

    def start(self, state, chance):
        state.place = chance.uniform(0.0, 10.0)

    def step(self, state, action, chance):
        return ds.finish(-((action[0] - state.place / 10) ** 2) - (action[1] + 0.37) ** 2)


class Savers(ds.World):
    """The action is next assets. Of the listed ones, the poorest can afford only the first."""

    agents: int = 6
    discount: float = 0.5
    breeds: bool = False
    prize: float = 0.0

    def setup(self):
        self.state, self.actions = {"cash": ds.Real(0, 100, scale="log")}, ds.Interval(0, 100)

    def start(self, state, chance):
        state.cash = chance.uniform(0.5, 4.0)

    def legal(self, state, action):
        return action < state.cash

    def step(self, state, action, chance):
        reward = math.log(state.cash - action) + self.prize
        state.cash = min(1.5 * action + chance.uniform(0.4, 0.8), 4.0)
        return reward

    def fertile(self, state):
        return self.breeds


class Blank(ds.Model):
    fields: int = 1
    ranged: bool = True
    points: int = 21

    def setup(self):
        field = ds.Real(0, 1) if self.ranged else ds.Real()
        self.state = {f"x{number}": field for number in range(self.fields)}
        self.actions = ds.Interval(0, 1, self.points)

    def step(self, state, action, chance):
        return 0.0


def test_grid_weights_reproduce_a_linear_function():
    grids, rng = Grids({name: ds.Real(0, 1) for name in "xy"}, 1), np.random.default_rng(0)
    points, weights = np.zeros(grids.corners, dtype=np.int64), np.zeros(grids.corners)
    for shares in [*rng.random((20, 2)), np.ones(2), np.zeros(2), np.full(2, 0.5)]:
        grids.locate(shares, points, weights)
        assert (weights >= 0).all()
        for grid, cells in enumerate(CELLS):
            own = slice(3 * grid, 3 * grid + 3)
            places = np.divmod(points[own] - grids.firsts[grid], cells + 1)[::-1]
            axes = grids.axes[grid]
            assert places @ weights[own] == pytest.approx(axes["start"] + axes["scale"] * shares)


def test_grids_with_too_many_points_stay_within_their_arrays():
    grids = Grids({f"x{axis}": ds.Real(0, 1) for axis in range(9)}, 1000)
    points, weights = np.zeros(grids.corners, dtype=np.int64), np.zeros(grids.corners)
    for shares in np.random.default_rng(0).random((10, 9)):
        grids.locate(shares, points, weights)
        assert 0 <= points.min() <= points.max() < grids.points <= 256 * len(CELLS)
        assert weights.sum() == pytest.approx(len(CELLS))
        assert 0 <= grids.bin_of(shares) < grids.bins


def test_aco_finds_the_saving_rate_between_the_listed_ones():
    runs = [trained("growth", "aco:planning=10", 30_000, seed=seed) for seed in range(6)]
    rates = np.array([greedy(run).mean() for run in runs])
    error = rates.std(ddof=1) / math.sqrt(len(rates))
    assert error < 0.049 / 4  # of a listed step
    assert abs(rates.mean() - 0.4 * 0.96) < 4 * error
    slope = np.polyfit(np.log(OUTPUTS), np.mean([believed(run) for run in runs], axis=0), 1)[0]
    assert slope == pytest.approx(1 / (1 - 0.4 * 0.96), rel=0.1)


def test_features_and_components():
    simulation = trained(Aim, "dyna-q-plus:curiosity=1e-6,planning=3", 200_000)
    for place in (1.1, 4.9, 7.0):  # The listed actions are 0.09 or more from the best.
        action = simulation.mechanisms[0].act(place=place)
        assert action == pytest.approx((place / 10, -0.37), abs=0.03)


def test_listed_actions_spread_over_what_is_legal():
    simulation = trained(Savers, "q-learning:shared=all,patience=0", 2000)
    cash = np.array([0.6, 1.0, 3.0])
    assert greedy(simulation, cash) == pytest.approx(0, abs=0.03)  # It does not look ahead.
    patient = trained(Savers, "q-learning:shared=all,patience=0.9", 5000)
    assert ((greedy(patient, cash) > 0.2) & (greedy(patient, cash) < cash)).all()
    anywhere = np.geomspace(1e-3, 1e3, 2000)
    assert (greedy(patient, anywhere) < anywhere).all()
    assert np.isnan(greedy(patient, [0.0])).all()


@pytest.mark.parametrize("mechanism", ["q-learning", "aco:shared=nothing,planning=2"])
@pytest.mark.parametrize("inherit", [True, False])
def test_children_inherit(mechanism, inherit):
    name = f"{mechanism}{',' if ':' in mechanism else ':'}inherit={inherit}"
    simulation = trained(Savers(agents=1), name, 50)
    simulation.shift({"breeds": True})
    simulation.advance(1)
    learner = simulation.mechanisms[0]
    parent, child = learner.values.weights[:2]
    assert parent.any()
    assert np.array_equal(child, parent * inherit)
    if "aco" in mechanism:
        assert learner.memory.sizes["steps"][:2].tolist() == [50, 50 * inherit]


def test_a_copy_goes_on_alike_and_asking_changes_nothing(tmp_path):
    simulation = trained("growth", "aco:planning=3,generation=3,ants=4", 503)
    ds.save_learner(simulation, tmp_path / "ants.npz")
    twins = [copy.deepcopy(simulation), pickle.loads(pickle.dumps(simulation))]
    twins.append(ds.load_learner(tmp_path / "ants.npz"))
    greedy(simulation)
    simulation.shift({"capital_share": 0.4})
    for each in (simulation, *twins):
        each.advance(500)
    for twin in twins:
        assert np.array_equal(believed(twin), believed(simulation))


def test_debug_mode_gives_the_same_values():
    plain, compiled = (trained(Savers, "q-learning", 10, debug=debug) for debug in (True, False))
    assert believed(plain) == pytest.approx(believed(compiled))


@pytest.mark.parametrize(
    "change",
    [
        *("trust=0.9", "evaporation=1", "optimism=0", "curiosity=0.1"),
        *("liars=0.5", "liars=0.5,lie=conceal", "shared=memory", "initial_value=-5"),
        *("exploration_decay=0.1", "generation=2", "patience=0.5", "learning_rate=uniform(0.1,1)"),
    ],
)
def test_each_setting_has_an_effect(change):
    usual, changed = "aco:planning=3", f"aco:planning=3,{change}"
    values = [believed(trained("growth", each, 1000)) for each in (usual, changed)]
    assert not np.allclose(*values, rtol=1e-6)


def test_lies_reach_only_the_channels_that_hear_them():
    def biases(hearing):
        colony = ds.ACO(channels=2, liar_channel=1, liars=1, lie_offset=5, exaggeration=0)
        run = trained("growth", colony.replace({"hearing": hearing, "planning": 1}), 5000)
        found = run.mechanisms[0].measure(run.model)
        return found["belief_bias_0"], found["belief_bias_1"]

    assert biases(0) == pytest.approx((0, 5), abs=0.2)
    assert biases(1) == pytest.approx((2.5, 2.5), abs=1)


def test_news_displaces_only_the_oldest_steps_of_its_own_pair():
    memory = trained("growth", "aco:planning=0,evaporation=0.25", 5000).mechanisms[0].memory
    steps, pairs = memory.steps[0, : memory.sizes[0]["steps"]], memory.pairs[0]
    assert pairs["count"].max() == 4
    assert (pairs["count"] == 1).any()
    assert np.array_equal(np.bincount(steps["pair"], minlength=len(pairs)), pairs["count"])
    assert np.bincount(steps["pair"], steps["reward"], len(pairs)) == pytest.approx(
        pairs["rewards"]
    )


def test_a_thousand_private_tables_are_small():
    simulation = trained(Savers(agents=1000), "q-learning", 2)
    assert simulation.mechanisms[0].values.weights[:1000].nbytes < 50e6


def test_a_table_gives_greedy_actions_and_values():
    simulation = trained("mccall", "q-learning", 2000)
    (learner,), states = simulation.mechanisms, np.arange(61)[:, None]
    table = learner.q_table().values
    assert np.array_equal(learner.greedy_actions(simulation.model, states), table.argmax(axis=1))
    assert np.array_equal(learner.state_values(simulation.model, states), table.max(axis=1))
    with pytest.raises(InputError, match="a row of 1 words"):
        learner.greedy_actions(simulation.model, np.zeros((3, 2), dtype=np.int64))


class OwnTable(ds.QLearning):
    def make_values(self, model):
        return ds.learners.ValueTable(self.legal)


@pytest.mark.parametrize(
    ("model", "mechanism", "message"),
    [
        (Blank(ranged=False), "aco", r"`x0` has no range\. Give it one"),
        (Blank(fields=33), "q-learning", "32 numbers, not 33"),
        (Blank(points=2000), "dyna-q", "fewer `points`"),
        (Blank(fields=6), "aco:ants=1000000,shared=nothing,generation=20", "GB.*shared=all"),
        (Blank(), "q-learning:degree=2", "`degree=2` needs numbered"),
        (Blank(), "q-learning:forgetting=0.1", "`forgetting=0.1`"),
        (Blank(), "q-learning-2020", "`initial_value` must be one number"),
        (Blank(), "dyna-q:backup=expected", "`backup=expected`"),
        (Blank(), "aco:pooling=geometric", "`pooling=geometric`"),
        (Blank(), "aco:cautious=true", "`cautious=True`"),
        (Savers(), "aco:lie_about=5", "cannot use `lie_about`"),
        (Blank(), "aco-2023", "an `observe` method"),
        (Blank(), "ant-system", "an `observe` method"),
        (Blank(), OwnTable, "its ValueTable needs numbered"),
    ],
)
def test_refusals(model, mechanism, message):
    with pytest.raises(InputError, match=message):
        ds.Simulation(model, mechanism)


@pytest.mark.parametrize("method", ["q_table", "belief", "pheromone"])
def test_there_is_no_table_to_show(method):
    with pytest.raises(InputError, match=f"`{method}` needs numbered.*`state_values`"):
        getattr(ds.Simulation("growth", "aco").mechanisms[0], method)()


def test_values_that_diverge_stop_the_run():
    with pytest.raises(RunError, match=r"diverged.*learning_rate"):
        trained(Savers(prize=1e300), "q-learning", 5)
