import copy
import json
import pickle
import random
import runpy
import time
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import decisim as ds
from decisim.cli.main import app

EXAMPLE = Path(__file__).parents[2] / "examples" / "trained_among_rules.py"
FORAGE = {"size": "8x6", "agents": 6}


def any_legal(observations, legal, rng):
    return (legal * rng.random(legal.shape)).argmax(axis=1)


class Diary(ds.Policy):
    """Acts at random, and keeps every step."""

    def setup(self, task):
        self.steps = []

    def act(self, observations, legal, agents):
        return any_legal(observations, legal, self.rng)

    def update(self, steps):
        self.steps.append(steps)


class Tally(ds.Policy):
    """Its choices depend on all kinds of plain memory, some of which change their types."""

    def setup(self, task):
        self.total, self.last, self.counts = 0, None, np.zeros(2)

    def act(self, observations, legal, agents):
        rng = np.random.default_rng([int(abs(self.total)), int(self.counts.sum()), self.last or 0])
        return any_legal(observations, legal, rng)

    def update(self, steps):
        self.total += steps.rewards.sum() + 0.5
        self.last = len(steps.agents)
        self.counts = np.append(self.counts, 1)


class Opaque(ds.Policy):
    """Its memory is a library's object, as a network is."""

    def setup(self, task):
        self.parts = [random.Random(0)]

    def act(self, observations, legal, agents):
        return [self.parts[0].choice(np.flatnonzero(row)) for row in legal]

    def update(self, steps):
        self.parts[0].random()


class Countdown(ds.Model):
    """No luck, so any two runs with the same actions agree. It may end, or run out of time."""

    episode_length: int = 4

    def setup(self):
        self.state, self.actions = {"left": ds.Integer(0, 5)}, 3

    def start(self, state, chance):
        state.left = 5

    def legal(self, state, action):
        return action <= state.left

    def step(self, state, action, chance):
        state.left -= action
        return ds.finish(10.0) if state.left == 0 else -float(action)


class Spend(ds.Model):
    def setup(self):
        self.state, self.actions = {"cash": ds.Real(0, 1)}, ds.Interval(0, 1)

    def start(self, state, chance):
        state.cash = 0.2

    def legal(self, state, action):
        return action <= state.cash

    def step(self, state, action, chance):
        return action


def test_steps_are_those_of_gymnasium():
    run, env = ds.Simulation(Countdown, Diary), ds.to_gymnasium(Countdown)
    run.advance(100)
    diary, (observation, info) = run.mechanisms[0].steps, env.reset(seed=0)
    for step in diary:
        assert step.observations[0] == observation
        assert step.legal[0].tolist() == info["action_mask"].tolist()
        observation, *outcome, info = env.step(step.actions[0])
        assert [step.rewards[0], step.terminated[0], step.truncated[0]] == outcome
        if not step.terminated[0]:
            assert step.next_observations[0] == observation
            assert step.next_legal[0].tolist() == info["action_mask"].tolist()
        if any(outcome[1:]):
            observation, info = env.reset()
    assert len(diary) == 99
    assert any(step.terminated[0] for step in diary)
    assert any(step.truncated[0] for step in diary)


@pytest.mark.parametrize(
    ("world", "settings"),
    [
        ("forage", {"agents": 200, "consumption": 2, "endowment": 4, "birth_threshold": 9}),
        pytest.param("wolf-sheep", {}, marks=pytest.mark.sweep),
        pytest.param("schelling", {"size": "8x6", "agents": 30}, marks=pytest.mark.sweep),
        pytest.param("cobweb", {"agents": 6, "shock_sd": 0.1}, marks=pytest.mark.sweep),
        pytest.param("epidemic", {"agents": 200, "recovery": 0.01}, marks=pytest.mark.sweep),
    ],
)
def test_steps_of_a_policy_are_those_of_pettingzoo(world, settings):
    run = ds.Simulation(world, Diary(strict=False), seed=3, **settings)
    env = ds.to_pettingzoo(world, **settings)
    run.advance(26)
    seen, _ = env.reset(seed=3)
    for tick in range(25):
        names = {int(name.rpartition("_")[2]): name for name in env.agents}
        groups = (each.steps[tick] for each in run.mechanisms)
        rows = {names[row[0]]: type(g)(*row) for g in groups for row in zip(*g, strict=True)}
        assert rows.keys() == set(env.agents)
        after, rewards, terminated, _, _ = env.step({n: row.actions for n, row in rows.items()})
        for name, row in rows.items():
            assert np.array_equal(row.observations, seen[name])
            assert (row.rewards, row.terminated) == (rewards[name], terminated[name])
            assert row.terminated or np.array_equal(row.next_observations, after[name])
        seen = after
    assert len(run.mechanisms[0].observation_names) == len(next(iter(seen.values())))
    if world in ("forage", "wolf-sheep"):  # so that births and deaths have been compared too
        steps = run.mechanisms[0].steps
        assert any(each.terminated.any() for each in steps)
        assert steps[-1].agents.max() > steps[0].agents.max()


@pytest.mark.sweep
def test_a_policy_learns_of_the_death_of_the_last_agents():
    run = ds.Simulation("wolf-sheep", Diary(strict=False), sheep=0, wolves=3, wolf_births=0)
    run.advance(200)
    assert run.population == 0
    assert sum(step.terminated.sum() for each in run.mechanisms for step in each.steps) == 3


def test_a_step_is_not_joined_to_the_episode_that_loading_starts(tmp_path):
    run = ds.Simulation("gym:CartPole-v1", Tally)
    run.advance(3)
    path = ds.save_learner(run, tmp_path / "run.npz")
    run = ds.load_learner(path, model="gym:CartPole-v1", mechanism=Tally)
    run.advance(2)
    assert run.mechanisms[0].counts.sum() == 3  # Of four steps so far, the third is left out.


def test_a_function_among_rules_gets_only_its_own_agents():
    counts = []

    def stay(observations, legal):
        counts.append(len(observations))
        return np.zeros(len(observations), dtype=int)

    run = ds.Simulation("forage", {stay: 2, "random": 4}, size="8x6", endowment=30)
    before = run.agents()
    run.advance(3)
    moved = run.agents().join(before, on="agent").sort("agent")
    is_there = (moved["row"] == moved["row_right"]) & (moved["column"] == moved["column_right"])
    assert counts == [2, 2, 2]
    assert is_there[:2].all()
    assert not is_there[2:].all()


def resumed(run, path):
    return ds.load_learner(ds.save_learner(run, path), mechanism=Tally)


def shifted(run, path):
    twin = copy.deepcopy(run)
    twin.shift({"regrowth": run.model.regrowth})
    return twin


def copied(run, path):
    return copy.deepcopy(run)


@pytest.mark.parametrize(
    ("policy", "again"),
    [(Tally, copied), (Tally, shifted), (Tally, resumed), (Opaque, copied), (Opaque, shifted)],
)
def test_memory_is_carried_over(policy, again, tmp_path):
    run = ds.Simulation("forage", policy, **FORAGE)
    run.advance(5)
    twin = again(run, tmp_path / "run.npz")
    run.advance(5)
    twin.advance(5)
    assert run.population > 0
    assert twin.agents().equals(run.agents())


def test_memory_that_is_not_plain_data_is_refused_by_saving(tmp_path):
    with pytest.raises(ds.InputError, match=r"`parts` holds a list .* pickle the run"):
        ds.save_learner(ds.Simulation("forage", Opaque, **FORAGE), tmp_path / "run.npz")


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("policies") / "mine.py"
    path.write_text(
        "import decisim as ds\n"
        "def first(observations, legal):\n"
        "    return legal.argmax(axis=1)\n"
        "class First(ds.Policy):\n"
        "    def act(self, observations, legal, agents):\n"
        "        return first(observations, legal)\n"
    )
    return path


def test_the_command_line_takes_a_function_or_a_subclass(file):
    names = f"{file}:first", f"{file}:First", f"policy:function={file}:first"
    options = [part for name in names for part in ("-m", name)]
    done = CliRunner().invoke(app, ["run", "forage", *options, "--steps", "4", "--json"])
    assert done.exit_code == 0, done.output
    rewards = [row["mean_reward"] for row in json.loads(done.stdout)]
    assert rewards == [rewards[0]] * 3


def test_a_pickled_run_goes_on_alike(file):
    run = ds.Simulation("forage", f"{file}:First", **FORAGE)
    run.advance(2)
    twin = pickle.loads(pickle.dumps(run))
    run.advance(2)
    twin.advance(2)
    assert twin.agents().equals(run.agents())


@pytest.mark.parametrize(
    ("model", "answer", "message"),
    [
        (Countdown, np.zeros((1, 3)), r"shape \(1,\), one action an agent, not the shape \(1, 3\)"),
        (Countdown, None, "not None"),
        (Countdown, [np.nan], "chose nan for agent 0"),
        (Countdown, [0.5], "chose 0.5 for agent 0"),
        (Countdown, [2], "chose 2 for agent 0, whose legal actions are 0, 1"),
        ("growth", [np.nan], "chose nan"),
        (Spend, [0.5], r"chose 0.5, which is not legal in .*cash=0.2"),
        ("growth", [1.5], "chose 1.5 for agent 0, whose legal actions are 0.01 to 0.99"),
    ],
)
def test_a_wrong_answer_is_named_with_its_function(model, answer, message):
    def wrong(observations, legal):
        return answer

    with pytest.raises(ds.RunError, match=rf"test_policy.py:\d+: .*{message}.*\n +def wrong"):
        ds.Simulation(model, wrong).advance(3)


def test_unless_strict_an_illegal_action_is_replaced_and_reported():
    class Eager(Diary):
        def act(self, observations, legal, agents):
            return [2]

    run = ds.Simulation(Countdown, Eager(strict=False))
    run.advance(4)
    assert [step.actions[0] for step in run.mechanisms[0].steps] == [2, 2, 1]


def test_an_exception_quotes_the_users_line():
    def broken(observations, legal):
        return observations[:, 99]

    with pytest.raises(ds.RunError, match=r"IndexError.*\n +return observations\[:, 99\]"):
        ds.Simulation("growth", broken).advance()


def test_names_that_a_policy_cannot_use_are_refused():
    class Turner(Diary):
        def setup(self, task):
            self.turns = 0

    with pytest.raises(ds.InputError, match=r"uses `self\.turns`"):
        ds.Simulation(Countdown, Turner)
    with pytest.raises(ds.InputError, match="`learn` is a compiled hook"):
        type("Student", (ds.Policy,), {"learn": lambda self: None})


@pytest.mark.sweep
def test_a_trained_policy_outlives_random_foragers():
    pytest.importorskip("stable_baselines3")
    example = runpy.run_path(str(EXAMPLE))
    runs = example["compete"](example["train"](3000), steps=60, runs=8).runs
    assert "error" not in runs
    lead = runs["final_population.policy:function=trained"]
    lead -= runs["final_population.random"]
    assert lead.mean() > 3 * lead.std() / np.sqrt(len(lead))


def test_runs_never_call_one_function_at_the_same_time():
    inside, most = [], []

    def slow(observations, legal):
        inside.append(1)
        time.sleep(0.002)
        most.append(len(inside))
        inside.pop()
        return legal.argmax(axis=1)

    ds.run("forage", slow, steps=10, runs=4, jobs=2, **FORAGE)
    assert max(most) == 1
