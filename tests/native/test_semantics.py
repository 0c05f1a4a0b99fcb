"""Compiled code gives Python's answer, raises where Python raises, or is refused with its line."""

import functools
import inspect
import math
import re

import numpy as np
import pytest
from native import programs

import decisim as ds
from decisim.native import Binding, explained

A, B, GRID = [1, 2], [5, 3], [[1.0, 2.0], [3.0, 4.0]]
SHOPS = ds.records(1, sold=int)
LIMITS = {"most": 3}


class Settings:
    RATE = 0.25


class Base(ds.Model):
    gamma = 2
    count = 0

    def setup(self):
        self.state, self.actions = {"n": ds.Integer(-9, 9), "x": ds.Real()}, 2
        self.height, self.gaps = np.uint8([3, 200]), np.array([np.nan, 1.0])
        self.single, self.listed = np.float32([0.1]), [4, 7]
        self.coins = [ds.Odds([1, 0]), ds.Odds([0, 1])]
        self.shops, self.names, self.open = ds.records(1, sold=int), {"a": 1}, False
        self.grass = ds.Layer([[1.0]])

    def tax(self, income):
        return 0.0

    def half(self, income):
        return income / 2

    def step(self, state, action, chance):
        return 10 - self.tax(10)


def compiled(model, action=1):
    """One compiled step from n = 3 and x = 2.675, with no cross-check that could stand in."""
    if inspect.isfunction(model):
        model = type("Trial", (Base,), {"step": model})
    built = model().prepare()
    built._lay_out(Binding())
    with explained():
        state = built.new_state(n=3, x=2.675)
        return programs.compiled_step(built, state, action, ds.Chance().pack())


def formula(text):
    return programs.defined(
        f"def Program(self, state, action, chance):\n    return {text}\n",
        ds,
        f"<{text}>",
        globals() | {"math": math},
    )


ANSWERS = {
    "state.n ** (1 - self.gamma) + 2 ** -state.n + pow(2, -action)": 1 / 3 + 1 / 8 + 1 / 2,
    "B[2 ** (action - 1)] + 3 ** (state.n + 30) % 10": 3 + 3,
    "~self.height[0]": 252,
    "int(self.height[0]) - int(self.height[1])": -197,
    "round(state.x, 2) + round(0.5) + round(1250.0, -2)": 2.67 + 0 + 1200,
    "max(1.0, self.gaps[0]) + math.isnan(max(self.gaps[0], 1.0))": 2,
    "int(self.single[0] == 0.1) + (1 >> 70) + (-8 >> 70)": 0,
    "chance.pick(self.coins[-1]) + len(self.coins) + GRID[1][-1] + Settings.RATE": 7.25,
}


@pytest.mark.parametrize("text", ANSWERS)
def test_pythons_answer(text):
    assert compiled(formula(text)) == pytest.approx(ANSWERS[text], rel=1e-15)


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("int(math.sqrt(-action))", "ValueError: math domain error"),
        ("max(0.0, math.log(action - 1))", "ValueError: math domain error"),
        ("math.exp(1000 * action)", "OverflowError"),
        ("int(self.gaps[0])", "ValueError: cannot convert float NaN"),
        ("round(1e30 * action)", "OverflowError"),
        ("(-7 * action) ** 0.5", "not a real number"),
        ("(action - 1) ** -1", "ZeroDivisionError"),
        ("self.height[0] - self.height[1]", "overflows NumPy's uint8"),
        ("self.height[1] * 2", "overflows NumPy's uint8"),
        ("2**62 * (action + 1)", "overflows 64 bits"),
        ("(np.arange(3) ** -action).sum()", "no negative powers"),
        ("action << 63", "overflows 64 bits"),
        ("chance.pick(self.coins[action + 1])", "IndexError"),
    ],
)
def test_an_error_at_its_line(text, error):
    with pytest.raises(ds.RunError, match=rf"(?s):2: .*{error}.*return {re.escape(text)}"):
        compiled(formula(text))


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("max(A + B)", "make it a NumPy array"),
        ("max(self.listed * 2)", "make it a NumPy array"),
        ("1 if A else 0", "make it a NumPy array"),
        ("1 if self.listed else 0", "make it a NumPy array"),
        ("(self.height[0] > 0) + (self.height[1] > 0)", r"Put int\(\) around them"),
        ("~(action == 1)", "Write `not`"),
        ('self.names["a"]', "`names` of Trial, which holds a dict"),
        ("self.grass.levels()[0, 0]", "`levels` of Layer, which is for plain Python only"),
        ('LIMITS["most"]', "LIMITS"),
        ("(2 ** -np.arange(3)).sum()", "Make the base a float"),
        ("np.fill_diagonal(self.gaps.reshape(1, 2), 0) or 0", "read-only"),
        ("self.gaps.fill(0)", "read-only"),
        ("np.add(self.gaps, 1, self.gaps)[0]", "readonly"),
        ("(self.gaps.sort(), 0)[1]", "read-only"),
    ],
)
def test_a_refusal_with_the_way_out(text, advice):
    with pytest.raises(ds.CompileError, match=rf":2: .*{advice}"):
        compiled(formula(text))


def forgetful(self, state, action, chance):
    if action == 0:
        cost = 5.0
    return 10 - cost


def test_a_variable_that_no_branch_has_set():
    assert compiled(forgetful, action=0) == 5
    with pytest.raises(ds.RunError, match=r"(?s)UnboundLocalError: `cost`.*return 10 - cost"):
        compiled(forgetful)


def to_a_global(self, state, action, chance):
    SHOPS[0].sold += 1
    return 0


def to_records(self, state, action, chance):
    for shop in self.shops:
        shop["sold"] = 1
    return 0


def in_place(self, state, action, chance):
    gaps = self.gaps
    gaps += 1
    return 0


def counting_a_flag(self, state, action, chance):
    self.open += 1
    return 0


def through_flat(self, state, action, chance):
    self.gaps.flat[0] = 1
    return 0


def into_a_list(self, state, action, chance):
    shares = [0, 0]
    shares[action] = 0.5
    return shares[1]


def catching(self, state, action, chance):
    try:
        return 1 / action
    except Exception:
        return 0


@pytest.mark.parametrize(
    ("step", "advice"),
    [
        (to_a_global, "ds.Shared"),
        (to_records, "ds.Shared"),
        (in_place, "ds.Shared"),
        (counting_a_flag, "holds True or False"),
        (through_flat, "ds.Shared"),
        (into_a_list, "may have a fraction"),
        (catching, "cannot catch errors"),
    ],
)
def test_a_statement_that_is_refused(step, advice):
    with pytest.raises(ds.CompileError, match=rf"test_semantics.py:\d+: .*{advice}"):
        compiled(step)


class HalfTax:
    def tax(self, income):
        return income / 2


class ByMixin(HalfTax, Base):
    pass


class ByStatic(Base):
    @staticmethod
    def tax(income):
        return income / 2


class ByClass(Base):
    @classmethod
    def tax(cls, income):
        return income / cls.gamma


class BySetup(Base):
    def setup(self):
        super().setup()
        self.tax = self.half


class ByParameter(Base):
    scheme: object = ds.setting(lambda income: income / 2)

    def tax(self, income):
        return self.scheme(income)


@pytest.mark.parametrize("model", [ByMixin, ByStatic, ByClass, BySetup, ByParameter])
def test_a_method_is_found_as_python_finds_it(model):
    assert compiled(model) == 5


def test_an_override_that_cannot_be_compiled_is_not_passed_over():
    class ByPartial(Base):
        def setup(self):
            super().setup()
            self.tax = functools.partial(max, 5)

    with pytest.raises(ds.CompileError, match="`tax` of ByPartial, which holds a partial"):
        compiled(ByPartial)


def test_a_mixin_gives_a_hook_to_a_built_in_world():
    class Still:
        def legal(self, state, action):
            return action == 0

    simulation = ds.Simulation(type("Sessile", (Still, ds.Forage), {}), "random", size="5x5")
    simulation.advance()
    assert simulation.agents()["last_action"].to_list() == [0] * 10


@pytest.mark.parametrize("debug", [False, True])
def test_a_number_that_starts_on_the_class_counts_on(debug):
    class Counting(Base):
        def step(self, state, action, chance):
            self.count += 1
            return self.count

    simulation = ds.Simulation(Counting, "random", debug=debug)
    simulation.advance(3)
    assert (simulation.episode_totals()[0], simulation.model.count, Counting.count) == (6, 3, 0)


@pytest.mark.parametrize(
    ("text", "error"),
    [("10 + (-1) ** 0.5", "not a real number"), ("setattr(state, 'n', 2**64)", "64 bits")],
)
def test_plain_python_does_not_hide_these_either(text, error):
    with pytest.raises(ds.RunError, match=error):
        ds.Simulation(
            type("Trial", (Base,), {"step": formula(text)}), "random", debug=True
        ).advance()


@pytest.mark.parametrize("seed", range(16))
def test_a_random_program_does_what_python_does(seed):
    assert [each for each in programs.verdicts(seed) if each[0].startswith("WRONG")] == []


def test_true_is_a_reward_of_one():
    simulation = ds.Simulation(type("Trial", (Base,), {"step": formula("action < 2")}), "greedy")
    simulation.advance(3)
    assert simulation.episode_totals()[0] == 3
