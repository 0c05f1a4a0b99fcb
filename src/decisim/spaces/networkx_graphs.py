"""Graphs of NetworkX, and GraphML files, which it reads."""

import io
import numbers
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from xml.parsers import expat

import numpy as np
from numpy.typing import NDArray

from decisim.errors import InputError
from decisim.maps import text
from decisim.spaces.graph import check_size
from decisim.spaces.links import Links


def links_of(graph: Any, weight: str | bool | None) -> Links:
    """As in NetworkX, a link without a weight has 1, and parallel links add their weights."""
    check_size(len(graph), graph.number_of_edges())
    names = tuple(graph)
    number = {name: place for place, name in enumerate(names)}
    # GraphML's defaults, which NetworkX keeps apart from the nodes and links.
    defaults = graph.graph.get("edge_default", {})
    key = _weight_key({*defaults}.union(*(data for *_, data in graph.edges(data=True))), weight)
    totals: dict[tuple[int, int], float] = {}
    for source, target, data in graph.edges(data=True):
        value, pair = data.get(key, defaults.get(key, 1)), (number[source], number[target])
        try:
            totals[pair] = totals.get(pair, 0.0) + float(value)
        except (TypeError, ValueError):
            raise InputError(
                f"the link from {source!r} to {target!r} has the weight {value!r:.60}. Give a "
                "number, or pass weight=False."
            ) from None
    sources, targets = np.array(list(totals), dtype=np.int64).reshape(-1, 2).T
    weights = None if key is None else np.array(list(totals.values()))

    def place(link: int) -> str:
        return f"the link from {names[sources[link]]!r} to {names[targets[link]]!r}"

    return Links(names, sources, targets, weights, graph.is_directed(), _attributes(graph), place)


def _weight_key(keys: set[Any], weight: str | bool | None) -> Any:
    if weight is False:
        return None
    wanted = weight if isinstance(weight, str) else "weight"
    alike = sorted(key for key in keys if str(key).casefold() == wanted.casefold())
    if weight and not alike:
        known = ", ".join(sorted(map(str, keys))) or "none"
        raise InputError(f"the links have no attribute {wanted!r}. They have: {known}.")
    return wanted if wanted in alike else next(iter(alike), None)


def _attributes(graph: Any) -> Mapping[str, NDArray[Any]]:
    defaults = graph.graph.get("node_default", {})
    nodes = [data for _, data in graph.nodes(data=True)]
    keys = dict.fromkeys(key for data in (*nodes, defaults) for key in data)
    return {str(key): _column([data.get(key, defaults.get(key)) for data in nodes]) for key in keys}


def _column(values: list[Any]) -> NDArray[Any]:
    """A missing number is NaN, and missing text is empty."""
    given = [value for value in values if value is not None]
    for kind, gap in ((numbers.Real | np.bool_, np.nan), (str, "")):
        if all(isinstance(value, kind) for value in given):
            return np.array([gap if value is None else value for value in values])
    if all(isinstance(value, tuple | list | np.ndarray) for value in values):  # such as places
        try:
            return np.array(values, dtype=float)
        except (TypeError, ValueError):
            pass
    return np.fromiter(values, dtype=object, count=len(values))


def read_graphml(file: Path, weight: str | bool | None) -> Links:
    try:
        import networkx
    except ModuleNotFoundError:
        raise InputError(
            "reading GraphML needs NetworkX. Run: pip install 'decisim[network]'"
        ) from None
    content = text.read_whole(file)
    try:
        _check_graphml(content)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about ports, and keys without a type
            graph = networkx.read_graphml(io.BytesIO(content))
    except InputError:
        raise
    except (
        expat.ExpatError,
        SyntaxError,
        networkx.NetworkXError,
        LookupError,
        ValueError,
    ) as error:
        raise InputError(f"it is not valid GraphML ({error}).") from None
    return links_of(graph, weight)


def _check_graphml(content: bytes) -> None:
    """NetworkX would make up the nodes that a file lacks, and merge those with one id."""
    parser = expat.ParserCreate(namespace_separator=" ")
    nodes: set[str | None] = set()
    ends: dict[str | None, int] = {}

    def start(tag: str, values: dict[str, str]) -> None:
        kind, line = (
            tag.removeprefix("http://graphml.graphdrawing.org/xmlns "),
            parser.CurrentLineNumber,
        )
        if kind == "edge":
            ends.setdefault(values.get("source"), line)
            ends.setdefault(values.get("target"), line)
        elif kind == "node":
            if "id" not in values or values["id"] in nodes:
                raise InputError(f"the node on line {line} needs an id that no other node has.")
            nodes.add(values["id"])

    parser.StartElementHandler = start
    parser.Parse(content, True)
    for name, line in ends.items():
        if name not in nodes:
            raise InputError(f"the edge on line {line} ends at {name!r}, which is not a node.")
