"""`plot`: the figures that a result can give, by name."""

from collections.abc import Callable
from functools import partial

import polars as pl

from decisim.analysis.blocks import Blocks
from decisim.analysis.columns import Outcomes
from decisim.analysis.sensitivity import sensitivity
from decisim.errors import InputError, unknown
from decisim.storage.dataset import Dataset
from decisim.views.canvas import Picture, house_style
from decisim.views.comparisons import outcome, shares
from decisim.views.curves import curves, group_columns, group_curves, kind_columns, kind_curves
from decisim.views.histograms import histograms
from decisim.views.indices import indices
from decisim.views.landscapes import has_space, maps
from decisim.views.paths import paths
from decisim.views.policies import policies
from decisim.views.real_policies import real_policies

Drawings = dict[str, Callable[[], Picture]]


def plot(result: Dataset, what: str | None = None) -> Picture:
    """A Matplotlib figure of `what`; by default the main series. `plot_names` lists the choices.

    - a series, such as `population`, `regret` or `price`: its course by step, and by kind
    - `total:SERIES`: over all kinds together
    - `outcome:METRIC`: by mechanism, or against the swept parameters
    - `variance:METRIC`: where its variance comes from
    - `sensitivity:METRIC`: its Sobol indices or Morris screening, in a study with such a design
    - `groups:SERIES`: by group, in mixed populations
    - `agents:COLUMN`, `wealth`: a histogram over the agents at the end
    - `map:LAYER`, or `map` without layers: the agents in their space at the end
    - `colour:COLUMN`: that picture, with the agents coloured by this column
    - `policy`

    Where only one kind has that name, or for the main one of a kind, half a name will do:
    `carrying_capacity`, `variance`, `map`.
    """
    outcomes = Outcomes(result)
    found = drawings(outcomes)
    if not found:
        raise InputError("There is nothing to plot, since no run finished.")
    halves = {half: name for name in reversed(found) for half in name.split(":", 1)}
    name = next(iter(found)) if what is None else what if what in found else halves.get(what)
    if name is None:
        kind, _, metric = str(what).partition(":")
        if kind == "sensitivity":
            sensitivity(outcomes, metric or None)  # It raises with the reason.
        raise unknown("plot", str(what), {*found, *halves})
    with house_style():
        return found[name]()


def plot_names(result: Dataset) -> list[str]:
    """Everything that `plot` can show of this result."""
    return list(drawings(Outcomes(result)))


def drawings(outcomes: Outcomes) -> Drawings:
    """How to draw each figure, by its name. The main one of each kind comes first."""
    if outcomes.runs.is_empty():
        return {}
    series, declared = outcomes.columns("series"), outcomes.presentation
    stems = dict.fromkeys(name.partition(".")[0] for name in series)
    stems = dict.fromkeys([*(name for name in declared.series if name in stems), *stems])
    metrics = outcomes.headline_first()
    varying = [name for name in metrics if outcomes.varies(name)]
    types = outcomes.scan("agents").collect_schema()
    fields = [n for n in _filled(outcomes, "agents") if n != "agent" and types[n] != pl.String]
    layers = [name for name in _filled(outcomes, "maps") if name not in ("row", "column")]

    found: Drawings = {
        name: partial(paths if name in declared.paths else curves, outcomes, name)
        for name in stems
        if name in series
    }
    by_kind = [
        name for name in found if kind_columns(outcomes, name) and name not in declared.paths
    ]
    found |= {name: partial(kind_curves, outcomes, name) for name in by_kind}
    for name in (each for stem in by_kind for each in kind_columns(outcomes, stem).values()):
        found[name] = partial(curves, outcomes, name)
    for kind, draw, names in (
        ("outcome", outcome, metrics),
        ("variance", shares, varying),
        ("sensitivity", indices, varying if Blocks.of(outcomes.result.settings) else []),
        ("groups", group_curves, [name for name in stems if group_columns(outcomes, name)]),
        ("total", curves, by_kind),
        ("map", maps, layers),
        ("agents", histograms, fields),
    ):
        found |= {f"{kind}:{name}": partial(draw, outcomes, name) for name in names}
    if layers or has_space(outcomes):
        found |= {} if layers else {"map": partial(maps, outcomes)}
        for name in ("group", *["kind"] * bool(outcomes.kinds), *fields):
            found[f"colour:{name}"] = partial(maps, outcomes, next(iter(layers), ""), name)
    if _filled(outcomes, "policies"):
        is_real = "visits" in (names := outcomes.columns("policies")) and "probability" not in names
        found["policy"] = partial(real_policies if is_real else policies, outcomes)
    if wealth := _wealth(outcomes, fields, series):
        found["wealth"] = found[f"agents:{wealth}"]
    return found


def _wealth(outcomes: Outcomes, fields: list[str], series: list[str]) -> str | None:
    """The declared column, or else the first tracked field, or else the first real-valued one."""
    kinds = outcomes.scan("agents").collect_schema()
    state = [name for name in fields if not name.startswith(("last_", "own_"))]
    state = [name for name in state if name not in ("x", "y") or not has_space(outcomes)]
    tracked = [name.removeprefix("mean_") for name in series if name.startswith("mean_")]
    real = [name for name in state if kinds[name] == pl.Float64]
    names = outcomes.presentation.wealth, "wealth", *tracked, *real
    return next((name for name in names if name in fields), None)


def _filled(outcomes: Outcomes, table: str) -> list[str]:
    """The columns of a table, if it has any rows."""
    return [] if outcomes.scan(table).head(1).collect().is_empty() else outcomes.columns(table)
