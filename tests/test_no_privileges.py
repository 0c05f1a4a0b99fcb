"""Copied into a user's file, each built-in model and mechanism gives the same numbers."""

import pkgutil
import shutil
import sys
from pathlib import Path

import pytest

import decisim as ds
from decisim.catalog import builtin
from decisim.catalog.matching import describe

SETTINGS = {
    "forage": ({"size": "8x6", "consumption": 2}, {"regrowth": 0.6}),
    "mccall": ({"death_age": 5, "firing": 0.1}, {"benefit": 40}),
    "huggett": ({"horizon": 5, "discount": 0.95}, {"interest": 0.1}),
    "growth": ({"output_points": 21}, {"shock_sd": 0.2}),
    "bus-engine": ({"bins": 9}, {"replacement_cost": 0.1}),
    "cobweb": ({"agents": 6, "shock_sd": 0.1}, {"intercept": 3}),
    "bond-market": ({"agents": 6, "asset_points": 31}, {"credit_limit": 2.2}),
    "schelling": ({"size": "8x6", "agents": 30}, {"min_alike": 4}),
    "wolf-sheep": ({}, {"sheep_births": 0.3}),
    "flocking": ({"agents": 20, "extent": 20}, {"vision": 3}),
    "sugarscape": ({"agents": 30}, {"regrowth": 0.5}),
    "epidemic": ({"agents": 200, "recovery": 0.05}, {"alarm": 0.3}),
    "bertrand": ({"prices": 5}, {"discount": 0.9}),
    "dilemma": ({"size": "6x6"}, {"temptation": 1.5}),
}
ON = dict.fromkeys(("greedy", "lazy", "uct", "uct-2014", "uct-rivals", "uct-announce"), "forage")
ON |= dict.fromkeys(("adaptive", "least-squares", "genetic"), "cobweb")
ON |= {"rule": "schelling", "imitate": "forage", "q-learning-2020": "bertrand"}


def copied(folder, path):
    cls = pkgutil.resolve_name(path)
    file = shutil.copy(sys.modules[cls.__module__].__file__, Path(folder, "mine.py"))
    return f"{file}:{cls.__name__}"


def numbers(name, model, mechanism):
    parameters, shift = SETTINGS[name]
    result = ds.run(model, mechanism, steps=60, shifts={31: shift}, jobs=1, **parameters)
    return [
        table.drop("mechanism", "seconds", strict=False) for table in (result.runs, result.series)
    ]


def assert_same(first, second):
    for one, other in zip(first, second, strict=True):
        assert one.equals(other)


@pytest.mark.sweep
@pytest.mark.parametrize("name", builtin.MODELS)
def test_a_model(tmp_path, name):
    suited = describe(name)["runs_with"]
    mechanism = next(
        each for each in ("rule", "rational", "uct:width=10") if each.split(":")[0] in suited
    )
    mine = copied(tmp_path, builtin.MODELS[name])
    assert_same(numbers(name, mine, mechanism), numbers(name, name, mechanism))


@pytest.mark.sweep
@pytest.mark.parametrize("name", builtin.MECHANISMS)
def test_a_mechanism(tmp_path, name):
    model, settings = ON.get(name, "huggett"), ":width=12" * name.startswith("uct")
    if name == "policy":
        source = "def first(observations, legal):\n    return legal.argmax(axis=1)\n"
        (tmp_path / "first.py").write_text(source)
        settings = f":function={tmp_path / 'first.py'}:first"
    elif name == "mbpo":
        settings = ":neurons=8,members=2,updates=1,model_updates=1,interval=10,warmup=10"
    mine = copied(tmp_path, builtin.MECHANISMS[name])
    assert_same(numbers(model, model, mine + settings), numbers(model, model, name + settings))
