"""`decisim fit`."""

import contextlib
import json
import math
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from decisim.cli.options import Assignments, Jobs, Json, Name, Scheduler
from decisim.cli.output import Report


def command(
    name: Name,
    data: Annotated[Path, Argument(metavar="DATA.csv", help="A table of choices, or of series.")],
    mechanisms: Annotated[
        list[str] | None,
        Option(
            "--mechanism",
            "-m",
            metavar="MECHANISM",
            help="One to fit, as for `run`. Repeat it to rank several.",
        ),
    ] = None,
    free: Annotated[
        list[str] | None,
        Option(
            metavar="KEY[=LOW:HIGH]", help="A parameter, or a setting such as logit.temperature."
        ),
    ] = None,
    assignments: Assignments = None,
    each: Annotated[bool, Option("--each", help="Fit each agent's choices apart.")] = False,
    runs: Annotated[
        int, Option(help="Fresh runs at the best point, or a planner's searches in each state.")
    ] = 30,
    recover: Annotated[
        int, Option(metavar="N", help="Simulate N data sets from each fit, and fit them all again.")
    ] = 0,
    seed: Annotated[int, Option(help="Decides all random draws.")] = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Save the work and a report in this folder.")
    ] = None,
    as_json: Json = False,
    report: Report = True,
) -> None:
    """Fit mechanisms to observations, and rank them. Repeat the command to resume."""
    from decisim.catalog.matching import usual_mechanisms
    from decisim.catalog.names import as_model
    from decisim.catalog.text import read_assignments
    from decisim.fitting.fit import fit

    # A user's model may print, and that must not end up in the JSON.
    with contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout):
        model = as_model(name, read_assignments(assignments or ()))
        found = fit(
            model,
            data,
            mechanisms or usual_mechanisms(model),
            free=free or (),
            each=each,
            runs=runs,
            recover=recover,
            seed=seed,
            jobs=jobs,
            scheduler=scheduler,
            out=out,
            progress=True,
        )
    if as_json:
        rows = [
            {key: None if isinstance(v, float) and math.isinf(v) else v for key, v in row.items()}
            for row in found.table.to_dicts()
        ]
        print(json.dumps(rows), flush=True)
        print(*found.notes, sep="\n", file=sys.stderr)
    else:
        print(found, flush=True)
    if out and report:
        with contextlib.redirect_stdout(sys.stderr):
            print(f"Report:  {found.report()}")
