"""Every example has a test. Those without a file of their own are tested here."""

import runpy
import tomllib
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

import decisim as ds

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"


def test_some_test_names_each_script():
    tests = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("tests/**/test_*.py"))
    assert [path.name for path in EXAMPLES.glob("*.py") if path.name not in tests] == []


def test_a_greedy_owner_empties_the_fishery_and_a_rational_one_does_better():
    fishery = f"{EXAMPLES / 'fishery.py'}:Fishery"
    greedy, rational = ds.run(fishery, ["greedy", "rational"], steps=20).runs["value"]
    assert greedy == pytest.approx(30)
    assert rational > greedy + 1


@pytest.mark.parametrize(("margin", "column"), [(2, 1), (4, 0)])
def test_a_homebody_moves_only_for_more_than_its_margin(margin, column, tmp_path):
    homebody = runpy.run_path(str(EXAMPLES / "homebody.py"))["Homebody"](margin=margin)
    (tmp_path / "map.csv").write_text("5,8\n")
    run = ds.Simulation("forage", homebody, map=tmp_path / "map.csv", start="0,0", agents=1)
    run.advance()
    assert run.agents()["column"].to_list() == [column]


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.toml")), ids=lambda path: path.name)
def test_a_study_file_runs_when_shortened(path):
    keys = tomllib.loads(path.read_text(encoding="utf-8"))
    study = ds.Study(**keys | {"steps": 2, "runs": 1})
    assert len(ds.Study.from_file(path)) == len(study) * keys["runs"]
    result = study.run()
    assert (len(result.runs), len(result.failed)) == (len(study), 0)


@pytest.mark.parametrize(
    ("script", "function", "metric"),
    [
        ("evolving_width.py", "evolve", "own_width"),
        ("thinking_cost.py", "compete", "carrying_capacity.uct-rivals:width=50"),
    ],
)
def test_a_script_on_thinking_costs_gives_its_metric(script, function, metric):
    result = runpy.run_path(str(EXAMPLES / script))[function](steps=3, runs=1)
    assert result.runs["thinking_cost"].n_unique() > 1
    assert (result.summary(metric)["mean"] > 0).all()


@pytest.mark.parametrize("script", ["liars.py", "channels.py"])
def test_a_script_on_lies_draws_a_curve_in_each_panel(script):
    figure = runpy.run_path(str(EXAMPLES / script))["draw"](runs=2)
    plt.close(figure)
    assert figure.axes
    for panel in figure.axes:  # A curve without liars may well be flat.
        assert any(np.ptp(line.get_ydata()) > 0 for line in panel.lines)


def test_the_el_farol_bar_is_about_as_full_as_is_comfortable():
    attendance = ds.run(f"{EXAMPLES / 'el_farol.py'}:ElFarol", "rule", runs=4).runs[
        "mean_attendance"
    ]
    assert attendance.mean() == pytest.approx(0.6, abs=0.05)


def test_giving_to_the_public_good_costs_what_the_formula_says():
    (row,) = ds.regret(f"{EXAMPLES / 'public_good.py'}:PublicGood", "rule", runs=1).to_dicts()
    assert (row["regret"], row["mean_reward"]) == pytest.approx((5 * (1 - 1.6 / 4), 5 + 1.6 * 5))
