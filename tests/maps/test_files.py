import gzip
import os
import sys

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from rasterio.enums import ColorInterp
from scipy.io import netcdf_file

import decisim as ds
from decisim.cli.main import main
from decisim.maps import remembered

NAN = np.nan
CELLS = [[3, 0, 7], [1, NAN, 9]]
UTM, PLACE = "EPSG:32631", (30.0, 0.0, 400_000.0, 0.0, -30.0, 4_600_060.0)
HEADER = "ncols 3\nnrows 2\nxllcorner 400000\nyllcorner 4600000\ncellsize 30\nNODATA_value -1\n"


def raster(path, cells, dtype="float32", place=PLACE, **profile):
    cells = np.array(cells, dtype=dtype, ndmin=3)
    shape = dict(zip(("count", "height", "width"), cells.shape, strict=True))
    transform = rasterio.Affine(*place)
    with rasterio.open(
        path, "w", "GTiff", dtype=dtype, crs=UTM, transform=transform, **shape, **profile
    ) as file:
        file.write(cells)
    return path


def text(folder, content, name="map.csv"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def test_a_non_square_geotiff_keeps_its_orientation_and_crs_through_a_run(tmp_path):
    source = raster(tmp_path / "in.tif", CELLS)
    run = ds.Simulation("forage", "greedy", map=source, start="2,0", agents=1, regrowth=0)
    assert run.agents().select("column", "row").row(0) == (2, 0)
    np.testing.assert_array_equal(run.layers()["food"], CELLS)
    run.advance()
    assert run.agents().select("column", "row").row(0) == (2, 1)  # the 9, to the south
    terrain = run.model.terrain
    ds.write_map(ds.Map(run.layers()["food"], terrain.crs, terrain.transform), tmp_path / "out.tif")
    with rasterio.open(tmp_path / "out.tif") as written:
        assert (written.crs, written.transform[:6]) == (rasterio.CRS.from_string(UTM), PLACE)
        north_east, south_east = written.sample([(400_075, 4_600_045), (400_075, 4_600_015)])
        assert north_east[0] == 7
        assert south_east[0] < 9
        assert written.read_masks(1)[1, 1] == 0


def test_a_raster_stored_from_the_south_is_turned_north_up(tmp_path):
    source = raster(tmp_path / "in.tif", CELLS[::-1], place=(30, 0, 400_000, 0, 30, 4_600_000))
    found = ds.read_map(source)
    np.testing.assert_array_equal(found, CELLS)
    assert found.transform == PLACE


@pytest.mark.parametrize("map_max", [None, 9])
@pytest.mark.parametrize("declared", [True, False])
@pytest.mark.parametrize(
    ("code", "dtype"),
    [
        (NAN, "float32"),
        (-9999, "int16"),
        (32767, "int16"),
        (65535, "uint16"),
        (2147483647, "uint32"),
        (2147483647, "float32"),
        (float(np.finfo("float32").min), "float32"),
        (9.96921e36, "float32"),
        (1e20, "float32"),
        (-32767, "int16"),
    ],
)
def test_nodata_never_becomes_food(tmp_path, code, dtype, declared, map_max):
    cells = [[3, 0, 7], [1, code, 9]]
    source = raster(tmp_path / "in.tif", cells, dtype, nodata=code if declared else None)
    np.testing.assert_array_equal(ds.read_map(source, map_max), CELLS)


def test_agents_never_enter_cells_without_data(tmp_path):
    source = text(tmp_path, "9,NaN,9\n-9999,9,2147483647\n")
    run = ds.Simulation("forage", "random", map=source, agents=50, count_visits=True)
    run.advance(4)
    assert (run.visits() > 0).tolist() == [[True, False, True], [False, True, False]]


def test_any_declared_nodata_and_a_declared_scale_are_honoured(tmp_path):
    source = raster(tmp_path / "in.tif", [[6, 0, 14], [2, 255, 18]], "uint8", nodata=255)
    with rasterio.open(source, "r+") as file:
        file.scales = [0.5]
    np.testing.assert_array_equal(ds.read_map(source), CELLS)


@pytest.mark.parametrize("name", ["in.tif", "in.asc"])
@pytest.mark.parametrize("code", [-999, -32768, 65535])
def test_a_usual_code_is_a_value_where_the_file_declares_another(tmp_path, name, code):
    ds.write_map([[code, NAN, 1]], tmp_path / name)
    expected = [[0, NAN, 9]] if code < 0 else [[9, NAN, 0]]
    np.testing.assert_array_equal(ds.read_map(tmp_path / name, 9), expected)


def test_a_value_equal_to_our_own_code_survives_writing(tmp_path):
    ds.write_map([[-9999, NAN, 1]], tmp_path / "deep.tif")
    np.testing.assert_array_equal(ds.read_map(tmp_path / "deep.tif", 9), [[0, NAN, 9]])


def test_an_unknown_code_never_flattens_a_rescaled_map(tmp_path):
    with pytest.raises(ds.InputError, match=r"-8888 at column 1, row 1 .* \(0 to 9\)"):
        ds.read_map(text(tmp_path, "3,0,7\n1,-8888,9"), 10)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32"])
def test_an_alpha_band_of_any_type_masks_cells(tmp_path, dtype):
    source = raster(tmp_path / "in.tif", [np.nan_to_num(CELLS), 255 * ~np.isnan(CELLS)], dtype)
    with rasterio.open(source, "r+") as file:
        file.colorinterp = [ColorInterp.gray, ColorInterp.alpha]
    np.testing.assert_array_equal(ds.read_map(source), CELLS)


@pytest.mark.parametrize(("name", "driver"), [("a.asc", "AAIGrid"), ("a.nc", "netCDF")])
def test_scale_offset_and_mask_survive_a_change_of_format(tmp_path, name, driver):
    source = raster(tmp_path / "in.tif", [[10, -20, 50], [-10, 0, 70]], "int16")
    with rasterio.open(source, "r+") as file:
        file.scales, file.offsets = [0.1], [2]
        if driver == "AAIGrid":
            file.write_mask(~np.isnan(CELLS))
        else:
            file.nodata = 0
    rasterio.shutil.copy(source, tmp_path / name, driver=driver)
    np.testing.assert_array_equal(ds.read_map(tmp_path / name), CELLS)


@pytest.mark.parametrize(
    ("code", "attributes"),
    [(9.96921e36, {}), (-9999, {}), (77, {"_FillValue": -1, "missing_value": 77})],
)
def test_netcdf_codes(tmp_path, code, attributes):
    with netcdf_file(tmp_path / "in.nc", "w") as file:
        file.createDimension("y", 2)
        file.createDimension("x", 3)
        cells = file.createVariable("food", "f", ("y", "x"))
        cells[:] = np.nan_to_num(CELLS, nan=code)[::-1]  # NetCDF starts in the south.
        for name, value in attributes.items():
            setattr(cells, name, np.float32(value))
    np.testing.assert_array_equal(ds.read_map(tmp_path / "in.nc"), CELLS)


def test_a_band_must_be_chosen_among_several(tmp_path):
    source = raster(tmp_path / "in.tif", [np.ones((2, 3)), CELLS])
    with pytest.raises(ds.InputError, match="from 1 to 2, with map_band"):
        ds.read_map(source)
    np.testing.assert_array_equal(ds.Forage(map=source, map_band=2).prepare().terrain, CELLS)


def test_map_max_rescales_fractions_and_negatives(tmp_path):
    source = text(tmp_path, "-0.2,0.31\nNaN,0.8\n")
    np.testing.assert_array_equal(ds.read_map(source, 10), [[0, 5], [NAN, 10]])


@pytest.mark.parametrize(
    "content",
    [
        "3,0,7\n1,,9",
        "\ufeff3,0,7\r\n1,#N/A,9\r\n\r\n",
        "3,0,7\r1,nan,9\r",
        "sep=;\n3,0;0,0;7,0\n1,0;;9,0\n",
        "3\t0\t7\n1\tNA\t9\n",
        "# rainfall\n 3  0 7\n 1 -9999 9\n",
        '"3", "0", "7"\n"1", "", "9"\n',
        "3,0,7,,\n1,,9,,\n,,,,\n",
        ",0,1,2\n0,3.0,0.0,7.0\n1,1.0,,9.0\n",  # pandas
        '"","V1","V2","V3"\n"1",3,0,7\n"2",1,NA,9\n',  # R
        "V1,V2,V3\n3,0,7\n1,NA,9\n",
    ],
)
def test_csv_as_programs_save_it(tmp_path, content):
    np.testing.assert_array_equal(ds.read_map(text(tmp_path, content)), CELLS)


@pytest.mark.parametrize("name", ["map.asc", "map.txt"])
@pytest.mark.parametrize("cells", ["3 0 7\n1 -1 9\n", "3 0\n7 1\n-1 9", "3,0 0 7\r\n1 nan 9\r\n"])
def test_ascii_grids(tmp_path, name, cells):
    found = ds.read_map(text(tmp_path, HEADER + cells, name))
    np.testing.assert_array_equal(found, CELLS)
    assert found.transform == PLACE


GRASS = "north: 4600060\nsouth: 4600000\neast: 400090\nwest: 400000\nrows: 2\ncols: 3\n"


@pytest.mark.parametrize("name", ["map.asc", "map.asc.gz"])
@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + HEADER + "3 0 7\n1 -1 9\n",
        HEADER.replace("-1", "NA") + "3 0 7\n1 NA 9\n",
        HEADER.replace("-1", "x") + "3 0 7\n1 x 9\n",
        HEADER.replace("-1", "-3.4028234663852886e+38") + "3 0 7\n1 -3.40282e+38 9\n",
        HEADER.replace("NODATA_value -1\n", "") + "3 0 7\n1 -9999 9\n",
        "NROWS 2\nNCOLS 3\nXLLCENTER 400015\nYLLCENTER 4600015\nCELLSIZE 30,0\n3 0 7 1 nan 9",
        GRASS + "3 0 7\n1 * 9\n",
        GRASS + "null: -1\ntype: float\nmultiplier: 2\n1.5 0 3.5\n0.5 -1 4.5\n",
    ],
)
def test_an_ascii_grid_is_read_as_its_header_and_its_prj_declare(tmp_path, name, content):
    text(tmp_path, rasterio.CRS.from_string(UTM).to_wkt(), "map.prj")
    packed = gzip.compress(content.encode()) if name.endswith(".gz") else content
    found = ds.read_map(text(tmp_path, packed, name))
    np.testing.assert_array_equal(found, CELLS)
    assert (found.transform, rasterio.CRS.from_wkt(found.crs).to_epsg()) == (PLACE, 32631)


def test_an_ascii_grid_may_start_with_a_long_row_without_data(tmp_path):
    header = HEADER.replace("ncols 3", "ncols 999").replace("-1", "NA")
    values = ds.read_map(text(tmp_path, header + "NA " * 999 + "\n" + "0 " * 999, "a.asc")).values
    np.testing.assert_array_equal(values, [[NAN] * 999, [0] * 999])


def test_grass_gives_degrees_and_minutes(tmp_path):
    header = "north: 0:30N\nsouth: 0:30S\neast: 1W\nwest: 2:30W\nrows: 2\ncols: 3\n"
    found = ds.read_map(text(tmp_path, header + "3 0 7\n1 * 9\n", "a.asc"))
    assert found.transform == (0.5, 0, -2.5, 0, -0.5, 0.5)


@pytest.mark.parametrize(
    "cells", [[[5] * 150], [[0, 1, 2, 3], [5, 0, 9, 2]], np.add.outer(range(20), range(20))]
)
def test_a_map_that_looks_like_something_else_reads_back_from_csv(tmp_path, cells):
    ds.write_map(cells, tmp_path / "a.csv")
    np.testing.assert_array_equal(ds.read_map(tmp_path / "a.csv"), cells)
    np.testing.assert_array_equal(np.loadtxt(tmp_path / "a.csv", delimiter=",", ndmin=2), cells)


POINTS = [f"{x} {y} {x * y}\n" for y in range(3) for x in range(4)]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "1,2,3\n4,5\n", "ragged: line 2 has 2 cells, but line 1 has 3"),
        ("a.csv", "1,2\n3,-4\n", "-4 at column 1, row 1 .* negative"),
        ("a.csv", "1,2.5\n", "2.5 at column 1, row 0 .* fractional.* map_max"),
        ("a.csv", "1,inf\n", "infinite"),
        ("a.csv", "1,1e12\n", "too large"),
        ("a.csv", "#DIV/0!,2\n3,4\n", "line 1 has '#DIV/0!'"),
        ("a.csv", "x,y,food\n0,0,5\n", "line 1 has 'x'"),
        ("a.csv", "Valley\n1,2\n3,4\n", "line 1 has 'Valley'"),
        ("a.csv", "1;1.200\n", "fraction or thousands"),
        ("a.csv", ",".join(map(str, range(20))) + "\n" + "5," * 19 + "5", "header=False"),
        ("a.csv", "".join(f"{row},5,5\n" for row in range(20)), "index=False"),
        ("a.csv", "0,1,2,3\n50,7,12,99\n3,80,1,44\n", "header=False"),
        ("a.txt", "1 2 3 4 " * 25, "one row of 100 cells"),
        ("a.txt", "1\n2\n" * 50, "one column of 100 cells"),
        ("a.txt", "".join(POINTS), "x, y and a value"),
        ("a.xyz", "".join(POINTS[:5] + POINTS[6:]), "gaps"),
        ("a.csv", "", "empty"),
        ("a.csv", "NaN,NaN\n", "none of its cells has data"),
        ("a.csv", "1,2\n".encode("utf-16"), "CSV UTF-8"),
        ("a.asc", HEADER + "3 0 7 1\n1 9\n", "ragged: line 7 has 4 cells"),
        ("a.asc", HEADER + "3 0 7\n", "holds 3 cells"),
        ("a.asc", HEADER + "3 0 7\n1 x 9\n", "line 8 has 'x'"),
        ("a.asc", HEADER.replace("30", "30m") + "3 0 7\n1 1 9\n", "cellsize as '30m'"),
        ("a.asc", HEADER.replace("xllcorner", "xllcenter") + "3 0 7\n1 1 9\n", "xllcorner and"),
        ("a.asc", "Valley\n" + HEADER + "3 0 7\n1 1 9\n", "line 1 has 'Valley'"),
        ("a.asc", (HEADER + "3 0 7\n1 1 9\n").encode("utf-16"), "UTF-8"),
        ("a.asc.gz", gzip.compress(HEADER.encode(), mtime=0)[:-9], "not a whole gzip"),
        ("a.asc", "", "empty"),
        ("a.asc", HEADER.replace("ncols", "nclos") + "3 0 7\n1 1 9\n", "line 1 has 'nclos 3'"),
        ("a.zip", "PK", "Unpack it"),
        ("a.tif", "not a picture", "damaged"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, name, content, message):
    with pytest.raises(ds.InputError, match=message):
        ds.read_map(text(tmp_path, content, name))


def test_a_cut_off_raster_is_refused(tmp_path):
    source = raster(tmp_path / "in.tif", np.ones((100, 100)))
    source.write_bytes(source.read_bytes()[:20_000])
    with pytest.raises(ds.InputError, match="damaged"):
        ds.read_map(source)


def test_an_oversized_raster_is_refused_from_its_header(tmp_path):
    profile = {"count": 1, "dtype": "uint8", "tiled": True, "sparse_ok": True}
    place = rasterio.Affine(*PLACE)
    rasterio.open(
        tmp_path / "a.tif", "w", "GTiff", 10**5, 10**5, transform=place, **profile
    ).close()
    with pytest.raises(ds.InputError, match="over the limit of 100,000,000 cells"):
        ds.read_map(tmp_path / "a.tif")


def test_only_files_that_hold_their_own_cells_are_read(tmp_path):
    source = raster(tmp_path / "in.tif", CELLS)
    pointer = f"""<VRTDataset rasterXSize="3" rasterYSize="2"><VRTRasterBand band="1">
        <SimpleSource><SourceFilename>{source}</SourceFilename></SimpleSource>
        </VRTRasterBand></VRTDataset>"""
    with pytest.raises(ds.InputError, match="holds its own cells"):
        ds.read_map(text(tmp_path, pointer, "pointer.tif"))
    with pytest.raises(ds.InputError, match="a file on this computer"):
        ds.read_map(f"file://{source}")


def test_a_map_that_is_edited_at_once_is_read_again(tmp_path):
    for value in range(10):
        assert ds.read_map(text(tmp_path, f"{value},1")).values[0, 0] == value


def test_a_settled_map_is_remembered_until_it_or_a_side_file_changes(tmp_path, monkeypatch):
    source = text(tmp_path, HEADER + "3 0 7\n1 -1 9\n", "map.asc")
    os.utime(source, (0, 0))
    monkeypatch.setattr(remembered, "_SETTLED_NS", -(10**9))
    first = ds.read_map(source)
    assert ds.read_map(source) is first
    assert first.crs is None
    text(tmp_path, rasterio.CRS.from_string(UTM).to_wkt(), "map.prj")
    assert "UTM zone 31N" in ds.read_map(source).crs
    text(tmp_path, HEADER + "4 0 7\n1 -1 9\n", "map.asc")
    assert ds.read_map(source).values[0, 0] == 4
    source.unlink()
    with pytest.raises(ds.InputError, match="no file"):
        ds.read_map(source)


@given(
    arrays(float, array_shapes(min_dims=2, max_dims=2), elements=st.sampled_from([0, 7, 1e9, NAN])),
    st.sampled_from(["map.tif", "map.asc", "map.csv"]),
)
def test_what_is_written_reads_back(tmp_path_factory, cells, name):
    cells[-1, 0] = 5
    path = tmp_path_factory.mktemp("maps") / name
    ds.write_map(ds.Map(cells, UTM, PLACE), path)
    found = ds.read_map(path)
    np.testing.assert_array_equal(found, cells)
    if name != "map.csv":
        assert (found.transform, rasterio.CRS.from_wkt(found.crs).to_epsg()) == (PLACE, 32631)


def test_a_side_file_is_never_overwritten_either(tmp_path):
    mine = text(tmp_path, "mine", "map.prj")
    with pytest.raises(ds.InputError, match=r"map\.prj already exists"):
        ds.write_map(ds.Map(CELLS, UTM, PLACE), tmp_path / "map.asc")
    assert (list(tmp_path.iterdir()), mine.read_text()) == ([mine], "mine")


@pytest.mark.parametrize(("name", "driver"), [("map.tif", "GTiff"), ("map.asc", "AAIGrid")])
def test_overwriting_leaves_nothing_of_the_old_map(tmp_path, name, driver):
    source, old = raster(tmp_path / "in.tif", np.ones((2, 3))), tmp_path / "out" / name
    with rasterio.open(source, "r+") as file:
        file.scales = [10]
        file.write_mask(~np.isnan(CELLS))
    old.parent.mkdir()
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False, TIFF_USE_OVR=True):
        rasterio.shutil.copy(source, old, driver=driver)
        with rasterio.open(old, "r+") as file:
            file.build_overviews([2])
    notes = text(old.parent, "mine", "map.txt")
    assert len(list(old.parent.iterdir())) >= 4
    ds.write_map(np.full((2, 3), 7), old, overwrite=True)
    assert set(old.parent.iterdir()) == {old, notes}
    assert (ds.read_map(old).values.tolist(), ds.read_map(old).crs) == ([[7] * 3] * 2, None)


def test_the_projection_of_a_shapefile_is_never_replaced(tmp_path):
    text(tmp_path, "", "map.shp")
    mine = text(tmp_path, "mine", "map.prj")
    with pytest.raises(ds.InputError, match="shapefile"):
        ds.write_map(CELLS, tmp_path / "map.asc", overwrite=True)
    assert mine.read_text() == "mine"


def test_the_authors_maps_read_as_published(shared):
    means = [ds.read_map(path).values.mean() for path in (shared / "maps").glob("*.tif")]
    assert (round(min(means), 1), round(max(means), 1)) == (3.6, 5.7)


def command(monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", ["decisim", "map", *map(str, arguments)])
    with pytest.raises(SystemExit) as leaving:
        main()
    return leaving.value.code


def test_the_command_writes_the_map_of_a_run_and_never_overwrites(tmp_path, monkeypatch, capsys):
    out = tmp_path / "new" / "map.tif"
    assert command(monkeypatch, "--out", out, "--size", "8x5", "--max", 20, "--seed", 3) == 0
    run = ds.Forage(size="8x5", map_max=20).prepare(seed=3)
    assert command(monkeypatch, "--out", out) == 2
    assert "already exists" in capsys.readouterr().err
    np.testing.assert_array_equal(ds.read_map(out), run.terrain)
    assert command(monkeypatch, "--out", tmp_path / "map.png") == 2
    assert command(monkeypatch, "--out", tmp_path / "map.tif", "--size", "0x4") == 2
    assert list(tmp_path.iterdir()) == [out.parent]


def test_the_top_of_a_real_range_is_not_taken_for_nodata(tmp_path):
    cells = [[0, 40000, 65535]]
    np.testing.assert_array_equal(ds.read_map(raster(tmp_path / "in.tif", cells, "uint16")), cells)
