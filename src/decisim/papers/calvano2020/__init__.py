"""Calvano et al. (2020), "Artificial intelligence, algorithmic pricing, and collusion"."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass
from typing import Any

from decisim.catalog.composition import Composition, GroupSpec
from decisim.core.mechanism import Mechanism
from decisim.papers.calvano2020 import firms
from decisim.papers.calvano2020.findings import findings
from decisim.papers.reproduction import Reproduction
from decisim.studies.study import Study

_RECORDS = 100
_FADED = 12  # Exploration ends at exp(−this), as after 3,000,000 steps at the paper's decay.


@dataclass(frozen=True)
class Design:
    name: str
    runs: int
    steps: int
    control_steps: int
    other_runs: int
    other_steps: int


DEFAULT = Design("default", 100, 3_000_000, 600_000, 10, 150_000)
FULL = Design("full", 1000, 3_000_000, 3_000_000, 100, 3_000_000)


def _study(
    mechanisms: Mapping[str, Mechanism], steps: int, runs: int, **parameters: float
) -> Study:
    named = [Composition(name, (GroupSpec(name, each),)) for name, each in mechanisms.items()]
    return Study(
        "bertrand", named, steps=steps, runs=runs, set=parameters, record_every=steps // _RECORDS
    )


def plan(full: bool = False, design: Design = DEFAULT) -> Reproduction:
    size, runs, steps, control_steps, other_runs, other_steps = astuple(FULL if full else design)
    fading: dict[str, Any] = {"exploration": 1.0, "exploration_decay": _FADED / other_steps}
    hopeful: dict[str, Any] = fading | {"initial_value": "values_against_random"}
    others = {
        "q-learning-2020": firms.Paper(**fading),
        "dyna-q": firms.Dyna(**hopeful),
        "aco, apart": firms.Ants(**hopeful, shared="nothing"),
        "aco, sharing": firms.Ants(**hopeful),
        "ewa": firms.Attracted(**fading, temperature=0),
    }
    control = {"no memory": firms.Paper(exploration_decay=_FADED / control_steps)}
    studies = {
        "firms": _study(
            {"q-learning-2020": firms.Paper(exploration_decay=_FADED / steps)}, steps, runs
        ),
        "control": _study(control, control_steps, runs, memory=0, discount=0),
        "others": _study(others, other_steps, other_runs),
    }
    scope = (
        f"Two Q-learning firms set prices for {steps:,} steps, {runs:,} times. The paper stops "
        "a run once its strategies have settled. From the prices that they end at, each firm "
        f"was made to undercut the other once. Firms with no memory and no patience ran for "
        f"{control_steps:,} steps, {runs:,} times.\n\nBeyond the paper, other learners ran for "
        f"{other_steps:,} steps, {other_runs} times. In every study, exploration fades from 1 to "
        f"exp(−{_FADED}) over the run."
    )
    title = "Calvano et al. (2020): Artificial intelligence, algorithmic pricing, and collusion"
    return Reproduction("calvano2020", size, title, scope, studies, findings)
