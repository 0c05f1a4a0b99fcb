"""Numbers as text, with the digits that their intervals support."""

import math

_MOST_DECIMALS = 6
_NO_SPREAD = 1e-9  # A margin below this share of the mean is floating-point error.


def number(value: float) -> str:
    return f"{value:,.0f}" if 10_000 <= abs(value) < 1e15 else f"{value:z.5g}"


def beside_margin(value: float, margin: float) -> str:
    """`value` down to the second significant digit of `margin`."""
    if not (math.isfinite(value) and math.isfinite(margin) and margin > _NO_SPREAD * abs(value)):
        return number(value)
    decimals = max(0, 1 - math.floor(math.log10(margin)))
    size = max(abs(value), margin)
    if (decimals <= _MOST_DECIMALS or size >= 1e-3) and size < 1e15:
        return f"{value:z,.{decimals}f}"
    digits = math.floor(math.log10(size)) - math.floor(math.log10(margin)) + 1
    return f"{value:z.{digits}e}"


def with_margin(mean: float | None, high: float | None) -> str:
    """A mean ± the half-width of its interval, which ends at `high`."""
    if mean is None or math.isnan(mean):
        return "–"
    margin = math.nan if high is None else high - mean
    if not math.isfinite(margin):
        return number(mean)
    if margin <= _NO_SPREAD * abs(mean):
        return f"{number(mean)} ± 0"
    return f"{beside_margin(mean, margin)} ± {beside_margin(margin, margin)}"


def p_value(value: float) -> str:
    return "< 0.0001" if value < 1e-4 else f"{value:.2g}"
