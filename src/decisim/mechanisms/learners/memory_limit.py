"""Refuses tables that would not fit in the memory that this process may use."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from decisim.core.model import Model

_ALWAYS_FITS = 2**26
_ROOT = Path("/")


def excess(needed: int) -> str | None:
    """Completes a sentence about what takes this many bytes, if that is too much."""
    # Growing an array holds two copies for a moment.
    if needed < _ALWAYS_FITS or needed <= (allowed := usable_memory() // 2):
        return None
    return (
        f"would take {needed / 1e9:,.1f} GB, more than half of the memory that this process may "
        f"use ({allowed / 1e9:,.1f} GB)"
    )


def memory_problem(name: str, model: Model, pair_bytes: int, private_copies: int) -> str | None:
    """What is wrong, if the tables take `pair_bytes` in all for each observation and action."""
    if not (too_much := excess(model.observations * model.action_count * pair_bytes)):
        return None
    whose = f"private tables for {private_copies:,} agents" if private_copies else "tables"
    fix = "Use shared=all, fewer agents or" if private_copies else "Use"
    return (
        f"{name}: {whose} of {model.observations:,} observations × {model.action_count:,} actions "
        f"{too_much}. {fix} a coarser `observe`."
    )


def usable_memory() -> int:
    """In bytes: the least of the machine's memory and any limit on this container or job."""
    import psutil

    limits = [psutil.virtual_memory().total, *_control_group_limits()]
    if hasattr(psutil, "RLIMIT_AS"):  # `ulimit -v`, which Grid Engine sets
        limits.append(psutil.Process().rlimit(psutil.RLIMIT_AS)[0])
    if (megabytes := os.environ.get("SLURM_MEM_PER_NODE", "")).isdecimal():
        limits.append(int(megabytes) * 2**20)
    return min(limit for limit in limits if limit > 0)


def _control_group_limits() -> Iterator[int]:
    """Linux's limits on this process's group and those above it, in either version of cgroups."""
    listing = _ROOT / "proc/self/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else ():
        _, controllers, name = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        file = "memory.limit_in_bytes" if controllers else "memory.max"
        group = Path(name.lstrip("/"))
        for each in (group, *group.parents):
            with contextlib.suppress(OSError, ValueError):  # It is absent, or says "max".
                yield int((_ROOT / "sys/fs/cgroup" / controllers / each / file).read_text())
