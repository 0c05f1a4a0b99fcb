"""The files beside a raster that belong to it."""

from pathlib import Path

_DERIVED = (".ovr", ".ovr.aux.xml", ".msk.ovr", ".vat.dbf", ".vat.cpg")


def sidecars(file: Path, ascii_grid: bool) -> list[Path]:
    """Where GDAL looks for the metadata, the mask and the place of a GeoTIFF or an ASCII grid."""
    names = dict.fromkeys((file, uncompressed(file)))
    endings = (".prj", ".PRJ") if ascii_grid else (".tfw",)
    after_name = [Path(f"{name}{ending}") for name in names for ending in (".aux.xml", ".msk")]
    return after_name + [name.with_suffix(ending) for name in names for ending in endings]


def derived_files(file: Path) -> list[Path]:
    """Where a GIS keeps a raster's overviews and its attribute table."""
    return [Path(f"{file}{ending}") for ending in _DERIVED]


def uncompressed(file: Path) -> Path:
    """The name without `.gz`."""
    return file.with_suffix("") if file.suffix.lower() == ".gz" else file
