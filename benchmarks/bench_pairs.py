"""Every world with every mechanism, through Python, the command line and a study.

Each pair runs at a small size, and with ten times the agents (and cells) or, where there is one
agent, ten times the steps. Nothing was tuned on these sizes. Figures are the whole call's wall
time for each agent-step; for the command line, the `seconds` that it reports.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timing import Row, best_of, show, shown

import decisim as ds
from decisim.catalog import builtin
from decisim.catalog.matching import refusal
from decisim.catalog.names import as_model

SECONDS_SMALL = 0.05
SIZES = {
    "forage": [{"size": "37x41", "agents": 130}, {"size": "117x130", "agents": 1300}],
    "cobweb": [{"agents": 70}, {"agents": 700}],
    "bond-market": [{"agents": 70, "asset_points": 45}, {"agents": 700, "asset_points": 45}],
    "schelling": [{"size": "17x19", "agents": 210}, {"size": "54x60", "agents": 2100}],
    "wolf-sheep": [{"size": "29x31", "sheep": 90}, {"size": "92x98", "sheep": 900, "wolves": 400}],
    "flocking": [{"agents": 130, "extent": 70}, {"agents": 1300, "extent": 221}],
    "sugarscape": [{"agents": 130}, {"agents": 1300}],
    "epidemic": [{"agents": 300}, {"agents": 3000, "infected": 100}],
    "dilemma": [{"size": "11x13"}, {"size": "35x41"}],
}
# Populations may die out, and an epidemic ends.
MOST_STEPS = {"forage": 300, "wolf-sheep": 100, "sugarscape": 300, "epidemic": 30}


def pairs():
    for world in builtin.MODELS:
        model = as_model(world).prepare()
        for name in builtin.MECHANISMS:
            if not refusal(name, model):
                yield world, name


def steps_for(world, mechanism, parameters):
    """Enough steps for the small size to take about `SECONDS_SMALL`."""
    simulation, steps = ds.Simulation(world, mechanism, **parameters), 1
    simulation.advance()
    while True:
        began = time.perf_counter()
        simulation.advance(steps)
        seconds = time.perf_counter() - began
        if seconds > SECONDS_SMALL / 4 or steps > MOST_STEPS.get(world, 10**6):
            steps = max(2, round(steps * SECONDS_SMALL / seconds))
            return min(steps, MOST_STEPS.get(world, steps))
        steps *= 3


def per_agent_step(call):
    began = time.perf_counter()
    agent_steps = call().runs["agent_steps"].sum()
    return (time.perf_counter() - began) / agent_steps


def through_command(world, mechanism, steps, parameters):
    command = [sys.executable, "-m", "decisim", "run", world, "-m", mechanism, "--json"]
    command += ["--jobs=1", f"--steps={steps}", *(f"--set={k}={v}" for k, v in parameters.items())]
    (run,) = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    return run["seconds"] / run["agent_steps"]


def time_pair(world, mechanism):
    small, large = SIZES.get(world, [{}, {}])
    steps = steps_for(world, mechanism, small)
    many = steps if world in SIZES else 10 * steps
    for size in small, large:  # Large crowds have a loop of their own to compile.
        ds.run(world, mechanism, steps=2, **size)
    study = ds.Study(world, [mechanism], steps=many, runs=1, set=large)
    return [
        per_agent_step(lambda: ds.run(world, mechanism, steps=steps, jobs=1, **small)),
        per_agent_step(lambda: ds.run(world, mechanism, steps=many, jobs=1, **large)),
        through_command(world, mechanism, many, large),
        per_agent_step(lambda: study.run(jobs=1)),
    ]


def measure():
    """Saving, loading and reporting, which are the same for every pair."""
    for runs in (20, 200):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch) / "run"
            ds.run("forage", ["greedy", "lazy"], steps=300, runs=runs // 2, out=folder)
            yield Row(f"Loading {runs} runs", best_of(lambda: ds.load(folder).series), "s")  # noqa: B023
            report = best_of(lambda: ds.report(ds.load(folder), folder), 1)  # noqa: B023
            yield Row(f"The report of {runs} runs", report, "s")


if __name__ == "__main__":
    show(measure())
    print("\n| World | Mechanism | Python | Python, 10× | Command line, 10× | Study, 10× |")
    print("|---|---|---|---|---|---|")
    for world, mechanism in pairs():
        cells = [shown(seconds, "s") for seconds in time_pair(world, mechanism)]
        print(f"| `{world}` | `{mechanism}` | {' | '.join(cells)} |", flush=True)
