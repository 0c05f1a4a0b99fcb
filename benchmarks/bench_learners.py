"""Learners, beside the same algorithms in plain Python and NumPy."""

import time

import numpy as np
from scipy.stats import betabinom
from timing import Row, best_of, show

import decisim as ds

ACCEPT, PLANNING = 0, 50


def numpy_learner(steps, planning):
    """Q-learning or Dyna-Q on McCall, with its random numbers drawn in advance."""
    rng = np.random.default_rng(0)
    offers = rng.choice(61, steps + 1, p=betabinom.pmf(range(61), 60, 200, 100)).tolist()
    draws, plans = rng.random((steps, 2)).tolist(), rng.random((steps, planning, 2)).tolist()
    values, followers, tried = np.zeros((62, 2)), {}, []

    def update(wage, action, after):
        reward = 10 * wage if action == ACCEPT else 25
        values[wage, action] += 0.1 * (reward + 0.9 * values[after].max() - values[wage, action])

    for step, (explores, guess) in enumerate(draws):
        wage = offers[step]
        action = int(2 * guess) if explores < 0.3 else int(values[wage].argmax())
        after = 61 if action == ACCEPT else offers[step + 1]
        update(wage, action, after)
        if planning:
            if (wage, action) not in followers:
                tried.append((wage, action))
            followers.setdefault((wage, action), []).append(after)
        for which, outcome in plans[step]:
            pair = tried[int(which * len(tried))]
            update(*pair, followers[pair][int(outcome * len(followers[pair]))])


def a_step(model, mechanism, steps, **parameters):
    simulation, times = ds.Simulation(model, mechanism, **parameters), []
    simulation.advance(steps)
    for _ in range(3):
        before, began = simulation.agent_steps, time.perf_counter()
        simulation.advance(steps)
        times.append((time.perf_counter() - began) / (simulation.agent_steps - before))
    return min(times)


def size_of(part, counted=None):
    """The bytes of all arrays in a learner, spare room included."""
    counted = set() if counted is None else counted
    if id(part) in counted or isinstance(part, ds.Model):
        return 0
    counted.add(id(part))
    if isinstance(part, ds.Compiled):
        return sum(size_of(inner, counted) for inner in vars(part).values())
    return part.nbytes if isinstance(part, np.ndarray) else 0


def memory(model, mechanism, steps, **parameters):
    simulation = ds.Simulation(model, mechanism, **parameters)
    simulation.advance(steps)
    return size_of(simulation.mechanisms[0])


def measure():
    peer = best_of(lambda: numpy_learner(50_000, 0)) / 50_000
    ours = a_step("mccall", "q-learning", 2_000_000)
    yield Row("Q-learning step, mccall", ours, "s", "NumPy", peer)
    yield Row("Q-learning step, huggett", a_step("huggett", "q-learning", 2_000_000), "s")
    peer = best_of(lambda: numpy_learner(2000, PLANNING)) / 2000 / PLANNING
    ours = a_step("mccall", "dyna-q", 100_000) / PLANNING
    yield Row("Dyna planning update, mccall", ours, "s", "NumPy", peer)
    yield Row("Dyna planning update, huggett", a_step("huggett", "dyna-q", 10**5) / PLANNING, "s")
    yield Row("aco step with its planning, mccall", a_step("mccall", "aco", 500_000), "s")
    valley = {"agents": 200, "map_seed": 1}
    for name in ("q-learning:exploration=0.1", "aco", "aco:shared=memory"):
        ours = a_step("forage", name, 300, **valley)
        yield Row(f"Forager's step, {name}", ours, "s")
    crowd = {"agents": 10_000, "size": "500x500", "map_seed": 1}
    yield Row("Forager's step, aco, 10,000 founders", a_step("forage", "aco", 20, **crowd), "s")
    for name in ("q-learning", "aco:shared=memory"):
        ours = memory("forage", name, 10, **crowd)
        yield Row(f"Private tables of 10,000 foragers, {name}", ours, "B")
    for steps in (10_000, 100_000):
        ours = memory("mccall", "dyna-q", steps, max_wage=99_999)
        dense = 8 * 2 * 100_000**2
        yield Row(f"dyna-q, 100,000 states, {steps:,} steps", ours, "B", "a dense model", dense)


if __name__ == "__main__":
    show(measure())
