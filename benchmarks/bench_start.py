"""How long a user waits for a first answer, with and without compiled code on the disk."""

import os
import subprocess
import sys
import tempfile
import time

from timing import Row, best_of, show

SMALL_RUN = "run forage -m greedy --steps 100"
README_RUN = (
    "run forage --set map_seed=1 -m random -m greedy -m lazy -m uct -m uct-rivals "
    "--steps 200 --runs 3"
)


def decisim(arguments, **environment):
    command = [sys.executable, "-m", "decisim", *arguments.split()]
    subprocess.run(command, check=True, capture_output=True, env=os.environ | environment)


def measure():
    yield Row("`decisim --help`", best_of(lambda: decisim("--help")), "s")
    yield Row("A small run, warm cache", best_of(lambda: decisim(SMALL_RUN)), "s")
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
