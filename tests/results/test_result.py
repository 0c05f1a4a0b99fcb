import json
import math
import os
import subprocess
import sys

import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from study_help import SMALL, assert_same_tables, contents, small_study

import decisim as ds
from decisim.analysis.digits import with_margin
from decisim.results import display
from decisim.storage import saved


@pytest.fixture
def result():
    return ds.run("forage", ["greedy", "lazy:slack=0.5"], steps=10, runs=3, seed=7, **SMALL)


def test_a_saved_result_loads_again(result, tmp_path):
    folder = tmp_path / "rés [1] a=b*"
    result.save(folder)
    loaded = ds.load(folder)
    assert_same_tables(loaded, result)
    assert (loaded.keys, loaded.settings) == (result.keys, result.settings)
    assert pd.read_parquet(folder / "series.parquet").equals(result.to_pandas("series"))


def test_settings_say_what_made_the_result(result):
    settings = result.settings
    assert (settings["world"], settings["steps"], settings["seed"]) == ("forage", 10, 7)
    assert settings["set"]["consumption"] == 3
    assert settings["seeds"] == result.runs["seed"].to_list()[:3]
    assert settings["mechanisms"]["lazy:slack=0.5"][0]["settings"]["slack"] == 0.5
    assert settings["versions"]["polars"] == pl.__version__


def test_saving_never_replaces_results(result, tmp_path):
    result.save(tmp_path)
    before = contents(tmp_path)
    for write in (result.save, small_study().run):
        with pytest.raises(ds.InputError, match="holds"):
            write(tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("file", "text", "reason"),
    [
        ("decisim.json", json.dumps({"format": 2}), "format 2.*Upgrade"),
        ("decisim.json", "[1", "damaged"),
        ("decisim.json", json.dumps({"format": 1, "keys": 3, "settings": []}), "damaged"),
        ("decisim.json", None, "holds no results"),
        ("series.parquet", "cut short", "Cannot read"),
        ("series.parquet", None, "Cannot read"),
        ("runs.parquet", None, "Cannot read"),
    ],
)
def test_a_damaged_or_newer_folder_is_refused(tmp_path, file, text, reason):
    small_study().run(tmp_path)
    (tmp_path / file).unlink() if text is None else (tmp_path / file).write_text(text)
    with pytest.raises(ds.InputError, match=reason):
        ds.load(tmp_path)
    with pytest.raises(ds.InputError):
        small_study().run(tmp_path)


def test_a_table_left_on_disk_never_goes_with_the_wrong_runs(tmp_path, monkeypatch):
    monkeypatch.setattr(saved, "HELD_ROWS", 10)
    earlier = small_study().run(tmp_path)
    assert earlier.scan("series").select(pl.len()).collect().item() == 8 * 13
    small_study(runs=3).run(tmp_path)
    with pytest.raises(ds.InputError, match="changed since it was loaded"):
        earlier.scan("series")


def test_the_display_gives_intervals_and_keeps_labels_as_text():
    runs = pl.DataFrame({"mechanism": "<b>&", "run": [0, 1, 2], "seed": 0, "score": [1.0, 2, 3]})
    result = ds.Result(runs)
    assert "2.0 ± 2.5" in repr(result)  # 4.303 / √3
    assert "&lt;b&gt;&amp;" in result._repr_html_()


def test_a_narrow_terminal_cuts_nothing(result):
    text = display.as_text(result, width=40)
    assert text.count("\nlazy:slack=0.5  ") == text.count("\nmechanism ") > 1
    assert all(name in text for name in ("final_population", "carrying_capacity", "mean_stock"))


@given(st.floats(-1e9, 1e9), st.floats(1e-4, 1e6))
def test_rounding_is_small_beside_the_interval(mean, margin):
    shown, _ = (float(x.replace(",", "")) for x in with_margin(mean, mean + margin).split("±"))
    assert math.isclose(shown, mean, abs_tol=0.051 * margin) or margin <= 1e-9 * abs(mean)


def test_each_group_of_a_mixed_population_gets_a_row():
    result = ds.run("forage", ["greedy", "greedy*1+lazy:slack=0.5*2"], steps=0, size="8x8")
    table = display.compare(result)
    column = table.header.index("final_population")
    assert [(row[0].strip(), row[column]) for row in table.rows] == [
        ("greedy", "10"),
        ("greedy*1+lazy:slack=0.5*2", "3"),
        ("of these, greedy", "1"),
        ("of these, lazy:slack=0.5", "2"),
    ]


def test_a_mean_that_rounds_to_zero_has_no_sign():
    assert with_margin(-0.2, 34.8) == "0 ± 35"


def test_an_infinite_mean_is_shown_as_such():
    assert [with_margin(mean, None) for mean in (-math.inf, math.nan)] == ["-inf", "–"]


def test_tables_print_on_a_stream_that_is_not_unicode():
    program = (
        "import decisim as ds, polars as pl\n"
        "runs = pl.DataFrame({'mechanism': 'a', 'run': [0, 1], 'seed': 0, 'y': [-1.0, 2]})\n"
        "result = ds.Result(runs, settings={'world': '\\u68ee', 'presentation': {}})\n"
        "print(result, result.summary())"
    )
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    ran = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True)
    assert ran.returncode == 0, ran.stderr
    assert "0 ± 19" in ran.stdout.decode("cp1252")
