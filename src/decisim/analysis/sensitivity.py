"""How much each range of a Saltelli or Morris study matters to a metric, by mechanism."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from decisim.analysis import indices
from decisim.analysis.blocks import FEWEST_BLOCKS, Blocks
from decisim.analysis.columns import Outcomes
from decisim.analysis.indices import Array
from decisim.analysis.names import describe, in_sentence, listed
from decisim.errors import InputError, counted

_SOBOL = [f"{name}{end}" for name in ("first_order", "total") for end in ("", "_low", "_high")]
_MORRIS = ["mu_star", "mu_star_low", "mu_star_high", "mu", "sigma"]
_MOST_CAUTIONS = 4


class IncompleteIndices(UserWarning):
    """Some runs could not be used for the indices, or some indices are empty."""


@dataclass(frozen=True)
class Sensitivity:
    """A metric's indices.

    Attributes:
        table: A row for each mechanism, combination of listed values and range.
        keys: Its columns for the mechanism and the listed values.
        about: What the numbers are, in a few sentences.
        cautions: What was left out, and why.
    """

    table: pl.DataFrame
    keys: list[str]
    about: str
    cautions: list[str]


def sensitivity(outcomes: Outcomes, metric: str | None = None) -> Sensitivity:
    """Sobol indices or Morris's statistics, as the design allows; by default of the headline."""
    settings = outcomes.result.settings
    blocks = Blocks.of(settings)
    if blocks is None:
        raise InputError(
            'Sensitivity needs a study of ranges with sample = "saltelli" or "morris", and these '
            "runs have no such design. Run one, or use `variance_shares`, which takes any study."
        )
    metric = outcomes.headline if metric is None else metric
    if metric is None:
        raise InputError("No finished run has a metric, so there are no indices.")
    runs = outcomes.measured_once(metric).rename({metric: "_value"})
    columns = dict(zip(outcomes.result.keys, outcomes.keys, strict=True))
    keys = [column for key, column in columns.items() if key not in blocks.a]
    ranges = {key: column for key, column in columns.items() if key in blocks.a}
    statistics = _MORRIS if blocks.moves else _SOBOL
    taken = {"parameter", "points", *statistics}
    labels = [f"varied_{key}" if key in taken else key for key in keys]

    measured, rows, cautions = runs.partition_by(keys, as_dict=True), [], []
    every = pl.concat([outcomes.runs, outcomes.failures])
    for case, started in every.partition_by(keys, as_dict=True).items():
        own = {key: column for key, column in ranges.items() if started[column].count()}
        if not own:
            continue
        found, faults = _of_case(measured.get(case, runs.clear()), own, blocks, settings, metric)
        given = {k: v for k, v in zip(keys[1:], case[1:], strict=True) if v is not None}
        who = f"{case[0]} at {describe(given, short=True)}" if given else case[0]
        cautions += [f"For {who}, {fault}" for fault in faults]
        rows += [dict(zip(labels, case, strict=True)) | row for row in found]
    schema = {label: runs.schema[key] for label, key in zip(labels, keys, strict=True)}
    schema |= {"parameter": pl.String(), **dict.fromkeys(statistics, pl.Float64())}
    table = pl.DataFrame(rows, schema | {"points": pl.Int64()}).fill_nan(None)
    if len(cautions) > _MOST_CAUTIONS:
        more = counted(len(cautions) - _MOST_CAUTIONS + 1, "more such case")
        cautions[_MOST_CAUTIONS - 1 :] = [f"The column `points` and empty rows show {more}."]
    if not table[statistics[0]].count():
        varying = [name for name in outcomes.metrics if name != metric and outcomes.varies(name)]
        others = f" Other metrics that vary: {listed(varying)}." if varying else ""
        raise InputError(f"'{metric}' has no indices. {' '.join(cautions)}{others}")
    return Sensitivity(table, labels, _about(metric, blocks, settings["runs"]), cautions)


def _of_case(
    runs: pl.DataFrame,
    ranges: Mapping[str, str],
    blocks: Blocks,
    settings: Mapping[str, Any],
    metric: str,
) -> tuple[list[dict[str, Any]], list[str]]:
    """The rows of one mechanism at one combination of listed values, and what they lack."""
    values = _arranged(runs, ranges, blocks, settings["points"], settings["runs"])
    known = np.isfinite(values)
    used_runs = np.asarray(known.any(axis=(0, 1)))
    used = np.asarray(known[:, :, used_runs].all(axis=(1, 2)) & used_runs.any())
    values = values[used][:, :, used_runs]
    cause = f"failed, are missing or have no finite {metric}"
    faults, found = [], {}
    if len(values) < FEWEST_BLOCKS:
        faults.append(
            f"only {len(values)} of {len(used):,} points are complete: the others have runs that "
            f"{cause}. Finish the study, or narrow the ranges to where the runs have a value."
        )
    elif np.ptp(values, axis=(0, 1)).max() <= runs["_rounding"].to_numpy().max():
        faults.append(f"{metric} is the same at every point. Widen the ranges, or take another.")
    else:
        found = _statistics(values, used, blocks, settings["vary"])
        if np.isnan(list(found.values())).any():
            faults.append(
                f"{metric} varies too little beyond chance for indices with intervals. Give more "
                "runs or points."
            )
    if len(values) >= FEWEST_BLOCKS:
        lost = [
            f"{(~kept).sum():,} of {len(kept):,} {noun}"
            for kept, noun in ((used, "points"), (used_runs, "seeds"))
            if not kept.all()
        ]
        if lost:
            faults.append(
                f"{listed(lost)} are left out, since they have runs that {cause}. If that depends "
                "on the parameters or the outcome, the indices are biased."
            )
    places = {key: place for place, key in enumerate(blocks.keys)}
    rows = [
        {"parameter": key, "points": len(values)}
        | {name: float(column[places[key]]) for name, column in found.items()}
        for key in ranges
    ]
    return rows, faults


def _arranged(
    runs: pl.DataFrame, ranges: Mapping[str, str], blocks: Blocks, count: int, replicates: int
) -> Array:
    """The outcomes by block, point and run; NaN where there is none.

    Points that coincide, or differ only in another mechanism's setting, share their runs.
    """
    points = blocks.points(ranges, runs.schema)
    matched = points.with_row_index("_place").join(runs, points.columns)
    values = np.full((len(points), replicates), np.nan)
    values[matched["_place"].to_numpy(), matched["run"].to_numpy()] = matched["_value"].to_numpy()
    return values.reshape(count, -1, replicates)


def _statistics(
    values: Array, used: NDArray[np.bool_], blocks: Blocks, vary: Mapping[str, Any]
) -> dict[str, Array]:
    if blocks.moves is None:
        return indices.sobol(values)
    steps = []
    for key in blocks.keys:
        scale = np.log if vary[key]["log"] else np.asarray
        width = scale(float(vary[key]["high"])) - scale(float(vary[key]["low"]))
        steps.append((scale(blocks.b[key]) - scale(blocks.a[key])) / width)
    moves = np.array([blocks.moves[key] for key in blocks.keys])
    return indices.morris(values, moves.T[used], np.array(steps).T[used])


def _about(metric: str, blocks: Blocks, runs: int) -> str:
    if blocks.moves:
        what = (
            f"Morris screening of {in_sentence(metric)}. An effect is its change in one move, "
            "scaled to the parameter's whole range. mu_star is the effects' mean size, mu their "
            "mean and sigma their standard deviation."
        )
    else:
        what = (
            f"Sobol indices of {in_sentence(metric)}: the share of its variance that comes from "
            "each parameter alone (first order), and with its interactions (total)."
        )
    if runs == 1:
        return f"{what} They hold for one seed, and the 95% intervals leave out chance."
    return f"{what} The 95% intervals allow for the sample of points and for the {runs:,} seeds."
