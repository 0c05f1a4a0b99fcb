"""`Menu`: everything that the page may choose from.

The command line fixes it. The page only picks entries and sends numbers, so it can name no file.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from decisim.catalog import builtin
from decisim.catalog.composition import as_composition
from decisim.catalog.matching import refusal
from decisim.catalog.names import as_model
from decisim.core import needs
from decisim.core.model import Model
from decisim.core.presentation import Presentation
from decisim.errors import InputError

FEWEST, MOST = 2, 4  # mechanisms side by side
NONE = "none"  # the entry for an empty slot
# The first three of these that suit a model are what it opens with.
_ON_MAPS = ("greedy", "lazy", "uct", "random")
_IN_MARKETS = ("adaptive", "least-squares", "genetic", "rational", "q-learning", "aco", "random")
_WHERE_AGENTS_MEET = ("rule", "random", "greedy")
_ALONE = ("q-learning", "dyna-q", "aco", "greedy", "uct", "random")


@dataclass(frozen=True)
class Offer:
    """A model, the parameters given for it, and the mechanisms that run on it."""

    name: str
    model: Model
    mechanisms: list[str]
    opening: list[str]
    has_kinds: bool = False

    def entries(self, slot: int) -> list[str]:
        return [NONE] * (slot >= FEWEST) + self.mechanisms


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
    in_a_world = _ON_MAPS if needs.is_world_on_map(prepared) else _IN_MARKETS
    preferred: Sequence[str] = _ALONE if needs.EPISODES.met_by(prepared) else in_a_world
    if needs.agents_meet(prepared):
        declared = [m for m in Presentation.of(type(model)).mechanisms if not refusal(m, prepared)]
        kinds = needs.kinds_of(prepared) if len(needs.kinds_of(prepared)) > 1 else ()
        by_kind = [f"{kind}={m}" for kind in kinds for m in builtin.MECHANISMS if m != "rule"]
        suitable += [*declared, *(each for each in by_kind if not refusal(each, prepared))]
        preferred = (*declared, *_WHERE_AGENTS_MEET)
    spare = [each for each in (*preferred, *suitable) if each in suitable and each not in given]
    count = max(FEWEST, len(given)) if given else 3
    opening = [*given, *dict.fromkeys(spare)][:count]
    return Offer(
        name,
        model,
        list(dict.fromkeys([*given, *suitable])),
        opening,
        bool(needs.kinds_of(prepared)),
    )
