"""The manual's code runs, its commands exist, and its links lead somewhere."""

import re
import shlex
import sys
import types
from pathlib import Path

import pytest
import typer

from decisim.cli.main import app

ROOT = Path(__file__).parents[2]
INDEX = ROOT / "docs" / "README.md"
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
SHELLS = ("", "sh", "bash", "shell", "console")


def text_of(page):
    return page.read_text(encoding="utf-8")


def blocks(page, *languages):
    """Each fenced block, after as many empty lines as make its line numbers the page's."""
    text = text_of(page)
    found = (match for match in FENCE.finditer(text) if match[1] in languages)
    return ["\n" * text.count("\n", 0, match.start(2)) + match[2] for match in found]


def commands(page):
    """The arguments of each `decisim` command in the page's shell blocks."""
    script = "\n".join(blocks(page, *SHELLS)).replace("\\\n", " ")
    lines = re.findall(r"(?:^|&&|\$) *(?:\S*/)?decisim +([^\n|&>]*)", script, re.MULTILINE)
    # A synopsis, such as `[--jobs N]`, is read as if all its options were given.
    filled = (re.sub(r"\[(--[^]]*)\]", r"\1", re.sub(r" N\]", " 1]", line)) for line in lines)
    return [shlex.split(line, comments=True) for line in filled]


def links(page):
    """Each relative link, as the file and the heading that it names."""
    prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", text_of(page)))
    targets = (t.partition("#") for t in re.findall(r"\]\(([^)\s]+)", prose) if ":" not in t)
    return [((page.parent / file).resolve() if file else page, part) for file, _, part in targets]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", text_of(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def each_page(having):
    pages = [page for page in PAGES if having(page)]
    assert pages
    return pytest.mark.parametrize("page", pages, ids=lambda p: p.relative_to(ROOT).as_posix())


@pytest.mark.filterwarnings("error::decisim.batch.plan.SomeRunsFailed")
@each_page(lambda page: blocks(page, "python"))
def test_python_blocks_run(page, tmp_path, monkeypatch):
    script = types.ModuleType("page")
    monkeypatch.setitem(sys.modules, "page", script)
    monkeypatch.chdir(tmp_path)
    for block in blocks(page, "python"):
        exec(compile(block, page, "exec"), vars(script))


@each_page(commands)
def test_commands_parse(page):
    program = typer.main.get_command(app)
    for name, *arguments in commands(page):
        if name != "--help":
            wanted = [argument for argument in arguments if argument != "--help"]
            program.commands[name].make_context(name, wanted)


@each_page(links)
def test_links_resolve(page):
    broken = [
        f"{file.name}#{part}".rstrip("#")
        for file, part in links(page)
        if not file.exists() or (part and file.suffix == ".md" and part not in anchors(file))
    ]
    assert not broken


def test_the_index_lists_every_page():
    listed = {file for file, _ in links(INDEX)}
    assert set(ROOT.glob("docs/**/*.md")) - listed - {INDEX} == set()
