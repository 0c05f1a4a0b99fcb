"""Tables 1 to 3 and Figures 2 and 3, on the author's models and then repaired."""

from collections.abc import Mapping, Sequence

import polars as pl

from decisim.analysis.estimates import estimate
from decisim.papers.zimmermann2023.design import (
    AUTHORS_MODELS,
    BIG,
    DYNA_PLUS,
    LEARNERS,
    MEDIUM,
    PAPERS_ACO,
    PUBLISHED,
    REPAIRED,
    SIZES,
    SOUND_MODELS,
)
from decisim.views.canvas import FAINT, Picture, panels, plain_numbers
from decisim.views.curves import draw_band
from decisim.views.report import Section
from decisim.views.style import styles

_KEYS = ["size", "model", "mechanism"]
_ALL = (*LEARNERS, REPAIRED)
_LOOK = styles(_ALL)
_ABOUT_TABLES = (
    "paper is the published score. ours is the mean exact value of the final greedy policy, with "
    "its 95% interval from low to high. No policy is worth more than optimum, so a published score "
    "above it is sampling noise. The seconds are those of one run, on different machines."
)
_ABOUT_REPAIR = (
    "The same, with the saver that the paper describes and with aco, the repaired ant colony. "
    "regret is the optimum less ours. The saver's values are heavy-tailed, since a rare bankruptcy "
    "costs 2,000, so their intervals are rough."
)


def sections(
    runs: pl.DataFrame, series: pl.DataFrame, policies: pl.DataFrame, optima: Mapping[str, float]
) -> list[Section]:
    per_cell = runs.group_by(_KEYS).agg(pl.col("regret").mean(), our_seconds=pl.median("seconds"))
    scores = estimate(runs, _KEYS, "value").select(
        *_KEYS, pl.col("mean").alias("ours"), "low", "high"
    )
    scores = scores.with_columns(optimum=pl.col("model").replace_strict(optima))
    beside = (
        PUBLISHED.join(scores, _KEYS, maintain_order="left")
        .join(per_cell.drop("regret"), _KEYS, maintain_order="left")
        .select(pl.exclude("^.*seconds$"), "paper_seconds", "our_seconds")
    )
    sound = scores.filter(pl.col("model").is_in(SOUND_MODELS))
    sound = sound.join(per_cell.drop("our_seconds"), _KEYS, maintain_order="left")
    medium, big = series.filter(size=MEDIUM), policies.filter(size=BIG)
    as_published = {
        "figure-2": _training(medium, AUTHORS_MODELS, (DYNA_PLUS, PAPERS_ACO)),
        "figure-3": _policies(big, AUTHORS_MODELS, LEARNERS),
    }
    repaired = {
        "repaired-figure-2": _training(medium, SOUND_MODELS, (DYNA_PLUS, REPAIRED)),
        "repaired-regret": _regret(medium),
        "repaired-figure-3": _policies(big, SOUND_MODELS, _ALL),
    }
    return [
        Section("Tables 1 to 3", _ABOUT_TABLES, _by_size("Table", beside)),
        Section("Figures 2 and 3", figures=as_published),
        Section("Repaired", _ABOUT_REPAIR, _by_size("Repaired table", sound), repaired),
    ]


def _by_size(stem: str, table: pl.DataFrame) -> dict[str, pl.DataFrame]:
    return {
        f"{stem} {number}: {size} run": table.filter(size=size).drop("size")
        for number, size in enumerate(SIZES, 1)
    }


def _training(series: pl.DataFrame, models: Sequence[str], learners: Sequence[str]) -> Picture:
    figure, grid = panels(len(models))
    for axes, model in zip(grid, models, strict=True):
        for learner in learners:
            lines = series.filter(model=model, mechanism=learner)
            first = lines.filter(run=0)
            style = _LOOK[learner]
            axes.plot(first["step"], first["episode_return"], **style.line(), linewidth=0.5)
            draw_band(axes, "step", estimate(lines, ["step"], "episode_return"), style)
        axes.set_title(model)
        axes.xaxis.set_major_formatter(plain_numbers())
    figure.key({learner: _LOOK[learner] for learner in learners})
    figure.label("Step", "Return of an episode")
    figure.caption = (
        "Training in the medium run, exploration included. Thick lines are means with 95% bands, "
        "and thin lines one run, as in the paper. A point averages the episodes that ended since "
        "the last."
    )
    return figure


def _regret(series: pl.DataFrame) -> Picture:
    figure, grid = panels(len(SOUND_MODELS))
    for axes, model in zip(grid, SOUND_MODELS, strict=True):
        for learner, style in _LOOK.items():
            lines = series.filter(pl.col("step") > 0, model=model, mechanism=learner)
            means = estimate(lines, ["step"], "regret").sort("step")
            axes.plot(
                means["step"], means["mean"], **style.line(), marker=style.marker, markevery=8
            )
        axes.set_yscale("symlog", linthresh=0.01, linscale=0.4)
        axes.set(title=model, ylim=(0, None))
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(plain_numbers())
    figure.key(_LOOK)
    figure.label("Step", "Mean regret")
    figure.caption = "The exact regret of the greedy policy shows learning that returns hide."
    return figure


def _policies(policies: pl.DataFrame, models: Sequence[str], learners: Sequence[str]) -> Picture:
    columns = len(learners)
    figure, grid = panels(len(models) * columns, columns, height=1.7, sharex="row", sharey="row")
    for row, model in enumerate(models):
        rows = policies.filter(model=model)
        searches = rows["wage"].null_count() == 0
        state = "wage" if searches else "cash"
        action = pl.col("action") == "accept" if searches else pl.col("action")
        rows = rows.with_columns(action.cast(pl.Int64))
        for axes, learner in zip(grid[row * columns :], learners, strict=False):
            own = rows.filter(mechanism=learner)
            best, chosen = own.filter("optimal"), own.filter(probability=1)
            axes.plot(best[state], best["action"], color=FAINT, linewidth=5, drawstyle="steps-mid")
            axes.plot(chosen[state], chosen["action"], **_LOOK[learner].point(), markersize=2.5)
            axes.set(title="" if row else learner, xlabel=state.title())
        grid[row * columns].set_ylabel(f"{model}\n{'' if searches else 'Consumption'}".strip())
        if searches:
            grid[row * columns].set_yticks([0, 1], ["reject", "accept"])
    figure.caption = (
        "The greedy action after one big run, over the optimal one in grey. States in which "
        "several actions tie, such as those never seen, have no mark."
    )
    return figure
