"""Refuses tables that would not fit in this machine's memory."""

from decisim.core.model import Model

_ALWAYS_FITS = 2**29


def memory_problem(name: str, model: Model, pair_bytes: int, private_copies: int) -> str | None:
    """What is wrong, if the tables take `pair_bytes` in all for each observation and action."""
    needed = model.observations * model.action_count * pair_bytes
    if needed < _ALWAYS_FITS:
        return None
    import psutil

    room = psutil.virtual_memory().total // 2  # Growing an array holds two copies for a moment.
    if needed <= room:
        return None
    whose = f"private tables for {private_copies:,} agents" if private_copies else "tables"
    fix = "Use shared=all, fewer agents or" if private_copies else "Use"
    return (
        f"{name}: {whose} of {model.observations:,} observations × {model.action_count:,} actions "
        f"would take {needed / 1e9:,.1f} GB, more than half of this machine's memory "
        f"({room / 1e9:,.1f} GB). {fix} a coarser `observe`."
    )
