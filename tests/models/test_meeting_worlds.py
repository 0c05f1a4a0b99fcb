"""The worlds in which agents meet, against independent programs and a closed form."""

import copy
import math
import pickle

import networkx as nx
import numpy as np
import pytest
from scipy import optimize

import decisim as ds

WOLVES = {"size": "100x100", "sheep": 1000, "wolves": 500, "regrowth_time": 10}
WOLVES |= {"sheep_births": 0.4, "wolf_births": 0.2}
TOWN = {"size": "100x100", "agents": 8000, "radius": 2, "min_alike": 8}
# The mean and the standard deviation of 400 runs.
REFERENCES = [
    ("schelling", 20, {}, {"content": (0.9986, 0.0012), "similarity": (0.8743, 0.0123)}),
    ("schelling", 20, TOWN, {"content": (0.9996, 0.0005), "similarity": (0.8306, 0.0106)}),
    (
        "wolf-sheep",
        100,
        {},
        {"final_population.sheep": (86.4, 19.2), "final_population.wolf": (41.0, 12.7)},
    ),
    (
        "wolf-sheep",
        100,
        WOLVES,
        {"final_population.sheep": (1302, 162), "final_population.wolf": (2585, 263)},
    ),
    ("flocking", 100, {}, {"alignment": (0.213, 0.108), "neighbours": (4.14, 0.51)}),
    (
        "flocking",
        100,
        {"extent": 150, "agents": 400, "vision": 15},
        {"alignment": (0.135, 0.068), "neighbours": (49.8, 8.8)},
    ),
    (
        "sugarscape",
        100,
        {},
        {"final_population": (230.2, 8.6), "gini": (0.378, 0.018)}
        | {"mean_vision": (3.697, 0.110), "mean_metabolism": (1.865, 0.052)},
    ),
]
WORLDS = {
    "schelling": {"min_alike": 4},
    "wolf-sheep": {"regrowth_time": 10},
    "flocking": {"vision": 9},
    "sugarscape": {"regrowth": 0.5},
    "epidemic": {"transmission": 0.3},
}


@pytest.mark.parametrize(("name", "steps", "parameters", "figures"), REFERENCES)
def test_the_rule_gives_the_references(name, steps, parameters, figures):
    runs = ds.run(name, "rule", steps=steps, runs=40, **parameters).runs
    for metric, (mean, sd) in figures.items():
        error = math.sqrt(runs[metric].var() / len(runs) + sd**2 / 400)
        assert abs(runs[metric].mean() - mean) < 4 * error, metric


def test_the_attack_rate_solves_the_final_size_equation():
    agents, infected, tau, recovery = 20_000, 100, 0.1, 0.25
    passes = 1 - recovery * (1 - tau) / (1 - (1 - recovery) * (1 - tau))
    expected = optimize.brentq(
        lambda z: 1 - (1 - infected / agents) * math.exp(-6 * passes * z) - z, 0.1, 1
    )
    runs = ds.run("epidemic", "rule", runs=12, agents=agents, infected=infected).runs
    assert runs["stopped"].min() == 1
    assert abs(runs["attack_rate"].mean() - expected) < 4 * runs["attack_rate"].std() / 12**0.5


def test_a_certain_illness_moves_one_link_a_step():
    line = ds.Simulation(
        "epidemic", "rule", network=nx.path_graph(30), infected=1, transmission=1, recovery=1
    )
    first = line.agents()["health"].arg_max()
    line.advance(3)
    away = np.abs(np.arange(30) - first)
    assert line.agents()["health"].to_list() == np.select([away < 3, away == 3], [2, 1]).tolist()


@pytest.mark.parametrize("name", WORLDS)
def test_a_seed_gives_the_same_numbers_on_any_cores_and_alone(name):
    def table(**options):
        return ds.run(name, "rule", steps=12, **options).runs.drop("run", "seconds")

    together = table(runs=6, jobs=1)
    assert together.equals(table(runs=6, jobs=2))
    assert together[4:5].equals(table(seed=together["seed"][4]))


@pytest.mark.parametrize(("name", "shift"), WORLDS.items())
def test_a_run_goes_on_alike_when_copied_saved_or_paused(tmp_path, name, shift):
    mechanism = "sheep=aco+wolf=rule*30+q-learning*10" if name == "wolf-sheep" else "rule"
    run, straight = (ds.Simulation(name, mechanism, seed=3) for _ in range(2))
    for _ in range(5):
        run.advance()
    straight.advance(5)
    ds.save_learner(run, tmp_path / "run.npz")
    twins = [copy.deepcopy(run), pickle.loads(pickle.dumps(run))]
    twins += [ds.load_learner(tmp_path / "run.npz"), run, straight]
    for each in twins:
        each.advance(3)
        each.shift(shift)
        each.advance(3)
    for each in twins[:-1]:
        assert each.agents().equals(straight.agents())
        np.testing.assert_equal(each.history.series(), straight.history.series())


@pytest.mark.parametrize("name", WORLDS)
def test_a_shift_that_changes_nothing_changes_nothing(name):
    same = {key: ds.Simulation(name, "rule").model.settings()[key] for key in WORLDS[name]}
    plain, shifted = (ds.run(name, "rule", steps=9, shifts=s) for s in (None, {4: same}))
    assert plain.series.equals(shifted.series)


def test_metrics_come_by_kind_and_by_group():
    runs = ds.run("wolf-sheep", "sheep=aco+wolf=rule*30+q-learning*10", steps=10).runs
    (run,) = runs.to_dicts()
    assert run["final_population"] == run["final_population.sheep"] + run["final_population.wolf"]
    assert run["final_population.sheep"] == run["final_population.aco"]
    wolves = run["final_population.rule"] + run["final_population.q-learning"]
    assert run["final_population.wolf"] == wolves


@pytest.mark.parametrize(
    ("name", "mechanism", "parameters", "reason"),
    [
        ("schelling", "rule", {"agents": 1601}, "1,601 agents do not fit on a grid of 1,600"),
        ("schelling", "wolf=rule", {}, "has no kinds"),
        ("wolf-sheep", "wolves=uct", {}, "Unknown wolf-sheep kind 'wolves'"),
        ("wolf-sheep", "wolf=uct+wolf=rule", {}, "names a kind twice"),
        ("wolf-sheep", "rule*5+uct*5", {}, "one kind at a time"),
        ("wolf-sheep", "rule", {"agents": 5}, "no use for `agents`"),
        ("wolf-sheep", "rule", {"sheep": 15_000_000, "wolves": 15_000_000}, "20,000,000"),
        ("epidemic", "rule*5+random*5", {"network": [(0, 1)], "infected": 1}, "has 2 nodes"),
        ("forage", "rule", {}, "needs a method `rule"),
    ],
)
def test_bad_input_names_its_cause(name, mechanism, parameters, reason):
    with pytest.raises(ds.InputError, match=reason):
        ds.run(name, mechanism, steps=1, **parameters)
