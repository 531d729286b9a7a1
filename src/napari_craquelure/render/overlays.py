"""Pictures made of registered images. All are lazy 8-bit pyramids, which can be shown or written in full."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from napari_craquelure.errors import CraquelureError
from napari_craquelure.imaging.derive import derive, one_band, sizes_of
from napari_craquelure.imaging.display import Limits, default_limits, to_eight_bits
from napari_craquelure.imaging.image import Image
from napari_craquelure.imaging.lazy import lazy_pixels, load
from napari_craquelure.imaging.preview import fitted, read_resized
from napari_craquelure.imaging.pyramid import level_sizes, read_binned
from napari_craquelure.imaging.tiles import Box
from napari_craquelure.io.images import ImageLike, as_image
from napari_craquelure.render.legend import Key, with_legend
from napari_craquelure.render.legend import legend_of as legend_of
from napari_craquelure.render.resample import with_levels

_CLIPPED_PERCENT = 0.5  # at each end of a band's values
_SAMPLE_SIDE = 1000  # px of the copy whose percentiles set a stretch
_WHOLLY = 0.99  # of a pixel of that copy must have data
_SQUARES = 8  # along a checkerboard's longer side
_PATCH_SAMPLES = 64  # along a grey patch's shorter side
_DARKEST_PATCH = 4  # of 255: balancing anything darker would only amplify noise
RAMP = np.arange(256, dtype=np.uint8)[:, None]


@dataclass(frozen=True, eq=False)
class Shown:
    """An image with its contrast, for an overlay or a figure.

    Args:
        image: As `read_image` or `warp` gives it.
        limits: The values that are shown as black and as white.
        gamma: Below 1, the middle tones are lighter.
        band: The one that is shown, of a cube.
        colours: A colour map for grey values, as (256, 3) uint8.

    >>> cq.blend(visible, cq.Shown(xray, (8000, 42000), gamma=0.8))
    """

    image: Image
    limits: Limits
    gamma: float = 1.0
    band: int = 0
    colours: np.ndarray | None = None

    def values(self, level: int, box: Box) -> np.ndarray:
        """(H, W) or (H, W, 3) uint8."""
        bands = slice(self.band, self.band + 1) if self.image.is_cube else slice(3)
        values = to_eight_bits(load(self.image.levels[level], box, bands), self.limits, self.gamma)
        return values.reshape((*box.shape, 3) if self.image.rgb else box.shape)

    def grey(self, level: int, box: Box) -> np.ndarray:
        values = self.values(level, box)
        return cv2.cvtColor(values, cv2.COLOR_RGB2GRAY) if self.image.rgb else values

    def colour(self, level: int, box: Box) -> np.ndarray:
        values = self.values(level, box)
        if self.image.rgb:
            return values
        tripled = cv2.cvtColor(values, cv2.COLOR_GRAY2RGB)
        return tripled if self.colours is None else cv2.LUT(tripled, self.colours[None])

    def key(self, colours: np.ndarray) -> Key:
        """Its row in a legend, if its grey values are shown in these (256, 3) colours."""
        label = one_band(self.image, self.band).caption if self.image.is_cube else self.image.caption
        return Key(label, colours[to_eight_bits(RAMP, (0, 255), self.gamma)[:, 0]], self.limits)

    def or_else(self, level: int, box: Box, tile: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
        """The tile where this image has data, and the other one elsewhere."""
        if self.image.has_data is None or (present := load(self.image.has_data.levels[level], box)).all():
            return tile
        return cv2.copyTo(tile, present.view(np.uint8), otherwise.copy())


Showable = Shown | ImageLike
Paint = Callable[..., np.ndarray]
"""Given each image as a `Shown`, a level and a box, it gives that tile."""


def as_shown(image: Showable) -> Shown:
    if isinstance(image, Shown):
        return image
    image = as_image(image)
    return Shown(image, default_limits(image))


def as_stretched(image: Showable) -> Shown:
    """Unless it has a contrast already: one in which a few hot pixels do not leave all the rest black."""
    if isinstance(image, Shown):
        return image
    shown = as_shown(image)
    flat = one_band(shown.image, 0) if shown.image.is_cube else shown.image
    size = fitted(flat.size, min(_SAMPLE_SIDE, max(flat.size)))
    values = read_resized(flat, size)
    if flat.has_data is not None:
        values = values[read_resized(flat.has_data, size) > _WHOLLY]
    values = values[np.isfinite(values)]
    low, high = np.percentile(values, [_CLIPPED_PERCENT, 100 - _CLIPPED_PERCENT]).tolist() if values.size else (0, 0)
    return replace(shown, limits=(low, high)) if low < high else shown


def plain(image: Showable) -> Image:
    """The image as the screen shows it."""
    shown = as_shown(image)
    picture = overlay("", [shown], Shown.colour, true_colours=True)
    return with_legend(replace(picture, name=shown.image.name), legend_of(shown.image))


def in_grey(image: Showable) -> Image:
    return overlay("grey", [image], Shown.grey, rgb=False)


def blend(first: Showable, second: Showable, alpha: float = 0.5) -> Image:
    """One image faded over the other. Where the second has no data, the first shows alone.

    Args:
        first: An `Image`, a path, an array, or a `Shown` with its own contrast.
        second: The same, of the same size.
        alpha: The second image's share, from 0 to 1.

    >>> cq.write_image("blend.jpg", cq.blend(visible, registered, alpha=0.3))
    """

    def paint(under: Shown, over: Shown, level: int, box: Box) -> np.ndarray:
        base = under.colour(level, box)
        return over.or_else(level, box, cv2.addWeighted(base, 1 - alpha, over.colour(level, box), alpha, 0), base)

    return overlay("blend", [first, second], paint, true_colours=True)


def red_cyan(first: Showable, second: Showable) -> Image:
    """The first in red and the second in cyan: what they share is grey.

    Args:
        first: An `Image`, a path, an array, or a `Shown` with its own contrast.
        second: The same, of the same size.

    >>> cq.write_image("red_cyan.jpg", cq.red_cyan(visible, registered))
    """

    def paint(red: Shown, cyan: Shown, level: int, box: Box) -> np.ndarray:
        return cv2.merge([red.grey(level, box), *[cyan.grey(level, box)] * 2])

    return overlay("red-cyan", [first, second], paint)


def difference(first: Showable, second: Showable) -> Image:
    """How far apart the grey values are: black where the images agree.

    Args:
        first: An `Image`, a path, an array, or a `Shown` with its own contrast.
        second: The same, of the same size.

    >>> cq.write_image("difference.png", cq.difference(before, after))
    """

    def paint(one: Shown, other: Shown, level: int, box: Box) -> np.ndarray:
        apart = cv2.absdiff(one.grey(level, box), other.grey(level, box))
        return other.or_else(level, box, apart, np.zeros_like(apart))

    return overlay("difference", [first, second], paint, rgb=False)


def checkerboard(first: Showable, second: Showable, square: float | None = None) -> Image:
    """Squares that show each image in turn. The top left one shows the first.

    Args:
        first: An `Image`, a path, an array, or a `Shown` with its own contrast.
        second: The same, of the same size.
        square: Their side in pixels. By default there are eight along the longer side.

    >>> cq.write_image("checkerboard.jpg", cq.checkerboard(visible, registered, square=200))
    """

    def paint(even: Shown, odd: Shown, level: int, box: Box) -> np.ndarray:
        side = square or max(even.image.size) / _SQUARES
        steps = np.divide(even.image.size, even.image.levels[level].shape[:2])
        rows, columns = (
            ((np.arange(span.start, span.stop) + 0.5) * step // side % 2).astype(np.uint8)
            for span, step in zip(box.slices, steps, strict=True)
        )
        base = even.colour(level, box)
        chequered = cv2.copyTo(odd.colour(level, box), rows[:, None] ^ columns, base.copy())
        return odd.or_else(level, box, chequered, base)

    return overlay("checkerboard", [first, second], paint, true_colours=True)


def band_overlay(base: Showable, band: Showable, opacity: float = 0.8) -> Image:
    """A band in its colours, such as one element of an XRF scan. The weaker its signal, the more the base shows.

    Args:
        base: What lies underneath, usually the photograph.
        band: Unless it is a `Shown`, it is stretched and goes from red through yellow. Figures show its colour bar.
        opacity: Where the signal is strongest, from 0 to 1.

    >>> cq.write_figure("lead.pdf", [cq.band_overlay(visible, cq.warp("lead.tif", result))])
    """
    if not isinstance(band, Shown):
        heat = cv2.applyColorMap(RAMP // 4 * 3 + 63, cv2.COLORMAP_HOT)[:, 0, ::-1]
        band = replace(as_stretched(band), colours=np.ascontiguousarray(heat))

    def paint(under: Shown, over: Shown, level: int, box: Box) -> np.ndarray:
        share = over.grey(level, box) * np.float32(opacity / 255)
        tile = under.colour(level, box)
        return over.or_else(level, box, cv2.blendLinear(tile, over.colour(level, box), 1 - share, share), tile)

    picture = overlay("band overlay", [base, band], paint, true_colours=True)
    return with_legend(picture, [band.key(np.tile(RAMP, 3) if band.colours is None else band.colours)])


def infrared_false_colour(visible: Showable, infrared: Showable, grey_patch: Box | None = None) -> Image:
    """Red, green and blue show infrared, red and green.

    Args:
        visible: A colour photograph.
        infrared: An infrared image, registered to it.
        grey_patch: (top, left, bottom, right) of something that is to come out neutral.

    >>> cq.write_image("irfc.tif", cq.infrared_false_colour(visible, infrared, grey_patch=(10, 10, 60, 60)))
    """
    return _false_colour("infrared false colour", visible, infrared, [3, 0, 1], grey_patch)


def ultraviolet_false_colour(visible: Showable, reflected: Showable, grey_patch: Box | None = None) -> Image:
    """Red, green and blue show green, blue and reflected ultraviolet, which is not the same as fluorescence.

    Args:
        visible: A colour photograph.
        reflected: A reflected ultraviolet image, registered to it.
        grey_patch: (top, left, bottom, right) of something that is to come out neutral.

    >>> cq.write_image("uvfc.tif", cq.ultraviolet_false_colour(visible, ultraviolet))
    """
    return _false_colour("UV false colour", visible, reflected, [1, 2, 3], grey_patch)


def _false_colour(name: str, visible: Showable, invisible: Showable, order: list[int], patch: Box | None) -> Image:
    if not as_shown(visible).image.rgb:
        raise CraquelureError("False colour needs a colour photograph as its first image.")
    gains = np.ones(3)

    def paint(colours: Shown, extra: Shown, level: int, box: Box) -> np.ndarray:
        bands = cv2.merge([*cv2.split(colours.values(level, box)), extra.grey(level, box)])
        return cv2.transform(bands, np.eye(4)[order] * gains[:, None])

    picture = overlay(name, [visible, invisible], paint)
    if patch is not None:
        patch = Box(*patch).within(Box.of(picture.size))
        factor = max(1, min(patch.shape) // _PATCH_SAMPLES)
        binned = Box(*(edge // factor for edge in patch))
        means = read_binned(picture.levels[0], binned, factor).mean(axis=(0, 1)) if binned.area else np.zeros(3)
        if means.min() < _DARKEST_PATCH:
            raise CraquelureError("The grey patch is black, or lies outside the images. Mark a lighter one.")
        gains[:] = means.mean() / means
    return picture


def overlay(name: str, images: Sequence[Showable], paint: Paint, rgb: bool = True, true_colours: bool = False) -> Image:
    """With `true_colours`, its colours are those of its first colour image, and keep that one's profile."""
    parts = [as_shown(image) for image in images]
    parents = [part.image for part in parts]
    first = parents[0]
    last = parents[-1]
    for other in parents:
        if other.size != first.size:
            raise CraquelureError(
                f"{first.name or 'One image'} and {other.name or 'the other'} differ in size. Register them first."
            )
    sizes = sizes_of(last.levels) if last.levels[1:] else level_sizes(last.size)
    levelled = [replace(part, image=with_levels(part.image, sizes)) for part in parts]

    def draw(level: int, box: Box, bands: slice) -> np.ndarray:
        tile = paint(*levelled, level, box)
        return tile[..., bands] if rgb else tile

    return derive(
        next((parent for parent in parents if parent.pixel_size_mm), first),
        [lazy_pixels(partial(draw, level), (*size, 3) if rgb else size, np.uint8) for level, size in enumerate(sizes)],
        also=parents,
        name=f"{last.name} {name}".strip(),
        rgb=rgb,
        icc_profile=next((parent.icc_profile for parent in parents if parent.rgb and true_colours), None),
        band_names=(),
        wavelengths=(),
        labels=False,
        has_data=None,
    )
