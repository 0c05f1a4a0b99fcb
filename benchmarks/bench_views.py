"""Reports, animations, and how fast the explorer plays in Chromium."""

import runpy
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from timing import Row, best_of, show

import decisim as ds

RULES = ["random", "greedy", "lazy"]
_WATCHED_SECONDS = 5
_COUNT_FRAMES = """
window.frames_drawn = 0
view.model.properties.tags.change.connect(() => { window.frames_drawn += 1 })
"""


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        yield from _reports(folder)
        gif = folder / "run.gif"
        seconds = best_of(lambda: ds.animate("forage", RULES, gif, overwrite=True), 1)
        yield Row("A GIF of three rules, 101 frames", seconds, "s")
        yield from _explorer(folder)


def _reports(folder: Path) -> Iterator[Row]:
    for runs in (10, 1000, 10_000):
        out = folder / str(runs)
        result = ds.run("forage", RULES[:2], steps=100, runs=runs // 2, map_seed=0, out=out)
        yield Row(f"The report of {runs:,} runs of 100 steps", best_of(result.report, 1), "s")


def _explorer(folder: Path) -> Iterator[Row]:
    browser = runpy.run_path(str(Path(__file__).parents[1] / "tests/explorer/browser.py"))
    if not (browser["CHROMIUM"] and browser["DRIVER"]):
        return
    options = ["--set", "consumption=2", *(f"-m{rule}" for rule in RULES)]
    with browser["explorer"](*options) as url, browser["chromium"](folder) as driver:
        visitor = browser["Visitor"](driver, url)
        visitor.choose("speed", "1,000 steps a second")
        visitor.press("play")
        visitor.wait(lambda: (visitor.step() or 0) > 500)  # The populations are now full.
        visitor.script("clock", _COUNT_FRAMES)
        for speed in ("1,000", "30"):
            visitor.choose("speed", f"{speed} steps a second")
            time.sleep(1)
            before = _progress(visitor)
            time.sleep(_WATCHED_SECONDS)
            seconds, steps, frames = np.subtract(_progress(visitor), before)
            work = f"The explorer in Chromium, three rules, set to {speed} steps a second"
            yield Row(f"{work}: a step", seconds / steps, "s")
            yield Row(f"{work}: a drawn frame", seconds / frames, "s")


def _progress(visitor: Any) -> list[float]:
    """Seconds, steps and frames so far, read in the browser at one moment."""
    code = r"""
    const step = Number(view.model.text.replace(/\D/g, ""))
    return [performance.now() / 1000, step, window.frames_drawn]
    """
    return visitor.script("clock", code)


if __name__ == "__main__":
    show(measure())
