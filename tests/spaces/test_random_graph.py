import numpy as np
import pytest

import decisim as ds
from decisim.spaces import random_graph as module
from decisim.spaces.random_graph import random_graph


def test_each_pair_is_linked_independently_with_one_probability(monkeypatch):
    monkeypatch.setattr(module, "_BLOCK", 3)
    rng, draws, chance = np.random.default_rng(0), 2000, 1.5 / 5
    linked = np.zeros((draws, 6, 6))
    for counts in linked:
        graph = random_graph(6, 1.5, rng)
        np.add.at(counts, (graph.sources, graph.targets), 1)
    assert linked.max() == 1
    assert not np.tril(linked).any()
    shares = linked.mean(axis=0)[np.triu_indices(6, 1)]
    assert shares == pytest.approx(chance, abs=4 * np.sqrt(chance * (1 - chance) / draws))
    variance = linked.sum(axis=(1, 2)).var()
    assert variance == pytest.approx(15 * chance * (1 - chance), rel=4 * np.sqrt(2 / draws))


def test_the_largest_graph_has_valid_links():
    graph = random_graph(20_000_000, 0.01, np.random.default_rng(0))
    assert len(graph.sources) == pytest.approx(100_000, abs=4 * np.sqrt(100_000))
    assert ((graph.sources >= 0) & (graph.sources < graph.targets)).all()
    assert graph.targets.max() < len(graph.names)


@pytest.mark.parametrize(("nodes", "degree", "links"), [(1, 0, 0), (9, 1e-30, 0), (9, 8, 36)])
def test_the_ends_of_the_range(nodes, degree, links):
    assert len(random_graph(nodes, degree, np.random.default_rng(0)).sources) == links


@pytest.mark.parametrize(
    ("nodes", "degree", "message"),
    [(0, 0, "1 or more"), (5, 5, "0 to 4"), (10**8, 1, "nodes"), (10**7, 100, "links")],
)
def test_impossible_graphs_are_refused(nodes, degree, message):
    with pytest.raises(ds.InputError, match=message):
        random_graph(nodes, degree, np.random.default_rng(0))
