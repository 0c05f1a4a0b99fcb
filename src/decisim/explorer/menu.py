"""`Menu`: everything that the page may choose from.

The command line fixes it. The page only picks entries and sends numbers, so it can name no file.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from decisim.catalog import builtin
from decisim.catalog.composition import as_composition
from decisim.catalog.matching import refusal
from decisim.catalog.names import as_model
from decisim.catalog.text import read_assignments, split_outside_brackets
from decisim.catalog.user_files import REFERENCE
from decisim.core import needs
from decisim.core.model import Model
from decisim.core.world import World
from decisim.errors import InputError

FEWEST, MOST = 2, 4  # mechanisms side by side
# The first three of these that suit a model are what it opens with.
_ON_MAPS = ("greedy", "lazy", "uct", "random")
_IN_MARKETS = ("adaptive", "least-squares", "genetic", "rational", "q-learning", "aco", "random")
_ALONE = ("q-learning", "dyna-q", "aco", "greedy", "uct", "random")
_SETTINGS = re.compile(r"(.*?)(?::\s*([\w-]+\s*=.*))?", re.DOTALL)


@dataclass(frozen=True)
class Offer:
    """A model, the parameters given for it, and the mechanisms that run on it."""

    name: str
    model: Model
    mechanisms: list[str]
    opening: list[str]


class Menu:
    def __init__(
        self,
        world: str = "forage",
        parameters: Mapping[str, Any] | None = None,
        mechanisms: Sequence[str] = (),
    ) -> None:
        if len(mechanisms) > MOST:
            raise InputError(f"The explorer has room for {MOST} mechanisms. Give fewer.")
        model = as_model(world, parameters)
        for composition in map(as_composition, mechanisms):
            composition.check(composition.applied_to(model).prepare())
        self._offers = {world: _offer(world, model, mechanisms)}
        self.first = world
        self.worlds = list(dict.fromkeys([world, *builtin.MODELS]))

    def offer(self, world: str) -> Offer:
        world = one_of(self.worlds, world)
        if world not in self._offers:
            self._offers[world] = _offer(world, as_model(world), ())
        return self._offers[world]


def one_of(choices: Sequence[str], value: Any) -> str:
    """A browser can send any value, whatever its widget offers."""
    if value not in choices:
        raise InputError("That is not one of the choices. Reload the page.")
    return str(value)


def _offer(name: str, model: Model, given: Sequence[str]) -> Offer:
    prepared = model.prepare()
    suitable = [each for each in builtin.MECHANISMS if not refusal(each, prepared)]
    is_world, has_map = isinstance(model, World), needs.PLACES.met_by(prepared)
    liked = (_ON_MAPS if has_map else _IN_MARKETS) if is_world else _ALONE
    spare = [each for each in (*liked, *suitable) if each in suitable and each not in given]
    count = max(FEWEST, len(given)) if given else 3
    opening = [*given, *dict.fromkeys(spare)][:count]
    return Offer(name, model, list(dict.fromkeys([*given, *suitable])), opening)


def relabelled(label: str, changes: Mapping[str, Any]) -> str:
    """`uct:width=10` with other settings, as it would be typed."""
    if not changes:
        return label
    match = _SETTINGS.fullmatch(label)
    assert match
    typed = read_assignments(split_outside_brackets(match[2], ",")) if match[2] else {}
    items = [
        f"{key}={str(value).lower() if isinstance(value, bool | None) else value}"
        for key, value in (typed | dict(changes)).items()
    ]
    return f"{match[1]}:{','.join(items)}"


def from_anywhere(name: str) -> str:
    """`file.py:name` with the file's whole path, since a browser may save a study anywhere."""
    reference = REFERENCE.fullmatch(name)
    if not reference or "=" in reference["file"]:
        return name
    return Path(reference["file"]).expanduser().resolve().as_posix() + name[reference.end("file") :]
