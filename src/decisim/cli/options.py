"""Options that several commands share."""

from typing import Annotated

from typer import Argument, Option

Name = Annotated[
    str, Argument(metavar="NAME", help="A model from `decisim list`, or FILE.py:NAME.")
]
Assignments = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Set a parameter of the model.")
]
Jobs = Annotated[int | None, Option(help="Cores to use; all by default. Never changes results.")]
Json = Annotated[bool, Option("--json", help="Print one JSON document and nothing else.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
]
