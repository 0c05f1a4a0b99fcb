"""Tables, figures, GIFs and studies of worlds in which agents meet."""

import numpy as np
import polars as pl
import pytest
from PIL import Image

import decisim as ds
from decisim.views.plots import plot_names

OUTBREAK = {"agents": 60, "infected": 2, "transmission": 0.2}


@pytest.fixture(scope="module")
def hunt(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hunt")
    ds.run("wolf-sheep", ["rule", "wolf=rule*5+rule*5"], steps=10, runs=2, size="30x20", out=folder)
    return ds.load(folder)


def test_kinds_stand_side_by_side(hunt):
    figure = hunt.plot()
    assert [axes.get_title() for axes in figure.axes] == ["sheep", "wolf"]
    wolves = hunt.series.filter(mechanism="rule").group_by("step").agg(pl.mean("population.wolf"))
    assert figure.axes[1].lines[0].get_ydata().tolist() == wolves.sort("step")[:, 1].to_list()
    assert all(f"carrying capacity of {kind}" in hunt.answer() for kind in ("sheep", "wolf"))
    rows = [line.split() for line in repr(hunt).partition("---\n")[2].splitlines()]
    assert [row[0] for row in rows[:4]] == ["rule", "sheep", "wolf", "wolf=rule*5+rule*5"]
    assert rows[0] == ["rule"]  # It has no total.
    assert [row[1] for row in rows if row[:1] == ["group"]] == ["wolf=rule#1", "wolf=rule#2"]


def test_a_stored_result_draws_its_grid(hunt):
    assert {"map:grass", "colour:kind", "total:population"} <= set(plot_names(hunt))
    figure = hunt.plot("colour:kind")
    axes, agents = figure.axes[0], hunt.agents.filter(mechanism="rule")
    assert (axes.get_xlim(), axes.get_ylim()) == ((-0.5, 29.5), (19.5, -0.5))
    dots = axes.collections[-1]
    assert np.rint(dots.get_offsets()).tolist() == agents["column", "row"].to_numpy().tolist()
    is_like_first = (dots.get_facecolors() == dots.get_facecolors()[0]).all(axis=1)
    assert is_like_first.tolist() == (agents["kind"] == agents["kind"][0]).to_list()
    assert [text.get_text() for text in figure.legends[0].texts] == ["sheep", "wolf"]


@pytest.mark.parametrize("every", [1, 4])
def test_runs_that_end_keep_their_level_in_the_mean(every):
    result = ds.run("epidemic", "rule", steps=500, runs=6, record_every=every, **OUTBREAK)
    runs = result.runs
    assert runs["steps"].to_list() == runs["final_step"].to_list()
    assert runs["steps"].n_unique() > 3
    assert "up to 500 steps" in repr(result)
    assert f"after {runs['steps'].min()} to {runs['steps'].max()} steps" in result.answer()
    figure = result.plot("attack_rate")
    means = figure.axes[0].lines[0].get_ydata()
    assert means[-1] == pytest.approx(runs["attack_rate"].mean(), abs=1e-3 * (every - 1) + 1e-12)
    assert (np.diff(means) > -1e-12).all()  # as in each run
    assert "keeps its last value" in figure.caption
    if every == 1:
        rewards = result.plot("reward").axes[0].lines[0].get_ydata()
        assert rewards.sum() == pytest.approx(runs["total_reward"].mean())


def test_a_study_of_networks_resumes_and_draws_each_run_at_its_own_end(tmp_path):
    (tmp_path / "ring.txt").write_text("".join(f"{k} {(k + 1) % 30}\n" for k in range(30)))
    text = 'world = "epidemic"\nmechanisms = ["rule"]\nsteps = 300\nruns = {}\n'
    text += '[set]\nnetwork = "ring.txt"\n[vary]\nrecovery = [0.9, 0.05]\n'
    for runs in (1, 2):
        (tmp_path / "study.toml").write_text(text.format(runs))
        result = ds.Study.from_file(tmp_path / "study.toml").run(tmp_path / "out")
    assert (result.reused, len(result.links)) == (2, 60)
    figure = result.plot("map")
    links, dots = figure.axes[0].collections
    assert (len(links.get_segments()), len(dots.get_offsets())) == (30, 30)
    assert f"after {result.runs['steps'][0]} steps" in figure.caption
    assert "recovered" in [text.get_text() for text in figure.legends[0].texts]
    (tmp_path / "ring.txt").write_text("".join(f"{k} {(k + 7) % 30}\n" for k in range(30)))
    with pytest.raises(ds.InputError, match="has changed"):
        ds.Study.from_file(tmp_path / "study.toml").run(tmp_path / "out")


def test_a_gif_of_a_network_stops_with_its_run(tmp_path):
    end = ds.run("epidemic", "rule", steps=500, **OUTBREAK).runs["steps"][0]
    path = ds.animate("epidemic", "rule", tmp_path / "a.gif", steps=500, every=10, **OUTBREAK)
    with Image.open(path) as film:
        assert film.n_frames == -(-end // 10) + 1
    with pytest.raises(ds.InputError, match="Did you mean 'health'"):
        ds.animate("epidemic", "rule", tmp_path / "b.gif", colour_by="helth", **OUTBREAK)


def test_a_grid_without_layers_exports_its_visits(tmp_path):
    (path,) = ds.export_maps("schelling", "rule", tmp_path, steps=2, size="9x7", agents=20)
    visits = ds.read_map(path).values
    assert (visits.shape, visits.sum()) == ((7, 9), 60)
    with pytest.raises(ds.InputError, match="has a plane"):
        ds.export_maps("flocking", "rule", tmp_path)
