"""Numbers from HDF5 files. Where a dataset's values are missing, HDF5 gives zeros and no error."""

from __future__ import annotations

import contextlib
import io
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from interop.errors import InteropError, MachineError, UsageError
from interop.system import files, hardware

# h5py has no type annotations.
Group: TypeAlias = Any  # a file is one too
Dataset: TypeAlias = Any

_DAMAGE = (OSError, LookupError, ValueError, TypeError, AttributeError, OverflowError, RuntimeError)
_SAME_FILE = "."  # as the source of a virtual dataset


@contextlib.contextmanager
def opened(path: Path, data: bytes | None = None) -> Iterator[Group]:
    """`data` is the file's content, if it has been read. By its name, HDF5 finds the files that it refers to."""
    try:
        import h5py
    except ImportError:
        raise MachineError(f"{path} is HDF5, which needs h5py: pip install 'clgl-interop[hdf5]'.") from None
    source = path if _is_plain(path) else io.BytesIO(data or files.read(path))
    try:
        with h5py.File(source, locking=False) as file:  # many clusters' file systems have no locks
            yield file
    except InteropError:
        raise
    except _DAMAGE as error:
        raise UsageError(f"{path} is damaged, cut short or no Gadget snapshot: {error}") from None


def _is_plain(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() != ".gz"


def number(file: Group, group: str, name: str) -> float | None:
    """An attribute, which SWIFT writes as an array of one."""
    if group not in file or name not in file[group].attrs:
        return None
    return float(np.ravel(file[group].attrs[name])[0])


def member(path: Path, group: Group, name: str) -> Group | Dataset:
    """A group or dataset, which may be a link to another file."""
    target = getattr(group.get(name, getlink=True), "filename", None)
    if target is not None:
        _source(path, target)
    return group[name]


def is_written(path: Path, dataset: Dataset) -> bool:
    """Whether every value is stored. Refuses a virtual dataset that lacks a source."""
    if dataset.is_virtual:
        sources = dataset.virtual_sources()
        is_covered = sum(each.vspace.get_select_npoints() for each in sources) >= dataset.size
        if not (is_covered and all(_supplies(path, each) for each in sources)):
            raise UsageError(f"{path}: the sources of the virtual {dataset.name} hold only a part of it.")
        return True
    if not dataset.chunks:
        return not dataset.size or dataset.id.get_storage_size() > 0
    hardware.require_memory(f"A chunk of {path}", math.prod(dataset.chunks) * dataset.dtype.itemsize)
    needed = math.prod(
        math.ceil(size / step) for size, step in zip(dataset.shape, dataset.chunks, strict=True)
    )
    return bool(dataset.id.get_num_chunks() >= needed)


def _supplies(path: Path, mapping: Any) -> bool:
    from h5py import h5s

    if not (needed := mapping.vspace.get_select_npoints()):
        return True
    source = _source(path, mapping.file_name)
    with opened(source) as file:
        if mapping.dset_name not in file:
            raise UsageError(f"{path} takes {mapping.dset_name} from {source}, which lacks it.")
        dataset = file[mapping.dset_name]
        if mapping.src_space.get_select_type() == h5s.SEL_ALL:
            fits = dataset.size == needed
        else:
            _, last = mapping.src_space.get_select_bounds()
            fits = all(index < size for index, size in zip(last, dataset.shape, strict=True))
        return bool(fits) and is_written(source, dataset)


def _source(path: Path, name: str) -> Path:
    """Where HDF5 looks: at the name, from this file's folder, and beside this file if the name is absolute."""
    if not _is_plain(path):
        raise UsageError(f"{path} takes its bodies from other files. Unpack it beside them.")
    if name == _SAME_FILE:
        return path
    for folder in (path.parent, path.resolve().parent):
        source = folder / name
        if Path(name).is_absolute() and not source.exists():
            source = folder / source.name
        if source.is_file():
            return source
    raise UsageError(f"{path} takes bodies from {name}, which is missing. Put it in the same folder.")
