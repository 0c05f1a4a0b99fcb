"""Games and imagined agents, against a loop written by hand and against real steps."""

import tempfile
import time

import numba
import numpy as np
from timing import Row, best_of, show

import decisim as ds

STEPS = 3_000_000
VALLEY = {"agents": 400, "map_seed": 1}


@numba.njit(cache=False)
def pricing_by_hand(profits, first_values, steps, decay, seed):
    """Two Q-learners who keep each row's best price, and look again only when its value falls."""
    np.random.seed(seed)
    prices = len(profits)
    values = np.empty((2, prices * prices, prices))
    values[:] = first_values
    best = np.full((2, prices * prices), first_values.argmax())
    chosen, state, exploration, total = np.zeros(2, np.int64), 0, 1.0, 0.0
    fade = np.exp(-decay)
    for step in range(steps):
        for firm in range(2):
            explores = np.random.random() < exploration
            chosen[firm] = np.random.randint(prices) if explores else best[firm, state]
        after = chosen[0] * prices + chosen[1]
        for firm in range(2):
            own, row = chosen[firm], values[firm, state]
            profit, old = profits[own, chosen[1 - firm]], row[own]
            target = profit + 0.95 * values[firm, after, best[firm, after]]
            row[own] += 0.15 * (target - old)
            if row[own] < old if own == best[firm, state] else row[own] >= row[best[firm, state]]:
                best[firm, state] = row.argmax()
            total += profit * (step >= steps - steps // 5)
        state, exploration = after, exploration * fade
    return total / (2 * (steps // 5))


def a_step(model, mechanism, steps, **parameters):
    """The time of an agent's step, with its decision, from the start of a run."""
    times = []
    for _ in range(4):
        simulation = ds.Simulation(model, mechanism, **parameters)
        began = time.perf_counter()
        simulation.advance(steps)
        times.append((time.perf_counter() - began) / simulation.agent_steps)
    return min(times[1:])


def an_imagined_step(model, others, **parameters):
    """What a planner's first decisions take beyond planning alone, for each step of another."""
    width, horizon, times, company = 25, 4, {}, []
    for imagined in ("none", others):
        planner = f"uct:width={width},horizon={horizon},others={imagined}"
        times[imagined] = a_step(model, planner, 1, **parameters)
    for seed in range(200):  # The size of the last cast in each of these ticks.
        simulation = ds.Simulation(model, f"uct:width=1,others={others}", seed=seed, **parameters)
        simulation.advance()
        company.append(simulation.mechanisms[-1].company.members.count - 1)
    return (times[others] - times["none"]) / (width * horizon * np.mean(company))


def measure():
    market = ds.Bertrand().prepare()
    profits = np.array([market.profit(price, market.weights) for price in range(market.prices)])
    peer = best_of(lambda: pricing_by_hand(profits, market.values_against_random, STEPS, 4e-6, 0))
    ours = best_of(lambda: ds.run("bertrand", "q-learning-2020", steps=STEPS, runs=3, jobs=1)) / 3
    yield Row("A bertrand learner's step", ours / 2 / STEPS, "s", "Numba by hand", peer / 2 / STEPS)
    for model, others, parameters in (
        ("forage", "greedy", VALLEY),
        ("wolf-sheep", "rule", {"size": "60x60", "sheep": 1000, "wolves": 500}),
        ("schelling", "rule", {"size": "80x80", "agents": 4000}),
        ("sugarscape", "rule", {}),
        ("flocking", "rule", {"agents": 800}),
        ("epidemic", "rule", {}),
    ):
        real = a_step(model, others, 20, **parameters)
        ours = an_imagined_step(model, others, **parameters)
        yield Row(f"An imagined step of another agent, {model}", ours, "s", "its real step", real)
    for mechanism in ("imitate", "ewa", "logit", "satisfice"):
        yield Row(f"A step in dilemma, {mechanism}", a_step("dilemma", mechanism, 50), "s")
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        ds.reproduce("calvano2020", folder)
        yield Row("reproduce calvano2020, on all cores", time.perf_counter() - began, "s")


if __name__ == "__main__":
    show(measure())
