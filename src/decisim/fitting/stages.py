"""`Stages`: carries out a fit's stages as plans, so that they resume and can use a cluster."""

import contextlib
import json
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from decisim.batch.job import Job
from decisim.batch.plan import AllRunsFailed, Plan, SomeRunsFailed, check_size
from decisim.batch.progress import Progress
from decisim.errors import InputError
from decisim.files import write_bytes
from decisim.native.digest import digest_of
from decisim.results.result import Result

_QUESTION, _STAGES = "fit.json", "stages"


@dataclass
class Stages:
    """A search repeats itself from its seed, so after a kill it finds its finished stages here."""

    folder: Path | None
    jobs: int | None
    scheduler: Any
    update: Progress
    done: float = 0.0
    expected: int = 1  # runs in all, as far as can be told

    def claim(self, question: Mapping[str, Any]) -> None:
        """Refuse a folder that holds anything but this same fit."""
        if self.folder is None:
            return
        text, path = json.dumps({"format": 1, **question}, indent=1), self.folder / _QUESTION
        try:
            if path.is_file():
                before, now = json.loads(path.read_bytes()), json.loads(text)
                for fact in (fact for fact in now if before.get(fact) != now[fact]):
                    raise InputError(
                        f"{self.folder} holds a fit with another `{fact}`. Give another folder."
                    )
            elif self.folder.exists() and any(self.folder.glob("[!.]*")):
                raise InputError(
                    f"{self.folder} already holds other files. Give a new or empty folder."
                )
        except (OSError, json.JSONDecodeError, AttributeError) as error:
            raise InputError(f"Cannot use {self.folder} for a fit: {error}.") from None
        write_bytes(path, text.encode())

    def run(self, cells: Sequence[Job], runs: int, seed: int, name: Any) -> Result:
        """`name` is any plain value that tells this stage from the others."""
        check_size(len(cells), runs)
        plan, before = Plan(cells, runs, seed), self.done
        self.expected = max(self.expected, int(before) + len(plan))
        out = self.folder and self.folder / _STAGES / digest_of(name, runs, seed)

        def update(done: float, _total: int) -> None:
            self.done = before + done
            self.update(self.done, self.expected)

        with contextlib.ExitStack() as stack:
            stack.enter_context(warnings.catch_warnings())
            warnings.simplefilter("ignore", SomeRunsFailed)
            if self.scheduler is None:
                executor = plan.on_cores(self.jobs)
            else:
                from decisim.studies.cluster import on_cluster

                executor = stack.enter_context(on_cluster(self.scheduler, plan))
            try:
                result = plan.carry_out(executor, out, update)
            except AllRunsFailed as failure:
                result = failure.result
        self.done = before + len(plan)
        return result
