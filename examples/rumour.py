"""How far does one liar's story travel, on a small-world network and on a scale-free one?

A fad pays 0.5 and work pays 1. One ant says that the fad pays 20. Run `python examples/rumour.py`.
"""

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import polars as pl

import decisim as ds

ANTS, LIAR, FAD = 201, 100, 0.5  # The liar is the middle founder.


class Town(ds.World):
    network: ds.Links = None
    discount: float = 0.0

    def setup(self):
        self.links = ds.Network(self.network)
        self.state, self.actions = {}, ("work", "fad")

    def step(self, state, action, chance):
        return FAD if action else 1


def networks(seed):
    """Each has about four links a node, and the liar at a random node or at the largest hub."""
    small = nx.connected_watts_strogatz_graph(ANTS, 4, 0.1, seed=seed)
    free = nx.barabasi_albert_graph(ANTS, 2, seed=seed)
    hub = max(free, key=free.degree)
    moved = nx.Graph()
    moved.add_nodes_from(free)
    moved.add_edges_from(nx.relabel_nodes(free, {hub: LIAR, LIAR: hub}).edges)
    return {"small world": small, "scale-free": free, "scale-free, a hub lies": moved}


def beliefs(graph, hearsay, seed, steps):
    lies = {"liars": 1 / ANTS, "lie_about": "fad", "exaggeration": 0, "lie_offset": 19.5}
    colony = ds.ACO(among="neighbours", hearsay=hearsay, exploration=0.2, planning=2, **lies)
    simulation = ds.Simulation(Town, colony, network=graph, seed=seed)
    simulation.advance(steps)
    ants, distances = simulation.mechanisms[0], nx.shortest_path_length(graph, LIAR)
    assert ants.is_liar(LIAR)
    believed = [ants.belief(agent=ant).values.ravel()[1] for ant in range(ANTS)]
    return pl.DataFrame({"links": [distances[ant] for ant in range(ANTS)], "believed": believed})


def measure(runs=10, steps=2000):
    return pl.concat(
        beliefs(graph, hearsay, seed, steps).with_columns(
            network=pl.lit(name), hearsay=hearsay, run=seed
        )
        for seed in range(runs)
        for name, graph in networks(seed).items()
        for hearsay in (0.0, 0.8)
    ).filter(pl.col("links") > 0)


def draw(table):
    figure, axes = plt.subplots(1, 2, figsize=(8, 3), sharey=True, layout="constrained")
    for panel, ((hearsay,), part) in zip(
        axes, table.group_by("hearsay", maintain_order=True), strict=True
    ):
        for (name,), own in part.group_by("network", maintain_order=True):
            curve = own.filter(pl.col("links") <= 7).group_by("links").agg(pl.mean("believed"))
            panel.plot(*curve.sort("links"), marker="o", label=name)
        panel.axhline(1, color="black", linestyle=":", linewidth=0.8)
        panel.set(
            title=f"hearsay {hearsay:g}", xlabel="links from the liar", xticks=np.arange(1, 8)
        )
    axes[0].set(ylabel="what the fad is believed to pay", yscale="log")
    axes[0].set_yticks([0.5, 1, 2, 5, 10, 20], ["0.5", "1", "2", "5", "10", "20"])
    axes[0].legend()
    return figure


if __name__ == "__main__":
    found = measure()
    fooled = found.group_by("network", "hearsay", "run").agg(share=(pl.col("believed") > 1).mean())
    share = pl.col("share")
    print(fooled.group_by("network", "hearsay").agg(share.mean(), se=share.std() / pl.len().sqrt()))
    draw(found).savefig("rumour.png", dpi=90)
