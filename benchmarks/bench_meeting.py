"""Worlds in which agents meet, beside Mesa and hand-written Numba, and with a million agents.

`python benchmarks/bench_meeting.py outcomes` shows that the three give the same results.
"""

import json
import subprocess
import sys
import time

import numpy as np
import peers_meeting as peers
from timing import Row, best_of, show

import decisim as ds

RUNS, MESA_RUNS = 100, 3
SMALL = {
    "schelling": {"steps": 20, "size": (40, 40), "agents": 1000, "radius": 1, "min_alike": 3},
    "wolf-sheep": {"steps": 100, "size": (25, 25), "sheep": 60, "wolves": 40}
    | {"regrowth_time": 20, "sheep_births": 0.2, "wolf_births": 0.1},
    "flocking": {"steps": 100, "agents": 200, "extent": 100.0, "vision": 5.0},
}
LARGE = {
    "schelling": {"steps": 20, "size": (100, 100), "agents": 8000, "radius": 2, "min_alike": 8},
    "wolf-sheep": {"steps": 100, "size": (100, 100), "sheep": 1000, "wolves": 500}
    | {"regrowth_time": 10, "sheep_births": 0.4, "wolf_births": 0.2},
    "flocking": {"steps": 100, "agents": 400, "extent": 150.0, "vision": 15.0},
}
CASES = [
    (world, label, cases[world])
    for world in SMALL
    for label, cases in (("small", SMALL), ("large", LARGE))
]
# A small case, and what gives it a million agents at the same density and share of the ill.
MILLIONS = {
    "schelling": (SMALL["schelling"], {"size": (1265, 1265)}),
    "flocking": (SMALL["flocking"], {"extent": 7071.0}),
    "epidemic": ({"steps": 30, "degree": 10}, {"infected": 5000}),
}
MILLION = """
import json, sys, time, decisim as ds
world, small, large = json.loads(sys.argv[1])
ds.run(world, "rule", jobs=1, **small)
began = time.perf_counter()
runs = ds.run(world, "rule", jobs=1, **small | large | {"agents": 10**6}).runs
print((time.perf_counter() - began) / runs["agent_steps"].sum())
print(1024 * int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]))
"""


def ours(world, settings):
    return ds.run(world, "rule", runs=RUNS, jobs=1, **settings).runs


def theirs(program, settings, runs):
    return np.array([program(seed, settings) for seed in range(runs)])


def whole_runs(world, label, settings):
    work = f"A run of `{world}`, {label}"
    each = best_of(lambda: ours(world, settings)) / RUNS
    began = time.perf_counter()
    theirs(peers.MESA[world], settings, MESA_RUNS)
    yield Row(work, each, "s", "Mesa", (time.perf_counter() - began) / MESA_RUNS)
    by_hand = best_of(lambda: theirs(peers.NUMBA[world], settings, RUNS)) / RUNS
    yield Row(work, each, "s", "Numba by hand", by_hand)


def million(world, small, large):
    """Set-up and recording count on both sides. A process of its own gives the peak of memory."""
    command = [sys.executable, "-c", MILLION, json.dumps([world, small, large])]
    each, peak = map(float, subprocess.check_output(command).split())
    small_each = best_of(lambda: ours(world, small)) / ours(world, small)["agent_steps"].sum()
    yield Row(f"An agent-step of `{world}`, with a million agents", each, "s")
    yield Row("The same, as a multiple of the small case's", each / small_each, "x")
    yield Row("Its peak memory", peak, "B")


def measure():
    for case in CASES:
        yield from whole_runs(*case)
    for world, (small, large) in MILLIONS.items():
        yield from million(world, small, large)


def show_outcomes(mesa_runs=20):
    print("| Case | Metric, ± its standard error | decisim | Mesa | Numba by hand |")
    print("|---|---|---|---|---|")
    for world, label, settings in CASES:
        samples = (
            ours(world, settings).select(peers.METRICS[world]).to_numpy(),
            theirs(peers.MESA[world], settings, mesa_runs),
            theirs(peers.NUMBA[world], settings, RUNS),
        )
        for index, metric in enumerate(peers.METRICS[world]):
            columns = (sample[:, index] for sample in samples)
            cells = (f"{c.mean():.4g} ± {c.std(ddof=1) / np.sqrt(len(c)):.2g}" for c in columns)
            print(f"| `{world}`, {label} | `{metric}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:] == ["outcomes"]:
        show_outcomes()
    else:
        show(measure())
