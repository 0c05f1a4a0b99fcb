"""The studies behind the learning paper, and the numbers that it printed."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from decisim.core.model import Model
from decisim.models.huggett import Huggett
from decisim.papers.zimmermann2023.authors_huggett import AuthorsHuggett
from decisim.papers.zimmermann2023.scored_mccall import ScoredMcCall
from decisim.results.result import Result
from decisim.studies.study import Study

Q, DYNA, DYNA_PLUS, PAPERS_ACO = LEARNERS = ("q-learning", "dyna-q", "dyna-q-plus", "aco-2023")
REPAIRED = "aco"
_AS_THE_AUTHOR_RAN = {DYNA_PLUS: f"{DYNA_PLUS}:keep_placeholder=true"}
MODELS: dict[str, type[Model]] = {
    model.name: model for model in (AuthorsHuggett, ScoredMcCall, Huggett)
}
AUTHORS_MODELS, SOUND_MODELS = (
    (AuthorsHuggett.name, ScoredMcCall.name),
    (Huggett.name, ScoredMcCall.name),
)
BIG, MEDIUM, SMALL = SIZES = ("big", "medium", "small")  # Tables 1, 2 and 3
_POINTS_ON_A_CURVE = 40

# By size and learner: the mean rewards in the two models, then the seconds of fitting in each.
_TABLES = {
    BIG: [
        (-1.698124, 410.865750, 84.621856, 81.025059),
        (-1.695528, 417.330448, 480.070568, 470.455797),
        (-1.695875, 422.447582, 506.255441, 494.747565),
        (-1.756124, 405.878000, 92.554653, 90.506384),
    ],
    MEDIUM: [
        (-1.687222, 410.362499, 7.350350, 7.597060),
        (-1.698818, 408.935622, 44.519349, 45.034055),
        (-1.689297, 417.272493, 47.351125, 46.833290),
        (-1.888333, 402.394940, 8.287741, 8.021743),
    ],
    SMALL: [
        (-1.833195, 379.658680, 0.094567, 0.076132),
        (-1.696222, 396.769244, 0.460102, 0.467019),
        (-1.720275, 390.504100, 0.487222, 0.493065),
        (-2.068486, 392.217915, 0.101478, 0.100523),
    ],
}
PUBLISHED = pl.DataFrame(
    [
        (size, model, learner, row[column], row[column + len(AUTHORS_MODELS)])
        for size, rows in _TABLES.items()
        for column, model in enumerate(AUTHORS_MODELS)
        for learner, row in zip(LEARNERS, rows, strict=True)
    ],
    schema=["size", "model", "mechanism", "paper", "paper_seconds"],
    orient="row",
)


@dataclass(frozen=True)
class Design:
    name: str
    runs: tuple[int, int, int]  # for each of `SIZES`
    # The paper says 1,000 for the medium run, but its times are a tenth of the big run's.
    steps: tuple[int, int, int] = (100_000, 10_000, 100)

    def studies(self) -> dict[str, Study]:
        papers_own = [_AS_THE_AUTHOR_RAN.get(learner, learner) for learner in LEARNERS]
        return {
            f"{name}-{size}": Study(
                model,
                [*papers_own, REPAIRED] if name in SOUND_MODELS else papers_own,
                steps=steps,
                runs=runs,
                record_every=max(1, steps // _POINTS_ON_A_CURVE) if size == MEDIUM else steps,
            )
            for name, model in MODELS.items()
            for size, steps, runs in zip(SIZES, self.steps, self.runs, strict=True)
        }

    def scope(self) -> str:
        sizes = zip(SIZES, self.runs, self.steps, strict=True)
        ran = "; ".join(f"{size}, {runs:,} runs of {steps:,} steps" for size, runs, steps in sizes)
        return (
            f"Runs of each learner on each model: {ran}. The paper has one run of each. Its "
            f"scores are means of sampled episodes; ours are exact values of the greedy policy. "
            f"{AuthorsHuggett.name} is the saver that the author's program simulates, and "
            f"{Huggett.name} the one that the paper describes."
        )


DEFAULT = Design("default", runs=(16, 40, 200))
FULL = Design("full", runs=(200, 1000, 5000))


def gathered(results: Mapping[str, Result], table: str) -> pl.DataFrame:
    """One table of all studies, with the columns `model` and `size`, and plain learners' names."""
    parts = [
        results[f"{model}-{size}"]
        .scan(table)
        .with_columns(model=pl.lit(model), size=pl.lit(size))
        .collect()
        for size in SIZES
        for model in MODELS
    ]
    plain = pl.col("mechanism").str.split(":").list.first()
    return pl.concat(parts, how="diagonal_relaxed").with_columns(plain)
