"""The points of a study: every combination of listed values, at each sample of the ranges."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from decisim.analysis.blocks import FEWEST_BLOCKS, MORRIS, SALTELLI, Blocks, block_size
from decisim.batch.plan import check_size
from decisim.catalog.plain import plain
from decisim.errors import InputError, unknown
from decisim.studies import samples
from decisim.studies.points import PointTable
from decisim.studies.schema import RANGE_FORM, Bounds

SAMPLERS = ("latin-hypercube", MORRIS, SALTELLI, "sobol")
MAX_COMBINATIONS = 100_000
_LEVELS, _MOST_LEVELS = 4, 1000


def _range(key: str, given: Mapping[str, Any]) -> Bounds:
    bounds = Bounds.read(given, f" in the range of {key}")
    if bounds.low >= bounds.high:
        raise InputError(f"The range of {key} needs numbers low < high, as in {RANGE_FORM}.")
    if bounds.log and bounds.low <= 0:
        raise InputError(f"The range of {key} can have log = true only if low is above 0.")
    return bounds


class Design:
    def __init__(
        self,
        vary: Mapping[str, Any],
        sample: str | None,
        points: int | None,
        levels: int | None = None,
    ) -> None:
        self.keys = list(vary)
        self.ranges = {k: _range(k, v) for k, v in vary.items() if isinstance(v, Mapping)}
        self.lists = {k: _listed(k, v) for k, v in vary.items() if k not in self.ranges}
        self.sample, self.points, self.levels = sample, points or 1, levels or _LEVELS
        if sample is not None and sample not in SAMPLERS:
            raise unknown("sample", str(sample), SAMPLERS)
        if self.ranges and sample is None:
            raise InputError(
                f"{next(iter(self.ranges))} is a range, so say how to sample it: add sample = "
                '"sobol" or "latin-hypercube", and points = 64. Or list its values.'
            )
        if self.ranges and points is None:
            raise InputError(f'Say how to sample with "{sample}": add points = 64, for example.')
        if not self.ranges and (sample is not None or points is not None):
            raise InputError(f"`sample` and `points` need a range in `vary`, as in {RANGE_FORM}.")
        fewest = FEWEST_BLOCKS if sample in (SALTELLI, MORRIS) else 1
        if points is not None and not (isinstance(points, int) and points >= fewest):
            raise InputError(f"points must be a whole number, {fewest} or more, not {points}.")
        if levels is not None and sample != MORRIS:
            raise InputError('`levels` belongs to sample = "morris". Leave it out.')
        if levels is not None and not (
            isinstance(levels, int) and levels in range(2, _MOST_LEVELS + 1, 2)
        ):
            raise InputError(
                f"levels must be an even number from 2 to {_MOST_LEVELS:,}, not {levels}."
            )

    def size(self) -> int:
        sampled = self.points * block_size(self.sample, len(self.ranges))
        return sampled * math.prod(map(len, self.lists.values()))

    def check_size(self, mechanisms: int, runs: int) -> None:
        combinations = self.size() * mechanisms
        if combinations > MAX_COMBINATIONS and self.points > 1:
            each = combinations // self.points
            most = MAX_COMBINATIONS // each
            fix = f"at most {most:,} points, or " if most >= FEWEST_BLOCKS else ""
            raise InputError(
                f"This study has {combinations:,} combinations of values and mechanisms, {each:,} "
                f"for each of its {self.points:,} points, over the limit of {MAX_COMBINATIONS:,}. "
                f"Give {fix}fewer parameters, values or mechanisms."
            )
        check_size(combinations, runs)
        if combinations > MAX_COMBINATIONS:
            raise InputError(
                f"This study has {combinations:,} combinations of values and mechanisms, over the "
                f"limit of {MAX_COMBINATIONS:,}. Give fewer values, or sample ranges."
            )

    def described(self, seed: int, is_whole: Callable[[str], bool]) -> dict[str, Any]:
        """What the results record of the design."""
        vary = {k: vars(self.ranges[k]) if k in self.ranges else self.lists[k] for k in self.keys}
        found: dict[str, Any] = {"vary": vary}
        if self.ranges:
            found |= {"sample": self.sample, "points": self.points}
        if self.sample == MORRIS:
            found["levels"] = self.levels
        if blocks := self._blocks(seed, is_whole):
            found["blocks"] = vars(blocks)
        return found

    def each_point(self, seed: int, is_whole: Callable[[str], bool]) -> Iterator[dict[str, Any]]:
        sampled = self._samples(seed, is_whole)
        for values in itertools.product(*self.lists.values()):
            for sample in sampled:
                point = dict(zip(self.lists, values, strict=True)) | sample
                yield {key: point[key] for key in self.keys}

    def _samples(self, seed: int, is_whole: Callable[[str], bool]) -> list[dict[str, Any]]:
        if not self.ranges:
            return [{}]
        if blocks := self._blocks(seed, is_whole):
            columns = {key: blocks.values(key) for key in self.ranges}
        else:
            columns = samples.spread(self._spans(is_whole), self.sample, self.points, seed)
        distinct = dict.fromkeys(zip(*columns.values(), strict=True))
        return [dict(zip(columns, row, strict=True)) for row in distinct]

    def _blocks(self, seed: int, is_whole: Callable[[str], bool]) -> Blocks | None:
        if self.sample == SALTELLI:
            return samples.saltelli(self._spans(is_whole), self.points, seed)
        if self.sample == MORRIS:
            return samples.morris(self._spans(is_whole), self.points, seed, self.levels)
        return None

    def _spans(self, is_whole: Callable[[str], bool]) -> dict[str, samples.Range]:
        spans = {}
        for key, span in sorted(self.ranges.items()):  # Sorted: order is no setting.
            if is_whole(key) and (span.low % 1 or span.high % 1):
                raise InputError(f"{key} is a whole number, so its range must be too.")
            spans[key] = samples.Range(span.low, span.high, span.log, is_whole(key))
        return spans


class TableDesign(Design):
    """The rows of the user's table in place of a sample."""

    def __init__(
        self, vary: Mapping[str, Any], sample: str | None, table: PointTable, levels: int | None
    ) -> None:
        if sample is not None or any(isinstance(values, Mapping) for values in vary.values()):
            raise InputError(
                "With a table of points nothing is sampled. Leave out `sample` and the ranges in "
                "`vary`, or give `points` a number."
            )
        super().__init__(vary, None, None, levels)
        self.table, self.points, self.keys = table, len(table), [*table.keys, *vary]

    def described(self, seed: int, is_whole: Callable[[str], bool]) -> dict[str, Any]:
        return {"vary": self.lists, "points": self.points, "points_from": self.table.source}

    def _samples(self, seed: int, is_whole: Callable[[str], bool]) -> list[dict[str, Any]]:
        return self.table.rows()


def _listed(key: str, values: Any) -> list[Any]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise InputError(
            f"To vary {key}, give a list such as [2, 3] or a range such as {RANGE_FORM}. "
            "One value belongs in `set`."
        )
    listed = list(itertools.islice(values, MAX_COMBINATIONS + 1))
    if not listed:
        raise InputError(f"The list of values for {key} is empty. Give one or more.")
    seen = set()
    for value in listed:
        label = plain(value)  # Values that results could not tell apart count as the same.
        if (same := label if isinstance(label, int | float) else str(label)) in seen:
            fix = "Give each its own name" if callable(value) else "For replicates, raise `runs`"
            raise InputError(f"{key} lists {label} twice. {fix}.")
        seen.add(same)
    return listed
