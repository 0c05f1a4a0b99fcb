"""A study that is killed again and again must end with the same tables as an unbroken one."""

import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timing import Row, show

import decisim as ds

KILLS = 20
# The empty line says that start-up is over, so that kills fall in the study itself.
STUDY = """
import sys, decisim as ds
study = ds.Study("forage", ["greedy", "lazy"], steps=400, runs=300, vary={"consumption": [2, 3]})
ds.run("forage", ["greedy", "lazy"], steps=1)
print(flush=True)
study.run(sys.argv[1])
"""


def live(folder, seconds=None):
    """Run the study for at most `seconds`. Returns how long it ran, or None if it was killed."""
    with subprocess.Popen([sys.executable, "-c", STUDY, folder], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        began = time.perf_counter()
        try:
            assert process.wait(seconds) == 0
        except subprocess.TimeoutExpired:
            process.kill()
            return None
    return time.perf_counter() - began


def assert_same(found, expected):
    assert found.runs.drop("seconds").equals(expected.runs.drop("seconds"))
    for table in ("series", "agents", "maps"):
        assert getattr(found, table).equals(getattr(expected, table))


def measure():
    rng, kills = random.Random(0), 0
    with tempfile.TemporaryDirectory() as scratch:
        whole, broken = Path(scratch, "whole"), Path(scratch, "broken")
        longest = 0.4 + live(whole) / 12  # The kills then spread over about the whole study.
        while kills < KILLS:
            if live(broken, rng.uniform(0, longest)) is None:
                kills += 1
            else:
                assert_same(ds.load(broken), ds.load(whole))
                shutil.rmtree(broken)
        live(broken)
        assert_same(ds.load(broken), ds.load(whole))
    yield Row("Random kills (SIGKILL) of a study, whose tables end the same", kills, "x")


if __name__ == "__main__":
    show(measure())
