"""`Plane`: agents at points, with exact distances."""

import math
from typing import Any, Self

import numpy as np

from decisim.core.agents.header import kind_of, require_changeable, row_of
from decisim.core.agents.roster import Roster
from decisim.core.chance import Chance
from decisim.core.fields import NOBODY, Integer, Real
from decisim.errors import InputError
from decisim.native import (
    State,
    changing,
    kernel,
    kind_mask,
    raw_reals,
    tag,
    takes_lists,
    unchecked,
)
from decisim.native.lanes import LANES, lowest_bit
from decisim.spaces.bins import Bins
from decisim.spaces.cells import CellSpace

_AGENTS_A_BIN = 3
_BLOCKS_A_WORD = 7  # The top byte stays clear, so that nothing overflows.
_MOST_BINS_AN_AGENT, _ALWAYS_ALLOWED_BINS = 8, 10_000
_ROUNDING = 1e-9  # A search looks this much further, as a share of the side, and then tests.


class Plane(CellSpace):
    """A rectangle, which gives each agent an `x` and a `y`. Founders start at random.

    Args:
        width: `x` runs from 0 at the left to this.
        height: `y` runs from 0 at the bottom to this; the same as the width if none.
        wrap: Whether each edge joins the opposite one.
        radius: The usual radius of a search, which then is quickest. Any radius works.
    """

    _fixed = ("width", "height", "across", "up", "x_scale", "y_scale")
    _state_keys = {"bins": "bins"}

    def __init__(
        self,
        width: float,
        height: float | None = None,
        *,
        wrap: bool = False,
        radius: float | None = None,
    ) -> None:
        self.width, self.height = float(width), float(width if height is None else height)
        if not all(1e-100 < side < 1e100 for side in (self.width, self.height)):
            raise InputError("A plane needs a width and a height that are finite and above 0.")
        if not (radius is None or radius >= 0):
            raise InputError(f"A plane's radius cannot be {radius}.")
        self.wrap, self._radius = bool(wrap), radius

    def _constants(self) -> dict[str, int]:
        return {"wrap": self.wrap, "kinds": self.kinds}

    # Finding agents.

    @takes_lists
    def near(self, state: State, radius: float, kind: Any = None) -> Any:
        """A list of the other agents whose distance is `radius` or less.

        Args:
            state: The agent in the middle.
            radius: How far away they may be.
            kind: The class of those to list.
        """
        x, y, mask = _x(state), _y(state), kind_mask(self.roster, kind)
        return self.roster.listed(self._find(x, y, float(radius), mask, row_of(state)), kind)

    @takes_lists
    def within(self, x: float, y: float, radius: float, kind: Any = None) -> Any:
        """A list of the agents whose distance from a point is `radius` or less.

        Args:
            x: The point's distance from the left edge.
            y: Its distance from the bottom.
            radius: How far away they may be.
            kind: The class of those to list.
        """
        x, y = self._inside(x, y)
        mask = kind_mask(self.roster, kind)
        return self.roster.listed(self._find(x, y, float(radius), mask, NOBODY), kind)

    def offset(self, state: State, other: State) -> tuple[float, float]:
        """The shortest vector from one agent to another.

        Args:
            state: Where it starts.
            other: Where it ends.
        """
        right, up = _x(other) - _x(state), _y(other) - _y(state)
        return self._shortest(right, self.width), self._shortest(up, self.height)

    def distance(self, state: State, other: State) -> float:
        """The length of `offset`.

        Args:
            state: One agent.
            other: Another.
        """
        right, up = self.offset(state, other)
        return math.sqrt(right * right + up * up)

    # Points. On a plane that wraps, any x and y name one.

    def contains(self, x: float, y: float) -> bool:
        """Whether the point is on the plane. The edges are.

        Args:
            x: The point's distance from the left edge.
            y: Its distance from the bottom.
        """
        if self.wrap:
            return math.isfinite(x) and math.isfinite(y)
        return 0 <= x <= self.width and 0 <= y <= self.height

    def cell(self, layer: Any, x: float, y: float) -> tuple[int, int]:
        """The row and column under a point, in a layer that covers the plane.

        Args:
            layer: The layer. Its row 0 is at the top.
            x: The point's distance from the left edge.
            y: Its distance from the bottom.
        """
        x, y = self._inside(x, y)
        row = layer.rows - 1 - min(int(y * layer.rows / self.height), layer.rows - 1)
        return row, min(int(x * layer.columns / self.width), layer.columns - 1)

    # Moving.

    def move_to(self, state: State, x: float, y: float) -> None:
        """Put an agent at a point.

        Args:
            state: The agent.
            x: The point's distance from the left edge.
            y: Its distance from the bottom.
        """
        changing(self)
        require_changeable(state)
        x, y = raw_reals(state)[tag.PLACE], raw_reals(state)[tag.PLACE + 1] = self._inside(x, y)
        if self.bins.is_in(row_of(state), self._home(state)) and not self.roster.rows.is_frozen():
            self.bins.move(row_of(state), x, y)
        else:
            self._relink(state)

    def move_by(self, state: State, right: float, up: float) -> None:
        """Move an agent by a vector.

        Args:
            state: The agent.
            right: What to add to its `x`.
            up: What to add to its `y`.
        """
        self.move_to(state, _x(state) + right, _y(state) + up)

    # As a space.

    def _fields(self) -> dict[str, Integer | Real]:
        return {"x": Real(0, self.width), "y": Real(0, self.height)}

    def _cell_count(self, founders: int) -> int:
        """Bins are no smaller than the usual radius, and no more than memory should hold."""
        area, most = self.width * self.height, _ALWAYS_ALLOWED_BINS + _MOST_BINS_AN_AGENT * founders
        side = self._radius or math.sqrt(area * _AGENTS_A_BIN / max(founders, 1))
        side = max(side, math.sqrt(area / most), max(self.width, self.height) / most)
        self.across, self.up = max(1, int(self.width / side)), max(1, int(self.height / side))
        self.x_scale, self.y_scale = self.across / self.width, self.up / self.height
        return self.across * self.up

    def _shape(self) -> Any:
        return self.width, self.height, self.wrap

    def _join(self, roster: Roster, founders: int) -> None:
        super()._join(roster, founders)
        self.bins = Bins(self.lists)

    def _reserve(self, rows: int) -> None:
        self.bins.reserve(rows)

    def _is_consistent(self) -> bool:
        table = self.roster.rows._table[: self.roster.counts.rows]
        points = table[:, tag.PLACE : tag.PLACE + 2].view(float)
        is_inside = ((points >= 0) & (points <= (self.width, self.height))).all()
        return bool(is_inside) and self.bins.holds(len(table))

    def continue_from(self, before: Self) -> None:
        super().continue_from(before)
        self.bins.continue_from(before.bins)
        vars(self).update({name: getattr(before, name) for name in self._fixed})  # Its bins stay.

    def _place(self, state: State, chance: Chance) -> None:
        x, y = chance.uniform(0.0, self.width), chance.uniform(0.0, self.height)
        raw_reals(state)[tag.PLACE], raw_reals(state)[tag.PLACE + 1] = x, y
        self._link(state)

    def _home(self, state: State) -> int:
        return self._list_of(self._cell_of(state), kind_of(state))

    def _link(self, state: State) -> None:
        self.bins.insert(self._home(state), row_of(state), _x(state), _y(state))

    def _remove(self, state: State) -> None:
        self.bins.remove(row_of(state))

    def _renumber(self, old: int, new: int) -> None:
        self.bins.renumber(old, new)

    def _prefetch(self, sooner: int, later: int) -> None:
        bins, here = self.bins, self._cell_of(self.roster.at(later))
        bins.slots.prefetch(later)
        bins.homes.prefetch(later)
        for up in (-self.across, 0, self.across):
            bins.first.prefetch(self._list_of(here + up - 1, 0))
            bins.first.prefetch(self._list_of(here + up + 2, 0) - 1)
        here = self._cell_of(self.roster.at(sooner))
        if self.across < here < (self.up - 1) * self.across - 1:
            for up in (-self.across, 0, self.across):
                for right in range(-1, 2):
                    block = bins.first.get(self._list_of(here + up + right, 0))
                    bins.filled.prefetch(block)
                    bins.following.prefetch(block)
                    bins.members.prefetch(LANES * block)
                    for lane in (0, LANES, 2 * LANES - 1):
                        bins.points.prefetch(2 * LANES * block + lane)

    def _cell_of(self, state: State) -> int:
        line = min(int(_y(state) * self.y_scale), self.up - 1)
        return line * self.across + min(int(_x(state) * self.x_scale), self.across - 1)

    def _inside(self, x: float, y: float) -> tuple[float, float]:
        if 0 <= x < self.width and 0 <= y < self.height:
            return float(x), float(y)
        if not self.contains(x, y):
            raise IndexError("this point is outside the plane")
        return (x % self.width, y % self.height) if self.wrap else (float(x), float(y))

    def _shortest(self, gap: float, side: float) -> float:
        if not self.wrap:
            return gap
        return float(gap - side * np.rint(gap * (1 / side)))

    def _span(self, middle: float, radius: float, scale: float, bins: int) -> tuple[int, int]:
        """The start and end of the bins in reach, each once, perhaps past an edge."""
        reach = min(radius * scale + _ROUNDING * bins, bins)
        first, end = math.floor(middle * scale - reach), math.floor(middle * scale + reach) + 1
        if not self.wrap or end - first > bins:
            return (0, bins) if self.wrap else (max(0, first), min(bins, end))
        return first, end

    @kernel
    @unchecked
    def _find(self, x: float, y: float, radius: float, mask: int, own: int) -> int:
        """List the agents in reach, but for the one in row `own`. Returns their number."""
        if not radius >= 0:
            raise ValueError("a radius cannot be negative or NaN")
        found, blocks = self.roster.open_list(), self.roster.scratch.spare_words()
        sides = (self.width, self.height) if self.wrap else (math.inf, math.inf)
        circle = (x, y, sides[0], sides[1], radius * radius)
        left, right = self._span(x, radius, self.x_scale, self.across)
        bottom, top = self._span(y, radius, self.y_scale, self.up)
        # `hits` has a byte for each of the `held` blocks, with a bit for each lane in reach.
        count = hits = held = 0
        for line in range(bottom, top):
            start = (line + self.up * ((line < 0) - (line >= self.up))) * self.across
            for place in range(left, right):
                cell = start + place + self.across * ((place < 0) - (place >= self.across))
                for kind in range(self.kinds):
                    block, goes_on = (
                        self.bins.first.get(self._list_of(cell, kind)),
                        mask >> kind & 1,
                    )
                    while goes_on:
                        lanes, blocks[held] = self.bins.within(block, circle), block
                        hits, held = hits | lanes << LANES * held, held + (lanes != 0)
                        if held == _BLOCKS_A_WORD:
                            count, hits, held = (
                                self._add_hits(found, count, blocks, hits, own),
                                0,
                                0,
                            )
                        block = goes_on = self.bins.following.get(block)
        return self.roster.close_list(self._add_hits(found, count, blocks, hits, own))

    def _add_hits(self, found: Any, count: int, blocks: Any, hits: int, own: int) -> int:
        while hits != 0:
            bit, hits = lowest_bit(hits), hits & hits - 1
            row = self.bins.members.get(blocks[bit >> 3] * LANES + (bit & LANES - 1))
            found[count] = self.roster.rows.candidate(row)
            count += row != own
        return count


def _x(state: State) -> float:
    return float(raw_reals(state)[tag.PLACE])


def _y(state: State) -> float:
    return float(raw_reals(state)[tag.PLACE + 1])
