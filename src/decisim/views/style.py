"""The colour, dash and marker of each mechanism."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

# Any two mechanisms that run on one model stay apart under protanopia, deuteranopia and
# tritanopia, which the tests check. Markers tell them apart in grey print.
BUILT_IN = {
    "rule": ("#6a1b6a", "P"),
    "random": ("#7d7d7d", "X"),
    "greedy": ("#b07c00", "s"),
    "logit": ("#8102f2", r"$\clubsuit$"),
    "imitate": ("#f59890", "d"),
    "ewa": ("#5634c3", r"$\spadesuit$"),
    "satisfice": ("#ee4253", "H"),
    "q-learning-2020": ("#95a8f2", "D"),
    "lazy": ("#149655", "^"),
    "uct": ("#2464ba", "o"),
    "uct-2014": ("#92b6f4", "D"),
    "uct-rivals": ("#2c117a", "v"),
    "uct-announce": ("#90337f", "P"),
    "q-learning": ("#adbd59", "<"),
    "dyna-q": ("#12cdcb", ">"),
    "dyna-q-plus": ("#1d4a31", "p"),
    "aco-2023": ("#ff968e", "d"),
    "aco": ("#ab0b00", "h"),
    "ant-system": ("#74115b", "^"),
    "mbpo": ("#590504", r"$\heartsuit$"),
    "policy": ("#0c6e24", r"$\diamondsuit$"),
    "rational": ("#000000", "*"),
    "adaptive": ("#d4b500", "D"),
    "least-squares": ("#3397d7", "v"),
    "genetic": ("#8a6eff", "^"),
}
# Users' mechanisms and mixed populations borrow, in this order, from those not in the figure.
_LENDERS = (
    *("aco", "uct-announce", "dyna-q", "uct-rivals", "aco-2023", "dyna-q-plus", "q-learning"),
    *("uct-2014", "uct", "greedy", "lazy", "random", "rational"),
)
_LIKE_RULE = "uct-announce", "uct-rivals"  # in colour
# A layer from empty to full. It stays pale, so that agents of any colour show on it.
LAND = ("#fffdf5", "#f1ecc9", "#cfdcae", "#9fc3a0", "#76a596")
NO_DATA, OPTIMAL = "#4d5566", "#cfcfcf"
# For agents: kinds and other categories, and a scale from low to high. All show on `LAND`.
CATEGORIES = ("#2f6fd0", "#d63a0f", "#e0a800", "#5b1a78", "#0b7a6b", "#f27fb5", "#111111")
RAMP = ("#fca636", "#e16462", "#b12a90", "#6a00a8", "#0d0887")
NO_VALUE, LINK = "#707070", "#8c8c8c"
_DASHES = ((), (5, 2), (1, 1.4), (6, 1.6, 1, 1.6), (2.5, 2.5), (9, 2), (5, 1.4, 1, 1.4, 1, 1.4))
_SHADES = ((0, 0.0), (0, 0.6), (255, 0.5), (255, 0.25), (0, 0.3))
_MARKERS = "osD^vP<>Xph"


@dataclass(frozen=True)
class Style:
    colour: str
    marker: str
    dashes: tuple[float, ...] = ()
    variant: int = 0  # how many earlier labels in the figure have this colour

    def fill(self) -> str:
        """The colour for dots and bars, which have no dashes: variants are paler or darker."""
        towards, share = _SHADES[self.variant % len(_SHADES)]
        channels = bytes.fromhex(self.colour[1:])
        return "#" + bytes(round(c + share * (towards - c)) for c in channels).hex()

    def line(self) -> dict[str, Any]:
        """Keywords for Matplotlib's `plot`, for a line."""
        return {"color": self.colour, "linestyle": (0, self.dashes) if self.dashes else "-"}

    def point(self) -> dict[str, Any]:
        """Keywords for Matplotlib's `plot`, for markers alone."""
        return {"color": self.colour, "marker": self.marker, "linestyle": "none"}


def styles(labels: Iterable[str]) -> dict[str, Style]:
    """A style for each label. `uct:width=10` and `uct:width=99` share a colour, not a dash."""
    families = {label: _family(label) for label in labels}
    taken = {*families.values(), *(_LIKE_RULE if "rule" in families.values() else ())}
    free = [name for name in _LENDERS if name not in taken] or _LENDERS
    others = dict.fromkeys(name for name in families.values() if name not in BUILT_IN)
    borrowed = dict(zip(others, itertools.cycle(free)))
    found: dict[str, Style] = {}
    seen: Counter[str] = Counter()
    for label, family in families.items():
        colour, marker = BUILT_IN[borrowed.get(family, family)]
        markers = [marker, *(other for other in _MARKERS if other != marker)]
        place = seen[colour]
        dashes = _DASHES[place % len(_DASHES)]
        found[label] = Style(colour, markers[place % len(markers)], dashes, place)
        seen[colour] += 1
    return found


def group_styles(groups: Mapping[str, Sequence[str]]) -> dict[str, Style]:
    """A style for each group of each mechanism, where each mechanism has a panel of its own."""
    if any(list(names) not in ([], [label]) for label, names in groups.items()):
        return styles(name for names in groups.values() for name in names)
    # The panels' titles tell variants apart, so they need no shades.
    return {label: replace(style, variant=0) for label, style in styles(groups).items()}


def swatches(look: Mapping[str, Style], marker: str = "o") -> dict[str, Style]:
    """The legend's styles for what was drawn with `fill`."""
    return {label: Style(style.fill(), marker) for label, style in look.items()}


def _family(label: str) -> str:
    """`wolf=uct` belongs with `uct`. Several kinds' mechanisms together belong with none."""
    own = label if re.search(r"\+\s*[\w-]+\s*=", label) else re.sub(r"^\s*[\w-]+\s*=", "", label)
    name = own.partition(":")[0].partition("#")[0].strip().lower().replace("_", "-")
    return name if name in BUILT_IN and "*" not in label else label
