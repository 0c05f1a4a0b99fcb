"""What the pictures of every space hold, whoever draws them."""

import numpy as np
import pytest

import decisim as ds
from decisim.views.area import GRID, NETWORK, PLANE, Area, Window
from decisim.views.colouring import Colouring
from decisim.views.live import Watcher
from decisim.views.network_layout import MOST_LINKS, NetworkLayout
from decisim.views.scene import MOST_AGENTS, Subject, scene_of
from decisim.views.style import NO_VALUE, RAMP, styles

PLAIN = Colouring("agent", {})


def links(pairs):
    return dict(zip(("source", "target"), np.array(pairs).T, strict=True))


def test_a_window_of_a_large_map_has_every_cell_and_agent():
    simulation = ds.Simulation("forage", "greedy", size="700x20", agents=30_000)
    subject = Watcher().subject(simulation, "food")
    whole = scene_of(subject, PLAIN)
    assert whole.levels.shape == (7, 234)
    assert len(whole.agents) == pytest.approx(MOST_AGENTS, rel=0.03)
    assert np.mean(whole.agents % 3 == 0) == pytest.approx(1 / 3, abs=0.03)
    assert "sample" in whole.notes[0]
    scene = scene_of(subject, PLAIN, Window(599.5, 649.5, 4.5, 14.5))
    np.testing.assert_array_equal(scene.levels, simulation.layers()["food"][5:15, 600:650])
    agents = simulation.agents()
    inside = agents.filter(agents["row"].is_between(5, 14), agents["column"].is_between(600, 649))
    assert scene.agents.tolist() == inside["agent"].to_list()
    assert np.rint(scene.points.real).tolist() == inside["column"].to_list()
    assert np.rint(scene.points.imag).tolist() == inside["row"].to_list()


def test_agents_who_share_a_cell_are_drawn_apart():
    agents = {"agent": np.arange(3), "row": np.array([1, 4, 1]), "column": np.array([2, 4, 2])}
    scene = scene_of(Subject(Area(GRID, 30, 30), agents), PLAIN)
    first, alone, second = scene.points
    assert (alone, (first + second) / 2) == pytest.approx((4 + 4j, 2 + 1j))
    assert abs(first - second) > scene.radii[0]


def test_up_on_a_plane_is_up_in_the_picture_and_the_layer_covers_it():
    agents = {"agent": [0], "x": [10.0], "y": [35.0], "vx": [0.0], "vy": [3.0]}
    agents = {name: np.array(values) for name, values in agents.items()}
    subject = Subject(Area(PLANE, 80, 40), agents, np.ones((2, 4)), heading=("vx", "vy"))
    scene = scene_of(subject, PLAIN)
    assert (scene.points[0], scene.covered) == (10 + 5j, (0, 80, 0, 40))
    tip = scene.arrows()[0, 0]
    assert tip.real == 10
    assert tip.imag < 5


@pytest.mark.parametrize("size", [10, 200])  # with exact forces, and on a mesh
def test_a_layout_keeps_communities_apart(size):
    rng, ids = np.random.default_rng(0), np.arange(2 * size)
    inner = rng.integers(size, size=(8 * size, 2))
    pairs = np.vstack([2 * inner, 2 * inner + 1, [[0, 1]]])
    network = links(pairs[pairs[:, 0] != pairs[:, 1]])
    points = NetworkLayout(ids, network).points(ids, network)
    even, odd = points[::2], points[1::2]
    assert abs(even.mean() - odd.mean()) > 2 * max(even.std(), odd.std())
    assert ((points.view(float) > 0) & (points.view(float) < 1)).all()
    assert len(np.unique(points.round(4))) == len(points)


def test_nodes_stay_put_as_others_come_and_go():
    ring = links([(k, (k + 1) % 12) for k in range(12)])
    layout = NetworkLayout(np.arange(12), ring)
    before = layout.points(np.arange(12), ring)
    after = layout.points(np.array([3, 9, 20, 21]), links([(20, 9)]))
    assert after[:2].tolist() == before[[3, 9]].tolist()
    assert 0 < abs(after[2] - before[9]) < 0.1


def test_too_many_links_are_left_out_with_a_note():
    ids, many = np.arange(300), links(np.transpose(np.triu_indices(300, 1))[: MOST_LINKS + 1])
    subject = Subject(Area(NETWORK), {"agent": ids}, None, many, NetworkLayout(ids, many))
    scene = scene_of(subject, PLAIN)
    assert (len(scene.links), len(scene.points)) == (0, 300)
    assert "too large for its links" in scene.notes[0]


def test_colours_follow_names_or_a_scale_and_mark_missing_values():
    declared, agents = ds.Presentation(categories={"h": ["a", "b"]}), {"h": [1, 0, 7, np.nan]}
    agents["z"] = agents["h"]

    def drawn(column):
        colouring = Colouring.of(column, declared, (), {})
        numbers = colouring.numbers(agents, np.arange(4))
        colouring = colouring.covering([numbers])
        return [colouring.palette()[k] for k in colouring.shades(numbers)], colouring.entries()

    colours, key = drawn("h")
    assert colours == [key[name] for name in ("b", "a", "other", "other")]
    colours, key = drawn("z")
    assert (colours[1:], key) == ([RAMP[0], RAMP[-1], NO_VALUE], {"no z": NO_VALUE})


def test_a_kinds_mechanism_has_that_mechanisms_colour():
    look = styles(["uct", "wolf=uct:width=5", "sheep=uct", "sheep=aco+wolf=uct"])
    colours = [style.colour for style in look.values()]
    assert colours[0] == colours[1] == colours[2] != colours[3]
    assert len({style.dashes for style in list(look.values())[:3]}) == 3


@pytest.mark.parametrize("given", [{"heading": "vx"}, {"categories": {"health": "ill"}}])
def test_a_malformed_presentation_is_refused(given):
    with pytest.raises(ds.InputError, match=next(iter(given))):
        ds.Presentation(**given)
