"""Layers that diffuse, beside a NumPy stencil, and what each kind of layer costs a planner."""

import numpy as np
from timing import Row, best_of, show

import decisim as ds

DIFFUSION, DECAY, REGROWTH = 0.3, 0.01, 0.05
DOWN, ACROSS = (0, -1, 0, 1, 0), (0, 0, 1, 0, -1)


class Grazers(ds.World):
    agents = 1
    side: int = 100
    layer: str = "diffusing"

    def setup(self):
        capacity = self.rng.uniform(1, 10, (self.side, self.side))
        seasons = ds.Series([1, 0.5], every=5, repeat=True)
        if self.layer == "diffusing":
            self.grass = ds.Layer(capacity, REGROWTH, diffusion=DIFFUSION, decay=DECAY)
        elif self.layer == "seasonal capacity":
            self.grass = ds.Layer(seasons * capacity, REGROWTH)
        else:
            self.grass = ds.Layer(capacity, REGROWTH * (seasons if self.layer != "plain" else 1))
        self.state = dict.fromkeys(("row", "column"), ds.Integer(0, self.side - 1))
        self.actions = 5

    def start(self, state, chance):
        state.row = state.column = self.side // 2

    def legal(self, state, action):
        return self.grass.passable(state.row + DOWN[action], state.column + ACROSS[action])

    def step(self, state, action, chance):
        state.row += DOWN[action]
        state.column += ACROSS[action]
        return self.grass.take(state.row, state.column, 3)


def with_numpy(capacity, steps):
    def around(padded):
        across = padded[:, :-2] + padded[:, 1:-1] + padded[:, 2:]
        return across[:-2] + across[1:-1] + across[2:] - padded[1:-1, 1:-1]

    kept = 1 - DIFFUSION / 8 * around(np.pad(np.ones_like(capacity), 1))
    padded = np.pad(capacity, 1)
    levels = padded[1:-1, 1:-1]
    for _ in range(steps):
        diffused = kept * levels + DIFFUSION / 8 * around(padded)
        np.minimum(diffused * (1 - DECAY) + REGROWTH, capacity, out=levels)


def tick(mechanism, steps, **parameters):
    simulation = ds.Simulation(Grazers, mechanism, **parameters)
    return best_of(lambda: simulation.advance(steps)) / steps


def measure():
    for side, steps in ((100, 5000), (1000, 100)):
        capacity = np.random.default_rng(0).uniform(1, 10, (side, side))
        peer = best_of(lambda c=capacity, steps=steps: with_numpy(c, steps)) / steps
        ours = tick("random", steps, side=side)
        yield Row(f"A tick of a diffusing {side} × {side} layer", ours, "s", "NumPy", peer)
    for layer in ("plain", "seasonal regrowth", "seasonal capacity", "diffusing"):
        yield Row(f"A decision of `uct`, on a {layer} layer", tick("uct", 50, layer=layer), "s")
    yield Row("The same, on 1000 × 1000 cells, with the tick", tick("uct", 50, side=1000), "s")


if __name__ == "__main__":
    show(measure())
