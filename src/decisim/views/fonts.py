"""Finds installed fonts for the characters that a figure's own font lacks, such as CJK."""

import contextlib
import functools
import warnings

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text


def add_fallback_fonts(figure: Figure) -> None:
    for text in figure.findobj(Text):
        if text.get_text().isascii():
            continue
        own = font_manager.get_font(font_manager.findfont(text.get_fontproperties()))
        lacking = [c for c in text.get_text() if c.isprintable() and not own.get_char_index(ord(c))]
        if families := list(filter(None, map(_family_with, lacking))):
            text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *families])))


@functools.cache
def _family_with(character: str) -> str | None:
    for path in _installed():
        with contextlib.suppress(OSError, RuntimeError):  # FreeType cannot read every font.
            font = font_manager.get_font(path)
            if font.get_char_index(ord(character)):
                font_manager.fontManager.addfont(path)  # Its list may be older than the font.
                return font.family_name
    warnings.warn(
        "No installed font has some of the characters in a figure's labels, so they show as "
        "boxes. Install one that does, such as Noto Sans CJK, and draw the figure again.",
        stacklevel=1,
    )
    return None


@functools.cache
def _installed() -> list[str]:
    """Sans-serif fonts first, to match the rest of the figure."""
    return sorted(font_manager.findSystemFonts(), key=lambda p: ("sans" not in p.lower(), p))
