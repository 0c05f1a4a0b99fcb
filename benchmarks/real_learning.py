"""Regrets and returns of the learners on real-valued states, with their default settings.

python benchmarks/real_learning.py [MECHANISM]...
"""

import sys

import numpy as np

import decisim as ds

LEARNERS = "q-learning", "dyna-q", "dyna-q-plus", "aco"
SEEDS = range(101, 106)  # none of which was used to choose the method
CAPITAL_SHARES = 0.4, 0.3, 0.6
ENVIRONMENTS = "CartPole-v1", "MountainCar-v0", "Pendulum-v1"


def growth_regret(simulation, paths=500, steps=300):
    """The discounted sum of what each choice gives up against the closed form, over many paths."""
    model, (learner,) = simulation.model, simulation.mechanisms
    best, rng = model.capital_share * model.discount, np.random.default_rng(0)
    output, regret = np.ones(paths), 0.0
    for step in range(steps):
        saved = learner.greedy_actions(model, output[:, None].view(np.int64))
        loss = np.log((1 - best) / (1 - saved)) + best / (1 - best) * np.log(best / saved)
        regret += model.discount**step * loss.mean()
        output = (saved * output) ** model.capital_share * rng.lognormal(0, model.shock_sd, paths)
    return regret


def regret(mechanism, seed, capital_share):
    simulation = ds.Simulation("growth", mechanism, seed=seed, capital_share=capital_share)
    simulation.advance(100_000)
    return growth_regret(simulation)


def trial_return(mechanism, seed, environment):
    result = ds.run(f"gym:{environment}", mechanism, steps=200_000, seed=seed, jobs=1)
    return result.runs["test_return"][0]


def main(mechanisms):
    names = [f"`growth`, α = {share}" for share in CAPITAL_SHARES] + list(ENVIRONMENTS)
    print(f"| Learner | {' | '.join(names)} |\n{'|---' * (len(names) + 1)}|")
    for mechanism in mechanisms:
        cells = []
        for share in CAPITAL_SHARES:
            found = [regret(mechanism, seed, share) for seed in SEEDS]
            cells.append(f"{np.mean(found):.3f} ({max(found):.3f})")
        for environment in ENVIRONMENTS:
            found = [trial_return(mechanism, seed, environment) for seed in SEEDS]
            cells.append(f"{np.mean(found):.0f} ({min(found):.0f})".replace("-", "−"))
        print(f"| `{mechanism}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or LEARNERS)
