"""`Payload`: a study's cells with the code and files that they need, for another machine."""

import contextlib
import inspect
import io
import os
import pickle
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import cloudpickle

from decisim.batch.job import Job
from decisim.batch.provenance import package_digest
from decisim.core.settings import Settings
from decisim.errors import InputError
from decisim.maps.read import source_files
from decisim.native.digest import Digests
from decisim.native.origin import is_library_module

MAX_BYTES = 1_000_000_000


@dataclass(frozen=True)
class Payload:
    """It is a pickle, as all that Dask sends is, and it is never stored."""

    package: str
    cells: bytes
    files: dict[str, bytes]

    @classmethod
    def pack(cls, cells: Sequence[Job]) -> Self:
        reached = Digests()
        named: dict[Path, None] = {}
        for cell in cells:
            mechanisms = [each.mechanism for each in cell.composition.groups]
            reached.of((cell.model, cell.shifts, mechanisms))
            settings = [each.settings() for each in (cell.model, *mechanisms)]
            for values in (*settings, *cell.shifts.values()):
                named |= {value: None for value in values.values() if isinstance(value, Path)}
        names, paths = _laid_out(named | dict.fromkeys(reached.files))
        if (size := sum(path.stat().st_size for path in paths.values())) > MAX_BYTES:
            raise InputError(
                f"The study's files hold {size:,} bytes, and at most {MAX_BYTES:,} are sent to "
                "workers. Split the study, or use smaller maps."
            )
        stream = io.BytesIO()
        try:
            with _by_value(reached):
                _Packer(stream, names).dump(list(cells))
        except (pickle.PicklingError, TypeError) as error:
            raise InputError(
                f"Cannot send the study to workers: {error}. Open files and connections inside "
                "`setup`, not at the top of the model's file."
            ) from error
        files = {name: path.read_bytes() for name, path in paths.items()}
        return cls(package_digest(), stream.getvalue(), files)

    def unpack(self, folder: Path) -> list[Job]:
        if self.package != package_digest():
            raise InputError(
                "A worker has another version of decisim, so its results could differ. Install "
                "the same version everywhere."
            )
        for name, content in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        try:
            return list(_Unpacker(io.BytesIO(self.cells), folder).load())
        except ImportError as error:
            raise InputError(f"A worker cannot import {error.name}. Install it there.") from None


def _laid_out(named: Iterable[Path]) -> tuple[dict[Path, str], dict[str, Path]]:
    """Where each named path is on a worker, and which file goes to each place there."""
    names: dict[Path, str] = {}
    paths: dict[str, Path] = {}
    for number, path in enumerate(named):
        if files := source_files(path):
            whole = {each: Path(os.path.abspath(each)) for each in (path, *files)}  # noqa: PTH100
            top = os.path.commonpath([each.parent for each in whole.values()])
            places = {each: f"{number}/{whole[each].relative_to(top).as_posix()}" for each in whole}
            names[path] = places[path]
            paths |= {places[file]: file for file in files}
    return names, paths


@contextlib.contextmanager
def _by_value(reached: Digests) -> Iterator[None]:
    """Send the user's classes and functions themselves, since a worker cannot import them."""
    for cls in reached.classes:
        if issubclass(cls, Settings):  # Annotations in text can be resolved only on this side.
            cls.__annotations__ = inspect.get_annotations(cls, eval_str=True)
    names = {
        name for name in reached.modules if name in sys.modules and not is_library_module(name)
    }
    with contextlib.ExitStack() as stack:
        for name in names - cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(sys.modules[name])
            stack.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        yield


def _configured(cls: type[Settings], values: dict[str, Any]) -> Settings:
    return cls(**values)


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, stream: io.BytesIO, names: dict[Path, str]) -> None:
        super().__init__(stream)
        self._names = names

    def persistent_id(self, value: object) -> str | None:
        return self._names.get(value) if isinstance(value, Path) else None

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, Settings):
            files = {k: path for k, path in value.settings().items() if isinstance(path, Path)}
            return _configured, (type(value), value.given() | files)
        return super().reducer_override(value)


class _Unpacker(pickle.Unpickler):
    def __init__(self, stream: io.BytesIO, folder: Path) -> None:
        super().__init__(stream)
        self._folder = folder

    def persistent_load(self, name: str) -> Path:
        return self._folder / name
