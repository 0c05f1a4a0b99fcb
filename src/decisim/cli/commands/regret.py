"""`decisim regret`."""

import contextlib
import json
import sys
from typing import Annotated

from typer import Option

from decisim.cli.options import Assignments, Jobs, Json, Name


def command(
    name: Name,
    mechanisms: Annotated[
        list[str],
        Option("--mechanism", "-m", metavar="MECHANISM", help="What the crowd does, as for `run`."),
    ],
    planner: Annotated[
        str | None,
        Option(metavar="MECHANISM", help="What one agent switches to; uct, or the best reply."),
    ] = None,
    assignments: Assignments = None,
    after: Annotated[int, Option(help="Steps before the switch.")] = 0,
    steps: Annotated[
        int | None, Option(help="Steps after it: 20, or 1 at a discount of 0.")
    ] = None,
    runs: Annotated[int, Option(help="Independent runs, which give the standard error.")] = 20,
    sample: Annotated[int, Option(help="Agents of each group that are tried in each run.")] = 5,
    seed: Annotated[int, Option(help="The seed of run 0, from which the others follow.")] = 0,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Measure what one agent gains by switching to a planner, while the rest carry on."""
    from decisim.analysis.digits import with_margin
    from decisim.batch.regret import regret
    from decisim.catalog.names import as_model
    from decisim.catalog.text import read_assignments

    with contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout):
        rows = regret(
            as_model(name, read_assignments(assignments or ())),
            mechanisms,
            planner=planner,
            after=after,
            steps=steps,
            runs=runs,
            sample=sample,
            seed=seed,
            jobs=jobs,
        ).to_dicts()
    if as_json:
        print(json.dumps(rows))
        return
    for row in rows:
        who = row["mechanism"] + f", group {row['group']}" * (row["group"] != row["mechanism"])
        error = row["regret_se"]
        gain = with_margin(row["regret"], row["regret"] + error if error else None)
        how = "the exact best reply" if row["exact"] else "a planner"
        print(f"{who}: earns {row['mean_reward']:.4g} a step, and would gain {gain} by {how}.")
    print(
        "± is one standard error, over the runs." if runs > 1 else "One run has no standard error."
    )
