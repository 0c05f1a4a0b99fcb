"""`Presentation`: what a model tells tables, figures and reports about its results."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from decisim.errors import InputError

Direction = Literal["higher", "lower"] | None


@dataclass(frozen=True, kw_only=True)
class Presentation:
    """How a model's results are judged and shown. It changes no run.

    Assign one to an attribute of the model's class, under any name. Each argument that it leaves
    out comes from the base class.

    Args:
        headline: The metric that mechanisms are ranked by, and whether "higher" or "lower" is
            better, or None if neither is. Of several, the first that tells something is used.
        scales: For a metric that is a gap, the metric that it is a gap in. Rounding is judged
            against the size of that one.
        checks: Conditions that a sound run meets, each with advice for when it does not. One
            is a metric that is 0 or 1, as in "converged" or "not bankrupt".
        series: The main series, in order. The first is the default plot.
        minor: Series that the report leaves out.
        paths: Series that are drawn for one run, since a mean over runs would hide their swings.
            Each has the series, metric or number to draw beside it, or None.
        wealth: The column of the agents' table whose histogram the report shows.
        mechanisms: What `decisim run` compares if it is given none. Those that do not suit the
            model are passed over.
        colour: What pictures colour agents by: "kind", "group", or a column of the agents' table.
        categories: For a whole-number field, the names of its values from 0.
        heading: The two fields that say how far right and how far up an agent points. Agents are
            then drawn as arrows.
    """

    headline: Mapping[str, Direction] = field(default_factory=dict)
    scales: Mapping[str, str] = field(default_factory=dict)
    checks: Mapping[str, str] = field(default_factory=dict)
    series: Sequence[str] = ()
    minor: Sequence[str] = ()
    paths: Mapping[str, str | float | None] = field(default_factory=dict)
    wealth: str = ""
    mechanisms: Sequence[str] = ()
    colour: str = ""
    categories: Mapping[str, Sequence[str]] = field(default_factory=dict)
    heading: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name, example in _EXAMPLES.items():
            if not isinstance(getattr(self, name), Mapping):
                raise InputError(f"Presentation: `{name}` must be a dict, such as {example}.")
        for metric, better in self.headline.items():
            if better not in ("higher", "lower", None):
                raise InputError(
                    f"Presentation: the headline '{metric}' needs 'higher', 'lower' or None, "
                    f"not {better!r}."
                )
        for name in ("series", "minor", "mechanisms", "heading"):
            names = getattr(self, name)  # ("price") lacks its comma.
            object.__setattr__(self, name, (names,) if isinstance(names, str) else tuple(names))
        if len(self.heading) not in (0, 2):
            raise InputError('Presentation: `heading` needs two fields, such as ("vx", "vy").')
        for name, values in self.categories.items():
            is_list = isinstance(values, list | tuple) and all(isinstance(v, str) for v in values)
            if not is_list or len(set(values)) < len(values):
                raise InputError(
                    f"Presentation: the categories of '{name}' must be a list of different names."
                )

    @classmethod
    def of(cls, model: type) -> Self:
        """What a model's class and its bases declare, together.

        Args:
            model: The class.
        """
        own = [value for base in reversed(model.__mro__) for value in vars(base).values()]
        merged: dict[str, Any] = {}
        for each in (_DEFAULT, *own):
            if isinstance(each, Presentation):
                merged |= {name: value for name, value in vars(each).items() if value}
        return cls(**merged)

    def _faults(self) -> list[tuple[str, int, str]]:
        """Each check's metric, the value at which it fails, and its advice."""
        return [
            (check.removeprefix("not "), int(check.startswith("not ")), advice)
            for check, advice in self.checks.items()
        ]

    @classmethod
    def _from_settings(cls, stored: Mapping[str, Any]) -> Self:
        """A later version may have stored more fields."""
        known = {each.name for each in dataclasses.fields(cls)}
        return cls(**{name: value for name, value in stored.items() if name in known})


_EXAMPLES = {
    "headline": '{"mean_wealth": "higher"}',
    "scales": '{"shortfall": "mean_demand"}',
    "checks": '{"settled": "Give more steps."}',
    "paths": '{"output": None}',
    "categories": '{"health": ["well", "ill"]}',
}
# For a model of one agent. `World` has its own.
_DEFAULT = Presentation(
    headline={
        "regret": "lower",
        "test_return": "higher",
        "episode_return": "higher",
        "mean_reward": "higher",
    },
    scales={"regret": "value"},
    series=("regret", "episode_return"),
    minor=("reward", "value", "value_se"),
    mechanisms=("rule", "random", "greedy", "lazy"),
)
