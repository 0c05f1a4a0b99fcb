"""Zimmermann (2023), "Modeling Social Learning Using Dyna-Q and Ant Colony Optimization"."""

from collections.abc import Mapping

from decisim.papers.reproduction import Findings, Reproduction
from decisim.papers.zimmermann2023.claims import claims
from decisim.papers.zimmermann2023.design import DEFAULT, FULL, MODELS, Design, gathered
from decisim.papers.zimmermann2023.sections import sections
from decisim.results.result import Result
from decisim.solving import solve


def plan(full: bool = False, design: Design = DEFAULT) -> Reproduction:
    design = FULL if full else design
    title = "Zimmermann (2023): Modeling Social Learning Using Dyna-Q and Ant Colony Optimization"
    return Reproduction(
        "zimmermann2023", design.name, title, design.scope(), design.studies(), _findings
    )


def _findings(results: Mapping[str, Result]) -> Findings:
    runs, series, policies = (gathered(results, name) for name in ("runs", "series", "policies"))
    optima = {name: solve(model).value for name, model in MODELS.items()}
    return Findings(sections(runs, series, policies, optima), claims(runs, series, optima))
