"""`decisim check`."""

from typing import Annotated

from typer import Argument, Option

from decisim.cli.options import Assignments
from decisim.errors import InputError


def command(
    subject: Annotated[str, Argument(metavar="FILE.py:NAME", help="A model or a mechanism.")],
    on: Annotated[
        str | None, Option(metavar="MODEL", help="Try a mechanism on this model alone.")
    ] = None,
    assignments: Assignments = None,
) -> None:
    """Try out your own model or mechanism, and say what is wrong with it."""
    from decisim.catalog.text import read_assignments
    from decisim.checking import check

    findings = check(subject, on=on, **read_assignments(assignments or ()))
    for finding in findings:
        print(f"{finding.kind:>7}  {finding.text}")
    if problems := sum(finding.kind == "problem" for finding in findings):
        raise InputError(f"{subject} has {problems} problem{'s' * (problems > 1)}, shown above.")
