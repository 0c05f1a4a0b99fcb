"""Random `step` programs, from a grammar of what the manual allows, and their comparison.

For a long search: `python tests/native/programs.py FIRST_SEED LAST_SEED`.
"""

import collections
import linecache
import math
import operator
import random
import sys
import types
import warnings

import numpy as np

import decisim as ds
from decisim.core.scope import Scope
from decisim.native import Binding, explained, kernel

WHOLE_TYPES = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
HEADER = """
import math
import numpy as np

SMALL, HALF, STEPS, RATES = 3, 0.5, (2, -1, 0), (0.25, -1.5, 4.0)
COUNTS, PRICES, TABLE = [4, 0, -3], [2.5, 0.0, -1.0], np.array([7, -2, 1])

class Till(ds.Compiled):
    def __init__(self):
        self.count, self.cash = 1, 0.5

class Base(ds.Model):
    size: int = 3
    rate: float = 0.7
    bonus = 2

    def setup(self):
        self.state = {"i": ds.Integer(-2**61, 2**61), "j": ds.Integer(-9, 9), "x": ds.Real()}
        self.actions = 3
        self.total, self.level, self.till = 0, 1.5, Till()
        self.counts, self.prices = [1, -2, 5], [0.1, 2.0, -3.5]
        self.flags = np.array([True, False, True])
        self.float32, self.float64 = np.float32([0.1, 2, -3]), np.array([0.1, 2.675, -3])
        self.shops = ds.records(3, sold=int, cash=float)
        self.shops["sold"], self.shops["cash"] = (1, 0, -4), (0.5, 2, 3)
        self.stock, self.grid = ds.Shared([5, 0, 2]), ds.Shared(np.ones((3, 3)))
        self.bytes, self.stalls = ds.Shared(np.uint8([1, 2, 250])), ds.Shared(self.shops)
        for name in WHOLE_TYPES:
            setattr(self, name, np.array([3, 0, 120], name))
"""


class Grammar:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.wholes, self.reals, self.helpers = [], [], False

    def pick(self, *forms):
        """Each form is a text in which {i}, {x}, {b}, {k} and {e} stand for smaller expressions."""
        return self.rng.choice(forms)

    def fill(self, form, depth):
        makers = {
            "i": self.whole,
            "x": self.real,
            "b": self.truth,
            "k": self.index,
            "e": self.exponent,
        }
        for key, make in makers.items():
            while f"{{{key}}}" in form:
                form = form.replace(f"{{{key}}}", make(depth - 1), 1)
        return form

    def exponent(self, depth):
        """Small, since plain Python would work out a huge power in full."""
        return self.fill(
            self.pick("0", "2", "(-1)", "action", "(action - 2)", "state.j", "({i} % 70)"), depth
        )

    def index(self, depth):
        if self.rng.random() < 0.04:
            return self.whole(depth)
        return self.fill(
            self.pick("0", "1", "2", "-1", "action", "action - 3", "int({i}) % 3"), depth
        )

    def whole(self, depth):
        if depth <= 0 or self.rng.random() < 0.2:
            return self.pick(
                *("0", "1", "2", "(-1)", "7", "100", "SMALL", "action", "state.i", "state.j"),
                *("self.size", "self.bonus", "self.total", "self.till.count", *self.wholes * 3),
                self.pick("5", "3", "4_000_000_000", "2**62"),
            )
        operation = self.pick(*"+-*+-*", "//", "%", "&", "|", "^")
        form = self.pick(
            *[f"({{i}} {operation} {{i}})"] * 8,
            *[f"self.{self.pick(*WHOLE_TYPES)}[{{k}}]"] * 3,
            *("(-{i})", "(~{i})", "abs({i})", "min({i}, {i})", "max({i}, {i}, {i})", "({i} ** 2)"),
            *("({i} << {e})", "({i} >> {e})", "int({x})", "round({x})", "int({i})", "({i} + {b})"),
            *("math.floor({x})", "math.ceil({x})", "({i} if {b} else {i})", "divmod({i}, {i})[1]"),
            *("STEPS[{k}]", "COUNTS[{k}]", "TABLE[{k}]", "self.counts[{k}]", "self.stock[{k}]"),
            *("self.shops[{k}].sold", "self.stalls[{k}].sold", "self.bytes[{k}]", "len(COUNTS)"),
            *("sum(COUNTS)", "self.stock.sum()", "chance.integer(-2, 2)", "({i} or {i})"),
            *("({b} + {b})", "(2 ** abs(state.j) % 5)", "int(self.float64.argmax())"),
            *["self.count({i})", "twice({i})"] * self.helpers,
        )
        return self.fill(form, depth)

    def real(self, depth):
        if depth <= 0 or self.rng.random() < 0.2:
            return self.pick(
                *("0.0", "0.1", "2.5", "(-1.5)", "HALF", "state.x", "self.rate", "self.level"),
                *("self.till.cash", *self.reals * 3, self.pick("1e-3", "3.0", "1e200", "math.inf")),
            )
        function = self.pick("sqrt", "log", "exp", "sin", "tanh", "log1p", "asin", "fabs", "log10")
        form = self.pick(
            *[f"({{x}} {self.pick(*'+-*/+-*', '//', '%')} {{x}})"] * 5,
            *[f"({{x}} {self.pick(*'+-*/')} {{i}})"] * 3,
            *[f"math.{function}({{x}})"] * 2,
            *("({i} / {i})", "(-{x})", "abs({x})", "min({x}, {x})", "max({x}, {i})", "float({i})"),
            *("({x} ** {x})", "({x} ** {e})", "({i} ** {e})", "(2 ** -{e})", "pow({i}, {e})"),
            *(
                "round({x}, {k})",
                "({x} if {b} else {i})",
                "RATES[{k}]",
                "PRICES[{k}]",
                "({x} * {b})",
            ),
            *("self.prices[{k}]", "self.float32[{k}]", "self.float64[{k}]", "self.grid[{k}, {k}]"),
            *("self.grid[{k}][{k}]", "self.grid.mean()", "self.stalls[{k}].cash", "max(PRICES)"),
            *("chance.uniform(-1, 1)", "np.exp(min({x}, 3.0))", "math.pow({x}, {x})"),
            *["self.tax({x})", "self.share", "self.scale({x}, by={x})"] * self.helpers,
        )
        return self.fill(form, depth)

    def truth(self, depth):
        sign = self.pick("<", "<=", "==", "!=", ">", ">=")
        form = self.pick(
            *[f"({{i}} {sign} {{i}})", f"({{x}} {sign} {{x}})", f"({{i}} {sign} {{x}})"] * 2,
            *(
                "({b} and {b})",
                "({b} or {b})",
                "(not {b})",
                "(not {i})",
                "bool({x})",
                "({b} & {b})",
            ),
            *("({i} in STEPS)", "({i} in COUNTS)", "(0 <= {i} < {i})", "self.flags[{k}]"),
            *("chance.flip(0.5)", "math.isfinite({x})"),
        )
        return self.fill(form, depth) if depth > 0 else self.pick("True", "(action == 1)")

    def block(self, depth, count):
        return [line for _ in range(count) for line in self.statement(depth)]

    def statement(self, depth):
        kind = self.rng.random()
        if depth > 0 and kind < 0.3:
            head = self.fill(
                self.pick(
                    *["if {b}:", "if {i}:"] * 2,
                    *("for n in range(int({i}) % 4):", "for n in STEPS:", "for n in self.counts:"),
                    *("for n in self.stock:", f"for n in self.{self.pick(*WHOLE_TYPES)}:"),
                    "while turns < 5 and {b}:",
                ),
                3,
            )
            known = list(self.wholes), list(self.reals)
            self.wholes += ["n"] * head.startswith("for")
            body = ["turns += 1", *self.block(depth - 1, self.rng.randint(1, 2))]
            if not head.startswith("if") and self.rng.random() < 0.3:
                body += [self.fill("if {b}:", 2), "    " + self.pick("break", "continue")]
            if self.rng.random() < 0.85:  # Otherwise a variable may be used that was never set.
                self.wholes, self.reals = known
            other = (
                ["else:", *indented(self.block(0, 1))] if head[:2] == "if" and kind < 0.1 else []
            )
            return [head, *indented(body), *other]
        if kind < 0.55:
            is_whole = self.rng.random() < 0.5
            name = self.pick(*("abc" if is_whole else "uvw"))
            names = self.wholes if is_whole else self.reals
            sign = self.pick("=", "+=", "*=", "-=") if name in names else "="
            line = self.fill(f"{name} {sign} {'{i}' if is_whole else '{x}'}", 3)
            names.append(name)
            return [line]
        form = self.pick(
            *("state.i = {i}", "state.i += {i}", "state.x = {x}", "state.x -= {i}"),
            *("self.total += {i}", "self.level = {x}", "self.till.count += {i}"),
            *("self.till.cash *= {x}", "self.stock[{k}] += {i}", "self.grid[{k}, {k}] = {x}"),
            *("self.bytes[{k}] += {i}", "self.stalls[{k}].sold -= {i}", "self.grid *= 0.5"),
            *("self.stock[:] = int({i})", "self.grid[{k}][{k}] += {x}", "self.stock[{k}] = {x}"),
            "state.i, state.x = {i}, {x}",
        )
        return [self.fill(form, 3)]

    def function(self, head, result, wholes=(), reals=(), decorator=None):
        self.wholes, self.reals = list(wholes), list(reals)
        value = self.fill(result, 3)
        while any(name in value for name in ("self", "state", "action", "chance")):
            value = self.fill(result, 3)
        return [*[decorator] * bool(decorator), f"def {head}:", f"    return {value}"]

    def program(self):
        lines = self.function("twice(m)", "{i}", wholes="m")
        lines += ["class Parent(Base):"]
        lines += indented(self.function("tax(self, y)", "{x}", reals="y"))
        lines += indented(self.function("other(self, y)", "{x}", reals="y"))
        lines += indented(self.function("count(self, m)", "{i}", wholes="m"))
        lines += indented(self.function("scale(self, y, by=2.0)", "{x}", reals=["y", "by"]))
        lines += indented(["@property", "def share(self):", "    return self.level / 2"])
        mixin = self.pick(
            self.function("tax(self, y)", "{x}", reals="y"),
            self.function("tax(y)", "{x}", reals="y", decorator="@staticmethod"),
            ["def count(self, m):", "    return Parent.count(self, m) + self.bonus"],
            ["bonus, size = 5, 4"],
        )
        lines += ["class Mixin:", *indented(mixin)]
        lines += [f"class Program({self.pick('Mixin, Parent', 'Parent, Mixin', 'Parent')}):"]
        chosen = self.pick("pass", "pass", "self.tax = self.other", "self.count = twice")
        lines += indented(["def setup(self):", "    Base.setup(self)", f"    {chosen}"])
        self.wholes, self.reals, self.helpers = [], [], True
        body = ["turns = 0", *self.block(2, self.rng.randint(1, 4)), self.fill("return {x}", 3)]
        lines += indented(["def step(self, state, action, chance):", *indented(body)])
        return HEADER + "\n".join(lines) + "\n"


def indented(lines):
    return [f"    {line}" for line in lines]


class Plain:
    """An ordinary object, but for the documented rule that a number keeps its first type."""

    def __setattr__(self, name, value):
        first = getattr(self, name, None)
        if type(first) in (int, float):
            value = operator.index(value) if type(first) is int else float(value)
            if type(first) is int and not -(2**63) <= value < 2**63:
                raise OverflowError
        vars(self)[name] = value


WITHOUT_DECISIM = types.SimpleNamespace(
    Model=Plain, Compiled=Plain, Shared=np.array, Integer=range, Real=float, records=ds.records
)


def defined(source, library, name, names=()):
    linecache.cache[name] = len(source), None, source.splitlines(True), name
    scope = dict(names) | {"ds": library, "WHOLE_TYPES": WHOLE_TYPES, "__name__": "__main__"}
    exec(compile(source, name, "exec"), scope)
    return scope["Program"]


@kernel
def compiled_step(model, state, action, chance):
    return model.step(state, action, chance)


def outcome(model, state, reward):
    numbers = [
        reward,
        state.i,
        state.x,
        model.total,
        model.level,
        model.till.count,
        model.till.cash,
    ]
    arrays = model.stock, model.grid, model.bytes, model.stalls["sold"]
    return numbers + [number for array in arrays for number in array.ravel().tolist()]


def in_python(cls, fields, action):
    """The numbers after a step, or the error; and whether NumPy warned."""
    model, state = cls(), Plain()
    model.setup()
    vars(state).update(fields)
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        try:
            reward = model.step(state, action, ds.Chance(action))
            found = outcome(model, state, float(reward))
        except Exception as error:
            found = error
    return found, [str(each.message) for each in warned]


def in_machine_code(cls, fields, action, imagined):
    """The same, on the model or on a planner's view of it. No cross-check stands in between."""
    real = cls().prepare()
    real._lay_out(Binding())
    model, state = real, real.new_state(**fields)
    before = outcome(real, state, 0)
    if imagined:
        model = real.private_view(Scope())
        model._lay_out(Binding())
    try:
        with explained():
            reward = compiled_step(model, state, action, ds.Chance(action).pack())
    except ds.RunError as error:
        return error
    assert not imagined or outcome(real, real.new_state(**fields), 0) == before
    return outcome(model, state, float(reward))


def is_same(first, second):
    if isinstance(first, int) or not (math.isfinite(first) and math.isfinite(second)):
        return first == second or (first != first and second != second)
    return math.isclose(first, second, rel_tol=1e-5, abs_tol=1e-7)


# Compiled code stops here, where Python goes on with a complex number or a huge whole one, or where
# a number may or may not have a small NumPy type that it would overflow.
STRICTER = (
    "64 bits",
    "too large",
    "not a real number",
    "negative shift",
    "does not fit",
    "Convert it",
)


def verdicts(seed):
    """How each of a program's steps compares. What starts with "WRONG" is a fault of ours."""
    source, rng = Grammar(seed).program(), random.Random(seed)
    plain, ours = (defined(source, each, f"<program {seed}>") for each in (WITHOUT_DECISIM, ds))
    for action in (0, 1, 2) * 3:
        fields = {"i": rng.choice([0, 1, -3, 40]), "j": rng.randint(-9, 9)}
        fields["x"] = rng.choice([0.0, 0.25, -2.0, 2.675, rng.uniform(-5, 5)])
        expected, warned = in_python(plain, fields, action)
        try:
            got = in_machine_code(ours, fields, action, imagined=seed % 2)
        except ds.CompileError as error:
            yield "refused" if f"<program {seed}>:" in str(error) else "WRONG: no line", str(error)
            return
        details = f"{fields}, action {action}: {expected!r} against {got!r}"
        if isinstance(got, Exception):
            if isinstance(expected, Exception):
                yield "both raise", details
            elif warned or any(words in str(got) for words in STRICTER):
                yield "raises where Python warns or leaves 64 bits", details
            else:
                yield "WRONG: only compiled code raises", details
        elif isinstance(expected, Exception):
            yield "WRONG: only Python raises", details
        elif all(map(is_same, expected, got)):
            yield "equal", details
        else:
            yield "WRONG: another number", f"{details} {warned}"


if __name__ == "__main__":
    counts = collections.Counter()
    for seed in range(int(sys.argv[1]), int(sys.argv[2])):
        found = dict(verdicts(seed))
        counts.update(found.keys())
        for verdict, details in found.items():
            if verdict.startswith(("WRONG", "refused")):
                print(seed, verdict, details, flush=True)
    print("Programs by verdict:", dict(counts))
