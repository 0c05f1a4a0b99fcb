"""`as_graph`: from whatever a user gives as a network to a `Graph`."""

import os
import sys
from collections.abc import Iterable, Mapping, Set, Sized
from pathlib import Path
from typing import Any

import numpy as np

from decisim.errors import InputError
from decisim.maps import text
from decisim.maps.remembered import FileMemo
from decisim.spaces.graph import Graph, check_size
from decisim.spaces.links import Links, numbered
from decisim.spaces.networkx_graphs import links_of, read_graphml

_BYTES_A_NAME = 60
_graphs: FileMemo[Graph] = FileMemo("network", 256_000_000)


def as_graph(
    source: Any,
    *,
    directed: bool | None = None,
    weight: str | bool | None = None,
    nodes: int | None = None,
) -> Graph:
    """The graph in `source`, with each link once and no loops. Its arrays may be shared.

    Args:
        source: A `Graph`, a NetworkX graph, the path of an edge list or of GraphML, or a sequence
            or array of (source, target) or (source, target, weight).
        directed: Whether links lead one way. By default only if the source says so.
        weight: The name of the column or attribute that holds the weights; True to require
            weights, and False to ignore them. By default they are used if there are any.
        nodes: How many nodes there are. If they are numbered from 0 or 1, those that no link
            mentions are added. Otherwise it is only checked.
    """
    if not isinstance(directed, bool | np.bool_ | None):
        raise InputError(f"`directed` must be True, False or None, not {directed!r}.")
    if not isinstance(weight, str | bool | None):
        raise InputError(f"`weight` must be a name, True, False or None, not {weight!r:.60}.")
    if nodes is not None:
        if not (isinstance(nodes, int | np.integer) and nodes >= 1):
            raise InputError(f"`nodes` must be a whole number, 1 or more, not {nodes!r}.")
        check_size(nodes := int(nodes), 0)

    def load(file: Path) -> tuple[Graph, int, list[Path]]:
        graph = _read(file, weight).graph(directed, nodes)
        arrays = graph.sources, graph.targets, graph.weights, *graph.attributes.values()
        size = sum(array.nbytes for array in arrays if array is not None)
        return graph, size + _BYTES_A_NAME * len(graph.names), []

    if isinstance(source, str | os.PathLike):
        return _graphs.read(source, (directed, weight, nodes), load)
    if isinstance(source, Graph):
        same = directed in (None, source.directed) and nodes in (None, len(source.names))
        if same and weight is None:
            return source
        weights = _wanted(source.weights, weight)
        links = Links(
            source.names,
            source.sources,
            source.targets,
            weights,
            source.directed,
            source.attributes,
        )
    elif (networkx := sys.modules.get("networkx")) and isinstance(source, networkx.Graph):
        links = links_of(source, weight)
    else:
        links = _listed(source, weight)
    return links.graph(directed, nodes)


def _read(file: Path, weight: str | bool | None) -> Links:
    if not file.is_file():
        raise InputError(f"there is no file {file}.")
    start = text.read_bytes(file, 2000).replace(b"\0", b"")
    if b"<graphml" in start or b"<?xml" in start or ".graphml" in file.name.lower():
        return read_graphml(file, weight)
    from decisim.spaces.edge_list import read_edge_list  # Polars is slow to import.

    return read_edge_list(file, weight)


def _wanted(weights: Any, weight: str | bool | None) -> Any:
    if isinstance(weight, str):
        raise InputError(f"These links have no named columns, so `weight` cannot be {weight!r}.")
    if weight and weights is None:
        raise InputError("weight=True, but these links have no weights.")
    return None if weight is False else weights


def _listed(source: Any, weight: str | bool | None) -> Links:
    """From pairs or triples."""
    if hasattr(source, "to_numpy"):  # a table of Polars or pandas
        source = source.to_numpy()
    is_sparse = hasattr(source, "tocoo")
    if not isinstance(source, Iterable) or isinstance(source, Mapping | bytes) or is_sparse:
        raise InputError(
            "A network is made from a NetworkX graph, the name of a file, or pairs of nodes, "
            f"not from a {type(source).__name__}."
        )
    check_size(0, len(source) if isinstance(source, Sized) else 0)
    if not (isinstance(source, np.ndarray) and source.dtype.kind in "iuf" and source.size):
        return _from_rows(source.tolist() if isinstance(source, np.ndarray) else source, weight)
    if source.ndim != 2 or source.shape[1] not in (2, 3):
        raise InputError(
            f"An array of links needs 2 or 3 columns, but this has the shape {source.shape}. For "
            "an adjacency matrix, pass np.argwhere(matrix)."
        )
    with np.errstate(invalid="ignore"):
        ends = source[:, :2].astype(np.int64)
    for link in np.flatnonzero((ends != source[:, :2]).any(axis=1))[:1]:
        raise InputError(f"Link {link} is {source[link]}, but nodes must be whole numbers.")
    names, places = numbered(ends.T.ravel())
    weights = _wanted(source[:, 2].astype(float) if source.shape[1] == 3 else None, weight)
    return Links(names, places[: len(source)], places[len(source) :], weights)


def _from_rows(source: Iterable[Any], weight: str | bool | None) -> Links:
    rows: list[tuple[Any, ...]] = []
    for link, item in enumerate(source):
        is_row = isinstance(item, Iterable) and not isinstance(item, str | Mapping | Set)
        row = (
            tuple(each.item() if isinstance(each, np.generic) else each for each in item)
            if is_row
            else ()
        )
        if len(row) not in ((len(rows[0]),) if rows else (2, 3)):
            raise InputError(
                f"Link {link} is {item!r:.60}, but links must all be (source, target), or all be "
                "(source, target, weight)."
            )
        if any(end is None or end != end for end in row[:2]):
            raise InputError(f"Link {link} is {item!r:.60}, which lacks a node.")
        rows.append(row)
    try:
        found = {end for row in rows for end in row[:2]}
    except TypeError as error:
        raise InputError(f"A node must be a number, text or a tuple ({error}).") from None
    try:
        names = sorted(found)
    except TypeError:
        names = sorted(found, key=repr)
    numbers = {name: number for number, name in enumerate(names)}
    sources, targets = (np.array([numbers[row[end]] for row in rows], int) for end in (0, 1))
    thirds = _wanted([row[2] for row in rows] if rows and len(rows[0]) == 3 else None, weight)
    weights = None if thirds is None else np.array([*map(_weight, thirds, range(len(rows)))])
    return Links(tuple(names), sources, targets, weights)


def _weight(value: Any, link: int) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        raise InputError(f"Link {link} has the weight {value!r:.60}. Give a number.") from None
