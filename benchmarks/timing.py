"""What every benchmark shares. Each `bench_*.py` has `measure()`, which yields `Row`s."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """One measured job, beside a peer that was timed in the same run."""

    work: str
    ours: float
    unit: str  # "s" for seconds, "B" for bytes, or "x" for a plain ratio
    peer_name: str = ""
    peer: float | None = None

    def cells(self) -> list[str]:
        beside = f"{self.peer_name}: {shown(self.peer, self.unit)}" if self.peer else ""
        ratio = shown(self.peer / self.ours, "x") if self.peer else ""
        return [self.work, shown(self.ours, self.unit), beside, ratio]


def shown(value: float, unit: str) -> str:
    scales = {
        "s": [(1, " s"), (1e-3, " ms"), (1e-6, " µs"), (1e-9, " ns")],
        "B": [(1e9, " GB"), (1e6, " MB"), (1e3, " kB")],
        "x": [(1, "×")],
    }[unit]
    size, name = next((scale for scale in scales if abs(value) >= scale[0]), scales[-1])
    return f"{value / size:,.0f}{name}" if value / size >= 100 else f"{value / size:.3g}{name}"


def best_of(work: Callable[[], object], repeats: int = 3) -> float:
    """The shortest wall time of `work`, after one call that compiles it."""
    work()
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def show(rows: Iterable[Row]) -> None:
    """Print a Markdown table, a line at a time."""
    print("| Work | decisim | Peer | Peer ÷ decisim |\n|---|---|---|---|")
    for row in rows:
        print(f"| {' | '.join(row.cells())} |", flush=True)
