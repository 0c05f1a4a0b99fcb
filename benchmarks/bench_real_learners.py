"""Learners on four real fields, beside tile-coding Q-learning written by hand in Numba."""

import math

import numba
import numpy as np
from timing import Row, best_of, show

import decisim as ds

LIMITS = 2.4, 3.0, 0.21, 3.0  # of position, speed, angle and spin
TILINGS, TILES = 8, 8


def moved(position, speed, angle, spin, force):
    """A step of the cart and pole of Barto, Sutton and Anderson (1983)."""
    cos, sin = math.cos(angle), math.sin(angle)
    push = (force + 0.05 * spin * spin * sin) / 1.1
    turn = (9.8 * sin - cos * push) / (0.5 * (4 / 3 - 0.1 * cos * cos / 1.1))
    gain = push - 0.05 * turn * cos / 1.1
    return position + 0.02 * speed, speed + 0.02 * gain, angle + 0.02 * spin, spin + 0.02 * turn


class Pole(ds.Model):
    discount: float = 0.99
    episode_length: int = 500

    def setup(self):
        fields = zip(("position", "speed", "angle", "spin"), LIMITS, strict=True)
        self.state = {name: ds.Real(-limit, limit) for name, limit in fields}
        self.actions = 2

    def start(self, state, chance):
        state.angle = chance.uniform(-0.05, 0.05)

    def force(self, action):
        return 20.0 * action - 10

    def step(self, state, action, chance):
        state.position, state.speed, state.angle, state.spin = moved(
            state.position, state.speed, state.angle, state.spin, self.force(action)
        )
        has_fallen = abs(state.position) > LIMITS[0] or abs(state.angle) > LIMITS[2]
        return ds.finish(1.0) if has_fallen else 1.0


class RealForcePole(Pole):
    def setup(self):
        super().setup()
        self.actions = ds.Interval(0, 1)


_moved = numba.njit(moved)


@numba.njit(inline="always")
def _find_tiles(state, tiles):
    for tiling in range(TILINGS):
        tile = tiling
        for axis in range(4):
            share = min(max(0.5 + state[axis] / (2 * LIMITS[axis]), 0.0), 1.0)
            shift = tiling * (2 * axis + 1) % TILINGS / TILINGS
            tile = tile * (TILES + 1) + int(share * TILES + shift)
        tiles[tiling] = tile


@numba.njit(inline="always")
def _values(weights, tiles):
    left = right = 0.0
    for tile in tiles:
        left, right = left + weights[tile, 0], right + weights[tile, 1]
    return left, right


@numba.njit
def tile_coding(steps):
    np.random.seed(0)
    weights = np.zeros((TILINGS * (TILES + 1) ** 4, 2))
    tiles, after = np.zeros(TILINGS, np.int64), np.zeros(TILINGS, np.int64)
    state, age = (0.0, 0.0, 0.0, 0.0), 0
    for _ in range(steps):
        if age == 0:
            state = 0.0, 0.0, np.random.uniform(-0.05, 0.05), 0.0
            _find_tiles(state, tiles)
        values, draw = _values(weights, tiles), np.random.random()
        action = int(draw < 0.15) if draw < 0.3 else int(values[1] > values[0])
        state = _moved(*state, 20.0 * action - 10)
        _find_tiles(state, after)
        has_fallen = abs(state[0]) > LIMITS[0] or abs(state[2]) > LIMITS[2]
        error = 1 + (0.0 if has_fallen else 0.99 * max(_values(weights, after))) - values[action]
        for tile in tiles:
            weights[tile, action] += 0.1 / TILINGS * error
        tiles, after, age = after, tiles, 0 if has_fallen else (age + 1) % 500
    return weights


def a_step(model, mechanism, steps):
    return best_of(lambda: ds.run(model, mechanism, steps=steps, jobs=1)) / steps


def measure():
    steps = 2_000_000
    peer = best_of(lambda: tile_coding(steps)) / steps
    ours = a_step(Pole(), "q-learning", steps)
    yield Row("Q-learning step, four real fields", ours, "s", "Tile coding in Numba", peer)
    ours = a_step(RealForcePole(), "q-learning", steps)
    yield Row("The same with a real action, 21 listed", ours, "s")
    for name in ("dyna-q", "aco"):
        ours = a_step(Pole(), name, 50_000)
        yield Row(f"{name} step with its 50 backups, four real fields", ours, "s")


if __name__ == "__main__":
    show(measure())
