"""`report`: one HTML page that needs nothing else, with its figures and tables as files too."""

import base64
import io
import os
import re
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
import polars as pl
from matplotlib.figure import Figure

from decisim.analysis.columns import Outcomes
from decisim.errors import InputError, counted
from decisim.files import write_bytes
from decisim.storage.dataset import Dataset
from decisim.views.latex import latex_text
from decisim.views.sections import Section, sections_of
from decisim.views.tables import blocks, csv_text, text_columns

__all__ = ["Section", "report"]

PAGE = "report.html"
_SIGNATURE = b'<meta name="generator" content="decisim'
# The pages of version 0.1 name their files in links.
_FILE = re.compile(rb'<(?:a href|\w+ data-file)="((?:figures|tables)/[\w-]+\.(?:png|pdf|csv|tex))"')
_TYPES = {"png": "image/png", "pdf": "application/pdf", "csv": "text/csv", "tex": "text/x-tex"}
_MOST_ROWS = 2000  # on the page and in LaTeX; the CSV file has them all
_WIDTH = 108  # characters that fit across a printed page
_DOTS_AN_INCH = 200


def report(
    result: Dataset | None,
    folder: str | os.PathLike[str],
    *,
    title: str | None = None,
    sections: Sequence[Section] = (),
) -> Path:
    """Write `report.html`, `figures/` and `tables/` in `folder`, and return the page's path.

    The page holds a copy of each file, so it can be sent alone. An earlier report is replaced.

    Args:
        result: What to report on, or None for `sections` alone.
        folder: Where to write.
        title: The page's title; by default the model's name.
        sections: Sections of your own, which come before those about `result`.
    """
    folder = Path(folder).expanduser()
    earlier = _earlier_files(folder)
    files = _Files()
    parts = [
        {
            "title": section.title,
            "paragraphs": [text for text in section.text.split("\n\n") if text.strip()],
            "figures": [files.add_figure(*named) for named in section.figures.items()],
            "tables": [files.add_table(*named) for named in section.tables.items()],
        }
        for section in [*sections, *(sections_of(result) if result is not None else ())]
    ]
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("decisim.views"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    world = result.settings.get("world") if result is not None else None
    page = templates.get_template(PAGE).render(
        title=title or world or "Report",
        facts=_facts(result),
        sections=parts,
        version=version("decisim"),
    )
    # The page goes first: it is what marks the other files as ours.
    for name, content in {PAGE: page.encode(), **files.contents}.items():
        write_bytes(folder / name, content)
    for name in earlier - set(files.contents):  # They would pass for part of this report.
        (folder / name).unlink(missing_ok=True)
    return folder / PAGE


class _Files:
    """The figures and tables of one report, by their paths in its folder."""

    def __init__(self) -> None:
        self.contents: dict[str, bytes] = {}

    def _stem(self, kind: str, name: str) -> str:
        stem = first = f"{kind}/{re.sub(r'[^a-z0-9_]+', '-', name.lower()).strip('-')[:80] or kind}"
        taken = {path.rpartition(".")[0] for path in self.contents}
        while stem in taken:
            stem = f"{first}-{len(taken)}" if stem == first else f"{stem}x"
        return stem

    def add_figure(self, name: str, figure: Figure) -> dict[str, Any]:
        stem, image, document = self._stem("figures", name), io.BytesIO(), io.BytesIO()
        figure.savefig(image, format="png", dpi=_DOTS_AN_INCH, pil_kwargs={"compress_level": 3})
        figure.set_layout_engine("none")  # The layout is half the work, and is done.
        figure.savefig(document, format="pdf", metadata={"CreationDate": None})
        return {
            "png": self._add(f"{stem}.png", image.getvalue()),
            "pdf": self._add(f"{stem}.pdf", document.getvalue()),
            "inches": round(figure.get_figwidth(), 2),
            "caption": getattr(figure, "caption", "") or name,
        }

    def add_table(self, name: str, table: pl.DataFrame) -> dict[str, Any]:
        stem, columns, note = self._stem("tables", name), text_columns(table.head(_MOST_ROWS)), ""
        if len(table) > _MOST_ROWS:
            note = f"These are the first {_MOST_ROWS:,} of {len(table):,} rows. The CSV has all."
        return {
            "name": name,
            "note": note,
            "blocks": blocks(columns, _WIDTH),
            "csv": self._add(f"{stem}.csv", csv_text(table).encode()),
            "tex": self._add(f"{stem}.tex", latex_text(columns, note).encode()),
        }

    def _add(self, path: str, content: bytes) -> dict[str, str]:
        self.contents[path] = content
        kind, encoded = _TYPES[path.rpartition(".")[2]], base64.b64encode(content).decode()
        return {"path": path, "name": Path(path).name, "url": f"data:{kind};base64,{encoded}"}


def _facts(result: Dataset | None) -> list[str]:
    if result is None:
        return []
    counts = {"mechanism": result.runs["mechanism"].n_unique(), "run": len(result.runs)}
    facts = [counted(count, noun) for noun, count in counts.items()]
    if "steps" in result.settings:
        limit = "up to " if len(Outcomes(result).ended) else ""
        facts.append(limit + counted(result.settings["steps"], "step"))
    return facts + [f"varies {', '.join(result.keys[1:])}"] * (len(result.keys) > 1)


def _earlier_files(folder: Path) -> set[str]:
    """The files of the report that is in `folder`. Other files in the way are refused."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give a folder for the report.")
    if (folder / PAGE).is_file():
        page = (folder / PAGE).read_bytes()
        if _SIGNATURE in page[:1000]:
            return {link.decode() for link in _FILE.findall(page)}
    for name in (PAGE, "figures", "tables"):
        path = folder / name
        if path.is_file() or any(path.glob("[!.]*")):
            raise InputError(
                f"{path} is not part of a decisim report, and could be overwritten. "
                "Move it, or choose another folder."
            )
    return set()
