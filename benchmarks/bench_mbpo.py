"""`mbpo` beside Stable-Baselines3's SAC on Pendulum-v1, and its regret on `growth`.

Each seed has a new process on one core, so imports and JAX's compiling count. Testing does not.
"""

import multiprocessing
import os
import statistics
import time
from concurrent.futures import ProcessPoolExecutor

import gymnasium
import numpy as np
from timing import Row, show

SEEDS = range(101, 106)  # The defaults were chosen on seeds 0 to 5.
GOAL, EPISODES, EVERY, MOST_STEPS = -200, 20, 100, 10_000
GROWTH = [{}, {"capital_share": 0.7}, {"capital_share": 0.2, "discount": 0.9}, {"shock_sd": 0.3}]


def mbpo(seed, mechanism="mbpo"):
    """A function that learns from more real steps, and one that acts without exploring."""
    import decisim as ds

    run = ds.Simulation("gym:Pendulum-v1", mechanism, seed=seed)
    return run.advance, lambda observations: run.mechanisms[0].exploit(observations, None)


def without_model(seed):
    return mbpo(seed, "mbpo:depth=0")


def sac(seed):
    import torch
    from stable_baselines3 import SAC

    torch.set_num_threads(1)
    peer = SAC("MlpPolicy", "Pendulum-v1", learning_rate=1e-3, seed=seed, device="cpu")
    return (
        lambda steps: peer.learn(steps, reset_num_timesteps=False),
        lambda observations: peer.predict(observations, deterministic=True)[0],
    )


def mean_return(act, seed):
    envs = gymnasium.make_vec("Pendulum-v1", EPISODES, vectorization_mode="sync")
    observations, total, is_over = envs.reset(seed=seed)[0], 0.0, False
    while not is_over:
        observations, rewards, _, truncated, _ = envs.step(act(observations))
        total, is_over = total + rewards.mean(), truncated.all()
    return total


def clocks():
    return np.array([time.perf_counter(), time.process_time()])


def to_the_goal(learner, seed):
    """The real steps, the wall time and the processor time."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    began = clocks()
    learn, act = learner(seed)
    for steps in range(EVERY, MOST_STEPS + 1, EVERY):
        learn(EVERY)
        paused = clocks()
        if mean_return(act, seed * MOST_STEPS + steps) >= GOAL:
            return steps, *(paused - began).tolist()
        began += clocks() - paused
    raise RuntimeError(f"{learner.__name__} with seed {seed} did not reach {GOAL}.")


def runs_of(learner):
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        runs = [pool.submit(to_the_goal, learner, seed).result() for seed in SEEDS]
    return np.median(runs, axis=0), ", ".join(str(run[0]) for run in runs)


def measure():
    peer, peer_counts = runs_of(sac)
    for name, learner in (("mbpo", mbpo), ("mbpo:depth=0", without_model)):
        ours, counts = runs_of(learner)
        work = f"{name} to −200 on Pendulum-v1"
        yield Row(f"{work}: median steps of {counts} ÷ SAC's {peer_counts}", ours[0] / peer[0], "x")
        for column, clock in ((1, "wall"), (2, "processor")):
            yield Row(f"{work}: {clock} time", ours[column], "s", "SB3's SAC", peer[column])


def growth_regret(mechanism, parameters, seed, paths=500):
    """What each choice gives up, from the closed form, summed along the policy's own paths."""
    import decisim as ds

    run = ds.Simulation("growth", mechanism, seed=seed, **parameters)
    run.advance(3000)
    model, rng = run.model, np.random.default_rng(seed)
    best, output, regret = model.capital_share * model.discount, np.ones(paths), 0.0
    for step in range(round(10 / (1 - model.discount))):
        saved = run.mechanisms[0].exploit(output[:, np.newaxis], None)[:, 0]
        loss = np.log((1 - best) / (1 - saved)) + best / (1 - best) * np.log(best / saved)
        regret += model.discount**step * loss.mean()
        output = (saved * output) ** model.capital_share * rng.lognormal(0, model.shock_sd, paths)
    return regret


if __name__ == "__main__":
    show(measure())
    print("\n| `growth` with | Median regret after 3,000 steps | By seed |\n|---|---|---|")
    for case in [*(("mbpo", parameters) for parameters in GROWTH), ("mbpo:depth=0", {})]:
        regrets = [growth_regret(*case, seed) for seed in SEEDS]
        each = ", ".join(f"{regret:.3f}" for regret in regrets)
        print(f"| {case[0]} {case[1] or ''} | {statistics.median(regrets):.3f} | {each} |")
