"""Layers that follow series, diffuse and decay, against a plain NumPy reference."""

import copy
import itertools
import math
import pickle
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import decisim as ds
from decisim.core import layer_forecast
from decisim.core.scope import Scope
from decisim.native.digest import Digests

AROUND = [step for step in itertools.product((-1, 0, 1), repeat=2) if step != (0, 0)]


@dataclass
class Reference:
    """`capacity` and `regrowth` give the map of a step."""

    capacity: object
    regrowth: object
    levels: np.ndarray
    diffusion: float = 0.0
    decay: float = 0.0
    wrap: bool = False
    step: int = 0

    def advance(self):
        self.step += 1
        after, (rows, columns) = self.levels.copy(), self.levels.shape
        for (row, column), (down, across) in itertools.product(np.ndindex(rows, columns), AROUND):
            to = (row + down) % rows, (column + across) % columns
            flow = self.levels[row, column] * self.diffusion / 8
            if (self.wrap or to == (row + down, column + across)) and flow + after[to] >= -1:
                after[to] += flow  # The test above fails for NaN, at either end.
                after[row, column] -= flow
        grown = after * (1 - self.decay) + self.regrowth(self.step)
        self.levels = np.minimum(grown, self.capacity(self.step))

    def change(self, cell, amount):
        before = self.levels[cell]
        self.levels[cell] = np.clip(before + amount, 0, self.capacity(self.step)[cell])
        return abs(self.levels[cell] - before)


def quantity(form, rng, cells, highest):
    """An argument of a layer, and the map that it means at each step."""
    if form in ("number", "map", "unlimited"):
        value = {"number": highest / 2, "unlimited": math.inf}.get(form)
        value = value or cells * rng.uniform(0, highest, cells.shape)
        return value, lambda step: value * cells
    every, repeat, count = int(rng.integers(1, 4)), bool(rng.integers(2)), int(rng.integers(1, 5))
    values = rng.uniform(0, highest, (count, *cells.shape) if form == "stack" else count)
    scale = cells * rng.random(cells.shape) if form == "scaled" else 0.5

    def at(step):
        period = max(step - 1, 0) // every
        return values[period % count if repeat else min(period, count - 1)] * scale * cells

    given = values * cells if form == "stack" else values
    return scale * ds.Series(given, every=every, repeat=repeat), at


@st.composite
def layers(draw, **fixed):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    shape = rng.integers(1, 8, 2)
    cells = np.where(rng.random(shape) < rng.choice([0, 0.2]), np.nan, 1.0)
    cells[0, 0] = 1
    forms = ["number", "map", "series", "scaled", "stack"]
    capacity, capacity_at = quantity(rng.choice([*forms, "unlimited"]), rng, cells, 20)
    regrowth, regrowth_at = quantity(rng.choice(forms), rng, cells, 2)
    options = {
        "diffusion": rng.choice([0, 0, 0.3, 1]),
        "decay": rng.choice([0, 0, 0, 0.2, 0.2, 1]),
        "wrap": rng.random() < 0.5,
    } | fixed
    start = cells * rng.uniform(0, 10, shape)
    layer = ds.Layer(capacity, regrowth, start=start, **options)
    first = np.minimum(start, capacity_at(0))
    return layer, Reference(capacity_at, regrowth_at, first, **options), rng


def tick(layer):
    layer.clock.now += 1
    getattr(layer, "advance", lambda: None)()


def seen(layer):
    shape = layer.rows, layer.columns
    found = [layer.level(*cell) if layer.passable(*cell) else np.nan for cell in np.ndindex(shape)]
    return np.reshape(found, shape)


def change_both(layer, reference, rng):
    for cell in map(tuple, rng.permutation(np.argwhere(reference.levels >= 0))[: rng.integers(3)]):
        amount = rng.uniform(-8, 8)
        moved = layer.add(*cell, amount) if amount > 0 else layer.take(*cell, -amount)
        assert moved == pytest.approx(reference.change(cell, amount), abs=1e-7)


def assert_close(first, second):
    np.testing.assert_allclose(first, second, atol=1e-7)


def view_of(layer, regrows=True, **senses):
    scope = Scope(bool(senses), regrows)
    vars(scope.senses).update(senses)
    view = layer.private_view(scope)
    scope.start_decision(layer.clock.now, ds.Chance())
    return view


@settings(max_examples=60)
@given(layers())
def test_a_layer_follows_the_reference_and_can_be_read_a_step_ahead(case):
    layer, reference, rng = case
    for _ in range(10):
        change_both(layer, reference, rng)
        assert_close(layer.levels(), reference.levels)
        assert_close(layer.capacities(), reference.capacity(reference.step))
        reference.advance()
        layer.clock.now += 1
        assert_close(seen(layer), reference.levels)
        layer.clock.now -= 1
        tick(layer)


@settings(max_examples=60)
@given(layers())
def test_plans_foresee_what_would_happen_and_change_nothing(case):
    layer, real, rng = case
    view = view_of(layer)
    for _decision in range(2):
        change_both(layer, real, rng)
        tick(layer)
        real.advance()
        view.scope.start_decision(layer.clock.now, ds.Chance())
        for _plan in range(3):
            view.scope.start_plan()
            imagined = copy.copy(real)
            imagined.levels = real.levels.copy()
            for _ in range(rng.integers(5)):
                change_both(view, imagined, rng)
                view.clock.now += 1
                imagined.advance()
            assert_close(seen(view), imagined.levels)
        assert_close(layer.levels(), real.levels)


@given(layers(), layers())
def test_a_shift_keeps_the_levels_between_any_two_kinds_of_layer(case, other):
    before, reference, rng = case
    for _ in range(3):
        change_both(before, reference, rng)
        tick(before)
        reference.advance()
    cells, options = (
        reference.levels * 0 + 1,
        {"decay": other[1].decay, "diffusion": other[1].diffusion},
    )
    regrowth, regrowth_at = quantity(rng.choice(["number", "series"]), rng, cells, 2)
    after = ds.Layer(6 * cells, regrowth, **options)
    after.continue_from(before)
    expected = Reference(
        lambda _: 6, regrowth_at, np.minimum(reference.levels, 6), step=3, **options
    )
    tick(after)
    expected.advance()
    assert_close(after.levels(), expected.levels)


@pytest.mark.parametrize("wrap", [False, True])
def test_diffusion_conserves_the_total_and_stops_at_a_wall(wrap):
    start = np.array([[16.0, 0, np.nan, 0]] * 3)
    layer = ds.Layer(math.inf, start=start, diffusion=0.5, wrap=wrap)
    for _ in range(20):
        tick(layer)
    assert np.nansum(layer.levels()) == pytest.approx(48)
    assert (layer.level(0, 3) > 0) == wrap


def test_a_corner_keeps_the_eighths_of_its_missing_neighbours():
    layer = ds.Layer(math.inf, start=[[16, 0], [0, 0]], diffusion=0.5)
    tick(layer)
    assert layer.levels().tolist() == [[13, 1], [1, 1]]


@pytest.mark.parametrize("options", [{}, {"diffusion": 1e-30}])
def test_ten_tenths_of_a_series_regrow_a_whole_unit(options):
    layer = ds.Layer([[5.0]], ds.Series([0.1, 0.1, 0.1], repeat=True), **options)
    layer.clock.now = layer.written_at[0] = 987_654
    layer.take(0, 0, 5)
    for _ in range(10):
        tick(layer)
    assert int(layer.level(0, 0)) == 1


def test_only_layers_without_a_formula_are_swept():
    cells, rain = np.ones((2, 2)), ds.Series([1, 2])
    lazy = [{"regrowth": each} for each in (cells, rain, rain * cells, [cells, cells])]
    for options in (*lazy, {"regrowth": cells, "decay": 0.1}):
        assert not hasattr(ds.Layer(cells, **options), "advance")
    assert type(ds.Layer(cells * math.inf, 0.5, start=1)) is ds.Layer


def test_past_its_foresight_a_plan_only_decays():
    layer = ds.Layer(math.inf, start=[[16, 0]], diffusion=0.5, decay=0.5, foresight=1)
    view = view_of(layer)
    view.clock.now += 3
    assert seen(view).tolist() == [[15 / 8, 1 / 8]]
    view.add(0, 1, 1)
    view.clock.now += 1
    assert seen(view).tolist() == [[15 / 16, 9 / 16]]


def test_a_plan_works_out_only_the_cells_that_can_reach_it(monkeypatch):
    monkeypatch.setattr(layer_forecast, "MAX_FORECAST_CELLS", 7 * 7)
    view = view_of(ds.Layer(np.ones((300, 300)), diffusion=0.5))
    view.clock.now += 3
    assert view.level(100, 100) == 1
    with pytest.raises(ValueError, match="foresight"):
        view.level(100, 101)


@pytest.mark.parametrize("diffusion", [0, 0.4])
def test_what_lies_out_of_sight_does_not_change_a_plan(diffusion):
    def foreseen(hidden):
        cells = np.array([[2.0, 4, hidden, hidden]])
        layer = ds.Layer(ds.Series([1, 3]) * cells, cells / 4, diffusion=diffusion)
        view = view_of(layer, sight=1)
        assert seen(view).tolist() == [[2, 4, 3, 3]]
        view.clock.now += 3
        return seen(view)

    assert_close(foreseen(9), foreseen(70))
    assert foreseen(9)[0, 3] == pytest.approx(3 + 2 * 1, abs=0.05)  # from step 2, as its neighbour


def test_noise_blurs_a_changing_layer_once_for_each_decision():
    layer = ds.Layer(ds.Series([1, 1, 0.5]) * np.full((1, 400), 50.0))
    view = view_of(layer, noise=2.0)
    errors = seen(view) - 50
    assert errors.std() == pytest.approx(2, abs=4 * 2 / np.sqrt(2 * 400))
    view.clock.now += 3
    assert_close(seen(view), 25 + errors)


@pytest.mark.parametrize("diffusion", [0, 0.5])
def test_rivals_and_planners_that_expect_no_regrowth(diffusion):
    layer = ds.Layer(np.full((1, 2), 20), np.ones((1, 2)), start=8, diffusion=diffusion)
    view, still = view_of(layer), view_of(layer, regrows=False)
    still.take(0, 0, 8)
    view.clock.now = still.clock.now = 2
    view.suppose_taken(0, 0, 0.25)
    assert (seen(view).tolist(), seen(still).tolist()) == ([[8, 10]], [[2, 8]])


def test_every_rule_counts_in_the_digest():
    cells = np.ones((2, 2))
    series = [{}, {"every": 2}, {"repeat": True}]
    choices = [{"regrowth": ds.Series([1, 2], **options)} for options in series]
    choices += [{"regrowth": ds.Series([1, 3])}, {"regrowth": cells}, {"decay": 0.1}, {"start": 0}]
    choices += [{"diffusion": 0.1} | more for more in ({}, {"wrap": True}, {"foresight": 3})]
    digests = [Digests().of(ds.Layer(cells, **options)) for options in choices * 2]
    assert len(set(digests)) == len(choices)


@pytest.mark.parametrize(
    ("capacity", "options", "message"),
    [
        (5, {}, "needs a 2-D grid"),
        ([[1, -1]], {}, "capacity must not be negative, but it is -1 at column 1, row 0"),
        ([[1, 1]], {"regrowth": [[1, 1, 1]]}, "one size"),
        ([[1, 1]], {"regrowth": [1, 2]}, "use ds.Series"),
        ([[1, 1]], {"regrowth": "rain.csv"}, "file name"),
        ([[1, 1]], {"regrowth": math.inf}, "finite"),
        ([[1, 1]], {"regrowth": ds.Series([1, -2])}, "-2 in period 2"),
        ([[1, 1]], {"regrowth": [[1, np.nan]]}, "always impassable"),
        ([[[1, 1]], [[1, np.nan]]], {}, "nan in period 2 at column 1"),
        ([[[1, np.nan]], [[1, 1]]], {}, "always impassable"),
        ([[1, 1]], {"start": -1}, "start"),
        ([[1, 1]], {"diffusion": 1.5}, "from 0 to 1"),
        ([[1, 1]], {"decay": [[0.1, 0.1]]}, "one number"),
        ([[1, 1]], {"foresight": 1000}, "0 to 100"),
    ],
)
def test_bad_arguments_are_named(capacity, options, message):
    with pytest.raises(ds.InputError, match=message):
        ds.Layer(capacity, **options)


CELLS = np.array([[4.0, 8, 6], [2, np.nan, 9]])
RAIN = [0, 0, 0, 9, 1, 0.5, 2, 0, 1, 1, 3, 0]


class Spring(ds.World):
    """One agent either drinks at the top left and leaves a scent, or waits."""

    agents = 1
    diffusion: float = 0.4
    rain: float = 1.0

    def setup(self):
        self.state = {"row": ds.Integer(0, 1), "column": ds.Integer(0, 2)}
        self.actions = ("drink", "wait")
        self.water = ds.Layer(CELLS, self.rain * ds.Series(RAIN) * (CELLS / 8), start=1)
        seasons = ds.Series([1, 0.25], every=2, repeat=True)
        self.scent = ds.Layer(seasons * CELLS, 0.125, diffusion=self.diffusion, decay=0.1)

    def step(self, state, action, chance):
        if action == 1:
            return self.scent.level(1, 2)
        self.scent.add(0, 0, 3)
        return self.water.take(0, 0, 3) + self.scent.take(0, 1, 1)


def references():
    def capacity(step):
        return CELLS * (1, 0.25)[max(step - 1, 0) // 2 % 2]

    water = Reference(lambda _: CELLS, lambda step: RAIN[step - 1] * CELLS / 8, CELLS * 0 + 1)
    return water, Reference(capacity, lambda _: 0.125, CELLS.copy(), 0.4, 0.1)


def act(water, scent, action):
    if action == 1:
        return scent.levels[1, 2]
    scent.change((0, 0), 3)
    return water.change((0, 0), -3) + scent.change((0, 1), -1)


PLANNER = "uct:width=8,horizon=4"


@pytest.mark.parametrize("debug", [False, True])
def test_a_run_follows_the_reference_through_a_shift_and_copies(debug, tmp_path):
    simulation, (water, scent) = ds.Simulation(Spring, PLANNER, debug=debug), references()
    copies = {
        3: copy.deepcopy,
        5: lambda run: pickle.loads(pickle.dumps(run)),
        8: lambda run: ds.load_learner(ds.save_learner(run, tmp_path / "run.npz"), model=Spring),
    }
    for step in range(1, 13):
        simulation.advance()
        water.advance()
        scent.advance()
        agent = simulation.agent_columns()
        assert agent["last_reward"][0] == pytest.approx(act(water, scent, agent["last_action"][0]))
        assert_close(simulation.layers()["water"], water.levels)
        assert_close(simulation.layers()["scent"], scent.levels)
        simulation = copies.get(step, lambda run: run)(simulation)
        if step == 6:
            simulation.shift({"diffusion": 0.9, "rain": 0.5})
            scent.diffusion, water.regrowth = 0.9, lambda step: RAIN[step - 1] * CELLS / 16
    with pytest.raises(ds.RunError, match="`water` cannot go past step 12"):
        simulation.advance()


def test_a_compiled_planner_values_its_plans_as_the_reference_does():
    simulation = ds.Simulation(Spring, "uct:width=2,horizon=4,rollout=random", explain=True)
    simulation.advance()

    def value(plan):
        layers, total = references(), 0.0
        for depth, action in enumerate(plan):
            for layer in layers:
                layer.advance()
            total += simulation.model.discount**depth * act(*layers, action)
        return total

    # Each first action was tried once, and followed by three random ones.
    for reason in simulation.why(0).iter_rows(named=True):
        first = Spring().prepare().labels().index(reason["action"])
        possible = [value((first, *rest)) for rest in itertools.product((0, 1), repeat=3)]
        assert min(abs(np.array(possible) - reason["value"])) < 1e-7


def test_outside_agents_see_the_levels_of_the_coming_step():
    pytest.importorskip("pettingzoo")
    env, (water, scent) = ds.to_pettingzoo(Spring), references()
    observations, _ = env.reset(seed=0)
    for _ in range(4):
        water.advance()
        scent.advance()
        ((agent, observed),) = observations.items()
        values = observed["observation"] if isinstance(observed, dict) else observed
        assert np.isclose(values, scent.levels[0, 1]).any()
        act(water, scent, 0)
        observations, *_ = env.step({agent: 0})


def test_a_short_series_is_refused_before_the_run():
    with pytest.raises(ds.InputError, match=r"step 13\. .*`water`.*step 12.*regrowth"):
        ds.run(Spring, "random", steps=13)
