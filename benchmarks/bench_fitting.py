"""Fits: Rust's beside a program for that one model, replays, a calibration and a big table."""

import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from fit_recovery import Bandit
from timing import Row, best_of, show

import decisim as ds
from decisim.catalog.composition import as_composition
from decisim.data.choices import read_choices
from decisim.fitting.free import Free
from decisim.fitting.likelihood import Likelihood
from decisim.fitting.maximum import maximise
from decisim.papers.rust1987 import BUSES, COSTS

BINS, DISCOUNT, ODDS = 90, 0.9999, (0.3919, 0.5953, 0.0128)


def rust_in_numpy(is_warm=True):
    """Newton's method on the fixed point, from the last one or from 0, under the same optimiser."""
    data = pl.read_csv(BUSES)
    mileage, replaced = data["mileage"].to_numpy(), (data["action"] == "replace").to_numpy()
    moves, bins, values = np.zeros((BINS, BINS)), np.arange(BINS), np.zeros(BINS)
    for added, odds in enumerate(ODDS):
        np.add.at(moves, (bins, np.minimum(bins + added, BINS - 1)), odds)

    def log_likelihood(costs):
        change, values[:] = np.inf, values * is_warm
        while True:
            ahead = DISCOUNT * moves @ values
            keep, replace = ahead - 0.001 * costs[1] * bins, ahead[0] - costs[0]
            best = np.logaddexp(keep, replace)
            if change < 1e-6:
                return np.where(replaced, replace - best[mileage], (keep - best)[mileage]).sum()
            keeps = np.exp(keep - best)[:, np.newaxis]
            step = np.linalg.solve(
                np.eye(BINS) - DISCOUNT * (keeps * moves + (1 - keeps) * moves[0]), best - values
            )
            values[:], change = values + step, np.ptp(step)

    known = {}

    def remembered(costs):
        if tuple(costs) not in known:
            known[tuple(costs)] = log_likelihood(costs)
        return known[tuple(costs)]

    free = [
        Free(name, -np.inf, np.inf, start) for name, start in zip(COSTS, (10.0, 2.0), strict=True)
    ]
    return maximise(remembered, free).point


def random_choices(rows):
    rng = np.random.default_rng(0)
    agent, step = np.divmod(np.arange(rows), 1000)
    columns = {"cue": rng.integers(2, size=rows), "action": rng.integers(3, size=rows)}
    return pl.DataFrame({"agent": agent, "step": step, **columns, "reward": rng.random(rows)})


def measure():
    def ours(folds):
        return ds.fit("bus-engine", BUSES, "logit", free=COSTS, folds=folds, jobs=1).table

    assert np.allclose(ours(0).select(COSTS).row(0), rust_in_numpy(), atol=1e-3)
    seconds, work = best_of(lambda: ours(0), 5), "Rust's fit from its file, with standard errors"
    for start, is_warm in ("from 0", False), ("from the last one", True):
        peer = best_of(lambda is_warm=is_warm: rust_in_numpy(is_warm), 5)
        yield Row(work, seconds, "s", f"Dense NumPy, each fixed point {start}", peer)
    yield Row("The same, with five folds held out", best_of(lambda: ours(5)), "s")

    choices = read_choices(random_choices(1_000_000), Bandit().prepare())
    for mechanism in ("q-learning", "q-learning:temperature=0.3", "ewa", "satisfice"):
        likelihood = Likelihood(Bandit(), as_composition(mechanism), {}, choices, 1, 0)
        seconds = best_of(lambda likelihood=likelihood: likelihood.odds({}, False))
        yield Row(f"Replaying a choice through `{mechanism}`", seconds / 1_000_000, "s")

    world, rules = ds.Forage(map_seed=1), ["random", "greedy", "lazy"]
    census = ds.run(world, "greedy", steps=300, consumption=2.5).series.select("step", "population")
    yield Row(
        "Calibrating `consumption` for three rules, over 300 steps, on two cores",
        best_of(lambda: ds.fit(world, census, rules, free="consumption=1:4", jobs=2)),
        "s",
    )

    with tempfile.TemporaryDirectory() as folder:
        random_choices(10_000_000).write_csv(file := Path(folder, "choices.csv"))
        for mechanism in ("logit", "q-learning"):
            began = time.perf_counter()
            ds.fit(Bandit, file, mechanism, free=f"{mechanism}.temperature=0.1:100", folds=0)
            work = f"Reading ten million choices, and fitting `{mechanism}`'s temperature"
            yield Row(work, time.perf_counter() - began, "s")


if __name__ == "__main__":
    show(measure())
