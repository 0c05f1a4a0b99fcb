"""Rust (1987), "Optimal replacement of GMC bus engines: an empirical model of Harold Zurcher"."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import polars as pl

from decisim.fitting.fit import fit
from decisim.papers.claims import Claim, Number
from decisim.papers.reproduction import Findings, Reproduction
from decisim.results.result import Result
from decisim.views.report import Section

BUSES = Path(__file__).with_name("buses.csv")
COSTS = ["replacement_cost", "maintenance_cost"]
# Table IX, group 4, by discount: the two costs, and the log-likelihood with that of the mileage.
PUBLISHED = {0.9999: (10.0750, 2.2930, -3304.155), 0.0: (7.6358, 71.5133, -3306.028)}
_CLOSE = 0.002
_SIGNIFICANT = 3.841  # χ² with one degree of freedom, at 5%


def mileage_steps() -> np.ndarray:
    """How often a month added 0, 1 and 2 bins. Each bus starts at 0.

    The file has each new engine in bin 0, but Rust's frequencies count its first month as one bin.
    """
    is_new = pl.col("action").shift().over("agent") == "replace"
    added = pl.col("mileage") - pl.col("mileage").shift(fill_value=0).over("agent")
    buses = pl.read_csv(BUSES).sort("agent", "step")
    return np.bincount(buses.select(pl.when(is_new).then(1).otherwise(added)).to_series())


def findings(_results: Mapping[str, Result]) -> Findings:
    counts = mileage_steps()
    odds = counts / counts.sum()
    given = {"odds_same": float(odds[0]), "odds_next": float(odds[1])}
    rows, claims, fits = [], [], {}
    for discount, published in PUBLISHED.items():
        fits[discount] = fit("bus-engine", BUSES, "logit", free=COSTS, discount=discount, **given)  # type: ignore[arg-type]
        row = fits[discount].table.row(0, named=True)
        ours = *(row[name] for name in COSTS), row["log_likelihood"] + float(counts @ np.log(odds))
        errors = *(row[f"{name}_se"] for name in COSTS), None
        names = *COSTS, "log-likelihood"
        rows += [(discount, *each) for each in zip(names, published, ours, errors, strict=True)]
        gaps = {n: Number(a - b) for n, a, b in zip(names, ours, published, strict=True)}
        text = f"At a discount of {discount:g}, the estimates are those of Table IX."
        claims.append(Claim(text, "Ours less the paper's", gaps, -_CLOSE, _CLOSE))
    patient, myopic = (each.table["log_likelihood"][0] for each in fits.values())
    claims.append(
        Claim(
            "In this group, looking ahead fits better than myopia, though not at the 5% level.",
            "The likelihood-ratio statistic",
            {"": Number(2 * (patient - myopic))},
            0,
            _SIGNIFICANT,
        )
    )
    columns = ["discount", "quantity", "paper", "decisim", "standard error"]
    text = (
        "Standard errors here come from the Hessian of the choices' log-likelihood. The paper's "
        "come from the outer product of the scores, and differ."
    )
    figures = {name: fits[0.9999].plot(name) for name in ("data", "profiles")}
    table = pl.DataFrame(rows, columns, orient="row")
    return Findings([Section("Table IX", text, {"table IX": table}, figures)], claims)


def plan(full: bool = False) -> Reproduction:
    scope = (
        "The linear cost model was fitted to the 37 buses of group 4, at both of the paper's "
        "discounts. The odds of the mileage are its frequencies, with a new engine's first month "
        "counted as one bin, as the paper's are. That was settled after the first result: counted "
        "as none, the costs at 0.9999 miss by 0.013 and the log-likelihoods by 13. The other "
        "groups and cost functions are left out."
    )
    title = "Rust (1987): Optimal replacement of GMC bus engines"
    return Reproduction("rust1987", "full" if full else "default", title, scope, {}, findings)
