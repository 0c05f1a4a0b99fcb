import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest

import decisim as ds
from decisim.neural.ensemble import Ensemble
from decisim.neural.replay import Transitions

# Tests share these sizes, and so JAX's compiled code.
TINY = {"neurons": 16, "members": 2, "depth": 2, "updates": 4, "interval": 20, "warmup": 40}


def tiny(**settings):
    return ds.MBPO(**TINY | settings)


class Aim(ds.Model):
    """The first component pays now. The second pays only later, through the next state."""

    discount: float = 0.8
    episode_length: int = 20
    units: float = 1.0

    def setup(self):
        self.state = {"place": ds.Real()}
        self.actions = [ds.Interval(-1, 1), ds.Interval(0, 10)]

    def start(self, state, chance):
        state.place = 0.0

    def step(self, state, action, chance):
        reward = -(state.place**2) - (action[0] - 0.5) ** 2
        state.place = (action[1] - 3) / 5 + chance.normal(0.0, 0.05)
        return self.units * reward


def weights(run):
    return run.mechanisms[0]._policies["weights"]


def test_it_learns_each_component_and_a_delayed_reward():
    run = ds.Simulation(Aim, tiny())
    run.advance(600)
    # An untrained policy gives (0, 5).
    ((now, later),) = run.mechanisms[0].exploit(np.zeros((1, 1)), None)
    assert now == pytest.approx(0.5, abs=0.15)
    assert later == pytest.approx(3, abs=0.75)


def test_the_ensemble_learns_the_mean_the_spread_and_the_endings():
    rng, count = np.random.default_rng(0), 4000
    places, actions = rng.normal(size=(count, 1)), rng.uniform(-1, 1, (count, 2))
    after = 0.5 * places + actions[:, :1] + rng.normal(0, 0.3, (count, 1))
    none, ends = np.zeros((count, 0), dtype=bool), rng.random(count) < 0.25
    after[ends] = 100  # It must not learn from these.
    places, actions, after = (each.astype(np.float32) for each in (places, actions, after))
    real = Transitions(places, none, actions, 2 * actions[:, 1], after, none, ends)
    ensemble = Ensemble(1, 2, False, TINY["members"], TINY["neurons"])
    belief = ensemble.initial(rng)
    for _ in range(20):
        ensemble.train(belief, real, 100, 0.003, rng)
    rewards, after, _, ends = ensemble.step(
        belief, np.ones_like(places), np.full_like(actions, 0.5), rng
    )
    assert (rewards.mean(), after.mean()) == pytest.approx((1, 1), abs=0.1)
    assert (after.std(), ends.mean()) == pytest.approx((0.3, 0.25), abs=0.06)


class Ledge(ds.Model):
    """Leaping pays most at once, but ends the episode. Resting is best, and legal when tired."""

    discount: float = 0.9
    episode_length: int = 20

    def setup(self):
        self.state, self.actions = {"tired": ds.Integer(0, 1)}, ["leap", "walk", "rest"]

    def start(self, state, chance):
        state.tired = 0

    def legal(self, state, action):
        return action != 2 or state.tired == 1

    def step(self, state, action, chance):
        state.tired = int(action == 1)
        return ds.finish(3.0) if action == 0 else float(action)


def test_with_listed_actions_it_minds_endings_and_what_is_legal():
    run = ds.Simulation(Ledge, tiny())
    run.advance(600)
    policy = run.mechanisms[0]
    legal = np.array([[True, True, False], [True, True, True]])
    assert policy.exploit(np.array([[0.0], [1.0]]), legal).tolist() == [1, 2]
    replay = policy._replay[: policy._stored]
    assert (replay["actions"] <= replay["legal"]).all()


def test_a_seed_gives_the_same_numbers_with_any_jobs():
    one, two = (ds.run(Aim, tiny(), steps=100, runs=2, jobs=jobs).runs for jobs in (1, 2))
    assert one["mean_reward"].to_list() == two["mean_reward"].to_list()
    assert one["mean_reward"].n_unique() == 2


@pytest.mark.parametrize("shared", ["all", "nothing"])
def test_copies_shifts_and_saved_runs_go_on_alike(shared, tmp_path):
    run = ds.Simulation(Aim, tiny(shared=shared, agents=2, capacity=90))
    run.advance(111)  # in the middle of the agents' turns, and with a full memory
    early = weights(run).copy()
    loaded = ds.load_learner(ds.save_learner(run, tmp_path / "run.npz"), model=Aim)
    twins = [copy.deepcopy(run), copy.deepcopy(run), loaded]
    twins[0].shift({"units": 1.0})
    twins[1].mechanisms[0].exploit(np.zeros((3, 1)), None)  # which leaves no trace
    for each in (run, *twins):
        each.advance(60)
    assert not np.array_equal(weights(run), early)
    for twin in twins:
        assert np.array_equal(weights(twin), weights(run))


def test_a_run_can_be_pickled():
    run = ds.Simulation("growth", tiny())
    run.advance(10)
    twin = pickle.loads(pickle.dumps(run))
    run.advance(10)
    twin.advance(10)
    assert twin.agents().equals(run.agents())


@pytest.mark.parametrize(
    ("shared", "ensembles", "policies"), [("all", 1, 1), ("memory", 1, 3), ("nothing", 3, 3)]
)
def test_what_agents_share(shared, ensembles, policies):
    run = ds.Simulation(Aim, tiny(shared=shared, agents=3))
    run.advance(3 * 41)
    policy = run.mechanisms[0]
    for records, count in ((policy._beliefs, ensembles), (policy._policies, policies)):
        assert len(np.unique(records["weights"], axis=0)) == len(records) == count
        assert records["updates"].all()


def test_a_child_starts_with_its_parents_policy():
    settings = {"agents": 3, "consumption": 0.1, "birth_threshold": 10, "endowment": 1}
    run = ds.Simulation("forage", tiny(shared="memory", warmup=10_000), size="8x6", **settings)
    run.advance(8)
    assert run.mechanisms[0]._owners.max() >= 3
    assert len(np.unique(weights(run), axis=0)) == 3


def test_a_field_on_a_log_scale_is_seen_as_its_log():
    run = ds.Simulation("growth", tiny())
    run.advance()
    output = run.agents()["output"][0]
    run.advance()
    assert run.mechanisms[0]._replay["next_observations"][0] == pytest.approx([np.log(output)])


def test_divergence_names_its_cause():
    with pytest.raises(ds.RunError, match=r"ensemble diverged .* Lower `learning_rate`"):
        ds.Simulation(Aim, tiny(learning_rate=1e6)).advance(100)
    with pytest.raises(ds.RunError, match=r"`reward` has reached .* smaller units"):
        ds.Simulation(Aim, tiny(), units=1e40).advance(3)


def test_too_many_policies_or_features_are_refused():
    with pytest.raises(ds.InputError, match="Lower `sight`"):
        ds.Simulation("forage", tiny(sight=20))
    with pytest.raises(ds.InputError, match="at most 256 policies"):
        ds.Simulation(Aim, tiny(shared="memory", agents=257))


def test_without_the_extra_it_is_listed_and_says_what_to_install():
    script = (
        "import sys; sys.modules['jax'] = sys.modules['optax'] = None\n"
        "import decisim as ds\n"
        "from decisim.catalog.matching import describe\n"
        "print(describe('growth')['refusals']['mbpo'])\n"
        "ds.run('growth', ['random', 'mbpo'])\n"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "pip install 'decisim[mbpo]'" in done.stdout
    assert "InputError: mbpo cannot run on growth: it needs jax" in done.stderr
