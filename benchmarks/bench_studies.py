"""Studies: what a run costs, memory, and scaling."""

import itertools
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import mesa
from timing import Row, best_of, show

import decisim as ds

TINY = {"steps": 5, "set": {"size": (5, 5), "agents": 2}}
# The paper's rule-based design: 3 rules × 4 consumptions × 3 patch sizes × 5 maps × 10 runs.
PAPER = {
    "steps": 1000,
    "runs": 10,
    "vary": {"consumption": [2, 3, 4, 5], "autocorrelation": [1, 10, 25], "map_seed": range(5)},
}
RULES = ["random", "greedy", "lazy"]


def seconds(study, jobs=None):
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        study.run(folder, jobs=jobs)
        elapsed = time.perf_counter() - began
        assert len(list(Path(folder).rglob("*.parquet"))) <= 5
    return elapsed


class TinyMesa(mesa.Model):
    """Two agents that do nothing, so that only Mesa's own cost of a run is timed."""

    def __init__(self):
        super().__init__()
        mesa.Agent.create_agents(self, 2)
        self.datacollector = mesa.DataCollector({"population": lambda model: len(model.agents)})

    def step(self):
        self.agents.shuffle_do("step")
        self.datacollector.collect(self)


def overhead():
    runs = 10_000
    began = time.perf_counter()
    mesa.batch_run(TinyMesa, {}, iterations=runs, max_steps=5, display_progress=False)
    peer = (time.perf_counter() - began) / runs
    ours = seconds(ds.Study("forage", "greedy", runs=runs, **TINY)) / runs
    name = "Mesa `batch_run`, empty model, nothing saved"
    return Row("One of 10,000 tiny runs, set up and saved", ours, "s", name, peer)


def tiny_runs():
    """In memory. A generated map is made anew for each run, unless it has a `map_seed`."""
    cases = {
        "`cobweb`": ("cobweb", "adaptive", {}),
        "`wolf-sheep`": ("wolf-sheep", "rule", {"size": (5, 5), "sheep": 2, "wolves": 2}),
        "`forage` on one map": ("forage", "greedy", TINY["set"] | {"map_seed": 1}),
        "`forage` with a map each": ("forage", "greedy", TINY["set"]),
    }
    seeds = itertools.count()
    for name, (model, mechanism, parameters) in cases.items():

        def work(runs, model=model, mechanism=mechanism, parameters=parameters):
            ds.run(model, mechanism, steps=5, runs=runs, jobs=1, seed=next(seeds), **parameters)

        lone = best_of(lambda: work(1), 20)
        yield Row(f"A lone `ds.run` of five steps, {name}", lone, "s")
        yield Row("One more such run", (best_of(lambda: work(2001)) - lone) / 2000, "s")


def peak_memory(runs):
    """Of a process of its own. Linux's `ru_maxrss` would include the parent's peak."""
    code = (
        "import sys, decisim as ds\n"
        f"study = ds.Study('forage', 'greedy', runs={runs}, steps=500, set={TINY['set']})\n"
        "study.run(sys.argv[1])\n"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    with tempfile.TemporaryDirectory() as folder:
        return 1024 * int(subprocess.check_output([sys.executable, "-c", code, folder]))


def measure():
    ds.run("forage", RULES, steps=1)
    yield from tiny_runs()
    yield overhead()
    few, many = peak_memory(1000), peak_memory(10_000)
    yield Row("Peak memory, 1,000 runs of 500 steps", few, "B")
    yield Row("Peak memory, 10,000 runs of 500 steps", many, "B")
    for runs in (40, 200):
        study = ds.Study("forage", RULES, steps=1000, runs=runs, vary={"consumption": [2, 3]})
        one, two = (min(seconds(study, jobs) for _ in range(2)) for jobs in (1, 2))
        yield Row(f"{len(study):,} runs on two workers, against one", one / two, "x")
    paper = seconds(ds.Study("forage", RULES, **PAPER), 2)
    yield Row("1,800 rule-based runs of 1,000 steps, two cores", paper, "s")


if __name__ == "__main__":
    show(measure())
