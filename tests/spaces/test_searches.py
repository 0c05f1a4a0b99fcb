"""After any moves, births, deaths and new links, each search equals one by brute force.

These worlds run as plain Python, which compiles only the searches.
"""

import itertools
import math

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import decisim as ds

FEW = settings(max_examples=12, deadline=None, derandomize=True)
seeds = st.integers(0, 10**6)


class Restless(ds.Kind):
    def setup(self):
        self.state, self.actions = {"mark": ds.Integer(0, 2)}, 1

    def step(self, state, action, chance):
        state.mark = chance.integer(0, 2)
        self.wander(state, chance)
        if chance.flip(0.2) and self.has_space():
            self.wander(self.create(state), chance)
        if chance.flip(0.1) and (other := self.random_other(state, chance)):
            self.remove(other)
        return ds.finish(0) if chance.flip(0.05) else 0


class Red(Restless):
    pass


class Blue(Restless):
    pass


class Mixed(ds.World):
    interpreted = True
    mode: str = "sequential"
    wrap: bool = False

    def setup(self):
        self.turns, self.where = ds.Turns(self.mode), self.make_space()
        self.kinds = [Red(agents=6), Blue(agents=5)]

    def has_space(self):
        return self.count() < 25


class OnGrid(Mixed):
    rows: int = 7
    columns: int = 9
    capacity: int | None = None
    diagonal: bool = True

    def make_space(self):
        options = {"wrap": self.wrap, "capacity": self.capacity, "diagonal": self.diagonal}
        return ds.Grid(self.rows, self.columns, **options)

    def has_space(self):
        return self.count() < 14

    def wander(self, state, chance):
        row, column = chance.integer(0, self.rows - 1), chance.integer(0, self.columns - 1)
        if self.where.has_room(row, column):
            self.where.move_to(state, row, column)
        else:
            self.where.move_to_empty(state, chance)


class OnPlane(Mixed):
    radius: float | None = None

    def make_space(self):
        return ds.Plane(10, 6, wrap=self.wrap, radius=self.radius)

    def wander(self, state, chance):
        if chance.flip(0.3):  # Edges, ties and crowds of more than eight are the hard cases.
            self.where.move_to(state, 10 * chance.integer(0, 1), 3)
        else:
            self.where.move_to(state, chance.integer(0, 20) / 2, chance.uniform(0, 6))


class OnNetwork(Mixed):
    directed: bool = False

    def make_space(self):
        graph = nx.gnp_random_graph(11, 0.25, seed=self.rng, directed=self.directed)
        self._mirror = [nx.DiGraph(graph) if self.directed else graph]
        nx.set_edge_attributes(graph, 1.0, "weight")
        return ds.Network(graph)

    def wander(self, state, chance):
        for _ in range(2):
            if other := self.random_other(state, chance):
                is_linked, weight = chance.flip(0.6), chance.integer(1, 9)
                CHANGES.append((state.id, other.id, weight if is_linked else None))
                if is_linked:
                    self.where.link(state, other, weight)
                else:
                    self.where.unlink(state, other)


CHANGES = []


def ids(agents):
    return sorted(each.id for each in agents)


def living(world, seed, **parameters):
    simulation = ds.Simulation(world, "random", seed=seed, **parameters)
    simulation.advance(4)
    model = simulation.model
    assert ids(model.everyone()) == simulation.agents()["agent"].to_list()
    return model, list(model.everyone())


def check_searches(model, agents, radius, distance):
    for state, kind in itertools.product(agents, (None, Blue)):
        expected = [
            other
            for other in agents
            if other != state and distance(state, other) <= radius
            if kind is None or model.is_kind(other, kind)
        ]
        assert ids(model.where.near(state, radius, kind)) == ids(expected)
        marked = sum(other.mark == 1 for other in expected)
        assert model.where.count_near(state, radius, "mark", 1, kind) == marked


def gaps(first, second, sides, wrap):
    direct = [abs(a - b) for a, b in zip(first, second, strict=True)]
    return [min(gap, side - gap) if wrap else gap for gap, side in zip(direct, sides, strict=True)]


@pytest.mark.parametrize(
    "options",
    [
        {"capacity": 1},
        {"capacity": 1, "wrap": True, "diagonal": False, "mode": "synchronous"},
        {"capacity": 2, "wrap": True},
    ],
)
@FEW
@given(seeds, st.sampled_from([(7, 9), (2, 30), (30, 2), (8, 8)]), st.integers(0, 4))
def test_on_a_grid(options, seed, shape, radius):
    model, agents = living(OnGrid, seed, rows=shape[0], columns=shape[1], **options)

    def distance(a, b):
        apart = gaps((a.row, a.column), (b.row, b.column), shape, options.get("wrap"))
        found = max(apart) if options.get("diagonal", True) else sum(apart)
        assert model.where.distance(a, b) == found
        return found

    check_searches(model, agents, radius, distance)
    for state in agents:
        here = [other for other in agents if distance(state, other) == 0]
        assert ids(model.where.at(state.row, state.column)) == ids(here)
        assert len(here) <= options["capacity"]


@pytest.mark.parametrize("options", [{}, {"wrap": True, "mode": "synchronous"}])
@FEW
@given(seeds, st.sampled_from([None, 0.3, 2.5, 50]), st.sampled_from([0, 0.5, 1.7, 3, 6, math.inf]))
def test_on_a_plane(options, seed, usual, radius):
    model, agents = living(OnPlane, seed, radius=usual, **options)

    def distance(a, b):
        found = math.hypot(*gaps((a.x, a.y), (b.x, b.y), (10, 6), options.get("wrap")))
        assert model.where.distance(a, b) == pytest.approx(found)
        return found

    check_searches(model, agents, radius, distance)


@pytest.mark.parametrize("directed", [False, True])
@FEW
@given(seeds, st.integers(0, 3))
def test_on_a_network(directed, seed, radius):
    CHANGES.clear()
    model, agents = living(OnNetwork, seed, directed=directed)
    (graph,) = model._mirror
    graph = graph.copy()
    nx.set_edge_attributes(graph, 1.0, "weight")
    for source, target, weight in CHANGES:
        graph.add_edge(source, target, weight=weight)
        if weight is None:
            graph.remove_edge(source, target)
    graph.add_nodes_from(ids(agents))
    graph = graph.subgraph(ids(agents))
    lengths = dict(nx.all_pairs_shortest_path_length(graph))
    check_searches(model, agents, radius, lambda a, b: lengths[a.id].get(b.id, math.inf))
    assert len(model.where.links()["source"]) == graph.number_of_edges()
    for state in agents:
        weights = [graph[state.id][other.id]["weight"] for other in model.where.near(state)]
        np.testing.assert_array_equal(model.where.weights(state), weights)
        sources = graph.predecessors(state.id) if directed else graph[state.id]
        assert ids(model.where.incoming(state)) == sorted(sources)
