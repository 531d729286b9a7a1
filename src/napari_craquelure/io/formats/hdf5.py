"""Read the element maps and the spectra that PyMca saves as HDF5. It follows NeXus, as other XRF programs do."""

import math
from collections import defaultdict
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from napari_craquelure.imaging.image import Image, Pixels
from napari_craquelure.imaging.lazy import ALL, lazy_pixels
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.io.extras import library
from napari_craquelure.io.files import check_unchanged, reading, stamp
from napari_craquelure.io.formats import conventions

h5py = library("h5py", "HDF5 files")
_DEEPEST = 10  # groups that name a default, which may lead in a circle
_DETECTOR_CHANNELS = 1024, 2048, 4096, 8192
_MOST_MAPS = 32  # a longer first axis is more likely rows
_LONGEST_MAP = 8  # times its height


def read(path: Path) -> Image:
    with h5py.File(path, locking=False) as file:
        datasets = _choose_datasets(file)
        for dataset in datasets:
            _check_dataset(dataset, file)
        names = [dataset.name for dataset in datasets]
        first = datasets[0]
        dtype = np.result_type(*(dataset.dtype for dataset in datasets)).newbyteorder("=")
        is_bands_first = first.ndim == 3 and _is_bands_first(first)
        shape = (*first.shape[1:], first.shape[0]) if is_bands_first else first.shape
    shape = (*shape, len(names)) if names[1:] else shape
    conventions.check_size(shape, dtype.itemsize, whole=False)
    as_opened = stamp(path)

    def draw(box: Box, bands: slice) -> np.ndarray:
        check_unchanged(as_opened)
        with reading(path, "an image"), h5py.File(as_opened.path, locking=False) as file:
            if names[1:]:
                block = np.dstack([file[name][box.slices] for name in names[bands]])
            elif is_bands_first:
                block = np.moveaxis(file[names[0]][(bands, *box.slices)], 0, -1)
            else:
                block = file[names[0]][(*box.slices, bands)[: len(shape)]]
        return np.ascontiguousarray(block, dtype)

    is_small = math.prod(shape) * dtype.itemsize <= conventions.READ_AT_ONCE_BYTES
    pixels: Pixels = draw(Box.of(shape), ALL) if is_small else lazy_pixels(draw, shape, dtype)
    band_names = tuple(PurePosixPath(name).name for name in names) if names[1:] else ()
    return Image((pixels[..., 0] if shape[2:] == (1,) else pixels,), band_names=band_names)


def _choose_datasets(file: Any) -> list[Any]:
    """One map or cube, or several maps of one size: those that the file calls its default, or else its only ones."""
    group = file
    for _ in range(_DEEPEST):
        if names := _texts(group, "default"):
            group = group.get(names[0], group)
    if isinstance(group, h5py.Group) and (signals := _signals(group)):
        return signals
    by_group = defaultdict(list)
    file.visititems(lambda _, member: by_group[member.parent.name].append(member) if _is_picture(member) else None)
    declared = [signals for name in by_group if (signals := _signals(file[name]))]
    choices = declared or list(by_group.values())
    if not choices:
        raise ValueError("it holds no map and no cube")
    if choices[1:] or (choices[0][1:] and not _are_bands(choices[0])):
        names = [dataset.name for choice in choices for dataset in choice]
        raise ValueError(f"it holds several images, such as {names[0]} and {names[-1]}; save the one that you need")
    return choices[0]


def _signals(group: Any) -> list[Any]:
    named = [group.get(name) for name in _texts(group, "signal") + _texts(group, "auxiliary_signals")]
    if any(member is None for member in named):
        raise ValueError(f"some of the data that {group.name} lists are missing")
    pictures = list(filter(_is_picture, named))
    return pictures if _are_bands(pictures) else pictures[:1]


def _texts(member: Any, attribute: str) -> list[str]:
    values = np.ravel(member.attrs.get(attribute, [])).tolist()
    return [value.decode() if isinstance(value, bytes) else str(value) for value in values]


def _is_picture(member: Any) -> bool:
    is_numeric = isinstance(member, h5py.Dataset) and member.dtype.kind in "buif"
    return is_numeric and member.ndim in (2, 3) and member.size > 0


def _are_bands(datasets: list[Any]) -> bool:
    return all(dataset.ndim == 2 and dataset.shape == datasets[0].shape for dataset in datasets)


def _is_bands_first(cube: Any) -> bool:
    """Where the file doesn't say, it goes as for arrays, but a detector's channels may outnumber the pixels."""
    if (said := _texts(cube, "interpretation")) in (["image"], ["spectrum"]):
        return said == ["image"]
    first, middle, last = cube.shape
    could_be_maps = first <= _MOST_MAPS and last <= _LONGEST_MAP * middle
    return bool(first < last and (could_be_maps or last not in _DETECTOR_CHANNELS))


def _check_dataset(dataset: Any, file: Any) -> None:
    """Values in other files would escape the checksum, and missing ones would be read as zeros."""
    if dataset.file != file or dataset.is_virtual or dataset.external:
        raise ValueError("its data lie in other files; open those, or save it as one file")
    conventions.check_size(dataset.shape, 1, whole=False)
    if dataset.chunks:
        share = dataset.id.get_num_chunks() * math.prod(dataset.chunks) / dataset.size
    else:
        share = dataset.id.get_storage_size() / dataset.nbytes
    conventions.check_stored(dataset.shape, share)
    dataset[(0,) * dataset.ndim]  # an unknown compression should be told now
