"""`decisim run`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from decisim.cli.options import Assignments, Jobs, Json, Name
from decisim.cli.output import Report, present
from decisim.errors import InputError

if TYPE_CHECKING:
    from decisim.results.result import Result


def command(
    name: Name,
    mechanisms: Annotated[
        list[str] | None,
        Option(
            "--mechanism",
            "-m",
            metavar="MECHANISM",
            help="NAME, NAME:KEY=VALUE,... or FILE.py:NAME. Repeat it to compare several, or mix "
            "them as in 'greedy*5+uct*5'. By default, a few that the model names.",
        ),
    ] = None,
    assignments: Assignments = None,
    shifts: Annotated[
        list[str] | None,
        Option("--shift", metavar="STEP:KEY=VALUE", help="Change a parameter after STEP steps."),
    ] = None,
    steps: Annotated[int, Option(help="Ticks of a world, or transitions of one agent.")] = 1000,
    runs: Annotated[int, Option(help="Replicates of each mechanism.")] = 1,
    seed: Annotated[int, Option(help="The seed of run 0, from which the others follow.")] = 0,
    jobs: Jobs = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Save the tables and a report in this folder.")
    ] = None,
    as_json: Json = False,
    record_every: Annotated[
        int | None, Option(metavar="N", help="Keep every Nth step of the series.")
    ] = None,
    record_agents: Annotated[
        int | None, Option(metavar="N", help="Record every agent every N steps. Needs --out.")
    ] = None,
    record_maps: Annotated[
        int | None, Option(metavar="N", help="Record the map every N steps. Needs --out.")
    ] = None,
    report: Report = True,
    debug: Annotated[
        bool, Option("--debug", help="Run the model as plain Python, for print and breakpoint.")
    ] = False,
) -> None:
    """Compare mechanisms on one model."""
    if out is None and (record_agents or record_maps):
        raise InputError("--record-agents and --record-maps need --out DIR to write to.")

    def compute() -> "Result":
        from decisim.batch.run import run
        from decisim.catalog.matching import usual_mechanisms
        from decisim.catalog.names import as_model
        from decisim.catalog.text import read_assignments, read_shifts

        parameters = read_assignments(assignments or ())
        for key, value in parameters.items():
            owner, _, setting = key.rpartition(".")
            if owner:
                raise InputError(
                    f"--set is for the model. Give a mechanism's setting after its name, as in "
                    f"-m {owner.replace('_', '-')}:{setting}={value}."
                )
        model = as_model(name, parameters)
        return run(
            model,
            mechanisms or usual_mechanisms(model),
            steps=steps,
            runs=runs,
            seed=seed,
            jobs=jobs,
            shifts=read_shifts(shifts or ()),
            record_every=record_every,
            record_agents=record_agents,
            record_maps=record_maps,
            out=out,
            debug=debug,
            progress=not debug,
        )

    present(compute, as_json, report)
