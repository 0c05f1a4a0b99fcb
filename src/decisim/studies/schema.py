"""The form that a study's arguments must have, in Python and in a file."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Self

import pydantic
from pydantic import ConfigDict, Field, StringConstraints

from decisim.errors import InputError, unknown

RANGE_FORM = "{ low = 2, high = 4 }"


def _shown_as(example: str, default: Any = None) -> Any:
    return Field(default, examples=[example])


class Schema(pydantic.BaseModel):
    """Each field has an example, which the message about a wrong value shows."""

    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False, defer_build=True)
    # Other words that people use for a key.
    synonyms: ClassVar[Mapping[str, str]] = {}

    @classmethod
    def read(cls, given: Mapping[str, Any], where: str = "") -> Self:
        try:
            return cls.model_validate(dict(given))
        except pydantic.ValidationError as error:
            # A misspelt key is also a missing one, and the misspelling is the better message.
            first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        key = str(first["loc"][0])
        if key not in cls.model_fields and key not in cls.synonyms:
            raise unknown(f"key{where and where + ','}", key, cls.model_fields)
        meant = cls.synonyms.get(key, key)
        example = " or ".join(cls.model_fields[meant].examples or ())
        if meant != key:
            raise InputError(f"The key for `{key}` is `{meant}`. Write {example}.")
        if first["type"] == "missing":
            raise InputError(f"`{key}` is missing{where}. Write {example}.")
        raise InputError(f"Cannot read `{key}`{where}: {first['input']!r:.60}. Write {example}.")


class Bounds(Schema):
    low: int | float = _shown_as(f"numbers low < high, as in {RANGE_FORM}", ...)
    high: int | float = _shown_as(f"numbers low < high, as in {RANGE_FORM}", ...)
    log: bool = _shown_as("log = true", False)


class Arguments(Schema):
    """Those arguments of `Study` that `ds.run` does not check."""

    set: Mapping[str, Any] | None = _shown_as('set={"consumption": 3}')
    vary: Mapping[str, Any] | None = _shown_as('vary={"consumption": [2, 3]}')
    shifts: Mapping[Any, Mapping[str, Any]] | None = _shown_as('shifts={500: {"consumption": 4}}')


class StudyFile(Schema):
    synonyms = {"model": "world"}

    world: str = _shown_as('world = "forage" above any [section]', ...)
    mechanisms: list[str | dict[str, Any]] = _shown_as(
        'mechanisms = ["greedy", { lazy = 5, uct = 5 }] above any [section]', ...
    )
    steps: int | None = _shown_as("steps = 1000")
    runs: int | None = _shown_as("runs = 10")
    seed: int | None = _shown_as("seed = 1")
    sample: str | None = _shown_as('sample = "sobol"')
    points: int | str | None = _shown_as('points = 64, or points = "points.csv"')
    levels: int | None = _shown_as("levels = 4")
    record_every: int | None = _shown_as("record_every = 10")
    record_agents: int | None = _shown_as("record_agents = 10")
    record_maps: int | None = _shown_as("record_maps = 10")
    set: dict[str, Any] = _shown_as("[set], and then lines such as consumption = 3", {})
    vary: dict[str, Any] = _shown_as("[vary], and then lines such as consumption = [2, 3]", {})
    shifts: dict[Annotated[str, StringConstraints(pattern=r"^\d+$")], dict[str, Any]] = _shown_as(
        "[shifts], and then lines such as 500 = { consumption = 4 }", {}
    )
