"""The comparison table that people see, in a terminal or in a notebook."""

import html
import textwrap
from collections import Counter
from dataclasses import dataclass
from typing import Any

from rich.cells import cell_len

from decisim.analysis.answer import answer, answer_on, cautions
from decisim.analysis.blocks import Blocks
from decisim.analysis.columns import Outcomes
from decisim.analysis.digits import beside_margin, with_margin
from decisim.analysis.names import in_sentence
from decisim.analysis.sensitivity import sensitivity
from decisim.analysis.summary import summary
from decisim.errors import InputError, counted
from decisim.storage.dataset import Dataset

MAX_ROWS = 40
_ENDS = ("_low", "_high")


@dataclass(frozen=True)
class Comparison:
    """Text for a table whose first `labels` columns name the row."""

    title: str
    answer: list[str]  # paragraphs
    header: list[str]
    rows: list[list[str]]
    labels: int
    notes: list[str]


def _label(value: Any) -> str:
    return "–" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)


def _rows(
    lines: list[dict[str, Any]], outcomes: Outcomes, finished: dict[tuple[Any, ...], int]
) -> tuple[list[str], list[list[str]]]:
    """The metrics, and a row for each combination, followed by one for each kind and group."""
    keys, kinds = outcomes.keys, outcomes.kinds
    found: dict[tuple[Any, ...], dict[str, dict[str, str]]] = {
        key: {part: {} for part in ("", *kinds)} for key in finished
    }
    metrics: dict[str, None] = {}
    for line in lines:
        metric, part, key = line["metric"], "", tuple(line[name] for name in keys)
        if kinds or "*" in line["mechanism"]:
            metric, _, part = metric.partition(".")
        fewer = f" ({counted(line['runs'], 'run')})" if line["runs"] < finished[key] else ""
        found[key].setdefault(part, {})[metric] = with_margin(line["mean"], line["high"]) + fewer
        metrics[metric] = None
    first = [name.partition(".")[0] if kinds else name for name in outcomes.headline_first()]
    metrics = dict.fromkeys(sorted(metrics, key=[*first, *metrics].index))
    # A total over kinds says little, so only the world's own numbers stand above theirs.
    shared = {n for n in outcomes.metrics if not any(f"{n}.{k}" in outcomes.metrics for k in kinds)}
    rows = []
    for combination, by_part in found.items():
        _merge_whole_kinds(by_part, kinds, combination[0])
        for part, cells in by_part.items():
            prefix = "" if part in kinds else "group " if kinds else "of these, "
            labels = [f"  {prefix}{part}", *[""] * len(keys[1:])] if part else combination
            own = [
                n
                for n in metrics
                if not kinds or n in (cells if part else ()) or (n in shared) != bool(part)
            ]
            rows.append([*map(_label, labels), *(cells.get(n, "–") * (n in own) for n in metrics)])
    return list(metrics), rows


def _merge_whole_kinds(by_part: dict[str, dict[str, str]], kinds: list[str], label: str) -> None:
    """A group that is all of its kind needs no row. What only it measures joins the kind's."""
    for group in [part for part in by_part if part and part not in kinds]:
        alike = [kind for kind in kinds if by_part[kind].items() <= by_part[group].items()]
        if alike and f"{group}*" not in label:
            named = (k for k in alike if group.startswith(f"{k}=") or f"{k}={group}" in label)
            by_part[next(named, alike[0])] |= by_part.pop(group)


def compare(result: Dataset) -> Comparison:
    runs, failures, outcomes = result.runs, len(result.failed), Outcomes(result)
    title = f"{result.settings.get('world', 'Result')}: {counted(len(runs), 'run')}"
    if "steps" in result.settings:
        limit = "up to " if len(outcomes.ended) else ""
        title += f" of {limit}{counted(result.settings['steps'], 'step')}"
    lacking = []
    if Blocks.of(result.settings) and outcomes.headlines:
        try:
            return _indices(outcomes, title)
        except InputError as error:
            lacking = [str(error)]
    combinations = runs.select(result.keys).unique(maintain_order=True)
    shown = Dataset(
        runs.join(combinations.head(MAX_ROWS), result.keys, "semi", nulls_equal=True),
        keys=result.keys,
        settings=result.settings,
    )
    lines = summary(shown, None).to_dicts() if len(shown.failed) < len(shown.runs) else []
    finished = dict.fromkeys(combinations.head(MAX_ROWS).rows(), 0)
    finished |= Counter(Outcomes(shown).runs.select(outcomes.keys).rows())
    metrics, rows = _rows(lines, outcomes, finished)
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
        notes.append(f"{counted(failures, 'run')} failed, and no mean includes a failed run.")
    said = [*_said(outcomes), *lacking] if lines else lacking
    return Comparison(title, said, [*result.keys, *metrics], rows, len(result.keys), notes)


def _said(outcomes: Outcomes) -> list[str]:
    answers = [answer_on(outcomes, metric) for metric in outcomes.headlines]
    return [*(answers or [answer(outcomes)]), *cautions(outcomes)]


def _indices(outcomes: Outcomes, title: str) -> Comparison:
    """What a Saltelli or Morris study shows in place of the means at its many points."""
    found, lacking = {}, []
    for metric in outcomes.headlines:
        try:
            found[metric] = sensitivity(outcomes, metric)
        except InputError as error:
            lacking.append(str(error))
    if not found:
        raise InputError(" ".join(lacking))
    first, several = next(iter(found.values())), len(outcomes.headlines) > 1
    labels = [*first.keys, "parameter"]
    numbers = [name for name in first.table.columns[len(labels) : -1] if not name.endswith(_ENDS)]
    rows = [
        [metric] * several
        + [_label(row[name]) for name in labels]
        + [_index_text(row, name) for name in numbers]
        for metric, each in found.items()
        for row in each.table.iter_rows(named=True)
    ]
    notes = [f"These are the first {MAX_ROWS} of {len(rows):,} rows."] * (len(rows) > MAX_ROWS)
    if failures := len(outcomes.failures):
        notes.append(f"{counted(failures, 'run')} failed.")
    faults = [text for each in found.values() for text in each.cautions]
    about = first.about
    if several:
        about = about.replace(in_sentence(next(iter(found))), "each metric", 1)
    said = [*_said(outcomes), about, *faults, *lacking]
    header = [*["metric"] * several, *labels, *numbers]
    return Comparison(title, said, header, rows[:MAX_ROWS], len(labels) + several, notes)


def _index_text(row: dict[str, Any], name: str) -> str:
    """Morris's mu and sigma have no interval, and get the digits of mu*."""
    if f"{name}_high" in row or row[name] is None:
        return with_margin(row[name], row.get(f"{name}_high"))
    return beside_margin(row[name], row["mu_star_high"] - row["mu_star"])


def _padded(texts: tuple[str, ...], left: bool) -> list[str]:
    """A CJK character takes two places in a terminal."""
    width = max(map(cell_len, texts))
    spaces = [" " * (width - cell_len(text)) for text in texts]
    return [t + s if left else s + t for t, s in zip(texts, spaces, strict=True)]


def as_text(result: Dataset, width: int = 100) -> str:
    """Metrics that do not fit in `width` go on in another block, so that none is cut short."""
    table = compare(result)
    columns = [
        _padded(texts, left=index < table.labels)
        for index, texts in enumerate(zip(table.header, *table.rows, strict=True))
    ]
    blocks = [columns[: table.labels]]
    for column in columns[table.labels :]:
        needed = sum(cell_len(each[0]) + 2 for each in blocks[-1]) + cell_len(column[0])
        if needed > width and len(blocks[-1]) > table.labels:
            blocks.append(columns[: table.labels])
        blocks[-1].append(column)
    filled = (textwrap.fill(text, width, break_on_hyphens=False) for text in table.answer)
    paragraphs = [table.title, *filled]
    for block in blocks:
        header, *rows = ("  ".join(row) for row in zip(*block, strict=True))
        paragraphs.append("\n".join([header, "-" * cell_len(header), *map(str.rstrip, rows)]))
    return "\n\n".join(filter(None, [*paragraphs, "\n".join(table.notes)]))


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
    said = "".join(f"<p>{html.escape(text)}</p>" for text in table.answer)
    # The classes keep a notebook from reading dollar signs in a label as mathematics.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{html.escape(table.title)}</b></p>'
        f"{said}<table><thead>{row('th', table.header)}</thead><tbody>{body}</tbody></table>"
        f"<p><small>{html.escape(' '.join(table.notes))}</small></p></div>"
    )
