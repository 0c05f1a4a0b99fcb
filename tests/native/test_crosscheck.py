"""The first calls of newly compiled code are compared with plain Python."""

import subprocess
import sys

import numpy as np
import pytest

import decisim as ds
from decisim.native.users import crosscheck


@pytest.fixture(autouse=True)
def _unchecked(monkeypatch):
    """As if nothing had passed before, and with time for it however busy the machine is."""
    monkeypatch.setattr(crosscheck, "_verdicts", {})
    monkeypatch.setattr(crosscheck, "cache", Forgetful)
    monkeypatch.setattr(crosscheck, "_SECONDS", 0.3)
    monkeypatch.setattr(crosscheck, "_MAIN_SECONDS", 0.3)


class Forgetful:
    read = write = staticmethod(lambda *_: None)


def is_whole(flag):
    """Numba gives a variable one type, so for True this is 0 when compiled, and 1 in Python."""
    number = 1 if flag else 0.5
    return int(isinstance(number, int))


class Field(ds.World):
    agents = 2
    cells: int = 3

    def setup(self):
        self.state, self.actions = {"age": ds.Integer(0, 99), "mark": ds.Integer(0, 1)}, 2
        self.crop = ds.Shared(np.zeros(self.cells))

    def step(self, state, action, chance):
        state.age += 1
        self.crop[-1] += is_whole(state.age == 3)
        return 0


@pytest.mark.parametrize("cells", [3, 2_000_000])
def test_a_difference_stops_every_run_and_names_its_step_and_value(cells):
    message = (
        r"test_crosscheck.py:\d+: at step 3, with state=State\(age=2, .* "
        r"self.crop\[.*\] is 0.0 when compiled, but 1.0 in"
    )
    for _ in range(2):
        with pytest.raises(ds.CompileError, match=message):
            ds.run(Field, "random", steps=10, runs=3, cells=cells)
    assert any("at step 3" in each.text for each in ds.check(Field) if each.kind == "problem")


class Fickle(ds.Mechanism):
    def setup(self, task):
        self.turns = np.zeros(task.agents, dtype=int)

    def decide(self, model, agent, state, chance):
        self.turns[agent] += 1
        return 1 - is_whole(self.turns[agent] == 4)


def test_a_mechanism_is_checked_too():
    with pytest.raises(
        ds.CompileError, match=r"at step 4, .* the result is 1.0 when compiled, but 0"
    ):
        ds.Simulation("mccall", Fickle).advance(10)


class Tenths(ds.World):
    """NumPy adds ten tenths in pairs and gets 1, and Numba one by one and gets less."""

    agents = 1

    def setup(self):
        self.state, self.actions = {"x": ds.Real()}, 1
        self.tenths, self.single = np.full(10, 0.1), np.full(3, 0.1, dtype=np.float32)
        self.calls = ds.Shared([0])

    def step(self, state, action, chance):
        print("step")
        self.calls[0] += 1
        total = self.tenths.sum()
        state.x = 1e20 * (total - 1) + np.exp(self.single).sum()
        return 100 * int(total) + 10 * (total == 1) + chance.integer(0, 1)


def test_rounding_does_not_trip_it_and_it_leaves_no_trace(capsys):
    assert np.full(10, 0.1).sum() == 1
    checked = ds.Simulation(Tenths, "random")
    checked.advance(5)
    assert capsys.readouterr().out == "step\n" * 5
    assert checked.model.calls[0] == 5
    for verdict in crosscheck._verdicts.values():
        verdict.calls = 0
    direct = ds.Simulation(Tenths, "random")
    direct.advance(5)
    assert direct.history.series()["reward"][1:].max() <= 1
    np.testing.assert_equal(checked.history.series(), direct.history.series())


def test_a_step_that_is_too_slow_in_python_is_given_up(monkeypatch):
    monkeypatch.setattr(crosscheck, "_MAIN_SECONDS", 0.01)

    class Slow(Field):
        def step(self, state, action, chance):
            self.crop[0] += 1
            total = 0
            for number in range(10**12):  # The compiler sees through it.
                total = number
            return total

    simulation = ds.Simulation(Slow, "random", agents=1)
    simulation.advance(2)
    assert simulation.model.crop[0] == 2


PROGRAM = """
import sys
import decisim as ds
from decisim.native.callbacks import Hook

class Coin(ds.Model):
    def setup(self):
        self.state, self.actions = {"side": ds.Integer(0, 1)}, 1

    def step(self, state, action, chance):
        return chance.integer(0, 5)

calls, call = [], Hook.call
Hook.call = lambda hook, *rest: calls.append(hook.name) or call(hook, *rest)
ds.Simulation(Coin, "random").advance(1000)
print(calls.count("live"))
"""


def test_the_verdict_is_kept_with_the_compiled_code(tmp_path):
    (tmp_path / "coin.py").write_text(PROGRAM)
    first, second = (
        int(subprocess.check_output([sys.executable, tmp_path / "coin.py"])) for _ in range(2)
    )
    assert first > 0
    assert second == 0
