"""What a report says about a result, section by section."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import polars as pl
from matplotlib.figure import Figure

from decisim.analysis.answer import answer_on, cautions
from decisim.analysis.blocks import Blocks
from decisim.analysis.columns import Outcomes
from decisim.analysis.differences import pairs
from decisim.analysis.names import in_sentence, spoken, value_text
from decisim.analysis.sensitivity import sensitivity
from decisim.analysis.summary import summary
from decisim.analysis.variance import variance_shares
from decisim.errors import InputError
from decisim.storage.dataset import Dataset
from decisim.views.canvas import house_style
from decisim.views.landscapes import has_space
from decisim.views.plots import Drawings, drawings

_MOST_SERIES = 4


@dataclass(frozen=True)
class Section:
    """Part of a report. Each table and figure is also written to files under its name.

    Args:
        title: The heading.
        text: Plain text, with a blank line between paragraphs.
        tables: Each table by its name, which is its heading if there are several.
        figures: Each figure by its name. Its `caption`, if it has one, goes under it.
    """

    title: str
    text: str = ""
    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    figures: Mapping[str, Figure] = field(default_factory=dict)


_UNFINISHED = Section(
    "Unfinished",
    "Some runs are still missing. Quick runs finish first, so the numbers below may be biased. "
    "Repeat the command that made this folder to finish it.",
)


def sections_of(result: Dataset) -> list[Section]:
    outcomes = Outcomes(result)
    sections = [_failures(outcomes)] if len(outcomes.failures) else []
    indices: list[Section] = []
    if outcomes.headline:
        known = drawings(outcomes)
        sections.append(_answer(outcomes, known))
        if Blocks.of(result.settings):
            indices = [_sensitivity(outcomes, each, known) for each in outcomes.headlines]
            sections += indices
        for each in outcomes.headlines:
            with contextlib.suppress(InputError):  # Not every result has something to compare.
                sections.append(_differences(outcomes, each, pooled=True))
        sections += [_course(outcomes, known), _end(outcomes, known)]
        for each in outcomes.headlines:
            with contextlib.suppress(InputError):
                sections.append(_variance(outcomes, each, known))
        for each in outcomes.headlines if outcomes.parameters else ():
            with contextlib.suppress(InputError):
                sections.append(_differences(outcomes, each, pooled=False))
        sections.append(_summary(outcomes))
    used = {k: value for k, value in result.settings.items() if k not in ("presentation", "blocks")}
    settings = pl.DataFrame(list(_flat(used)), ["setting", "value"], orient="row")
    sections.append(Section("Settings", tables={"settings": settings}))
    caution = [_UNFINISHED] if result.settings.get("unfinished") else []
    return caution + [each for each in sections if each.tables or each.figures or each in indices]


def _drawn(known: Drawings, names: list[str]) -> dict[str, Figure]:
    figures: dict[str, Figure] = {}
    for name in filter(known.__contains__, names):
        with house_style(), contextlib.suppress(InputError):  # A series may hold no values.
            figures[name] = known[name]()
    return figures


def _failures(outcomes: Outcomes) -> Section:
    failed = outcomes.failures.select(*outcomes.keys, "run", "seed", "error")
    text = (
        f"{len(failed):,} of {len(outcomes.result.runs):,} runs failed, and are left out of every "
        "table and figure below. If failing depends on the outcome, that biases the means."
    )
    return Section("Failed runs", text, {"failed-runs": failed})


def _answer(outcomes: Outcomes, known: Drawings) -> Section:
    metrics = outcomes.headlines
    text = "\n\n".join([*(answer_on(outcomes, metric) for metric in metrics), *cautions(outcomes)])
    return Section("Answer", text, figures=_drawn(known, [f"outcome:{name}" for name in metrics]))


def _summary(outcomes: Outcomes) -> Section:
    table = summary(outcomes.result)
    order = pl.col("metric").cast(pl.Enum(outcomes.headline_first()))
    table = table.sort(order, maintain_order=True)
    text = (
        "Means over the runs that have a value. Low and high bound each mean's 95% confidence "
        "interval."
    )
    if (table["runs"] == 1).all():
        text, table = "The values of one run each.", table.drop("low", "high", "sd", "runs")
    return Section("Summary", text, {"summary": table})


def _course(outcomes: Outcomes, known: Drawings) -> Section:
    series = [name for name in outcomes.columns("series") if name in known and "." not in name]
    series.sort(key=list(known).index)
    unchanging = _unchanging(outcomes, series)
    minor = {*outcomes.presentation.minor, *unchanging}
    series.sort(key=lambda name: name in unchanging)
    chosen = [name for name in series if name not in minor][:_MOST_SERIES] or series[:1]
    grouped = [name for name in known if name.startswith("groups:")]
    drawn = [name for name in grouped if name.startswith("groups:own_")]
    lead = [name for name in grouped if name.removeprefix("groups:") not in minor][:1]
    names = dict.fromkeys([*chosen, *(lead or grouped[:1]), *drawn[:_MOST_SERIES]])
    return Section("Course of the runs", figures=_drawn(known, list(names)))


def _unchanging(outcomes: Outcomes, series: list[str]) -> list[str]:
    """Such as the population of a market."""
    values = pl.col(series).cast(pl.Float64)
    flat = outcomes.scan("series").select((values.max() > values.min()).fill_null(False).not_())
    return [column.name for column in flat.collect(engine="streaming") if column.all()]


def _end(outcomes: Outcomes, known: Drawings) -> Section:
    pictures = [name for name in known if name.partition(":")[0] == "map"]
    names = [name for name in known if name.startswith("agents:own_") or name == "policy"]
    names = [*pictures, *names]
    is_declared = outcomes.presentation.wealth and has_space(outcomes)
    if "wealth" in known and (is_declared or not pictures):
        names.append("wealth")
    return Section("At the end", figures=_drawn(known, names[:_MOST_SERIES]))


def _differences(outcomes: Outcomes, metric: str, pooled: bool) -> Section:
    """A sweep has two: first on the means over its settings, and later at each of them."""
    table = pairs(outcomes.result, metric, pooled).drop("sd", "p_value")
    of = "under" if "." in metric else "of"
    text = f"{spoken(metric)} {of} each mechanism less that {of} each baseline that ranks below it"
    text += ", averaged over the settings" if pooled and outcomes.parameters else ""
    if (table["runs"] == 1).all():
        text += ", in one run."
        table = table.drop("low", "high", "runs", "p_corrected")
    else:
        text += (
            ", paired run by run. The 95% intervals and the p-values of the paired t tests have "
            f"Bonferroni's correction for the number of pairs{'' if pooled else ' at one setting'}."
        )
    title = "Differences" if pooled else "Differences at each setting"
    title += _which_kind(outcomes, metric)
    return Section(title, text, {title: table} if len(table) else {})


def _variance(outcomes: Outcomes, metric: str, known: Drawings) -> Section:
    table = variance_shares(outcomes.result, metric)
    if len(table) == 1:  # One source has it all.
        return Section("")
    figures = _drawn(known, [f"variance:{metric}"] if outcomes.parameters else [])
    text = f"The share of the variance of {in_sentence(metric)} that comes from each source."
    kind = _which_kind(outcomes, metric)
    return Section(f"Sources of variance{kind}", text, {f"variance{kind}": table}, figures)


def _sensitivity(outcomes: Outcomes, metric: str, known: Drawings) -> Section:
    title = f"Sensitivity{_which_kind(outcomes, metric)}"
    try:
        found = sensitivity(outcomes, metric)
    except InputError as error:  # The study was made for this section, so say why it is empty.
        return Section(title, str(error))
    text = "\n\n".join([found.about, *found.cautions])
    figures = _drawn(known, [f"sensitivity:{metric}"])
    return Section(title, text, {title.lower(): found.table}, figures)


def _which_kind(outcomes: Outcomes, metric: str) -> str:
    """The end of the title of a section that each kind has."""
    return f": {metric.partition('.')[2]}" if len(outcomes.headlines) > 1 else ""


def _flat(settings: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        elif isinstance(value, list) and value and all(isinstance(v, Mapping) for v in value):
            for number, member in enumerate(value, 1):  # The groups of a mixed population.
                place = f"{number}." if len(value) > 1 else ""
                yield from _flat(member, f"{prefix}{key}.{place}")
        elif isinstance(value, list | tuple):
            yield f"{prefix}{key}", json.dumps(value, default=str, ensure_ascii=False)
        else:
            yield f"{prefix}{key}", value_text(value)
