"""Tables for LaTeX that fit its standard page, and need no package but booktabs."""

import itertools
import math
import re
import textwrap
import unicodedata
from collections.abc import Iterator

from rich.cells import cell_len

from decisim.views.tables import Column, blocks, widths

# What fits in the text of the article class, in \footnotesize. A letter is about 0.55 em wide.
_WIDTH, _LINES = 76, 48
_EMS_A_CHARACTER = 0.54
_GREEK = {
    letter: unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
}
_ESCAPES = str.maketrans(
    {
        **{sign: f"\\{sign}" for sign in "&%$#_{}"},
        # Braces keep a row's first sign from being read as an option of the line end before it.
        **{sign: f"{{{sign}}}" for sign in "[]*"},
        **{x: f"$\\{name.title() if x.isupper() else name}$" for x, name in _GREEK.items()},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "×": r"$\times$",
        "−": "$-$",
        "±": r"$\pm$",
        "≤": r"$\le$",
        "≥": r"$\ge$",
        "\n": " ",
        "\r": " ",
    }
)
# A line may break after a sign within a label, and within a long word.
_PIECE = re.compile(r"[^\s_,:+/=.]{1,12}(?:[.,]\d{1,4})*[_,:+/=.]?\s*|.", re.DOTALL)


def latex_text(columns: list[Column], note: str = "") -> str:
    """One `tabular`, or several where the table is wider or longer than a page."""
    parts = [part for block in blocks(columns, _WIDTH) for part in _tabulars(block)]
    body = "\n\\par\\medskip\\noindent\n".join([*parts, *filter(None, [note.translate(_ESCAPES)])])
    return f"{{\\footnotesize\\setlength{{\\tabcolsep}}{{3pt}}\\noindent\n{body}\n\\par}}\n"


def _tabulars(columns: list[Column]) -> list[str]:
    sizes = widths(columns, _WIDTH)
    wraps = [size < column.widest for column, size in zip(columns, sizes, strict=True)]
    layout = "".join(
        f"p{{{size * _EMS_A_CHARACTER:.1f}em}}" if wrapped else "r" if column.numeric else "l"
        for column, size, wrapped in zip(columns, sizes, wraps, strict=True)
    )

    def line(texts: tuple[str, ...]) -> str:
        cells = map(_cell, texts, columns, wraps)
        return " & ".join(cells) + (r" \tabularnewline" if wraps[-1:] == [True] else r" \\")

    def height(texts: tuple[str, ...]) -> int:
        """Lines are ragged, so wrapped text takes about a fifth more of them."""
        shares = [cell_len(text) / max(size, 1) for text, size in zip(texts, sizes, strict=True)]
        return max((math.ceil(1.2 * share) for share in shares if share > 1), default=1)

    pages: list[list[str]] = [[]]
    used = 0
    for row in _rows(columns, sizes):
        if pages[-1] and used + height(row) > _LINES:
            pages.append([])
            used = 0
        pages[-1].append(line(row))
        used += height(row)
    names = line(tuple(column.name for column in columns))
    head = [rf"\begin{{tabular}}{{@{{}}{layout}@{{}}}}", r"\toprule", names, r"\midrule"]
    return ["\n".join([*head, *page, r"\bottomrule", r"\end{tabular}"]) for page in pages]


def _rows(columns: list[Column], sizes: list[float]) -> Iterator[tuple[str, ...]]:
    """LaTeX cannot break a row between pages, so a very long text goes on in further rows."""
    most = [math.ceil(size) * _LINES // 3 for size in sizes]
    for row in zip(*(column.cells for column in columns), strict=True):
        parts = [
            textwrap.wrap(text, limit) if len(text) > limit else [text]
            for text, limit in zip(row, most, strict=True)
        ]
        yield from itertools.zip_longest(*parts, fillvalue="")


def _cell(text: str, column: Column, wraps: bool) -> str:
    if not wraps:
        return text.translate(_ESCAPES)
    if column.numeric and text != column.name:
        return rf"\raggedleft {text.translate(_ESCAPES)}"
    pieces = [piece.translate(_ESCAPES) for piece in _PIECE.findall(text)]
    joined = "".join(p if p[-1].isspace() else rf"{p}\allowbreak{{}}" for p in pieces)
    side = r"\raggedleft" if column.numeric else r"\raggedright"
    return f"{side} " + joined.removesuffix(r"\allowbreak{}")
