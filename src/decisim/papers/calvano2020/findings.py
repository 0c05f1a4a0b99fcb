"""The paper's claims, and the tables and figures of its report."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from decisim.analysis.estimates import estimate
from decisim.models.bertrand import Bertrand
from decisim.papers.calvano2020.firms import SHOWN
from decisim.papers.claims import Claim, Number
from decisim.papers.reproduction import Findings
from decisim.results.result import Result
from decisim.views.canvas import INK, Picture, panels
from decisim.views.report import Section
from decisim.views.style import Style

_STYLES = Style("#b07c00", "s"), Style("#2b85c5", "o")
_FIRMS = {"cutter": "The firm that cuts", "rival": "Its rival"}


def claims(firms: pl.DataFrame, control: pl.DataFrame) -> Iterator[Claim]:
    def mean(runs: pl.DataFrame, metric: str) -> dict[str, Number]:
        return {"": Number.mean_of(runs[metric])}

    gain = "Profit gain, from 0 at Nash to 1 at monopoly"
    yield Claim(
        "Q-learning firms learn to charge prices far above the competitive ones.",
        gain,
        mean(firms, "profit_gain"),
        above=0.5,
    )
    yield Claim(
        "Their profit gain is about 0.85.", gain, mean(firms, "profit_gain"), above=0.8, below=0.9
    )
    yield Claim(
        "A price cut is punished.",
        "Change in the rival's price, one step after the cut",
        mean(firms, "rival_2"),
        below=0,
    )
    yield Claim(
        "The punishment is temporary.",
        f"Change in the rival's price at step {SHOWN}",
        mean(firms, f"rival_{SHOWN}"),
        above=-0.02,
        below=0.02,
    )
    yield Claim(
        "The punishment makes the cut unprofitable.",
        "Change in the cutter's discounted profit, as a share",
        mean(firms, "gain_from_cut"),
        below=0,
    )
    yield Claim(
        "It does so in more than 95% of cases.",
        "Share of cuts that do not pay",
        mean(firms, "cut_does_not_pay"),
        above=0.95,
    )
    yield Claim(
        "Firms that cannot punish, with no memory and no patience, stay near competitive profits.",
        gain,
        mean(control, "profit_gain"),
        below=0.35,
    )


def findings(results: Mapping[str, Result]) -> Findings:
    firms, control, others = (results[name] for name in ("firms", "control", "others"))
    both = pl.concat([firms.runs, control.runs], how="diagonal_relaxed")
    beyond = (
        "High prices alone are not collusion: learners may just have stopped trying lower ones. "
        "Collusion needs a rival who answers a cut, and a cut that therefore does not pay. These "
        "runs are shorter than the paper's, so its learner stands beside the others."
    )
    sections = [
        Section(
            "Profits",
            "The profit gain is that of the last fifth of a run, with its 95% interval.",
            {"profit-gain": estimate(both, ["mechanism"], "profit_gain")},
            {"learning": _learning({"With memory": firms, "Without": control})},
        ),
        Section("A forced price cut", figures={"price-cut": _responses(firms.runs)}),
        Section(
            "Do other learners collude?",
            beyond,
            {"other-learners": _compared(others.runs)},
            {"other-cuts": _responses(others.runs)},
        ),
    ]
    return Findings(sections, list(claims(firms.runs, control.runs)))


def _compared(runs: pl.DataFrame) -> pl.DataFrame:
    rows = []
    for (name,), own in runs.group_by("mechanism", maintain_order=True):
        gain, answer, cut = (
            Number.mean_of(own[n]) for n in ("profit_gain", "rival_2", "gain_from_cut")
        )
        signs = {
            "gain": gain,
            "answer": Number(-answer.value, answer.margin),
            "loss": Number(-cut.value, cut.margin),
        }
        verdict = Claim("", "", signs, above=0).verdict()
        rows.append((name, str(gain), str(answer), str(cut), str(verdict)))
    names = ["mechanism", "profit gain", "rival's next price", "gain from a cut", "collusion"]
    return pl.DataFrame(rows, schema=names, orient="row")


def _learning(results: Mapping[str, Result]) -> Picture:
    market, look = Bertrand().prepare(), dict(zip(results, _STYLES, strict=True))
    figure, (axes,) = panels(1)
    for name, result in results.items():
        curve = estimate(result.series, ["step"], "price")
        share = curve["step"] / curve["step"].max()
        axes.plot(share, curve["mean"], **look[name].line())
        axes.fill_between(
            share, curve["low"], curve["high"], color=look[name].colour, alpha=0.2, linewidth=0
        )
    for price in (market.nash_price, market.monopoly_price):
        axes.axhline(price, color=INK, linewidth=0.7, linestyle=":")
    figure.key(look)
    figure.label("Share of the run", "Mean price")
    figure.caption = "The dotted lines are the Nash and the monopoly price."
    return figure


def _responses(runs: pl.DataFrame) -> Picture:
    parts, look = runs.partition_by("mechanism"), dict(zip(_FIRMS.values(), _STYLES, strict=True))
    figure, grid = panels(len(parts), sharex=True, sharey=True)
    for axes, part in zip(grid, parts, strict=True):
        for firm, label in _FIRMS.items():
            path = [0.0, *(np.mean(part[f"{firm}_{n}"].to_numpy()) for n in range(1, SHOWN + 1))]
            axes.plot(path, **look[label].line(), marker=look[label].marker)
        axes.set(title=part["mechanism"][0], xticks=[1, 5, 10, SHOWN])
    figure.key(look)
    figure.label("Step", "Change in price")
    figure.caption = "One firm is made to take its best reply at step 1. Means over the runs."
    return figure
