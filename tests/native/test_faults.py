"""An author's mistake gives an error that quotes their line, and never a number."""

import inspect
import re

import numpy as np
import pytest

import decisim as ds

PRIZES = [1.0, 2.0, 3.0]


def prize(place):
    return PRIZES[place]


class Walk(ds.Model):
    fault: int = 0

    def setup(self):
        self.state, self.actions = {"place": ds.Integer(0, 5), "load": ds.Real()}, ("rest", "walk")
        self.table = np.zeros(2)

    def step(self, state, action, chance):
        state.place = min(5, state.place + action)
        if self.fault == 1:
            return prize(state.place)
        if self.fault == 2:
            return 1 / (state.place - 3)
        if self.fault == 3 and state.place == 2:
            return np.nan
        if self.fault == 4:
            state.place += 3
        if self.fault == 5 and state.place == 4:
            raise KeyError("too far")
        if self.fault == 6:
            return chance.flip(1.5)
        if self.fault == 7:
            state.load = np.inf
        return 0


def assert_quotes(error, message, source):
    assert message in str(error)
    line = int(re.search(r"test_faults\.py:(\d+): ", str(error))[1])
    assert source in inspect.getsourcelines(inspect.getmodule(Walk))[0][line - 1]


@pytest.mark.parametrize("debug", [False, True])
@pytest.mark.parametrize(
    ("fault", "message", "source"),
    [
        (1, "IndexError", "PRIZES[place]"),
        (2, "ZeroDivisionError", "1 / (state.place - 3)"),
        (3, "NaN", "def step"),
        (4, "outside its declared range 0 to 5", "def step"),
        (5, "too far", "raise KeyError"),
        (6, "probability from 0 to 1", "chance.flip(1.5)"),
        (7, "state.load became inf", "def step"),
    ],
)
def test_a_fault_in_a_run(fault, message, source, debug):
    with pytest.raises(ds.RunError) as caught:
        ds.Simulation(Walk(fault=fault), "random", debug=debug).advance(100)
    assert_quotes(caught.value, message, source)


def test_a_fault_in_a_plan():
    with pytest.raises(ds.RunError) as caught:
        ds.Simulation(Walk(fault=1), "uct").advance()
    assert_quotes(caught.value, "IndexError", "PRIZES[place]")


def fly(model, state, chance):
    return 2


def test_an_illegal_choice():
    with pytest.raises(ds.RunError) as caught:
        ds.Simulation(Walk, fly).advance()
    assert_quotes(caught.value, "chose 2, which is not legal in State(place=0", "def fly")


def misspelt(self, state, action, chance):
    return self.falt


def truncating(self, state, action, chance):
    state.place = state.place / 2
    return 0


def forgetful(self, state, action, chance):
    if action:
        return 1


def unseeded(self, state, action, chance):
    return np.random.rand()


def unsupported(self, state, action, chance):
    return len(sorted({"a": 1}, key=id))


def by_name(self, state, action, chance):
    return 1 if action == "walk" else 0


def writing(self, state, action, chance):
    self.table[0] = 1
    return 0


def too_short(self, state, action):
    return 0


def unreturned(self, state, action, chance):
    if action:
        ds.finish(0)
    return 0


def fractional(self, state, action, chance):
    return chance.integer(0, 2.5)


@pytest.mark.parametrize(
    ("step", "message", "source"),
    [
        (misspelt, "Did you mean 'fault'", "self.falt"),
        (truncating, "holds whole numbers", "state.place / 2"),
        (forgetful, "must return a number on every path", "def forgetful"),
        (unseeded, "Draw from `chance`", "def unseeded"),
        (unsupported, "cannot compile", "sorted("),
        (by_name, "compares a number with text", 'action == "walk"'),
        (unreturned, "unless you `return` it", "ds.finish(0)"),
        (fractional, "must be a whole number", "integer(0, 2.5)"),
        (writing, "read-only", "self.table[0] = 1"),
        (too_short, "3 more arguments", "def too_short"),
    ],
)
def test_a_step_that_cannot_be_compiled(step, message, source):
    with pytest.raises(ds.CompileError) as caught:
        type("Broken", (Walk,), {"step": step})().build()
    assert_quotes(caught.value, message, source)


def cheat(model, state, chance):
    state.load = 9
    return 0


def peek(model, state, chance):
    return model.step(state, 1, chance).real > 2


def wordy(model, state, chance):
    return "stay"


class Counting(ds.Rule):
    def setup(self, task):
        self.turns = 0

    def choose(self, model, state, chance):
        self.turns += 1
        return 0


@pytest.mark.parametrize(
    ("model", "rule", "message", "source"),
    [
        (Walk, cheat, "an agent's state is read-only", "state.load = 9"),
        ("forage", peek, "read-only here", "model.step(state, 1"),
        (Walk, wordy, "must return a number", "def wordy"),
        (Walk, Counting, "a rule has no memory", "self.turns += 1"),
    ],
)
def test_a_rule_that_oversteps(model, rule, message, source):
    with pytest.raises(ds.CompileError) as caught:
        ds.Simulation(model, rule)
    assert_quotes(caught.value, message, source)


def test_habits_from_other_tools_are_refused_and_not_ignored():
    class Constructed(Walk):
        def __init__(self):
            self.size = 3

    class Patched(Walk):
        pass

    Patched.fault = 2
    with pytest.raises(ds.InputError, match="write `setup` in place of `__init__`"):
        ds.Simulation(Constructed, "random")
    with pytest.raises(ds.InputError, match="set on the class"):
        Patched()


def test_a_layer_that_would_outlive_a_run_is_refused():
    pasture = ds.Layer([[1.0]]).pack()

    def with_layers(value):
        def setup(self):
            Walk.setup(self)
            self.grass = value

        return type("Grazing", (Walk,), {"setup": setup})()

    with pytest.raises(ds.InputError, match="anew for each run"):
        with_layers(pasture).prepare()


def test_odds_may_be_a_list():
    class Coin(Walk):
        def step(self, state, action, chance):
            return chance.pick([0.0, 1.0]) * action

    simulation = ds.Simulation(Coin, "greedy")
    simulation.advance(5)
    assert simulation.episode_totals()[0] == 5


@pytest.mark.parametrize("name", ["highest", "transition"])
def test_a_name_that_decisim_uses_is_refused(name):
    def setup(self):
        Walk.setup(self)
        setattr(self, name, 3)

    for members in ({"setup": setup}, {name: forgetful}):
        with pytest.raises(ds.InputError, match=f"uses the name `{name}`"):
            type("Clashing", (Walk,), members)().prepare()


def test_debugging_runs_what_cannot_be_compiled(capsys):
    class Chatty(Walk):
        def step(self, state, action, chance):
            print(f"{state!r}, {sorted({action: 1})}")
            return super().step(state, action, chance)

    ds.Simulation(Chatty, "greedy", debug=True).advance()
    assert "State(place=0, load=0.0), [1]" in capsys.readouterr().out


def problems(subject, **options):
    return [finding.text for finding in ds.check(subject, **options) if finding.kind == "problem"]


def test_check_passes_a_sound_model_and_rule():
    assert problems(Walk) == []
    assert problems("lazy", on="forage") == []


def test_check_finds_faults_and_what_would_fail_in_silence():
    class Misspelt(Walk):
        def is_legal(self, state, action):
            return action == 0

    class Meddling(Walk):
        def legal(self, state, action):
            state.load += 1
            return True

    assert "ZeroDivisionError" in problems(Walk, fault=2)[0]
    assert "Did you mean `legal`" in problems(Misspelt)[0]
    assert "an agent's state is read-only" in problems(Meddling)[0]
    assert "not legal" in problems(fly, on=Walk)[0]
