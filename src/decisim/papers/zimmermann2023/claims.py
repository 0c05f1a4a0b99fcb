"""What the learning paper says that it found, in its abstract and its section IV.B."""

import math
from collections.abc import Iterator, Mapping

import polars as pl

from decisim.papers.claims import Claim, Number
from decisim.papers.zimmermann2023.design import (
    AUTHORS_MODELS,
    BIG,
    DYNA,
    DYNA_PLUS,
    LEARNERS,
    MEDIUM,
    PAPERS_ACO,
    SIZES,
    SMALL,
    Q,
)

SAVING, SEARCH = AUTHORS_MODELS
_RIVALS = (Q, DYNA, DYNA_PLUS)
_SAME_LEVEL_PERCENT = 1
_RARE = 0.01
_ROUNDING = 1e-9
_THEORYS_WAGE = 40
_WHY_COUNT = (
    "A rare bankruptcy makes the colony's mean heavy-tailed, so Student's interval does not suit "
    "it. A count of runs has an exact interval."
)


class _Runs:
    def __init__(self, runs: pl.DataFrame, optima: Mapping[str, float]) -> None:
        self._runs, self._optima = runs, optima

    def each(self, model: str, size: str, learner: str, metric: str = "value") -> pl.Series:
        return self._runs.filter(model=model, size=size, mechanism=learner).sort("run")[metric]

    def mean(self, model: str, size: str, learner: str, metric: str) -> Number:
        return Number.mean_of(self.each(model, size, learner, metric))

    def gaps(self, model: str, size: str, learner: str, rivals: tuple[str, ...]) -> pl.Series:
        """To the rival with the best mean, run by run, in percent of the optimum."""
        best = max((self.each(model, size, rival) for rival in rivals), key=lambda v: v.sum())
        return 100 * (self.each(model, size, learner) - best) / abs(self._optima[model])

    def lead(self, model: str, size: str, learner: str, rivals: tuple[str, ...]) -> Number:
        return Number.mean_of(self.gaps(model, size, learner, rivals))

    def gain(self, model: str, learner: str) -> Number:
        before, after = (self.mean(model, size, learner, "value") for size in (SMALL, BIG))
        return after.less(before)


def claims(runs: pl.DataFrame, series: pl.DataFrame, optima: Mapping[str, float]) -> list[Claim]:
    found = _Runs(runs, optima)
    return [*_scores(found), _training(series), *_policies(found)]


def _scores(runs: _Runs) -> Iterator[Claim]:
    over_the_rest = "Its lead over the best of the others, in % of the optimum"
    longer = [(model, size) for model in AUTHORS_MODELS for size in (MEDIUM, BIG)]
    yield Claim(
        "Given more steps, the learners do better.",
        "Value after the big run less that after the small one",
        {f"{m}, {name}": runs.gain(m, name) for m in AUTHORS_MODELS for name in LEARNERS},
        above=0,
    )
    yield Claim(
        "Q-learning does best in all runs.",
        over_the_rest,
        {f"{m}, {s}": runs.lead(m, s, Q, LEARNERS[1:]) for m in AUTHORS_MODELS for s in SIZES},
        above=0,
    )
    yield Claim(
        "Q-learning does as well as Dyna-Q and Dyna-Q+ in the longer runs.",
        "Its lead over the better of them, in % of the optimum",
        {f"{m}, {size}": runs.lead(m, size, Q, (DYNA, DYNA_PLUS)) for m, size in longer},
        above=-_SAME_LEVEL_PERCENT,
        below=_SAME_LEVEL_PERCENT,
    )
    trails = {f"{m}, {size}": runs.gaps(m, size, PAPERS_ACO, _RIVALS) for m, size in longer}
    yield Claim(
        "The paper's ant colony lags behind in the longer runs.",
        over_the_rest,
        {where: Number.mean_of(gaps) for where, gaps in trails.items()},
        below=0,
    ).revised(
        _WHY_COUNT,
        "Share of runs in which it trails the best of the others",
        {where: Number.share_of(gaps < -_ROUNDING) for where, gaps in trails.items()},
        above=0.5,
        below=math.inf,
    )
    yield Claim(
        "The paper's ant colony beats the others in the small McCall run.",
        over_the_rest,
        {"": runs.lead(SEARCH, SMALL, PAPERS_ACO, _RIVALS)},
        above=0,
    )
    yield Claim(
        "The paper's ant colony falls short of rational expectations.",
        "Its regret after the big run",
        {model: runs.mean(model, BIG, PAPERS_ACO, "regret") for model in AUTHORS_MODELS},
        above=0,
    ).revised(
        _WHY_COUNT,
        "Share of big runs that end with some regret",
        {m: Number.share_of(runs.each(m, BIG, PAPERS_ACO, "regret") > 0) for m in AUTHORS_MODELS},
        above=0.5,
    )


def _training(series: pl.DataFrame) -> Claim:
    def rise(model: str) -> Number:
        lines = series.filter(model=model, size=MEDIUM, mechanism=PAPERS_ACO)
        share, returns = pl.col("step") / pl.col("step").max(), pl.col("episode_return")
        first, last = (
            returns.filter(part).drop_nans().mean() for part in (share <= 0.2, share > 0.8)
        )
        rises = lines.group_by("run").agg(rise=100 * (last - first) / first.abs())
        return Number.mean_of(rises["rise"])

    return Claim(
        "The ant colony's training curve in the McCall model shows little learning.",
        "Rise in an episode's return, first fifth of the medium run to last, in %",
        {"": rise(SEARCH)},
        below=_SAME_LEVEL_PERCENT,
    )


def _policies(runs: _Runs) -> Iterator[Claim]:
    def after_big(model: str, metric: str) -> dict[str, Number]:
        return {name: runs.mean(model, BIG, name, metric) for name in LEARNERS}

    yield Claim(
        "After a medium or big run, every learner avoids bankruptcy.",
        "Chance of it in an episode",
        {
            f"{name}, {size}": runs.mean(SAVING, size, name, "bankruptcy_rate")
            for name in LEARNERS
            for size in (MEDIUM, BIG)
        },
        below=_RARE,
    )
    yield Claim(
        "Every learner spends more when it has more.",
        "Rise in consumption for each unit of cash",
        after_big(SAVING, "spending_slope"),
        above=0,
    )
    most = len(LEARNERS) // 2 + 1
    yield Claim(
        f"Most learners find the switch to accepting at a wage of {_THEORYS_WAGE}.",
        "Lowest accepted wage",
        after_big(SEARCH, "lowest_accepted_wage"),
        above=_THEORYS_WAGE - 1,
        below=_THEORYS_WAGE + 1,
        needed=most,
    ).revised(
        "The paper says in the same sentence that there are spikes elsewhere. One spike at a low "
        "wage sets the lowest accepted wage, wherever the main switch is.",
        "The single switch that best fits the policy",
        after_big(SEARCH, "reservation_wage"),
    )
    yield Claim(
        "Most also have spikes elsewhere.",
        "Switches between rejecting and accepting",
        after_big(SEARCH, "policy_switches"),
        above=1,
        needed=most,
    )
