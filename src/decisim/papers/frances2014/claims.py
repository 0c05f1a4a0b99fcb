"""What the foraging paper says that it found, in its sections 4 and 5."""

import math
from collections.abc import Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from decisim.papers.claims import Claim, Number
from decisim.papers.frances2014.design import (
    AUTOCORRELATIONS,
    CONSUMPTIONS,
    PLANNER,
    RULES,
    USUAL_AUTOCORRELATION,
    USUAL_CONSUMPTION,
)
from decisim.papers.frances2014.tables import Tables

_MECHANISMS = (*RULES, PLANNER)
_VIABLE = CONSUMPTIONS[:-1]
_FOUNDERS = 10
_LARGE_MARGIN = 1.2
_LARGE_LOSS = 0.2
_SLIGHT_PERCENT = 5


def claims(tables: Tables) -> list[Claim]:
    return [*_calibration(tables), *_scarcity(tables), *_clustering(tables), *_conclusions(tables)]


def _calibration(tables: Tables) -> Iterator[Claim]:
    def gain(runs: pl.DataFrame, setting: str) -> Number:
        """From the setting's lowest value to its highest, paired by start, in percent."""
        lowest, highest = (
            runs.filter(pl.col(setting) == end).group_by("run").mean().sort("run")["mean_stock"]
            for end in (runs[setting].min(), runs[setting].max())
        )
        return Number.mean_of(100 * (highest - lowest) / lowest.mean())

    runs = tables.calibration.select("run", "width", "horizon", "mean_stock")
    wide = runs.filter(pl.col("width").is_in(runs["width"].unique().top_k(2).to_list()))
    by_horizon = "Final stock, longest horizon over shortest, in %"
    yield Claim(
        "A lone planner should gather more with a wider search (expected in 4.1).",
        "Final stock, widest search over narrowest, in %",
        {"": gain(runs, "width")},
        above=0,
    )
    yield Claim(
        "At the two largest widths, it gathers more with a longer horizon.",
        by_horizon,
        {"": gain(wide, "horizon")},
        above=0,
    )
    yield Claim(
        "That effect of the horizon is slight.",
        by_horizon,
        {"": gain(wide, "horizon")},
        above=-_SLIGHT_PERCENT,
        below=_SLIGHT_PERCENT,
    )


def _lead(tables: Tables, consumption: int, autocorrelation: int, factor: float = 1) -> Number:
    """The planner's carrying capacity less `factor` times that of the rule with the best mean."""
    rules = [tables.capacity(rule, consumption, autocorrelation) for rule in RULES]
    best = max(rules, key=lambda capacities: capacities.sum())
    return Number.mean_of(tables.capacity(PLANNER, consumption, autocorrelation) - factor * best)


def _scarcity(tables: Tables) -> Iterator[Claim]:
    def slope(mechanism: str) -> Number:
        capacities = [tables.capacity(mechanism, consumption) for consumption in CONSUMPTIONS]
        return Number.mean_of(np.polyfit(CONSUMPTIONS, np.array(capacities), 1)[0])

    yield Claim(
        "Every type of agent reaches a smaller population as λ rises.",
        "Change in carrying capacity for each unit of λ",
        {name: slope(name) for name in _MECHANISMS},
        below=0,
        departure=tables.departure(*CONSUMPTIONS),
    )
    yield Claim(
        "λ = 5 sustains hardly any agent.",
        "Carrying capacity",
        {name: Number.mean_of(tables.capacity(name, CONSUMPTIONS[-1])) for name in _MECHANISMS},
        below=_FOUNDERS,
        departure=tables.departure(CONSUMPTIONS[-1]),
    )
    for consumption in _VIABLE:
        yield Claim(
            f"At λ = {consumption}, the planner beats the rules by a large margin.",
            f"Its carrying capacity less {_LARGE_MARGIN} times the best rule's",
            {"": _lead(tables, consumption, USUAL_AUTOCORRELATION, _LARGE_MARGIN)},
            above=0,
            departure=tables.departure(consumption),
        )

    first_fifth = tables.curves.filter(
        pl.col("step") <= pl.col("step").max() / 5,
        pl.col("consumption") <= max(_VIABLE),
        autocorrelation=USUAL_AUTOCORRELATION,
    )
    early = first_fifth.pivot(
        "mechanism", index="map", values="population", aggregate_function="mean"
    )
    others = [rule for rule in RULES if rule != "greedy"]
    yield Claim(
        "Greedy agents multiply faster than lazy and random ones.",
        "Greedy's lead in population, over the first fifth of the steps and λ = 2 to 4",
        {f"over {rule}": Number.mean_of(early["greedy"] - early[rule]) for rule in others},
        above=0,
    )
    yield Claim(
        "Yet their carrying capacity is lower in some settings.",
        "Greedy's carrying capacity less lazy's",
        {
            f"λ = {c}": Number.mean_of(tables.capacity("greedy", c) - tables.capacity("lazy", c))
            for c in _VIABLE
        },
        below=0,
        needed=1,
    )


def _clustering(tables: Tables) -> Iterator[Claim]:
    def gain(mechanism: str) -> dict[str, Number]:
        even, *_, clustered = (
            tables.capacity(mechanism, USUAL_CONSUMPTION, each) for each in AUTOCORRELATIONS
        )
        return {"": Number.mean_of(clustered - even)}

    measure = "Carrying capacity at autocorrelation 25 less that at 1"
    for name in ("random", "lazy"):
        yield Claim(f"Clustered resources help {name} agents.", measure, gain(name), above=0)
    yield Claim("Clustered resources do not help greedy agents.", measure, gain("greedy"), below=0)
    yield Claim(
        "Clustered resources do not help the planner.",
        measure,
        gain(PLANNER),
        below=0,
        departure=tables.departure(USUAL_CONSUMPTION),
    )


def _conclusions(tables: Tables) -> Iterator[Claim]:
    settings = [(c, USUAL_AUTOCORRELATION) for c in _VIABLE]
    settings += [(USUAL_CONSUMPTION, a) for a in AUTOCORRELATIONS]
    yield Claim(
        "The planner does better whatever the scarcity and the distribution of resources.",
        "Its carrying capacity less the best rule's",
        {f"λ = {c}, autocorrelation {a}": _lead(tables, c, a) for c, a in settings},
        above=0,
        departure=tables.departure(*_VIABLE),
    )
    yield _first_class(tables)


def _first_class(tables: Tables) -> Claim:
    shares = dict(tables.variance_shares().select("source", "share").iter_rows())
    by_map = {
        f"λ = {c}": np.array([tables.capacity(name, c) for name in _MECHANISMS]) for c in _VIABLE
    }
    first = Claim(
        "How agents decide is a first-class parameter, with a large effect on the outcome.",
        "Variance of carrying capacity from the mechanism, over that from the map",
        {"": Number(shares["mechanism"] / shares["map"] if shares["map"] else math.inf)},
        above=1,
        departure=tables.departure(*CONSUMPTIONS),
    )
    second = first.revised(
        "It has an interval, and the paper does not weigh the mechanism against the map.",
        "Share of the best mechanism's carrying capacity that the worst loses",
        {
            where: Number.mean_of(np.ptp(each, axis=0) / np.maximum(each.max(axis=0), 1))
            for where, each in by_map.items()
        },
        above=_LARGE_LOSS,
    )
    return second.revised(
        "Noise alone widens a range, so the second test could hold for mechanisms that are all "
        "alike. This one is then 0 on average.",
        "Share of the best mechanism's carrying capacity that the worst loses, with the two chosen "
        "on the other maps",
        {where: Number.mean_of(held_out_losses(each)) for where, each in by_map.items()},
    )


def held_out_losses(capacities: NDArray[np.float64]) -> NDArray[np.float64]:
    """On each map, what the worst mechanism elsewhere loses to the best one elsewhere.

    `capacities` is (mechanism, map).
    """
    elsewhere = capacities.sum(axis=1, keepdims=True) - capacities
    maps = np.arange(capacities.shape[1])
    best, worst = capacities[elsewhere.argmax(0), maps], capacities[elsewhere.argmin(0), maps]
    return np.asarray((best - worst) / np.maximum(np.maximum(best, worst), 1))
