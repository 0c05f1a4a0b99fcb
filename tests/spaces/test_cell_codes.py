"""Counts from the copy of a field by cell equal counts from a list of neighbours."""

import pytest

import decisim as ds
from decisim.core.assignments import counted_constants


class Town(ds.World):
    wrap: bool = False
    diagonal: bool = True
    mode: str = "sequential"
    agents: int = 90

    def setup(self):
        self.grid = ds.Grid(11, 19, capacity=1, wrap=self.wrap, diagonal=self.diagonal)
        self.state, self.actions = {"colour": ds.Integer(-1, 1)}, 1
        self.turns, self.compared, self.wrong = ds.Turns(self.mode), 0, 0

    def start(self, state, chance):
        state.colour = chance.integer(-1, 1)
        self.compare(state, chance)

    def compare(self, state, chance):
        radius, value = chance.integer(0, 6), chance.integer(-4, 4) / 2
        listed = sum(other.colour == value for other in self.grid.near(state, radius))
        self.wrong += self.grid.count_near(state, radius, "colour", value) != listed
        self.compared += listed > 0

    def step(self, state, action, chance):
        self.compare(state, chance)
        self.grid.move_to_empty(state, chance)
        self.compare(state, chance)
        if chance.flip(0.02):
            self.grid.move_to_empty(self.create(state), chance)
        self.introduce(chance.flip(0.02))
        return ds.finish(0) if chance.flip(0.04) else 0


@pytest.mark.parametrize("options", [{}, {"wrap": True, "diagonal": False, "mode": "synchronous"}])
def test_counts_follow_moves_births_deaths_and_changes_from_python(options):
    simulation = ds.Simulation(Town, "random", **options)
    for _ in range(4):
        simulation.advance(10)
        assert simulation.model.grid.codes.is_complete
        for agent in simulation.agents()["agent"][::3]:
            simulation.set_state(agent, colour=1)
    assert simulation.model.compared > 500
    assert simulation.model.wrong == 0


def repaint(state):
    state.colour = 0


class InHelper(Town):
    def perceive(self, state, chance):
        repaint(state)


class InBase(InHelper):
    def perceive(self, state, chance):
        InHelper.perceive(self, state, chance)


class InEvent(Town):
    @ds.event
    def repaint_all(self, chance):
        for each in self.everyone():
            each.colour = 0


class StartsAgain(Town):
    def perceive(self, state, chance):
        self.start(state, chance)


@pytest.mark.parametrize("world", [Town, InHelper, InBase, InEvent, StartsAgain])
def test_only_a_field_that_no_step_assigns_is_copied(world):
    copied = counted_constants(world().build()._numba_type_)
    assert copied == ["colour"] * (world is Town)
