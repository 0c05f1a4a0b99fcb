"""The comparison table that people see, in a terminal or in a notebook."""

import html
import math
from dataclasses import dataclass
from typing import Any

from decisim.analysis.summary import summary
from decisim.storage.dataset import Dataset

MAX_ROWS = 40


@dataclass(frozen=True)
class Comparison:
    """Text for a table whose first `labels` columns name the row."""

    title: str
    header: list[str]
    rows: list[list[str]]
    labels: int
    notes: list[str]


def estimate(mean: float | None, high: float | None) -> str:
    """A mean and the half-width of its interval, to the decimals that the interval supports."""
    if mean is None or math.isnan(mean):
        return "–"
    if math.isinf(mean):
        return str(mean)
    margin = math.nan if high is None else high - mean
    if not math.isfinite(margin):
        return _number(mean)
    if margin <= 1e-9 * abs(mean):
        return f"{_number(mean)} ± 0"
    decimals = max(0, 1 - math.floor(math.log10(margin)))
    if decimals > 6:
        return f"{mean:.4g} ± {margin:.2g}"
    return f"{mean:z,.{decimals}f} ± {margin:,.{decimals}f}"


def _number(value: float) -> str:
    return f"{value:,.0f}" if 10_000 <= abs(value) < 1e15 else f"{value:.5g}"


def _label(value: Any) -> str:
    return "–" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _rows(
    lines: list[dict[str, Any]], keys: list[str], combinations: list[tuple[Any, ...]]
) -> tuple[list[str], list[list[str]]]:
    """The metrics, and a row for each combination, followed by one for each of its groups."""
    found: dict[tuple[Any, ...], dict[str, dict[str, str]]] = {
        key: {"": {}} for key in combinations
    }
    metrics: dict[str, None] = {}
    for line in lines:
        metric, group = line["metric"], ""
        if "*" in line["mechanism"]:
            metric, _, group = metric.partition(".")
        by_group = found[tuple(line[key] for key in keys)]
        by_group.setdefault(group, {})[metric] = estimate(line["mean"], line["high"])
        metrics[metric] = None
    rows = []
    for combination, by_group in found.items():
        for group, cells in by_group.items():
            labels = [f"  of these, {group}", *[""] * len(keys[1:])] if group else combination
            rows.append([*map(_label, labels), *(cells.get(name, "–") for name in metrics)])
    return list(metrics), rows


def compare(result: Dataset) -> Comparison:
    runs, failures = result.runs, len(result.failed)
    title = f"{result.settings.get('world', 'Result')}: {_counted(len(runs), 'run')}"
    if "steps" in result.settings:
        title += f" of {_counted(result.settings['steps'], 'step')}"
    combinations = runs.select(result.keys).unique(maintain_order=True)
    shown = Dataset(
        runs.join(combinations.head(MAX_ROWS), result.keys, "semi", nulls_equal=True),
        keys=result.keys,
        settings=result.settings,
    )
    lines = summary(shown, None).to_dicts() if len(shown.failed) < len(shown.runs) else []
    metrics, rows = _rows(lines, result.keys, combinations.head(MAX_ROWS).rows())
    notes = []
    if lines:
        repeated = any(line["runs"] > 1 for line in lines)
        notes.append(
            "Means, ± their 95% confidence intervals."
            if repeated
            else "One run each. Ask for more runs to get confidence intervals."
        )
    if len(combinations) > MAX_ROWS:
        notes.append(f"These are the first {MAX_ROWS} of {len(combinations):,} combinations.")
    if failures:
        notes.append(f"{_counted(failures, 'run')} failed, and no mean includes a failed run.")
    return Comparison(title, [*result.keys, *metrics], rows, len(result.keys), notes)


def as_text(result: Dataset, width: int = 100) -> str:
    """Metrics that do not fit in `width` go on in another block, so that none is cut short."""
    table = compare(result)
    columns = [
        [
            (str.ljust if index < table.labels else str.rjust)(text, max(map(len, texts)))
            for text in texts
        ]
        for index, texts in enumerate(zip(table.header, *table.rows, strict=True))
    ]
    blocks = [columns[: table.labels]]
    for column in columns[table.labels :]:
        needed = sum(len(each[0]) + 2 for each in blocks[-1]) + len(column[0])
        if needed > width and len(blocks[-1]) > table.labels:
            blocks.append(columns[: table.labels])
        blocks[-1].append(column)
    paragraphs = [table.title]
    for block in blocks:
        header, *rows = ("  ".join(row) for row in zip(*block, strict=True))
        paragraphs.append("\n".join([header, "-" * len(header), *rows]))
    return "\n\n".join([*paragraphs, "\n".join(table.notes)])


def as_html(result: Dataset) -> str:
    table = compare(result)

    def row(tag: str, texts: list[str]) -> str:
        sides = ["left"] * table.labels + ["right"] * (len(texts) - table.labels)
        cells = (
            f'<{tag} style="text-align:{side}">{html.escape(text)}</{tag}>'
            for side, text in zip(sides, texts, strict=True)
        )
        return f"<tr>{''.join(cells)}</tr>"

    body = "".join(row("td", texts) for texts in table.rows)
    # The classes keep a notebook from reading dollar signs in a label as mathematics.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{html.escape(table.title)}</b></p>'
        f"<table><thead>{row('th', table.header)}</thead><tbody>{body}</tbody></table>"
        f"<p><small>{html.escape(' '.join(table.notes))}</small></p></div>"
    )
