"""`decisim study`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from decisim.cli.options import Jobs, Json, Scheduler
from decisim.cli.output import Report, present

if TYPE_CHECKING:
    from decisim.results.result import Result


def command(
    file: Annotated[Path, Argument(metavar="FILE.toml", help="The study.")],
    out: Annotated[
        Path, Option(metavar="DIR", help="Where runs are saved. Those already there are reused.")
    ],
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    fail_fast: Annotated[
        bool, Option("--fail-fast", help="Stop at the first run that fails.")
    ] = False,
    as_json: Json = False,
    report: Report = True,
) -> None:
    """Run mechanisms over many parameter values. Repeat the command to resume."""

    def compute() -> "Result":
        from decisim.studies.study import Study

        study = Study.from_file(file)
        return study.run(out, jobs=jobs, scheduler=scheduler, fail_fast=fail_fast, progress=True)

    present(compute, as_json, report)
