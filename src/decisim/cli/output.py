"""How `run` and `study` hand over their results."""

import contextlib
import json
import math
import shutil
import sys
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from decisim.errors import RunError

if TYPE_CHECKING:
    from decisim.results.result import Result

Report = Annotated[bool, Option(help="Write the HTML report and the figures into the folder.")]


def present(compute: Callable[[], "Result"], as_json: bool, report: bool) -> None:
    """Print the result, write its report, and then raise `RunError` if any run failed."""
    from decisim.batch.plan import AllRunsFailed, SomeRunsFailed
    from decisim.results.display import as_text

    # A user's model may print, and that must not end up in the JSON.
    with (
        warnings.catch_warnings(),
        contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout),
    ):
        warnings.simplefilter("ignore", SomeRunsFailed)
        try:
            result = compute()
        except AllRunsFailed as failure:
            result = failure.result
    failed = result.failed
    if as_json:
        _print_json(result)
    elif len(failed) < len(result.runs):
        print(as_text(result, shutil.get_terminal_size((100, 24)).columns), flush=True)
    if result.folder:
        reused = f" ({result.reused:,} of the runs reused)" if result.reused else ""
        print(f"Results: {result.folder}{reused}", file=sys.stderr)
        if report:
            print(f"Report:  {result.report()}", file=sys.stderr)
    if len(failed):
        *labels, (_, error) = failed.row(0, named=True).items()
        which = ", ".join(f"{name}={value}" for name, value in labels if value is not None)
        raise RunError(
            f"{len(failed):,} of {len(result.runs):,} runs failed. The first ({which}):\n{error}"
        )


def _print_json(result: "Result") -> None:
    """A run has only its own metrics. JSON has no NaN or infinity, so those become null."""

    def flat(row: dict[str, Any]) -> dict[str, Any]:
        return {
            name: None if isinstance(value, float) and not math.isfinite(value) else value
            for name, value in row.items()
            if value is not None or name in result.keys
        }

    for index, row in enumerate(result.runs.iter_rows(named=True)):
        sys.stdout.write((",\n " if index else "[") + json.dumps(flat(row)))
    print("]", flush=True)
