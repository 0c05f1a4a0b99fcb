"""The files beside a raster that belong to it."""

from pathlib import Path

_AFTER_NAME = (".aux.xml", ".msk", ".msk.ovr", ".ovr", ".ovr.aux.xml", ".vat.dbf", ".vat.cpg")
_WORLD_FILES = (".tfw", ".tifw", ".tiffw")


def sidecars(file: Path, ascii_grid: bool) -> list[Path]:
    """Where a GIS looks for the metadata, mask, overviews and place of a GeoTIFF or ASCII grid."""
    names = dict.fromkeys((file, uncompressed(file)))
    endings = (".prj", ".PRJ") if ascii_grid else _WORLD_FILES
    after_name = [name.with_name(name.name + ending) for name in names for ending in _AFTER_NAME]
    return after_name + [name.with_suffix(ending) for name in names for ending in endings]


def uncompressed(file: Path) -> Path:
    """The name without `.gz`."""
    return file.with_suffix("") if file.suffix.lower() == ".gz" else file
