"""What every analysis reads: any box of any level of an image, as numbers on one scale."""

from collections.abc import Callable

import cv2
import numpy as np

from napari_craquelure.errors import CraquelureError
from napari_craquelure.imaging.lazy import load
from napari_craquelure.imaging.pyramid import binned_size, level_sizes, read_binned, shrink, with_overviews
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.io.images import ImageLike, as_image
from napari_craquelure.render.resample import with_levels

_OUTLYING_PERCENT = 0.05  # at each end of the tonal range, such as dead pixels
FEWEST_SHARED = 32 * 32  # px of the overview
_MOST_SAMPLES = 2**17  # px from which the tonal range is measured
_BLOCK = 2048  # px a side that are read at once


class Planes:
    """Float32 values, about 0 in an image's shadows and 1 in its highlights, and NaN where it has no data.

    Boxes may reach outside the image.
    """

    def __init__(self, image: ImageLike):
        self.original = as_image(image)
        self.title = self.original.name or "This image"
        if self.original.is_cube:
            raise CraquelureError(f"{self.title} has {self.original.shape[2]} bands. Choose one of them.")
        if self.original.labels or self.original.dtype == bool:
            raise CraquelureError(f"{self.title} is a mask or a set of labels, which has no tones to analyse.")
        self.sizes = level_sizes(self.original.size)
        self.image = with_levels(with_overviews(self.original), self.sizes)
        self.coarsest = len(self.sizes) - 1
        self.black = 0.0  # until they have been measured, values are read as they are
        self.span = 1.0
        overview = self.grey(self.coarsest, self.box(self.coarsest))
        known = overview[np.isfinite(overview)]
        if not known.size:
            raise CraquelureError(f"{self.title} has no data.")
        sample = known[:: known.size // _MOST_SAMPLES + 1]
        self.black, white = np.percentile(sample, [_OUTLYING_PERCENT, 100 - _OUTLYING_PERCENT]).tolist()
        self.span = white - self.black or float(np.ptp(known)) or 1.0

    @property
    def white(self) -> float:
        """The value at which the image is burnt out, in its own units."""
        lightest = self.black + self.span
        if self.image.dtype.kind == "f":
            return 1.0 if lightest <= 1 else np.inf
        return float(max(255, 2 ** np.ceil(np.log2(max(1, lightest))) - 1))

    def box(self, level: int, factor: int = 1) -> Box:
        return Box.of(binned_size(self.sizes[level], factor))

    def grey(self, level: int, box: Box, factor: int = 1) -> np.ndarray:
        """(H, W), from a level that is further binned by `factor`."""
        return self._read(level, box, factor, self._to_grey, ())

    def colours(self, level: int, box: Box) -> np.ndarray:
        """(H, W, 3), or (H, W, 1) for a grey image."""
        if self.image.rgb:
            return self._read(level, box, 1, self._to_colours, (3,))
        return self.grey(level, box)[..., None]

    def _read(
        self, level: int, box: Box, factor: int, convert: Callable[[np.ndarray], np.ndarray], depth: tuple[int, ...]
    ) -> np.ndarray:
        values = np.full(box.shape + depth, np.nan, np.float32)
        for part in box.within(self.box(level, factor)).tiles(max(1, _BLOCK // factor)):
            block = read_binned(self.image.levels[level], part, factor, convert)
            if self.image.has_data is not None:
                present = load(self.image.has_data.levels[level], part.scaled(factor))
                if not present.all():
                    block[shrink(np.asarray(~present, np.float32), part.shape) > 0] = np.nan
            values[part.relative_to(box).slices] = block
        values -= self.black
        values /= self.span
        return values

    def _to_colours(self, block: np.ndarray) -> np.ndarray:
        values = block.astype(np.float32)
        if block.dtype.kind == "f":
            values[np.isinf(values)] = np.nan
        if block.shape[2:] == (4,):
            values[block[..., 3] == 0] = np.nan
            return values[..., :3]
        return values

    def _to_grey(self, block: np.ndarray) -> np.ndarray:
        return to_grey(self._to_colours(block))


def to_grey(values: np.ndarray) -> np.ndarray:
    if values.shape[2:] == (3,):
        return cv2.cvtColor(values, cv2.COLOR_RGB2GRAY)
    return values.reshape(values.shape[:2])


def aligned_planes(first: ImageLike, second: ImageLike) -> tuple[Planes, Planes]:
    one, other = as_image(first), as_image(second)
    if one.size != other.size:
        raise CraquelureError(
            f"{one.name or 'One image'} and {other.name or 'the other'} differ in size. Register them first."
        )
    pair = Planes(one), Planes(other)
    top = pair[0].coarsest
    if np.isfinite(sum(planes.grey(top, planes.box(top)) for planes in pair)).sum() < FEWEST_SHARED:
        raise CraquelureError(f"{one.name or 'One image'} and {other.name or 'the other'} hardly overlap.")
    return pair


def sample_boxes(whole: Box, side: int, count: int) -> list[Box]:
    """Up to `count` by `count` boxes spread over the whole, each `side` px a side where that fits."""
    height, width = np.minimum(whole.shape, side).tolist()
    tops, lefts = (
        np.linspace(0, length - extent, min(count, 2 * length // extent) + 2)[1:-1].astype(int).tolist()
        for length, extent in zip(whole.shape, (height, width), strict=True)
    )
    return [Box(top, left, top + height, left + width) for top in tops for left in lefts]
