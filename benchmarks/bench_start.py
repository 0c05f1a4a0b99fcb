"""How long a user waits for a first answer, with and without compiled code on the disk."""

import inspect
import itertools
import os
import pkgutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timing import Row, best_of, show

from decisim.catalog import builtin

SMALL_RUN = "run forage -m greedy --steps 100"
README_RUN = "run forage --set map_seed=1 -m random -m greedy -m uct-rivals --steps 200 --runs 5"


def decisim(arguments, **environment):
    command = [sys.executable, "-m", "decisim", *arguments.split()]
    subprocess.run(command, check=True, capture_output=True, env=os.environ | environment)


def after_an_edit(world):
    """A copy of a built-in world, with one more line above its code each time."""
    cls = pkgutil.resolve_name(builtin.MODELS[world])
    source, lines = Path(inspect.getfile(cls)).read_text(encoding="utf-8"), itertools.count()
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "mine.py")

        def edit_and_run():
            file.write_text("\n" * next(lines) + source, encoding="utf-8")
            decisim(f"run {file}:{cls.__name__} -m rule --steps 20")

        return best_of(edit_and_run)


def measure():
    yield Row("`decisim --help`", best_of(lambda: decisim("--help")), "s")
    yield Row("A small run, warm cache", best_of(lambda: decisim(SMALL_RUN)), "s")
    for world in ("schelling", "flocking", "wolf-sheep"):
        yield Row(f"From an edit of a user's `{world}` to its result", after_an_edit(world), "s")
    for work, arguments in [("A small", SMALL_RUN), ("The README's", README_RUN)]:
        with tempfile.TemporaryDirectory() as empty:
            began = time.perf_counter()
            decisim(
                f"{arguments} --out {empty}/run" if arguments == README_RUN else arguments,
                DECISIM_CACHE=empty,
            )
            yield Row(f"{work} run, compiling all", time.perf_counter() - began, "s")


if __name__ == "__main__":
    show(measure())
