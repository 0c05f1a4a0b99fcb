"""Raster files, through Rasterio."""

import contextlib
import re
import uuid
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import CRSError, NotGeoreferencedWarning, RasterioError

from decisim.errors import InputError
from decisim.maps.grid import Map, check_size, check_stack_size
from decisim.maps.nodata import drop_codes
from decisim.maps.sidecars import sidecars, uncompressed

NODATA = -9999
# Such a file holds no cells, only the names of other sources, which may be on a network.
_INDIRECT = {"VRT", "GTI", "DERIVED", "MRF", "STACIT", "STACTA", "KMLSUPEROVERLAY", "HTTP"}
_INDIRECT |= {"WMS", "WMTS", "WCS", "OGCAPI", "DAAS", "EEDA", "EEDAI", "PLMOSAIC", "NGW"}
_ASCII_GRIDS = {"AAIGrid", "GRASSASCIIGrid"}


@contextlib.contextmanager
def _opened(path: Path | str, ascii_grid: bool = False) -> Iterator[rasterio.DatasetReader]:
    try:
        with rasterio.Env() as gdal, warnings.catch_warnings():
            warnings.simplefilter("ignore", NotGeoreferencedWarning)
            drivers = _ASCII_GRIDS if ascii_grid else gdal.drivers().keys() - _ASCII_GRIDS
            # `rasterio.open` takes only one driver; the class takes a list of those allowed.
            with rasterio.DatasetReader(path, driver=list(drivers - _INDIRECT)) as raster:
                yield raster
    except RasterioError as error:
        raise InputError(
            f"it is damaged, or not a raster that holds its own cells ({error.__cause__ or error})"
            ". Save it as a GeoTIFF, as an ASCII grid, or as a grid of numbers named *.csv."
        ) from None


def read_raster(path: Path, band: int | None) -> tuple[Map, list[Path]]:
    """The map in a raster, north up, and every file that it was read from."""
    with _opened(path) as raster:
        check_size(raster.width, raster.height)
        band = _band(raster, band)
        return _placed(_values(raster, band), raster, band), [Path(name) for name in raster.files]


def read_bands(path: Path) -> tuple[NDArray[np.float64], list[Path]]:
    """The cells of all bands of a raster, north up, and every file that they were read from."""
    with _opened(path) as raster:
        check_size(raster.width, raster.height)
        _band(raster, 1)
        bands = sorted({*raster.indexes} - {*_alpha_bands(raster)})
        check_stack_size(len(bands) * raster.width * raster.height)
        stack = np.empty((len(bands), raster.height, raster.width))
        for place, band in enumerate(bands):
            stack[place] = _placed(_values(raster, band), raster, band).values
        return stack, [Path(name) for name in raster.files]


def raster_files(path: Path) -> list[Path]:
    with _opened(path) as raster:
        return [Path(name) for name in raster.files]


def place_cells(values: NDArray[np.float64], header: str, file: Path) -> Map:
    """The cells of the ASCII grid `file`, with what its header and its sidecars say of them."""
    name, folder = uncompressed(file), uuid.uuid4().hex
    contents = {
        side.name.replace(file.name, name.name, 1): side.read_bytes()
        for side in sidecars(file, ascii_grid=True)
        if side.is_file()
    }
    contents[name.name] = f"{header}0\n".encode()
    with contextlib.ExitStack() as stack:
        for each, content in contents.items():
            copy = stack.enter_context(rasterio.MemoryFile(content, folder, each))
        with _opened(copy.name, ascii_grid=True) as raster:
            if MaskFlags.per_dataset in raster.mask_flag_enums[0]:
                values[raster.read_masks(1) == 0] = np.nan
            return _placed(values, raster, 1)


def _alpha_bands(raster: rasterio.DatasetReader) -> list[int]:
    return [band for band, use in enumerate(raster.colorinterp, 1) if use == ColorInterp.alpha]


def _band(raster: rasterio.DatasetReader, band: int | None) -> int:
    bands = sorted({*raster.indexes} - {*_alpha_bands(raster)})
    count = len(bands)
    if count == 0:
        raise InputError("it holds several data sets. Save the one to use as a GeoTIFF.")
    if (band is None and count > 1) or not 1 <= (1 if band is None else band) <= count:
        raise InputError(f"it has {count} band(s). Choose one, from 1 to {count}, with map_band.")
    return int(bands[(band or 1) - 1])


def _values(raster: rasterio.DatasetReader, band: int) -> NDArray[np.float64]:
    if "complex" in raster.dtypes[band - 1]:
        raise InputError("its cells are complex numbers. Save their size or real part instead.")
    values = np.asarray(raster.read(band, out_dtype="float64"))
    declared = MaskFlags.all_valid not in raster.mask_flag_enums[band - 1]
    if declared:
        values[raster.read_masks(band) == 0] = np.nan
    for alpha in _alpha_bands(raster):  # GDAL's mask uses only those of 8 or 16 unsigned bits.
        values[~(raster.read(alpha) > 0)] = np.nan
        declared = True
    if raster.driver == "netCDF":  # GDAL reports one code, which is a default if there is none.
        tags = raster.tags(band)
        declared = "_FillValue" in tags or "missing_value" in tags
        for code in re.findall(r"-?\d[\d.e+-]*", tags.get("missing_value", "")):
            values[np.isclose(values, float(code), rtol=1e-7, atol=0)] = np.nan
    if raster.driver == "XYZ":
        _check_points(raster)
        declared = False
    drop_codes(values, declared)
    return values


def _check_points(raster: rasterio.DatasetReader) -> None:
    """If 0 is among the values, GDAL may also fill the gaps in a list of points with 0."""
    with Path(raster.name).open("rb") as lines:
        points = sum(bool(re.match(rb"\s*[-+.\d]", line)) for line in lines)
    if raster.nodata is None and points < raster.width * raster.height:
        raise InputError("its points leave gaps in the grid. List those too, with the value -9999.")


def _placed(values: NDArray[np.float64], raster: rasterio.DatasetReader, band: int) -> Map:
    scale, offset = raster.scales[band - 1], raster.offsets[band - 1]
    if (scale, offset) != (1, 0):
        values = values * scale + offset
        whole = np.rint(values)  # 30 × 0.1 is meant as 3, and the scale may be in single precision.
        if np.allclose(values, whole, rtol=1e-7, atol=1e-9, equal_nan=True):
            values = whole
    crs = raster.crs.to_wkt() if raster.crs else None
    if raster.transform.is_identity:  # what Rasterio gives for a file that has none
        return Map(values, crs)
    across, skew, west, shear, down, edge = raster.transform[:6]
    if down > 0 and skew == shear == 0:  # stored from the south up
        values, down, edge = values[::-1].copy(), -down, edge + down * len(values)
    return Map(values, crs, (across, skew, west, shear, down, edge))


def write_raster(grid: Map, path: Path, driver: str) -> None:
    rows, columns = grid.values.shape
    nodata = NODATA
    while (grid.values == nodata).any():
        nodata = 10 * nodata - 9
    cells = np.where(np.isnan(grid.values), nodata, grid.values)
    whole = (cells == np.rint(cells)).all() and np.abs(cells).max() < 2**31
    try:
        crs = grid.crs and rasterio.CRS.from_user_input(grid.crs)
    except CRSError:
        raise InputError(f"{grid.crs!r} is not a CRS. Give WKT, or a code: 'EPSG:32631'.") from None
    with rasterio.open(
        path,
        "w",
        driver=driver,
        width=columns,
        height=rows,
        count=1,
        dtype="int32" if whole else "float64",
        nodata=nodata,
        crs=crs,
        transform=rasterio.Affine(*(grid.transform or (1, 0, 0, 0, -1, rows))),
        **({"compress": "deflate"} if driver == "GTiff" else {}),
    ) as raster:
        raster.write(cells, 1)
