"""Fits to individual choices, against likelihoods written out by hand."""

import json
import math
from typing import Any

import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize
from scipy.special import softmax
from typer.testing import CliRunner

import decisim as ds
from decisim.cli.main import app
from decisim.papers.rust1987 import BUSES, COSTS


class Rooms(ds.Model):
    """An action picks the next room, and the last one may end the episode."""

    discount = 0.8
    prize: float = 1.0
    unused: float = 1.0
    risk: float = 0.0

    def setup(self):
        self.state, self.actions = {"room": ds.Integer(0, 2)}, ("a", "b", "c")

    def legal(self, state, action):
        return not (state.room == 2 and action == 2)

    def step(self, state, action, chance):
        reward = self.prize * (action == (state.room + 1) % 3) + chance.normal(0, 0.3)
        state.room = action
        return ds.finish(reward) if action == 2 and chance.flip(self.risk) else reward


LEGAL = np.array([[1, 1, 1], [1, 1, 1], [1, 1, 0]], bool)


def q_learner(rate, temperature, agents=12, steps=60, seed=0, table=None):
    """Simulates without `table`. With it, returns the log-likelihood of each agent."""
    rng, rows, totals = np.random.default_rng(seed), [], np.zeros(agents)
    given = iter(() if table is None else table.select("action", "reward").rows())
    for agent in range(agents):
        values, room = np.where(LEGAL, 0.0, -np.inf), 0
        for step in range(steps):
            odds = softmax(values[room] / temperature)
            action = rng.choice(3, p=odds) if table is None else None
            paid = table is None and (action == (room + 1) % 3) + rng.normal(0, 0.3)
            action, paid = next(given, (action, paid))
            rows.append((agent, step, room, int(action), float(paid)))
            totals[agent] += math.log(odds[action])
            values[room, action] += rate * (
                paid + 0.8 * values[action].max() - values[room, action]
            )
            room = action
    names = ["agent", "step", "room", "action", "reward"]
    return pl.DataFrame(rows, names, orient="row") if table is None else totals


DATA = q_learner(0.3, 0.5)
Q_FREE = ["q-learning.learning_rate", "q-learning.temperature"]


def test_a_learner_has_the_maximum_of_its_hand_written_likelihood():
    row = ds.fit(
        Rooms, DATA.sample(fraction=1, shuffle=True, seed=0), "q-learning", free=Q_FREE, folds=2
    ).table.row(0, named=True)

    def best(agents):
        found = minimize(
            lambda x: -q_learner(*x, table=DATA)[agents].sum(), [0.3, 0.5], bounds=[(0.01, 1)] * 2
        )
        return found.x

    point = best(slice(None))
    assert [row[key] for key in Q_FREE] == pytest.approx(point, abs=1e-3)
    assert row["log_likelihood"] == pytest.approx(q_learner(*point, table=DATA).sum(), abs=1e-4)
    assert row["bic"] == pytest.approx(2 * math.log(720) - 2 * row["log_likelihood"])
    halves = slice(0, None, 2), slice(1, None, 2)
    held_out = sum(q_learner(*best(a), table=DATA)[b].sum() for a, b in (halves, halves[::-1]))
    assert row["held_out"] == pytest.approx(held_out, abs=0.02)
    for key, truth in zip(Q_FREE, (0.3, 0.5), strict=True):
        assert abs(row[key] - truth) < 4 * row[f"{key}_se"]


class OwnChoice(ds.QLearning):
    def choose(self, agent: Any, seen: int, chance: ds.Chance) -> int:
        return self.explorer.choose(agent, seen, chance)


def test_a_learners_own_way_of_choosing_is_listed():
    listed = ds.probabilities(Rooms, OwnChoice(exploration=0.3), DATA)
    known = ds.probabilities(Rooms, "q-learning", DATA)
    assert listed.to_numpy() == pytest.approx(known.to_numpy())
    assert known.row(0)[2:] == pytest.approx([1 / 3] * 3)
    assert known["p_b"].max() == pytest.approx(0.8 + 0.05)  # where only two are legal


def test_a_replay_gives_a_real_runs_choices_their_own_probability():
    """With no exploration and ties to the first, each real choice must be certain."""
    for mechanism in (
        "satisfice:exploration=0,ties=first",
        "dyna-q:exploration=0,ties=first,planning=0",
    ):
        run, rows = ds.Simulation(Rooms, mechanism, episode_length=1000), []
        for step in range(80):
            room = run.agents()["room"][0]
            run.advance()
            rows.append((0, step, room, *run.agents().select("last_action", "last_reward").row(0)))
        table = pl.DataFrame(rows, DATA.columns, orient="row")
        odds = ds.probabilities(Rooms, mechanism, table).to_numpy()[:, 2:]
        assert table["action"].n_unique() > 1
        assert (odds[np.arange(80), table["action"].cast(int)] == 1).all()


def test_a_mechanism_that_never_errs_gets_the_rate_of_lapses_that_the_counts_give():
    data = DATA.filter(pl.col("room") < 2)
    right = (data["action"] == data["room"] + 1).mean()
    fit = ds.fit(Rooms, data, ["greedy", "uct:width=60,horizon=1"], runs=10, folds=0)
    assert fit.table["lapses"].to_list() == pytest.approx([(1 - right) * 1.5] * 2, abs=1e-4)
    assert fit.table["lapses_se"][0] == pytest.approx(
        1.5 * (right * (1 - right) / len(data)) ** 0.5, rel=0.01
    )


@pytest.mark.parametrize(
    ("mechanism", "free", "status"),
    [
        ("logit", ["prize", "logit.temperature"], "not identified"),
        ("logit", {"logit.temperature": (5, 9)}, "on a bound"),
        ("q-learning", ["q-learning.learning_rate"], "not smooth"),
    ],
)
def test_a_doubtful_fit_says_so_and_has_no_standard_errors(mechanism, free, status):
    fit = ds.fit(Rooms, DATA, mechanism, free=free, folds=0)
    assert fit.table["status"][0] == status
    assert fit.table.select(pl.col("^.*_se$").is_null().all()).row(0) == (True,) * len(free)
    assert "has no standard errors" in " ".join(fit.notes)


def test_the_ranking_and_its_recovery_name_the_true_mechanism(tmp_path):
    free = [*Q_FREE, "logit.temperature", "unused"]
    options = {"free": free, "recover": 3, "folds": 0, "out": tmp_path}
    fit = ds.fit(Rooms, DATA, ["logit", "q-learning"], **options)
    assert fit.table["mechanism"].to_list() == ["q-learning", "logit"]
    assert fit.table["share_best"][0] > 0.95
    assert fit.table["unused"].is_null().all()
    assert fit.confusion.to_dicts()[0] == {"truth": "q-learning", "q-learning": 1, "logit": 0}
    assert fit.confusion["logit"][1] == 1
    assert "Can these data tell them apart?" in fit.report().read_text(encoding="utf-8")
    done = []
    again = ds.fit(
        Rooms, DATA, ["logit", "q-learning"], **options, progress=lambda n, _: done.append(n)
    )
    assert again.table.equals(fit.table)
    assert done[0] == 2  # Both fits were found in the folder.
    with pytest.raises(ds.InputError, match="holds a fit with another `data`"):
        ds.fit(Rooms, DATA.head(100), ["logit", "q-learning"], **options)


def test_each_agent_gets_its_own_fit():
    data = DATA.filter(pl.col("agent") < 2).with_columns(agent=pl.format("rat {}", "agent"))
    fit = ds.fit(Rooms, data, "logit", free="logit.temperature", each=True)
    alone = ds.fit(Rooms, data.filter(agent="rat 1"), "logit", free="logit.temperature").table
    assert fit.agents["agent"].to_list() == ["rat 0", "rat 1"]
    assert fit.agents["logit.temperature"][1] == pytest.approx(alone["logit.temperature"][0])
    assert fit.table["bic"][0] == pytest.approx(fit.agents["bic"].sum())


def test_rows_that_cannot_be_used_are_counted_aloud():
    gaps = DATA.with_columns(action=pl.when(pl.int_range(pl.len()) != 7).then("action"))
    fit = ds.fit(Rooms, gaps, "q-learning", folds=0)
    assert "719 choices" in fit.title
    assert "learns nothing from 1 choice " in " ".join(fit.notes)


@pytest.mark.parametrize(
    ("model", "data", "free", "message"),
    [
        (Rooms, DATA.with_columns(room=2, action=2), (), "row 1: c is not legal in State.room=2"),
        (Rooms, DATA.drop("reward"), (), "give a column `reward`"),
        (Rooms(risk=0.5), DATA, (), "Give a column `terminated`"),
        (Rooms, DATA, "temperature", "Write it as q-learning.temperature"),
        (Rooms, DATA, "prise", "Did you mean 'prize'"),
        (Rooms, DATA, "prize=4:1", "low < high"),
        (Rooms, DATA, "discount=0:2", "can only be from 0 to 1"),
        (Rooms, DATA, "q-learning.ties", "is not a number"),
        ("forage", DATA, (), "more than an agent's own state"),
    ],
)
def test_refusals(model, data, free, message):
    with pytest.raises(ds.InputError, match=message):
        ds.fit(model, data, "q-learning", free=free)


def test_the_command_gives_one_flat_object_for_each_mechanism():
    words = ["fit", "bus-engine", str(BUSES), "-m", "logit", "-m", "random", "--json"]
    said = CliRunner().invoke(app, [*words, *(f"--free={key}" for key in COSTS)])
    logit, random = json.loads(said.stdout)
    assert (logit["mechanism"], logit["converged"], random["mechanism"]) == (
        "logit",
        True,
        "random",
    )
    assert logit["maintenance_cost_low"] == pytest.approx(2.293 - 1.96 * 0.554, abs=0.002)
    assert random["maintenance_cost_se"] is None


class Decided(ds.Learner):
    """Draws its next action as it learns, as SARSA does."""

    def setup(self, task):
        super().setup(task)
        self.planned = 0

    def choose(self, agent, seen, chance):
        return self.planned

    def update(self, agent, seen, action, reward, after, chance):
        self.planned = chance.integer(0, 1)


def test_a_learner_that_draws_its_action_before_its_turn_is_refused():
    table = {"agent": [1] * 3, "step": [0, 1, 2], "room": [0, 1, 0], "action": [1, 0, 1]}
    with pytest.raises(ds.InputError, match="Draw only in `choose`"):
        ds.probabilities(Rooms, Decided, table | {"reward": [1.0] * 3})
