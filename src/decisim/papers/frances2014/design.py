"""The studies behind the foraging paper, in the paper's size and in a smaller one."""

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from decisim.errors import InputError
from decisim.studies.study import Study

RULES = ("random", "greedy", "lazy")
PLANNER = "uct-2014"
SEARCHERS = ("uct", PLANNER)
CONSUMPTIONS = (2, 3, 4, 5)
AUTOCORRELATIONS = (1, 10, 25)
# Figure 1 holds the first fixed, and Figure 2 the second.
USUAL_AUTOCORRELATION, USUAL_CONSUMPTION = 25, 3
CALIBRATION_MAP = 0
PAPERS_WIDTH = 1000
_LONE = {"agents": 1, "reproduction": False}
_POINTS_ON_A_CURVE = 100
_MAP_FILE = re.compile(r"r(\d+)_i(\d+)\.(tiff?|asc|csv)", re.IGNORECASE)


class GeneratedMaps:
    """Map N at each autocorrelation comes from the seed N."""

    origin = "generated maps"

    def vary(self, autocorrelations: Sequence[int], numbers: Sequence[int]) -> dict[str, Any]:
        return {"autocorrelation": list(autocorrelations), "map_seed": list(numbers)}

    def numbered(self, table: pl.DataFrame) -> pl.DataFrame:
        """`table` with the columns `autocorrelation` and `map`, both whole numbers."""
        return table.rename({"map_seed": "map"}).cast({"autocorrelation": pl.Int64})


class MapFiles(GeneratedMaps):
    """A folder in which rA_iN.tif is map N at autocorrelation A, as the authors named them."""

    def __init__(self, folder: Path) -> None:
        self.origin = "maps from files"
        self._folder = folder
        try:
            found = [(_MAP_FILE.fullmatch(file.name), file) for file in sorted(folder.iterdir())]
        except OSError as error:
            raise InputError(
                f"Cannot read the folder of maps {folder}: {error.strerror}."
            ) from None
        self._files = {(int(m[1]), int(m[2])): str(file.resolve()) for m, file in found if m}

    def vary(self, autocorrelations: Sequence[int], numbers: Sequence[int]) -> dict[str, Any]:
        wanted = list(itertools.product(autocorrelations, numbers))
        if missing := [f"r{a}_i{n}" for a, n in wanted if (a, n) not in self._files]:
            raise InputError(
                f"{self._folder} lacks {', '.join(missing)}. Name map N at autocorrelation A "
                "rA_iN.tif, .asc or .csv, or leave out --maps to have them generated."
            )
        return {"map": [self._files[key] for key in wanted]}

    def numbered(self, table: pl.DataFrame) -> pl.DataFrame:
        keys = {file: key for key, file in self._files.items()}
        return table.with_columns(
            pl.col("map")
            .replace_strict({file: key[part] for file, key in keys.items()})
            .alias(name)
            for part, name in enumerate(("autocorrelation", "map"))
        )


@dataclass(frozen=True)
class Design:
    """The defaults are the paper's whole design."""

    name: str = "full"
    steps: int = 1000
    maps: int = 5  # at each autocorrelation
    rule_runs: int = 10  # on each map
    planner_runs: int = 10
    planner_widths: Mapping[int, int] = field(
        default_factory=lambda: dict.fromkeys(CONSUMPTIONS, PAPERS_WIDTH)
    )
    # Whether the planner also runs the combinations that neither figure shows.
    beyond_figures: bool = True
    lone_steps: int = 200
    starts: int = 100
    horizons: Sequence[int] = (2, 4, 6, 8, 10, 12)
    widths: Sequence[int] = (50, 100, 500, 1000, 5000)
    search_widths: Sequence[int] = (10, 30, 100, 300, 1000)
    search_runs: int = 10

    def studies(self, maps: GeneratedMaps) -> dict[str, Study]:
        numbers = range(1, self.maps + 1)
        one_map = maps.vary([USUAL_AUTOCORRELATION], [CALIBRATION_MAP])
        grid = {f"{PLANNER}.horizon": list(self.horizons), f"{PLANNER}.width": list(self.widths)}
        searchers = [f"{name}:width={w}" for name in SEARCHERS for w in self.search_widths]
        usual = {"consumption": [USUAL_CONSUMPTION]}
        found = {
            "rules": self._population(
                RULES,
                self.rule_runs,
                {"consumption": list(CONSUMPTIONS)} | maps.vary(AUTOCORRELATIONS, numbers),
            ),
            "calibration": self._lone([PLANNER], {"consumption": [2, 3]} | one_map | grid),
        }
        for consumption, width in self.planner_widths.items():
            everywhere = self.beyond_figures or consumption == USUAL_CONSUMPTION
            where = maps.vary(AUTOCORRELATIONS if everywhere else [USUAL_AUTOCORRELATION], numbers)
            found[f"planner-{consumption}"] = self._population(
                [f"{PLANNER}:width={width}"],
                self.planner_runs,
                {"consumption": [consumption]} | where,
            )
        found["search-alone"] = self._lone(searchers, usual | one_map)
        found["search"] = self._population(searchers, self.search_runs, usual | one_map)
        return found

    def scope(self, maps: GeneratedMaps) -> str:
        ran = (
            f"Populations ran for {self.steps:,} steps on {maps.origin}, {self.maps} at each "
            f"autocorrelation. Runs on each map: {self.rule_runs} for a rule, and "
            f"{self.planner_runs} for the planner. Lone foragers had {self.starts} starts."
        )
        left_out = []
        if self.planner_runs < FULL.planner_runs:
            left_out.append(f"the paper's {FULL.planner_runs} runs of the planner on each map")
        if narrow := {c: w for c, w in self.planner_widths.items() if w < PAPERS_WIDTH}:
            widths, where = (", ".join(map(str, sorted(set(v)))) for v in (narrow.values(), narrow))
            used = f"{widths} at λ = {where}"
            left_out.append(f"the paper's search width of {PAPERS_WIDTH:,} (it was {used})")
        if not self.beyond_figures:
            left_out.append("the planner's runs that neither figure shows")
        if not left_out:
            return f"{ran} This is the paper's whole design."
        return f"{ran}\n\nLeft out, and added by --full: {'; '.join(left_out)}."

    def _population(self, mechanisms: Sequence[str], runs: int, vary: dict[str, Any]) -> Study:
        every = max(1, self.steps // _POINTS_ON_A_CURVE)
        return Study(
            "forage", mechanisms, steps=self.steps, runs=runs, vary=vary, record_every=every
        )

    def _lone(self, mechanisms: Sequence[str], vary: dict[str, Any]) -> Study:
        steps = self.lone_steps
        return Study(
            "forage",
            mechanisms,
            steps=steps,
            runs=self.starts,
            set=_LONE,
            vary=vary,
            record_every=steps,
        )


FULL = Design()
DEFAULT = Design(
    "default",
    planner_runs=1,
    beyond_figures=False,
    starts=20,
    search_runs=1,
)
