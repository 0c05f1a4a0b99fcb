import threading

import numpy as np
import polars as pl
import pytest
from scipy import stats

import decisim as ds
from decisim.catalog import builtin
from decisim.simulation.simulation import Stopped

SMALL = {"size": "12x16", "consumption": 2}


def agents_after(steps, mechanism, at_a_time=None, **options):
    simulation = ds.Simulation("forage", mechanism, **SMALL | options)
    while simulation.step < steps:
        simulation.advance(at_a_time or steps)
    return simulation.agents()


@pytest.mark.parametrize(
    "mechanism",
    ["uct:width=200", "uct-rivals:width=200,noise=1*30+greedy*5+uct-announce*5+q-learning*5"],
)
def test_threads_change_nothing(mechanism):
    one, three = (agents_after(12, mechanism, agents=40, lanes=lanes) for lanes in (1, 3))
    assert one.equals(three)


def test_pausing_changes_nothing():
    assert agents_after(1500, "lazy").equals(agents_after(1500, "lazy", at_a_time=3))


def test_plain_python_gives_the_same_run():
    mixed = (
        "lazy*2+greedy*2+uct-2014:width=4,horizon=2,noise=1,resolution=2*2+uct-announce:width=3*2"
    )
    assert agents_after(8, mixed).equals(agents_after(8, mixed, debug=True))


def test_every_mechanism_gets_the_same_map_and_starts_and_every_seed_its_own():
    greedy, planner, other = (
        ds.Simulation("forage", mechanism, seed=seed)
        for mechanism, seed in [("greedy", 4), ("uct", 4), ("greedy", 5)]
    )
    assert greedy.agents().drop("group").equals(planner.agents().drop("group"))
    np.testing.assert_array_equal(greedy.layers()["food"], planner.layers()["food"])
    assert not greedy.agents().equals(other.agents())
    assert (greedy.layers()["food"] != other.layers()["food"]).any()


def stay(model, state, chance):
    return 0


def dither_and_stay(model, state, chance):
    return chance.integer(0, 5) * 0


def test_deciding_uses_none_of_the_worlds_draws():
    calm, restless = (agents_after(20, rule, consumption=1) for rule in (stay, dither_and_stay))
    assert len(calm) > 0
    assert calm.drop("group").equals(restless.drop("group"))


class Lottery(ds.World):
    """Each agent records its own luck, and its place in the turn order."""

    def setup(self):
        self.state, self.actions, self.turn = {"luck": ds.Real(), "turn": ds.Real()}, 1, 0

    def aggregate(self, actions, chance):
        self.turn = 0

    def step(self, state, action, chance):
        state.luck, state.turn = chance.uniform(), self.turn
        self.turn += 1
        return 0

    def fertile(self, state):
        return self.agents > 100


def test_the_turn_order_is_a_fresh_uniform_permutation():
    simulation, orders = ds.Simulation(Lottery, "random", agents=3), []
    for _ in range(1200):
        simulation.advance()
        orders.append(simulation.agent_columns()["turn"] @ [1, 3, 9])
    _, counts = np.unique(orders, return_counts=True)
    assert len(counts) == 6
    assert stats.chisquare(counts).pvalue > 0.001
    assert stats.pearsonr(orders[1:], orders[:-1]).pvalue > 0.001


def test_parents_and_children_have_independent_luck():
    simulation = ds.Simulation(Lottery, "random", agents=1000)
    simulation.advance(2)
    agents = simulation.agents().filter(pl.col("agent") < 2000)
    pairs = agents.join(agents, left_on="parent", right_on="agent")
    assert len(pairs) == 1000
    assert stats.pearsonr(pairs["luck"], pairs["luck_right"]).pvalue > 0.001


@pytest.mark.parametrize("every", [1, 4, 100])
def test_n_steps_make_n_transitions_and_record_both_ends(every):
    for model, agent_steps in [(Lottery(agents=3), 30), ("mccall", 10)]:
        result = ds.run(model, "random", steps=10, record_every=every)
        assert result.series["step"].to_list() == sorted({*range(0, 10, every), 10})
        assert result.runs["agent_steps"][0] == agent_steps


def test_records_are_snapshots_and_recording_changes_nothing():
    plain = ds.run("forage", "greedy", steps=6, **SMALL)
    full = ds.run("forage", "greedy", steps=6, record_agents=1, record_maps=1, **SMALL)
    assert full.series.equals(plain.series)
    stocks = full.agents.group_by("step").agg(pl.mean("stock")).sort("step")["stock"]
    assert stocks.to_list() == pytest.approx(plain.series["mean_stock"].to_list())
    assert full.maps.group_by("step").agg(pl.sum("food"))["food"].n_unique() > 1


def test_groups_add_up_and_children_keep_their_parents_mechanism():
    result = ds.run("forage", "greedy*4+lazy*6", steps=60, record_agents=1, **SMALL)
    series, agents = result.series, result.agents.unique("agent")
    assert series.select("population.greedy", "population.lazy").row(0) == (4, 6)
    assert (series["population"] == series["population.greedy"] + series["population.lazy"]).all()
    families = agents.join(agents, left_on="parent", right_on="agent")
    assert len(families) > 10
    assert (families["group"] == families["group_right"]).all()


def test_one_group_and_zero_spread_give_the_plain_run():
    plain = agents_after(80, "lazy").drop("group")
    for same in ["lazy*10", "lazy*3+lazy*7", "lazy:slack=uniform(0.8,0.8),mutation=0.5"]:
        assert agents_after(80, same).select(plain.columns).equals(plain)


def test_each_agent_acts_on_its_own_setting(tmp_path):
    np.savetxt(tmp_path / "map.csv", [[5, 100]], delimiter=",")
    world = ds.Forage(map=tmp_path / "map.csv", start="0,0", agents=500, reproduction=False)
    simulation = ds.Simulation(world, "lazy:slack=normal(0.1,1,0.6,0.2)")
    simulation.advance()
    agents = simulation.agents()
    assert ((agents["last_action"] == 0) == (5 * agents["own_slack"] >= 3)).all()
    law = stats.truncnorm(-2.5, 2, 0.6, 0.2)
    assert stats.kstest(agents["own_slack"], law.cdf).pvalue > 0.001


@pytest.mark.parametrize("mutation", [0, 0.02])
def test_children_inherit_settings_with_the_stated_noise(mutation):
    rule = ds.Lazy(slack=ds.Normal(0.5, 1, 0.75, 0.01), mutation=mutation)
    result = ds.run("forage", rule, steps=60, agents=200, consumption=1, record_agents=1)
    agents = result.agents.unique("agent")
    families = agents.join(agents, left_on="parent", right_on="agent")
    changes, size = families["own_slack"] - families["own_slack_right"], mutation * 0.5
    assert len(changes) > 500
    assert changes.std() == pytest.approx(size, abs=4 * size / np.sqrt(2 * len(changes)))


def test_a_shift_applies_from_the_next_step_and_keeps_the_levels():
    plain, shifted = (ds.Simulation("forage", "greedy", **SMALL) for _ in range(2))
    for simulation in (plain, shifted):
        simulation.advance(2)
    shifted.shift({"consumption": 2.5, "regrowth": 1})
    for simulation in (plain, shifted):
        simulation.advance()
    np.testing.assert_array_equal(shifted.layers()["food"], plain.layers()["food"])
    assert (plain.agents()["stock"] - shifted.agents()["stock"] == 0.5).all()


def test_a_shift_to_the_same_value_changes_nothing():
    options = {"steps": 30, "regrowth": 0.5, **SMALL}
    for mechanism in ("uct-rivals:width=9", "q-learning"):
        plain = ds.run("forage", mechanism, **options)
        shifted = ds.run("forage", mechanism, shifts={11: {"regrowth": 0.5}}, **options)
        assert shifted.series.equals(plain.series)


@pytest.mark.parametrize(
    ("shifts", "message"),
    [
        ({5: {"size": "9x9"}}, "would change the states"),
        ({5: {"agents": 3}}, "cannot be shifted"),
        ({5: {"consumptoin": 3}}, "Did you mean"),
        ({50: {"consumption": 3}}, "not within 10 steps"),
    ],
)
def test_an_impossible_shift_is_refused_before_the_run(shifts, message):
    with pytest.raises(ds.InputError, match=message):
        ds.run("forage", "greedy", steps=10, shifts=shifts)


def test_a_stop_is_noticed_inside_a_tick():
    stop = np.zeros(1, dtype=np.int64)
    simulation = ds.Simulation("forage", "uct", agents=1_000_000, stop=stop)
    threading.Timer(0.3, stop.fill, [1]).start()
    with pytest.raises(Stopped):
        simulation.advance()
    assert simulation.agent_steps == 0


@pytest.mark.sweep
@pytest.mark.parametrize("model", builtin.MODELS)
@pytest.mark.parametrize("mechanism", builtin.MECHANISMS)
def test_every_pair_runs_or_is_refused_with_the_reason(model, mechanism):
    small = {"bond-market": {"asset_points": 20, "agents": 5}}.get(model, {})
    narrow = ":width=20" if mechanism.startswith("uct") else ""
    try:
        simulation = ds.Simulation(model, mechanism + narrow, **small)
    except ds.InputError as error:
        refusal = str(error)
    else:
        simulation.advance(3)
        assert simulation.agent_steps >= 3
        return
    assert refusal.startswith(f"{mechanism} cannot run on {model.removeprefix('wolf-')}: ")
