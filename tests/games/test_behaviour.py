"""`logit`, `ewa`, `imitate` and `satisfice`, each against its formula."""

import numpy as np
import pytest
from scipy.optimize import fsolve
from scipy.special import expit, logsumexp, softmax

import decisim as ds
from tests.games.games import CHICKEN, PENNIES, Table, played


def test_logit_players_reach_the_quantal_response_equilibrium():
    row, column = map(np.array, PENNIES)

    def gaps(first):
        mixes = [np.array([p, 1 - p]) for p in first]
        return [softmax(row @ mixes[1] / 0.5)[0], softmax(mixes[0] @ column / 0.5)[0]] - first

    expected, shares = fsolve(gaps, np.array([0.5, 0.5])), []
    for seed in range(8):
        simulation = ds.Simulation(Table, "logit:temperature=0.5", tables=list(PENNIES), seed=seed)
        simulation.advance(100_000)
        shares.append(1 - played(simulation, 500)[0].mean(axis=0))
    errors = np.sqrt(expected * (1 - expected) / 4000)
    assert (np.abs(np.mean(shares, axis=0) - expected) < 3.5 * errors).all()
    assert abs(expected[0] - 0.5) > 0.2  # The Nash equilibrium has 0.5.


def attractions(mechanism):
    simulation = ds.Simulation(Table, mechanism)
    actions, rewards = played(simulation, 251)  # The last step is taken in at the next choice.
    return simulation.mechanisms[0].q_table(0).values[0], actions[:-1], rewards[:-1, 0]


def test_ewa_without_forgone_payoffs_is_cumulative_reinforcement():
    found, actions, rewards = attractions("ewa:forgone=0,cumulation=1,retention=0.9,temperature=9")
    expected = np.bincount(actions[:, 0], rewards * 0.9 ** np.arange(250)[::-1])
    assert found == pytest.approx(expected, rel=1e-12)


def test_ewa_with_all_forgone_payoffs_is_fictitious_play():
    found, actions, _ = attractions("ewa:forgone=1,retention=1,experience=0,temperature=1")
    assert found == pytest.approx(CHICKEN @ (np.bincount(actions[:, 1]) / 250), rel=1e-12)


class Bar(ds.World):
    """Going pays more, the fewer go, and by luck."""

    agents: int = 6
    discount: float = 0.0

    def setup(self):
        self.state, self.actions = {"luck": ds.Real()}, 2
        self.crowd = 0.0

    def aggregate(self, actions, chance):
        self.crowd = actions.sum()

    def step(self, state, action, chance):
        state.luck = chance.uniform()
        return action * (3 - self.crowd + state.luck)


def test_forgone_payoffs_have_the_real_luck_and_count_the_agent_in_the_aggregate():
    simulation = ds.Simulation(Bar, "logit:temperature=2")
    for _ in range(10):
        (actions,), _ = played(simulation, 1)
        going = 3 - (actions.sum() - actions + 1) + simulation.agent_columns()["luck"]
        expected = np.column_stack([np.zeros(6), going])
        assert np.allclose(simulation.mechanisms[0].payoffs[:6], expected)


def test_replays_leave_no_trace_in_the_world():
    def run(forgone):  # Both choose at random, whatever they have learnt.
        simulation = ds.Simulation(
            "forage", ds.EWA(forgone=forgone, temperature=0, exploration=1), agents=99
        )
        simulation.advance(20)
        return simulation.agents().drop("group"), simulation.layers()["food"]

    (agents, food), (same_agents, same_food) = run(0.5), run(0)
    assert agents.equals(same_agents)
    assert np.array_equal(food, same_food)


class Engine(ds.Model):
    discount: float = 0.9

    def setup(self):
        self.state, self.actions = {"wear": ds.Integer(0, 5)}, ("keep", "replace")

    def step(self, state, action, chance):
        cost = 4.0 if action else 0.7 * state.wear
        state.wear = min(5, (0 if action else state.wear) + chance.flip(0.6))
        return -cost


@pytest.mark.parametrize(
    ("bias", "naive", "horizon"),
    [(1, False, None), (0.6, False, None), (0.6, True, None), (0.6, False, 3)],
)
def test_logit_solves_a_model_with_taste_shocks(bias, naive, horizon):
    wear, values = np.arange(6), np.zeros(6)
    rewards = -np.column_stack([0.7 * wear, np.full(6, 4.0)])
    for _ in range(horizon or 500):
        kept = 0.4 * values + 0.6 * values[np.minimum(wear + 1, 5)]
        future = 0.9 * np.column_stack([kept, np.full(6, kept[0])])
        felt = rewards + bias * future
        odds = softmax(felt / 0.8, axis=1)
        values = 0.8 * logsumexp((rewards + future if naive else felt) / 0.8, axis=1)
        values += 0 if naive else (1 - bias) * (odds * future).sum(axis=1)
    mechanism = ds.Logit(temperature=0.8, present_bias=bias, naive=naive)
    simulation = ds.Simulation(Engine, mechanism, horizon=horizon)
    assert simulation.mechanisms[0].policy(simulation.model) == pytest.approx(odds, abs=1e-8)


def test_a_present_bias_is_refused_where_logit_cannot_look_ahead():
    with pytest.raises(ds.InputError, match="`present_bias` needs a model that can be solved"):
        ds.run("forage", "logit:present_bias=0.5")


def test_the_fermi_rule_copies_by_the_gap_in_rewards():
    simulation = ds.Simulation(Table, "imitate:rule=fermi,temperature=4", agents=20_000, sets=2)
    (first, second), (rewards, _) = played(simulation, 2)
    kinds, counts = np.unique(np.column_stack([first, rewards]), axis=0, return_counts=True)
    actions, paid, shares = *kinds.T, counts / counts.sum()
    copies = shares[:, None] * shares * expit((paid - paid[:, None]) / 4)  # (own, other)
    moving = np.bincount(actions.astype(int), copies.sum(axis=0) - copies.sum(axis=1))
    change = (np.bincount(second) - np.bincount(first)) / 20_000
    assert np.abs(change - moving).max() < 3.5 * np.sqrt(0.25 / 20_000)
    assert np.abs(moving).max() > 0.01


@pytest.mark.parametrize("rule", ["best", "majority"])
def test_all_copy_the_best_or_the_majority_of_anyone(rule):
    (first, second), (rewards, _) = played(
        ds.Simulation(Table, f"imitate:rule={rule}", agents=41), 2
    )
    scores = rewards if rule == "best" else np.bincount(first)[first]
    assert set(second) == set(first[scores == scores.max()])


def test_a_satisficer_switches_exactly_when_it_falls_short():
    simulation = ds.Simulation(Table, "satisfice:exploration=0,aspiration=3.9,learning_rate=0.02")
    actions, rewards = played(simulation, 200)
    hopes, switches = np.full(2, 3.9), actions[1:] != actions[:-1]
    for paid, switched in zip(rewards, switches, strict=False):
        assert switched.tolist() == (paid < hopes).tolist()
        hopes += 0.02 * (paid - hopes)
    assert 0 < switches.mean() < 1


def test_exploration_decays_from_a_table_of_initial_values():
    learner = "q-learning:exploration=0.9,exploration_decay=0.1,initial_value=[0,99,0]"
    actions, _ = played(ds.Simulation(Table, learner, agents=4000, sets=2), 20)
    expected = 2 / 3 * 0.9 * np.exp(-0.1 * np.arange(20))
    assert (np.abs((actions != 1).mean(axis=1) - expected) < 4 * np.sqrt(expected / 4000)).all()


@pytest.mark.parametrize(
    ("value", "message"),
    [("[1,2]", "each of 3 actions"), ("hopes", "has no such array"), ("[1,", "give a number")],
)
def test_wrong_initial_values_are_refused(value, message):
    with pytest.raises(ds.InputError, match=message):
        ds.run(Table, ds.QLearning(initial_value=value))


def test_a_learner_that_reads_its_own_decay_is_not_decayed_twice():
    class Own(ds.QLearning):
        exploration_decay: float = 0.5

        def choose(self, agent, seen, chance):
            return self.explorer.choose(agent, seen, chance) * (self.exploration_decay > 0)

    class Plain(ds.QLearning):
        exploration_decay: float = 0.5

    task = ds.Task(Table().prepare())
    assert [each().prepare(task).explorer.decay.rate for each in (Own, Plain)] == [0, 0.5]


class Cournot(ds.Game):
    """Its payoff reads the agent's own choice as a `last_action`."""

    agents: int = 3

    def setup(self):
        self.actions = ds.Interval(0, 6, 7)

    def payoff(self, state, action, others):
        return state.last_action * (12 - sum(each.last_action for each in self.everyone()))


def test_a_payoff_may_read_the_agents_own_last_action():
    simulation = ds.Simulation(Cournot, "ewa:temperature=9")
    for actions in played(simulation, 1)[0]:
        own = np.arange(7)
        expected = [own * (12 - own - actions.sum() + each) for each in actions]
        assert np.array_equal(simulation.mechanisms[0].payoffs[:3], expected)


def test_a_best_reply_to_real_actions_that_were_never_taken_is_any():
    (first, second), _ = played(ds.Simulation(Cournot, "greedy", agents=2), 2)
    assert (np.abs(second - (12 - first[::-1]) / 2) <= 0.5).all()


def test_imitators_keep_to_their_own_role():
    tables = [[[9, 9], [8, 8]], [[0, 1], [0, 1]]]
    actions, _ = played(ds.Simulation(Table, "imitate", tables=tables, agents=40, sets=2), 3)
    assert actions[-1].tolist() == [0, 1] * 20


def test_a_study_that_varies_a_setting_of_each_mechanism_ranks_both():
    vary = {"imitate.exploration": [0, 0.1], "ewa.forgone": [0, 1]}
    answer = ds.Study(Table, ["imitate", "ewa"], steps=10, runs=2, vary=vary).run().answer()
    assert "averaged over 4 settings" in answer
    assert "No run of" not in answer
