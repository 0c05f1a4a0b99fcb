"""The exact solver and the bond market, beside QuantEcon's `DiscreteDP` on the same grid."""

import functools
import multiprocessing
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from timing import Row, best_of, show

import decisim as ds
from decisim.simulation.scoring import Scorekeeper

DISCOUNT, PRICE = 0.99322, 1.0128
INCOMES, INCOME_ODDS = np.array([0.1, 1.0]), np.array([[0.5, 0.5], [0.075, 0.925]])
# Value iteration takes thousands of sweeps at this discount.
METHODS = {
    "policy iteration": {"method": "policy_iteration"},
    "modified policy iteration, k=20": {"method": "modified_policy_iteration", "k": 20},
    "modified policy iteration, k=200": {"method": "modified_policy_iteration", "k": 200},
}


def peer_problem(price, points):
    from quantecon.markov import DiscreteDP
    from scipy.sparse import csr_matrix

    assets = np.linspace(-2, 4, points)
    cash = (INCOMES[:, None] + assets).ravel()
    states, actions = np.nonzero(cash[:, None] > price * assets)
    rewards = -2 / np.sqrt(cash[states] - price * assets[actions])
    successors = (actions[:, None] + [0, points]).astype(np.int32).ravel()
    firsts = np.arange(0, len(successors) + 1, 2, dtype=np.int32)
    odds = INCOME_ODDS[states // points].ravel()
    moves = csr_matrix((odds, successors, firsts), shape=(len(states), 2 * points))
    return assets, DiscreteDP(rewards, moves, DISCOUNT, states, actions)


def peer_price(method):
    """The same search: Brent's method, each solve starting from the last one's values."""
    from scipy.optimize import brentq

    values = None

    def excess_demand(price):
        nonlocal values
        assets, problem = peer_problem(price, 500)
        found = problem.solve(v_init=values, **method)
        values = found.v
        return found.mc.stationary_distributions[0] @ np.tile(assets, 2)

    return brentq(excess_demand, DISCOUNT + 0.005, DISCOUNT + 0.0225, xtol=1e-6)


def peak_memory():
    """Of this process, on Linux. `getrusage` would count its parent's too."""
    return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])


def our_saver():
    solve = functools.partial(ds.solve, "bond-market", fixed_price=PRICE, asset_points=5000)
    return best_of(solve, 2), peak_memory(), solve().policy


def peer_saver(method):
    peer_problem(PRICE, 50)[1].solve(**method)
    began = time.perf_counter()
    policy = peer_problem(PRICE, 5000)[1].solve(**method).sigma
    return time.perf_counter() - began, peak_memory(), policy


def alone(work, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def savers() -> Iterator[Row]:
    seconds, memory, policy = alone(our_saver)
    peers = {name: alone(peer_saver, method) for name, method in METHODS.items()}
    assert np.array_equal(policy, peers["policy iteration"][2])
    fastest = min(peers, key=lambda name: peers[name][0])
    work, peer = "the saver with 29 million pairs", f"QuantEcon, {fastest}"
    yield Row(f"Build and solve {work}", seconds, "s", peer, peers[fastest][0])
    yield Row(f"Peak memory for {work}", memory, "B", peer, peers[fastest][1])


def equilibria() -> Iterator[Row]:
    price = ds.solve("bond-market").metrics["price"]
    assert abs(price - peer_price(METHODS["policy iteration"])) < 3e-6
    peers = {name: best_of(functools.partial(peer_price, m), 1) for name, m in METHODS.items()}
    fastest = min(peers, key=peers.__getitem__)
    ours = best_of(lambda: ds.solve("bond-market"))
    work = "One bond equilibrium, 500 asset points"
    yield Row(work, ours, "s", f"QuantEcon, {fastest}", peers[fastest])


def checkpoints() -> Iterator[Row]:
    for model in ("mccall", "huggett"):
        simulation = ds.Simulation(model, "q-learning")
        scores, seconds, count = Scorekeeper(simulation), 0.0, 500
        scores.now()
        for _ in range(count):
            simulation.advance(20)
            began = time.perf_counter()
            scores.now()
            seconds += time.perf_counter() - began
        yield Row(f"Score a learner exactly on {model}", seconds / count, "s")


def measure() -> Iterator[Row]:
    yield from checkpoints()
    yield from equilibria()
    yield from savers()


if __name__ == "__main__":
    show(measure())
