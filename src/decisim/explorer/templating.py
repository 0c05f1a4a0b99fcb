"""The explorer's HTML. Users' text is escaped by the templates, or shown as plain text."""

from importlib.resources import files
from typing import Any

import jinja2
from bokeh.models import Div

from decisim.views.tables import cell_text

_FOLDER = files("decisim.explorer").joinpath("templates")
PAGE = _FOLDER.joinpath("page.html").read_text(encoding="utf-8")
_CSS = _FOLDER.joinpath("parts.css").read_text(encoding="utf-8")
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("decisim.explorer"), autoescape=True, trim_blocks=True
)
_TEMPLATES.filters["number"] = lambda value: cell_text(value) or "–"
_TEMPLATES.filters["words"] = lambda name: name.replace("_", " ")


def html(macro: str, *arguments: Any, **keywords: Any) -> str:
    """One of the macros of `parts.html`, filled in."""
    module = _TEMPLATES.get_template("parts.html").module
    return str(getattr(module, macro)(*arguments, **keywords))


def html_div(name: str) -> Div:
    return Div(name=name, disable_math=True, stylesheets=[_CSS], sizing_mode="stretch_width")


def text_div(name: str, styles: dict[str, str]) -> Div:
    return Div(name=name, render_as_text=True, disable_math=True, styles=styles)
