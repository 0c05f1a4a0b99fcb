import base64
import re

import polars as pl
import pytest
from typer.testing import CliRunner

import decisim as ds
from decisim.cli.main import app
from decisim.views.canvas import panels
from decisim.views.sections import sections_of

AWKWARD = r"=<b>$\oops{$ & 50%_"
NOTE = [ds.Section("Note", tables={"note": pl.DataFrame({"a": [1]})})]


def test_the_command_reports_saved_results_in_one_page_with_its_files(tmp_path):
    result = ds.run("forage", ["greedy", "lazy"], steps=10, runs=3, size=(8, 5), out=tmp_path)
    ran = CliRunner().invoke(app, ["report", str(tmp_path)])
    assert ran.output.strip() == str(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert re.findall("<h2>(.*)</h2>", page)[:3] == ["Answer", "Differences", "Course of the runs"]
    assert result.answer() in page
    assert "<script" not in page
    assert all(url.startswith(("#", "data:")) for url in re.findall('(?:src|href)="(.*?)"', page))
    held = dict(re.findall('data-file="(.*?)".*?;base64,(.*?)"', page))
    assert {"figures/population.pdf", "figures/map-food.png", "tables/summary.tex"} <= set(held)
    assert all((tmp_path / name).read_bytes() == base64.b64decode(held[name]) for name in held)
    assert (tmp_path / "figures/population.pdf").read_bytes().startswith(b"%PDF")
    written = pl.read_csv(tmp_path / "tables/summary.csv").sort("mechanism", "metric")
    assert (
        written["mean"].to_list() == result.summary().sort("mechanism", "metric")["mean"].to_list()
    )


def test_an_unfinished_study_says_so_first_and_each_setting_has_a_row(tmp_path):
    settings = {"unfinished": True, "mechanisms": {"lazy": [{"settings": {"slack": 0.5}}]}}
    result = ds.Result(pl.DataFrame({"mechanism": "lazy", "run": [0]}), settings=settings)
    page = result.report(tmp_path).read_text(encoding="utf-8")
    assert re.search("<h2>(.*)</h2>", page)[1] == "Unfinished"
    assert "mechanisms.lazy.settings.slack,0.5" in (tmp_path / "tables/settings.csv").read_text()


def test_a_curve_that_moves_is_shown_before_a_constant_population():
    runs = pl.DataFrame({"mechanism": "a", "run": [0], "y": 1.0})
    series = {"mechanism": "a", "run": 0, "step": [0, 1], "population": 5.0, "reward": [1.0, 2.0]}
    sections = sections_of(ds.Result(runs, pl.DataFrame(series)))
    assert [list(s.figures) for s in sections if s.title == "Course of the runs"] == [["reward"]]


def test_failed_runs_are_listed_first_and_users_text_stays_text(tmp_path):
    runs = {"mechanism": AWKWARD, "run": [0, 1], "seed": [5, 2**52], "y": [1.0, None]}
    result = ds.Result(pl.DataFrame(runs | {"error": [None, "<i>"]}), settings={"world": AWKWARD})
    page = result.report(tmp_path).read_text(encoding="utf-8")
    assert re.search("<h2>(.*)</h2>", page)[1] == "Failed runs"
    assert "1 of 2 runs failed" in page
    assert str(2**52) in page
    assert "<b>" not in page
    assert "<i>" not in page
    assert f"\n'{AWKWARD}," in (tmp_path / "tables/summary.csv").read_text()
    latex = r"=\textless{}b\textgreater{}\$\textbackslash{}oops\{\$ \& 50\%\_ & y"
    assert latex in (tmp_path / "tables/summary.tex").read_text()


def test_a_result_in_which_every_run_failed_still_gets_a_page(tmp_path):
    result = ds.Result(pl.DataFrame({"mechanism": "m", "run": [0], "seed": 0, "error": "boom"}))
    assert "boom" in result.report(tmp_path).read_text(encoding="utf-8")
    with pytest.raises(ds.InputError, match="no run finished"):
        result.plot()


def test_extra_sections_get_files_of_their_own_inside_the_folder(tmp_path):
    tables = {name: pl.DataFrame({"a": [n]}) for n, name in enumerate(["../T 1", "t-1", "T:1"])}
    section = ds.Section("Claims", "One.\n\nTwo.", tables, {"Figure 2": panels()[0]})
    page = ds.report(None, tmp_path / "out", title="A paper", sections=[section])
    assert "<p>One.</p>\n<p>Two.</p>" in page.read_text(encoding="utf-8")
    assert len(list(tmp_path.glob("out/tables/t-1*.csv"))) == 3
    assert (tmp_path / "out/figures/figure-2.pdf").exists()
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


@pytest.mark.parametrize("name", ["report.html", "figures/population.png", "tables/summary.csv"])
def test_a_users_own_files_are_never_overwritten(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(ds.InputError, match="not part of a decisim report"):
        ds.report(None, tmp_path, sections=NOTE)
    assert (tmp_path / name).read_text() == "mine"


def test_an_earlier_report_is_replaced_without_its_leftovers(tmp_path):
    ds.report(None, tmp_path, title="First", sections=NOTE)
    (tmp_path / "tables/mine.csv").write_text("mine")
    assert "Second" in ds.report(None, tmp_path, title="Second").read_text(encoding="utf-8")
    assert [path.name for path in (tmp_path / "tables").iterdir()] == ["mine.csv"]


def test_a_report_replaces_one_of_the_first_version(tmp_path):
    (tmp_path / "tables").mkdir()
    (tmp_path / "tables/old.csv").write_text("old")
    page = '<meta name="generator" content="decisim 0.1.0"><a href="tables/old.csv">CSV</a>'
    (tmp_path / "report.html").write_text(page)
    ds.report(None, tmp_path, sections=NOTE)
    assert not (tmp_path / "tables/old.csv").exists()
