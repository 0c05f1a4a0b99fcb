"""Foraging rules and planners, beside Mesa, OpenSpiel and mctx."""

import inspect
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import peers_forage as peers
from timing import Row, best_of, show

import decisim as ds

MILLION = """
import resource, time, decisim as ds
ds.Simulation("forage", "greedy").advance()
began = time.perf_counter()
simulation = ds.Simulation("forage", "greedy", size="2000x2000", agents=10**6, consumption=2)
ready = time.perf_counter()
simulation.advance(20)
each = (time.perf_counter() - ready) / simulation.agent_steps
print(ready - began, each, 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


def per_agent_step(model, mechanism, steps, **options):
    """Seconds for each agent's step, in a population that has had time to settle."""
    simulation = ds.Simulation(model, mechanism, **options)
    times = []
    for _ in range(6):
        done, began = simulation.agent_steps, time.perf_counter()
        simulation.advance(steps)
        times.append((time.perf_counter() - began) / (simulation.agent_steps - done))
    return min(times[1:])


def rules(capacity, users_copy):
    world = {"consumption": peers.MEAL, "agents": 400}
    greedy = per_agent_step("forage", "greedy", 2000, **world)
    mesa = peers.mesa_greedy(capacity, world["agents"])
    for _ in range(100):
        mesa.step()
    done = mesa.agent_steps
    seconds = best_of(lambda: [mesa.step() for _ in range(50)])
    mesa_step = seconds / ((mesa.agent_steps - done) / 4)  # `best_of` calls it four times.
    yield Row("`greedy` agent-step", greedy, "s", "Mesa", mesa_step)
    copied = per_agent_step(users_copy, "greedy", 2000, **world)
    yield Row("The same, from a user's file", copied, "s", "built-in", greedy)
    output = subprocess.check_output([sys.executable, "-c", MILLION], text=True)
    setting_up, crowded, memory = map(float, output.split())
    work = "A million `greedy` agents on 2,000 × 2,000"
    yield Row(f"{work}: agent-step", crowded, "s", "50 × 50", greedy)
    yield Row(f"{work}: setting up", setting_up, "s")
    yield Row(f"{work}: peak memory", memory, "B")


def planners(capacity, users_copy):
    world = {"consumption": 3, "agents": 150}
    uct = per_agent_step("forage", "uct", 4, **world)
    work = "`uct` decision, horizon 8, width 1,000"
    search = best_of(peers.openspiel_search(1000), 30)
    yield Row(work, uct, "s", "OpenSpiel, tic-tac-toe", search)
    yield Row(work, uct, "s", "mctx", best_of(peers.mctx_search(capacity, 1000, 8), 5))
    copied = per_agent_step(users_copy, "uct", 4, **world)
    yield Row("The same, from a user's file", copied, "s", "built-in", uct)
    shared = per_agent_step("forage", "uct", 4, lanes=2, **world)
    yield Row("One planning run on two cores", shared, "s", "one core", uct)
    for name in ("uct-2014", "uct-rivals", "uct-announce"):
        decision = per_agent_step("forage", name, 4, **world)
        yield Row(f"`{name}` decision, default settings", decision, "s", "`uct`", uct)


def measure():
    capacity = ds.Forage().prepare().food.capacities()
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copy(inspect.getfile(ds.Forage), Path(folder) / "my_forage.py")
        yield from rules(capacity, f"{copy}:Forage")
        yield from planners(capacity, f"{copy}:Forage")


if __name__ == "__main__":
    show(measure())
