"""Opening HDF5 files, and checking that their datasets are whole. For missing values, HDF5 gives zeros and no error."""

import contextlib
import io
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

from interop.errors import InteropError, MachineError, UsageError
from interop.system import files, hardware

# h5py has no type annotations.
Group: TypeAlias = Any  # a file is one too
Dataset: TypeAlias = Any

_DAMAGE_ERRORS = (OSError, LookupError, ValueError, TypeError, AttributeError, OverflowError, RuntimeError)
_SAME_FILE = "."  # as the source of a virtual dataset


@contextlib.contextmanager
def opened(path: Path, data: bytes | None = None) -> Iterator[Group]:
    """Open the file by its name if possible, since only then can HDF5 find the files that it refers to."""
    try:
        import h5py
    except ImportError:
        raise MachineError(f"{path} is HDF5, which needs h5py: pip install h5py") from None
    source = path if _is_unpacked_file(path) else io.BytesIO(data or files.read(path))
    try:
        with h5py.File(source, locking=False) as file:  # many clusters' file systems have no locks
            yield file
    except InteropError:
        raise
    except _DAMAGE_ERRORS as error:
        raise UsageError(f"{path} is damaged, cut short or not a Gadget snapshot: {error}") from None


def _is_unpacked_file(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() != ".gz"


def member(path: Path, group: Group, name: str) -> Group | Dataset:
    """Return a group or dataset, which may be a link to another file."""
    target = getattr(group.get(name, getlink=True), "filename", None)
    if target is not None:
        _find_source(path, target)
    return group[name]


def is_written(path: Path, dataset: Dataset) -> bool:
    """Return whether every value is stored. Refuse a virtual dataset that lacks a source."""
    if dataset.is_virtual:
        mappings = dataset.virtual_sources()
        is_covered = sum(mapping.vspace.get_select_npoints() for mapping in mappings) >= dataset.size
        if not (is_covered and all(_is_source_whole(path, mapping) for mapping in mappings)):
            raise UsageError(f"{path}: the sources of the virtual {dataset.name} hold only a part of it.")
        return True
    if not dataset.chunks:
        return not dataset.size or dataset.id.get_storage_size() > 0
    hardware.require_memory(f"A chunk of {path}", math.prod(dataset.chunks) * dataset.dtype.itemsize)
    chunk_counts = (math.ceil(size / step) for size, step in zip(dataset.shape, dataset.chunks, strict=True))
    return bool(dataset.id.get_num_chunks() >= math.prod(chunk_counts))


def _is_source_whole(path: Path, mapping: Any) -> bool:
    from h5py import h5s

    if not (needed := mapping.vspace.get_select_npoints()):
        return True
    source = _find_source(path, mapping.file_name)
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


def _find_source(path: Path, name: str) -> Path:
    """Find a file where HDF5 looks: at its name, taken from this file's folder, and then beside this file."""
    if not _is_unpacked_file(path):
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
