"""Huggett (1993), "The risk-free rate in heterogeneous-agent incomplete-insurance economies"."""

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass

import polars as pl

from decisim.analysis.estimates import estimate
from decisim.exact.solution import Solution
from decisim.models.bond_market import BondMarket
from decisim.models.bond_market.verdict import PERIODS_A_YEAR, annual_rate
from decisim.papers.claims import Claim, Number
from decisim.papers.reproduction import Findings, Reproduction
from decisim.results.result import Result
from decisim.solving import solve
from decisim.studies.study import Study
from decisim.views.canvas import INK, Picture, panels
from decisim.views.report import Section
from decisim.views.style import Style, styles

RISK_AVERSIONS = (1.5, 3.0)
CREDIT_LIMITS = (2.0, 4.0, 6.0, 8.0)
KIRKBYS_CAP = 4.0
TOLERANCE = 0.0003
_NEARLY_ALL = 0.9999
_CELLS = list(itertools.product(RISK_AVERSIONS, CREDIT_LIMITS))
_KEYS = ["risk_aversion", "credit_limit"]
# Bond prices: Huggett's own, and those of Kirkby's replication with the VFI Toolkit.
PUBLISHED = pl.DataFrame(_CELLS, schema=_KEYS, orient="row").with_columns(
    huggett=pl.Series([1.0124, 0.9962, 0.9944, 0.9935, 1.0448, 1.0045, 0.9970, 0.9940]),
    kirkby=pl.Series([1.0128, 0.9981, 0.9950, 0.9938, 1.0459, 1.0075, 0.9987, 0.9955]),
)
_SOURCES = {
    "huggett": Style("#b07c00", "s"),
    "exact": Style(INK, "o"),
    "kirkby": Style("#2b85c5", "x"),
}


@dataclass(frozen=True)
class Design:
    name: str
    runs: int
    steps: int
    credit_limits: Sequence[float] = CREDIT_LIMITS
    asset_points: int | None = None


DEFAULT, FULL = Design("default", runs=5, steps=3000), Design("full", runs=20, steps=10_000)


def plan(full: bool = False, design: Design = DEFAULT) -> Reproduction:
    size, runs, steps, credit_limits, asset_points = astuple(FULL if full else design)
    market = BondMarket(asset_points=asset_points)
    study = Study(
        market,
        "rational",
        steps=steps,
        runs=runs,
        set={"max_assets": KIRKBYS_CAP},
        vary={"risk_aversion": list(RISK_AVERSIONS), "credit_limit": list(credit_limits)},
        record_every=steps // 100,
    )
    scope = (
        "Each economy was solved exactly twice: with a cap on assets that does not bind, and with "
        f"Kirkby's cap of {KIRKBYS_CAP:g}. Under that cap, {market.agents:,} rational savers "
        f"also traded for {steps:,} periods, {runs} times."
    )
    title = "Huggett (1993): The risk-free rate in heterogeneous-agent economies"
    findings = functools.partial(_findings, market)
    return Reproduction("huggett1993", size, title, scope, {"savers": study}, findings)


def _findings(market: BondMarket, results: Mapping[str, Result]) -> Findings:
    traded = estimate(results["savers"].runs, _KEYS, "price").select(
        *_KEYS, traded="mean", traded_low="low", traded_high="high"
    )
    free, rows = {}, []
    for cell in results["savers"].runs.select(_KEYS).unique().sort(_KEYS).iter_rows(named=True):
        economy = market.replace(cell)
        free[tuple(cell.values())] = solution = solve(economy)
        rows.append(
            cell | _beside(solution.metrics, solve(economy, max_assets=KIRKBYS_CAP).metrics)
        )
    prices = PUBLISHED.join(pl.DataFrame(rows), _KEYS).join(traded, _KEYS, "left").sort(_KEYS)
    text = (
        "huggett and kirkby are the published bond prices. exact is ours, and annual_rate its "
        f"interest rate. capped is ours under Kirkby's cap of {KIRKBYS_CAP:g}, and traded the mean "
        "price of simulated savers under it, with its 95% interval."
    )
    # A report rounds real numbers to four digits, and these prices differ in the fifth.
    shown = prices.with_columns(
        pl.col("huggett", "kirkby").round(4).cast(pl.Decimal(scale=4)),
        pl.col("^exact$|^capped$|^traded.*$").round(5).cast(pl.Decimal(scale=5)),
    )
    sections = [
        Section("Bond prices", text, {"bond-prices": shown}, {"interest-rates": _rates(prices)}),
        Section("Wealth", figures={"wealth": _wealth(free)}),
    ]
    return Findings(sections, list(claims(prices)))


def _beside(free: Mapping[str, float], capped: Mapping[str, float]) -> dict[str, float]:
    return {
        "exact": free["price"],
        "annual_rate": free["annual_rate"],
        "exact_cap_binds": free["cap_binds"],
        "capped": capped["price"],
        "cap_binds": capped["cap_binds"],
    }


def _impatience() -> float:
    """The annual rate at which a fully insured saver would neither lend nor borrow."""
    return annual_rate(BondMarket().discount)


def claims(prices: pl.DataFrame) -> Iterator[Claim]:
    """`prices` is sorted by risk aversion and then by credit limit."""

    def of(expression: pl.Expr) -> dict[str, Number]:
        return {"": Number(prices.select(expression).item())}

    rate = 100 * pl.col("annual_rate")
    yield Claim(
        "Uninsured risk holds the interest rate below the rate of time preference.",
        "Highest annual rate less that rate, in points",
        of(rate.max() - 100 * _impatience()),
        below=0,
    )
    yield Claim(
        "The interest rate rises as the credit limit loosens.",
        "Least rise from one limit to the next, in points",
        of(rate.diff().over("risk_aversion").min()),
        above=0,
    )
    yield Claim(
        "The interest rate falls as risk aversion rises.",
        "Least fall at any limit, in points",
        of((-rate.diff().over("credit_limit")).min()),
        above=0,
    )
    for source, ours in (("huggett", "exact"), ("kirkby", "capped")):
        yield Claim(
            f"The bond prices are those in {source.title()}'s table.",
            f"Largest gap to our {ours} price",
            of((pl.col(source) - pl.col(ours)).abs().max()),
            below=TOLERANCE,
        )


def _rates(prices: pl.DataFrame) -> Picture:
    parts = prices.partition_by("risk_aversion")
    figure, grid = panels(len(parts), height=2.6, sharey=True)
    for axes, part in zip(grid, parts, strict=True):
        for source, style in _SOURCES.items():
            rates = 100 * (part[source] ** -PERIODS_A_YEAR - 1)
            axes.plot(part["credit_limit"], rates, **style.point())
        axes.plot(part["credit_limit"], 100 * part["annual_rate"], color=INK, linewidth=0.8)
        axes.axhline(100 * _impatience(), color=INK, linewidth=0.7, linestyle=":")
        axes.set(title=f"Risk aversion {part['risk_aversion'][0]:g}", xticks=part["credit_limit"])
    figure.key({source.title(): style for source, style in _SOURCES.items()}, lines=False)
    figure.label("Credit limit", "Annual interest rate, %")
    figure.caption = "The dotted line is the rate of time preference."
    return figure


def _wealth(solutions: Mapping[tuple[float, ...], Solution]) -> Picture:
    look = styles(f"Credit limit {limit:g}" for _, limit in solutions)
    figure, grid = panels(len(RISK_AVERSIONS), sharex=True, sharey=True)
    for (aversion, limit), solution in solutions.items():
        shares = solution.table().group_by("assets").agg(pl.col("share").sum()).sort("assets")
        axes = grid[RISK_AVERSIONS.index(aversion)]
        below = shares.with_columns(pl.col("share").cum_sum())
        below = below.filter(pl.col("share").shift(fill_value=0) < _NEARLY_ALL)
        style = look[f"Credit limit {limit:g}"]
        axes.plot(*below, **style.line(), marker=style.marker, markevery=0.3)
        axes.set_title(f"Risk aversion {aversion:g}")
    figure.key(look)
    figure.label("Assets", "Share of savers below")
    figure.caption = "The stationary distribution of assets at the exact price."
    return figure
