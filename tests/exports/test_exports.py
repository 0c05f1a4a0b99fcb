import numpy as np
import pytest
import rasterio
from matplotlib.colors import to_rgb
from PIL import Image
from typer.testing import CliRunner

import decisim as ds
from decisim.cli.main import app
from decisim.views.style import BUILT_IN, NO_DATA

VALUES = np.array([[9, 5, 1, 0, np.nan], [4, 3, 2, 1, 0], [1, 1, 0, 7, 2]])
TRANSFORM = (30.0, 0.0, 500_000.0, 0.0, -30.0, 4_600_000.0)


@pytest.fixture
def valley(tmp_path):
    ds.write_map(ds.Map(VALUES, "EPSG:32631", TRANSFORM), tmp_path / "valley.tif")
    return tmp_path / "valley.tif"


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def pixels_of(image, colour):
    """The rows and columns of the pixels that have this colour."""
    gaps = np.abs(np.asarray(image.convert("RGB")) - 255 * np.array(to_rgb(colour)))
    return np.nonzero(gaps.max(axis=2) < 2)


def test_rasters_keep_the_crs_and_orientation_and_match_run_zero(valley, tmp_path):
    options = ["--steps", 12, "--seed", 3, "--shift", "5:consumption=2", "--set", f"map={valley}"]
    command("export", "forage", "-m", "lazy", "--out", tmp_path / "gis", *options)
    run = ds.run(
        "forage",
        "lazy",
        steps=12,
        seed=3,
        shifts={5: {"consumption": 2}},
        map=valley,
        record_agents=1,
    )
    visits = np.where(np.isnan(VALUES), np.nan, 0)
    np.add.at(visits, (run.agents["row"].to_numpy(), run.agents["column"].to_numpy()), 1)
    expected = {"food": run.maps["food"].to_numpy().reshape(3, 5), "visits": visits}
    for name, values in expected.items():
        with rasterio.open(tmp_path / f"gis/{name}.tif") as raster:
            assert (raster.crs.to_epsg(), raster.transform[:6]) == (32631, TRANSFORM)
            found = raster.read(1, masked=True).astype(float).filled(np.nan)
        np.testing.assert_array_equal(found, values)


def test_an_export_overwrites_nothing_unasked(tmp_path):
    (tmp_path / "visits.tif").write_text("mine")
    with pytest.raises(ds.InputError, match="already exists"):
        ds.export_maps("forage", "greedy", tmp_path, steps=1)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    ds.export_maps("forage", "greedy", tmp_path, steps=1, overwrite=True)
    assert ds.read_map(tmp_path / "visits.tif").values.sum() == 20


def test_a_gif_has_a_frame_for_each_stop_and_shows_the_map_upright(valley, tmp_path):
    path = tmp_path / "run.gif"
    options = ["--steps", 5, "--every", 2, "--set", f"map={valley}", "--set", "start=0,2"]
    command("animate", "forage", "-m", "greedy", "--out", path, *options)
    with Image.open(path) as film:
        assert film.n_frames == 4  # steps 0, 2, 4 and 5
        rows, columns = pixels_of(film, NO_DATA)
        dot_rows, dot_columns = pixels_of(film, BUILT_IN["greedy"][0])
    # The key, below the map, has both colours too.
    is_map = rows < rows.min() + 150
    rows, columns = rows[is_map], columns[is_map]
    cell = np.sqrt(len(rows))
    top = dot_rows < rows.min() + 3 * cell
    assert (dot_rows[top].mean() - np.median(rows)) / cell == pytest.approx(2, abs=0.15)
    assert (dot_columns[top].mean() - np.median(columns)) / cell == pytest.approx(-4, abs=0.25)


def test_a_gif_copes_with_a_mix_extinction_and_a_large_map(tmp_path):
    compositions = ["lazy", "greedy*2+lazy*2"]
    options = {"steps": 20, "every": 20, "consumption": 50, "size": (700, 40)}
    with Image.open(ds.animate("forage", compositions, tmp_path / "run.gif", **options)) as film:
        alive = len(pixels_of(film, BUILT_IN["lazy"][0])[0])
        film.seek(1)
        assert film.n_frames == 2
        assert len(pixels_of(film, BUILT_IN["lazy"][0])[0]) != alive


@pytest.mark.parametrize(
    ("model", "name", "options", "message"),
    [
        ("mccall", "new.gif", {}, "has no map"),
        ("forage", "new.mp4", {}, "not the name of a GIF"),
        ("forage", "old.gif", {}, "already exists"),
        ("forage", "new.gif", {"steps": 10**6, "every": 1}, "Raise every to 2,000"),
        ("forage", "new.gif", {"every": 0}, "1 or more"),
        ("forage", "new.gif", {"fps": 0}, "fps must be"),
        ("forage", "new.gif", {"layer": "fod"}, "Did you mean 'food'"),
    ],
)
def test_bad_input_is_refused_before_the_run(tmp_path, model, name, options, message):
    (tmp_path / "old.gif").write_text("mine")
    with pytest.raises(ds.InputError, match=message):
        ds.animate(model, "random", tmp_path / name, **options)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
