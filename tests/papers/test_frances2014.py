import dataclasses

import numpy as np
import polars as pl
import pytest
from scipy import stats

import decisim as ds
from decisim.papers import frances2014
from decisim.papers.frances2014.claims import claims, held_out_losses
from decisim.papers.frances2014.design import DEFAULT, FULL, Design, GeneratedMaps, MapFiles
from decisim.papers.frances2014.tables import Tables
from decisim.papers.reproduction import reproduce

TINY = Design(
    "tiny",
    steps=30,
    maps=2,
    rule_runs=1,
    planner_runs=1,
    planner_widths=dict.fromkeys((2, 3, 4, 5), 10),
    beyond_figures=False,
    lone_steps=10,
    starts=2,
    horizons=(2, 3),
    widths=(10, 20),
    search_widths=(10, 20),
    search_runs=1,
)


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return frances2014.plan(design=TINY).run(tmp_path_factory.mktemp("frances"))


def test_the_report_has_the_figures_and_ends_with_the_claims(tiny):
    figures = {path.stem for path in (tiny.report.parent / "figures").glob("*.png")}
    assert figures == {"calibration", "figure-1", "figure-2", "search-quality"}
    page = tiny.report.read_text()
    assert page.rindex("<table") > page.index("Each verdict is computed")
    assert "Left out" in tiny.scope
    assert "search width" in tiny.scope


def test_each_study_is_an_ordinary_one_and_resumes(tiny):
    folder = tiny.results["rules"].folder
    assert ds.load(folder).runs.equals(tiny.results["rules"].runs)
    study = frances2014.plan(design=TINY).studies["rules"]
    assert study.run(folder).reused == len(study) == 3 * 4 * 3 * 2


@pytest.mark.parametrize(("times", "verdict"), [(2.0, "holds"), (1.1, "does not hold")])
def test_the_verdict_on_the_planner_follows_its_results(tiny, times, verdict):
    tables = Tables(tiny.results, GeneratedMaps())
    level = 100 + pl.col("map") - pl.col("consumption")
    planner = pl.col("mechanism") == "uct-2014"
    tables.capacities = tables.capacities.with_columns(
        carrying_capacity=pl.when(planner).then(times * level).otherwise(level)
    )
    tables.widths |= {3: 1000, 4: 1000}
    found = [claim.verdict() for claim in claims(tables) if "large margin" in claim.text]
    assert found == ["not judged", verdict, verdict]


def test_noise_alone_gives_no_mechanism_a_loss():
    noise = np.random.default_rng(0).exponential(100, (400, 4, 5))
    means = [held_out_losses(capacities).mean() for capacities in noise]
    assert abs(np.mean(means)) < 3 * stats.sem(means)
    assert held_out_losses(np.array([[100.0, 200], [50, 150]])).tolist() == [0.5, 0.25]


def test_the_full_design_is_the_papers():
    studies = FULL.studies(GeneratedMaps())
    assert len(studies["rules"]) == 1800
    assert sum(len(study) for name, study in studies.items() if "planner" in name) == 600
    assert len(studies["calibration"].combinations()) == 2 * 6 * 5
    assert "Left out" not in FULL.scope(GeneratedMaps())
    assert "Left out" in DEFAULT.scope(GeneratedMaps())
    assert set(DEFAULT.planner_widths.values()) == {1000}


def test_map_files_give_the_same_results_as_the_generated_maps_that_they_hold(tiny, tmp_path):
    for autocorrelation in (1, 10, 25):
        for number in range(3):
            grid = ds.generate_map(autocorrelation=autocorrelation, seed=number)
            ds.write_map(grid, tmp_path / f"r{autocorrelation}_i{number}.csv")
    maps = MapFiles(tmp_path)
    results = {name: study.run() for name, study in TINY.studies(maps).items()}
    assert Tables(results, maps).capacities.equals(Tables(tiny.results, GeneratedMaps()).capacities)


def test_missing_maps_are_named_before_anything_is_written(tmp_path):
    with pytest.raises(ds.InputError, match="lacks r25_i0"):
        reproduce("frances2014", tmp_path / "out", maps=tmp_path)
    with pytest.raises(ds.InputError, match="Cannot read the folder"):
        reproduce("frances2014", tmp_path / "out", maps=tmp_path / "absent")
    assert not (tmp_path / "out").exists()


def test_the_authors_maps_are_all_used(shared):
    studies = dataclasses.replace(TINY, maps=5).studies(MapFiles(shared / "maps"))
    used = {file for study in studies.values() for file in study.combinations()["map"]}
    assert len(used) == len(list((shared / "maps").glob("*.tif")))
