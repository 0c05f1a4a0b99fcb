"""`Chains`: doubly linked lists of numbered nodes, which a planner can change in private."""

import numpy as np
from numpy.typing import NDArray

from decisim.core.agents.column import Column
from decisim.core.shared import SharedState
from decisim.native import python_only

END = 0  # It is no node, and takes the writes that would otherwise need a branch.


class Chains(SharedState):
    """A list starts with a node of its own, its head, which is never unlinked."""

    _sealed = True
    _state_keys = {"following": "following", "preceding": "preceding"}

    def __init__(self, nodes: int) -> None:
        self.following, self.preceding = Column(nodes), Column(nodes)

    @python_only
    def reserve(self, nodes: int) -> None:
        self.following.reserve(nodes)
        self.preceding.reserve(nodes)

    @python_only
    def linked_nodes(self) -> NDArray[np.intp] | None:
        """Those that follow another, or None if the lists are broken."""
        following, preceding = self.following.values, self.preceding.values
        if len(following) != len(preceding) or following[END] != END:
            return None
        if not ((following >= 0) & (following < len(following))).all():
            return None
        leading = np.flatnonzero(following)
        found = np.sort(following[leading]).astype(np.intp)
        is_mutual = np.array_equal(preceding[following[leading]], leading)
        return (
            found
            if is_mutual and np.array_equal(found, 1 + np.flatnonzero(preceding[1:]))
            else None
        )

    def after(self, node: int) -> int:
        return int(self.following.get(node))

    def length(self, head: int) -> int:
        count, node = 0, self.after(head)
        while node != END:
            count, node = count + 1, self.after(node)
        return count

    def insert(self, before: int, node: int) -> None:
        after = self.after(before)
        self.following.set(node, after)
        self.preceding.set(after, node)
        self.preceding.set(node, before)
        self.following.set(before, node)

    def unlink(self, node: int) -> None:
        """It need not be linked."""
        before, after = self.preceding.get(node), self.after(node)
        self.following.set(before, after)
        self.preceding.set(after, before)
        self.following.set(node, END)
        self.preceding.set(node, END)

    def move(self, node: int, head: int) -> None:
        """To the front of a list. It reads first, since a read waits for earlier writes' places."""
        before, after, first = self.preceding.get(node), self.after(node), self.after(head)
        if first != node:
            self.following.set(before, after)
            self.preceding.set(after, before)
            self.following.set(node, first)
            self.preceding.set(first, node)
            self.preceding.set(node, head)
            self.following.set(head, node)

    def replace(self, old: int, new: int) -> None:
        """`old` is linked, and `new` is not."""
        before, after = self.preceding.get(old), self.after(old)
        self.following.set(new, after)
        self.preceding.set(new, before)
        self.following.set(old, END)
        self.preceding.set(old, END)
        self.following.set(before, new)
        self.preceding.set(after, new)
