"""Series from tables and from rasters."""

import numpy as np
import pytest
import rasterio

import decisim as ds

RAIN = [0.5, 12, 0, 2.25]
ROWS = "1990,0.5\n1991,12\n1992,0\n1993,2.25\n"


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        file = tmp_path / "rain.csv"
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return ds.Series(file, **options).values.tolist()

    return read


@pytest.mark.parametrize(
    "content",
    [
        ROWS,
        "0.5\n12\n\n0\n2.25",
        "Rain at the camp\nrain\n0,5\n12\n0\n2,25\n",
        "\ufeffYEAR,Rain (mm)\r\n" + ROWS.replace("\n", "\r\n"),
        "Rain, 1990 to 1993\nStation,1234\n,\nyear,rain\n" + ROWS + ",\n",
        "Rain at the camp\n" + ROWS,
        "Jahr;Regen\n" + ROWS.replace(",", ";").replace(".", ","),
        "# measured\nyear rain\n" + ROWS.replace(",", "  ").replace(".", ","),
        ("step\train\n" + ROWS.replace(",", "\t")).encode("utf-16"),
        '"","rain","note"\n"1","0,5",dry\n"2",12,"wet, cold"\n"3",0\n"4","2,25",\n',
        "year,month,rain\n1990,11,0.5\n1990,12,12\n1991,1,0\n1991,2,2.25\n",
        "rain,date\n0.5,1990-11-30\n12,1990-12-31\n0,1991-01-31\n2.25,1991-02-28\n",
        "Jan,0.5\nFeb,12\nMar,0\nApr,2.25\n",
    ],
)
def test_tables_as_people_save_them(read, content):
    assert read(content) == RAIN


def test_a_column_is_chosen_by_name_or_number(read):
    content = "year,Rain (mm),heat\n1,5,20\n2,7,25\n"
    assert read(content, column="rain") == read(content, column=2) == [5, 7]
    assert read("1,5\n2,7\n", column=1) == [1.5, 2.7]
    assert read("1,5\n2,7\n", column=2) == read("1990,5\n1991,7\n") == [5, 7]
    with pytest.raises(ds.InputError, match=r"no column 'snow'. Its columns are year, Rain"):
        read(content, column="snow")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("year,rain\n", "no numbers"),
        ("year,rain\n1990,\n1991,\n", "steps or dates"),
        ("year,rain,heat\n1,5,20\n2,7,25\n", r"several columns .*'rain', 'heat'"),
        ("year,rain\n1990,5\n1991,\n1992,3\n", "line 3 has an empty cell"),
        ("rain\nNA\n3\n", "line 2 has 'NA'"),
        ('rain\n""\n3\n', "line 2 has an empty cell"),
        ("rain\nabout 2\n3\n", "line 2 has 'about 2'"),
        ("rain\n1\n#DIV/0!\n3\n", "line 3 has '#DIV/0!'"),
        ("year,rain\n1990,0,5\n1991,1,5\n", "line 2 has 3 cell"),
        ("year;rain\n1990;1.200\n1991;800\n", "line 2 .* thousands"),
        ("1,5\n2,7\n", "line 1 .* one number or two"),
        ("year,rain\n1992,1\n1991,2\n1990,3\n", "line 3 .* out of order"),
        ("year,rain\n1990,1\n1991,2\n1994,3\n", "line 4 .* after a gap"),
        ("year,rain\n" + ROWS + "Total,14.75\n", "line 6 has 'Total'"),
    ],
)
def test_what_is_malformed_or_ambiguous_is_named(read, content, message):
    with pytest.raises(ds.InputError, match=f"rain.csv: .*{message}"):
        read(content)


def test_maps_come_from_bands_or_from_several_files(tmp_path):
    stack = np.arange(18).reshape(3, 2, 3) / 4
    stack[:, 1, 1] = np.nan
    profile = {"count": 3, "height": 2, "width": 3, "dtype": "float32", "nodata": -1}
    place = rasterio.Affine(30, 0, 0, 0, -30, 60)
    with rasterio.open(tmp_path / "all.tif", "w", transform=place, **profile) as raster:
        raster.write(np.nan_to_num(stack, nan=-1))
    files = [tmp_path / name for name in ("a.tif", "b.asc", "c.csv")]
    for grid, file in zip(stack, files, strict=True):
        ds.write_map(grid, file)
    for source in (tmp_path / "all.tif", files, [ds.Map(grid) for grid in stack]):
        np.testing.assert_array_equal(ds.Series(source).values, stack)
    ds.write_map(np.ones((1, 1)), tmp_path / "small.tif")
    with pytest.raises(ds.InputError, match=r"one size, but .*small.tif"):
        ds.Series([*files, tmp_path / "small.tif"])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ds.Series([]), "shape"),
        (lambda: ds.Series([[1, 2]]), "shape"),
        (lambda: ds.Series([1, "x"]), "must be numbers"),
        (lambda: ds.Series([1], every=0), "every"),
        (lambda: ds.Series([1], column=1), "applies only"),
        (lambda: ds.Series([1, 2]) * [1, 2], "multiplied"),
        (lambda: ds.Series("missing.csv"), "missing.csv"),
    ],
)
def test_bad_arguments_are_named(make, message):
    with pytest.raises(ds.InputError, match=message):
        make()
