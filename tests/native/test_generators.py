"""Generator expressions, `any`, `all`, keys and `:=` mean what they do in Python."""

import numpy as np
import pytest

import decisim as ds

DIGITS = (3, 1, 4, 1, 5)


class Loops(ds.Model):
    def setup(self):
        self.state, self.actions = {f"v{n}": ds.Real() for n in range(14)}, 2
        self.array, self.items, self.calls = np.array([2.0, -1, 7]), [1, 2, 3], 0

    def is_large(self, number):
        self.calls += 1
        return number > 3

    def step(self, state, action, chance):
        k = chance.integer(1, 3)
        state.v0 = sum(x * k for x in DIGITS if x > 1)
        state.v1 = any(self.is_large(x) for x in DIGITS) + 10 * self.calls
        state.v2 = all(x > 0 for x in self.array) + 2 * all(self.items) + 4 * any(self.array)
        state.v3 = max(x - k for x in self.array) + min(x for x in DIGITS)
        state.v4 = sum(sum(i * j for j in range(i)) for i in range(5))
        state.v5 = max(range(5), key=lambda i: -abs(i - k - 0.5))
        state.v6 = min(self.array, key=lambda x: abs(x - k))
        state.v7 = sum([sum(j for j in range(i)) for i in range(4)])
        n = 0
        while any(n < x for x in DIGITS):
            n += 1
        state.v8 = n
        state.v9 = sum(a * b for a in DIGITS for b in self.items if a != b)
        state.v10 = sorted(-x for x in DIGITS)[0] + float(k > 1)
        state.v11 = sum((x for x in DIGITS), 0.5) + ds.mean(x for x in DIGITS)
        for i in range(3):
            state.v12 += sum(i * x for x in DIGITS) + (1 if any(x == i for x in DIGITS) else 0)
        state.v13 = sum(chance.sample(DIGITS, 2)) + sum(x for x in range(0))
        return (first := state.v0) + first


def test_they_give_pythons_answers():
    compiled, plain = (ds.Simulation(Loops, "random", debug=debug) for debug in (False, True))
    compiled.advance(6)
    plain.advance(6)
    assert compiled.agents().equals(plain.agents())


def test_a_generator_that_is_kept_is_refused_at_its_line():
    class Kept(Loops):
        def step(self, state, action, chance):
            later = (x for x in DIGITS)
            return sum(later) + sum(later)

    with pytest.raises(ds.CompileError, match=r"(?s)straight to a function.*later = "):
        ds.Simulation(Kept, "random")


def test_the_largest_of_nothing_raises_at_its_line():
    class Empty(Loops):
        def step(self, state, action, chance):
            return max(range(self.calls), key=lambda x: -x)

    with pytest.raises(ds.RunError, match=r"(?s)ValueError.*return max"):
        ds.run(Empty, "random", steps=1)
