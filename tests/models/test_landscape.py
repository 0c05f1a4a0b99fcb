import numpy as np
import pytest
import rasterio

import decisim as ds


def test_each_run_has_a_map_of_its_own_unless_map_seed_fixes_it():
    first, second = (ds.Forage().prepare(seed).terrain for seed in (1, 2))
    assert not np.array_equal(first, second)
    assert np.array_equal(ds.Forage(map_seed=1).prepare(2).terrain, first)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"size": "20x20"}, "`size` applies only to a generated map"),
        ({"autocorrelation": 10}, "`autocorrelation` applies only to a generated map"),
        ({"map_seed": 1}, "`map_seed` applies only to a generated map"),
        ({"map": None, "map_band": 1}, "`map_band` applies only to a map file"),
        ({"map": np.ones((2, 2))}, "ds.write_map"),
        ({"start": "3,0"}, "column from 0 to 2 and a row from 0 to 1"),
        ({"start": "0,-1"}, "outside the map"),
        ({"start": "1,1"}, "no data"),
        ({"start": "1"}, "COLUMN,ROW"),
    ],
)
def test_settings_that_cannot_apply_are_refused(tmp_path, settings, message):
    (tmp_path / "map.csv").write_text("3,0,7\n1,NaN,9\n")
    with pytest.raises(ds.InputError, match=message):
        ds.Forage(**{"map": tmp_path / "map.csv"} | settings).prepare()


def test_agents_have_the_coordinates_of_their_cells_where_the_map_has_a_crs(tmp_path):
    cells, place = np.arange(10, 22).reshape(3, 4), (30, 5, 400_000, 2, -30, 4_600_000)
    ds.write_map(ds.Map(cells, "EPSG:32631", place), tmp_path / "placed.tif")
    ds.write_map(cells, tmp_path / "bare.tif")
    agents = ds.run("forage", "random", map=tmp_path / "placed.tif", steps=2).agents
    with rasterio.open(tmp_path / "placed.tif") as raster:
        expected = raster.xy(agents["row"].to_list(), agents["column"].to_list())
    np.testing.assert_allclose([agents["x"], agents["y"]], expected, rtol=1e-12)
    assert "x" not in ds.Simulation("forage", "random", map=tmp_path / "bare.tif").agents()
