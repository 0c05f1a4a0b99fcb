"""The answer in words: which mechanism did best, by how much, and how surely."""

from typing import Any

import polars as pl

from decisim.analysis import digits
from decisim.analysis.columns import Outcomes, across_settings
from decisim.analysis.differences import (
    CONSTANT,
    DIFFER,
    EQUAL,
    UNTESTED,
    over_points,
    ranked_pairs,
)
from decisim.analysis.estimates import estimate
from decisim.analysis.names import describe, in_sentence, listed
from decisim.errors import counted

_MOST_NAMED_POINTS = 6


def answer(outcomes: Outcomes) -> str:
    """A few sentences on the headline metric, or on that of each kind."""
    answers = [answer_on(outcomes, metric) for metric in outcomes.headlines]
    return " ".join(answers) or "No finished run has a metric to compare."


def answer_on(outcomes: Outcomes, metric: str) -> str:
    """A sweep is judged on the mean over its values."""
    declared = outcomes.presentation.headline
    better = declared.get(metric)
    runs = across_settings(outcomes.measured(metric), outcomes.parameters)
    runs = runs.rename({metric: "_value"})
    parameters = [key for key in outcomes.parameters if runs[key].n_unique() > 1]
    subject = in_sentence(metric) + (f" ({better} is better)" if better else "")
    replicates, points = over_points(runs, parameters)
    if parameters:
        subject += f", averaged over {counted(points, 'setting')} of {listed(parameters)}"
    sentences = [
        _ranking(replicates, subject, better)
        if points
        else f"No setting has a value of {in_sentence(metric)} under every mechanism."
    ]
    if parameters and runs["mechanism"].n_unique() > 1:
        sentences.append(_leaders(runs, parameters, better))
    measured = set(runs["mechanism"])
    if lacking := [name for name in outcomes.mechanisms if name not in measured]:
        sentences.append(f"No run of {listed(lacking)} has a value of it.")
    if declared and metric not in declared and "presentation" in outcomes.result.settings:
        sentences.append(f"No run has the model's headline metric, {next(iter(declared))}.")
    return " ".join(filter(None, sentences))


def cautions(outcomes: Outcomes) -> list[str]:
    """How many runs died out, ended early, and failed each of the model's checks."""
    found, of_all = [], ""
    for name in outcomes.metrics:
        stem, _, part = name.partition(".")
        is_group = bool(part) and part not in outcomes.kinds
        if stem == "final_population" and (where := _runs_at(outcomes, name, 0, is_group)):
            who = f"The {'group' if is_group else 'kind'} {part}" if part else "The population"
            of_all = of_all if part else where
            if part not in outcomes.kinds or where != of_all:  # Otherwise it has just been said.
                found.append(f"{who} died out {where}.")
    if found:
        found[-1] += " Means over agents leave out the runs and steps in which nobody was alive."
    if len(outcomes.ended):
        first, last = outcomes.ended.select(first=pl.min("steps"), last=pl.max("steps")).row(0)
        when = f"after {first:,} to {last:,} steps" if first < last else f"at step {last:,}"
        which = "every run"
        if len(outcomes.ended) < len(outcomes.runs):
            which = f"{len(outcomes.ended):,} of {len(outcomes.runs):,} runs"
        found.append(f"The world ended {which} early, {when}.")
    for name, fault, advice in outcomes.presentation._faults():
        if name in outcomes.metrics and (where := _runs_at(outcomes, name, fault)):
            found.append(f"The metric {name} is {fault} {where}. {advice}")
    return found


def _runs_at(outcomes: Outcomes, metric: str, level: int, mixes_only: bool = False) -> str:
    """Outside a mix, a group is a whole kind."""
    value, table = pl.col(metric).cast(pl.Float64), outcomes.runs
    if mixes_only and outcomes.kinds:
        table = table.filter(pl.col("mechanism").str.contains("*", literal=True))
    counts = table.group_by("mechanism", maintain_order=True).agg(
        _count=(value == level).sum(), _runs=value.count()
    )
    parts = [
        f"{count:,} of {runs:,} runs of {name}" if runs > 1 else f"the run of {name}"
        for name, count, runs in counts.iter_rows()
        if count
    ]
    return f"in {listed(parts, most=12)}" if parts else ""


def _ranking(runs: pl.DataFrame, subject: str, better: str | None) -> str:
    lower = better == "lower"
    means = estimate(runs, ["mechanism"], "_value")
    means = means.sort("mean", descending=not lower, maintain_order=True)
    first = means.row(0, named=True)
    best, level = first["mechanism"], digits.with_margin(first["mean"], first["high"])
    if len(means) == 1:
        basis = "one run" if first["runs"] == 1 else f"{first['runs']:,} runs, 95% interval"
        return f"On {subject}, {best} has {level} ({basis})."

    table = ranked_pairs(runs, [], lower)
    rivals = table.filter(mechanism=best).to_dicts()
    tied = [best, *(row["baseline"] for row in rivals if row["verdict"] == EQUAL)]
    rivals = [row for row in rivals if row["verdict"] != EQUAL]
    if len(tied) > 1:
        tie = f"On {subject}, {listed(tied)} tie: they differ by no more than rounding."
        return f"{tie} {_lead(best, rivals[0], len(table), lower, 'next')}" if rivals else tie
    if not rivals:
        return f"On {subject}, {best} has {level}, but shares no run with another mechanism."

    lead = _lead(best, rivals[0], len(table), lower)
    led = f"{best} {'did best' if better else 'is highest'}"
    if rivals[0]["verdict"] == UNTESTED:
        return f"On {subject}, {led} in this one run, with {level}. {lead}"
    unclear = [row["baseline"] for row in rivals if not _is_beaten(row, lower)]
    if not unclear:
        return f"On {subject}, {led}, with {level}. {lead}"
    beaten = [row["baseline"] for row in rivals if _is_beaten(row, lower)]
    ahead = f" It is clearly ahead of {listed(beaten)}." if beaten else ""
    return (
        f"On {subject}, these runs cannot tell {best} apart from {listed(unclear)}. {lead}{ahead}"
    )


def _is_beaten(pair: dict[str, Any], lower: bool) -> bool:
    """Where runs are missing, the paired gap may have another sign than that of the means."""
    return bool(pair["verdict"] in (DIFFER, CONSTANT) and (pair["mean"] < 0) == lower)


def _lead(
    best: str, pair: dict[str, Any], pairs: int, lower: bool, place: str = "runner-up"
) -> str:
    gap, runs = -pair["mean"] if lower else pair["mean"], counted(pair["runs"], "paired run")
    start = f"The lead of {best} over the {place}, {pair['baseline']}, is"
    if pair["verdict"] == UNTESTED:
        return f"{start} {digits.number(gap)}. It takes more runs to say how sure that is."
    if pair["verdict"] == CONSTANT:
        return f"{start} {digits.number(gap)} in each of {runs}."
    if pair["p_corrected"] is None:
        return f"{start} infinite in some of {runs}, so it has no interval."
    lead = digits.with_margin(gap, gap + pair["high"] - pair["mean"])
    p = digits.p_value(pair["p_corrected"])
    corrected = f", both corrected for {pairs:,} pairs" if pairs > 1 else ""
    return f"{start} {lead} (95% interval, p {p if '<' in p else f'= {p}'}{corrected}; {runs})."


def _leaders(runs: pl.DataFrame, parameters: list[str], better: str | None) -> str:
    """Who has the best mean at each swept value. Ties have no leader."""
    means = runs.group_by("mechanism", *parameters, maintain_order=True).agg(
        pl.col("_value").mean() * (-1 if better == "lower" else 1), pl.max("_rounding")
    )
    points = means.select(parameters).n_unique()
    near = pl.col("_value") >= (pl.max("_value") - pl.max("_rounding")).over(parameters)
    leaders = means.filter(near).filter(pl.len().over(parameters) == 1)
    parts = []
    for (name,), led in leaders.group_by("mechanism", maintain_order=True):
        if len(led) == points:
            where = "every one"
        elif points <= _MOST_NAMED_POINTS and len(parameters) == 1:
            values = [describe(point, short=True) for point in led[parameters].to_dicts()]
            where = listed([values[0], *(text.partition(" = ")[2] for text in values[1:])])
        else:
            where = f"{len(led):,} of {points:,}"
        parts.append(f"{name} at {where}")
    top = "best" if better else "highest"
    return (
        f"Setting by setting, with no test, the {top} mean is that of {'; '.join(parts)}."
        if parts
        else ""
    )
