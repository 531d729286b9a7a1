"""Which pages of a TIFF are the picture, which are its smaller copies, and which its mask."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, takewhile

import numpy as np
import tifffile
from tifffile import FILETYPE, PHOTOMETRIC, TiffFrame, TiffPage, TiffPageSeries

from napari_craquelure.io.formats.conventions import check_page

_SIDE_PICTURES = "label", "macro", "overview", "thumbnail"  # as slide scanners name them
_LEAST_SHRINKAGE = 1.9  # of a smaller copy: half the size, but for rounding
_AXES = {"T": "time", "Z": "depth", "C": "channel", "S": "colour"}


@dataclass(frozen=True)
class Level:
    """One size of the picture. It has several parts if pages were appended one by one."""

    parts: tuple[TiffPageSeries, ...]

    @property
    def page(self) -> TiffPage:
        return self.parts[0].keyframe

    @property
    def pages(self) -> list[TiffPage | TiffFrame]:
        """In the order of the bands. tifffile groups appended pages by how they are stored."""
        listed = [page for part in self.parts for page in part.pages]
        present = [page for page in listed if page is not None and page.dataoffsets]
        if len(present) < len(listed):
            raise ValueError("it is cut short, or a file that holds some of its bands is missing")
        return sorted(present, key=lambda page: page.treeindex) if self.parts[1:] else present

    @property
    def size(self) -> tuple[int, int]:
        return self.page.imagelength, self.page.imagewidth

    @property
    def depth(self) -> int:
        return sum(part.size for part in self.parts) // (self.size[0] * self.size[1])

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.size, self.depth) if self.depth > 1 else self.size


def picture_levels(file: tifffile.TiffFile) -> list[Level]:
    """Largest first. A file that holds anything else of substance is refused."""
    candidates = [level for series in _series(file) for level in series.levels if not _is_mask(level.keyframe)]
    if not candidates:
        raise ValueError("it holds only a mask")
    main = max(candidates, key=lambda series: (not series.keyframe.is_reduced, _area(series)))
    alike = [series for series in candidates if _is_like(series, main) and not _is_side_picture(series, main)]
    strangers = [series for series in candidates if not _is_like(series, main) and not _is_side_picture(series, main)]
    are_loose_pages = all(one.kind == "generic" or (one.size == one.keyframe.size and not file.is_ome) for one in alike)
    if strangers or (alike[1:] and not are_loose_pages):
        raise ValueError(f"it holds {len(alike) + len(strangers)} separate images; save each in a file of its own")
    full = Level(tuple(alike))
    _check_axes(full)
    smaller = [Level((series,)) for series in candidates if _is_stored_copy(series, main)]
    by_size = {level.size: level for level in smaller if level.depth == full.depth}
    return [full, *(by_size[size] for size in sorted(by_size, reverse=True))]


def book_pages(file: tifffile.TiffFile) -> list[TiffPage]:
    """If it is taken for a book. One picture with its smaller copies is one page, and so is an OME cube."""
    with suppress(ValueError):
        if file.is_ome or len(picture_levels(file)[0].pages) == 1:
            return [file.pages.first]
    return list(_full_pages(file))


def book_page(file: tifffile.TiffFile, number: int) -> Level:
    pages = list(islice(_full_pages(file), number or None))
    check_page(number, len(pages))
    return Level((_on_its_own(pages[-1]),))


def _full_pages(file: tifffile.TiffFile) -> Iterator[TiffPage]:
    pages = (file.pages[index].aspage() for index in range(len(file.pages)))
    return (page for page in pages if not (page.is_reduced or _is_mask(page)))


def _on_its_own(page: TiffPage) -> TiffPageSeries:
    return TiffPageSeries([page], page.shape, page.dtype, page.axes, kind="generic")


def mask_pages(file: tifffile.TiffFile, picture: TiffPage) -> list[TiffPage]:
    """A picture's mask and its smaller copies, largest first. They lie under its last page, or after it."""
    backwards = (file.pages[index].aspage() for index in range(len(file.pages) - 1, 0, -1))
    trailing = list(filter(_is_mask, takewhile(lambda page: page.is_reduced or _is_mask(page), backwards)))
    under = [page.aspage() for parent in (picture, *trailing) for page in parent.pages or []]
    masks = sorted(filter(_is_mask, trailing + under), key=lambda page: -page.size)
    return masks if masks and masks[0].shape == (picture.imagelength, picture.imagewidth) else []


def _series(file: tifffile.TiffFile) -> list[TiffPageSeries]:
    first = file.pages.first
    # Bio-Formats describes one colour page to ImageJ as three images.
    if (file.imagej_metadata or {}).get("channels") == first.samplesperpixel > 1 and len(file.pages) == 1:
        return [_on_its_own(first)]
    listed = [level for series in file.series for level in series.levels if not level.keyframe.is_subifd]
    unlisted = range(sum(level.size // max(1, level.keyframe.size) for level in listed), len(file.pages))
    if any(not (page.is_reduced or _is_mask(page)) for page in (file.pages[index].aspage() for index in unlisted)):
        raise ValueError(f"it has {len(file.pages)} pages, and its description lists only {unlisted.start}")
    return list(file.series)


def _check_axes(level: Level) -> None:
    series = level.parts[0]
    if level.page.samplesperpixel > 1 and level.depth > level.page.samplesperpixel:
        raise ValueError("it holds several colour images; save each in a file of its own")
    stacked = [axis for axis, length in zip(series.axes, series.shape, strict=True) if length > 1 and axis not in "YX"]
    if len(stacked) > 1:
        names = " and ".join(_AXES.get(axis, "unnamed") for axis in stacked)
        raise ValueError(f"it has {names} axes; save one image or one stack of it")


def _is_mask(page: TiffPage) -> bool:
    return bool(page.subfiletype & FILETYPE.MASK) or page.photometric == PHOTOMETRIC.MASK


def _area(series: TiffPageSeries) -> int:
    return series.keyframe.imagelength * series.keyframe.imagewidth


def _has_same_samples(one: TiffPage, other: TiffPage) -> bool:
    return all(getattr(one, name) == getattr(other, name) for name in ("dtype", "photometric", "samplesperpixel"))


def _is_like(series: TiffPageSeries, main: TiffPageSeries) -> bool:
    return series.keyframe.shaped == main.keyframe.shaped and _has_same_samples(series.keyframe, main.keyframe)


def _shrinkage(series: TiffPageSeries, main: TiffPageSeries) -> float:
    """How many times smaller it is, if it has the main picture's proportions; otherwise 0."""
    size, full = (np.array([one.keyframe.imagelength, one.keyframe.imagewidth]) for one in (series, main))
    factor = full.max() / size[full.argmax()]
    return float(factor) if (np.abs(full / factor - size) <= 2).all() else 0


def _is_side_picture(series: TiffPageSeries, main: TiffPageSeries) -> bool:
    """A smaller copy, a thumbnail or a scanner's label."""
    is_declared = series.keyframe.is_reduced or series.name.lower() in _SIDE_PICTURES
    return series is not main and (is_declared or _shrinkage(series, main) > _LEAST_SHRINKAGE)


def _is_stored_copy(series: TiffPageSeries, main: TiffPageSeries) -> bool:
    """A level of a pyramid. A thumbnail is none: it may show other tones, or an older state of the picture."""
    comes_later = series.keyframe.treeindex > main.keyframe.treeindex
    in_pyramid = any(series is level for level in main.levels[1:])
    return in_pyramid and comes_later and _has_same_samples(series.keyframe, main.keyframe)
