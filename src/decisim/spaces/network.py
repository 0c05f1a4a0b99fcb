"""`Network`: agents that are the nodes of a graph, whose links may change."""

import math
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator

from decisim.core.agents.column import Column
from decisim.core.agents.header import require_alive, row_of
from decisim.core.agents.population import SPARE_ROWS
from decisim.core.agents.space import Space
from decisim.core.chance import Chance
from decisim.errors import InputError, RunError, unknown
from decisim.native import (
    State,
    changing,
    kernel,
    kind_mask,
    outlined,
    python_only,
    tag,
    takes_lists,
    unchecked,
)
from decisim.native.digest import Digests
from decisim.spaces.chains import END, Chains
from decisim.spaces.graph import MAX_LINKS
from decisim.spaces.graph_files import as_graph
from decisim.spaces.random_graph import random_graph

SPARE_LINKS = 10_000  # at the start of each turn
_SPARE_ENTRIES = 2 * SPARE_LINKS + 2 * SPARE_ROWS
# The type of a parameter that is a graph, its file, or None.
Links = Annotated[Any, BeforeValidator(lambda v: Path(v) if isinstance(v, str) else v)]
OUT = 0  # the first of an agent's lists


class Network(Space):
    """Each agent is a node: founder k, whose `id` is k, is node k. Later agents have no links yet.

    Args:
        source: A NetworkX graph, an edge list or GraphML file, a list of pairs, or a number.
        directed: Whether links have a direction; as the source says if none.
        weight: The column or attribute that holds the links' weights; as the source says if none.
    """

    _state_keys = {
        name: name
        for name in ("chains", "heads", "ends", "twins", "strengths", "used", "free", "freed")
    }

    # A link has an entry in a list at each of its ends. Each entry holds the row at the other end,
    # and its twin there. A directed network gives each agent a second list, of incoming links.
    def __init__(
        self, source: Any, *, directed: bool | None = None, weight: str | bool | None = None
    ) -> None:
        is_count = isinstance(source, int | np.integer)
        pairs, nodes = ([], int(source)) if is_count else (source, None)
        self._graph = graph = as_graph(pairs, directed=directed, weight=weight, nodes=nodes)
        self.nodes, self.directed = len(graph.names), graph.directed
        self.is_weighted = graph.weights is not None or bool(weight)
        self.lists = 1 + self.directed
        self.used = 1 + self.lists * self.nodes + 2 * len(graph.sources)
        self.free, self.freed = END, 0  # the first entry that can be used again, and their number
        self.capacity = size = self.used + 2 * _SPARE_ENTRIES
        self.chains, self.heads = Chains(size), Column(self.lists * self.nodes)
        self.ends, self.twins = Column(size), Column(size)
        self.strengths = Column(size * self.is_weighted, float)
        columns = self.heads, self.chains.following, self.chains.preceding, self.ends, self.twins
        weights = np.ones(0) if graph.weights is None else np.array(graph.weights, float)
        _lay_out(
            np.require(graph.sources, np.int32, ["C", "W"]),
            np.require(graph.targets, np.int32, ["C", "W"]),
            np.ones(len(graph.sources)) if self.is_weighted and not len(weights) else weights,
            self.lists,
            tuple(column.values for column in columns),
            self.strengths.values,
        )

    @classmethod
    @python_only
    def random(cls, nodes: int, degree: float, rng: np.random.Generator) -> Self:
        """A network in which each pair is linked with the same chance (Erdős–Rényi).

        Args:
            nodes: How many.
            degree: The mean number of links of a node.
            rng: The world's `self.rng`.
        """
        return cls(random_graph(nodes, degree, rng))

    @property
    @python_only
    def names(self) -> Any:
        """The name of each founder's node in the source."""
        return self._graph.names

    @python_only
    def attribute(self, name: str) -> NDArray[Any]:
        """An attribute of the source's nodes, as an array to index with a founder's `id`.

        Args:
            name: The attribute.
        """
        if name not in self._graph.attributes:
            raise unknown("node attribute", name, self._graph.attributes)
        return np.array(self._graph.attributes[name])

    @python_only
    def links(self) -> dict[str, NDArray[Any]]:
        """The present links, once each: the ids of `source` and `target`, and the `weight`."""
        rows, entries = np.zeros((2, self.used), dtype=np.int64)
        count = self._list_links(rows, entries)
        ids, entries = self.roster.rows._table[:, tag.ID], entries[:count]
        weights = self.strengths.values[entries] if self.is_weighted else np.ones(count)
        targets = ids[self.ends.values[entries]]
        return {"source": ids[rows[:count]], "target": targets, "weight": weights}

    def _constants(self) -> dict[str, int]:
        return {"directed": self.directed, "is_weighted": self.is_weighted, "lists": self.lists}

    # Finding agents.

    @takes_lists
    def near(self, state: State, radius: int = 1, kind: Any = None) -> Any:
        """A list of the other agents that up to `radius` links lead to, the nearest first.

        Args:
            state: The agent to start from.
            radius: How many links away they may be.
            kind: The class of those to list.
        """
        mask = kind_mask(self.roster, kind)
        if radius | 0 == 1:
            return self.roster.listed(self._find(row_of(state), OUT, mask), kind)
        return self.roster.listed(self._find_further(row_of(state), radius, mask), kind)

    @takes_lists
    def incoming(self, state: State, kind: Any = None) -> Any:
        """A list of the agents that have a link to this one.

        Args:
            state: The agent.
            kind: The class of those to list.
        """
        found = self._find(row_of(state), self.lists - 1, kind_mask(self.roster, kind))
        return self.roster.listed(found, kind)

    def degree(self, state: State) -> int:
        """How many links lead from an agent.

        Args:
            state: The agent.
        """
        return self.chains.length(self._head(row_of(state), OUT))

    def linked(self, state: State, other: State) -> bool:
        """Whether a link leads from one agent to another.

        Args:
            state: Where it starts.
            other: Where it ends.
        """
        return self._entry(row_of(state), row_of(other)) != END

    def weight(self, state: State, other: State) -> float:
        """The weight of the link from one agent to another: 1 without weights, 0 without a link.

        Args:
            state: Where it starts.
            other: Where it ends.
        """
        entry = self._entry(row_of(state), row_of(other))
        return 0.0 if entry == END else self._weight(entry)

    @takes_lists
    def weights(self, state: State) -> NDArray[np.float64]:
        """An array of the weights of an agent's links, in the order of `near(state)`.

        Args:
            state: The agent.
        """
        found, entry = np.empty(self.degree(state)), self._head(row_of(state), OUT)
        for place in range(len(found)):
            entry = self.chains.after(entry)
            found[place] = self._weight(entry)
        return found

    # Changing links.

    def link(self, state: State, other: State, weight: float = 1.0) -> None:
        """Add a link, or give the one that is there a new weight.

        Args:
            state: Where it starts.
            other: Where it ends.
            weight: Its weight, if the network has weights.
        """
        changing(self)
        require_alive(state)
        require_alive(other)
        source, target = row_of(state), row_of(other)
        if source == target:
            raise ValueError("an agent cannot be linked to itself")
        if not (math.isfinite(weight) if self.is_weighted else weight == 1):
            raise ValueError("a weight must be finite, and needs ds.Network(…, weight=True)")
        entry = self._entry(source, target)
        if entry == END:
            entry, twin = self._new_entry(), self._new_entry()
            self._add_end(self._head(source, OUT), entry, target, twin)
            self._add_end(self._head(target, self.lists - 1), twin, source, entry)
        if self.is_weighted:
            self.strengths.set(entry, float(weight))
            self.strengths.set(self.twins.get(entry), float(weight))

    def unlink(self, state: State, other: State) -> None:
        """Remove a link, if there is one.

        Args:
            state: Where it starts.
            other: Where it ends.
        """
        changing(self)
        entry = self._entry(row_of(state), row_of(other))
        if entry != END:
            self._cut(entry)

    # As a space.

    def _founders(self) -> int:
        return self.nodes

    def _check_founders(self, count: int) -> None:
        if count != self.nodes:
            raise InputError(
                f"The network has {self.nodes:,} nodes, one for each founder, but there are "
                f"{count:,} agents. Make the two agree."
            )

    def _reserve(self, rows: int) -> None:
        if self.used - self.freed > 2 * MAX_LINKS + self.lists * rows:
            raise RunError(f"The network has passed the limit of {MAX_LINKS:,} links.")
        self.heads.reserve(self.lists * rows)
        # An event may add a quarter to the links at once.
        size = self.used + self.used // 4 + 2 * _SPARE_ENTRIES if self._is_short() else 0
        self.chains.reserve(size)
        for column in (self.ends, self.twins, *[self.strengths] * self.is_weighted):
            column.reserve(size)
        self.capacity = len(self.ends.values)

    def _is_consistent(self) -> bool:
        rows, size = self.roster.counts.rows, len(self.ends.values)
        entries, heads = self.chains.linked_nodes(), self.heads.values[: self.lists * rows]
        columns = self.twins, self.chains.following, *[self.strengths] * self.is_weighted
        if entries is None or {len(column.values) for column in columns} != {size}:
            return False
        ends, twins = self.ends.values[entries], self.twins.values
        return bool(
            0 <= self.free < self.used <= size
            and ((heads > 0) & (heads < self.used)).all()
            and ((ends >= 0) & (ends < rows)).all()
            and ((twins >= 0) & (twins < self.used)).all()
        )

    def _assigned_numbers(self) -> list[str]:
        return [name for name in super()._assigned_numbers() if name in self._state_keys]

    def continue_from(self, before: Self) -> None:
        if Digests().of(self._graph) != Digests().of(before._graph):
            raise InputError(
                "A shift cannot change the network that a run started with. Draw a random one "
                "from `self.rng`, so that `setup` makes the same again."
            )
        super().continue_from(before)

    def _place(self, state: State, chance: Chance) -> None:
        if self._head(row_of(state), OUT) == END:  # A founder has its lists already.
            self._insert(state)

    def _insert(self, state: State) -> None:
        for way in range(self.lists):
            self.heads.set(self.lists * row_of(state) + way, self._new_entry())

    @outlined
    def _remove(self, state: State) -> None:
        for way in range(self.lists):
            head = self._head(row_of(state), way)
            while self.chains.after(head) != END:
                self._cut(self.chains.after(head))
            self._release(head)
            self.heads.set(self.lists * row_of(state) + way, END)

    def _renumber(self, old: int, new: int) -> None:
        for way in range(self.lists):
            entry = self._head(old, way)
            self.heads.set(self.lists * new + way, entry)
            self.heads.set(self.lists * old + way, END)
            while self.chains.after(entry) != END:
                entry = self.chains.after(entry)
                self.ends.set(self.twins.get(entry), new)

    def _prefetch(self, sooner: int, later: int) -> None:
        self.chains.following.prefetch(self._head(later, OUT))
        self.ends.prefetch(self._head(later, OUT))

    def _head(self, row: int, way: int) -> int:
        return int(self.heads.get(self.lists * row + way))

    def _weight(self, entry: int) -> float:
        return float(self.strengths.get(entry)) if self.is_weighted else 1.0

    def _entry(self, source: int, target: int) -> int:
        """Both lists are walked at once, so that a hub's long one need not be."""
        leaving = self.chains.after(self._head(source, OUT))
        arriving = self.chains.after(self._head(target, self.lists - 1))
        while leaving != END and arriving != END:
            if self.ends.get(leaving) == target:
                return leaving
            if self.ends.get(arriving) == source:
                return int(self.twins.get(arriving))
            leaving, arriving = self.chains.after(leaving), self.chains.after(arriving)
        return END

    def _is_short(self) -> bool:
        return self.capacity - self.used + self.freed < _SPARE_ENTRIES

    def _new_entry(self) -> int:
        entry = self.free
        if entry != END:
            self.free, self.freed = self.twins.get(entry), self.freed - 1
        elif self.used < self.capacity:
            entry, self.used = self.used, self.used + 1
        else:
            raise ValueError("one step, event or plan may add 10,000 links")
        if self._is_short():
            self.roster.counts.is_short = True
        return entry

    def _release(self, entry: int) -> None:
        self.twins.set(entry, self.free)
        self.free, self.freed = entry, self.freed + 1

    def _add_end(self, head: int, entry: int, end: int, twin: int) -> None:
        self.chains.insert(head, entry)
        self.ends.set(entry, end)
        self.twins.set(entry, twin)

    def _cut(self, entry: int) -> None:
        for each in (entry, int(self.twins.get(entry))):
            self.chains.unlink(each)
            self._release(each)

    @kernel
    def _find(self, row: int, way: int, mask: int) -> int:
        roster, entry = self.roster, self.chains.after(self._head(row, way))
        found, count, takes_all = roster.open_list(), 0, mask + 1 == 1 << roster.kinds
        while entry != END:
            found[count] = roster.rows.candidate(self.ends.get(entry))
            count += takes_all or roster.is_of(self.ends.get(entry), mask)
            entry = self.chains.after(entry)
        return roster.close_list(count)

    @kernel
    @outlined
    @unchecked
    def _find_further(self, row: int, radius: int, mask: int) -> int:
        """A breadth-first search, whose queue becomes the list."""
        if radius < 0:
            raise ValueError("a radius cannot be negative")
        queue, seen = self.roster.open_list(), self.roster.scratch.marks
        queue[0], seen[row], done, reached = row, True, 0, 1
        for _ in range(min(radius, self.roster.counts.rows)):
            level, done = range(done, reached), reached
            for place in level:
                entry = self.chains.after(self._head(queue[place], OUT))
                while entry != END:
                    queue[reached] = end = self.ends.get(entry)
                    reached, seen[end], entry = (
                        reached + (not seen[end]),
                        True,
                        self.chains.after(entry),
                    )
            if done == reached:
                break
        count, seen[row] = 0, False
        for place in range(1, reached):
            end = queue[place]
            queue[count], seen[end] = self.roster.rows.candidate(end), False
            count += self.roster.is_of(end, mask)
        return self.roster.close_list(count)

    @kernel
    def _list_links(self, rows: NDArray[np.int64], entries: NDArray[np.int64]) -> int:
        count = 0
        for row in range(self.roster.counts.rows):
            entry = self.chains.after(self._head(row, OUT))
            while entry != END:
                rows[count], entries[count] = row, entry
                count += self.directed or row < self.ends.get(entry)
                entry = self.chains.after(entry)
        return count


@kernel
@unchecked
def _lay_out(sources: Any, targets: Any, weights: Any, lists: int, columns: Any, kept: Any) -> None:
    """Each list lies in one piece, after its head, so that it is quick to walk."""
    heads, following, preceding, ends, twins = columns
    for link in range(len(sources)):
        heads[lists * sources[link]] += 1
        heads[lists * targets[link] + lists - 1] += 1
    start = 1
    for place in range(len(heads)):
        end = start + heads[place]
        for entry in range(start, end):
            following[entry], preceding[entry + 1] = entry + 1, entry
        heads[place], start = end, end + 1  # It moves back to the head as the list fills.
    for link in range(len(sources) - 1, -1, -1):
        leaving, arriving = lists * sources[link], lists * targets[link] + lists - 1
        entry, twin = heads[leaving], heads[arriving]
        heads[leaving], heads[arriving] = entry - 1, twin - 1
        ends[entry], ends[twin], twins[entry], twins[twin] = (
            targets[link],
            sources[link],
            twin,
            entry,
        )
        if len(weights) > 0:
            kept[entry] = kept[twin] = weights[link]
