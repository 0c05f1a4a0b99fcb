"""`PointTable`: the user's own points for a study, one in each row of a table."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import polars as pl

from decisim.data.table import read_table
from decisim.errors import InputError
from decisim.studies.cells import Targets

Point = Mapping[str, Any]


class PointTable:
    """Its columns are named as the keys of `vary` are, in any letter case."""

    def __init__(self, source: Any, targets: Targets) -> None:
        self._table, self._targets = read_table(source), targets
        self.source = self._table.source
        self._names = {self._key(name): name for name in self._table.names}
        self.keys = list(self._names)
        if not self.keys:
            raise InputError(f"{self.source} has no named column. Name one for each parameter.")
        for note in self._table.notes:
            warnings.warn(f"{self.source}: {note}", stacklevel=4)

    def __len__(self) -> int:
        return len(self._table)

    def _key(self, name: str) -> str:
        known = self._targets.names()
        matches = [name] if name in known else [k for k in known if self._table.find(k) == name]
        if len(matches) != 1:
            raise InputError(
                f"{self.source}, header: {self._targets.unknown_column(name)} Every column "
                "must be a parameter or a setting, so rename or remove this one."
            )
        return matches[0]

    def rows(self) -> list[dict[str, Any]]:
        seen: dict[tuple[Any, ...], int] = {}
        for row, values in enumerate(zip(*map(self._values, self.keys), strict=True)):
            if (first := seen.setdefault(values, row)) != row:
                raise InputError(
                    f"{self._table.where(row)} repeats {self._table.position(first)}. Remove it. "
                    "For replicates, raise `runs`."
                )
        return [dict(zip(self.keys, values, strict=True)) for values in seen]

    def blame(self, points: Sequence[Point], check: Callable[[list[Point]], object]) -> None:
        """Raise the error of the first point that fails `check`, with its line.

        `points` go through the rows in order, once for each combination of listed values. An error
        that is the same without the row's values has another cause, and is left to the caller.
        """

        def fault(point: Point) -> InputError | None:
            try:
                check([point])
            except InputError as error:
                return error
            return None

        for place, point in enumerate(points):
            if error := fault(point):
                rest = {key: value for key, value in point.items() if key not in self.keys}
                if str(fault(rest)) == str(error):
                    return
                where = self._table.where(place % len(self))
                raise type(error)(f"{where}: {error}") from error.__cause__

    def _values(self, key: str) -> list[Any]:
        name = self._names[key]
        column = self._table.column(name)
        is_text = column.dtype == pl.String and not self._targets.takes_numbers(key)
        # A place such as "1,2" must not be read as a number with a decimal comma.
        values = column.to_list() if is_text else self._table.values(name)
        self._table.refuse(
            pl.Series([value in (None, "") for value in values]),
            name,
            "but every point needs a value. Fill it, or write none for an optional setting",
        )
        return [None if str(value).lower() == "none" else value for value in values]
